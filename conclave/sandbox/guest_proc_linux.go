package sandbox

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// confineGuest installs the filter on every thread. A guest is pid 1, and so adopts orphans without asking.
func confineGuest(filter []sockFilter) error {
	if _, err := installFilter(filter, unix.SECCOMP_FILTER_FLAG_TSYNC); err != nil {
		return err
	}
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}

// guestChildren lists each process's children. gVisor's /proc has no such lists.
func guestChildren() map[int][]int {
	children := map[int][]int{}
	proc, err := os.Open("/proc")
	if err != nil {
		return children // the next round tries again
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(0) // likewise
	for _, pid := range parsePids([]byte(strings.Join(names, " "))) {
		stat := startOfStat(pid)
		// The state and the parent follow the name, which is in parentheses and may hold anything.
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) > 1 {
			parent, _ := strconv.Atoi(fields[1]) // the kernel wrote it
			children[parent] = append(children[parent], pid)
		}
	}
	return children
}

// startOfStat makes three system calls where os.ReadFile makes ten, each of which is slow in gVisor.
// It returns nothing for a process that has been reaped.
func startOfStat(pid int) []byte {
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	text := make([]byte, 512)
	n, _ := unix.Read(fd, text) // n is -1 then
	return text[:max(n, 0)]
}

// guestDescendants is withDescendants for a guest.
func guestDescendants(pids []int) []int {
	children := guestChildren()
	for i := 0; i < len(pids); i++ {
		parent := pids[i]
		pids = append(pids, children[parent]...)
		delete(children, parent)
	}
	slices.Sort(pids)
	return slices.Compact(pids)
}

// unread is the number of bytes in a pipe.
func unread(pipe *os.File) (count int64) {
	raw, err := pipe.SyscallConn()
	if err != nil {
		return 0
	}
	_ = raw.Control(func(fd uintptr) { // a closed pipe holds none
		n, _ := unix.IoctlGetUint32(int(fd), unix.TIOCINQ) // which is FIONREAD
		count = int64(n)
	})
	return count
}
