package sandbox

import (
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// confined calls start on a confined thread, whose children inherit the confinement.
func (n *namespaces) confined(how *confinement, ruleset *os.File, start func() (int, error)) (pid int, err error) {
	listener := -1
	var mounts *os.File
	err = onSpareThread(func() (err error) {
		if how.View != nil {
			if err := n.enter(how.View); err != nil {
				return err
			}
			if err := addOwnRules(ruleset, how.View.Rules); err != nil {
				return err
			}
			if mounts, err = os.Open("/proc/thread-self/ns/mnt"); err != nil {
				return err
			}
		}
		if listener, err = confineThread(how, ruleset); err != nil {
			return err
		}
		pid, err = start()
		return err
	})
	if err == nil && how.Writable != nil {
		go func() {
			_ = onSpareThread(func() error {
				answerNotifications(listener, pid, how, mounts)
				return nil
			})
		}()
		return pid, nil
	}
	if listener > 0 {
		unix.Close(listener)
	}
	mounts.Close() // which may be nil
	return pid, err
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
func confineThread(setup *confinement, ruleset *os.File) (listener int, err error) {
	var flags uintptr
	if setup.Writable != nil {
		flags = listenerFlags
	}
	if listener, err = installFilter(setup.Filter, flags); err != nil {
		return 0, err
	}
	var capabilities uint32
	if setup.User != nil {
		capabilities = 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID // changing user drops these two
	}
	if err := keepCapabilities(capabilities); err != nil {
		return 0, err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset.Fd(), 0, 0); errno != 0 {
		return 0, os.NewSyscallError("landlock_restrict_self", errno)
	}
	return listener, nil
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
