package inotify

import (
	"bytes"
	"encoding/binary"
	"iter"

	"golang.org/x/sys/unix"
)

// Instance is one inotify instance. If the kernel gave none, every Add fails.
type Instance struct {
	fd     int
	buffer [16 << 10]byte
}

// Event is a struct inotify_event. One without a name is about the watched file or folder itself.
type Event struct {
	Watch int32
	Mask  uint32
	Name  string
}

// New returns an instance, which must be closed.
func New() *Instance {
	fd, _ := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC) // -1 after an error
	return &Instance{fd: fd}
}

// Close ends all watches.
func (in *Instance) Close() {
	_ = unix.Close(in.fd) // fails if there is no instance
	in.fd = -1
}

// Add returns the watch descriptor of the inode at path.
func (in *Instance) Add(path string, events uint32) (int32, error) {
	watch, err := unix.InotifyAddWatch(in.fd, path, events)
	return int32(watch), err
}

// Remove ends a watch.
func (in *Instance) Remove(watch int32) {
	_, _ = unix.InotifyRmWatch(in.fd, uint32(watch)) // fails if the inode is gone
}

// Events yields those that are queued, and does not wait for more.
func (in *Instance) Events() iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for {
			n, err := unix.Read(in.fd, in.buffer[:])
			if err != nil {
				return // EAGAIN: there are no more
			}
			// Each event is wd, mask, cookie, len, and a name of len bytes.
			for rest := in.buffer[:n]; len(rest) > 0; {
				end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
				event := Event{
					Watch: int32(binary.NativeEndian.Uint32(rest)),
					Mask:  binary.NativeEndian.Uint32(rest[4:]),
					Name:  string(bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00")),
				}
				if !yield(event) {
					return
				}
				rest = rest[end:]
			}
			if n <= len(in.buffer)-unix.SizeofInotifyEvent-unix.NAME_MAX-1 {
				return // another would have fitted, so the queue was empty
			}
		}
	}
}

// IsRemote tells whether the open folder can be changed without this kernel's knowledge.
func IsRemote(fd int) bool {
	var stat unix.Statfs_t
	if err := unix.Fstatfs(fd, &stat); err != nil {
		return true
	}
	switch uint32(stat.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC, unix.V9FS_MAGIC,
		unix.CEPH_SUPER_MAGIC:
		return true
	}
	return false
}
