package sandbox

// Each worker has a mount namespace of its own, in which the agent's folders cover /tmp and /dev/shm.
//
// Landlock's rule for /tmp reaches all that is mounted below it. So a root that lies there is mounted
// read-only unless the worker may write it, and the folders that lead to it are a read-only tmpfs, which
// no command can rename. Commands can change /tmp meanwhile, so no link is followed on the way to a mount.

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"wardgate/policy/paths"
)

// enter gives the calling thread the mounts of a worker's view. The thread must end afterwards.
func (n *namespaces) enter(v *view) error {
	n.mounting.Lock()
	defer n.mounting.Unlock()
	if _, err := unshareMounts(); err != nil {
		return err
	}
	var m mounter
	defer m.close()
	covers := map[string]string{}
	if v.Tmp != "" {
		covers[tmpDir] = v.Tmp
	}
	if v.Shm {
		covers[shmDir] = n.shm
	}
	if v.Passwd != "" {
		m.attach(m.clone(m.open(v.Passwd), false), passwdFile)
	}
	// Each source is cloned before anything is covered.
	coverTrees := map[string]int{}
	for target, source := range covers {
		coverTrees[target] = m.clone(m.open(source), true)
	}
	trees := make([]int, len(v.Binds))
	for i, b := range v.Binds {
		trees[i] = m.treeOf(b)
	}
	for target, tree := range coverTrees {
		m.attach(tree, target)
	}
	for i, b := range v.Binds {
		m.place(trees[i], b.Path)
	}
	m.finish(v)
	return m.err
}

// unshareMounts gives the calling thread mounts of its own, and returns the umask that it had.
func unshareMounts() (umask int, err error) {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return 0, os.NewSyscallError("unshare", err)
	}
	return unix.Umask(0), nil // so that sandbox.user can pass the folders made here
}

// treeOf returns the detached mounts of a bind.
func (m *mounter) treeOf(b bind) int {
	if b.Empty {
		return m.newWays()
	}
	return m.clone(m.openChecked(b), b.Writable)
}

// finish makes the mounts that follow the binds.
func (m *mounter) finish(v *view) {
	if v.Adopt != "" {
		m.adopt(m.root + v.Adopt)
	}
	for _, ways := range m.ways {
		m.restrict(ways, unix.MOUNT_ATTR_RDONLY, 0)
	}
	for _, path := range v.Protect {
		m.attach(m.clone(m.open(m.root+path), false), m.root+path)
	}
}

// A mounter makes mounts until the first error, after which its methods do nothing.
type mounter struct {
	root   string // of a guest; empty where the mounts cover the host's own folders
	err    error
	opened []int
	placed []string // the paths of the binds
	tops   []string // where the tmpfs are that hold the folders leading to them
	ways   []int    // and those mounts
}

func (m *mounter) close() {
	for _, fd := range m.opened {
		unix.Close(fd)
	}
}

// do calls step unless an earlier one has failed.
func (m *mounter) do(what string, step func() error) {
	if m.err != nil {
		return
	}
	if err := step(); err != nil {
		m.err = fmt.Errorf("%s: %w", what, err)
	}
}

// keep is do for a step that returns a descriptor.
func (m *mounter) keep(what string, step func() (int, error)) (fd int) {
	m.do(what, func() (err error) {
		if fd, err = step(); err == nil {
			m.opened = append(m.opened, fd)
		}
		return err
	})
	return fd
}

func (m *mounter) open(path string) int {
	return m.keep("opening "+path, func() (int, error) {
		how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
		return unix.Openat2(unix.AT_FDCWD, path, &how)
	})
}

// openChecked opens the source of a bind, which must still be the file that the daemon checked.
func (m *mounter) openChecked(b bind) int {
	fd := m.keep("opening "+b.Source, func() (int, error) { return unix.Open(b.Source, unix.O_PATH|unix.O_CLOEXEC, 0) })
	m.do(b.Path, func() error {
		var stat unix.Stat_t
		if err := unix.Fstat(fd, &stat); err != nil || stat.Dev != b.Dev || stat.Ino != b.Ino {
			return errors.New("it was replaced while the worker started")
		}
		return nil
	})
	return fd
}

// clone returns a detached copy of the mounts at and below an open file.
func (m *mounter) clone(source int, writable bool) int {
	tree := m.keep("open_tree", func() (int, error) {
		return unix.OpenTree(source, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH|unix.AT_RECURSIVE)
	})
	attributes := uint64(unix.MOUNT_ATTR_NOSUID)
	if !writable {
		attributes |= unix.MOUNT_ATTR_RDONLY
	}
	m.restrict(tree, attributes, unix.AT_RECURSIVE)
	return tree
}

// restrict also keeps out the host's later mounts, which would lack the attributes.
func (m *mounter) restrict(tree int, attributes uint64, flags uint) {
	m.do("mount_setattr", func() error {
		set := unix.MountAttr{Attr_set: attributes, Propagation: unix.MS_PRIVATE}
		return unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|flags, &set)
	})
}

func (m *mounter) attach(tree int, path string) {
	target := m.open(path)
	m.do("mounting "+path, func() error {
		return unix.MoveMount(tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
	})
}

// place attaches a tree at a path below a covered folder or a guest's root, and makes the way there.
func (m *mounter) place(tree int, path string) {
	var stat unix.Stat_t
	m.do("fstat", func() error { return unix.Fstat(tree, &stat) })
	isDir := stat.Mode&unix.S_IFMT == unix.S_IFDIR
	covered := m.root
	for _, dir := range []string{m.root + tmpDir, m.root + shmDir} {
		if isBelow(path, []string{dir}) {
			covered = dir
		}
	}
	names := strings.Split(strings.TrimPrefix(path, covered+"/"), "/")
	at := covered
	for i, name := range names {
		at = filepath.Join(at, name)
		if paths.Within(at, m.placed...) {
			break // the rest of the way is the host's
		}
		last := i == len(names)-1
		m.makeMountPoint(at, isDir || !last)
		if i == 0 && !last && covered != m.root && !paths.Within(at, m.tops...) {
			m.attach(m.newWays(), at)
			m.tops = append(m.tops, at)
		}
	}
	m.attach(tree, path)
	m.placed = append(m.placed, path)
}

// makeMountPoint replaces a link, or a file that is in a folder's way, which only the agent can have left.
func (m *mounter) makeMountPoint(path string, isDir bool) {
	parent, name := m.open(filepath.Dir(path)), filepath.Base(path)
	m.do("making "+path, func() error {
		kind := uint32(unix.S_IFREG)
		if isDir {
			kind = unix.S_IFDIR
		}
		var stat unix.Stat_t
		if unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil && stat.Mode&unix.S_IFMT == kind {
			return nil
		}
		_ = unix.Unlinkat(parent, name, 0) // there is seldom one, and the next call reports one that stays
		if !isDir {
			return unix.Mknodat(parent, name, kind|0o600, 0)
		}
		return unix.Mkdirat(parent, name, 0o755)
	})
}

// newWays returns a detached tmpfs, which is made read-only once all is in place.
func (m *mounter) newWays() int {
	context := m.keep("fsopen", func() (int, error) { return unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC) })
	m.do("fsconfig", func() error {
		return errors.Join(unix.FsconfigSetString(context, "mode", "0755"), unix.FsconfigCreate(context))
	})
	ways := m.keep("fsmount", func() (int, error) { return unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, 0) })
	m.ways = append(m.ways, ways)
	return ways
}

// adopt covers a folder with copies of its files. Without root, the files of other users seem to belong
// to nobody, and ssh refuses to run with such a file among its settings.
func (m *mounter) adopt(dir string) {
	entries, _ := os.ReadDir(dir) // one that cannot be listed needs no copies
	copies := m.newWays()
	for _, entry := range entries {
		if text, err := os.ReadFile(dir + "/" + entry.Name()); err == nil {
			m.do("copying "+dir, func() error {
				return os.WriteFile(fmt.Sprintf("/proc/self/fd/%d/%s", copies, entry.Name()), text, 0o644)
			})
		}
	}
	m.attach(copies, dir)
}

// addOwnRules completes a ruleset, which the daemon made without sight of the machine's file systems.
func addOwnRules(ruleset *os.File, rules []ownRule) error {
	var m mounter
	defer m.close()
	for _, rule := range rules {
		beneath := ll.PathBeneathAttr{AllowedAccess: rule.Rights, ParentFd: m.open(rule.Path)}
		m.do("adding the Landlock rule for "+rule.Path, func() error {
			return ll.LandlockAddPathBeneathRule(int(ruleset.Fd()), &beneath, 0)
		})
	}
	return m.err
}
