package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/store"
	"wardgate/policy"
)

// ask saves a request for approval, if the action needs one.
func (t *task) ask(ctx context.Context) error {
	verdict, err := t.immediateVerdict()
	if verdict != policy.Ask {
		if t.decision.Verdict == policy.Ask {
			t.record.Approver = t.approvers[0]
		}
		return err
	}
	if t.child != nil {
		return t.askChild(ctx)
	}
	if t.noWait {
		return t.errNoWait()
	}
	if err := t.input.spool(t.room(), t.maxInput); err != nil {
		return err
	}
	view := t.view()
	if err := t.showInput(&view); err != nil {
		return err
	}
	if err := t.preview(ctx, t, &view); err != nil {
		return err
	}
	if view.BodyDigest, err = t.input.digest(); err != nil {
		return err
	}
	action := &approval.Action{Request: t.req, Decision: t.decision, Expect: t.expect, Input: t.input.present()}
	action.Request.Content, action.Request.Bytes = nil, nil // the store keeps the input apart, in chunks
	action.Request.StreamInput = false
	held := approval.Held{View: view, Action: action}
	a := &store.Approval{ID: t.req.ID, HumanOnly: t.taint != nil, Grants: t.narrowGrants(), BodySize: t.input.size}
	if err := t.saveApproval(ctx, a, held, t.input.reader()); err != nil {
		return err
	}
	t.approval, t.held = a, held
	return nil
}

// saveApproval records that an approver is asked, and saves the approval.
func (t *task) saveApproval(ctx context.Context, a *store.Approval, held approval.Held, body io.Reader) error {
	a.Agent, a.Scope = t.caller.Agent, t.scope
	a.Expires = t.gate.opts.Now().Add(cmp.Or(t.patience, t.setup.Approvals.Timeout))
	if err := held.Pack(a, t.mask); err != nil {
		return err
	}
	if err := t.write(ctx, audit.Waiting); err != nil {
		return err
	}
	switch err := t.gate.opts.Store.CreateApproval(ctx, a, body); {
	case errors.Is(err, store.ErrTooManyPending), errors.Is(err, store.ErrTooMuchPending):
		return api.RateLimited.Errorf("refused: %v; wait until some are answered", err)
	case errors.Is(err, store.ErrExists):
		taken := api.Usage.Errorf("the id %s is taken; resume that action, or use a new id", a.ID)
		taken.Err = err
		return taken
	default:
		return err
	}
}

// view is the action as an approver sees it, without its input.
func (t *task) view() approval.View {
	d := t.decision
	view := approval.View{
		Agent:       t.caller.Agent,
		Scope:       t.scope,
		Tool:        t.req.Tool,
		Reason:      d.Reason,
		Rule:        d.Rule,
		Segments:    d.Segments,
		Risk:        d.Risk,
		SideEffects: d.SideEffects,
		Network:     d.Network,
	}
	t.describe(&view)
	if t.parent != nil {
		view.Parent, view.ParentLine = t.parent.ID, t.parent.Line
	}
	if t.taint != nil {
		view.Passage = t.taint.Passage
	}
	if d.Veto != nil {
		view.Veto = d.Veto.Reason
	}
	return view
}

// showInput puts the start of the input into a view.
func (t *task) showInput(view *approval.View) error {
	content, err := t.content(&t.input)
	if err != nil {
		return err
	}
	return content.show(view)
}

// narrowGrants gives, as JSON, the grants that an approver may add. A grant is kept and shown as
// it is, so there is none for an action that holds a secret.
func (t *task) narrowGrants() json.RawMessage {
	grants := t.coveringGrants()
	holdsSecret := func(g policy.Grant) bool { return t.mask(g.String()) != g.String() }
	if len(grants) == 0 || slices.ContainsFunc(grants, holdsSecret) {
		return nil
	}
	encoded, _ := json.Marshal(grants) // plain data; without it there is merely nothing to grant
	return encoded
}

// resume takes up an action that asked for approval earlier, on this broker or another.
func (t *task) resume(ctx context.Context) error {
	size, err := t.gate.opts.Store.ApprovalSize(ctx, t.req.ID)
	if err == nil {
		err = t.reserve(ctx, &t.holds.request, counted(decodedSize*size))
	}
	if err != nil {
		return err
	}
	a, err := t.gate.opts.Store.Approval(ctx, t.req.ID)
	if errors.Is(err, store.ErrNotFound) || err == nil && a.Agent != t.caller.Agent {
		return api.NoSuch.Errorf("none of your actions has asked for approval under the id %s", t.req.ID)
	} else if err != nil {
		return err
	}
	if a.Used {
		return t.repeated(ctx)
	}
	if err := outcome(a); err != nil {
		t.gate.settle(ctx, a)
		return err
	}
	t.held, err = approval.Unpack(a)
	was := t.held.Action
	if err != nil || was == nil {
		return api.Usage.Errorf("approval %s holds nothing to resume; send the action again", a.ID)
	}
	was.Request.NoWait, was.Request.Resume = t.req.NoWait, true
	t.req, t.approval = was.Request, a
	if err := t.decide(ctx); err != nil {
		return err
	}
	t.input.close()
	t.input = input{}
	polls := a.Status == store.Pending && t.req.NoWait
	if was.Input && !polls {
		t.input.stream = io.NopCloser(t.gate.opts.Store.Body(ctx, a))
		t.input.size = a.BodySize
	}
	return t.input.spool(t.room(), api.MaxBody)
}

// await waits for the answer, and then decides again: the config or the state may have changed.
func (t *task) await(ctx context.Context) error {
	if t.shared != nil {
		return t.awaitChild(ctx)
	}
	a := t.approval
	if a == nil {
		return nil
	}
	if err := t.wait(ctx, a, t.req.NoWait); err != nil {
		return err
	}
	if err := t.decideAgain(ctx); err != nil {
		return err
	}
	if err := t.checkUnchanged(); err != nil {
		return err
	}
	// What was shown is what runs. A guardrail that is stricter by now still counts.
	was := t.held.Action
	was.Decision.Veto = t.decision.Veto
	// The daemon checks again under today's rules, so it must be told today's keys for them.
	for i := range min(len(was.Decision.Segments), len(t.decision.Segments)) {
		was.Decision.Segments[i].Terms = t.decision.Segments[i].Terms
	}
	t.decision, t.expect = was.Decision, was.Expect
	return t.ready()
}

// decideAgain refuses an approved action that today's rules deny, or that by now needs a person and had none.
func (t *task) decideAgain(ctx context.Context) error {
	if err := t.decide(ctx); err != nil {
		return err
	}
	if t.taint != nil && !approval.ByPerson(t.record.Approver) {
		return api.Refused.Errorf("refused: %s; send it again", t.decision.Reason)
	}
	return t.refusal()
}

// checkUnchanged binds an approval to the plan, the directory, the rights and the input that it was asked for.
func (t *task) checkUnchanged() error {
	digest, err := t.input.digest()
	if err != nil {
		return err
	}
	shown, was := t.held.View, t.held.Action.Decision
	sameRights := slices.EqualFunc(was.Segments, t.decision.Segments, func(a, b policy.SegmentDecision) bool {
		return a.Index == b.Index && a.Rights == b.Rights
	})
	if t.matches(shown) && was.Dir == t.decision.Dir && sameRights && shown.BodyDigest == digest {
		return nil
	}
	return errChanged()
}

func errChanged() error {
	return api.Refused.Errorf("refused: the config has changed what this action would do since it was approved; " +
		"send it again")
}

// wait returns nil once a is approved. A caller who leaves withdraws it; a broker that stops does not.
func (t *task) wait(ctx context.Context, a *store.Approval, noWait bool) error {
	g := t.gate
	if a.Status == store.Pending && noWait {
		w, err := t.review(a)
		if err != nil {
			return err
		}
		return api.Pending.Errorf("waiting for approval %s, which expires at %s: %s. "+
			"To run it once it is approved: wardgate-cli resume %[1]s", a.ID, a.Expires.Format(time.RFC3339), w.Reason)
	}
	if a.Status == store.Pending {
		answered, err := t.awaitAnswer(ctx, a)
		switch {
		case err == nil:
			a = answered
		case g.draining.Err() != nil:
			return errDraining()
		case ctx.Err() != nil:
			t.withdraw(ctx, a)
			return errWithdrawn()
		default:
			return err
		}
	}
	t.record.Approver, t.record.Narrow = a.DecidedBy, a.Grants
	if a.Status != store.Approved {
		g.markSettled(ctx, a) // finish records it
	}
	if a.Status == store.Withdrawn {
		// Revoking an agent withdraws its requests, and is the cause to name.
		return cmp.Or(g.Admit(ctx, t.caller), outcome(a))
	}
	return outcome(a)
}

// review puts a pending approval before the handlers, and returns what the caller is told of it.
func (t *task) review(a *store.Approval) (api.Waiting, error) {
	if err := t.gate.desk.Review(a, t.approvers, t.setup.Handlers); err != nil {
		return api.Waiting{}, err
	}
	view, err := approval.MaskedView(a)
	if err != nil {
		return api.Waiting{}, err
	}
	t.result.Approval = &api.Waiting{ID: a.ID, Reason: view.Reason, ExpiresAt: a.Expires}
	return *t.result.Approval, nil
}

// awaitAnswer returns a once it is no longer pending. It gives up when ctx ends or the broker begins to stop.
func (t *task) awaitAnswer(ctx context.Context, a *store.Approval) (*store.Approval, error) {
	waiting, err := t.review(a)
	if err != nil {
		return nil, err
	}
	t.out.Waiting(waiting)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.gate.draining, cancel)()
	return t.gate.opts.Store.Wait(ctx, a.ID, a.Expires)
}

// withdraw ends a request for approval. It returns true if finish must record that.
func (t *task) withdraw(ctx context.Context, a *store.Approval) bool {
	if err := t.gate.opts.Store.Withdraw(context.WithoutCancel(ctx), a.ID); err != nil {
		t.gate.opts.Log.Warn("cannot withdraw a request for approval", "approval", a.ID, "error", err)
		return false
	}
	return t.gate.markSettled(ctx, a)
}

func errWithdrawn() error { return api.Refused.Errorf("the request for approval was withdrawn") }

// outcome returns the refusal for an approval that was denied, has expired or was withdrawn.
func outcome(a *store.Approval) error {
	switch a.Status {
	case store.Pending, store.Approved:
		return nil
	case store.Denied:
		message := strings.TrimSuffix("denied by the approver ("+a.DecidedBy+"): "+a.Reason, ": ")
		return api.Refused.Errorf("%s", message)
	case store.Expired:
		return api.Expired.Errorf("refused: approval %s has expired; send the action again when an approver is at hand",
			a.ID)
	}
	return api.Refused.Errorf("refused: approval %s was withdrawn; send the action again", a.ID)
}
