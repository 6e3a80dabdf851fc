package store

import (
	"context"
	"time"
)

const (
	// KeepHistory is how long an approval stays in History. The audit log is the lasting record.
	KeepHistory = 30 * 24 * time.Hour
	// uploadWithin is how long a body may wait for its approval to be saved.
	uploadWithin = time.Hour
)

// Expire ends the approvals whose time is up and removes whatever else has expired. A broker's
// store does this by itself; no answer of any other method depends on its having run.
func (s *Store) Expire(ctx context.Context) error {
	now := s.now()
	err := s.write(ctx, areaState, func(tx *transaction) error {
		if err := tx.backdateFuture(now); err != nil {
			return err
		}
		err := tx.exec(`UPDATE approvals SET status = 'expired', responded = expires
			WHERE held AND expires <= $1 AND status = 'pending'`, now)
		if err != nil {
			return err
		}
		if err := tx.releaseEach("SELECT id, body FROM approvals WHERE held AND expires <= $1", now); err != nil {
			return err
		}
		return tx.sweep(now)
	})
	if err != nil {
		return err
	}
	if err := s.expireOutputs(ctx, now); err != nil {
		return err
	}
	return s.write(ctx, areaLimits, func(tx *transaction) error {
		if err := tx.backdateHits(now); err != nil {
			return err
		}
		return tx.exec("DELETE FROM hits WHERE expires <= $1", now)
	})
}

// releaseEach releases the approvals whose id and body a query returns, and wakes whoever waits for them.
func (t *transaction) releaseEach(query string, args ...any) error {
	over, err := list(t.session, func(a *Approval) []any { return []any{&a.ID, &a.body} }, query, args...)
	if err != nil {
		return err
	}
	for _, a := range over {
		t.notify(approvalTopic(a.ID))
		if err := t.release(&a); err != nil {
			return err
		}
	}
	return nil
}

func (t *transaction) sweep(now time.Time) error {
	for _, old := range []struct {
		rows string // ends in the column to compare
		age  time.Duration
	}{
		{"grants WHERE expires > 0 AND expires", 0},
		{"taints WHERE expires", 0},
		{"pairing_codes WHERE expires", 0},
		{"sign_ins WHERE expires", 0},
		{"approvals WHERE NOT held AND responded > 0 AND responded", KeepHistory},
		{"chunks WHERE body NOT IN (SELECT body FROM approvals WHERE held) AND created", uploadWithin},
	} {
		if err := t.exec("DELETE FROM "+old.rows+" <= $1", now.Add(-old.age)); err != nil {
			return err
		}
	}
	return nil
}
