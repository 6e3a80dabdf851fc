package audit

import (
	"fmt"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"wardgate/internal/broker/store"
	"wardgate/internal/broker/store/storetest"
)

func eachDatabase(b *testing.B, run func(*testing.B, store.Options)) {
	b.Run("sqlite", func(b *testing.B) { run(b, storetest.SQLite(b)) })
	b.Run("postgres", func(b *testing.B) { run(b, storetest.Postgres(b)) })
}

// measureCPU reports the time that all of this process's threads use until it is called, indexing included.
func measureCPU(b *testing.B) (report func()) {
	used := func() int64 {
		var usage syscall.Rusage
		check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	before := used()
	return func() { b.ReportMetric(float64(used()-before)/float64(b.N), "cpu-ns/op") }
}

// recordCommands times the two records of a command, from one caller and from eight.
func recordCommands(b *testing.B, log *broker) {
	var count atomic.Int64
	record := func() {
		r := command(Start, fmt.Sprintf("f%031x", count.Add(1)))
		log.write(r)
		log.write(ended(r, time.Millisecond))
	}
	b.Run("record", func(b *testing.B) {
		b.ReportAllocs()
		defer measureCPU(b)()
		for b.Loop() {
			record()
		}
	})
	b.Run("record-parallel", func(b *testing.B) {
		defer measureCPU(b)()
		b.SetParallelism(4)
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				record()
			}
		})
	})
}

func BenchmarkAppend(b *testing.B) {
	eachDatabase(b, func(b *testing.B, o store.Options) { recordCommands(b, newBroker(b, o)) })
}

// BenchmarkLargeLog searches a million records, or as many as WARDGATE_BENCH_RECORDS says.
func BenchmarkLargeLog(b *testing.B) {
	size, err := strconv.Atoi(os.Getenv("WARDGATE_BENCH_RECORDS"))
	if err != nil {
		size = 1_000_000
	}
	eachDatabase(b, func(b *testing.B, o store.Options) {
		log := newBroker(b, o)
		start := log.clock.Now()
		log.write(Record{Phase: Refused, Agent: "rare", Line: "git push --force", Verdict: "deny"})
		for done := 0; done < size; done += 50_000 {
			log.fill(traffic(uint64(done), min(50_000, size-done)))
		}
		for _, c := range []struct {
			name   string
			filter Filter
		}{
			{"newest", Filter{}},
			{"page-far-back", Filter{Before: 5000}},
			{"first-hour", Filter{Until: start.Add(time.Hour)}},
			{"rare-agent", Filter{Agent: "rare"}},
			{"agent-scope-verdict", Filter{Agent: "agent3", Scope: "conclave:c7", Verdict: "deny"}},
			{"never-together", Filter{Scope: "endpoint:github", Verdict: "deny"}},
			{"common-text", Filter{Text: "git diff"}},
			{"rare-text", Filter{Text: "push --force"}},
			{"rare-number", Filter{Text: "TestCase123456"}},
			{"short-text", Filter{Text: "zq"}},
			{"common-text-never-together", Filter{Text: "git diff", Method: "GET"}},
		} {
			b.Run("list-"+c.name, func(b *testing.B) {
				defer measureCPU(b)()
				for b.Loop() {
					_, err := log.List(b.Context(), c.filter)
					check(b, err)
				}
			})
		}
		b.Run("stats", func(b *testing.B) {
			defer measureCPU(b)()
			for b.Loop() {
				_, err := log.Stats(b.Context(), start, log.clock.Now(), 60)
				check(b, err)
			}
		})
		recordCommands(b, log)
	})
}
