package checkpoint

import (
	"slices"

	"golang.org/x/sys/unix"

	"wardgate/conclave/inotify"
)

const (
	writeEvents  = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB
	folderEvents = writeEvents | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVED_FROM | unix.IN_MOVED_TO |
		unix.IN_ONLYDIR | unix.IN_EXCL_UNLINK
)

// watcher turns the events of one inotify instance into marks on nodes. It has no goroutine: the kernel queues an
// event before the write returns, so reading them just before a scan is enough.
type watcher struct {
	instance *inotify.Instance
	nodes    map[int32][]*node // by watch descriptor, which the names of one inode share
}

func newWatcher() *watcher { return &watcher{instance: inotify.New(), nodes: map[int32][]*node{}} }

func (w *watcher) close() { w.instance.Close() }

func (w *watcher) count() int { return len(w.nodes) }

// addFolder watches n, which is open as fd. It reports whether every change in it will give an event.
func (w *watcher) addFolder(n *node, fd int) bool {
	return w.add(n, descriptorPath(fd), folderEvents) && !inotify.IsRemote(fd)
}

// addFile watches n, which lies in dir. A folder's watch misses a write through another name of the file, so
// this one tells of new names and, for a file that has some, of writes.
func (w *watcher) addFile(n *node, dir int, linked bool) bool {
	events := uint32(unix.IN_ATTRIB)
	if linked {
		events = writeEvents
	}
	return w.add(n, descriptorPath(dir)+"/"+n.name, events|unix.IN_DONT_FOLLOW|unix.IN_MASK_ADD)
}

func (w *watcher) add(n *node, path string, events uint32) bool {
	watch, err := w.instance.Add(path, events)
	if err == nil && watch != n.watch {
		w.remove(n)
		n.watch = watch
		w.nodes[watch] = append(w.nodes[watch], n)
	}
	return err == nil
}

func (w *watcher) remove(n *node) {
	if n.watch == 0 {
		return
	}
	w.nodes[n.watch] = slices.DeleteFunc(w.nodes[n.watch], func(other *node) bool { return other == n })
	if len(w.nodes[n.watch]) == 0 {
		delete(w.nodes, n.watch)
		w.instance.Remove(n.watch)
	}
	n.watch = 0
}

// markChanged marks what has had an event, and reports whether none was lost.
func (w *watcher) markChanged() (complete bool) {
	complete = true
	for event := range w.instance.Events() {
		if event.Mask&(unix.IN_Q_OVERFLOW|unix.IN_UNMOUNT) != 0 {
			complete = false
		}
		how := look
		if event.Mask&unix.IN_MODIFY != 0 {
			how |= reread
		}
		if event.Mask&(unix.IN_CREATE|unix.IN_MOVED_TO) != 0 {
			how |= reread | walk
		}
		for _, n := range w.nodes[event.Watch] {
			if event.Name != "" {
				n.mark(event.Name, how)
			} else {
				n.parent.mark(n.name, how)
			}
			if event.Mask&unix.IN_IGNORED != 0 {
				n.watch = 0
			}
		}
		if event.Mask&unix.IN_IGNORED != 0 {
			delete(w.nodes, event.Watch)
		}
	}
	return complete
}
