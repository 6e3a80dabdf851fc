package secretfiles

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"wardgate/conclave/inotify"
)

const events = unix.IN_CREATE | unix.IN_CLOSE_WRITE | unix.IN_MOVED_TO | unix.IN_MOVED_FROM | unix.IN_DELETE |
	unix.IN_MOVE_SELF | unix.IN_ONLYDIR

// watcher is one inotify instance. It has no goroutine: events are read just before they matter,
// so a file that was written before some output is always known before that output is scanned.
type watcher struct {
	mu       sync.Mutex          // guards the rest
	instance *inotify.Instance   // if the kernel gave none, every folder is polled
	folders  map[int32][]*folder // by watch descriptor; a folder may lie under several roots
	pending  map[*tree]map[*folder]bool
}

func newWatcher() *watcher {
	return &watcher{instance: inotify.New(), folders: map[int32][]*folder{}, pending: map[*tree]map[*folder]bool{}}
}

func (w *watcher) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.instance.Close()
}

// add watches dir, which is f as it is open now. It reports whether every change will give an event.
func (w *watcher) add(f *folder, dir *os.File) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	watch, err := w.instance.Add("/proc/self/fd/"+strconv.Itoa(int(dir.Fd())), events)
	if err != nil {
		return false
	}
	if watch != f.watch {
		w.release(f)
		f.watch = watch
		w.folders[watch] = append(w.folders[watch], f)
	}
	return !inotify.IsRemote(int(dir.Fd()))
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
		w.instance.Remove(f.watch)
	}
	f.watch = 0
}

// readEvents notes which folders have to be listed again.
func (w *watcher) readEvents() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for event := range w.instance.Events() {
		w.note(event.Watch, event.Mask, event.Name)
	}
}

func (w *watcher) note(watch int32, mask uint32, name string) {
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
