package files

import (
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

func openUnnamed(root *os.Root, dir string, mode fs.FileMode) (*os.File, error) {
	return root.OpenFile(dir, os.O_RDWR|unix.O_TMPFILE, mode)
}

// linkUnnamed gives a file from openUnnamed a name in dir. It fails if the name is taken.
func linkUnnamed(file, dir *os.File, name string) error {
	path := "/proc/self/fd/" + strconv.Itoa(int(file.Fd()))
	return unix.Linkat(unix.AT_FDCWD, path, int(dir.Fd()), name, unix.AT_SYMLINK_FOLLOW)
}
