package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"wardgate/internal/testkit"
	"wardgate/internal/testkit/rig"
)

// needTrees skips a test that starts process trees and looks for them in /proc.
func needTrees(t *testing.T) {
	if runtime.GOOS != "linux" {
		testkit.Skip(t, "reads processes from /proc")
	}
	testkit.Need(t, "setsid")
}

// sleeper is a command that outlasts any test, and that no other test's can be taken for.
type sleeper string

func newSleeper() sleeper { return sleeper(fmt.Sprintf("sleep 900.%d", rand.Uint32())) }

func (s sleeper) running() []rig.Proc {
	return slices.DeleteFunc(rig.Procs(), func(p rig.Proc) bool { return p.Line() != string(s) })
}

// awaitGone waits until none of the processes is left.
func awaitGone(t *testing.T, procs []rig.Proc) {
	t.Helper()
	if rig.Await(func() bool { procs = slices.DeleteFunc(procs, rig.Proc.Gone); return len(procs) == 0 }) != nil {
		t.Fatalf("%d processes are left, such as %d: %s", len(procs), procs[0].Pid, procs[0].Line())
	}
}

func TestTheWholeTreeEnds(t *testing.T) {
	needTrees(t)
	for name, c := range map[string]struct {
		end     func(s system, cli *os.Process) error
		code    int
		message string
	}{
		"Ctrl-C":        {func(_ system, cli *os.Process) error { return cli.Signal(os.Interrupt) }, -1, ""},
		"killed client": {func(_ system, cli *os.Process) error { return cli.Kill() }, -1, ""},
		"killed broker": {func(s system, _ *os.Process) error { return s.Broker.Signal(os.Kill) }, 125, "outcome unknown"},
		"frozen broker": {func(s system, _ *os.Process) error { return s.Broker.Signal(syscall.SIGSTOP) }, 125, "outcome unknown"},
		"killed daemon": {func(s system, _ *os.Process) error { return s.Daemon.Signal(os.Kill) }, 125, "outcome unknown"},
	} {
		if name == "frozen broker" && !slow() {
			continue // the CLI waits 15 s for it
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, sleep := start(t, allowAll+"    reconnect_grace: 0s\n", "code"), newSleeper()
			cli := s.CLI("exec", "code", fmt.Sprintf("setsid -f %s; %[1]s | %[1]s", sleep))
			wait := s.launch(cli)
			var tree []rig.Proc
			must(t, rig.Await(func() bool { tree = sleep.running(); return len(tree) == 3 }))
			must(t, c.end(s, cli.Process))
			wait().expect(t, c.code, c.message)
			awaitGone(t, tree)
		})
	}
}

func TestATimeoutEndsTheWholeTree(t *testing.T) {
	needTrees(t)
	s, sleep := start(t, allowAll, "code"), newSleeper()
	line := fmt.Sprintf("setsid -f %s; echo detached; %[1]s | %[1]s", sleep)
	for timeout := 200 * time.Millisecond; s.cli("exec", "--timeout", timeout.String(), "code", line).expect(t, 124).stdout == ""; {
		timeout *= 2 // the line has not got far enough
	}
	if left := sleep.running(); len(left) > 0 {
		t.Errorf("process %d outlived the reply", left[0].Pid)
	}
}

func TestABackgroundChildHoldsNoReplyOpen(t *testing.T) {
	needTrees(t)
	s, sleep := start(t, allowAll, "code"), newSleeper()
	cli := s.CLI("exec", "-i", "code", fmt.Sprintf("setsid -f %s; cat; echo done", sleep))
	stdin, err := cli.StdinPipe()
	must(t, err)
	wait := s.launch(cli)
	must(t, rig.Await(func() bool { return len(sleep.running()) == 1 }))
	stdin.Close()
	wait().expect(t, 0, "done")
	if left := sleep.running(); len(left) > 0 {
		t.Errorf("process %d outlived the reply", left[0].Pid)
	}
}

func TestDaemonsOfOneNameShareWork(t *testing.T) {
	needTrees(t)
	s, sleep := start(t, allowAll, "code"), newSleeper()
	first := s.Daemon
	must(t, s.StartDaemon("code", ""))
	s.awaitDaemons(2)
	for range 6 {
		s.launch(s.CLI("exec", "code", string(sleep)))
	}
	must(t, rig.Await(func() bool { return len(sleep.running()) == 6 }))
	share := slices.DeleteFunc(rig.Descendants(first.Pid), func(p rig.Proc) bool { return p.Line() != string(sleep) })
	if len(share) != 3 {
		t.Errorf("one of two daemons runs %d of 6 commands", len(share))
	}
	first.Kill()
	awaitGone(t, share)
	s.awaitDaemons(1)
	s.cli("exec", "code", "ls").expect(t, 0)
	if left := len(sleep.running()); left != 3 {
		t.Errorf("the other daemon has %d commands left", left)
	}
}

// awaitDaemons waits until that many daemons serve the conclave called code.
func (s system) awaitDaemons(n int) {
	s.t.Helper()
	must(s.t, rig.Await(func() bool {
		return strings.Contains(s.call("ADMIN_KEY", "GET", "/ui/api/conclaves/code", "", 200, nil), fmt.Sprintf(`"daemons":%d`, n))
	}))
}

func TestTheDaemonDrains(t *testing.T) {
	needTrees(t)
	s := start(t, allowAll, "code")
	running, workers := s.hold("AGENT_KEY"), rig.Descendants(s.Daemon.Pid)
	must(t, s.Daemon.Signal(syscall.SIGTERM))
	must(t, rig.Await(func() bool { return !s.Connected("code") }))
	s.cli("exec", "code", "ls").expect(t, 125, "did not start")
	running().expect(t, 0)
	<-s.Daemon.Exited
	awaitGone(t, workers)

	// A command that outlasts drain_timeout is ended.
	must(t, s.StartDaemon("code", "drain_timeout: 50ms"))
	sleep := newSleeper()
	wait := s.launch(s.CLI("exec", "code", string(sleep)))
	must(t, rig.Await(func() bool { return len(sleep.running()) == 1 }))
	must(t, s.Daemon.Signal(syscall.SIGTERM))
	wait().expect(t, 125, "outcome unknown")
	<-s.Daemon.Exited
	if left := sleep.running(); len(left) > 0 {
		t.Errorf("process %d outlived its daemon", left[0].Pid)
	}
}
