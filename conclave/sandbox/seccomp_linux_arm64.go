package sandbox

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

func legacyChmod() []callArg         { return nil }
func legacyOpen() []callArg          { return nil }
func legacyAttributeCalls() []uint32 { return nil }
