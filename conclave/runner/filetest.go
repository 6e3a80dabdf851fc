package runner

import (
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"wardgate/conclave/sandbox"
	"wardgate/policy"
	"wardgate/shell"
)

// inspect is stat for test, to which /dev/fd/N is the shell's own descriptor.
func (s *interpreter) inspect(name string) (fs.FileInfo, error) {
	fd, isDevice := shell.DeviceDescriptor(name)
	switch f := s.files.get(fd); {
	case !isDevice:
		return s.stat(name, (*sandbox.Worker).Stat)
	case f == nil:
		return nil, nil //nolint:nilnil // as from stat
	case f.File == nil:
		return os.Stat(os.DevNull)
	default:
		return f.Stat()
	}
}

func inodeOf(info fs.FileInfo) *sandbox.Inode {
	if inode, ok := info.Sys().(*sandbox.Inode); ok {
		return inode
	}
	return &sandbox.Inode{}
}

var modeTests = map[byte]fs.FileMode{
	'd': fs.ModeDir,
	'p': fs.ModeNamedPipe,
	'S': fs.ModeSocket,
	'c': fs.ModeCharDevice,
	'u': fs.ModeSetuid,
	'g': fs.ModeSetgid,
	'k': fs.ModeSticky,
}

func (s *interpreter) testFile(letter byte, name string) (bool, error) {
	if letter == 'h' || letter == 'L' {
		info, err := s.stat(name, (*sandbox.Worker).Lstat)
		return info != nil && info.Mode()&fs.ModeSymlink != 0, err
	}
	info, err := s.inspect(name)
	if info == nil {
		return false, err
	}
	uid, gid := s.user()
	switch letter {
	case 'a', 'e':
		return true, nil
	case 'f':
		return info.Mode().IsRegular(), nil
	case 'b':
		return info.Mode().Type() == fs.ModeDevice, nil
	case 's':
		return info.Size() > 0, nil
	case 'O':
		return inodeOf(info).UID == uid, nil
	case 'G':
		return inodeOf(info).GID == gid, nil
	case 'N':
		return info.ModTime().After(inodeOf(info).Accessed), nil
	case 'r', 'w', 'x':
		return s.mayAccess(name, []uint32{unix.R_OK, unix.W_OK, unix.X_OK}[strings.IndexByte("rwx", letter)])
	}
	return info.Mode()&modeTests[letter] != 0, nil
}

func (s *interpreter) mayAccess(name string, mode uint32) (bool, error) {
	if _, isDevice := shell.DeviceDescriptor(name); isDevice {
		return mode != unix.X_OK, nil
	}
	w, err := s.leases.get(policy.Rights{Write: mode == unix.W_OK})
	if err != nil {
		return false, err
	}
	err = w.Access(s.dir.join(name), mode)
	if _, denied := fileProblem(err); denied {
		return false, nil
	}
	return err == nil, err
}

// compareFiles is -nt, -ot and -ef.
func (s *interpreter) compareFiles(x, op, y string) (bool, error) {
	if op == "-ot" {
		x, y = y, x
	}
	a, err := s.inspect(x)
	if a == nil {
		return false, err
	}
	b, err := s.inspect(y)
	switch {
	case b == nil:
		return op != "-ef", err
	case op == "-ef":
		return inodeOf(a).Dev == inodeOf(b).Dev && inodeOf(a).Ino == inodeOf(b).Ino, nil
	}
	return a.ModTime().After(b.ModTime()), nil
}
