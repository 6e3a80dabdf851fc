package store

import (
	"context"
	"time"
)

// Decision is an approver's answer.
type Decision struct {
	Approve bool
	By      string
	Reason  string
	Grants  []*Grant // saved with an approval, as by AddGrants
}

// Decide answers a pending approval. Of several answers the first holds, and the others get a *StatusError.
func (s *Store) Decide(ctx context.Context, id string, d Decision) (*Approval, error) {
	return s.update(ctx, id, func(tx *transaction, a *Approval, now time.Time) error {
		if a.Status != Pending {
			return &StatusError{a.Status}
		}
		a.Responded = now
		a.DecidedBy = d.By
		a.Reason = d.Reason
		if !d.Approve {
			a.Status = Denied
			return tx.release(a)
		}
		a.Status = Approved
		a.extendExpiry(now)
		return tx.addGrants(d.Grants)
	})
}

// Use spends an approval, and succeeds once: later calls get ErrUsed. One that was not approved,
// or not used in time, gives a *StatusError. Its body can be read until Release.
func (s *Store) Use(ctx context.Context, id string) (*Approval, error) {
	return s.update(ctx, id, func(_ *transaction, a *Approval, now time.Time) error {
		switch {
		case a.Used:
			return ErrUsed
		case a.Status != Approved:
			return &StatusError{a.Status}
		}
		a.Used = true
		a.extendExpiry(now)
		return nil
	})
}

// Release drops the request and the body of an approval that was used. Expire does so in the end.
func (s *Store) Release(ctx context.Context, id string) error {
	_, err := s.update(ctx, id, func(tx *transaction, a *Approval, _ time.Time) error {
		if !a.Used {
			return &StatusError{a.Status}
		}
		return tx.release(a)
	})
	return err
}

// Withdraw ends an approval that is pending, or approved and not yet used.
func (s *Store) Withdraw(ctx context.Context, id string) error {
	_, err := s.update(ctx, id, func(tx *transaction, a *Approval, now time.Time) error {
		if a.Used {
			return ErrUsed
		}
		if a.Status != Pending && a.Status != Approved {
			return &StatusError{a.Status}
		}
		a.Status, a.Responded = Withdrawn, now
		return tx.release(a)
	})
	return err
}

// extendExpiry leaves at least UseWithin.
func (a *Approval) extendExpiry(now time.Time) {
	if until := now.Add(UseWithin); until.After(a.Expires) {
		a.Expires = until
	}
}

// update reads an approval, lets edit change it, and writes it back, with no other writer between.
func (s *Store) update(
	ctx context.Context, id string, edit func(*transaction, *Approval, time.Time) error,
) (*Approval, error) {
	var a *Approval
	err := s.write(ctx, areaState, func(tx *transaction) (err error) {
		if a, err = tx.approval(id); err != nil {
			return err
		}
		if err := edit(tx, a, s.now().UTC()); err != nil {
			return err
		}
		tx.notify(approvalTopic(id))
		return tx.exec(`UPDATE approvals SET status = $1, used = $2, expires = $3, responded = $4,
			decided_by = $5, reason = $6 WHERE id = $7`,
			string(a.Status), a.Used, a.Expires, a.Responded, a.DecidedBy, a.Reason, id)
	})
	if err != nil {
		return nil, err
	}
	return a, nil
}

// release drops the request and the body, which are not masked.
func (t *transaction) release(a *Approval) error {
	a.Request = nil
	if err := t.exec("UPDATE approvals SET held = FALSE, request = NULL, brief = NULL WHERE id = $1", a.ID); err != nil {
		return err
	}
	return t.dropBody(a.body)
}
