package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const noFollow = unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC

func statAt(dir int, name string) (*entry, error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return nil, err
	}
	return newEntry(&stat), nil
}

func statOpen(fd int) (*entry, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return nil, err
	}
	return newEntry(&stat), nil
}

// locksOut reports whether e belongs to the commands' user, and denies that user some of the owner's rights.
// A command can hide a hook in such a folder, and undo has to write in read-only ones.
func (t *tree) locksOut(e *entry, rights uint32) bool {
	overrides := t.store.uid == 0 && t.store.NoSandbox
	return !overrides && e.UID == t.store.uid && e.Mode&rights != rights
}

// folder is an open folder.
type folder struct {
	fd     int
	locked *entry // if its mode was widened, and is to be set back
}

// openFolder opens a name in dir, whose stat is e, with at least these of the owner's rights.
func (t *tree) openFolder(dir int, name string, e *entry, rights uint32) (folder, error) {
	var f folder
	if t.locksOut(e, rights) && chmodAt(dir, name, e.permissions()|rights) == nil {
		f.locked = e
	}
	var err error
	f.fd, err = unix.Openat(dir, name, unix.O_RDONLY|unix.O_DIRECTORY|noFollow, 0)
	if err == nil && dir == unix.AT_FDCWD { // the path of a root has more than one element that could be a link
		if opened, _ := statOpen(f.fd); opened == nil || opened.Inode != e.Inode {
			f.close()
			return folder{}, unix.ESTALE
		}
	}
	return f, err
}

func (f folder) close() {
	if f.locked != nil {
		_ = unix.Fchmod(f.fd, f.locked.permissions()) // it has just been changed the other way
	}
	unix.Close(f.fd)
}

func (f folder) names() ([]string, error) {
	var names []string
	var buffer [8 << 10]byte
	for {
		n, err := unix.ReadDirent(f.fd, buffer[:])
		if err != nil || n == 0 {
			return names, err
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
}

// file is an open file. It spares a scan the cost of an os.File, which registers with the poller.
type file int

func (f file) Read(p []byte) (int, error) {
	n, err := unix.Read(int(f), p)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return max(n, 0), err
}

func (f file) close() { unix.Close(int(f)) }

// openFile opens a name in dir for reading. Its stat is e.
func (t *tree) openFile(dir int, name string, e *entry) (file, error) {
	if t.locksOut(e, unix.S_IRUSR) && chmodAt(dir, name, e.permissions()|unix.S_IRUSR) == nil {
		defer chmodAt(dir, name, e.permissions()) //nolint:errcheck // it has just been changed the other way
	}
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|noFollow, 0)
	return file(fd), err
}

// statRoot refuses a root that is no folder, or whose path has come to pass through a link.
func (t *tree) statRoot() (*entry, error) {
	e, err := statAt(unix.AT_FDCWD, t.root)
	if err != nil {
		return nil, &os.PathError{Op: "stat", Path: t.root, Err: err}
	}
	if known := t.top.entry; e.isDir() && known != nil && known.Inode == e.Inode {
		return e, nil
	}
	if resolved, _ := filepath.EvalSymlinks(t.root); !e.isDir() || resolved != t.root {
		return nil, fmt.Errorf("the root %s was replaced", t.root)
	}
	return e, nil
}

// inFolderOf calls f with the folder that holds a path, open for changes, and the path's last element.
// With create, it makes the folders that are missing.
func (t *tree) inFolderOf(path string, create bool, f func(dir int, name string) error) error {
	if _, err := t.statRoot(); err != nil {
		return err
	}
	dir, name := unix.AT_FDCWD, t.root
	if path == "." {
		return f(dir, name)
	}
	elements := strings.Split(path, "/")
	for i, next := range elements {
		e, err := statAt(dir, name)
		if errors.Is(err, unix.ENOENT) && create && unix.Mkdirat(dir, name, 0o777) == nil {
			e, err = statAt(dir, name)
		}
		if err != nil {
			return err
		}
		rights := uint32(unix.S_IRUSR | unix.S_IXUSR)
		if i == len(elements)-1 {
			rights = unix.S_IRWXU
		}
		opened, err := t.openFolder(dir, name, e, rights)
		if err != nil {
			return err
		}
		defer opened.close()
		dir, name = opened.fd, next
	}
	return f(dir, name)
}
