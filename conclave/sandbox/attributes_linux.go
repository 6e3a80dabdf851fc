package sandbox

import (
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"wardgate/policy/paths"
)

// Landlock does not cover a file's mode, owner, times or extended attributes. So seccomp notifies
// the keeper of each call that changes them. The keeper opens the file, checks where it lies, and changes
// it through that descriptor. The command's own call never runs, so it gains nothing by
// altering its arguments, or a link, after the check.

const (
	maxXattrName  = 256
	maxXattrValue = 64 << 10
)

type attribute int

const (
	fileMode attribute = iota
	fileOwner
	timesInSeconds
	timesInMicroseconds
	timesInNanoseconds
	xattrToSet
	xattrToRemove
)

// naming is how a call's first arguments name its file.
type naming int

const (
	byPath       naming = iota
	byLink              // a path whose last link is not followed
	byDescriptor        // an open file
	byFolder            // a folder's descriptor, and a path from there
)

// An attributeCall is a system call that changes an attribute.
type attributeCall struct {
	number    uint32
	attribute attribute
	naming    naming
	flagsArg  uint32 // the place of its AT_ flags, or 0 if it has none
}

// valueArg is the place of the first argument after those that name the file.
func (c attributeCall) valueArg() uint32 {
	if c.naming == byFolder {
		return 2
	}
	return 1
}

func attributeCalls() []attributeCall {
	return append(legacyAttributeCalls(), []attributeCall{
		{unix.SYS_FCHMOD, fileMode, byDescriptor, 0},
		{unix.SYS_FCHMODAT, fileMode, byFolder, 0},
		{unix.SYS_FCHMODAT2, fileMode, byFolder, 3},
		{unix.SYS_FCHOWN, fileOwner, byDescriptor, 0},
		{unix.SYS_FCHOWNAT, fileOwner, byFolder, 4},
		{unix.SYS_UTIMENSAT, timesInNanoseconds, byFolder, 3},
		{unix.SYS_SETXATTR, xattrToSet, byPath, 0},
		{unix.SYS_LSETXATTR, xattrToSet, byLink, 0},
		{unix.SYS_FSETXATTR, xattrToSet, byDescriptor, 0},
		{unix.SYS_REMOVEXATTR, xattrToRemove, byPath, 0},
		{unix.SYS_LREMOVEXATTR, xattrToRemove, byLink, 0},
		{unix.SYS_FREMOVEXATTR, xattrToRemove, byDescriptor, 0},
	}...)
}

// perform makes the target's change if the file lies in one of the writable folders.
func (c attributeCall) perform(from target, args [6]uint64, writable []string) error {
	fd, err := c.open(from, args)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	opened := descriptorPath(fd)
	real, err := os.Readlink(opened)
	if err != nil {
		return err
	}
	if real == os.DevNull && c.attribute == timesInNanoseconds {
		return nil // scripts run `touch $LOG` with LOG=/dev/null
	}
	if !paths.Within(real, writable...) {
		return unix.EPERM
	}
	return c.attribute.change(opened, from, args[c.valueArg():])
}

// open finds the file that the arguments name.
func (c attributeCall) open(from target, args [6]uint64) (int, error) {
	dir := unix.AT_FDCWD
	pathArg := args[c.valueArg()-1]
	if c.naming == byDescriptor || c.naming == byFolder {
		dir = int(int32(args[0]))
	}
	if c.naming == byDescriptor || c.naming == byFolder && pathArg == 0 { // the second is futimens
		return from.descriptor(dir)
	}
	flags := 0
	if c.flagsArg != 0 {
		flags = int(int32(args[c.flagsArg]))
	}
	path, err := from.text(pathArg, unix.PathMax)
	switch {
	case err != nil:
		return 0, err
	case flags&^(unix.AT_EMPTY_PATH|unix.AT_SYMLINK_NOFOLLOW) != 0:
		return 0, unix.EINVAL
	case path == "" && flags&unix.AT_EMPTY_PATH != 0:
		return from.descriptor(dir)
	}
	// The C library names a descriptor as /proc/self/fd/N, where "self" would now be the keeper.
	number, inProc := strings.CutPrefix(path, "/proc/self/fd/")
	if own, err := strconv.Atoi(number); inProc && err == nil {
		return from.descriptor(own)
	}
	return from.path(dir, path, c.naming != byLink && flags&unix.AT_SYMLINK_NOFOLLOW == 0)
}

func (a attribute) change(path string, from target, values []uint64) error {
	switch a {
	case fileMode:
		return unix.Chmod(path, uint32(values[0]))
	case fileOwner:
		return unix.Chown(path, int(int32(values[0])), int(int32(values[1])))
	case xattrToSet, xattrToRemove:
		return a.changeXattr(path, from, values)
	}
	times, err := a.times(from, values[0])
	if err != nil {
		return err
	}
	return unix.UtimesNano(path, times)
}

// times reads the times of access and of change. With no address there are none, which means now.
func (a attribute) times(from target, address uint64) ([]unix.Timespec, error) {
	if address == 0 {
		return nil, nil
	}
	var words [4]int64
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(&words)), unsafe.Sizeof(words))
	if a == timesInSeconds {
		err := from.read(bytes[:len(bytes)/2], address)
		return []unix.Timespec{{Sec: words[0]}, {Sec: words[1]}}, err
	}
	err := from.read(bytes, address)
	if a == timesInMicroseconds {
		words[1], words[3] = words[1]*1000, words[3]*1000
	}
	return []unix.Timespec{{Sec: words[0], Nsec: words[1]}, {Sec: words[2], Nsec: words[3]}}, err
}

func (a attribute) changeXattr(path string, from target, values []uint64) error {
	name, err := from.text(values[0], maxXattrName)
	if err != nil {
		return err
	}
	if a == xattrToRemove {
		return unix.Removexattr(path, name)
	}
	if values[2] > maxXattrValue {
		return unix.E2BIG
	}
	value := make([]byte, values[2])
	if err := from.read(value, values[1]); err != nil {
		return err
	}
	return unix.Setxattr(path, name, value, int(int32(values[3])))
}
