//go:build !linux

package conclave

import (
	"os"
	"syscall"
)

func rawPipe() (fds [2]int, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := syscall.Pipe(fds[:]); err != nil {
		return fds, os.NewSyscallError("pipe", err)
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	return fds, nil
}

// enlarge does nothing: only Linux can resize a pipe.
func enlarge(uintptr) {}
