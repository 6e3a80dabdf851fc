package audit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"wardgate/internal/broker/store"
	"wardgate/internal/broker/store/storetest"
)

func TestRecordComesBackWhole(t *testing.T) {
	storetest.Each(t, func(t *testing.T, o store.Options) {
		b := newBroker(t, o)
		r := ended(command(Start, "a"), time.Second)
		r.Line = "echo \x00\x1b[2J\u202e\x7f\u009b\U000e0041 größe && a > b\n"
		r.Args, r.Narrow, r.Redactions, r.Score = []string{"x"}, json.RawMessage(`[{"command":"git"}]`), map[string]int{"api_keys": 2}, 0.5
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		receipt, err := b.Append(ctx, &r)
		check(t, err)
		got, err := b.Lookup(t.Context(), "a")
		check(t, err)
		if !reflect.DeepEqual(*got, r) {
			t.Errorf("got  %+v\nwant %+v", *got, r)
		}
		if want := `echo \u0000\u001b[2J\u202e\u007f\u009b\udb40\udc41 größe && a > b\n`; !strings.Contains(b.export(Filter{}), want) {
			t.Errorf("the export lacks %s:\n%s", want, b.export(Filter{}))
		}
		if report := b.verifies(1, receipt); report.Last != receipt {
			t.Errorf("the last receipt is %v, want %v", report.Last, receipt)
		}
	})
}

func TestAnActionStartsOnce(t *testing.T) {
	storetest.Each(t, func(t *testing.T, o store.Options) {
		const actions = 40
		one := newBroker(t, o)
		other := one.peer()
		check(t, Trust(o.Dir, other.keys()))
		var starts [actions]atomic.Int32
		var callers sync.WaitGroup
		for _, b := range []*broker{one, one, one, other, other, other} {
			callers.Go(func() {
				for i := range actions {
					if _, err := b.Append(t.Context(), new(command(Start, fmt.Sprint(i)))); err == nil {
						starts[i].Add(1)
					} else if !errors.Is(err, ErrStarted) {
						t.Error(err)
					}
				}
			})
		}
		callers.Wait()
		for i := range starts {
			if n := starts[i].Load(); n != 1 {
				t.Errorf("action %d started %d times", i, n)
			}
		}
		one.verifies(actions)
	})
}

func TestLookupTellsWhatBecameOfAnAction(t *testing.T) {
	storetest.Each(t, func(t *testing.T, o store.Options) {
		b := newBroker(t, o)
		if _, err := b.Lookup(t.Context(), "a"); !errors.Is(err, store.ErrNotFound) {
			t.Fatalf("an unknown action: %v", err)
		}
		for _, step := range [][2]Phase{{Waiting, Waiting}, {Refused, Refused}, {Start, Start}, {Refused, Start}, {End, End}, {Refused, End}} {
			b.write(command(step[0], "a"))
			if got, err := b.Lookup(t.Context(), "a"); err != nil || got.Phase != step[1] {
				t.Fatalf("after %s: got %+v, %v; want %s", step[0], got, err, step[1])
			}
		}
	})
}

func TestABadRecordFailsAlone(t *testing.T) {
	storetest.Each(t, func(t *testing.T, o store.Options) {
		b := newBroker(t, o)
		for _, id := range []string{"", "a\x00", "a b", "é", strings.Repeat("a", MaxID+1)} {
			if _, err := b.Append(t.Context(), new(command(Start, id))); err == nil || !strings.Contains(err.Error(), "id") {
				t.Errorf("id %q: %v", id, err)
			}
		}
		for _, bad := range []*Record{{Score: math.NaN()}, {Line: strings.Repeat("a", MaxRecord)}} {
			if _, err := b.Append(t.Context(), bad); err == nil {
				t.Errorf("a record of %d bytes with the score %v was written", len(bad.Line), bad.Score)
			}
		}
		var batch []*pending
		for _, phase := range []Phase{Start, Start, End} {
			batch = append(batch, b.pending(new(command(phase, "a"))))
		}
		b.commitBatch(batch)
		for i, wantErr := range []bool{false, true, false} {
			if (batch[i].err != nil) != wantErr {
				t.Errorf("record %d: %v", i, batch[i].err)
			}
		}
		b.verifies(2)
	})
}

func TestRotationKeepsOldRecordsVerifiable(t *testing.T) {
	storetest.Each(t, func(t *testing.T, o store.Options) {
		b := newBroker(t, o)
		b.write(command(Start, "a"))
		newBroker(t, b.visitor()).write(command(End, "a")) // the same key carries on the same chain
		key, err := Rotate(o.Dir)
		check(t, err)
		newBroker(t, b.visitor()).write(command(Start, "b"))
		b.write(command(Start, "c"))
		if report := b.verifies(4); report.Chains != 2 {
			t.Errorf("%d chains, want 2", report.Chains)
		}
		if _, err := b.Verify(t.Context(), key.Public()); !errors.Is(err, ErrUntrusted) {
			t.Errorf("without the old key: %v", err)
		}
		if info, err := os.Stat(filepath.Join(o.Dir, KeyFile)); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("the key file: %v, %v", info, err)
		}
	})
}

func TestADamagedKeyIsNotReplaced(t *testing.T) {
	o := storetest.SQLite(t)
	check(t, os.WriteFile(filepath.Join(o.Dir, KeyFile), []byte("cut sh"), 0o600))
	if _, err := Open(storetest.Open(t, o), Options{Dir: o.Dir}); err == nil || !strings.Contains(err.Error(), "not an Ed25519 private key") {
		t.Fatal(err)
	}
}

func TestFollowSeesEachBrokersRecordsInOrder(t *testing.T) {
	storetest.Each(t, func(t *testing.T, o store.Options) {
		b := newBroker(t, o)
		other := b.peer()
		after := b.write(command(Start, "old")).Seq
		b.write(command(Start, "1"))
		b.write(command(End, "1"))
		var seen []string
		stop := errors.New("enough")
		err := b.Follow(t.Context(), Filter{Phases: []Phase{Start}}, after, func(r *Record) error {
			if seen = append(seen, r.ID); len(seen) == 3 {
				return stop
			}
			other.write(command(Start, fmt.Sprint(len(seen)+1)))
			return nil
		})
		if !errors.Is(err, stop) || strings.Join(seen, " ") != "1 2 3" {
			t.Fatalf("saw %v, %v", seen, err)
		}
	})
}

func TestPruningKeepsTheRestVerifiable(t *testing.T) {
	storetest.Each(t, func(t *testing.T, o store.Options) {
		b := newBroker(t, o)
		early := b.write(command(Start, "early"))
		records := traffic(1, 2*blockSize+100)
		b.fill(records)
		pruner := newBroker(t, b.visitor())
		keptFrom := records[blockSize+50]
		count, err := pruner.Prune(t.Context(), keptFrom.Time)
		check(t, err)
		if count != keptFrom.Seq-1 {
			t.Fatalf("pruned %d, want %d", count, keptFrom.Seq-1)
		}
		late := b.write(command(Start, "late"))
		if report := b.verifies(late.Seq-count, early, late); report.Pruned != count || report.ReceiptsPruned != 1 {
			t.Errorf("got %+v", report)
		}
		_, err = VerifyExport(strings.NewReader(b.export(Filter{})), b.keys(), late)
		check(t, err)
		if found, err := b.List(t.Context(), Filter{Limit: MaxLimit}); err != nil || int64(len(found)) != late.Seq-count {
			t.Errorf("listed %d records, %v", len(found), err)
		}
		b.tamper(fmt.Sprint("DELETE FROM audit WHERE seq = ", keptFrom.Seq))
		_, err = b.Verify(t.Context(), b.keys())
		wantBroken(t, err, fmt.Sprintf("record %d: it is missing", keptFrom.Seq))
	})
}

func TestPruneDoesNotTakeBackdatedRecords(t *testing.T) {
	b := newBroker(t, storetest.SQLite(t))
	cutoff := b.clock.Now()
	b.write(command(Start, "a"))
	b.tamper(`UPDATE audit SET line = replace(line, '"time":"2026', '"time":"2016')`)
	_, err := b.Prune(t.Context(), cutoff)
	wantBroken(t, err, "record 1: it does not match its hash")
}

func TestAnIdleBrokerWritesPastWhatWasPruned(t *testing.T) {
	storetest.Each(t, func(t *testing.T, o store.Options) {
		b := newBroker(t, o)
		b.write(command(Start, "a"))
		pruner := newBroker(t, b.visitor())
		for range 2 {
			_, err := pruner.Prune(t.Context(), time.Now().AddDate(100, 0, 0))
			check(t, err)
		}
		if got := b.write(command(End, "a")); got.Seq != 4 {
			t.Errorf("wrote record %d, want 4", got.Seq)
		}
		b.verifies(2)
	})
}

func TestAppendKeepsTheIndexUpToDate(t *testing.T) {
	b := newBroker(t, storetest.SQLite(t))
	for _, r := range traffic(1, blockSize) {
		b.write(r)
	}
	eventually(t, func() bool {
		_, err := b.store.AuditSummary(t.Context(), 0, 0, 0, false)
		return err == nil
	})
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
