package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"wardgate/internal/conffile"
	"wardgate/policy/paths"
)

// openForRules opens a file only to name it to the kernel.
const openForRules = unix.O_PATH

const (
	readRights = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSReadDir
	fileRights = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate
	// With IoctlDev, isatty gets its usual answer.
	deviceRights = ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSIoctlDev
	// Writing gives no right to make a device, to drive one, or to connect to a socket from outside the worker.
	writeRights = ^uint64(ll.AccessFSMakeChar | ll.AccessFSMakeBlock | ll.AccessFSIoctlDev | ll.AccessFSResolveUnix)
)

// landlockBackend confines a worker with Landlock, seccomp and an empty set of capabilities, inside
// namespaces where the host allows them.
type landlockBackend struct {
	abi        int
	user       *syscall.Credential // nil for the daemon's own
	userNotif  bool                // keepers change files' attributes for commands that may write
	tagKey     uint64
	homes      *homes
	isolated   string // the isolation in use
	unisolated string // why that is none
}

// newLandlock uses no ABI above the config's maxABI, unless that is 0.
func newLandlock(config Config, h *homes) (backend, error) {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		return nil, noSandbox(fmt.Sprintf(
			"this kernel offers no Landlock (%v), which needs Linux 5.13 with landlock among its security modules", err))
	}
	if config.maxABI != 0 {
		abi = min(abi, config.maxABI)
	}
	b := &landlockBackend{abi: abi, user: h.owner, userNotif: canUseUserNotif(), tagKey: config.tagKey, homes: h}
	if err := b.chooseIsolation(cmp.Or(config.Isolation, IsolationAuto)); err != nil {
		return nil, conffile.At(err, "sandbox", "isolation")
	}
	return b, nil
}

// chooseIsolation tries namespaces by starting a machine.
func (b *landlockBackend) chooseIsolation(wanted string) error {
	b.isolated = wanted
	switch wanted {
	case IsolationNone:
		b.unisolated = "the daemon has sandbox.isolation: none"
		return nil
	case IsolationContainer:
		return nil
	}
	b.isolated = IsolationNamespaces
	trial, err := b.startMachine()
	if err == nil {
		trial.stop()
		waitForEnd(trial)
		return nil
	}
	cause := fmt.Sprintf("the daemon cannot make namespaces (%v): %s", err, namespaceAdvice(err))
	if wanted == IsolationNamespaces {
		return errors.New(cause)
	}
	b.isolated = IsolationNone
	b.unisolated = cause
	return nil
}

// namespaceAdvice names what usually stands in the way of namespaces.
func namespaceAdvice(err error) string {
	setting := func(name string) string {
		text, _ := os.ReadFile("/proc/sys/" + name) // each is missing on some kernels
		return strings.TrimSpace(string(text))
	}
	const inContainer = "in a container that serves one agent, set sandbox.isolation: container"
	switch {
	case strings.Contains(err.Error(), "mount /proc"):
		return "a mount covers part of /proc, as systemd's ProtectKernelTunables and containers do; " + inContainer
	case errors.Is(err, unix.ENOSPC):
		return "raise the sysctl user.max_user_namespaces, or its like for the other kinds; " + inContainer
	case setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
		return "AppArmor restricts them, so load the profile wardgate-conclave; " + inContainer
	case setting("kernel/unprivileged_userns_clone") == "0":
		return "set the sysctl kernel.unprivileged_userns_clone to 1"
	}
	return "its service or container may forbid them; " + inContainer
}

func (b *landlockBackend) isolation() string { return b.isolated }
func (b *landlockBackend) hasLoopback() bool { return b.isolated != IsolationNone }

func (b *landlockBackend) stopsSignals() bool {
	return b.abi >= abiSignals || b.user != nil || b.isolated == IsolationNamespaces
}

// hasUnixSockets reports whether a command that may write has them without being given the network.
func (b *landlockBackend) hasUnixSockets() bool {
	return b.abi >= abiUnixSockets || b.isolated == IsolationContainer || b.isolated == IsolationNamespaces && b.userNotif
}

func (b *landlockBackend) enforcement() Enforcement {
	e := Enforcement{
		Summary:    fmt.Sprintf("%s (ABI %d), isolation %s", BackendLandlock, b.abi, b.isolated),
		Unisolated: b.unisolated,
	}
	lacks := func(missing bool, what string) {
		if missing {
			e.Lacks = append(e.Lacks, what)
		}
	}
	lacks(b.unisolated != "", "commands have no /tmp, /dev/shm, terminals or loopback, since "+b.unisolated)
	self, _ := os.Executable() // one that cannot be found has been replaced already
	lacks(b.isolated == IsolationContainer && paths.Within(self, tmpDir),
		"a command can replace the daemon's program, which lies below /tmp; move it")
	lacks(b.abi < abiRename, "a file cannot be renamed or linked into another folder")
	lacks(b.abi < abiTruncate, "truncate(2) and openat2(2) are refused, even inside the write roots")
	lacks(b.abi < abiDevices, "ioctl is not restricted on a device that lies inside a root")
	lacks(!b.stopsSignals(), "a command can signal the daemon and its user's other processes; set sandbox.user")
	lacks(!b.userNotif,
		"a command that may write can change the mode and times of every file of its user; set sandbox.user")
	lacks(!b.hasUnixSockets(),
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

func (b *landlockBackend) explain(d denial) string {
	d.unixSockets = b.hasUnixSockets()
	return d.advice()
}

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

func (b *landlockBackend) startMachine() (machine, error) {
	return startKeeper(keeperSetup{Namespaces: b.isolated == IsolationNamespaces, Scratch: b.homes.scratch()}, b.confine)
}

// A profile is what a worker may do other than with files.
type profile struct {
	abi       int
	readOnly  bool
	network   bool // it has every socket that the daemon has
	loopback  bool // it has sockets in its machine's network
	sociable  bool // it may signal other workers' commands, since its machine has no other process
	userNotif bool
	tagKey    uint64
}

func (b *landlockBackend) profile(rights Rights) profile {
	inMachine := b.isolated == IsolationNamespaces && !rights.ReadOnly
	return profile{
		abi:       b.abi,
		readOnly:  rights.ReadOnly,
		network:   rights.Network || b.isolated == IsolationContainer && !rights.ReadOnly,
		loopback:  inMachine && !rights.Network,
		sociable:  inMachine,
		userNotif: b.userNotif,
		tagKey:    b.tagKey,
	}
}

func (b *landlockBackend) confine(rules pathRules, rights Rights) (*confinement, []*os.File, error) {
	p := b.profile(rights)
	ruleset, err := newRuleset(p, rules)
	if err != nil {
		return nil, nil, err
	}
	how := &confinement{User: b.user, Filter: newFilter(p), InDomain: p.loopback && b.abi >= abiUnixSockets}
	var writable []string
	for _, rule := range rules {
		if rule.changes() {
			writable = append(writable, rule.path)
		}
	}
	if b.isolated == IsolationNamespaces {
		how.View = newView(p, rules, rights, b.homes)
		if how.View.Tmp != "" {
			writable = append(writable, tmpDir)
		}
		if how.View.Shm && !rights.ReadOnly {
			writable = append(writable, shmDir)
		}
	}
	if b.isolated != IsolationNone && !rights.ReadOnly {
		writable = append(writable, "/dev/pts")
	}
	if b.userNotif {
		how.Writable = writable
	}
	return how, []*os.File{ruleset}, nil
}

func pathOf(file *os.File) (string, error) {
	return os.Readlink(descriptorPath(int(file.Fd())))
}

// handled is what a ruleset denies unless a rule allows it.
func (p profile) handled() ll.RulesetAttr {
	abi := p.abi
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
	if abi >= abiSignals && !p.sociable {
		attr.Scoped |= ll.ScopeSignal
	}
	// A worker with a loopback has the abstract sockets of its own network, and others by its shared domain.
	if abi >= abiUnixSockets && !p.network && !p.loopback {
		attr.HandledAccessFS |= ll.AccessFSResolveUnix
		attr.Scoped |= ll.ScopeAbstractUnixSocket
	}
	return attr
}

// newRuleset turns opened rules into Landlock rules. It does not confine the caller.
func newRuleset(p profile, rules pathRules) (*os.File, error) {
	attr := p.handled()
	ruleset, err := createRuleset(attr)
	if err != nil {
		return nil, err
	}
	for _, rule := range rules {
		beneath := ll.PathBeneathAttr{
			AllowedAccess: rule.accessFS() & attr.HandledAccessFS,
			ParentFd:      int(rule.file.Fd()),
		}
		if err := ll.LandlockAddPathBeneathRule(int(ruleset.Fd()), &beneath, 0); err != nil {
			ruleset.Close()
			return nil, fmt.Errorf("adding the Landlock rule for %s: %w", rule.path, err)
		}
	}
	return ruleset, nil
}

func createRuleset(attr ll.RulesetAttr) (*os.File, error) {
	fd, err := ll.LandlockCreateRuleset(&attr, 0)
	if err != nil {
		return nil, os.NewSyscallError("landlock_create_ruleset", err)
	}
	return os.NewFile(uintptr(fd), "ruleset"), nil
}

func (r pathRule) accessFS() uint64 {
	rights := uint64(readRights)
	switch r.access {
	case listAccess:
		return ll.AccessFSReadDir
	case deviceAccess:
		return deviceRights
	case removeAccess:
		rights |= ll.AccessFSRemoveFile | ll.AccessFSRemoveDir
	case writeAccess:
		rights = writeRights
	}
	if !r.info.IsDir() {
		rights &= fileRights
	}
	return rights
}
