package gate

import (
	"context"
	"io"
	"strings"

	"wardgate/internal/api"
	"wardgate/policy"
)

// guard gives the guardrails, and then the second model, their veto. No approval gets past them.
func (j *job) guard(ctx context.Context) error {
	if w, ok := j.work.(*requestWork); ok && j.input.present() {
		if err := j.input.spool(j.setup.Server.StateDir, j.maxInput); err != nil {
			return err
		}
		if err := w.request.CheckBody(j.input.reader()); err != nil {
			return gatewayError(err)
		}
	}
	if err := j.guardrails(); err != nil {
		return err
	}
	agent := j.agent
	if j.setup.Auditor == nil || !agent.Auditor && !agent.ClassifyContent && len(agent.AllowedTopics) == 0 {
		return nil
	}
	view := j.view()
	view.Passage = "" // no model is shown tool output
	// A command's stdin may be waiting for the command's own output, so it is not read ahead.
	if tool, _ := api.FindTool(j.req.Tool); !tool.Stdin || j.input.whole != nil {
		if err := j.showInput(&view); err != nil {
			return err
		}
	}
	if err := j.setup.Auditor.Audit(ctx, agent, view.Mask(j.mask)); err != nil {
		if j.approval != nil && ctx.Err() == nil {
			j.withdraw(ctx, j.approval) // or the agent could resume it until the model says yes
		}
		return api.Refused.Errorf("vetoed by the auditor: %v", err)
	}
	return nil
}

func (j *job) guardrails() error {
	if err := policy.CodeSafety(&j.decision); err != nil {
		return api.Refused.Errorf("vetoed: %v", err)
	}
	outgoing := j.outgoing(j.decision)
	if outgoing == nil || !j.guarded || j.gate.opts.Flags.NoGuardrails || !j.agent.Tier.Guardrails() {
		return nil
	}
	if w, ok := j.work.(*requestWork); ok && j.input.present() {
		body, err := w.request.Content(j.input.reader())
		if err != nil {
			return gatewayError(err)
		}
		outgoing = io.MultiReader(outgoing, strings.NewReader("\n"), body)
	}
	found, err := j.setup.Scanner.Leak(outgoing)
	if err == nil && found != "" {
		return api.Refused.Errorf("vetoed: the pii-redaction guardrail found %s in what would be sent over the network; leave it out, since the broker adds the credentials itself", found)
	}
	return gatewayError(err)
}
