package sandbox

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"wardgate/internal/testkit"
)

// detach is perl that leaves a grandchild in a session of its own, holding stdout, and says so.
const detach = `use POSIX; $| = 1; pipe R, W; if (!fork) { setsid; exit if fork; close W; sleep 60; exit } close W; <R>; print "detached\n";`

func eachBackend(t *testing.T, test func(*testing.T, *fixture)) {
	t.Run(BackendLandlock, func(t *testing.T) { test(t, newFixture(t)) })
	t.Run(BackendHost, func(t *testing.T) { test(t, newFixture(t, onHost)) })
}

func needSubreaper(t *testing.T) {
	testkit.Need(t, "perl")
	if runtime.GOOS != "linux" {
		testkit.Skip(t, "needs Linux")
	}
}

func awaitDetached(t testing.TB, output *os.File) {
	t.Helper()
	if line, err := bufio.NewReader(output).ReadString('\n'); line != "detached\n" {
		t.Fatalf("got %q, %v", line, err)
	}
}

// awaitEnd fails if a process keeps the pipe open.
func awaitEnd(t *testing.T, output *os.File) {
	t.Helper()
	check(output.SetReadDeadline(time.Now().Add(20 * time.Second)))
	if _, err := io.ReadAll(output); err != nil {
		t.Errorf("a process is still alive: %v", err)
	}
}

func TestExitCodesAndBytes(t *testing.T) {
	eachBackend(t, func(t *testing.T, f *fixture) {
		for script, want := range map[string]int{"exit 0": 0, "exit 7": 7, "kill -TERM $$": 143, "kill -INT 0": 130, "kill -PIPE $$": 141} {
			if _, code := f.run(f.writing(), "sh", "-c", script); code != want {
				t.Errorf("%s: exit code %d, want %d", script, code, want)
			}
		}
		long := strings.Repeat("\xff", 100_000)
		if got := f.succeeds(f.writing(), "printf", "%s%s%s", long, long, long); got != long+long+long {
			t.Errorf("long arguments came back as %d bytes", len(got))
		}
		if got := f.succeeds(f.writing(), "sh", "-c", "cat; pwd >/dev/stderr"); got != f.work {
			t.Errorf("got %q", got)
		}
	})
}

func TestWorkersAreReusedByRights(t *testing.T) {
	f := newFixture(t, onHost)
	worker := func(rights Rights) string { return f.succeeds(rights, "sh", "-c", "echo $PPID") }
	first := worker(f.writing())
	for _, other := range []Rights{f.readOnly(), f.online(), {Agent: "other", Write: []string{f.work}}, {Agent: "coder", Read: []string{f.work}}} {
		if worker(other) == first {
			t.Errorf("%+v got the worker of other rights", other)
		}
	}
	f.pool.expire(time.Now())
	if worker(f.writing()) != first {
		t.Error("the worker was not reused")
	}
	f.pool.expire(time.Now().Add(maxIdleTime))
	if len(f.pool.workers) != 0 {
		t.Errorf("%d workers outlived their idle time", len(f.pool.workers))
	}
}

func TestABurstLeavesFewWorkers(t *testing.T) {
	f := newFixture(t, onHost)
	var burst []*Worker
	for i := range warmWorkers + 2 {
		rights := f.writing()
		rights.Apart = fmt.Sprint(i)
		burst = append(burst, f.lease(rights))
	}
	for _, w := range burst {
		w.Release()
	}
	f.pool.expire(time.Now().Add(surplusIdleTime))
	f.pool.mu.Lock()
	defer f.pool.mu.Unlock()
	if len(f.pool.idleWorkers()) != warmWorkers {
		t.Errorf("%d workers are left", len(f.pool.idleWorkers()))
	}
}

func TestReleaseKillsDescendants(t *testing.T) {
	needSubreaper(t)
	eachBackend(t, func(t *testing.T, f *fixture) {
		w := f.lease(f.writing())
		process, output := f.start(w, Cmd{Argv: []string{"perl", "-e", detach}})
		awaitDetached(t, output)
		if code := must(process.Wait()); code != 0 {
			t.Errorf("exit code %d", code)
		}
		w.Release()
		awaitEnd(t, output)
		if _, err := w.Start(Cmd{Argv: []string{"true"}}).Wait(); !errors.Is(err, ErrLost) {
			t.Errorf("Start after Release: %v", err)
		}
		if len(f.pool.idleWorkers()) != 1 {
			t.Error("the worker was not kept")
		}
	})
}

func TestReleaseCatchesAProcessThatKeepsChangingItsID(t *testing.T) {
	needSubreaper(t)
	f := newFixture(t)
	w := f.lease(f.writing())
	script := `use POSIX; $| = 1; for (1..1e6) { exit if fork or time > $^T + 30; setsid; print "detached\n" if $_ == 20 }`
	_, output := f.start(w, Cmd{Argv: []string{"perl", "-e", script}})
	awaitDetached(t, output)
	w.Release()
	awaitEnd(t, output)
}

func TestEndingALease(t *testing.T) {
	needSubreaper(t)
	for name, end := range map[string]func(*fixture, *Worker, func()){
		"context":     func(_ *fixture, _ *Worker, cancel func()) { cancel() },
		"close":       func(f *fixture, _ *Worker, _ func()) { f.pool.Close() },
		"keeper dies": func(_ *fixture, w *Worker, _ func()) { check(keeperOf(w.process.host).process.Kill()) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			w := must(f.pool.Lease(ctx, f.writing()))
			process, output := f.start(w, Cmd{Argv: []string{"perl", "-e", detach + "sleep 60"}})
			awaitDetached(t, output)
			end(f, w, cancel)
			if code := must(process.Wait()); code != killedCode {
				t.Errorf("exit code %d", code)
			}
			awaitEnd(t, output)
		})
	}
}

func TestCommandSignalsItsWorker(t *testing.T) {
	onlyLandlock(t)
	needSubreaper(t)
	eachBackend(t, func(t *testing.T, f *fixture) {
		for _, signal := range []string{"KILL", "STOP", "ABRT"} {
			w := f.lease(f.writing())
			input, proceed, err := os.Pipe()
			check(err)
			output, end, err := os.Pipe()
			check(err)
			script := detach + "<STDIN>; kill " + signal + " => getppid; sleep 60"
			process := w.Start(Cmd{Argv: []string{"perl", "-e", script}, Dir: f.work, Files: []*os.File{input, end}})
			awaitDetached(t, output)
			closeAll([]*os.File{input, end, proceed})
			if code := must(process.Wait()); code != killedCode {
				t.Errorf("%s: exit code %d", signal, code)
			}
			awaitEnd(t, output)
			output.Close()
			w.Release()
			f.succeeds(f.writing(), "true")
		}
	})
}

func TestReleaseEndsABlockedOpen(t *testing.T) {
	f := newFixture(t, onHost)
	check(syscall.Mkfifo(f.work+"/fifo", 0o600))
	w := f.lease(f.writing())
	_, replies := w.send(request{Kind: askOpen, Path: f.work + "/fifo"})
	w.Release()
	if _, err := await(replies); !errors.Is(err, ErrLost) || len(f.pool.workers) != 0 {
		t.Errorf("got %v, with %d workers left", err, len(f.pool.workers))
	}
}

const testDaemonName = "test-daemon"

// runTestDaemon starts a command on its own stdout, and waits to be killed.
func runTestDaemon(backend, stateDir string) {
	w := must(must(New(Config{Spec: Spec{Backend: backend}, StateDir: stateDir})).Lease(context.Background(), Rights{}))
	os.Exit(must(w.Start(Cmd{Argv: []string{"perl", "-e", detach + "sleep 60"}, Dir: "/", Files: []*os.File{nil, os.Stdout}}).Wait()))
}

func TestKilledDaemonLeavesNothing(t *testing.T) {
	needSubreaper(t)
	eachBackend(t, func(t *testing.T, f *fixture) {
		output, end, err := os.Pipe()
		check(err)
		defer output.Close()
		daemon := &exec.Cmd{Path: must(os.Executable()), Args: []string{testDaemonName, f.config.Backend, f.config.StateDir}, Stdout: end}
		check(daemon.Start())
		end.Close()
		awaitDetached(t, output)
		check(daemon.Process.Kill())
		awaitEnd(t, output)
		if err := daemon.Wait(); err == nil {
			t.Error("the daemon ended by itself")
		}
	})
}

func TestManyAtOnceLeaveNothing(t *testing.T) {
	f := newFixture(t)
	f.succeeds(f.writing(), "true")
	var group sync.WaitGroup
	for i := range 16 {
		group.Go(func() {
			for j := range 20 {
				want := fmt.Sprint(i, j)
				if got := f.succeeds([]Rights{f.writing(), f.readOnly()}[j%2], "sh", "-c", "sleep 60 & echo "+want); got != want {
					t.Errorf("got %q, want %q", got, want)
				}
			}
		})
	}
	group.Wait()
	f.pool.Close()
	if left := withDescendants([]int{os.Getpid()}); len(left) != 1 {
		t.Errorf("processes left: %v", left)
	}
}
