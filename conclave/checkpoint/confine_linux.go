package checkpoint

import (
	"fmt"
	"os"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// restrictToRoot lets the calling thread open, make and remove files below root alone. It does nothing on a kernel
// without Landlock, where the daemon starts only if its config names another backend.
func restrictToRoot(root string) error {
	abi, _ := ll.LandlockGetABIVersion() // it is not positive after an error
	if abi < 1 {
		return nil
	}
	handled := uint64(ll.AccessFSRefer - 1)
	if abi > 1 {
		handled |= ll.AccessFSRefer // which a hard link into another folder needs
	}
	folder, err := unix.Open(root, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return &os.PathError{Op: "open", Path: root, Err: err}
	}
	defer unix.Close(folder)
	if opened, _ := os.Readlink(descriptorPath(folder)); opened != root {
		return fmt.Errorf("the root %s was replaced", root)
	}
	ruleset, err := ll.LandlockCreateRuleset(&ll.RulesetAttr{HandledAccessFS: handled}, 0)
	if err != nil {
		return os.NewSyscallError("landlock_create_ruleset", err)
	}
	defer unix.Close(ruleset)
	allowed := handled &^ (ll.AccessFSExecute | ll.AccessFSMakeChar | ll.AccessFSMakeBlock)
	rule := ll.PathBeneathAttr{AllowedAccess: allowed, ParentFd: folder}
	if err := ll.LandlockAddPathBeneathRule(ruleset, &rule, 0); err != nil {
		return os.NewSyscallError("landlock_add_rule", err)
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	if _, _, errno := unix.RawSyscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(ruleset), 0, 0); errno != 0 {
		return os.NewSyscallError("landlock_restrict_self", errno)
	}
	return nil
}

// takeCommandsIDs has files' modes bind the calling thread as they bind a command.
func (s *Store) takeCommandsIDs() error {
	if s.User == nil && s.NoSandbox {
		return nil
	}
	if s.User == nil {
		return dropOverrides()
	}
	_, _, errno := unix.RawSyscall(unix.SYS_SETGROUPS, 0, 0, 0)
	// These two report no failure. They return the id that was in force, and change nothing when given -1.
	_, _ = unix.SetfsgidRetGid(int(s.User.Gid))
	_, _ = unix.SetfsuidRetUid(int(s.User.Uid))
	if uid, _ := unix.SetfsuidRetUid(-1); errno != 0 || uid != int(s.User.Uid) {
		return os.NewSyscallError("setfsuid", unix.EPERM)
	}
	return dropOverrides()
}

// dropOverrides gives up the capabilities by which root reads and writes any file. A command has none.
func dropOverrides() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return os.NewSyscallError("capget", err)
	}
	const overrides = 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_DAC_READ_SEARCH
	if sets[0].Effective&overrides == 0 { // a service's filter may forbid capset(2)
		return nil
	}
	sets[0].Effective &^= overrides
	return os.NewSyscallError("capset", unix.Capset(&header, &sets[0]))
}
