package rig

import (
	"fmt"
	"os"
	"strings"
)

// Footprint adds up the proportional set sizes, in bytes, and the threads of the processes that still live.
func Footprint(pids ...int) (pss int64, threads int) {
	for _, pid := range pids {
		rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
		_, field, _ := strings.Cut(string(rollup), "\nPss:")
		var kibibytes int64
		_, _ = fmt.Sscan(field, &kibibytes)
		pss += kibibytes << 10
		tasks, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		threads += len(tasks)
	}
	return pss, threads
}
