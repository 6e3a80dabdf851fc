package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// ErrInUse means that a broker is running on the state directory.
var ErrInUse = errors.New("in use by a running broker")

// lockDir makes the state directory private, and locks it until Close or the death of the process.
func (s *Store) lockDir(offline bool) (err error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return fmt.Errorf("state directory: %w", err)
	}
	// A mounted volume may belong to another user. The files in it are private in any case.
	if err := os.Chmod(s.dir, 0o700); err != nil && !errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("state directory: %w", err)
	}
	if s.startLock, err = flock(filepath.Join(s.dir, "start.lock"), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("state directory %s: %w", s.dir, err)
	}
	if !offline {
		defer s.startLock.Close()
	}
	s.dirLock, err = flock(filepath.Join(s.dir, "broker.lock"), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = fmt.Errorf("%w; each broker needs its own server.state_dir", ErrInUse)
	}
	if err != nil {
		return fmt.Errorf("state directory %s: %w", s.dir, err)
	}
	return nil
}

// flock locks a file, which it creates if need be. NFS locks only a file that is open for writing.
func flock(name string, how int) (*os.File, error) {
	file, err := os.OpenFile(name, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), how); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// ReplaceFile writes a file of mode 0600 so that a crash leaves the old content or the new.
func ReplaceFile(path string, content []byte) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	file, err := os.CreateTemp(dir.Name(), ".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err := errors.Join(err, keepOwner(file, dir), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return dir.Sync()
}

// keepOwner gives a file that root makes to the owner of its directory, who runs the broker.
func keepOwner(file, dir *os.File) error {
	info, err := dir.Stat()
	if err != nil || os.Geteuid() != 0 {
		return err
	}
	if owner := info.Sys().(*syscall.Stat_t); owner.Uid != 0 {
		return file.Chown(int(owner.Uid), int(owner.Gid))
	}
	return nil
}
