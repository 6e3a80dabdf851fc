package sandbox

import (
	"errors"
	"os"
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
	Filter   []instruction
	Writable []string // set if Filter refers changes of attributes to the keeper: the folders in which it makes them
}

// instruction is one step of a seccomp filter, laid out as the kernel's struct sock_filter.
type instruction struct {
	Code        uint16
	True, False uint8
	K           uint32
}

// runKeeper starts a worker, waits until it or the daemon is gone, and kills all that is left.
func runKeeper() error {
	if err := withholdDescriptors(); err != nil {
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

// withholdDescriptors keeps from commands whatever the daemon's own parent left open.
func withholdDescriptors() error {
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
	self, err := becomeSupervisor()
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

// becomeSupervisor readies a keeper or a worker to outlast its children, and returns the path
// of its binary. Signals are caught rather than ignored, since children inherit the ignoring.
func becomeSupervisor() (string, error) {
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

// sweep kills the children of this process until none is left and reaped says so too. Those of
// a killed child become ours, and die in the next round.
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
