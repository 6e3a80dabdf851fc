package conclave

import (
	"os"

	"golang.org/x/sys/unix"

	"wardgate/internal/wire"
)

func rawPipe() (fds [2]int, err error) {
	err = unix.Pipe2(fds[:], unix.O_CLOEXEC)
	return fds, os.NewSyscallError("pipe2", err)
}

// enlarge lets a pipe hold a whole frame. Past the user's quota for pipes it stays as it is, and still works.
func enlarge(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, wire.MaxData) }
