package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"wardgate/policy/paths"
)

const sshSettings = "/etc/ssh/ssh_config.d"

// newView runs in the daemon. It decides what a worker with these opened rules sees of its machine.
func newView(p profile, rules pathRules, rights Rights, h *homes) *view {
	v := &view{HostNetwork: rights.Network, Shm: existsWithoutLinks(shmDir) && !rights.hasRoot(shmDir)}
	var covered []string
	if !rights.hasRoot(tmpDir) {
		_, v.Tmp = h.of(rights.Agent)
		v.Protect = []string{v.Tmp} // by this path, files could be moved in from the roots; see ownsSocket
		covered = append(covered, tmpDir)
	}
	if v.Shm {
		covered = append(covered, shmDir)
	}
	v.Binds = withClosed(bindsBelow(covered, rules), rights.Closed, covered)
	for _, rule := range rules {
		if rule.origin == fromProtect {
			v.Protect = append(v.Protect, rule.path)
		}
	}

	own := func(path string, access uint64) {
		v.Rules = append(v.Rules, ownRule{Path: path, Rights: access & p.handled().HandledAccessFS})
	}
	own("/proc", readRights)
	own("/dev/pts", deviceRights|ll.AccessFSReadDir)
	if v.Shm && rights.ReadOnly {
		own(shmDir, readRights)
	} else if v.Shm {
		own(shmDir, writeRights)
	}
	if existsWithoutLinks(passwdFile) {
		v.Passwd = h.passwd(rights.Agent)
		own(passwdFile, ll.AccessFSReadFile)
	}
	if included, _ := os.ReadDir(sshSettings); len(included) > 0 && os.Geteuid() != 0 && existsWithoutLinks(sshSettings) {
		v.Adopt = sshSettings
		own(sshSettings, readRights)
	}
	return v
}

// withClosed adds an empty folder for [Rights.Closed], if that would be hidden.
func withClosed(binds []bind, closed string, covered []string) []bind {
	shown := func(b bind) bool { return paths.Within(closed, b.Path) || paths.Within(b.Path, closed) }
	if isBelow(closed, covered) && !slices.ContainsFunc(binds, shown) {
		return append(binds, bind{Path: closed, Empty: true})
	}
	return binds
}

// bindsBelow lists the rules' files that lie below the covered folders, less those that another shows already.
func bindsBelow(covered []string, rules pathRules) (binds []bind) {
	var below []bind
	for _, rule := range rules {
		for _, path := range []string{rule.path, rule.alias} {
			if isBelow(path, covered) && rule.origin != fromProtect {
				inode := inodeOf(rule.info)
				below = append(below, bind{Source: rule.path, Path: path, Dev: inode.Dev, Ino: inode.Ino, Writable: rule.changes()})
			}
		}
	}
	slices.SortStableFunc(below, func(a, b bind) int { return cmp.Compare(len(a.Path), len(b.Path)) })
	for _, next := range below {
		shown := slices.ContainsFunc(binds, func(b bind) bool {
			return paths.Within(next.Path, b.Path) && (b.Writable || !next.Writable)
		})
		if !shown {
			binds = append(binds, next)
		}
	}
	return binds
}

func isBelow(path string, dirs []string) bool {
	return paths.Within(path, dirs...) && !slices.Contains(dirs, path)
}

func existsWithoutLinks(path string) bool {
	resolved, err := filepath.EvalSymlinks(path)
	return err == nil && resolved == path
}
