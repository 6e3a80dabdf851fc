package sandbox

import (
	"os/exec"
	"testing"
	"time"
)

// BenchmarkStart runs `true` bare and in the sandbox by turns, so that both meet the same load.
func BenchmarkStart(b *testing.B) {
	f := newFixture(b)
	rights := f.readOnly()
	f.succeeds(rights, "true")
	path, env := must(exec.LookPath("true")), f.pool.Environ(rights)
	var bare, confined time.Duration
	for b.Loop() {
		begin := time.Now()
		check((&exec.Cmd{Path: path, Dir: f.work, Env: env, Stdin: f.pool.null, Stdout: f.pool.null, Stderr: f.pool.null}).Run())
		middle := time.Now()
		w := must(f.pool.Lease(b.Context(), rights))
		if code := must(w.Start(Cmd{Argv: []string{"true"}, Dir: f.work})).Wait(); code != 0 {
			b.Fatalf("exit code %d", code)
		}
		w.Release()
		bare, confined = bare+middle.Sub(begin), confined+time.Since(middle)
	}
	b.ReportMetric(float64(bare.Nanoseconds())/float64(b.N), "bare-ns/op")
	b.ReportMetric(float64(confined.Nanoseconds())/float64(b.N), "ns/op")
	b.ReportMetric(float64(confined)/float64(bare), "x-bare")
}

// BenchmarkNewWorker is what the first command with a set of rights pays.
func BenchmarkNewWorker(b *testing.B) {
	f := newFixture(b)
	for b.Loop() {
		f.pool.discard(must(f.pool.start(f.readOnly())))
	}
}
