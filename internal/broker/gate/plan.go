package gate

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/config"
	"wardgate/internal/conffile"
	"wardgate/internal/scan"
	"wardgate/internal/wire"
	"wardgate/policy"
	"wardgate/shell"
)

// planned is an action that is understood and decided, and has not yet touched anything.
type planned struct {
	work
	scope    string // conclave:NAME or endpoint:NAME
	decision policy.Decision
	filter   *scan.Filter
	handlers []string
	guarded  bool // guardrail_override
	maxInput int64
}

// work is what differs between a conclave's actions and an endpoint's.
type work interface {
	// describe fills in what the action is, for the record and the approver.
	describe(*approval.View)
	// binding is the plan that an approval is bound to.
	binding() any
	// narrow gives the grants that would cover the action and little else.
	narrow() []policy.Grant
	// outgoing is the text, other than a body, that the action can send over the network.
	outgoing(policy.Decision) io.Reader
	// ready returns why the action could not start now.
	ready() error
	// preview finds out what the action would change, and changes nothing.
	preview(context.Context, *job, *approval.View) error
	execute(context.Context, *job) error
}

// planner holds all that a decision depends on. It does no I/O, so dry runs share it.
type planner struct {
	config *config.Config
	flags  Flags
	agent  *config.Agent
	now    time.Time
	grants func(scope string) []policy.Grant
	// conclave finds a conclave, with what its daemon says of itself if one is connected.
	conclave func(name string) (*config.Conclave, *wire.Hello)
}

// plan turns a request into its plan, and decides on it.
func (p *planner) plan(req *api.Request) (*planned, error) {
	if _, err := api.FindTool(req.Tool); err != nil {
		return nil, err
	}
	if req.Timeout < 0 || req.Duration < 0 {
		return nil, api.Usage.Errorf("a timeout or duration cannot be negative")
	}
	if req.Tool == api.ToolHTTP {
		return p.planRequest(req)
	}
	return p.planConclave(req)
}

// unknownName reports a name that is not among those which the agent may see.
func unknownName[T any](cause api.Cause, kind, name string, all map[string]T, visible func(T) bool) error {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(all)), func(name string) bool { return !visible(all[name]) })
	return cause.Errorf("%v", conffile.Unknown(kind, name, names))
}

// lineError classifies an error from parsing a line.
func lineError(err error) error {
	if _, syntax := errors.AsType[*shell.SyntaxError](err); syntax {
		return api.Syntax.Errorf("%v", err)
	}
	return api.Refused.Errorf("%v", err)
}
