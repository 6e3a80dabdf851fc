package gate

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	"wardgate/internal/api"
	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/store"
	"wardgate/internal/wire"
)

// MaxAskings is how often the children of one parent may put a question that nobody answers.
const MaxAskings = 100

// A child's approval has an id that follows from its parent and its question, so any broker finds it
// again. The child that uses it first, or records its refusal, goes on record under that id.

// errNoWait refuses a child that would have to wait.
func (t *task) errNoWait() error {
	return api.Refused.Errorf("refused: %s; that needs an approver, and with --no-wait a line that has started "+
		"cannot wait on this conclave; send it without --no-wait", t.decision.Reason)
}

// childQuestion is all that an approval of the child is bound to.
func (t *task) childQuestion() string {
	if t.question != "" {
		return t.question
	}
	child := *t.child
	child.NoWait = false
	bound := []any{child, t.decision.Dir}
	for _, segment := range t.decision.Segments {
		bound = append(bound, segment.Rights)
	}
	encoded, _ := json.Marshal(bound) // plain data
	return string(encoded)
}

// askChild finds the approval that answers the child's question, or saves a request for one.
func (t *task) askChild(ctx context.Context) error {
	p := t.parent
	p.asking.Lock()
	defer p.asking.Unlock()
	question := t.childQuestion()
	if t.taint != nil {
		question += "\x00tainted by " + t.taint.Passage // an answer from before the taint does not hold
	}
	for asking := 0; asking < MaxAskings; {
		sum := sha256.Sum256(fmt.Appendf(nil, "%d %s", asking, question))
		id := p.childID(hex.EncodeToString(sum[:12]))
		a, err := t.gate.opts.Store.Approval(ctx, id)
		if errors.Is(err, store.ErrNotFound) {
			a, err = t.saveChildApproval(ctx, id)
		}
		switch {
		case errors.Is(err, store.ErrExists): // another broker was first
		case err != nil:
			return err
		case a.Status == store.Expired, a.Status == store.Withdrawn, a.Used && t.question == "":
			asking++
		default:
			t.shared = a
			p.waiters[id]++
			return nil
		}
	}
	return api.RateLimited.Errorf("refused: %s; action %s has asked that %d times without an answer",
		t.decision.Reason, p.ID, MaxAskings)
}

func (t *task) saveChildApproval(ctx context.Context, id string) (*store.Approval, error) {
	if t.noWait {
		return nil, t.errNoWait()
	}
	view := t.view()
	if err := t.preview(ctx, t, &view); err != nil {
		return nil, err
	}
	defer func(own string) { t.req.ID = own }(t.req.ID)
	t.req.ID = id
	a := &store.Approval{ID: id, HumanOnly: t.taint != nil, Grants: t.narrowGrants()}
	return a, t.saveApproval(ctx, a, approval.Held{View: view}, nil)
}

// awaitChild waits for the answer to the child's question, and then decides again.
func (t *task) awaitChild(ctx context.Context) error {
	asked, wasPending := t.childQuestion(), t.shared.Status == store.Pending
	a, err := t.childAnswer(ctx)
	if err != nil {
		return err
	}
	t.record.Approver, t.record.Narrow = a.DecidedBy, a.Grants
	if err := outcome(a); err != nil {
		if t.gate.markSettled(ctx, a) {
			t.takeID(a)
		}
		return err
	}
	if !a.Used {
		if err := t.useChildApproval(ctx, a); err != nil {
			return err
		}
	} else if t.question == "" {
		return errUsedElsewhere()
	}
	if !wasPending {
		return nil
	}
	if err := t.decideAgain(ctx); err != nil {
		return err
	}
	if t.childQuestion() != asked {
		return errChanged()
	}
	return nil
}

// errUsedElsewhere has the daemon raise the child again, which then asks anew.
func errUsedElsewhere() error {
	return api.Unavailable.Errorf("did not start: its approval was used on a link that was lost")
}

func (t *task) takeID(a *store.Approval) { t.req.ID, t.result.ID = a.ID, a.ID }

func (t *task) useChildApproval(ctx context.Context, a *store.Approval) error {
	st := t.gate.opts.Store
	_, err := st.Use(ctx, a.ID)
	switch {
	case errors.Is(err, store.ErrUsed) && t.question != "":
		return nil
	case errors.Is(err, store.ErrUsed):
		return errUsedElsewhere()
	case err != nil:
		return err
	}
	t.takeID(a)
	t.release(ctx, a)
	return nil
}

// childAnswer returns the child's approval once it is no longer pending. The last child to give up on
// it withdraws it, but not for a lost link or a broker that stops: the daemon raises that child again.
func (t *task) childAnswer(ctx context.Context) (a *store.Approval, err error) {
	a = t.shared
	if a.Status == store.Pending && t.noWait {
		err = t.errNoWait()
	} else if a.Status == store.Pending {
		a, err = t.awaitAnswer(ctx, a)
	}
	p, id := t.parent, t.shared.ID
	p.asking.Lock()
	defer p.asking.Unlock()
	p.waiters[id]--
	last := p.waiters[id] == 0
	if last {
		delete(p.waiters, id)
	}
	if err == nil || t.noWait {
		return a, err
	}
	cause := context.Cause(ctx)
	if _, ended := errors.AsType[*api.Error](cause); !ended && !errors.Is(cause, wire.ErrReset) {
		t.unfinished = true
		return nil, errDraining()
	}
	if last && t.withdraw(ctx, t.shared) {
		t.takeID(t.shared)
	}
	return nil, errWithdrawn()
}

// childWaits tells the caller that a child of its action waits for an approver or, with nil, that none does.
func (t *task) childWaits(w *api.Waiting) {
	if w == nil {
		t.out.Approved()
		return
	}
	w.Reason = t.mask(w.Reason)
	t.result.Approval = w
	t.out.Waiting(*w)
}
