package gate

import (
	"strings"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/gateway"
	"wardgate/internal/scan"
	"wardgate/internal/wire"
	"wardgate/policy"
)

// ruling is a decision's verdict as rules and tiers alone give it, before any grant or approver.
func ruling(d policy.Decision) policy.Verdict {
	switch {
	case d.Veto != nil:
		return policy.Deny
	case d.Grant != "":
		return min(d.Verdict, policy.Ask)
	}
	return d.Verdict
}

// Replay takes a recorded action through the decide step under another config, as of its own time.
// It cannot do that for one that was never decided, that rested on a folder grant, or whose words are masked.
func Replay(cfg *config.Config, r *audit.Record) (verdict policy.Verdict, reason string, ok bool) {
	tool, err := api.FindTool(r.Tool)
	if err != nil || r.Ruled == "" || r.Grant != "" && tool.Class != api.ClassExec && tool.Class != api.ClassRequest {
		return policy.Deny, "", false
	}
	if tool.Class != api.ClassRequest && strings.Contains(r.Action(), scan.DefaultReplacement) {
		return policy.Deny, "", false
	}
	_, name, _ := strings.Cut(r.Scope, ":")
	// No verdict depends on the text that an edit replaces, and no record holds it.
	req := &api.Request{Tool: r.Tool, Conclave: name, Args: api.Args{Command: r.Line, Values: r.Args, Cwd: r.Dir, Path: r.Path, Method: r.Method, Old: "text"}}
	if r.Tool == api.ToolHTTP {
		req.Path = "/" + name + r.Path
		if r.Upstream != "" {
			req.Headers = map[string][]string{gateway.UpstreamHeader: {r.Upstream}}
		}
	}
	p := planner{config: cfg, agent: cfg.Agent(r.Agent), now: r.Time,
		grants: func(string) []policy.Grant { return nil },
		conclave: func(name string) (*config.Conclave, *wire.Hello) {
			if conclave, listed := cfg.Conclaves[name]; listed {
				return conclave, nil
			}
			conclave, _ := cfg.PairedConclave(name)
			return conclave, nil
		}}
	plan, err := p.plan(req)
	if err != nil {
		return policy.Deny, err.Error(), true
	}
	return ruling(plan.decision), plan.decision.Reason, true
}
