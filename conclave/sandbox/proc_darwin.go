package sandbox

import (
	"io/fs"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// settleInterval is how often a family that is waited for is looked at again. No orphan's exit is seen here.
const settleInterval = 500 * time.Millisecond

func executable() (string, error) { return os.Executable() }

// adoptOrphans does nothing: macOS has no subreapers.
func adoptOrphans() error { return nil }

// adopted stands in for the adopted orphans with the other members of a worker's session.
// It misses a process that has called setsid.
func adopted(session int) []int {
	const zombie = 5
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all") // the next round tries again
	var pids []int
	for i := range all {
		pid := int(all[i].Proc.P_pid)
		if pid <= 1 || pid == session || all[i].Proc.P_stat == zombie {
			continue
		}
		if its, err := unix.Getsid(pid); err == nil && its == session {
			pids = append(pids, pid)
		}
	}
	return pids
}

// withDescendants adds none, since adopted has listed the whole session.
func withDescendants(pids []int) []int { return slices.Compact(slices.Sorted(slices.Values(pids))) }

// peekChild waits for a child to end or stop, and has reaped it already.
func peekChild() (pid int, reap func() (syscall.WaitStatus, bool), err error) {
	var status syscall.WaitStatus
	pid, err = syscall.Wait4(-1, &status, syscall.WUNTRACED, nil)
	return pid, func() (syscall.WaitStatus, bool) { return status, true }, err
}

// withUmask sets the umask of the whole worker while f runs.
func withUmask(mask int, f func() error) error {
	defer unix.Umask(unix.Umask(mask))
	return f()
}

func inodeOf(info fs.FileInfo) *Inode {
	s := info.Sys().(*syscall.Stat_t)
	return &Inode{
		Dev:       uint64(s.Dev),
		Ino:       s.Ino,
		UID:       s.Uid,
		GID:       s.Gid,
		Accessed:  time.Unix(s.Atimespec.Unix()),
		Changed:   time.Unix(s.Ctimespec.Unix()),
		Allocated: s.Blocks * 512 / max(1, int64(s.Nlink)),
	}
}

// listeningPorts finds none: macOS has no /proc.
func listeningPorts([]int) []int { return nil }

// tags cannot be had here, so each lease has a worker to itself.
type tags struct{}

func newTags(uint64) *tags     { return nil }
func (*tags) set(uint64) error { return nil }
func (*tags) of(int) uint64    { return 0 }

// socketFinder finds nothing, since there is no proxy without isolation.
type socketFinder struct{}

func (socketFinder) holds(*reaper, uint64, int, int) (bool, error) { return false, nil }
