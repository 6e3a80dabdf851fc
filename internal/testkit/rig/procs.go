package rig

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// Proc is a live process, as Linux shows it in /proc.
type Proc struct {
	Pid, Parent int
	began       string // tells it from a later process with its pid
}

// stat returns the fields of /proc/PID/stat that follow the program's name, or none if the process has ended.
func stat(pid int) []string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return strings.Fields(string(data[bytes.LastIndexByte(data, ')')+1:]))
}

func readProc(pid int) (p Proc, live bool) {
	const state, parent, began = 0, 1, 19
	fields := stat(pid)
	if len(fields) <= began || fields[state] == "Z" {
		return p, false
	}
	p = Proc{Pid: pid, began: fields[began]}
	p.Parent, _ = strconv.Atoi(fields[parent])
	return p, true
}

// Procs lists the live processes.
func Procs() (procs []Proc) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, live := readProc(pid); live {
				procs = append(procs, p)
			}
		}
	}
	return procs
}

// Children lists the live children of a process.
func Children(parent int) (pids []int) {
	for _, p := range Procs() {
		if p.Parent == parent {
			pids = append(pids, p.Pid)
		}
	}
	return pids
}

// Descendants lists the live processes below one.
func Descendants(pid int) []Proc {
	children := map[int][]Proc{}
	for _, p := range Procs() {
		children[p.Parent] = append(children[p.Parent], p)
	}
	found := children[pid]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].Pid]...)
	}
	return found
}

// Gone reports whether the process has ended.
func (p Proc) Gone() bool {
	now, live := readProc(p.Pid)
	return !live || now.began != p.began
}

// Line is the process's arguments, joined by spaces.
func (p Proc) Line() string {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.Pid))
	return strings.TrimSpace(strings.ReplaceAll(string(line), "\x00", " "))
}

// CPUTime is how long a process has run, and how long all its descendants have, living or reaped,
// to a hundredth of a second.
func CPUTime(pid int) (own, descendants time.Duration) {
	const tick, utime = time.Second / 100, 11
	fields := stat(pid)
	if len(fields) == 0 {
		return 0, 0
	}
	var user, system, reapedUser, reapedSystem time.Duration
	_, _ = fmt.Sscan(strings.Join(fields[utime:], " "), &user, &system, &reapedUser, &reapedSystem)
	descendants = (reapedUser + reapedSystem) * tick
	for _, child := range Children(pid) {
		own, below := CPUTime(child)
		descendants += own + below
	}
	return (user + system) * tick, descendants
}
