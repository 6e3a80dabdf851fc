package sandbox

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_X86_64

// The older forms of system calls, which newer architectures lack.

func legacyOpen() []callArg { return []callArg{{unix.SYS_OPEN, 1}} }

func legacyAttributeCalls() []attributeCall {
	return []attributeCall{
		{unix.SYS_CHMOD, fileMode, byPath, 0},
		{unix.SYS_CHOWN, fileOwner, byPath, 0},
		{unix.SYS_LCHOWN, fileOwner, byLink, 0},
		{unix.SYS_UTIME, timesInSeconds, byPath, 0},
		{unix.SYS_UTIMES, timesInMicroseconds, byPath, 0},
		{unix.SYS_FUTIMESAT, timesInMicroseconds, byFolder, 0},
	}
}
