package sandbox

import (
	"slices"

	"golang.org/x/sys/unix"
)

// A rule applies its action to a system call if all its tests hold. The first that applies counts,
// and a call to which none applies is allowed.
type rule struct {
	call   uint32
	action uint32
	tests  []test
}

// A test compares the bits of mask in one half of an argument, by default the lower.
type test struct {
	arg         uint32
	mask, value uint32
	negated     bool
	upper       bool
}

func is(arg, value uint32) test    { return test{arg: arg, mask: ^uint32(0), value: value} }
func has(arg, bits uint32) test    { return test{arg: arg, mask: bits, value: bits} }
func isNot(arg, value uint32) test { return differs(arg, ^uint32(0), value) }
func differs(arg, mask, value uint32) test {
	return test{arg: arg, mask: mask, value: value, negated: true}
}

func fail(errno unix.Errno, call uint32, tests ...test) rule {
	return rule{call, unix.SECCOMP_RET_ERRNO | uint32(errno), tests}
}

func failAll(errno unix.Errno, calls ...uint32) []rule {
	rules := make([]rule, len(calls))
	for i, call := range calls {
		rules[i] = fail(errno, call)
	}
	return rules
}

// newFilter covers what Landlock misses.
func newFilter(p profile) []sockFilter {
	rules := slices.Concat(tagRules(tagResource, p.tagKey), commonRules(),
		socketRules(p), attributeRules(p.readOnly, p.userNotif))
	if p.abi < abiTruncate {
		rules = append(rules, truncateRules()...)
	}
	return assemble(rules)
}

func commonRules() []rule {
	return slices.Concat(
		// A filter cannot see what these are asked to do. ENOSYS makes programs fall back.
		failAll(unix.ENOSYS, unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
			unix.SYS_CLONE3),
		failAll(unix.EPERM, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_SYSLOG,
			unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SETNS),
		[]rule{
			// A user namespace would bring capabilities back.
			fail(unix.EPERM, unix.SYS_UNSHARE, has(0, unix.CLONE_NEWUSER)),
			fail(unix.EPERM, unix.SYS_CLONE, has(0, unix.CLONE_NEWUSER)),
			// Limits and priority may be set for oneself only.
			fail(unix.EPERM, unix.SYS_PRLIMIT64, isNot(0, 0)),
			fail(unix.EPERM, unix.SYS_SETPRIORITY, isNot(1, 0)),
			fail(unix.EPERM, unix.SYS_SETPRIORITY, is(0, unix.PRIO_USER)),
			fail(unix.EPERM, unix.SYS_IOCTL, is(1, unix.TIOCSTI)),
		})
}

func socketRules(p profile) []rule {
	const typeBits = 0xf
	notUnix := isNot(0, unix.AF_UNIX)
	rules := []rule{fail(unix.EACCES, unix.SYS_SOCKETPAIR, notUnix)}
	var otherFamily []test
	if p.network || p.loopback {
		otherFamily = []test{isNot(0, unix.AF_INET), isNot(0, unix.AF_INET6), isNot(0, unix.AF_NETLINK)}
	} else {
		// System V objects and message queues reach other processes as sockets do.
		rules = append(rules, failAll(unix.EACCES, unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL,
			unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL,
			unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL,
			unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK)...)
	}
	if p.network || p.abi >= abiUnixSockets { // without the network, Landlock keeps them inside the sandbox
		return append(rules, fail(unix.EACCES, unix.SYS_SOCKET, append(otherFamily, notUnix)...))
	}
	// A datagram socket, even one end of a pair, can send to any address without connecting.
	isDatagram := []test{differs(1, typeBits, unix.SOCK_STREAM), differs(1, typeBits, unix.SOCK_SEQPACKET)}
	rules = append(rules, fail(unix.EACCES, unix.SYS_SOCKETPAIR, isDatagram...))
	if !p.loopback || !p.userNotif {
		return append(rules, fail(unix.EACCES, unix.SYS_SOCKET, otherFamily...))
	}
	return append(rules,
		fail(unix.EACCES, unix.SYS_SOCKET, append(otherFamily, notUnix)...),
		fail(unix.EACCES, unix.SYS_SOCKET, append(isDatagram, is(0, unix.AF_UNIX))...),
		rule{call: unix.SYS_CONNECT, action: unix.SECCOMP_RET_USER_NOTIF})
}

// attributeRules keep every command from making a file set-user-ID. With userNotif the keeper makes
// the other changes, where the command can write. A read-only command can change only modes, and only
// in that way: Git LFS's clean filter sets the mode of its temporary file.
func attributeRules(readOnly, userNotif bool) []rule {
	const setExtendedFlags, enableVerity = 0x401c5820, 0x40806685 // FS_IOC_FSSETXATTR, FS_IOC_ENABLE_VERITY
	// ENOSYS makes programs fall back to the older calls.
	rules := failAll(unix.ENOSYS, unix.SYS_FILE_SETATTR, unix.SYS_SETXATTRAT, unix.SYS_REMOVEXATTRAT)
	for _, request := range []uint32{unix.FS_IOC_SETFLAGS, setExtendedFlags, enableVerity} {
		rules = append(rules, fail(unix.EPERM, unix.SYS_IOCTL, is(1, request)))
	}
	for _, call := range attributeCalls() {
		if call.attribute == fileMode {
			rules = append(rules, fail(unix.EPERM, call.number, has(call.valueArg(), unix.S_ISUID)))
		}
		if userNotif && (!readOnly || call.attribute == fileMode) {
			rules = append(rules, rule{call: call.number, action: unix.SECCOMP_RET_USER_NOTIF})
		} else if readOnly {
			rules = append(rules, fail(unix.EPERM, call.number))
		}
	}
	return rules
}

// truncateRules close the ways to empty a file without opening it for writing.
func truncateRules() []rule {
	rules := []rule{fail(unix.EACCES, unix.SYS_TRUNCATE), fail(unix.ENOSYS, unix.SYS_OPENAT2)}
	for _, open := range append(legacyOpen(), callArg{unix.SYS_OPENAT, 2}) {
		rules = append(rules, fail(unix.EACCES, open.call, has(open.arg, unix.O_TRUNC),
			differs(open.arg, unix.O_ACCMODE, unix.O_WRONLY), differs(open.arg, unix.O_ACCMODE, unix.O_RDWR)))
	}
	return rules
}

// callArg is a system call and the place of its flags.
type callArg struct{ call, arg uint32 }

// assemble writes rules as classic BPF over the kernel's struct seccomp_data. It is our own code because
// libseccomp needs cgo, which the static binary does without, and because a rule here may test one
// argument several times, which libseccomp's rules cannot.
func assemble(rules []rule) []sockFilter {
	const (
		callOffset, archOffset, argsOffset = 0, 4, 16
		firstX32Call                       = 0x40000000

		load    = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		and     = unix.BPF_ALU | unix.BPF_AND | unix.BPF_K
		equal   = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		atLeast = unix.BPF_JMP | unix.BPF_JGE | unix.BPF_K
		ret     = unix.BPF_RET | unix.BPF_K
	)
	// The calls of another ABI have other numbers, so none is allowed.
	program := []sockFilter{
		{Code: load, K: archOffset},
		{Code: equal, K: auditArch, Jf: 2},
		{Code: load, K: callOffset},
		{Code: atLeast, K: firstX32Call, Jf: 1},
		{Code: ret, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
	}
	for _, r := range rules {
		rest := uint8(3*len(r.tests) + 1) // the instructions from here to the next rule
		program = append(program, sockFilter{Code: load, K: callOffset})
		program = append(program, sockFilter{Code: equal, K: r.call, Jf: rest})
		for _, t := range r.tests {
			rest -= 3
			jump := sockFilter{Code: equal, K: t.value, Jf: rest}
			if t.negated {
				jump.Jt, jump.Jf = rest, 0
			}
			loadArg := sockFilter{Code: load, K: argsOffset + 8*t.arg}
			if t.upper {
				loadArg.K += 4
			}
			program = append(program, loadArg, sockFilter{Code: and, K: t.mask}, jump)
		}
		program = append(program, sockFilter{Code: ret, K: r.action})
	}
	return append(program, sockFilter{Code: ret, K: unix.SECCOMP_RET_ALLOW})
}
