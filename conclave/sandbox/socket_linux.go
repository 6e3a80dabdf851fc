package sandbox

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// socketFinder tells which lease holds a socket.
type socketFinder struct {
	mu   sync.Mutex
	diag *os.File // a sock_diag(7) socket, once it has been needed
	last int      // the process that held the last socket, which is likely to hold the next
}

// holds reports whether a process of the family has the TCP socket that connects two ports of 127.0.0.1.
func (f *socketFinder) holds(r *reaper, family uint64, from, to int) (bool, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	inode, err := f.inode(from, to)
	if errors.Is(err, unix.ENOENT) { // also the answer of a kernel that was built without inet_diag
		return slices.Contains(connectedPorts(r.pids(family), to), from), nil
	} else if err != nil {
		return false, err
	}
	link := "socket:[" + strconv.FormatUint(uint64(inode), 10) + "]"
	if f.last != 0 && r.tagOf(f.last) == family && hasDescriptor(f.last, link) {
		return true, nil
	}
	for _, pid := range slices.Backward(r.pids(family)) {
		if hasDescriptor(pid, link) {
			f.last = pid
			return true, nil
		}
	}
	return false, nil
}

func (r *reaper) tagOf(pid int) uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.tags.of(pid)
}

// inode asks the kernel for the socket between two ports of 127.0.0.1.
func (f *socketFinder) inode(from, to int) (uint32, error) {
	if f.diag == nil {
		fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
		if err != nil {
			return 0, unix.ENOENT
		}
		f.diag = os.NewFile(uintptr(fd), "sock_diag")
	}
	type inetDiagReqV2 struct {
		Family, Protocol, Ext, Pad uint8
		States                     uint32
		Ports                      [4]byte // big endian
		Source, Destination        [16]byte
		Interface                  uint32
		Cookie                     uint64
	}
	const requestSize, inodeOffset = unix.SizeofNlMsghdr + 56, unix.SizeofNlMsghdr + 68 // of idiag_inode
	loopback := [16]byte{127, 0, 0, 1}
	query := inetDiagReqV2{
		Family:      unix.AF_INET,
		Protocol:    unix.IPPROTO_TCP,
		States:      ^uint32(0),
		Source:      loopback,
		Destination: loopback,
		Cookie:      ^uint64(0), // INET_DIAG_NOCOOKIE
	}
	binary.BigEndian.PutUint32(query.Ports[:], uint32(from)<<16|uint32(to))
	head := unix.NlMsghdr{Len: requestSize, Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	message, _ := binary.Append(make([]byte, 0, 512), binary.NativeEndian, head) // both have a fixed size
	message, _ = binary.Append(message, binary.NativeEndian, query)
	if _, err := f.diag.Write(message); err != nil {
		return 0, err
	}
	message = message[:cap(message)]
	n, err := f.diag.Read(message)
	if err != nil {
		return 0, err
	}
	if binary.NativeEndian.Uint16(message[4:]) != unix.SOCK_DIAG_BY_FAMILY || n < inodeOffset+4 {
		return 0, unix.ENOENT
	}
	return binary.NativeEndian.Uint32(message[inodeOffset:]), nil
}

// hasDescriptor reports whether a process has a descriptor whose link in /proc reads so.
func hasDescriptor(pid int, link string) bool {
	fd, err := unix.Open(fmt.Sprintf("/proc/%d/fd", pid), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	dir := os.NewFile(uintptr(fd), "fd")
	defer dir.Close()
	names, _ := dir.Readdirnames(0) // the process may have ended
	target := make([]byte, len(link)+1)
	for _, name := range slices.Backward(names) {
		if n, err := unix.Readlinkat(fd, name, target); err == nil && string(target[:n]) == link {
			return true
		}
	}
	return false
}
