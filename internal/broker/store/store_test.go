package store_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/store"
	"wardgate/internal/broker/store/storetest"
	"wardgate/policy"
)

var check = storetest.Check

// fixture is a broker's store with a clock that the test moves.
type fixture struct {
	*store.Store
	*storetest.Clock
	t       *testing.T
	options store.Options
}

func open(t *testing.T, o store.Options) *fixture {
	clock := &storetest.Clock{}
	o.Now = clock.Now
	return &fixture{storetest.Open(t, o), clock, t, o}
}

func each(t *testing.T, test func(*testing.T, *fixture)) {
	storetest.Each(t, func(t *testing.T, o store.Options) { test(t, open(t, o)) })
}

// peer returns a second broker's store on PostgreSQL, and on SQLite the only one.
func (f *fixture) peer() *store.Store {
	o := f.options
	if o.DatabaseURL == "" {
		return f.Store
	}
	o.Dir = f.t.TempDir()
	return storetest.Open(f.t, o)
}

func (f *fixture) rows(table string) (n int) {
	f.t.Helper()
	check(f.t, storetest.SQL(f.t, f.options).QueryRow("SELECT COUNT(*) FROM "+table).Scan(&n))
	return n
}

// race runs do eight times at once, on two brokers, and returns how often it succeeded.
func (f *fixture) race(do func(s *store.Store, i int) error, lost func(error) bool) int {
	stores, errs := []*store.Store{f.Store, f.peer()}, make([]error, 8)
	var racers sync.WaitGroup
	for i := range errs {
		racers.Go(func() { errs[i] = do(stores[i%2], i) })
	}
	racers.Wait()
	won := 0
	for _, err := range errs {
		if err == nil {
			won++
		} else if !lost(err) {
			f.t.Error(err)
		}
	}
	return won
}

func is(target error) func(error) bool { return func(err error) bool { return errors.Is(err, target) } }

func isA[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func wantErr(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %+v\nwant %+v", got, want)
	}
}

// must is for calls that cannot fail unless the test's set-up is broken.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }

func TestStateDirectoryIsPrivateAndHasOneBroker(t *testing.T) {
	o := store.Options{Dir: filepath.Join(t.TempDir(), "odd ?#%20 name"), Broker: true}
	first := storetest.Open(t, o)
	equal(t, must(os.Stat(o.Dir)).Mode().Perm(), 0o700)
	for _, entry := range must(os.ReadDir(o.Dir)) {
		equal(t, must(entry.Info()).Mode().Perm(), 0o600)
	}
	wantErr(t, errOf(store.Open(t.Context(), o)), store.ErrInUse)
	storetest.Open(t, store.Options{Dir: o.Dir})
	check(t, first.Close())
	storetest.Open(t, o)
}

func TestACommandDoesNotCreateAStore(t *testing.T) {
	storetest.Each(t, func(t *testing.T, o store.Options) {
		o.Broker = false
		if _, err := store.Open(t.Context(), o); err == nil || !strings.Contains(err.Error(), "there is no store") {
			t.Fatal(err)
		}
	})
}

func TestANewerFormatIsRefused(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		check(t, f.Close())
		must(storetest.SQL(t, f.options).Exec("INSERT INTO migrations VALUES (99)"))
		for _, f.options.Broker = range []bool{true, false} {
			if _, err := store.Open(t.Context(), f.options); !isA[*store.FormatError](err) || !strings.Contains(err.Error(), "newer") {
				t.Error(err)
			}
		}
	})
}

func TestBrokersMayStartTogether(t *testing.T) {
	url := storetest.DatabaseURL(t)
	var brokers sync.WaitGroup
	for range 4 {
		brokers.Go(func() {
			if s, err := store.Open(t.Context(), store.Options{Dir: t.TempDir(), DatabaseURL: url, Broker: true}); err != nil {
				t.Error(err)
			} else {
				s.Close()
			}
		})
	}
	brokers.Wait()
}

func TestABadURLIsNotRepeated(t *testing.T) {
	_, err := store.Open(t.Context(), store.Options{DatabaseURL: "postgres://me:hunter2@127.0.0.1:port/db"})
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Fatal(err)
	}
}

func TestAFullDiskRefusesAndRecovers(t *testing.T) {
	f := open(t, storetest.SQLite(t))
	check(t, f.LimitPages(1))
	large := bytes.Repeat([]byte("x"), 1<<20)
	wantErr(t, f.CreateApproval(t.Context(), f.request("a"), bytes.NewReader(large)), store.ErrFull)
	wantErr(t, f.Lock(t.Context(), "coder", string(large)), store.ErrFull)
	equal(t, len(must(f.Pending(t.Context())))+len(must(f.Locks(t.Context()))), 0)
	check(t, f.LimitPages(1<<20))
	check(t, f.CreateApproval(t.Context(), f.request("a"), bytes.NewReader(large)))
}

func TestCopyToPostgres(t *testing.T) {
	url, ctx := storetest.DatabaseURL(t), t.Context()
	from := open(t, storetest.SQLite(t))
	dir, body := from.options.Dir, bytes.Repeat([]byte{0, 0xff, 1}, 200_000)
	check(t, from.CreateApproval(ctx, from.request("a"), bytes.NewReader(body)))
	approval := must(from.Decide(ctx, "a", store.Decision{Approve: true, Grants: []*store.Grant{{Agent: "*", Scope: "s", Match: policy.Grant{Command: "ls"}}}}))
	check(t, from.Lock(ctx, "coder", "why"))
	log := must(audit.Open(from.Store, audit.Options{Dir: dir}))
	for range 1100 {
		must(log.Append(ctx, &audit.Record{Phase: audit.Admin}))
	}
	receipt := must(log.Append(ctx, &audit.Record{Phase: audit.Start, ID: "a"}))
	grants, locks := must(from.Grants(ctx)), must(from.Locks(ctx))
	wantErr(t, errOf(store.Copy(ctx, dir, url)), store.ErrInUse)
	check(t, errors.Join(log.Close(), from.Close()))

	must(store.Copy(ctx, dir, url))
	if _, err := store.Copy(ctx, dir, url); err == nil || !strings.Contains(err.Error(), "already holds a store") {
		t.Errorf("a second copy: %v", err)
	}
	to := open(t, store.Options{Dir: dir, DatabaseURL: url, Broker: true})
	equal(t, must(to.Approval(ctx, "a")), approval)
	equal(t, must(io.ReadAll(to.Body(ctx, approval))), body)
	equal(t, must(to.Grants(ctx)), grants)
	equal(t, must(to.Locks(ctx)), locks)
	log = must(audit.Open(to.Store, audit.Options{Dir: dir}))
	defer log.Close()
	wantErr(t, errOf(log.Append(ctx, &audit.Record{Phase: audit.Start, ID: "a"})), audit.ErrStarted)
	must(log.Append(ctx, &audit.Record{Phase: audit.End, ID: "a"}))
	equal(t, must(log.Verify(ctx, must(audit.TrustedKeys(dir)), receipt)).Records, 1102)
}

// eventually waits for something that happens in the background.
func eventually(t *testing.T, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never happened")
		}
	}
}
