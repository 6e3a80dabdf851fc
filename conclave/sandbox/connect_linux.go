package sandbox

// Before ABI 9, Landlock lets a process connect to any Unix socket that it can name, such as Docker's. On those
// kernels seccomp hands each connect(2) of a worker with a loopback to the keeper, which connects the target's
// socket itself, unless the address is a path that leads out of the agent's own folders. The target's call
// never runs, so it gains nothing by altering the address, the descriptor or a link after the check.

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"wardgate/policy/paths"
)

const (
	maxAddressBytes = 128 // the size of struct sockaddr_storage
	// maxConnecting is how many connects of one worker may block at once. Each holds a thread of the keeper.
	maxConnecting = 256
)

// connect runs on a spare thread, whose privileges it gives up once it has the target's socket and address.
func (n seccompNotif) connect(listener int, l *launch) error {
	from, err := n.open(listener)
	if err != nil {
		return err
	}
	defer unix.Close(int(from))
	length := uint32(n.args[2])
	if length > maxAddressBytes {
		return unix.EINVAL
	}
	address := make([]byte, length, maxAddressBytes)
	if err := from.read(address, n.args[1]); err != nil {
		return err
	}
	socket, err := from.take(int(int32(n.args[0])))
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	if err := errors.Join(n.stillWaits(listener), joinMounts(l.mounts), actAs(l.how.User)); err != nil {
		return err
	}
	const familyBytes = 2
	isPath := length > familyBytes && binary.NativeEndian.Uint16(address) == unix.AF_UNIX && address[familyBytes] != 0
	if isPath {
		path, _, _ := bytes.Cut(address[familyBytes:], []byte{0})
		file, err := from.path(unix.AT_FDCWD, string(path), true)
		if err != nil {
			return err
		}
		defer unix.Close(file)
		opened := descriptorPath(file)
		if real, _ := os.Readlink(opened); !l.how.ownsSocket(real) { // real is "" after an error
			return unix.EACCES
		}
		address = append(address[:familyBytes], opened...)
	}
	_, _, errno := unix.Syscall(unix.SYS_CONNECT,
		uintptr(socket), uintptr(unsafe.Pointer(unsafe.SliceData(address))), uintptr(len(address)))
	if errno != 0 {
		return errno
	}
	return nil
}

// ownsSocket reports whether only the agent's commands can have made a socket at that path. HOME does not
// count: it may share a mount with a root, from which a command could move a socket of the host's.
func (c *confinement) ownsSocket(path string) bool {
	for _, b := range c.View.Binds {
		if paths.Within(path, b.Path) {
			return false
		}
	}
	return c.View.Tmp != "" && paths.Within(path, tmpDir) || c.View.Shm && paths.Within(path, shmDir)
}

// take returns a copy of one of the target's descriptors, which need not be a file's.
func (t target) take(fd int) (int, error) {
	status, err := unix.Openat(int(t), "status", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	file := os.NewFile(uintptr(status), "status")
	defer file.Close()
	text, err := io.ReadAll(file)
	if err != nil {
		return 0, err
	}
	var pid int
	_, field, _ := strings.Cut(string(text), "\nTgid:")
	if _, err := fmt.Sscan(field, &pid); err != nil {
		return 0, err
	}
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(process)
	return unix.PidfdGetfd(process, fd, 0)
}
