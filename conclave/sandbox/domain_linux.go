package sandbox

// Landlock lets a process connect to the Unix sockets that were made in its own domain, and to no others.
// So that an agent's commands reach each other's sockets, whichever worker started them, those workers
// descend from one thread of the keeper, which holds a domain with that one restriction.
//
// That thread cannot take on a worker's other restrictions, since it must start the next worker too. It
// starts this binary as starterName, which confines itself and then becomes the worker.

import (
	"os"
	"runtime"
	"syscall"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// starterFD is a starter's socket to its keeper.
const starterFD = daemonFD + 1

// startDomain starts the thread, and returns the function that calls another on it.
func (n *namespaces) startDomain() (func(func() error) error, error) {
	calls, results := make(chan func() error), make(chan error)
	go func() {
		results <- onSpareThread(func() error {
			if err := n.enterDomain(); err != nil {
				return err
			}
			results <- nil
			for call := range calls {
				results <- call()
			}
			return nil
		})
	}()
	return func(call func() error) error {
		calls <- call
		return <-results
	}, <-results
}

func (n *namespaces) enterDomain() error {
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	if err := n.joinNetwork(); err != nil {
		return err
	}
	// A domain that says nothing of Refer forbids every rename into another folder.
	ruleset, err := createRuleset(ll.RulesetAttr{HandledAccessFS: ll.AccessFSResolveUnix | ll.AccessFSRefer})
	if err != nil {
		return err
	}
	defer ruleset.Close()
	if err := addOwnRules(ruleset, []ownRule{{Path: "/", Rights: ll.AccessFSRefer}}); err != nil {
		return err
	}
	return restrictSelf(ruleset)
}

// forkInDomain starts a starter in the mount namespace of its worker. It is called under the reaper's lock,
// and the function that it returns, which gives the seccomp listener, is not.
func (n *namespaces) forkInDomain(l *launch) (listener func() (*os.File, error), err error) {
	inDomain, err := n.domain()
	if err != nil {
		return nil, err
	}
	starter, starterEnd, err := connect()
	if err != nil {
		return nil, err
	}
	defer starterEnd.Close()
	err = inDomain(func() error {
		if err := unix.Setns(int(l.mounts.Fd()), unix.CLONE_NEWNS); err != nil {
			return os.NewSyscallError("setns", err)
		}
		return l.forkExec(starterName, nil, starterEnd)
	})
	if err != nil {
		starter.close()
		return nil, err
	}
	return func() (*os.File, error) {
		defer starter.close()
		if err := starter.send(l.how, l.ruleset); err != nil {
			return nil, err
		}
		var confined reply
		files, err := starter.receive(&confined)
		if err != nil || len(files) == 0 {
			return nil, confined.err(err == nil)
		}
		return files[0], nil
	}, nil
}

// runStarter returns only if it fails.
func runStarter() error {
	keeper, err := newConn(starterFD)
	if err != nil {
		return err
	}
	var how confinement
	ruleset, err := keeper.receive(&how)
	if err != nil {
		return err
	}
	runtime.LockOSThread() // execve keeps this thread, with its restrictions, and ends the others
	listener, err := confineThread(&how, ruleset[0])
	if err == nil && how.User != nil {
		err = becomeUser(how.User)
	}
	var confined reply
	if listener != nil {
		confined.files = []*os.File{listener}
	}
	if err != nil {
		closeAll(confined.files)
		keeper.answer(0, reply{}, err)
		return err
	}
	keeper.answer(0, confined, nil)
	self, _ := executable() // which cannot fail on Linux
	return syscall.Exec(self, []string{workerName}, os.Environ())
}

// becomeUser changes the user of the calling thread alone.
func becomeUser(user *syscall.Credential) error {
	uid, gid := uintptr(user.Uid), uintptr(user.Gid)
	for _, call := range [][2]uintptr{{unix.SYS_SETGROUPS, 0}, {unix.SYS_SETGID, gid}, {unix.SYS_SETUID, uid}} {
		if _, _, errno := unix.RawSyscall(call[0], call[1], 0, 0); errno != 0 {
			return os.NewSyscallError("changing user", errno)
		}
	}
	return nil
}
