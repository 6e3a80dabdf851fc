package sandbox

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_X86_64

// The older forms of system calls, which newer architectures lack.

func legacyChmod() []callArg { return []callArg{{unix.SYS_CHMOD, 1}} }
func legacyOpen() []callArg  { return []callArg{{unix.SYS_OPEN, 1}} }

func legacyAttributeCalls() []uint32 {
	return []uint32{unix.SYS_CHOWN, unix.SYS_LCHOWN, unix.SYS_UTIME, unix.SYS_UTIMES, unix.SYS_FUTIMESAT}
}
