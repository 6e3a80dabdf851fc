package store_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/store"
	"wardgate/internal/broker/store/storetest"
)

const patience = 5 * time.Minute

func (f *fixture) request(id string) *store.Approval {
	return &store.Approval{
		ID: id, Agent: "coder", Scope: "conclave:code", HumanOnly: true, Expires: f.Now().Add(patience),
		Request: []byte(`{"line":"git push"}`), View: []byte(`{"risk":0.5}`), Grants: []byte(`[]`),
	}
}

func (f *fixture) ask(id string) *store.Approval {
	f.t.Helper()
	a := f.request(id)
	check(f.t, f.CreateApproval(f.t.Context(), a, strings.NewReader("body")))
	return a
}

func wantStatus(t *testing.T, err error, status store.Status) {
	t.Helper()
	if e, ok := errors.AsType[*store.StatusError](err); !ok || e.Status != status {
		t.Fatalf("got %v, want a StatusError with %s", err, status)
	}
}

var approve = store.Decision{Approve: true, By: "admin"}

func TestAnApprovalIsUsedOnce(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		ctx := t.Context()
		a := f.ask("a")
		equal(t, must(f.Approval(ctx, "a")), a)
		wantErr(t, errOf(f.Approval(ctx, "b")), store.ErrNotFound)
		thief := f.request("a")
		thief.Agent = "other"
		wantErr(t, f.CreateApproval(ctx, thief, strings.NewReader("evil")), store.ErrExists)
		wantStatus(t, errOf(f.Use(ctx, "a")), store.Pending)

		must(f.Decide(ctx, "a", approve))
		wantStatus(t, f.Release(ctx, "a"), store.Approved)
		equal(t, f.race(func(s *store.Store, _ int) error { return errOf(s.Use(ctx, "a")) }, is(store.ErrUsed)), 1)
		wantErr(t, f.Withdraw(ctx, "a"), store.ErrUsed)
		equal(t, string(must(io.ReadAll(f.Body(ctx, a)))), "body")

		check(t, f.Release(ctx, "a"))
		wantErr(t, errOf(io.ReadAll(f.Body(ctx, a))), store.ErrBodyGone)
		over := must(f.Approval(ctx, "a"))
		equal(t, []any{over.Used, len(over.Request), over.View, over.DecidedBy}, []any{true, 0, a.View, "admin"})
	})
}

func TestRacingApproversGiveOneOutcome(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.ask("a")
		won := f.race(func(s *store.Store, i int) error {
			by := fmt.Sprint(i)
			return errOf(s.Decide(t.Context(), "a", store.Decision{Approve: i < 6, By: by, Grants: []*store.Grant{{Agent: by, Scope: "s"}}}))
		}, isA[*store.StatusError])
		equal(t, won, 1)
		var granted, want []string
		for _, g := range must(f.Grants(t.Context())) {
			granted = append(granted, g.Agent)
		}
		if a := must(f.Approval(t.Context(), "a")); a.Status == store.Approved {
			want = []string{a.DecidedBy}
		}
		equal(t, granted, want)
	})
}

func TestAnApprovalFailsWithItsGrant(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.ask("a")
		grants := []*store.Grant{{ID: "g", Agent: "coder", Scope: "s"}, {ID: "g", Agent: "coder", Scope: "t"}}
		wantErr(t, errOf(f.Decide(t.Context(), "a", store.Decision{Approve: true, Grants: grants})), store.ErrExists)
		equal(t, must(f.Approval(t.Context(), "a")).Status, store.Pending)
		equal(t, f.rows("grants"), 0)
	})
}

func TestApprovalsEnd(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		ctx := t.Context()
		for _, id := range []string{"denied", "withdrawn", "unused", "expired"} {
			f.ask(id)
			f.Advance(time.Second)
		}
		equal(t, must(f.Pending(ctx))[0].ID, "denied")
		must(f.Decide(ctx, "denied", store.Decision{Reason: "no\x00\xff"}))
		equal(t, must(f.Approval(ctx, "denied")).Reason, "no\uFFFD\uFFFD")
		wantStatus(t, errOf(f.Use(ctx, "denied")), store.Denied)
		f.Advance(time.Second)
		must(f.Decide(ctx, "withdrawn", approve))
		interrupted, cancel := context.WithCancel(ctx)
		cancel()
		check(t, f.Withdraw(interrupted, "withdrawn"))
		wantStatus(t, errOf(f.Use(ctx, "withdrawn")), store.Withdrawn)
		f.Advance(time.Second)
		must(f.Decide(ctx, "unused", approve))

		f.Advance(patience)
		wantStatus(t, errOf(f.Decide(ctx, "expired", approve)), store.Expired)
		equal(t, len(must(f.Pending(ctx))), 0)
		check(t, f.Expire(ctx))
		equal(t, f.rows("chunks"), 1) // the approved one can still be resumed
		var history []string
		for _, a := range must(f.History(ctx, 10)) {
			history = append(history, a.ID+" "+string(a.Status))
		}
		equal(t, history, []string{"expired expired", "unused approved", "withdrawn withdrawn", "denied denied"})

		equal(t, must(f.Unsettled(ctx, f.Now())), []string{"denied", "withdrawn", "expired"})
		equal(t, must(f.Settle(ctx, "denied")), true)
		equal(t, must(f.Settle(ctx, "denied")), false)

		f.Advance(store.UseWithin)
		wantStatus(t, errOf(f.Use(ctx, "unused")), store.Expired)
		equal(t, must(f.Approval(ctx, "unused")).Status, store.Expired)
		equal(t, must(f.Unsettled(ctx, f.Now())), []string{"withdrawn", "unused", "expired"})
		check(t, f.Expire(ctx))
		equal(t, f.rows("chunks")+f.rows("approvals WHERE request IS NOT NULL"), 0)
		f.Advance(store.KeepHistory)
		check(t, f.Expire(ctx))
		equal(t, f.rows("approvals"), 0)
	})
}

func TestPendingApprovalsAreCapped(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		for i := range store.MaxPending - 3 {
			check(t, f.CreateApproval(t.Context(), f.request(fmt.Sprint("early", i)), nil))
		}
		equal(t, f.race(func(s *store.Store, i int) error {
			return s.CreateApproval(t.Context(), f.request(fmt.Sprint(i)), nil)
		}, is(store.ErrTooManyPending)), 3)
		other := f.request("other")
		other.Agent = "other"
		check(t, f.CreateApproval(t.Context(), other, nil))
		f.Advance(patience)
		f.ask("later")
	})
}

func TestABodyOfTheLargestSizeComesBackExactly(t *testing.T) {
	f := open(t, storetest.SQLite(t))
	noise := func(n int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), n) }
	wantErr(t, f.CreateApproval(t.Context(), f.request("a"), noise(api.MaxBody+1)), store.ErrBodyTooLarge)
	a, sent, got := f.request("a"), sha256.New(), sha256.New()
	check(t, f.CreateApproval(t.Context(), a, io.TeeReader(noise(api.MaxBody), sent)))
	equal(t, must(io.Copy(got, f.Body(t.Context(), a))), api.MaxBody)
	equal(t, got.Sum(nil), sent.Sum(nil))
}

func TestACutOffBodyLeavesNothing(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		body := io.MultiReader(bytes.NewReader(make([]byte, 600_000)), iotest.ErrReader(io.ErrUnexpectedEOF))
		wantErr(t, f.CreateApproval(t.Context(), f.request("a"), body), io.ErrUnexpectedEOF)
		equal(t, f.rows("chunks")+f.rows("approvals"), 0)
	})
}

func TestWaitWakesOnAnyBrokersDecision(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.ask("a")
		peer, decided := f.peer(), make(chan error, 1)
		go func() { decided <- errOf(peer.Decide(t.Context(), "a", approve)) }()
		equal(t, must(f.Wait(t.Context(), "a", time.Time{})).Status, store.Approved)
		check(t, <-decided)
	})
}

func TestWaitEndsAtExpiry(t *testing.T) {
	s := storetest.Open(t, storetest.SQLite(t))
	check(t, s.CreateApproval(t.Context(), &store.Approval{ID: "a", Expires: time.Now().Add(50 * time.Millisecond)}, nil))
	equal(t, must(s.Wait(t.Context(), "a", time.Time{})).Status, store.Expired)
}
