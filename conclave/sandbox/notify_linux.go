package sandbox

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// This file is the supervisor of seccomp_unotify(2). The target is the thread whose call waits for it.

// listenerFlags ask for a descriptor on which notifications arrive. The second keeps a signal from
// interrupting a call while the keeper makes it, and needs Linux 5.19.
const listenerFlags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV

// seccompNotif is the kernel's struct seccomp_notif: a system call that waits for its answer.
type seccompNotif struct {
	id   uint64
	pid  uint32 // of the thread
	_    uint32 // flags
	nr   uint32
	_    uint32 // arch
	_    uint64 // instruction_pointer
	args [6]uint64
}

// seccompNotifResp is the kernel's struct seccomp_notif_resp.
type seccompNotifResp struct {
	id    uint64
	_     int64 // val, which is always 0
	error int32 // a negated errno
	flags uint32
}

// canUseUserNotif reports whether a keeper could make calls for its commands. It cannot read their
// memory under Yama's stricter modes, nor get a listener where a container's runtime has one already.
func canUseUserNotif() bool {
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // absent without Yama
	if string(scope) >= "2" {
		return false
	}
	err := onSpareThread(func() error {
		listener, err := installFilter(assemble(nil), listenerFlags)
		if err != nil {
			return err
		}
		return unix.Close(listener)
	})
	return err == nil
}

// answerNotifications serves a listener until the worker and its descendants are gone. If it ends
// sooner, the kernel fails their calls. The calling thread gives up the keeper's privileges, and takes on the
// worker's mounts, so that a path means the same to both.
func answerNotifications(file *os.File, l *launch) error {
	defer file.Close()
	defer l.mounts.Close() // which may be nil
	if err := errors.Join(joinMounts(l.mounts), actAs(l.how.User)); err != nil {
		return err
	}
	listener := int(file.Fd())
	var connecting errgroup.Group
	connecting.SetLimit(maxConnecting)
	defer connecting.Wait() //nolint:errcheck // the targets get the errors
	// This only makes answers faster, and fails before Linux 6.6.
	_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	for {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		_, err := unix.Poll(ready, -1)
		if err != nil && !errors.Is(err, unix.EINTR) || ready[0].Revents&unix.POLLHUP != 0 {
			return err
		}
		var notif seccompNotif
		if ready[0].Revents == 0 || ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &notif) != nil {
			continue // the target was interrupted, and will call again
		}
		switch {
		case notif.nr == unix.SYS_CONNECT:
			started := connecting.TryGo(func() error {
				notif.respond(listener, 0, onSpareThread(func() error { return notif.connect(listener, l) }))
				return nil
			})
			if !started {
				notif.respond(listener, 0, unix.EAGAIN)
			}
		case !errors.Is(unix.Tgkill(l.pid, int(notif.pid), 0), unix.ESRCH): // a file tool, which is our own code
			notif.respond(listener, unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE, nil)
		default:
			notif.respond(listener, 0, notif.perform(listener, l.how.Writable))
		}
	}
}

func (n seccompNotif) respond(listener int, flags uint32, err error) {
	resp := seccompNotifResp{id: n.id, flags: flags}
	if err != nil {
		errno := unix.EPERM
		errors.As(err, &errno)
		resp.error = -int32(errno)
	}
	_ = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &resp) // fails if the target has been killed
}

// actAs leaves this thread with just the access to files that commands have.
func actAs(user *syscall.Credential) error {
	if user != nil {
		if err := errors.Join(unix.Setgroups(nil), unix.Setfsgid(int(user.Gid)), unix.Setfsuid(int(user.Uid))); err != nil {
			return err
		}
	}
	return keepCapabilities(0)
}

func (n seccompNotif) open(listener int) (target, error) {
	proc, err := unix.Open("/proc/"+strconv.Itoa(int(n.pid)), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	if err := n.stillWaits(listener); err != nil {
		unix.Close(proc)
		return 0, err
	}
	return target(proc), nil
}

// stillWaits fails if the target is gone, and so its id may be another's.
func (n seccompNotif) stillWaits(listener int) error {
	return ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &n.id)
}

func (n seccompNotif) perform(listener int, writable []string) error {
	from, err := n.open(listener)
	if err != nil {
		return err
	}
	defer unix.Close(int(from))
	calls := attributeCalls()
	call := calls[slices.IndexFunc(calls, func(c attributeCall) bool { return c.number == n.nr })]
	return call.perform(from, n.args, writable)
}

func ioctl[T any](fd int, request uintptr, argument *T) error {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(argument)))
	if errno != 0 {
		return errno
	}
	return nil
}

// A target is a descriptor of the /proc folder of the thread that caused a notification.
type target int

// descriptor opens the file that the target knows as fd.
func (t target) descriptor(fd int) (int, error) {
	name := "fd/" + strconv.Itoa(fd)
	if fd == unix.AT_FDCWD {
		name = "cwd"
	}
	own, err := unix.Openat(int(t), name, unix.O_PATH|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		err = unix.EBADF
	}
	return own, err
}

// path opens what the target would find from its descriptor dir. It follows no link in /proc, which
// could lead to a folder of the same name in a container.
func (t target) path(dir int, path string, follow bool) (int, error) {
	if strings.HasPrefix(path, "/") {
		dir = unix.AT_FDCWD
	}
	start, err := t.descriptor(dir)
	if err != nil {
		return 0, err
	}
	defer unix.Close(start)
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS}
	if !follow {
		how.Flags |= unix.O_NOFOLLOW
	}
	return unix.Openat2(start, path, &how)
}

// peek copies as much of the target's memory as is there.
func (t target) peek(into []byte, address uint64) ([]byte, error) {
	memory, err := unix.Openat(int(t), "mem", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(memory)
	n, err := unix.Pread(memory, into, int64(address))
	if err != nil {
		return nil, unix.EFAULT
	}
	return into[:n], nil
}

func (t target) read(into []byte, address uint64) error {
	got, err := t.peek(into, address)
	if err == nil && len(got) < len(into) {
		err = unix.EFAULT
	}
	return err
}

// text reads a string that ends in NUL within limit bytes.
func (t target) text(address uint64, limit int) (string, error) {
	got, err := t.peek(make([]byte, limit), address)
	text, _, ended := bytes.Cut(got, []byte{0})
	if err == nil && !ended {
		err = unix.ENAMETOOLONG
	}
	return string(text), err
}
