package store_test

import (
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	"wardgate/internal/broker/store"
	"wardgate/internal/broker/store/storetest"
	"wardgate/policy"
)

func (f *fixture) state() *store.State { return must(f.State(f.t.Context())) }

func (f *fixture) locked(agent string) bool {
	_, locked := f.state().Locked(agent)
	return locked
}

// warm waits until the state is answered from memory.
func (f *fixture) warm() { eventually(f.t, func() bool { return f.state() != nil && f.Cached() }) }

func TestGrantsCoverTheirAgentScopeAndTime(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.warm()
		timed := &store.Grant{Agent: "coder", Scope: "s", Expires: f.Now().Add(time.Hour), Match: policy.Grant{Command: "git", Pin: &policy.Pin{Args: []string{"push"}}}}
		check(t, f.AddGrants(t.Context(), timed))
		f.Advance(time.Second)
		all := &store.Grant{Agent: store.AnyAgent, Scope: "s", Match: policy.Grant{Command: "ls"}}
		check(t, f.AddGrants(t.Context(), all))
		equal(t, regexp.MustCompile(`^grant_[0-9a-f]{16}$`).MatchString(all.ID), true)
		equal(t, must(f.Grants(t.Context())), []store.Grant{*timed, *all})

		timed.Match.ID, all.Match.ID = timed.ID, all.ID
		state := f.state()
		equal(t, state.Grants("coder", "s", f.Now()), []policy.Grant{timed.Match, all.Match})
		equal(t, state.Grants("other", "s", f.Now()), []policy.Grant{all.Match})
		equal(t, state.Grants("coder", "s", timed.Expires), []policy.Grant{all.Match})
		equal(t, state.Grants("coder", "t", f.Now()), nil)

		check(t, f.RevokeGrant(t.Context(), all.ID))
		equal(t, f.state().Grants("other", "s", f.Now()), nil)
		wantErr(t, f.RevokeGrant(t.Context(), all.ID), store.ErrNotFound)
	})
}

func TestEqualGrantsAreOne(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		add := func(agent string, expires time.Time) store.Grant {
			g := store.Grant{Agent: agent, Scope: "s", Expires: expires, Match: policy.Grant{Command: "make"}}
			check(t, f.AddGrants(t.Context(), &g))
			return g
		}
		want := add("coder", f.Now().Add(time.Hour))
		equal(t, add("coder", f.Now().Add(time.Minute)), want)
		for _, want.Expires = range []time.Time{f.Now().Add(2 * time.Hour), {}} {
			add("coder", want.Expires)
			add("coder", f.Now().Add(time.Minute))
			equal(t, must(f.Grants(t.Context())), []store.Grant{want})
		}

		other := add("other", time.Time{})
		must(storetest.SQL(t, f.options).Exec(`INSERT INTO grants
			SELECT 'twin', agent, scope, created, expires, reason, covers FROM grants WHERE agent = 'coder'`))
		check(t, f.RevokeGrant(t.Context(), "twin"))
		equal(t, must(f.Grants(t.Context())), []store.Grant{other})
	})
}

func TestRevokingAnAgentEndsWhatItHolds(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		ctx := t.Context()
		must(f.NewPairingCode(ctx, store.Invitation{Kind: store.KindAgent, Name: "coder", Expires: f.Now().Add(time.Minute)}))
		kept := store.Grant{Agent: store.AnyAgent, Scope: "s"}
		check(t, f.AddGrants(ctx, &store.Grant{Agent: "coder", Scope: "s"}, &kept))
		f.ask("waits")
		f.ask("approved")
		must(f.Decide(ctx, "approved", store.Decision{Approve: true}))

		check(t, f.Revoke(ctx, store.KindAgent, "coder"))
		equal(t, must(f.Grants(ctx)), []store.Grant{kept})
		equal(t, f.rows("approvals WHERE status = 'withdrawn' AND request IS NULL"), 2)
	})
}

func TestLocksAndTaint(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.warm()
		check(t, f.Lock(t.Context(), "coder", "odd"))
		equal(t, []bool{f.locked("coder"), f.locked("other")}, []bool{true, false})
		check(t, f.Unlock(t.Context(), "coder"))
		equal(t, f.locked("coder"), false)
		wantErr(t, f.Unlock(t.Context(), "coder"), store.ErrNotFound)

		long := store.Taint{Agent: "coder", Until: f.Now().Add(time.Hour), Passage: "first"}
		check(t, f.Taint(t.Context(), long))
		check(t, f.Taint(t.Context(), store.Taint{Agent: "coder", Until: f.Now().Add(time.Minute), Passage: "second"}))
		taint, _ := f.state().Tainted("coder", f.Now())
		equal(t, taint, long)
		_, atEnd := f.state().Tainted("coder", long.Until)
		check(t, f.ClearTaint(t.Context(), "coder"))
		_, cleared := f.state().Tainted("coder", f.Now())
		equal(t, atEnd || cleared, false)
	})
}

func TestAPairingCodeWorksOnce(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		ctx := t.Context()
		f.warm()
		newCode := func() string {
			return must(f.NewPairingCode(ctx, store.Invitation{Kind: store.KindConclave, Name: "code", Expires: f.Now().Add(time.Minute)}))
		}
		refused := func(kind store.Kind, code string) {
			t.Helper()
			_, _, err := f.Pair(ctx, kind, code)
			wantErr(t, err, store.ErrBadCode)
		}
		replaced, late := newCode(), newCode()
		refused(store.KindConclave, replaced)
		f.Advance(time.Minute)
		refused(store.KindConclave, late)
		code := newCode()
		refused(store.KindAgent, code)
		equal(t, f.race(func(s *store.Store, _ int) error {
			_, _, err := s.Pair(ctx, store.KindConclave, code)
			return err
		}, is(store.ErrBadCode)), 1)

		id, key, err := f.Pair(ctx, store.KindConclave, " "+strings.ToLower(newCode())+"\r\n")
		check(t, err)
		found, _ := f.state().Identify(store.KindConclave, key)
		equal(t, []any{found, id.Name}, []any{id, "code"})
		equal(t, f.rows("identities WHERE key_hash <> '"+key+"'"), 1)
		_, asAgent := f.state().Identify(store.KindAgent, key)
		unused := newCode()
		check(t, f.Revoke(ctx, store.KindConclave, "code"))
		_, revoked := f.state().Identify(store.KindConclave, key)
		equal(t, asAgent || revoked, false)
		refused(store.KindConclave, unused)
		wantErr(t, f.Revoke(ctx, store.KindConclave, "code"), store.ErrNotFound)
	})
}

func TestAChangeReachesOtherBrokers(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.warm()
		changed, stop := f.Watch(store.TopicState)
		defer stop()
		check(t, f.peer().Lock(t.Context(), "coder", ""))
		for <-changed; !f.locked("coder"); {
			<-changed
		}
	})
}

func TestStateFailsClosedWhileTheDatabaseIsAway(t *testing.T) {
	o := storetest.Postgres(t)
	direct := open(t, o)
	relay := storetest.NewRelay(t, o.DatabaseURL)
	f := open(t, store.Options{Dir: t.TempDir(), DatabaseURL: relay.URL, Broker: true})
	f.warm()
	changed, stop := f.Watch(store.TopicApprovals)
	defer stop()

	relay.Cut()
	check(t, direct.Lock(t.Context(), "coder", ""))
	eventually(t, func() bool { return errors.Is(errOf(f.State(t.Context())), store.ErrUnavailable) })
	wantErr(t, f.Lock(t.Context(), "other", ""), store.ErrUnavailable)

	relay.Restore()
	<-changed // every watcher is told that it may have missed something
	eventually(t, func() bool { return errOf(f.State(t.Context())) == nil && f.Cached() })
	equal(t, []bool{f.locked("coder"), f.locked("other")}, []bool{true, false})
}

func BenchmarkState(b *testing.B) {
	s := storetest.Open(b, storetest.SQLite(b))
	check(b, s.AddGrants(b.Context(), &store.Grant{Agent: "coder", Scope: "s"}))
	now := time.Now()
	for b.Loop() {
		state := must(s.State(b.Context()))
		state.Locked("coder")
		state.Tainted("coder", now)
		state.Grants("coder", "s", now)
	}
}
