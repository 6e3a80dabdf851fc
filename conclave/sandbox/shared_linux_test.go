package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"wardgate/internal/testkit"
)

func TestLeasesOfOneWorkerOwnTheirProcesses(t *testing.T) {
	eachIsolation(t, func(t *testing.T, f *fixture) {
		var leases [3]*Worker
		var outputs [3]*os.File
		for i := range leases {
			leases[i] = f.lease(f.writing())
			defer leases[i].Release()
			var process *Process
			process, outputs[i] = f.start(leases[i], Cmd{Argv: []string{"perl", "-e", detach}})
			awaitDetached(t, outputs[i])
			must(process.Wait())
		}
		idle := f.lease(f.writing())
		defer idle.Release()
		must(idle.Start(Cmd{Argv: []string{"true"}, Dir: f.work}).Wait())
		if idle.process != leases[0].process || idle.Lingers() {
			t.Error("a lease has a worker of its own, or another's processes")
		}

		leases[0].Release()
		awaitEnd(t, outputs[0])
		pids := must(leases[1].Pids())
		if !leases[1].Lingers() || len(pids) != 1 || slices.Equal(pids, must(leases[2].Pids())) {
			t.Fatalf("another lease is left with %v", pids)
		}
		if err := f.pool.Signal("coder", os.Getpid()+1<<22, 0); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("a signal to no process: %v", err)
		}
		check(f.pool.Signal("coder", pids[0], syscall.SIGTERM))
		leases[1].WaitIdle()
		if leases[1].Lingers() || !leases[2].Lingers() {
			t.Error("the signal reached the wrong process")
		}
		check(leases[2].Signal(syscall.SIGTERM))
		awaitEnd(t, outputs[2])
	})
}

func TestPoolSignalsOnlyCommands(t *testing.T) {
	f := newFixture(t, unisolated)
	var worker int
	must(fmt.Sscan(f.succeeds(f.writing(), "sh", "-c", "echo $PPID"), &worker))
	for _, pid := range []int{os.Getpid(), worker, -worker} {
		if err := f.pool.Signal("coder", pid, 0); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("%d: %v", pid, err)
		}
	}
}

func TestACommandCannotLeaveItsLease(t *testing.T) {
	testkit.Need(t, "perl")
	f := newFixture(t)
	for _, call := range []string{
		fmt.Sprintf("%d, 0, %d, $limit, 0, 0, 0", unix.SYS_PRLIMIT64, tagResource),
		fmt.Sprintf("%d, %d, $limit", unix.SYS_SETRLIMIT, tagResource),
		fmt.Sprintf("%d, %d, 0, 0, 0, 0", unix.SYS_CLONE, unix.CLONE_PARENT|int(unix.SIGCHLD)),
	} {
		f.denied(f.writing(), perl(`$limit = pack "q2", 5, -1 and syscall(`+call+`) >= 0`)...)
	}
	f.succeeds(f.writing(), "sh", "-c", "ulimit -a && ulimit -n 100")
}

func TestWhatACmdSets(t *testing.T) {
	testkit.Need(t, "bash")
	eachBackend(t, func(t *testing.T, f *fixture) {
		w := f.lease(f.writing())
		defer w.Release()
		output, end, err := os.Pipe()
		check(err)
		defer output.Close()
		files := make([]*os.File, 64)
		files[63] = end
		const script = `echo $0 $$ $(umask) ${PAGER-unset} >/dev/fd/63; [ ! -e /dev/fd/5 ] && exec sleep 60 63>&-`
		process := w.Start(Cmd{
			Argv:    []string{"named", "-c", script},
			Program: "bash",
			Unset:   []string{"PAGER"},
			Umask:   new(0),
			Dir:     f.work,
			Files:   files,
		})
		pid := must(process.Pid())
		end.Close()
		if got, want := string(must(io.ReadAll(output))), fmt.Sprintln("named", pid, "0000 unset"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		check(process.Signal(syscall.SIGTERM, true))
		if code := must(process.Wait()); code != 128+int(syscall.SIGTERM) || must(process.Pid()) != pid {
			t.Errorf("exit code %d", code)
		}
		if err := process.Signal(syscall.SIGTERM, false); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("a signal after the exit: %v", err)
		}
	})
}
