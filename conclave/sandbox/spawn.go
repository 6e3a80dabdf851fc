package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// command is a Cmd as a worker sees it.
type command struct {
	Argv, Env, Unset []string
	Program          string
	Dir              string
	Umask            []int    // none or one, since gob drops a pointer to zero
	Descriptors      []int    // the number that each of its files gets, in rising order
	Streams          []stream // for a guest, one for each of its files
	Limits           Limits
	Self             bool // the program is this binary
	Terminal         bool
	HardenGit        bool
	Path             string // the program's file; the worker finds it if this is empty
}

// spawn starts the command in a process group of its own, and returns its pid.
func (cmd *command) spawn(files []*os.File) (pid int, err error) {
	defer runtime.KeepAlive(files)
	attr := &syscall.ProcAttr{Dir: cmd.Dir, Env: cmd.Env, Files: []uintptr{0, 1, 2}} // the worker's are /dev/null
	for i, file := range files {
		const closed = ^uintptr(0)
		for len(attr.Files) <= cmd.Descriptors[i] {
			attr.Files = append(attr.Files, closed)
		}
		attr.Files[cmd.Descriptors[i]] = file.Fd()
	}
	if len(cmd.Limits) > 0 {
		name := cmd.Argv[0]
		if cmd.Path, cmd.Argv, err = cmd.limiterArgv(); err != nil {
			return 0, fmt.Errorf("%s: %w", name, err)
		}
	}
	if len(cmd.Umask) == 0 {
		pid, err = cmd.forkExec(attr)
	} else {
		err = withUmask(cmd.Umask[0], func() (err error) {
			pid, err = cmd.forkExec(attr)
			return err
		})
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", cmd.Argv[0], err)
	}
	return pid, nil
}

func (cmd *command) forkExec(attr *syscall.ProcAttr) (int, error) {
	if cmd.Terminal && slices.ContainsFunc(attr.Files, isTerminal) {
		attr.Sys = &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: slices.IndexFunc(attr.Files, isTerminal)}
		pid, err := syscall.ForkExec(cmd.Path, cmd.Argv, attr)
		if !errors.Is(err, syscall.EPERM) { // which means that another session has the terminal
			return pid, err
		}
	}
	attr.Sys = &syscall.SysProcAttr{Setpgid: true}
	return syscall.ForkExec(cmd.Path, cmd.Argv, attr)
}

func isTerminal(fd uintptr) bool {
	_, err := unix.IoctlGetWinsize(int(fd), unix.TIOCGWINSZ)
	return err == nil
}
