package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// settleInterval is how often a family that is waited for is looked at again. Here each exit does that too.
const settleInterval = time.Minute

// executable names this binary even after an upgrade has replaced its file.
func executable() (string, error) { return "/proc/self/exe", nil }

// orphanList opens the list of the main thread's children, which is where the kernel puts orphans.
var orphanList = sync.OnceValues(func() (int, error) {
	return unix.Open(fmt.Sprintf("/proc/self/task/%d/children", os.Getpid()), unix.O_RDONLY|unix.O_CLOEXEC, 0)
})

// adoptOrphans makes this process the parent of every descendant that loses its own, and closes
// its memory and descriptors to them.
func adoptOrphans() error {
	if _, err := orphanList(); err != nil {
		return fmt.Errorf("ending a command's children needs /proc and a kernel with CONFIG_PROC_CHILDREN: %w", err)
	}
	if err := removeHandler(unix.SIGCHLD); err != nil { // Go's handler would wake a thread at each exit
		return err
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}

// removeHandler gives a signal its default action, which package signal cannot do.
func removeHandler(signal unix.Signal) error {
	var defaultAction [4]uint64 // struct sigaction, with SIG_DFL
	const maskBytes = 8
	_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION,
		uintptr(signal), uintptr(unsafe.Pointer(&defaultAction)), 0, maskBytes, 0, 0)
	if errno != 0 {
		return os.NewSyscallError("rt_sigaction", errno)
	}
	return nil
}

// adopted lists the orphans that this process has adopted, and perhaps children of its own.
func adopted(int) []int {
	if inGuest {
		return guestChildren()[1]
	}
	list, _ := orphanList() // adoptOrphans has checked it
	var text []byte
	var buffer [1024]byte
	for {
		n, _ := unix.Pread(list, buffer[:], int64(len(text))) // the list of a live thread can be read
		if n <= 0 {
			return parsePids(text)
		}
		text = append(text, buffer[:n]...)
	}
}

func parsePids(text []byte) (pids []int) {
	for word := range strings.FieldsSeq(string(text)) {
		if pid, err := strconv.Atoi(word); err == nil && pid > 1 {
			pids = append(pids, pid)
		}
	}
	return pids
}

// withDescendants adds the descendants of these processes.
func withDescendants(pids []int) []int {
	if inGuest {
		return guestDescendants(pids)
	}
	for i := 0; i < len(pids); i++ {
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pids[i])) // fails only on a bad pattern
		for _, list := range lists {
			text, _ := os.ReadFile(list) // the thread may have ended
			pids = append(pids, parsePids(text)...)
		}
	}
	slices.Sort(pids)
	return slices.Compact(pids)
}

// peekChild waits for a child to end or stop. Its pid stays taken until reap is called.
func peekChild() (pid int, reap func() (syscall.WaitStatus, bool), err error) {
	var info struct { // siginfo_t, as SIGCHLD fills it on a 64-bit system
		_   [4]int32
		pid int32
		_   [108]byte
	}
	const options = unix.WEXITED | unix.WSTOPPED | unix.WNOWAIT | unix.WALL
	if err := unix.Waitid(unix.P_ALL, 0, (*unix.Siginfo)(unsafe.Pointer(&info)), options, nil); err != nil {
		return 0, nil, err
	}
	pid = int(info.pid)
	return pid, func() (status syscall.WaitStatus, reaped bool) {
		got, _ := syscall.Wait4(pid, &status, unix.WNOHANG|unix.WUNTRACED|unix.WALL, nil) // got is -1 then
		return status, got == pid
	}, nil
}

// withUmask calls f on a thread that has a umask of its own.
func withUmask(mask int, f func() error) error {
	return onSpareThread(func() error {
		if err := unix.Unshare(unix.CLONE_FS); err != nil {
			return os.NewSyscallError("unshare", err)
		}
		unix.Umask(mask)
		return f()
	})
}

func inodeOf(info fs.FileInfo) *Inode {
	s := info.Sys().(*syscall.Stat_t)
	return &Inode{
		Dev:       s.Dev,
		Ino:       s.Ino,
		UID:       s.Uid,
		GID:       s.Gid,
		Accessed:  time.Unix(s.Atim.Unix()),
		Changed:   time.Unix(s.Ctim.Unix()),
		Allocated: s.Blocks * 512 / max(1, int64(s.Nlink)),
	}
}

// listeningPorts lists the TCP ports on which these processes, all of this network namespace, listen.
func listeningPorts(pids []int) []int { return connectedPorts(pids, 0) }

// connectedPorts lists the ports from which these processes are connected to a port or, for 0, on which they listen.
func connectedPorts(pids []int, to int) (ports []int) {
	held := map[string]bool{}
	for _, pid := range pids {
		links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)) // fails only on a bad pattern
		for _, link := range links {
			target, _ := os.Readlink(link) // the descriptor may have been closed
			held[target] = true
		}
	}
	const localAddress, remoteAddress, state, inode, listening = 1, 2, 3, 9, "0A"
	remotePort := fmt.Sprintf(":%04X", to)
	for _, table := range []string{"/proc/self/net/tcp", "/proc/self/net/tcp6"} {
		text, _ := os.ReadFile(table) // a kernel may lack IPv6
		for line := range strings.Lines(string(text)) {
			row := strings.Fields(line)
			if len(row) <= inode || !held["socket:["+row[inode]+"]"] {
				continue
			}
			if !strings.HasSuffix(row[remoteAddress], remotePort) || to == 0 && row[state] != listening {
				continue
			}
			_, hex, _ := strings.Cut(row[localAddress], ":")
			if port, err := strconv.ParseUint(hex, 16, 16); err == nil {
				ports = append(ports, int(port))
			}
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}
