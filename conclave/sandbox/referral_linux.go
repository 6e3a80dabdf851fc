package sandbox

import (
	"bytes"
	"errors"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// referralFlags ask for a descriptor on which referred calls arrive. The second keeps a signal
// from interrupting one that is being made, which needs Linux 5.19.
const referralFlags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV

// referral is the kernel's struct seccomp_notif: a system call that waits for its answer.
type referral struct {
	id        uint64
	thread, _ uint32 // and flags
	number, _ uint32 // and the architecture
	_         uint64 // the instruction pointer
	args      [6]uint64
}

// ruling is the kernel's struct seccomp_notif_resp.
type ruling struct {
	id    uint64
	_     int64 // the result, which is always 0
	errno int32 // negated
	flags uint32
}

// canRefer reports whether a keeper could make calls for its commands. Yama's stricter modes close
// their memory to it, and a process can have only one listener, which a container's may be.
func canRefer() bool {
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // absent without Yama
	return string(scope) < "2" && onSpareThread(func() error {
		listener, err := installFilter(assemble(nil), referralFlags)
		if err != nil {
			return err
		}
		return unix.Close(listener)
	}) == nil
}

// answerReferrals serves a listener until the worker and all below it are gone. If it ends sooner,
// the kernel fails their calls.
func answerReferrals(listener, worker int, setup keeperSetup) {
	defer unix.Close(listener)
	runtime.LockOSThread() // for good, since it gives up the keeper's privileges
	if actAs(setup.User) != nil {
		return
	}
	_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP) // only faster; Linux 6.6
	for {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); err != nil && !errors.Is(err, unix.EINTR) || ready[0].Revents&unix.POLLHUP != 0 {
			return
		}
		var r referral
		if ready[0].Revents == 0 || ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &r) != nil {
			continue // the caller was interrupted, and will ask again
		}
		answer := ruling{id: r.id}
		if !errors.Is(unix.Tgkill(worker, int(r.thread), 0), unix.ESRCH) {
			answer.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE // a file tool, which is our own code
		} else if err := r.perform(listener, setup.Writable); err != nil {
			errno := unix.EPERM
			errors.As(err, &errno)
			answer.errno = -int32(errno)
		}
		_ = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &answer) // fails if the caller has been killed
	}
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

func (r referral) perform(listener int, writable []string) error {
	proc, err := unix.Open("/proc/"+strconv.Itoa(int(r.thread)), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(proc)
	if err := ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &r.id); err != nil {
		return err // the thread's id may be another's by now
	}
	calls := attributeCalls()
	call := calls[slices.IndexFunc(calls, func(c attributeCall) bool { return c.number == r.number })]
	return call.perform(caller(proc), r.args, writable)
}

func ioctl[T any](fd int, request uintptr, argument *T) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(argument))); errno != 0 {
		return errno
	}
	return nil
}

// A caller is the open folder in /proc of the thread whose call was referred.
type caller int

// descriptor opens the file that the caller knows as fd.
func (c caller) descriptor(fd int) (int, error) {
	name := "fd/" + strconv.Itoa(fd)
	if fd == unix.AT_FDCWD {
		name = "cwd"
	}
	own, err := unix.Openat(int(c), name, unix.O_PATH|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		err = unix.EBADF
	}
	return own, err
}

// path opens what the caller would find from its descriptor dir. It follows no link in /proc, which
// could lead to a folder of the same name in a container.
func (c caller) path(dir int, path string, follow bool) (int, error) {
	if strings.HasPrefix(path, "/") {
		dir = unix.AT_FDCWD
	}
	start, err := c.descriptor(dir)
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

// peek copies as much of the caller's memory as is there.
func (c caller) peek(into []byte, address uint64) ([]byte, error) {
	memory, err := unix.Openat(int(c), "mem", unix.O_RDONLY|unix.O_CLOEXEC, 0)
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

func (c caller) read(into []byte, address uint64) error {
	got, err := c.peek(into, address)
	if err == nil && len(got) < len(into) {
		err = unix.EFAULT
	}
	return err
}

// text reads a string that ends in NUL within limit bytes.
func (c caller) text(address uint64, limit int) (string, error) {
	got, err := c.peek(make([]byte, limit), address)
	text, _, ended := bytes.Cut(got, []byte{0})
	if err == nil && !ended {
		err = unix.ENAMETOOLONG
	}
	return string(text), err
}
