package audit

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/store"
	"wardgate/internal/broker/store/storetest"
)

var check = storetest.Check

// broker is a store with its log open.
type broker struct {
	*Log
	t       testing.TB
	options store.Options
	clock   *storetest.Clock
}

func newBroker(t testing.TB, o store.Options) *broker {
	t.Helper()
	b := &broker{t: t, options: o, clock: &storetest.Clock{}}
	log, err := Open(storetest.Open(t, o), Options{Dir: o.Dir, Now: func() time.Time {
		b.clock.Advance(time.Second)
		return b.clock.Now()
	}})
	check(t, err)
	t.Cleanup(func() { log.Close() })
	b.Log = log
	return b
}

// peer returns another writer of the same log, with a key of its own that b does not yet trust.
func (b *broker) peer() *broker {
	dir := b.t.TempDir()
	log, err := Open(storetest.Open(b.t, b.visitor()), Options{Dir: dir, Now: b.now})
	check(b.t, err)
	b.t.Cleanup(func() { log.Close() })
	return &broker{log, b.t, store.Options{Dir: dir}, b.clock}
}

// visitor returns the options with which a command opens b's store.
func (b *broker) visitor() store.Options {
	return store.Options{Dir: b.options.Dir, DatabaseURL: b.options.DatabaseURL}
}

func (b *broker) write(r Record) api.Receipt {
	b.t.Helper()
	receipt, err := b.Append(b.t.Context(), &r)
	check(b.t, err)
	return receipt
}

func (b *broker) pending(r *Record) *pending {
	b.t.Helper()
	rest, err := encodeRest(r)
	check(b.t, err)
	return &pending{record: r, rest: rest}
}

func (b *broker) commitBatch(batch []*pending) {
	b.t.Helper()
	b.committing.Lock()
	defer b.committing.Unlock()
	check(b.t, b.commit(b.t.Context(), batch))
}

// fill writes records in large batches, and indexes them.
func (b *broker) fill(records []Record) {
	b.t.Helper()
	for len(records) > 0 {
		batch := make([]*pending, min(len(records), 1000))
		for i := range batch {
			batch[i] = b.pending(&records[i])
		}
		b.commitBatch(batch)
		records = records[len(batch):]
	}
	_, err := b.summariseAfter(b.t.Context(), 0, time.Now().Add(time.Hour))
	check(b.t, err)
}

func (b *broker) keys() Keys {
	b.t.Helper()
	keys, err := TrustedKeys(b.options.Dir)
	check(b.t, err)
	return keys
}

func (b *broker) verifies(records int64, receipts ...api.Receipt) Report {
	b.t.Helper()
	report, err := b.Verify(b.t.Context(), b.keys(), receipts...)
	check(b.t, err)
	if report.Records != records {
		b.t.Fatalf("verified %d records, want %d", report.Records, records)
	}
	return report
}

func (b *broker) export(f Filter) string {
	b.t.Helper()
	var out bytes.Buffer
	check(b.t, b.Export(b.t.Context(), &out, f, b.key, b.clock.Now()))
	return out.String()
}

func (b *broker) tamper(statement string) {
	b.t.Helper()
	result, err := storetest.SQL(b.t, b.options).Exec(statement)
	check(b.t, err)
	if n, _ := result.RowsAffected(); n == 0 {
		b.t.Fatalf("%s changed nothing", statement)
	}
}

func wantBroken(t testing.TB, err error, cause string) {
	t.Helper()
	if _, ok := errors.AsType[*BrokenError](err); !ok || !strings.Contains(err.Error(), cause) {
		t.Fatalf("got %v, want a BrokenError with %q", err, cause)
	}
}

func command(phase Phase, id string) Record {
	return Record{
		Phase: phase, ID: id, Agent: "coder", Via: "cli", SourceIP: "127.0.0.1", Tool: api.ToolExec, Scope: "conclave:code",
		Dir: "/srv/project", Line: "cat small.txt", Verdict: "allow", Rule: "read-only (config.yaml:12)",
		PolicyHash: "5f1d2c3b4a596877", Tier: "balanced",
	}
}

func ended(r Record, took time.Duration) Record {
	r.Phase, r.ExitCode, r.Duration, r.OutputBytes, r.OutputDigest = End, new(0), took, 1234, digest(nil)
	return r
}

// traffic makes n records of plausible actions, the same for the same seed.
func traffic(seed uint64, n int) []Record {
	random := rand.New(rand.NewPCG(seed, 0))
	lines := []string{
		"cat internal/pkg%d/main.go", "git status --short && git diff --stat HEAD~%d", "rg -n 'func Test' src/mod%d | head -50",
		"go test ./... -run TestCase%d 2>&1 | tail -20", "git commit -m 'Fix the Größe of item %d'", "ls -la /srv/project/build/%d",
	}
	var records []Record
	for len(records) < n {
		r := command(Start, fmt.Sprintf("%08x%08x%016x", seed, len(records), random.Uint64()))
		r.Agent, r.Scope = fmt.Sprint("agent", random.IntN(20)), api.ConclaveScope(fmt.Sprint("c", random.IntN(50)))
		r.Line = fmt.Sprintf(lines[random.IntN(len(lines))], random.IntN(1_000_000))
		switch random.IntN(20) {
		case 0:
			r.Phase, r.Verdict, r.Reason = Refused, "deny", "no rule allows this"
			records = append(records, r)
			continue
		case 1:
			r.Tool, r.Scope, r.Method, r.Path, r.Line = api.ToolHTTP, "endpoint:github", "GET", "/repos/x/issues", ""
		}
		records = append(records, r, ended(r, time.Duration(1000+random.IntN(100_000))*time.Microsecond))
	}
	return records[:n]
}
