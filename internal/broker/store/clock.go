package store

import (
	"context"
	"time"
)

// minStep is the least change of the clock that counts as a step. Brokers' clocks may differ by as much.
const minStep = 2 * time.Second

// followClock keeps a step back of the clock from stretching what expires, since the store holds times of day.
// A step shows as a difference between the wall clock and the monotonic one. The times in a shared database
// are not moved by it: the clocks of the other brokers may not have stepped.
func (s *Store) followClock(ctx context.Context) {
	last := s.now()
	s.repeat(ctx, time.Second, "follow the clock", func(ctx context.Context) error {
		now := s.now()
		if step := now.Sub(last) - now.Round(0).Sub(last.Round(0)); step >= minStep {
			if err := s.stepBack(ctx, step); err != nil {
				return err
			}
		}
		last = now
		return nil
	})
}

func (s *Store) stepBack(ctx context.Context, step time.Duration) error {
	s.log.Warn("store: the clock has stepped back", "by", step)
	if s.engine.shared() {
		return s.Expire(ctx)
	}
	return s.write(ctx, areaState, func(tx *transaction) error {
		tx.notify(allTopics)
		for _, update := range []string{
			"hits SET at = at - $1, expires = expires - $1",
			"approvals SET created = created - $1, expires = expires - $1, " +
				"responded = CASE WHEN responded > 0 THEN responded - $1 ELSE 0 END WHERE held",
			"grants SET created = created - $1, expires = expires - $1 WHERE expires > 0",
			"taints SET expires = expires - $1",
			"pairing_codes SET expires = expires - $1",
			"sign_ins SET expires = expires - $1",
		} {
			if err := tx.exec("UPDATE "+update, step.Microseconds()); err != nil {
				return err
			}
		}
		return nil
	})
}

// backdateFuture is for a step that no broker has followed, as while none ran. An approval or a grant that
// seems to have been made in the future counts as made now, and keeps its length.
func (t *transaction) backdateFuture(now time.Time) error {
	for _, update := range []string{
		`approvals SET expires = expires - responded + $1, created = created - responded + $1, responded = $1
			WHERE held AND responded > $2`,
		"approvals SET expires = expires - created + $1, created = $1 WHERE held AND created > $2",
		"grants SET expires = expires - created + $1, created = $1 WHERE expires > created AND created > $2",
	} {
		changed, err := t.count("UPDATE "+update, now, now.Add(minStep))
		if err != nil {
			return err
		}
		if changed > 0 {
			t.notify(allTopics)
		}
	}
	return nil
}

// backdateHits does the same for the hits against rate limits.
func (t *transaction) backdateHits(now time.Time) error {
	return t.exec("UPDATE hits SET expires = expires - at + $1, at = $1 WHERE at > $2", now, now.Add(minStep))
}
