package gate

import (
	"context"

	"wardgate/internal/api"
	"wardgate/policy"
)

// guard gives the guardrails, and then the second model, their veto. No approval gets past them.
func (t *task) guard(ctx context.Context) error {
	if err := t.checkInput(t); err != nil {
		return err
	}
	if err := t.guardrails(&t.input); err != nil {
		return err
	}
	if _, late := t.work.(*lateWork); late && t.guarded && t.decision.Network && t.parent.Holds != "" {
		return leakVeto(t.parent.Holds)
	}
	agent := t.agent
	if t.setup.Auditor == nil || !agent.Auditor && !agent.ClassifyContent && len(agent.AllowedTopics) == 0 {
		return nil
	}
	view := t.view()
	view.Passage = "" // no model is shown tool output
	// A command's stdin may be waiting for the command's own output, so it is not read ahead.
	if api.ClassOf(t.req.Tool) != api.ClassExec || t.input.whole != nil {
		if err := t.showInput(&view); err != nil {
			return err
		}
	}
	if err := t.setup.Auditor.Audit(ctx, agent, view.Mask(t.mask)); err != nil {
		if t.approval != nil && ctx.Err() == nil {
			t.withdraw(ctx, t.approval) // or the agent could resume it until the model says yes
		}
		return api.Refused.Errorf("vetoed by the auditor: %v", err)
	}
	return nil
}

// guardrails applies code-safety, and pii-redaction to what the action would send over the network.
func (p *planned) guardrails(in *input) error {
	if err := policy.CodeSafety(&p.decision); err != nil {
		return api.Refused.Errorf("vetoed: %w", err)
	}
	if !p.guarded {
		return nil
	}
	outgoing, err := p.outgoing(p.decision, in)
	if outgoing == nil || err != nil {
		return err
	}
	found, err := p.scanner.Leak(outgoing)
	if found == "" || err != nil {
		return err
	}
	return leakVeto(found)
}

func leakVeto(found string) error {
	return api.Refused.Errorf("vetoed: %w", &policy.Refusal{
		Reason: "the pii-redaction guardrail found " + found + " in what would be sent over the network",
		Hint:   "leave it out, since the broker adds the credentials itself",
	})
}
