package gate

import (
	"slices"

	"wardgate/internal/broker/config"
	"wardgate/policy"
)

// Flags are the operator's switches on the broker's command line. No agent can set them.
type Flags struct {
	Overdrive         bool `help:"Approve every ask. Deny rules and guardrails hold."`
	AutoApproveTools  bool `help:"The same as --overdrive."`
	LLMJudge          bool `name:"llm-judge" help:"Put the llm-judge handler before the others."`
	NoGuardrails      bool `name:"no-guardrail-override" help:"Turn the code-safety and pii-redaction guardrails off."`
	SkipPermissions   bool `name:"dangerously-skip-permissions" help:"Ignore tiers and rules. Only on a loopback listener; marks every record."`
	SkipCommandSafety bool `name:"dangerously-skip-command-safety" help:"Turn the code-safety guardrail off. Only on a loopback listener; marks every record."`
}

// Dangerous reports whether a flag is set that needs a loopback listener.
func (f Flags) Dangerous() bool { return f.SkipPermissions || f.SkipCommandSafety }

// Marks names the flags that weaken a check, for the records.
func (f Flags) Marks() []string {
	var marks []string
	for _, flag := range []struct {
		set  bool
		name string
	}{
		{f.Overdrive, "overdrive"}, {f.AutoApproveTools, "auto-approve-tools"}, {f.NoGuardrails, "no-guardrail-override"},
		{f.SkipPermissions, "dangerously-skip-permissions"}, {f.SkipCommandSafety, "dangerously-skip-command-safety"},
	} {
		if flag.set {
			marks = append(marks, flag.name)
		}
	}
	return marks
}

// handlers applies the flags to a configured list of handlers.
func (f Flags) handlers(names []string) []string {
	if f.Overdrive || f.AutoApproveTools {
		return append([]string{config.HandlerAutoApprove}, names...)
	}
	if f.LLMJudge && !slices.Contains(names, config.HandlerLLMJudge) {
		return append([]string{config.HandlerLLMJudge}, names...)
	}
	return names
}

// agent applies the flags to an agent's tier.
func (f Flags) agent(agent *config.Agent) *config.Agent {
	if !f.SkipPermissions || agent.Tier.ApprovesAsks() {
		return agent
	}
	lifted := *agent
	lifted.Tier = policy.Permissive
	return &lifted
}

// policy applies the flags to a conclave's policy.
func (f Flags) policy(p *policy.Policy) (*policy.Policy, error) {
	if !f.SkipPermissions {
		return p, nil
	}
	spec := p.Spec()
	lifted := policy.Spec{Mode: policy.AutoAll, Network: spec.Network, Egress: p.Egress(), Timeout: spec.Timeout}
	return policy.Compile(lifted)
}
