package checkpoint

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// punchHole frees the whole blocks in a range. A struct fpunchhole_t is laid out as the start of an fstore_t.
func punchHole(file *os.File, offset, size int64) error {
	const block = 4096
	start := (offset + block - 1) / block * block
	end := (offset + size) / block * block
	if end <= start {
		return nil
	}
	return unix.FcntlFstore(file.Fd(), unix.F_PUNCHHOLE, &unix.Fstore_t{Offset: start, Length: end - start})
}

func makeFIFO(int, string) error { return errors.ErrUnsupported }

func chmodAt(dir int, name string, mode uint32) error {
	return unix.Fchmodat(dir, name, mode, unix.AT_SYMLINK_NOFOLLOW)
}

func restrictToRoot(string) error { return nil }

func (s *Store) takeCommandsIDs() error {
	if s.User != nil {
		return errors.New("checkpoints under sandbox.user need Linux")
	}
	return nil
}

// watcher watches nothing, so every scan is a full walk.
type watcher struct{}

func newWatcher() *watcher                     { return &watcher{} }
func (*watcher) close()                        {}
func (*watcher) addFolder(*node, int) bool     { return false }
func (*watcher) addFile(*node, int, bool) bool { return false }
func (*watcher) remove(*node)                  {}
func (*watcher) markChanged() bool             { return false }
func (*watcher) count() int                    { return 0 }
