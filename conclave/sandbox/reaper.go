package sandbox

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
)

// killedCode is the exit code of a command that was killed by, or with, its worker.
const killedCode = 128 + int(syscall.SIGKILL)

// command is a Cmd as a worker sees it.
type command struct {
	Argv, Env []string
	Dir       string
	HardenGit bool
	Path      string // the program; the worker finds it if this is empty
}

// An exitFunc is told a command's exit code, and whether any process remains below the worker.
type exitFunc func(code int, strays bool)

// reaper starts a worker's commands and reaps all its children, adopted ones included.
// Nothing else in a worker may wait for a process.
type reaper struct {
	wake chan struct{} // tells run that there are children again

	mu      sync.Mutex // held from a fork until its pid is in waiting
	waiting map[int]exitFunc
}

func newReaper() *reaper {
	r := &reaper{wake: make(chan struct{}, 1), waiting: map[int]exitFunc{}}
	go r.run()
	return r
}

// spawn starts cmd in a process group of its own.
func (r *reaper) spawn(cmd *command, files []*os.File, exited exitFunc) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	pid, err := syscall.ForkExec(cmd.Path, cmd.Argv, &syscall.ProcAttr{
		Dir: cmd.Dir, Env: cmd.Env, Files: descriptors[uintptr](files), Sys: &syscall.SysProcAttr{Setpgid: true},
	})
	if err != nil {
		return fmt.Errorf("%s: %w", cmd.Argv[0], err)
	}
	r.waiting[pid] = exited
	select {
	case r.wake <- struct{}{}:
	default:
	}
	return nil
}

func (r *reaper) run() {
	for range r.wake {
		for r.reapOne() {
		}
	}
}

// reapOne waits for a child to end, and reports whether there may be more.
func (r *reaper) reapOne() bool {
	var status syscall.WaitStatus
	pid, err := syscall.Wait4(-1, &status, 0, nil)
	if err != nil {
		return errors.Is(err, syscall.EINTR)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	more := hasChildren()
	exited := r.waiting[pid]
	if exited != nil && !status.Stopped() { // a child that called PTRACE_TRACEME reports its stops too
		delete(r.waiting, pid)
		exited(exitCode(status), more)
	}
	return more || len(r.waiting) > 0
}

// killAll returns once every descendant is dead and every exit has been reported.
func (r *reaper) killAll() {
	sweep(func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return len(r.waiting) == 0 && !hasChildren()
	})
}

func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
