package sandbox

import (
	"os"

	"golang.org/x/sys/unix"
)

func executable() (string, error) { return os.Executable() }

// adoptOrphans does nothing: macOS has no subreapers.
func adoptOrphans() error { return nil }

// children stands in for the adopted orphans with the other members of the keeper's session.
// It misses a process that has called setsid.
func children() []int {
	const zombie = 5
	session, err := unix.Getsid(0)
	if err != nil {
		return nil
	}
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all") // the next round tries again
	var pids []int
	for i := range all {
		pid := int(all[i].Proc.P_pid)
		if pid <= 1 || pid == session || pid == os.Getpid() || all[i].Proc.P_stat == zombie {
			continue
		}
		if its, err := unix.Getsid(pid); err == nil && its == session {
			pids = append(pids, pid)
		}
	}
	return pids
}

func hasChildren() bool { return len(children()) > 0 }
