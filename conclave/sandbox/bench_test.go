package sandbox

import (
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"
)

// BenchmarkStart runs `true` bare and in the sandbox by turns, so that both meet the same load,
// and reports the medians.
func BenchmarkStart(b *testing.B) {
	f := newFixture(b)
	rights := f.readOnly()
	f.succeeds(rights, "true")
	path, env := must(exec.LookPath("true")), f.pool.Environ(rights)
	null := must(os.OpenFile(os.DevNull, os.O_RDWR, 0))
	defer null.Close()
	var bare, confined []time.Duration
	for b.Loop() {
		begin := time.Now()
		check((&exec.Cmd{Path: path, Dir: f.work, Env: env, Stdin: null, Stdout: null, Stderr: null}).Run())
		middle := time.Now()
		w := must(f.pool.Lease(b.Context(), rights))
		if code := must(w.Start(Cmd{Argv: []string{"true"}, Dir: f.work, Files: []*os.File{nil, null, null}}).Wait()); code != 0 {
			b.Fatalf("exit code %d", code)
		}
		w.Release()
		bare, confined = append(bare, middle.Sub(begin)), append(confined, time.Since(middle))
	}
	b.ReportMetric(median(bare), "bare-ns/op")
	b.ReportMetric(median(confined), "ns/op")
	b.ReportMetric(median(confined)/median(bare), "x-bare")
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2])
}

// BenchmarkNewWorker is what the first command with a set of rights pays.
func BenchmarkNewWorker(b *testing.B) {
	f := newFixture(b)
	for b.Loop() {
		f.pool.takeBack(must(f.pool.acquire(f.readOnly(), forOps)), false)
	}
}
