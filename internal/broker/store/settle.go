package store

import (
	"context"
	"time"
)

// Unsettled lists the approvals that were over by that time without being used, and that Settle has not had.
func (s *Store) Unsettled(ctx context.Context, by time.Time) ([]string, error) {
	return fetch(ctx, s, func(id *string) []any { return []any{id} }, `SELECT id FROM approvals WHERE NOT settled AND NOT used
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
