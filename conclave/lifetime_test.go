package conclave

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"wardgate/conclave/sandbox/sandboxtest"
	"wardgate/internal/api"
	"wardgate/internal/broker/hub"
	"wardgate/internal/testkit"
)

// detach leaves a child in a session of its own, with stdout open, that holds the lock of a file.
const detach = `perl -MPOSIX -e 'open F, ">lock" and flock F, 2 or die; unless (fork) { setsid; sleep 100 }'`

// withChild is a line that lasts until its stdin ends, and has a detached child all the while.
const withChild = `perl -MPOSIX -e 'open F, ">lock" and flock F, 2 or die; if (fork) { syswrite STDOUT, "up"; <STDIN> } else { setsid; sleep 100 }'`

func awaitDeath(t *testing.T, dir string) {
	t.Helper()
	lock := must(os.Open(dir + "/lock")) // a pid from inside the agent's machine would mean nothing here
	defer lock.Close()
	eventually(t, "the detached child is dead", func() bool {
		return syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
	})
}

// startProcess runs a daemon as a process of its own.
func startProcess(t *testing.T, b *broker, workingDir string) *exec.Cmd {
	t.Helper()
	sandboxtest.Need(t)
	config := fmt.Sprintf("config.yaml: {server: 'ws://%s', name: code, key: %s, working_dir: %q, state_dir: %q}", b.addr, testKey, workingDir, t.TempDir())
	daemon := &exec.Cmd{Path: must(os.Executable()), Args: []string{daemonName, tree(t, config) + "/config.yaml"}}
	if err := daemon.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = daemon.Process.Kill()
		_ = daemon.Wait()
	})
	b.awaitDaemons(1)
	return daemon
}

func TestABackgroundChildDoesNotHoldTheReply(t *testing.T) {
	testkit.Need(t, "perl")
	dir := tree(t)
	connected(t, Config{WorkingDir: dir}).exec(detach).want(t, 0, "")
	awaitDeath(t, dir)
}

func TestAPumpEndsThoughItsPipeIsHeldOpen(t *testing.T) {
	var got strings.Builder
	p := &pump{to: &got, memory: &new(daemon).memory}
	if err := p.start(); err != nil {
		t.Fatal(err)
	}
	stray := must(syscall.Dup(int(p.command.Fd())))
	defer syscall.Close(stray)
	must(p.command.WriteString("last words"))
	p.finish()
	if got.String() != "last words" {
		t.Errorf("got %q", got.String())
	}
}

func TestTheProcessTreeEnds(t *testing.T) {
	testkit.Need(t, "perl")
	for name, end := range map[string]func(*broker, running, *exec.Cmd){
		"on cancel":            func(_ *broker, r running, _ *exec.Cmd) { r.cancel() },
		"with a lost broker":   func(b *broker, _ running, _ *exec.Cmd) { b.stop() },
		"with a killed daemon": func(_ *broker, _ running, daemon *exec.Cmd) { _ = daemon.Process.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			dir, b := tree(t), newBroker(t, "127.0.0.1:0")
			daemon := startProcess(t, b, dir)
			r := b.background(withChild)
			end(b, r, daemon)
			if got := <-r.done; !errors.Is(got.err, hub.ErrUnknown) {
				t.Errorf("the caller got %+v", got)
			}
			awaitDeath(t, dir)
		})
	}
}

func TestSIGTERMDrains(t *testing.T) {
	b := newBroker(t, "127.0.0.1:0")
	daemon := startProcess(t, b, tree(t))
	r := b.background("echo up; cat; exit 5")
	if err := daemon.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	b.awaitDaemons(0)
	if got := b.exec("true"); !errors.Is(got.err, hub.ErrNotStarted) {
		t.Errorf("a new command got %+v", got)
	}
	r.stdin.Close()
	(<-r.done).want(t, 5, "")
	if err := daemon.Wait(); err != nil {
		t.Errorf("the daemon ended with %v", err)
	}
}

func TestDrainingHasAnEnd(t *testing.T) {
	b := newBroker(t, "127.0.0.1:0")
	stop := startDaemon(t, Config{DrainTimeout: time.Millisecond}, b)
	r := b.background("echo up; sleep 100")
	stop()
	if got := <-r.done; !errors.Is(got.err, hub.ErrUnknown) {
		t.Errorf("got %+v", got)
	}
}

func TestItServesEveryBrokerAndComesBackToEach(t *testing.T) {
	restarted, steady := newBroker(t, "127.0.0.1:0"), newBroker(t, "127.0.0.1:0")
	startDaemon(t, Config{}, restarted, steady)
	r := steady.background("echo up; cat")
	for range 3 {
		restarted.stop()
		restarted = newBroker(t, restarted.addr)
		restarted.awaitDaemons(1)
		restarted.exec("echo back").want(t, 0, "back")
	}
	r.stdin.Close()
	(<-r.done).want(t, 0, "")
}

func TestItFindsANewBrokerWhileTheOldOneDrains(t *testing.T) {
	old := connected(t, Config{})
	r := old.background("echo up; cat")
	old.server.Close()
	go old.Drain(t.Context())
	successor := newBroker(t, old.addr)
	successor.awaitDaemons(1)
	successor.exec("echo back").want(t, 0, "back")
	r.stdin.Close()
	(<-r.done).want(t, 0, "")
}

func TestNothingLeaks(t *testing.T) {
	count := func() (goroutines, descriptors int) { return runtime.NumGoroutine(), len(must(os.ReadDir("/dev/fd"))) }
	b := newBroker(t, "127.0.0.1:0")
	goroutines, descriptors := count()
	stop := startDaemon(t, Config{WorkingDir: tree(t), MaxOutputBytes: 4 << 20}, b)
	var load sync.WaitGroup
	for i := range 8 {
		load.Go(func() {
			for range 5 {
				b.exec("seq 20000 | tail -1").want(t, 0, "20000")
				b.run(b.line("head -c 1"), strings.NewReader(strings.Repeat("x", 3<<20))).want(t, 0, "x")
				b.run(b.tool(api.ToolWrite, api.Args{Path: strconv.Itoa(i)}), strings.NewReader("x")).want(t, 0, "")
				b.run(b.tool(api.ToolWrite, api.Args{Path: "/nowhere"}), strings.NewReader("x")).want(t, api.ExitRefused, "")
				stallThenLeave(b)
			}
		})
	}
	load.Wait()
	stop()
	eventually(t, "every goroutine and descriptor is gone", func() bool {
		g, d := count()
		return g <= goroutines && d <= descriptors
	})
}

// stallThenLeave reads one byte of endless output.
func stallThenLeave(b *broker) {
	ctx, cancel := context.WithCancel(b.t.Context())
	output, stdout := io.Pipe()
	go func() {
		_, _ = output.Read(make([]byte, 1))
		cancel()
		output.Close()
	}()
	if _, err := b.Run(ctx, "code", b.line("yes"), b.policy, nil, stdout, io.Discard); !errors.Is(err, hub.ErrUnknown) {
		b.t.Errorf("leaving gave %v", err)
	}
}
