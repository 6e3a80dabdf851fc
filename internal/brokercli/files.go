package brokercli

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// createPrivate writes a new file that only its owner can read, and fails if there is one already.
func createPrivate(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := fill(f, text); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// replaceFile changes a file in one step, so that a crash or a reload sees the old text or the new.
// It keeps the owner and the mode, and a symlink stays one.
func replaceFile(path, text string) error {
	path = realPath(path)
	old, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return createPrivate(path, text)
	} else if err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	owner := old.Sys().(*syscall.Stat_t)
	if err := cmp.Or(f.Chown(int(owner.Uid), int(owner.Gid)), f.Chmod(old.Mode().Perm()), fill(f, text)); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

// fill writes text to the disk and closes f.
func fill(f *os.File, text string) error {
	_, err := f.WriteString(text)
	return cmp.Or(err, f.Sync(), f.Close())
}

// lockFolderOf makes other editors of path wait until the returned file is closed.
// The lock is on the folder because the file itself gets replaced.
func lockFolderOf(path string) (*os.File, error) {
	dir, err := os.Open(filepath.Dir(realPath(path)))
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}
