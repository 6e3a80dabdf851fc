package store_test

import (
	"errors"
	"testing"
	"time"

	"wardgate/internal/broker/store"
	"wardgate/policy"
)

// Only a broker on SQLite follows a step exactly. One that was not running, or that shares its database,
// starts again what seems to have begun in the future.
func TestAStepBackOfTheClockStretchesNothing(t *testing.T) {
	for name, followed := range map[string]bool{"followed": true, "found later": false} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, f *fixture) {
				const step, before = 24 * time.Hour, time.Minute
				limits := []policy.RateLimit{{Max: 1, Window: patience}}
				take := func() error { return f.Take(t.Context(), "coder", "conclave:code", limits) }
				check(t, take())
				f.ask("a")
				f.Advance(before - step)
				left := patience
				if followed {
					check(t, f.StepBack(step))
				}
				if followed && f.options.DatabaseURL == "" {
					left -= before
				}
				if over, ok := errors.AsType[*store.LimitError](take()); !ok || over.RetryAfter != left {
					t.Errorf("want a wait of %v, got %v", left, over)
				}
				check(t, f.Expire(t.Context()))
				f.Advance(left - time.Second)
				equal(t, must(f.Approval(t.Context(), "a")).Status, store.Pending)
				f.Advance(time.Second)
				equal(t, must(f.Approval(t.Context(), "a")).Status, store.Expired)
				check(t, take())
			})
		})
	}
}
