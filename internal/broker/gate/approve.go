package gate

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/store"
	"wardgate/policy"
)

// saved is what a pending approval keeps of its action, so that any broker can carry on with it.
type saved struct {
	Request  api.Request     `json:"request"`
	Decision policy.Decision `json:"decision"`
	Expect   string          `json:"expect,omitempty"`
	Input    bool            `json:"input,omitempty"`
}

// chain lists the handlers for this action's asks.
func (j *job) chain() []string {
	if j.decision.AutoApprove {
		return []string{config.HandlerAutoApprove}
	}
	return j.gate.opts.Flags.handlers(j.handlers)
}

// unasked settles the verdict where that needs nobody to be asked, and else returns Ask.
func (j *job) unasked() (policy.Verdict, error) {
	if j.decision.Verdict != policy.Ask {
		return j.decision.Verdict, nil
	}
	chain := j.chain()
	verdict := approval.Immediate(chain, j.taint != nil)
	if verdict != policy.Ask {
		j.record.Approver = chain[0]
	}
	if verdict == policy.Deny {
		return verdict, api.Refused.Errorf("refused: %s; nobody approves requests here (auto-reject), so use a command that needs no approval, or ask the operator for a rule", j.decision.Reason)
	}
	return verdict, nil
}

// ask saves a request for approval, if the action needs one.
func (j *job) ask(ctx context.Context) error {
	if verdict, err := j.unasked(); verdict != policy.Ask {
		return err
	}
	if err := j.input.spool(j.setup.Server.StateDir, j.maxInput); err != nil {
		return err
	}
	view := j.view()
	if err := j.showInput(&view); err != nil {
		return err
	}
	if err := j.preview(ctx, j, &view); err != nil {
		return err
	}
	a := &store.Approval{ID: j.req.ID, HumanOnly: j.taint != nil, Grants: j.narrowGrants()}
	var err error
	if a.Digest, view.BodyDigest, err = j.digest(); err != nil {
		return err
	}
	request := j.req
	request.Content, request.Bytes, request.StreamInput = nil, nil, false
	action, err := json.Marshal(saved{request, j.decision, j.expect, j.input.present()})
	if err != nil {
		return err
	}
	if err := j.file(ctx, a, approval.Held{View: view, Action: action}, j.input.reader()); err != nil {
		return err
	}
	j.approval = a
	return nil
}

// file records that an approver is asked, and saves the approval.
func (j *job) file(ctx context.Context, a *store.Approval, held approval.Held, body io.Reader) (err error) {
	a.Agent, a.Scope, a.Expires = j.caller.Agent, j.scope, j.gate.opts.Now().Add(j.setup.Approvals.Timeout)
	if a.Request, err = json.Marshal(held); err != nil {
		return err
	}
	if a.View, err = json.Marshal(held.View.Mask(j.mask)); err != nil {
		return err
	}
	if a.Brief, err = json.Marshal(held.View.Brief()); err != nil {
		return err
	}
	if err := j.write(ctx, audit.Waiting); err != nil {
		return err
	}
	switch err := j.gate.opts.Store.CreateApproval(ctx, a, body); {
	case errors.Is(err, store.ErrTooManyPending):
		return api.RateLimited.Errorf("refused: %v; wait until some are answered", err)
	case errors.Is(err, store.ErrExists):
		return api.Usage.Errorf("the id %s is taken; resume that action, or use a new id", a.ID)
	default:
		return err
	}
}

// view is the action as an approver sees it, without its input.
func (j *job) view() approval.View {
	d := j.decision
	view := approval.View{Agent: j.caller.Agent, Scope: j.scope, Tool: j.req.Tool, Reason: d.Reason, Rule: d.Rule,
		Segments: d.Segments, Risk: d.Risk, SideEffects: d.SideEffects, Network: d.Network}
	j.describe(&view)
	if j.taint != nil {
		view.Passage = j.taint.Passage
	}
	if d.Veto != nil {
		view.Veto = d.Veto.Reason
	}
	return view
}

// narrowGrants gives, as JSON, the grants that an approver may add. A grant is kept and shown as
// it is, so there is none for an action that holds a secret.
func (j *job) narrowGrants() json.RawMessage {
	grants := j.narrow()
	if len(grants) == 0 || slices.ContainsFunc(grants, func(g policy.Grant) bool { return j.mask(g.String()) != g.String() }) {
		return nil
	}
	encoded, _ := json.Marshal(grants) // plain data; without it there is merely nothing to grant
	return encoded
}

// digest binds an approval to the plan, the place, the rights and the input.
func (j *job) digest() (plan, body string, err error) {
	if body, err = j.input.digest(); err != nil {
		return "", "", err
	}
	bound := []any{j.caller.Agent, j.scope, j.req.Tool, j.binding(), j.decision.Dir, body}
	for _, segment := range j.decision.Segments {
		bound = append(bound, segment.Rights)
	}
	hash := sha256.New()
	err = json.NewEncoder(hash).Encode(bound)
	return hex.EncodeToString(hash.Sum(nil)), body, err
}

// resume takes up an action that asked for approval earlier, on this broker or another.
func (j *job) resume(ctx context.Context) error {
	a, err := j.gate.opts.Store.Approval(ctx, j.req.ID)
	if errors.Is(err, store.ErrNotFound) || err == nil && a.Agent != j.caller.Agent {
		return api.NoSuch.Errorf("none of your actions has asked for approval under the id %s", j.req.ID)
	} else if err != nil {
		return err
	}
	if a.Used {
		return j.repeated(ctx)
	}
	if err := outcome(a); err != nil {
		j.gate.settle(ctx, a)
		return err
	}
	was, err := restore(a)
	if err != nil {
		return err
	}
	was.Request.NoWait, was.Request.Resume = j.req.NoWait, true
	j.req, j.approval = was.Request, a
	if err := j.decide(ctx); err != nil {
		return err
	}
	j.input.close()
	j.input = input{}
	if polls := a.Status == store.Pending && j.req.NoWait; was.Input && !polls {
		j.input.stream = io.NopCloser(j.gate.opts.Store.Body(ctx, a))
	}
	return j.input.spool(j.setup.Server.StateDir, api.MaxBody)
}

func restore(a *store.Approval) (was saved, err error) {
	var held approval.Held
	if err := json.Unmarshal(a.Request, &held); err != nil || held.Action == nil {
		return was, api.Usage.Errorf("approval %s holds nothing to resume; send the action again", a.ID)
	}
	return was, json.Unmarshal(held.Action, &was)
}

// await waits for the answer, and then decides again: the config or the state may have changed.
func (j *job) await(ctx context.Context) error {
	a := j.approval
	if a == nil {
		return nil
	}
	was, err := restore(a)
	if err != nil {
		return err
	}
	if err := j.wait(ctx, a, j.req.NoWait); err != nil {
		return err
	}
	if err := j.decide(ctx); err != nil {
		return err
	}
	if err := j.refusal(); err != nil {
		return err
	}
	if digest, _, err := j.digest(); err != nil {
		return err
	} else if digest != a.Digest {
		return api.Refused.Errorf("refused: the config has changed what this action would do since it was approved; send it again")
	}
	if j.taint != nil && !approval.ByPerson(j.record.Approver) {
		return api.Refused.Errorf("refused: %s; send it again", j.decision.Reason)
	}
	// What was shown is what runs. A guardrail that is stricter by now still counts.
	was.Decision.Veto = j.decision.Veto
	j.decision, j.expect = was.Decision, was.Expect
	return j.ready()
}

// wait returns nil once a is approved. A caller who leaves withdraws it; a broker that stops does not.
func (j *job) wait(ctx context.Context, a *store.Approval, noWait bool) error {
	g := j.gate
	if a.Status == store.Pending {
		if err := g.desk.Review(a, j.chain(), j.setup.Handlers); err != nil {
			return err
		}
		var view approval.View
		if err := json.Unmarshal(a.View, &view); err != nil {
			return err
		}
		waiting := api.Waiting{ID: a.ID, Reason: view.Reason, ExpiresAt: a.Expires}
		j.result.Approval = &waiting
		if noWait {
			return api.Pending.Errorf("waiting for approval %s, which expires at %s: %s. To run it once it is approved: wardgate-cli resume %[1]s",
				a.ID, a.Expires.Format(time.RFC3339), view.Reason)
		}
		j.out.Waiting(waiting)

		waitCtx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(g.draining, cancel)()
		answered, err := g.opts.Store.Wait(waitCtx, a.ID, a.Expires)
		switch {
		case err == nil:
			a = answered
		case g.draining.Err() != nil:
			return errDraining()
		case ctx.Err() != nil:
			j.withdraw(ctx, a)
			return api.Refused.Errorf("the request for approval was withdrawn")
		default:
			return err
		}
	}
	j.record.Approver, j.record.Narrow = a.DecidedBy, a.Grants
	if a.Status != store.Approved {
		g.claim(ctx, a) // finish records it
	}
	return outcome(a)
}

func (j *job) withdraw(ctx context.Context, a *store.Approval) {
	if err := j.gate.opts.Store.Withdraw(context.WithoutCancel(ctx), a.ID); err != nil {
		j.gate.opts.Log.Warn("cannot withdraw a request for approval", "approval", a.ID, "error", err)
		return
	}
	j.gate.claim(ctx, a) // finish records it
}

// outcome returns why an approval that is over lets nothing run.
func outcome(a *store.Approval) error {
	switch a.Status {
	case store.Pending, store.Approved:
		return nil
	case store.Denied:
		return api.Refused.Errorf("%s", strings.TrimSuffix("denied by the approver ("+a.DecidedBy+"): "+a.Reason, ": "))
	case store.Expired:
		return api.Expired.Errorf("refused: approval %s has expired; send the action again when an approver is at hand", a.ID)
	}
	return api.Refused.Errorf("refused: approval %s was withdrawn; send the action again", a.ID)
}
