package sandbox

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"unsafe"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// openForRules opens a file only to name it to the kernel.
const openForRules = unix.O_PATH

const (
	readRights = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSReadDir
	fileRights = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate
	// Nobody may make a device, drive one, or connect to a socket that was made outside the sandbox.
	neverRights = ll.AccessFSMakeChar | ll.AccessFSMakeBlock | ll.AccessFSIoctlDev | ll.AccessFSResolveUnix
)

func landlockABI() (int, error) {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0, noSandbox(fmt.Sprintf("this kernel offers no Landlock (%v), which needs Linux 5.13 with landlock among its security modules", err))
	}
	return abi, nil
}

func pathOf(file *os.File) (string, error) {
	return os.Readlink("/proc/self/fd/" + strconv.Itoa(int(file.Fd())))
}

// handled is what a ruleset denies unless a rule grants it.
func handled(abi int, network bool) ll.RulesetAttr {
	attr := ll.RulesetAttr{HandledAccessFS: ll.AccessFSRefer - 1}
	if abi >= abiRename {
		attr.HandledAccessFS |= ll.AccessFSRefer
	}
	if abi >= abiTruncate {
		attr.HandledAccessFS |= ll.AccessFSTruncate
	}
	if abi >= abiDevices {
		attr.HandledAccessFS |= ll.AccessFSIoctlDev
	}
	if abi >= abiSignals {
		attr.Scoped |= ll.ScopeSignal
	}
	if abi >= abiUnixSockets && !network {
		attr.HandledAccessFS |= ll.AccessFSResolveUnix
		attr.Scoped |= ll.ScopeAbstractUnixSocket
	}
	return attr
}

// newRuleset turns grants into Landlock rules. It does not confine the caller.
func newRuleset(abi int, all grants, network bool) (*os.File, error) {
	attr := handled(abi, network)
	fd, err := ll.LandlockCreateRuleset(&attr, 0)
	if err != nil {
		return nil, os.NewSyscallError("landlock_create_ruleset", err)
	}
	ruleset := os.NewFile(uintptr(fd), "ruleset")
	for _, g := range all {
		rule := ll.PathBeneathAttr{AllowedAccess: g.rights() & attr.HandledAccessFS, ParentFd: int(g.file.Fd())}
		if err := ll.LandlockAddPathBeneathRule(fd, &rule, 0); err != nil {
			ruleset.Close()
			return nil, fmt.Errorf("granting %s: %w", g.path, err)
		}
	}
	return ruleset, nil
}

func (g grant) rights() uint64 {
	rights := uint64(readRights)
	switch g.access {
	case deviceAccess:
		return fileRights | ll.AccessFSIoctlDev // so that isatty gets its usual answer
	case writeAccess:
		rights = ^uint64(neverRights)
	}
	if !g.info.IsDir() {
		rights &= fileRights
	}
	return rights
}

// confined calls start on a confined thread, whose children inherit the confinement. It returns
// once that thread is gone: while it lives, the sandbox could signal this process through it.
func confined(setup keeperSetup, ruleset *os.File, start func() error) error {
	var thread int
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // a thread ends with the goroutine that is locked to it
		if unix.Gettid() == unix.Getpid() {
			defer runtime.UnlockOSThread() // except the main thread, so hold that and take another
			done <- confined(setup, ruleset, start)
			return
		}
		thread = unix.Gettid()
		err := confineThread(setup, ruleset)
		if err == nil {
			err = start()
		}
		done <- err
	}()
	err := <-done
	for thread != 0 && unix.Tgkill(unix.Getpid(), thread, 0) == nil {
		_ = unix.Nanosleep(&unix.Timespec{Nsec: 20_000}, nil) // an early wake only means another look
	}
	return err
}

func confineThread(setup keeperSetup, ruleset *os.File) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	// With no_new_privs, not even root regains a capability by exec. Changing user drops these two.
	var capabilities [2]unix.CapUserData
	if setup.User != nil {
		const changeUser = 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID
		capabilities[0] = unix.CapUserData{Effective: changeUser, Permitted: changeUser}
	}
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &capabilities[0]); err != nil {
		return os.NewSyscallError("capset", err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset.Fd(), 0, 0); errno != 0 {
		return os.NewSyscallError("landlock_restrict_self", errno)
	}
	program := unix.SockFprog{Len: uint16(len(setup.Filter)), Filter: (*unix.SockFilter)(unsafe.Pointer(&setup.Filter[0]))}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	return nil
}
