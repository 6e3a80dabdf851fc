package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

// tidyTime is how long a worker that must end gets for removing what it had half written.
const tidyTime = 250 * time.Millisecond

// keeperSetup is the only message from the daemon to a keeper, which answers with a reply.
// With a Filter comes the descriptor of a Landlock ruleset.
type keeperSetup struct {
	User     *syscall.Credential
	Filter   []sockFilter
	Writable []string // where the keeper changes attributes for commands; nil if Filter sends it no notifications
}

// sockFilter is the kernel's struct sock_filter: one sockFilter of a seccomp filter.
type sockFilter struct {
	Code   uint16
	Jt, Jf uint8
	K      uint32
}

// keeper is the daemon's handle on a keeper process.
type keeper struct {
	process *os.Process
	control *conn // the keeper kills its descendants when this closes
	running context.Context
}

func (k *keeper) lifetime() context.Context { return k.running }

func (k *keeper) stop() {
	k.control.close()
	_ = k.process.Signal(syscall.SIGCONT) // where signals are not scoped, a command can have stopped it
}

// startKeeper runs in the daemon. It starts a keeper, and through that a worker on socket.
func startKeeper(socket *os.File, setup keeperSetup, ruleset ...*os.File) (workerHandle, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	control, keeperEnd, err := connect()
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{
		Path:        self,
		Args:        []string{keeperName},
		Dir:         "/",
		Env:         []string{"GOMAXPROCS=2"},
		ExtraFiles:  []*os.File{keeperEnd, socket},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, // away from the daemon's terminal and its signals
	}
	err = cmd.Start()
	keeperEnd.Close()
	if err != nil {
		control.close()
		return nil, err
	}
	running, exited := context.WithCancel(context.Background())
	k := &keeper{process: cmd.Process, control: control, running: running}
	go func() {
		_ = cmd.Wait() // its exit status adds nothing to its reply
		exited()
	}()
	defer time.AfterFunc(setupTimeout, k.stop).Stop()
	if err := k.setUp(setup, ruleset); err != nil {
		k.stop()
		waitForEnd(k)
		return nil, err
	}
	return k, nil
}

func (k *keeper) setUp(setup keeperSetup, ruleset []*os.File) error {
	if err := k.control.send(setup, ruleset...); err != nil {
		return err
	}
	var started reply
	if _, err := k.control.receive(&started); err != nil {
		return fmt.Errorf("no answer from its keeper: %w", err)
	}
	if started.Failure != nil {
		return started.Failure
	}
	return nil
}

// runKeeper starts a worker, waits until it or the daemon is gone, and kills all that is left.
func runKeeper() error {
	if err := closeInheritedOnExec(); err != nil {
		return err
	}
	daemon, err := newConn(daemonFD)
	if err != nil {
		return err
	}
	var setup keeperSetup
	ruleset, err := daemon.receive(&setup)
	if err != nil {
		return err
	}
	pid, err := startWorker(setup, ruleset)
	defer killDescendants()
	if err := errors.Join(err, daemon.send(reply{Failure: newFailure(err)})); err != nil {
		return err
	}

	over := make(chan struct{}, 2)
	go func() {
		awaitEndOrStop(pid)
		over <- struct{}{}
	}()
	go func() {
		_, _ = daemon.receive(nil) // returns only when the daemon's end closes
		time.Sleep(tidyTime)
		over <- struct{}{}
	}()
	<-over
	return nil
}

// closeInheritedOnExec keeps from commands the descriptors that the daemon's own parent left open.
func closeInheritedOnExec() error {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		if fd, err := strconv.Atoi(name); err == nil && fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}

func startWorker(setup keeperSetup, ruleset []*os.File) (int, error) {
	defer syscall.Close(workerFD)
	defer closeAll(ruleset)
	self, err := becomeSubreaper()
	if err != nil {
		return 0, err
	}
	start := func() (int, error) {
		pid, err := syscall.ForkExec(self, []string{workerName}, &syscall.ProcAttr{
			Env:   os.Environ(),
			Files: []uintptr{0, 1, 2, workerFD},
			Sys:   &syscall.SysProcAttr{Credential: setup.User},
		})
		return pid, os.NewSyscallError("starting the worker", err)
	}
	if setup.Filter == nil {
		return start()
	}
	return confined(setup, ruleset[0], start)
}

// becomeSubreaper readies a keeper or a worker to outlast its children, and returns the path
// of its binary. Signals are caught rather than ignored, since children inherit the ignoring.
func becomeSubreaper() (string, error) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	if err := adoptOrphans(); err != nil {
		return "", err
	}
	return executable()
}

func awaitEndOrStop(pid int) {
	for {
		if _, err := syscall.Wait4(pid, nil, syscall.WUNTRACED, nil); !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}

// killDescendants kills and reaps until the process has no children.
func killDescendants() {
	sweep(func() bool {
		for {
			if pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); pid <= 0 {
				return errors.Is(err, syscall.ECHILD)
			}
		}
	})
}

// sweep kills the children of this process until none is left and reaped returns true. As the
// subreaper it inherits the children of those that it kills, and kills them in the next round.
func sweep(reaped func() bool) {
	for {
		pids := children()
		for _, pid := range pids {
			_ = syscall.Kill(pid, syscall.SIGKILL)  // it may have ended by itself
			_ = syscall.Kill(-pid, syscall.SIGKILL) // and it may lead no group
		}
		if reaped() && len(pids) == 0 {
			return
		}
		time.Sleep(200 * time.Microsecond)
	}
}
