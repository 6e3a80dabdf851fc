package sandbox

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A worker tells the processes of its leases apart by a number that each inherits through fork, exec
// and setsid: its soft RLIMIT_LOCKS, which Linux has not enforced since 2.4.25. The seccomp filter lets only
// a call that carries the worker's key, in two unused arguments, change that limit or read another's.
const (
	tagResource      = unix.RLIMIT_LOCKS
	guestTagResource = unix.RLIMIT_RSS // gVisor does not let the other be set, and enforces neither
	firstTag         = 1 << 40
)

// tags are used under the reaper's lock.
type tags struct {
	resource uintptr
	key      uint64
	current  uint64
}

// newTags returns nil if the limit cannot be used so.
func newTags(key uint64) *tags {
	t := &tags{resource: tagResource, key: key}
	if inGuest {
		t.resource = guestTagResource
	}
	if t.set(1) != nil || t.of(0) != 1 {
		return nil
	}
	return t
}

// set gives the children that are forked next the tag of a family.
func (t *tags) set(family uint64) error {
	if t == nil || t.current == family {
		return nil
	}
	if err := t.prlimit(0, &unix.Rlimit{Cur: firstTag + family, Max: unix.RLIM_INFINITY}, nil); err != nil {
		return err
	}
	t.current = family
	return nil
}

// of returns the family of a process, or 0 if it cannot tell.
func (t *tags) of(pid int) uint64 {
	var limit unix.Rlimit
	if t == nil || t.prlimit(pid, nil, &limit) != nil {
		return 0
	}
	return limit.Cur - firstTag
}

func (t *tags) prlimit(pid int, set, get *unix.Rlimit) error {
	_, _, errno := unix.RawSyscall6(unix.SYS_PRLIMIT64, uintptr(pid), t.resource,
		uintptr(unsafe.Pointer(set)), uintptr(unsafe.Pointer(get)), uintptr(t.key), uintptr(t.key>>32))
	if errno != 0 {
		return os.NewSyscallError("prlimit", errno)
	}
	return nil
}

// tagRules keep a command from leaving its family.
func tagRules(resource uint32, key uint64) []rule {
	const limit, keyLow, keyHigh = 2, 4, 5 // the places of arguments
	upperHalf := isNot(limit, 0)
	upperHalf.upper = true
	hasKey := []test{is(keyLow, uint32(key)), is(keyHigh, uint32(key>>32))}
	return []rule{
		{call: unix.SYS_PRLIMIT64, action: unix.SECCOMP_RET_ALLOW, tests: hasKey},
		fail(unix.EPERM, unix.SYS_PRLIMIT64, is(1, resource), isNot(limit, 0)),
		fail(unix.EPERM, unix.SYS_PRLIMIT64, is(1, resource), upperHalf),
		fail(unix.EPERM, unix.SYS_SETRLIMIT, is(0, resource)),
		// Such a child would be the worker's, and not on the list of orphans.
		fail(unix.EPERM, unix.SYS_CLONE, has(0, unix.CLONE_PARENT)),
	}
}
