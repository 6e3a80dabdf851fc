package sandbox

import (
	"errors"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// startConfined starts a worker under Landlock and seccomp. It has fork call the function that forks.
func (n *namespaces) startConfined(l *launch, fork func(func() error) error) error {
	var listener *os.File
	err := n.buildView(l)
	if err == nil && l.how.InDomain {
		var awaitListener func() (*os.File, error)
		err = fork(func() (err error) {
			awaitListener, err = n.forkInDomain(l)
			return err
		})
		if err == nil {
			listener, err = awaitListener()
		}
	} else if err == nil {
		err = fork(func() (err error) {
			listener, err = n.forkConfined(l)
			return err
		})
	}
	if err != nil || listener == nil {
		closeAll([]*os.File{listener, l.mounts}) // either may be nil
		return err
	}
	go func() {
		_ = onSpareThread(func() error { return answerNotifications(listener, l) }) // the kernel then fails the calls
	}()
	return nil
}

// buildView makes the worker's mount namespace, if it has one.
func (n *namespaces) buildView(l *launch) error {
	if l.how.View == nil {
		return nil
	}
	return onSpareThread(func() (err error) {
		if err := n.enter(l.how.View); err != nil {
			return err
		}
		if l.mounts, err = os.Open("/proc/thread-self/ns/mnt"); err != nil {
			return err
		}
		return addOwnRules(l.ruleset, l.how.View.Rules)
	})
}

// forkConfined starts the worker from a confined thread, whose children inherit the confinement.
func (n *namespaces) forkConfined(l *launch) (listener *os.File, err error) {
	err = onSpareThread(func() (err error) {
		if l.how.View != nil && !l.how.View.HostNetwork {
			err = n.joinNetwork()
		}
		if err := errors.Join(err, joinMounts(l.mounts)); err != nil {
			return err
		}
		if listener, err = confineThread(l.how, l.ruleset); err != nil {
			return err
		}
		return l.forkExec(workerName, l.how.User)
	})
	return listener, err
}

// joinMounts moves the calling thread into a mount namespace, unless that is nil.
func joinMounts(mounts *os.File) error {
	if mounts == nil {
		return nil
	}
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	return os.NewSyscallError("setns", unix.Setns(int(mounts.Fd()), unix.CLONE_NEWNS))
}

// onSpareThread calls f on a thread that is used for nothing else. It returns once that thread is
// gone: while a confined one lives, the sandbox could signal this process through it.
func onSpareThread(f func() error) error {
	var thread int
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // a thread ends with the goroutine that is locked to it
		if unix.Gettid() == unix.Getpid() {
			defer runtime.UnlockOSThread() // the main thread never ends, so occupy it and use another
			done <- onSpareThread(f)
			return
		}
		thread = unix.Gettid()
		done <- f()
	}()
	err := <-done
	for thread != 0 && unix.Tgkill(unix.Getpid(), thread, 0) == nil {
		_ = unix.Nanosleep(&unix.Timespec{Nsec: 20_000}, nil) // an early wake only means another look
	}
	return err
}

// confineThread returns the filter's listener, if the filter has one.
func confineThread(how *confinement, ruleset *os.File) (listener *os.File, err error) {
	var flags uintptr
	if how.Writable != nil {
		flags = listenerFlags
	}
	fd, err := installFilter(how.Filter, flags)
	if err != nil {
		return nil, err
	}
	if flags != 0 {
		listener = os.NewFile(uintptr(fd), "listener")
	}
	var capabilities uint32
	if how.User != nil {
		capabilities = 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID // changing user drops these two
	}
	if err := keepCapabilities(capabilities); err != nil {
		return listener, err
	}
	return listener, restrictSelf(ruleset)
}

func restrictSelf(ruleset *os.File) error {
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset.Fd(), 0, 0); errno != 0 {
		return os.NewSyscallError("landlock_restrict_self", errno)
	}
	return nil
}

// installFilter sets no_new_privs too, with which not even root regains a capability by exec.
func installFilter(filter []sockFilter, flags uintptr) (listener int, err error) {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, os.NewSyscallError("prctl", err)
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: (*unix.SockFilter)(unsafe.Pointer(&filter[0]))}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP,
		unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, os.NewSyscallError("seccomp", errno)
	}
	return int(fd), nil
}

// keepCapabilities drops all others from this thread.
func keepCapabilities(kept uint32) error {
	sets := [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	return os.NewSyscallError("capset", unix.Capset(&header, &sets[0]))
}
