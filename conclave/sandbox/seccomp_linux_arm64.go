package sandbox

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

func legacyOpen() []callArg                 { return nil }
func legacyAttributeCalls() []attributeCall { return nil }
