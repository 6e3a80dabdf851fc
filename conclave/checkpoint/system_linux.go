package checkpoint

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

func punchHole(file *os.File, offset, size int64) error {
	return unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, size)
}

func makeFIFO(dir int, name string) error { return unix.Mkfifoat(dir, name, 0o600) }

func descriptorPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// chmodAt follows no link. fchmodat(2) can do that only since Linux 6.6.
func chmodAt(dir int, name string, mode uint32) error {
	fd, err := unix.Openat(dir, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		return unix.ELOOP
	}
	return unix.Chmod(descriptorPath(fd), mode)
}
