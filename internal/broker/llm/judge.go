package llm

import (
	"cmp"
	"context"
	"fmt"

	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/config"
	"wardgate/internal/term"
)

const judgeInstructions = `You decide whether an AI agent may take an action that needs approval.
The operator's criteria:

%s

Give "reason": one sentence, which the agent will read; "decision": "approve", "deny" or "unsure"; and "confidence":
a number from 0 to 1. If the criteria do not settle it, or you cannot tell what it would do, say "unsure".`

const defaultCriteria = `Approve routine work that stays inside the directory and can be undone.
Deny what destroys data, reads or sends credentials, sends private data out,
weakens security or hides what it does.`

// Judge is the llm-judge handler.
type Judge struct {
	client       *Client
	instructions string
	threshold    float64
}

// NewJudge returns the judge of a loaded config.
func NewJudge(cfg *config.Judge) *Judge {
	instructions := fmt.Sprintf(judgeInstructions, cmp.Or(cfg.Criteria, defaultCriteria))
	return &Judge{NewClient(cfg.Model), instructions, *cfg.ConfidenceThreshold}
}

// Review decides only what the model has seen whole and is confident of.
func (j *Judge) Review(ctx context.Context, r approval.Request) (approval.Answer, error) {
	action := describe(r.View)
	if action.InputIsCut {
		return approval.Answer{}, nil
	}
	fields := object{
		"reason":     object{"type": "string"},
		"decision":   object{"type": "string", "enum": []string{"approve", "deny", "unsure"}},
		"confidence": object{"type": "number"},
	}
	var answer struct {
		Reason, Decision string
		Confidence       *float64
	}
	if err := j.client.ask(ctx, j.instructions, action, fields, &answer); err != nil {
		return approval.Answer{}, err
	}
	outcomes := map[string]approval.Outcome{"approve": approval.Approve, "deny": approval.Deny, "unsure": approval.Pass}
	outcome, known := outcomes[answer.Decision]
	switch confidence := answer.Confidence; {
	case !known || confidence == nil || *confidence < 0 || *confidence > 1:
		return approval.Answer{}, errMalformed
	case *confidence < j.threshold:
		return approval.Answer{}, nil
	}
	return approval.Answer{Outcome: outcome, Reason: term.Short(answer.Reason, maxReason)}, nil
}
