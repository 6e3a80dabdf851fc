package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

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

// landlockBackend confines a worker with Landlock, seccomp and an empty set of capabilities.
type landlockBackend struct {
	abi       int
	user      *syscall.Credential // nil for the daemon's own
	userNotif bool                // keepers change files' attributes for commands that may write
}

// newLandlock uses no ABI above maxABI, unless that is 0.
func newLandlock(maxABI int, user *syscall.Credential) (backend, error) {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		return nil, noSandbox(fmt.Sprintf(
			"this kernel offers no Landlock (%v), which needs Linux 5.13 with landlock among its security modules", err))
	}
	if maxABI != 0 {
		abi = min(abi, maxABI)
	}
	return &landlockBackend{abi: abi, user: user, userNotif: canUseUserNotif()}, nil
}

func (b *landlockBackend) stopsSignals() bool { return b.abi >= abiSignals || b.user != nil }

func (b *landlockBackend) enforcement() Enforcement {
	e := Enforcement{Summary: fmt.Sprintf("%s (ABI %d)", BackendLandlock, b.abi)}
	lacks := func(missing bool, what string) {
		if missing {
			e.Lacks = append(e.Lacks, what)
		}
	}
	lacks(b.abi < abiRename, "a file cannot be renamed or linked into another folder")
	lacks(b.abi < abiTruncate, "truncate(2) and openat2(2) are refused, even inside the write roots")
	lacks(b.abi < abiDevices, "ioctl is not restricted on a device that lies inside a root")
	lacks(!b.stopsSignals(), "a command can signal the daemon and its user's other processes; set sandbox.user")
	lacks(!b.userNotif,
		"a command that may write can change the mode and times of every file of its user; set sandbox.user")
	lacks(b.abi < abiUnixSockets,
		"without the network, a command cannot make Unix sockets of its own, except stream pairs")
	return e
}

func (b *landlockBackend) promises(t trial) bool {
	switch t.attempt {
	case "signal":
		return b.stopsSignals()
	case "chmod":
		return t.readOnly || b.userNotif
	}
	return true
}

func (*landlockBackend) explain(d denial) string { return d.advice() }

func (*landlockBackend) openRules(rules pathRules, guarded guards) (pathRules, error) {
	return rules.open(openWithoutLinks, guarded)
}

// openWithoutLinks refuses a folder that a command has swapped for a link, since the rule would
// apply to the link's target. The system's own paths may be links.
func openWithoutLinks(rule *pathRule) error {
	if err := rule.open(); err != nil || rule.origin == fromSystem {
		return err
	}
	if resolved, _ := pathOf(rule.file); resolved != filepath.Clean(rule.path) {
		rule.file.Close()
		return fmt.Errorf("%w: the root %s leads through a symbolic link to %s", ErrNotAllowed, rule.path, resolved)
	}
	return nil
}

func (b *landlockBackend) start(socket *os.File, rules pathRules, rights Rights) (workerHandle, error) {
	ruleset, err := newRuleset(b.abi, rules, rights.Network)
	if err != nil {
		return nil, err
	}
	defer ruleset.Close()
	setup := keeperSetup{User: b.user, Filter: newFilter(b.abi, rights, b.userNotif)}
	for _, rule := range rules {
		if b.userNotif && rule.access == writeAccess {
			setup.Writable = append(setup.Writable, rule.path)
		}
	}
	return startKeeper(socket, setup, ruleset)
}

func pathOf(file *os.File) (string, error) {
	return os.Readlink("/proc/self/fd/" + strconv.Itoa(int(file.Fd())))
}

// handled is what a ruleset denies unless a rule allows it.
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

// newRuleset turns opened rules into Landlock rules. It does not confine the caller.
func newRuleset(abi int, rules pathRules, network bool) (*os.File, error) {
	attr := handled(abi, network)
	fd, err := ll.LandlockCreateRuleset(&attr, 0)
	if err != nil {
		return nil, os.NewSyscallError("landlock_create_ruleset", err)
	}
	ruleset := os.NewFile(uintptr(fd), "ruleset")
	for _, rule := range rules {
		beneath := ll.PathBeneathAttr{
			AllowedAccess: rule.accessFS() & attr.HandledAccessFS,
			ParentFd:      int(rule.file.Fd()),
		}
		if err := ll.LandlockAddPathBeneathRule(fd, &beneath, 0); err != nil {
			ruleset.Close()
			return nil, fmt.Errorf("adding the Landlock rule for %s: %w", rule.path, err)
		}
	}
	return ruleset, nil
}

func (r pathRule) accessFS() uint64 {
	rights := uint64(readRights)
	switch r.access {
	case deviceAccess:
		return fileRights | ll.AccessFSIoctlDev // so that isatty gets its usual answer
	case writeAccess:
		rights = ^uint64(neverRights)
	}
	if !r.info.IsDir() {
		rights &= fileRights
	}
	return rights
}
