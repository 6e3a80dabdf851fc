package gate

import (
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/gateway"
	"wardgate/internal/scan"
	"wardgate/internal/wire"
	"wardgate/policy"
)

// offline returns a decider that needs no broker, and so knows no grants, taint, flags or daemons.
func offline(cfg *config.Config, agent string, now time.Time) *decider {
	d := &decider{config: cfg, agent: cfg.Agent(agent), now: now}
	d.grants = func(api.Scope) []policy.Grant { return nil }
	d.inspect = func(endpoint *config.Endpoint, request *gateway.Request) error {
		return endpoint.Inspect(request, func() (io.Reader, error) { return nil, nil })
	}
	d.conclave = func(name string) (*config.Conclave, *wire.Hello) {
		conclave, _ := cfg.PairedConclave(name) // gives a listed one too
		return conclave, nil
	}
	return d
}

// Explain is a dry run under a config alone. An ask that a handler or a guardrail would refuse at once
// comes back denied, and one that needs no approver has AutoApprove. An error means that there is no plan.
func Explain(cfg *config.Config, agent string, req *api.Request) (policy.Decision, error) {
	plan, err := offline(cfg, agent, time.Now()).decide(req)
	if err != nil {
		return policy.Decision{}, err
	}
	d := plan.decision
	verdict, err := plan.forecast(&input{})
	if refusal, ok := errors.AsType[*policy.Refusal](err); ok {
		d.Verdict = policy.Deny
		d.Reason, d.Hint = refusal.Reason, refusal.Hint
		return d, nil
	}
	if d.Verdict == policy.Ask {
		d.AutoApprove = verdict == policy.Allow
	}
	return d, err
}

// Replay takes a recorded action through the decide step under another config, as of its own time.
// It cannot do that for one that was never decided, that rested on a folder grant, or whose words are masked or cut.
func Replay(cfg *config.Config, r *audit.Record) (verdict policy.Verdict, reason string, ok bool) {
	class := api.ClassOf(r.Tool)
	name := r.Scope.Name()
	req := &api.Request{Tool: r.Tool, Conclave: name}
	// No verdict depends on the text that an edit replaces, and no record holds it.
	req.Args = api.Args{Command: r.Line, Values: r.Args, Cwd: r.Dir, Path: r.Path, Method: r.Method, Old: "text"}
	d := offline(cfg, r.Agent, r.Time)
	switch {
	case r.Tool == api.ToolConnect && r.Ruled != "":
		d.child = &wire.Child{Connect: r.Line}
	case r.Tool == api.ToolChanges || r.Tool == api.ToolUndo:
		req.ActionID, req.Diff = r.ID, slices.Contains(r.Args, "--diff") // no verdict depends on the id
		if r.Ruled == "" {
			return policy.Deny, "", false
		}
	case class == 0 || class == api.ClassJob || r.Ruled == "" || r.Shortened():
		return policy.Deny, "", false
	case class == api.ClassRequest:
		req.Path = "/" + name + r.Path
		d.inspect = func(_ *config.Endpoint, request *gateway.Request) error {
			request.Intent = recordedIntent(r)
			return nil
		}
		if r.Upstream != "" {
			req.Headers = map[string][]string{gateway.UpstreamHeader: {r.Upstream}}
		}
	case r.Grant != "" && class != api.ClassExec, strings.Contains(r.Action(), scan.DefaultReplacement):
		return policy.Deny, "", false
	}
	plan, err := d.decide(req)
	if err != nil {
		return policy.Deny, err.Error(), true
	}
	return plan.ruled, plan.decision.Reason, true
}

func recordedIntent(r *audit.Record) policy.Intent {
	intent := policy.Intent{Operation: policy.Operation(r.Operation), Proxied: r.Parent != ""}
	for _, arg := range r.Args {
		if words := strings.SplitN(arg, " ", 3); len(words) == 3 {
			intent.Refs = append(intent.Refs, policy.Ref{Old: words[0], New: words[1], Name: words[2]})
		}
	}
	return intent
}
