package store

import (
	"context"
	"time"
)

// Unsettled lists the approvals that ended unused by that time, and whose end is not in the audit log yet.
func (s *Store) Unsettled(ctx context.Context, by time.Time) ([]string, error) {
	return fetch(ctx, s, oneColumn[string], `SELECT id FROM approvals WHERE NOT settled AND NOT used
		AND (expires <= $1 OR status IN ('denied', 'withdrawn') AND responded <= $1) ORDER BY created, id`, by)
}

// Settle notes that the caller records an approval's end. Of all callers, only one is the first.
func (s *Store) Settle(ctx context.Context, id string) (first bool, err error) {
	err = s.write(ctx, areaState, func(tx *transaction) error {
		n, err := tx.count("UPDATE approvals SET settled = TRUE WHERE id = $1 AND NOT settled", id)
		first = n > 0
		return err
	})
	return first && err == nil, err
}
