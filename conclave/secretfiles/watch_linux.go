package secretfiles

import (
	"bytes"
	"encoding/binary"
	"maps"
	"os"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

const events = unix.IN_CREATE | unix.IN_CLOSE_WRITE | unix.IN_MOVED_TO | unix.IN_MOVED_FROM | unix.IN_DELETE |
	unix.IN_MOVE_SELF | unix.IN_ONLYDIR

// watcher is one inotify instance. It has no goroutine: events are read just before they matter,
// so a file that was written before some output is always known before that output is scanned.
type watcher struct {
	mu      sync.Mutex        // guards the rest
	fd      int               // negative if there is no instance
	folders map[int][]*folder // by watch descriptor; a folder may lie under several roots
	pending map[*tree]map[*folder]bool
	buffer  [16 << 10]byte
}

func newWatcher() *watcher {
	fd, _ := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC) // -1 after an error, and then every folder is polled
	return &watcher{fd: fd, folders: map[int][]*folder{}, pending: map[*tree]map[*folder]bool{}}
}

func (w *watcher) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = unix.Close(w.fd) // fails if there is no instance
	w.fd = -1
}

// add watches dir, which is f as it is open now. It reports whether every change will give an event.
func (w *watcher) add(f *folder, dir *os.File) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	watch, err := unix.InotifyAddWatch(w.fd, "/proc/self/fd/"+strconv.Itoa(int(dir.Fd())), events)
	if err != nil {
		return false
	}
	if watch != f.watch {
		w.release(f)
		f.watch = watch
		w.folders[watch] = append(w.folders[watch], f)
	}
	return !isRemote(dir)
}

// isRemote tells whether dir can be changed without this kernel's knowledge.
func isRemote(dir *os.File) bool {
	var stat unix.Statfs_t
	if err := unix.Fstatfs(int(dir.Fd()), &stat); err != nil {
		return true
	}
	switch uint32(stat.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC, unix.V9FS_MAGIC,
		unix.CEPH_SUPER_MAGIC:
		return true
	}
	return false
}

func (w *watcher) remove(f *folder) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.release(f)
}

func (w *watcher) release(f *folder) {
	if f.watch == 0 {
		return
	}
	w.folders[f.watch] = slices.DeleteFunc(w.folders[f.watch], func(other *folder) bool { return other == f })
	if len(w.folders[f.watch]) == 0 {
		delete(w.folders, f.watch)
		_, _ = unix.InotifyRmWatch(w.fd, uint32(f.watch)) // fails if the folder is gone
	}
	f.watch = 0
}

// readEvents notes which folders have to be listed again.
func (w *watcher) readEvents() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for {
		n, err := unix.Read(w.fd, w.buffer[:])
		if err != nil {
			return // EAGAIN: there are no more
		}
		// Each event is a struct inotify_event: wd, mask, cookie, len, and a name of len bytes.
		for rest := w.buffer[:n]; len(rest) > 0; {
			watch := int32(binary.NativeEndian.Uint32(rest))
			mask := binary.NativeEndian.Uint32(rest[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			w.note(int(watch), mask, string(bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00")))
			rest = rest[end:]
		}
	}
}

func (w *watcher) note(watch int, mask uint32, name string) {
	folders := w.folders[watch]
	if mask&unix.IN_Q_OVERFLOW != 0 {
		folders = slices.Concat(slices.Collect(maps.Values(w.folders))...)
	}
	for _, f := range folders {
		// An event without a name is about the folder itself.
		if name == "" || mask&unix.IN_ISDIR != 0 || kindOf(f.path, name) != ordinary {
			if w.pending[f.tree] == nil {
				w.pending[f.tree] = map[*folder]bool{}
			}
			w.pending[f.tree][f] = true
		}
	}
}

// changed returns the folders of t that have had an event since the last call.
func (w *watcher) changed(t *tree) []*folder {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer delete(w.pending, t)
	return slices.Collect(maps.Keys(w.pending[t]))
}
