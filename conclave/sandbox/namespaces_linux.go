package sandbox

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxShmBytes is the size of each machine's /dev/shm.
const maxShmBytes = 2 << 30

// namespaces is what a keeper holds of its machine, beyond the namespaces that it is in itself.
// The keeper stays in the host's network, since it could not return there for a worker that has it.
type namespaces struct {
	network *os.File
	// shm is where the machine's /dev/shm is mounted, until a worker's view binds it.
	shm    string
	domain func() (func(func() error) error, error) // startDomain, once

	mounting sync.Mutex // two views may need the same new mount point
}

// namespaceAttributes start a keeper as pid 1 of new namespaces. Every id stays what it is outside.
func namespaceAttributes() (*syscall.SysProcAttr, error) {
	attributes := &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC,
	}
	uid, gid := os.Geteuid(), os.Getegid()
	if uid != 0 {
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SYS_CHROOT, unix.CAP_SYS_PTRACE}
		return attributes, nil
	}
	// Root maps all ids, so that files show their owners and sandbox.user can be set.
	var uidErr, gidErr error
	attributes.UidMappings, uidErr = ownIDs("/proc/self/uid_map")
	attributes.GidMappings, gidErr = ownIDs("/proc/self/gid_map")
	setgroups, err := os.ReadFile("/proc/self/setgroups")
	attributes.GidMappingsEnableSetgroups = strings.HasPrefix(string(setgroups), "allow")
	return attributes, errors.Join(uidErr, gidErr, err)
}

// ownIDs maps each id of this process's user namespace to itself.
func ownIDs(idMap string) (ranges []syscall.SysProcIDMap, err error) {
	text, err := os.ReadFile(idMap)
	for line := range strings.Lines(string(text)) {
		var first, outside, size int
		if _, err := fmt.Sscan(line, &first, &outside, &size); err != nil {
			return nil, err
		}
		ranges = append(ranges, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
	}
	return ranges, err
}

// setUpNamespaces runs in a new keeper. /tmp and /dev/shm are covered for each worker, since its roots
// may lie below them.
func setUpNamespaces(setup keeperSetup) (*namespaces, error) {
	if err := becomeInit(); err != nil {
		return nil, err
	}
	n := &namespaces{shm: setup.Scratch}
	n.domain = sync.OnceValues(n.startDomain)
	const plain = unix.MS_NOSUID | unix.MS_NODEV
	for _, m := range []struct {
		kind, target string
		flags        uintptr
		options      string
	}{
		{"", "/", unix.MS_REC | unix.MS_SLAVE, ""},
		{"proc", "/proc", plain | unix.MS_NOEXEC, ""},
		{"devpts", "/dev/pts", unix.MS_NOSUID | unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0600,max=256"},
		{"tmpfs", n.shm, plain, fmt.Sprint("mode=1777,size=", maxShmBytes)},
	} {
		if err := unix.Mount(m.kind, m.target, m.kind, m.flags, m.options); err != nil {
			return nil, &os.PathError{Op: "mount", Path: m.target, Err: err}
		}
	}
	if err := onSpareThread(n.makeNetwork); err != nil {
		return nil, err
	}
	// A host that forbids a worker's mounts is found here, while the daemon can still do without them.
	return n, onSpareThread(func() error { return n.enter(&view{Tmp: n.shm}) })
}

// becomeInit leaves every signal at its default action, which the kernel does not take for pid 1. Go's
// handlers would end the keeper on many. SIGURG is the scheduler's, and harmless.
func becomeInit() error {
	const lastSignal = 64
	for signal := unix.Signal(1); signal <= lastSignal; signal++ {
		if signal == unix.SIGKILL || signal == unix.SIGSTOP || signal == unix.SIGURG {
			continue
		}
		if err := removeHandler(signal); err != nil {
			return err
		}
	}
	return nil
}

// makeNetwork moves the calling thread to a new network that has only a loopback, and keeps that.
func (n *namespaces) makeNetwork() error {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return os.NewSyscallError("unshare of the network", err)
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer unix.Close(socket)
	loopback, _ := unix.NewIfreq("lo") // fails only on a long name
	loopback.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	if err := unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback); err != nil {
		return os.NewSyscallError("bringing up the loopback", err)
	}
	// Where this fails, ports below 1024 stay closed.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
	n.network, err = os.Open("/proc/thread-self/ns/net")
	return err
}

func (n *namespaces) joinNetwork() error {
	return os.NewSyscallError("setns", unix.Setns(int(n.network.Fd()), unix.CLONE_NEWNET))
}

// onLoopback calls f on a thread in the machine's network, or in the host's if there are no namespaces.
func (n *namespaces) onLoopback(f func() error) error {
	if n == nil {
		return f()
	}
	return onSpareThread(func() error {
		if err := n.joinNetwork(); err != nil {
			return err
		}
		return f()
	})
}
