package store_test

import (
	"errors"
	"testing"
	"time"

	"wardgate/internal/broker/store"
	"wardgate/internal/broker/store/storetest"
	"wardgate/policy"
)

func TestRateLimitsSlideAndAreTakenTogether(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		minute := policy.RateLimit{Key: "minute", Max: 2, Window: time.Minute}
		hour := policy.RateLimit{Key: "hour", Max: 3, Window: time.Hour}
		take := func(wait time.Duration, limits ...policy.RateLimit) {
			t.Helper()
			check(t, f.Expire(t.Context()))
			var got time.Duration
			err := f.Take(t.Context(), "coder", "s", limits)
			if e, ok := errors.AsType[*store.LimitError](err); ok && e.RetryAfter > 0 {
				got, err = e.RetryAfter, nil
			}
			check(t, err)
			equal(t, got, wait)
		}
		take(0, minute, hour)
		f.Advance(10 * time.Second)
		take(50*time.Second, minute, minute)
		take(0, minute, hour)
		take(50*time.Second, minute, hour) // and takes nothing from the hour
		f.Advance(50*time.Second - time.Microsecond)
		take(time.Microsecond, minute)
		f.Advance(time.Microsecond)
		take(0, minute, hour)
		take(59*time.Minute, minute, hour)
		take(0, policy.RateLimit{Key: "unlimited"})

		check(t, f.Take(t.Context(), "other", "s", []policy.RateLimit{hour}))
		check(t, f.Take(t.Context(), "coder", "t", []policy.RateLimit{hour}))
		equal[error](t, f.Take(t.Context(), "new", "s", []policy.RateLimit{minute, minute, minute}), &store.LimitError{Limit: minute})
		f.Advance(time.Hour)
		check(t, f.Expire(t.Context()))
		equal(t, f.rows("hits"), 0)
	})
}

func TestHitsCountedUnderARulesNumberStillCount(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		check(t, f.Take(t.Context(), "coder", "s", []policy.RateLimit{{Key: "rule 2", Max: 2, Window: time.Hour}}))
		limits := []policy.RateLimit{{Key: "digest", Rule: "rule 2 (config.yaml:9)", Max: 2, Window: time.Hour}}
		check(t, f.Take(t.Context(), "coder", "s", limits))
		equal(t, isA[*store.LimitError](f.Take(t.Context(), "coder", "s", limits)), true)
	})
}

func TestBrokersShareARateLimit(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		equal(t, f.race(func(s *store.Store, _ int) error {
			return s.Take(t.Context(), "coder", "s", []policy.RateLimit{{Max: 3, Window: time.Minute}})
		}, isA[*store.LimitError]), 3)
	})
}

func BenchmarkTake(b *testing.B) {
	s := storetest.Open(b, storetest.SQLite(b))
	for b.Loop() {
		check(b, s.Take(b.Context(), "coder", "s", []policy.RateLimit{{Max: 1 << 30, Window: time.Hour}}))
	}
}
