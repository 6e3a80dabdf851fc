package sandbox

import (
	"fmt"
	"os"
	"strconv"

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
