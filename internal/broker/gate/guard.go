package gate

import (
	"context"
	"io"
	"strings"

	"wardgate/internal/api"
	"wardgate/policy"
)

// guard gives the guardrails, and then the second model, their veto. No approval gets past them.
func (t *task) guard(ctx context.Context) error {
	if w, ok := t.work.(*requestWork); ok && t.input.present() {
		if err := t.input.spool(t.setup.Server.StateDir, t.maxInput); err != nil {
			return err
		}
		if err := w.request.CheckBody(t.input.reader()); err != nil {
			return gatewayError(err)
		}
	}
	if err := t.guardrails(); err != nil {
		return err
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

func (t *task) guardrails() error {
	if err := policy.CodeSafety(&t.decision); err != nil {
		return api.Refused.Errorf("vetoed: %v", err)
	}
	outgoing := t.outgoing(t.decision)
	if outgoing == nil || !t.guarded || t.gate.opts.Flags.NoGuardrails || !t.agent.Tier.Guardrails() {
		return nil
	}
	if w, ok := t.work.(*requestWork); ok && t.input.present() {
		body, err := w.request.Content(t.input.reader())
		if err != nil {
			return gatewayError(err)
		}
		outgoing = io.MultiReader(outgoing, strings.NewReader("\n"), body)
	}
	found, err := t.setup.Scanner.Leak(outgoing)
	if err == nil && found != "" {
		return api.Refused.Errorf("vetoed: the pii-redaction guardrail found %s in what would be sent over the network; leave it out, since the broker adds the credentials itself", found)
	}
	return gatewayError(err)
}
