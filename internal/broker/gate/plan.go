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
	"wardgate/internal/broker/gateway"
	"wardgate/internal/broker/hub"
	"wardgate/internal/broker/store"
	"wardgate/internal/conffile"
	"wardgate/internal/scan"
	"wardgate/internal/wire"
	"wardgate/policy"
	"wardgate/shell"
)

// planned is an action that is understood and decided, and has not yet touched anything.
type planned struct {
	work
	scope     api.Scope
	decision  policy.Decision
	ruled     policy.Verdict // what rules and tiers alone say, before any grant, taint or approver
	taint     *store.Taint   // set if the agent's taint makes the action ask
	approvers []string       // the handlers that answer its ask, in order
	guarded   bool           // the pii-redaction guardrail applies
	scanner   *scan.Compiler
	filter    *scan.Filter
	maxInput  int64
	opened    *scan.Values // the secrets that a request brought sealed, once it has started

	// question, if set, lets the children of one parent that have the same one share an approval.
	// Its answer then holds for the later ones too.
	question string
	patience time.Duration // how long an approver has, if not approvals.timeout
}

// work is all that differs between a conclave's actions and an endpoint's.
type work interface {
	// describe fills in what the action is, for the approver.
	describe(*approval.View)
	// describeRecord adds to the task's record what only the plan can tell.
	describeRecord(*task)
	// matches reports whether the action is still the one that an approver was shown.
	matches(shown approval.View) bool
	// coveringGrants gives the grants that would cover the action and little else.
	coveringGrants() []policy.Grant

	// sendsOut reports whether the action can carry data out, so that a tainted agent must ask.
	sendsOut(policy.Decision) bool
	// outgoing is the text that the action can send over the network, or nil.
	outgoing(policy.Decision, *input) (io.Reader, error)
	// content is the input as its receiver will read it.
	content(*input) (*input, error)
	// checkInput refuses input that could change the action after it was decided.
	checkInput(*task) error

	// ready returns why the action could not start now.
	ready() error
	// preview finds out what the action would change, and changes nothing.
	preview(context.Context, *task, *approval.View) error
	// start sets the action going, until ctx ends at the latest. The caller must then call attach.
	start(ctx context.Context, t *task) (attach attachFunc, err error)
}

// inspector is work of which the rules do not see all.
type inspector interface {
	// inspect may refuse the action, or make it ask. It runs once the rules have not denied it.
	inspect(*task) error
}

// attachFunc passes the output of a started action through the scan to the caller, until the action ends.
type attachFunc func(context.Context) error

// decider holds all that a decision depends on. It does no I/O, so [Explain] and [Replay] share it.
type decider struct {
	config  *config.Config
	flags   Flags
	agent   *config.Agent
	taint   *store.Taint // nil unless the agent is tainted
	now     time.Time
	child   *wire.Child // set if the request stands for one
	job     *hub.Job    // set if the request names one
	proxied *proxied    // set if a command sent the request
	// inspect finds out what any other request does.
	inspect func(*config.Endpoint, *gateway.Request) error
	grants  func(api.Scope) []policy.Grant
	// conclave finds a conclave, and the Hello of its daemon if one is connected.
	conclave func(name string) (*config.Conclave, *wire.Hello)
}

// decide turns a request into its plan, and decides on it.
func (d *decider) decide(req *api.Request) (*planned, error) {
	tool, err := api.FindTool(req.Tool)
	if err != nil && d.child == nil {
		return nil, err
	}
	if req.Timeout < 0 || req.Duration < 0 {
		return nil, api.Usage.Errorf("a timeout or duration cannot be negative")
	}
	plan := d.planConclave
	if d.child != nil {
		plan = d.planChild
	} else if tool.Class == api.ClassRequest {
		plan = d.planRequest
	}
	p, err := plan(req)
	if err != nil {
		return nil, err
	}
	p.ruled = ruling(p.decision)
	if d.taint != nil && p.decision.Verdict != policy.Deny && p.sendsOut(p.decision) {
		p.taint = d.taint
		p.decision.Verdict, p.decision.AutoApprove = policy.Ask, false
		p.decision.Reason = "the agent has read text that looks like planted instructions, so until " +
			d.taint.Until.UTC().Format(time.RFC3339) + " a human must approve what it sends out"
	}
	p.approvers = d.flags.handlers(p.approvers)
	if p.decision.AutoApprove {
		p.approvers = []string{config.HandlerAutoApprove}
	}
	p.guarded = p.guarded && !d.flags.NoGuardrails && d.agent.Tier.Guardrails()
	p.scanner = d.config.Scanner
	return p, nil
}

// ruling is a decision's verdict as rules and tiers alone give it.
func ruling(d policy.Decision) policy.Verdict {
	switch {
	case d.Veto != nil:
		return policy.Deny
	case d.Grant != "":
		return min(d.Verdict, policy.Ask)
	}
	return d.Verdict
}

// refusal returns the error for an action that the policy denies.
func (p *planned) refusal() error {
	if err := p.decision.Err(); err != nil {
		return api.Refused.Errorf("refused: %w", err)
	}
	return nil
}

// immediateVerdict answers an ask whose first handler is auto-approve or auto-reject. Deny comes with its error.
func (p *planned) immediateVerdict() (policy.Verdict, error) {
	if p.decision.Verdict != policy.Ask {
		return p.decision.Verdict, p.refusal()
	}
	verdict := approval.Immediate(p.approvers, p.taint != nil)
	if verdict != policy.Deny {
		return verdict, nil
	}
	return verdict, api.Refused.Errorf("refused: %w", &policy.Refusal{
		Reason: p.decision.Reason,
		Hint: "nobody approves requests here (auto-reject), " +
			"so use a command that needs no approval, or ask the operator for a rule",
	})
}

// forecast tells whether the action would run or wait for an approver, or else why it would be refused.
func (p *planned) forecast(in *input) (policy.Verdict, error) {
	verdict, err := p.immediateVerdict()
	if err != nil {
		return verdict, err
	}
	return verdict, p.guardrails(in)
}

// unknownName reports a name that is not among those which the agent may see.
func unknownName[T any](cause api.Cause, kind, name string, all map[string]T, visible func(T) bool) error {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(all)), func(name string) bool { return !visible(all[name]) })
	return cause.Errorf("%v", conffile.Unknown(kind, name, names))
}

// lineError classifies an error from parsing a line.
func lineError(err error) error {
	if _, syntax := errors.AsType[*shell.SyntaxError](err); syntax {
		return api.Syntax.Errorf("%w", err)
	}
	return api.Refused.Errorf("%v", err)
}
