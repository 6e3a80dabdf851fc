package audit

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"wardgate/internal/broker/store"
	"wardgate/internal/broker/store/storetest"
)

func TestALostCommitDoesNotForkTheChain(t *testing.T) {
	o := storetest.Postgres(t)
	b := newBroker(t, o)
	relay := storetest.NewRelay(t, o.DatabaseURL)
	relayed := newBroker(t, store.Options{Dir: o.Dir, DatabaseURL: relay.URL})
	relayed.write(command(Start, "a"))
	relay.LoseNextCommit()
	if _, err := relayed.Append(t.Context(), new(command(Start, "b"))); !errors.Is(err, store.ErrUnavailable) {
		t.Fatalf("the lost commit: %v", err)
	}
	if _, err := relayed.Append(t.Context(), new(command(Start, "b"))); !errors.Is(err, ErrStarted) {
		t.Fatalf("the same action again: %v", err)
	}
	b.verifies(3, relayed.write(command(Start, "c")))
}

func TestAppendResumesWhenTheDatabaseIsBack(t *testing.T) {
	o := storetest.Postgres(t)
	relay := storetest.NewRelay(t, o.DatabaseURL)
	o.DatabaseURL = relay.URL
	b := newBroker(t, o)
	b.write(command(Start, "a"))
	relay.Cut()
	for range 3 {
		if _, err := b.Append(t.Context(), new(command(Start, "b"))); !errors.Is(err, store.ErrUnavailable) {
			t.Fatalf("while it is away: %v", err)
		}
	}
	relay.Restore()
	eventually(t, func() bool { return b.store.Ping(t.Context()) == nil })
	b.verifies(2, b.write(command(Start, "b")))
}

const victimDir, victimURL = "WARDGATE_TEST_VICTIM_DIR", "WARDGATE_TEST_VICTIM_URL"

func TestMain(m *testing.M) {
	if dir := os.Getenv(victimDir); dir != "" {
		fmt.Fprintln(os.Stderr, workUntilKilled(store.Options{Dir: dir, DatabaseURL: os.Getenv(victimURL), Broker: true}))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// workUntilKilled approves actions with a grant and starts them, and prints each step once it is acknowledged.
func workUntilKilled(o store.Options) error {
	ctx := context.Background()
	s, err := store.Open(ctx, o)
	if err != nil {
		return err
	}
	log, err := Open(s, Options{Dir: o.Dir})
	if err != nil {
		return err
	}
	failed := make(chan error)
	for range 3 {
		go func() {
			var err error
			acknowledge := func(step, id string, do func() error) {
				if err == nil {
					if err = do(); err == nil {
						fmt.Println(step, id)
					}
				}
			}
			for err == nil {
				id := fmt.Sprint(rand.Uint64())
				acknowledge("asked", id, func() error {
					return s.CreateApproval(ctx, &store.Approval{ID: id, Agent: id, Expires: time.Now().Add(time.Hour)}, nil)
				})
				acknowledge("approved", id, func() error {
					_, err := s.Decide(ctx, id, store.Decision{Approve: true, Grants: []*store.Grant{{Agent: id, Scope: "s"}}})
					return err
				})
				acknowledge("started", id, func() error {
					_, err := log.Append(ctx, new(command(Start, id)))
					return err
				})
			}
			failed <- err
		}()
	}
	return <-failed
}

// killAfter runs a victim until it has acknowledged some steps, and returns all that it acknowledged.
func killAfter(t *testing.T, o store.Options, steps int) (acknowledged []string) {
	self, err := os.Executable()
	check(t, err)
	victim := exec.Command(self)
	victim.Env, victim.Stderr = append(os.Environ(), victimDir+"="+o.Dir, victimURL+"="+o.DatabaseURL), os.Stderr
	out, err := victim.StdoutPipe()
	check(t, err)
	check(t, victim.Start())
	kill := sync.OnceValue(victim.Process.Kill)
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if acknowledged = append(acknowledged, lines.Text()); len(acknowledged) >= steps {
			check(t, kill())
		}
	}
	if err := victim.Wait(); err == nil || !strings.Contains(err.Error(), "killed") {
		t.Fatalf("the victim ended with %v", err)
	}
	return acknowledged
}

func TestWhatWasAcknowledgedSurvivesKill(t *testing.T) {
	storetest.Each(t, func(t *testing.T, o store.Options) {
		random := rand.New(rand.NewPCG(1, 2))
		var acknowledged []string
		for range 20 {
			acknowledged = append(acknowledged, killAfter(t, o, 1+random.IntN(30))...)
		}
		b := newBroker(t, o)
		state, err := b.store.State(t.Context())
		check(t, err)
		for _, line := range acknowledged {
			step, id, _ := strings.Cut(line, " ")
			approval, err := b.store.Approval(t.Context(), id)
			check(t, err)
			if step != "asked" && (approval.Status != store.Approved || len(state.Grants(id, "s", time.Now())) != 1) {
				t.Errorf("%s: the approval or its grant is lost", line)
			}
			if step == "started" {
				if _, err := b.Append(t.Context(), new(command(Start, id))); !errors.Is(err, ErrStarted) {
					t.Errorf("%s: starting it again gives %v", line, err)
				}
			}
		}
		if report, err := b.Verify(t.Context(), b.keys()); err != nil || report.Chains != 1 {
			t.Errorf("got %+v, %v", report, err)
		}
	})
}
