package sandbox

import (
	"cmp"
	"os"
	"slices"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"wardgate/policy/paths"
)

// newView runs in the daemon. It decides what a worker with these opened rules sees of its machine.
func newView(p profile, rules pathRules, rights Rights, tmp string) *view {
	v := &view{HostNetwork: rights.Network, Shm: isRealDir(shmDir) && !rights.hasRoot(shmDir)}
	var covered []string
	if !rights.hasRoot(tmpDir) {
		v.Tmp = tmp
		covered = append(covered, tmpDir)
	}
	if v.Shm {
		covered = append(covered, shmDir)
	}
	v.Binds = bindsBelow(covered, rules)
	shown := func(b bind) bool { return paths.Within(rights.Closed, b.Path) || paths.Within(b.Path, rights.Closed) }
	if isBelow(rights.Closed, covered) && !slices.ContainsFunc(v.Binds, shown) {
		v.Binds = append(v.Binds, bind{Path: rights.Closed, Empty: true})
	}
	if !rights.ReadOnly {
		v.Protect = rights.Protect
	}

	own := func(path string, access uint64) {
		v.Rules = append(v.Rules, ownRule{Path: path, Rights: access & p.handled().HandledAccessFS})
	}
	own("/proc", readRights)
	own("/dev/pts", deviceRights|ll.AccessFSReadDir)
	if v.Shm && rights.ReadOnly {
		own(shmDir, readRights)
	} else if v.Shm {
		own(shmDir, writeRights|socketRight(p, shmDir, rules))
	}
	if v.Tmp != "" {
		own(tmpDir, readRights|socketRight(p, tmpDir, rules))
	}
	return v
}

// socketRight lets a worker reach the sockets that the agent's other workers have made in a covered folder.
// It is withheld where a root lies there, which may hold a socket of the host's.
func socketRight(p profile, covered string, rules pathRules) uint64 {
	holdsRoot := slices.ContainsFunc(rules, func(r pathRule) bool {
		return r.origin != fromHomes && r.origin != fromSystem && paths.Within(r.path, covered)
	})
	if holdsRoot || !p.loopback {
		return 0
	}
	return ll.AccessFSResolveUnix
}

// bindsBelow lists the rules' files that lie below the covered folders, less those that another shows already.
func bindsBelow(covered []string, rules pathRules) (binds []bind) {
	below := slices.DeleteFunc(slices.Clone(rules), func(r pathRule) bool { return !isBelow(r.path, covered) })
	slices.SortStableFunc(below, func(a, b pathRule) int {
		return cmp.Or(cmp.Compare(len(a.path), len(b.path)), cmp.Compare(b.access, a.access))
	})
	for _, rule := range below {
		writable := rule.access == writeAccess
		shown := slices.ContainsFunc(binds, func(b bind) bool {
			return paths.Within(rule.path, b.Path) && (b.Writable || !writable)
		})
		if !shown {
			inode := inodeOf(rule.info)
			binds = append(binds, bind{Path: rule.path, Dev: inode.Dev, Ino: inode.Ino, Writable: writable})
		}
	}
	return binds
}

func isBelow(path string, dirs []string) bool {
	return paths.Within(path, dirs...) && !slices.Contains(dirs, path)
}

func isRealDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}
