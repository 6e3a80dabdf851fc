package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"wardgate/internal/api"
	"wardgate/policy"
)

// LimitError means that a rate limit is used up.
type LimitError struct {
	Limit      policy.RateLimit
	RetryAfter time.Duration // until the same call would pass; 0 if it alone is over the limit
}

func (e *LimitError) Error() string {
	limit := fmt.Sprintf("the rate limit of %d in %s", e.Limit.Max, e.Limit.Window)
	if e.RetryAfter == 0 {
		return "this action alone is over " + limit + "; split it up"
	}
	return fmt.Sprintf("%s is used up; try again in %s", limit, (e.RetryAfter + time.Second - 1).Truncate(time.Second))
}

// Take counts one hit against each of an agent's limits in a scope, or, with a *LimitError, against
// none. A limit that is listed twice counts twice. Windows slide, and all brokers share them.
func (s *Store) Take(ctx context.Context, agent string, scope api.Scope, limits []policy.RateLimit) error {
	return s.take(ctx, agent, scope, limits, nil)
}

// errRollBack ends a transaction that has found nothing wrong, and must change nothing.
var errRollBack = errors.New("rolled back")

// Peek returns what Take would, and counts nothing.
func (s *Store) Peek(ctx context.Context, agent string, scope api.Scope, limits []policy.RateLimit) error {
	if err := s.take(ctx, agent, scope, limits, errRollBack); !errors.Is(err, errRollBack) {
		return err
	}
	return nil
}

// take ends its transaction with ifFits, unless a limit is used up.
func (s *Store) take(
	ctx context.Context, agent string, scope api.Scope, limits []policy.RateLimit, ifFits error,
) error {
	hits := map[policy.RateLimit]int{}
	for _, limit := range limits {
		if limit.Max > 0 {
			hits[limit]++
			if hits[limit] > limit.Max {
				return &LimitError{Limit: limit}
			}
		}
	}
	if len(hits) == 0 {
		return nil
	}
	err := s.count(ctx, agent, scope, hits, ifFits)
	over, limited := errors.AsType[*LimitError](err)
	if !limited || over.RetryAfter <= over.Limit.Window+minStep {
		return err
	}
	if err := s.write(ctx, areaLimits, func(tx *transaction) error { return tx.backdateHits(s.now()) }); err != nil {
		return err
	}
	return s.count(ctx, agent, scope, hits, ifFits)
}

func (s *Store) count(
	ctx context.Context, agent string, scope api.Scope, hits map[policy.RateLimit]int, ifFits error,
) error {
	return s.write(ctx, areaLimits, func(tx *transaction) error {
		var longest LimitError
		for limit, n := range hits {
			wait, err := tx.hit(agent, scope, limit, n)
			if err != nil {
				return err
			}
			if wait > longest.RetryAfter {
				longest = LimitError{limit, wait}
			}
		}
		if longest.RetryAfter > 0 {
			return &longest
		}
		return ifFits
	})
}

// hit records n hits, or says how long they must wait. Hits are numbered, so that one look-up
// decides however large the limit is: hit k fits once hit k-Max has left the window.
func (t *transaction) hit(agent string, scope api.Scope, limit policy.RateLimit, n int) (time.Duration, error) {
	name := fmt.Sprintf("%q %q %q", agent, scope, limit.Key)
	last, err := t.lastHit(name)
	if err == nil && last == 0 {
		// Release 0.1 counted under the rule's number, as in "rule 3".
		number, _, _ := strings.Cut(limit.Rule, " (")
		err = t.exec("UPDATE hits SET name = $1 WHERE name = $2", name, fmt.Sprintf("%q %q %q", agent, scope, number))
		if err == nil {
			last, err = t.lastHit(name)
		}
	}
	if err != nil {
		return 0, err
	}
	var oldest time.Time
	err = t.get("SELECT at FROM hits WHERE name = $1 AND n = $2", []any{name, last + n - limit.Max}, stamp{&oldest})
	if err != nil && !errors.Is(err, ErrNotFound) {
		return 0, err
	}
	now := t.store.now()
	if free := oldest.Add(limit.Window); free.After(now) {
		return free.Sub(now), nil
	}
	for k := last + 1; k <= last+n; k++ {
		if err := t.exec("INSERT INTO hits VALUES ($1, $2, $3, $4)", name, k, now, now.Add(limit.Window)); err != nil {
			return 0, err
		}
	}
	return 0, nil
}

func (t *transaction) lastHit(name string) (n int, err error) {
	err = t.get("SELECT COALESCE(MAX(n), 0) FROM hits WHERE name = $1", []any{name}, &n)
	return n, err
}
