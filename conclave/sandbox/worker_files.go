package sandbox

import (
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Open is os.OpenFile under the worker's rights.
func (w *Worker) Open(path string, flag int, perm fs.FileMode) (*os.File, error) {
	req := request{Kind: askOpen, Path: path, Flag: flag, Perm: perm}
	if w.process.guest != nil {
		file, err := w.openInGuest(req)
		return file, pathError("open", path, err)
	}
	r, err := w.ask(req)
	if err != nil {
		return nil, pathError("open", path, err)
	}
	return r.files[0], nil
}

// ReadDir is os.ReadDir under the worker's rights. The entries know only their name and type.
func (w *Worker) ReadDir(path string) ([]fs.DirEntry, error) {
	r, err := w.ask(request{Kind: askReadDir, Path: path})
	entries := make([]fs.DirEntry, len(r.Entries))
	for i, e := range r.Entries {
		entries[i] = fs.FileInfoToDirEntry(e)
	}
	return entries, pathError("open", path, err)
}

// Stat is os.Stat under the worker's rights. The result's Sys is an [*Inode].
func (w *Worker) Stat(path string) (fs.FileInfo, error) { return w.stat(askStat, path) }

// Lstat is os.Lstat under the worker's rights. The result's Sys is an [*Inode].
func (w *Worker) Lstat(path string) (fs.FileInfo, error) { return w.stat(askLstat, path) }

func (w *Worker) stat(kind requestKind, path string) (fs.FileInfo, error) {
	r, err := w.ask(request{Kind: kind, Path: path})
	if err != nil {
		return nil, pathError("stat", path, err)
	}
	return r.Entries[0], nil
}

// Access is access(2) as the worker's user, with a mode such as unix.R_OK. It knows nothing of Landlock.
func (w *Worker) Access(path string, mode uint32) error {
	_, err := w.ask(request{Kind: askAccess, Path: path, Flag: int(mode)})
	return pathError("access", path, err)
}

// Resolve is filepath.EvalSymlinks under the worker's rights.
func (w *Worker) Resolve(path string) (string, error) {
	r, err := w.ask(request{Kind: askResolve, Path: path})
	return r.Path, pathError("resolve", path, err)
}

// Inode is what stat(2) gives beyond an fs.FileInfo.
type Inode struct {
	Dev, Ino  uint64
	UID, GID  uint32
	Accessed  time.Time
	Changed   time.Time
	Allocated int64 // this name's share of the bytes on disk
}

// entry is an fs.FileInfo that gob can encode.
type entry struct {
	Base     string
	Bits     fs.FileMode
	Bytes    int64
	Modified time.Time
	Inode    *Inode
}

func (e entry) Name() string       { return e.Base }
func (e entry) Size() int64        { return e.Bytes }
func (e entry) Mode() fs.FileMode  { return e.Bits }
func (e entry) ModTime() time.Time { return e.Modified }
func (e entry) IsDir() bool        { return e.Bits.IsDir() }
func (e entry) Sys() any           { return e.Inode }

// statEntry runs in the worker.
func statEntry(path string, follow bool) (entry, error) {
	stat := os.Lstat
	if follow {
		stat = os.Stat
	}
	info, err := stat(path)
	if err != nil {
		return entry{}, err
	}
	return entry{
		Base:     info.Name(),
		Bits:     info.Mode(),
		Bytes:    info.Size(),
		Modified: info.ModTime(),
		Inode:    inodeOf(info),
	}, nil
}

// pollable replaces a file with one that a deadline can interrupt.
func pollable(file *os.File) (*os.File, error) {
	defer file.Close()
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("fcntl", err)
	}
	_ = unix.SetNonblock(fd, true) // cannot fail on a new descriptor
	return os.NewFile(uintptr(fd), file.Name()), nil
}
