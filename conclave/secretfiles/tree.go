package secretfiles

import (
	"cmp"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"wardgate/policy/paths"
)

const (
	// maxPolled is how many folders without a watch one action looks at. They take turns.
	maxPolled = 1000
	// clockStep is the coarsest step of a file system's times. What changed less than this before
	// it was read may change again and keep its time.
	clockStep = 2 * time.Second
)

// tree is what is known of one root.
type tree struct {
	path    string
	watcher *watcher
	log     *slog.Logger

	mu        sync.Mutex // guards the rest, and is taken before the watcher's
	top       *folder
	folders   int
	unwatched []*folder // in the order in which they are polled
	files     map[string]*file
	warned    bool

	// A value stays after it has left its file, since a copy or a diff may still show it.
	values  map[string]bool
	keys    map[string][]string // by their joined lines
	size    int                 // of values and keys
	version int                 // counts the changes to them
}

type folder struct {
	tree    *tree
	path    string // from the root
	stamp   stamp
	watch   int32 // the watch descriptor, or 0; the watcher's lock guards it
	polled  bool
	removed bool
	folders map[string]*folder
	files   []string // the paths of its secret files
}

type file struct {
	kind    kind
	stamp   stamp
	content content
}

// stamp is how a file or a folder looked when it was read.
type stamp struct {
	info  fs.FileInfo // nil if it could not be read
	taken time.Time
}

func (s stamp) holds(path string) bool {
	now, err := os.Stat(path)
	if err != nil || s.info == nil {
		return err != nil && s.info == nil
	}
	return os.SameFile(now, s.info) && now.Size() == s.info.Size() && now.ModTime().Equal(s.info.ModTime()) &&
		s.taken.Sub(now.ModTime()).Abs() > clockStep
}

func newTree(path string, w *watcher, log *slog.Logger) *tree {
	t := &tree{
		path:    path,
		watcher: w,
		log:     log,
		files:   map[string]*file{},
		values:  map[string]bool{},
		keys:    map[string][]string{},
	}
	t.top = t.newFolder(".")
	return t
}

func (t *tree) newFolder(path string) *folder {
	t.folders++
	return &folder{tree: t, path: path}
}

// update reads again what the watcher has reported, and with poll what it cannot report. It returns the version.
func (t *tree) update(poll bool) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	folders := t.watcher.changed(t)
	var files []string
	if poll {
		folders = append(folders, t.pollFolders()...)
		for path, f := range t.files {
			if !f.stamp.holds(filepath.Join(t.path, path)) {
				files = append(files, path)
			}
		}
	}
	if len(folders)+len(files) == 0 {
		return t.version
	}
	root, err := paths.OpenRoot(t.path)
	if err != nil {
		t.top.stamp = stamp{} // so that the next poll tries again
		return t.version
	}
	defer root.Close()
	for _, path := range files {
		t.read(root, path)
	}
	for ; len(folders) > 0; folders = folders[1:] { // breadth first
		if !folders[0].removed {
			folders = append(folders, t.list(root, folders[0])...)
		}
	}
	return t.version
}

// pollFolders returns the folders that may have changed without an event.
func (t *tree) pollFolders() (changed []*folder) {
	// Moving a folder above the root gives no event.
	if now, err := os.Lstat(t.path); err == nil && !os.SameFile(now, t.top.stamp.info) {
		return []*folder{t.top}
	}
	for range min(len(t.unwatched), maxPolled) {
		f := t.unwatched[0]
		t.unwatched = t.unwatched[1:]
		if f.removed {
			continue
		}
		t.unwatched = append(t.unwatched, f)
		if !f.stamp.holds(filepath.Join(t.path, f.path)) {
			changed = append(changed, f)
		}
	}
	return changed
}

// list reads a folder and its secret files, and returns the folders in it that are new.
func (t *tree) list(root *os.Root, f *folder) (added []*folder) {
	earlier := f.stamp.info
	entries := t.entries(root, f)
	if !os.SameFile(earlier, f.stamp.info) {
		t.empty(f)
	}
	goneFolders, goneFiles := f.folders, f.files
	f.folders, f.files = map[string]*folder{}, nil
	for _, entry := range entries {
		name := entry.Name()
		if !entry.IsDir() {
			t.addFile(root, f, name)
			continue
		}
		path := filepath.Join(f.path, name)
		if known := goneFolders[name]; known != nil {
			f.folders[name] = known
			delete(goneFolders, name)
		} else if !skipped(filepath.Join(t.path, path)) && t.within(t.folders < MaxFolders, "folders") {
			f.folders[name] = t.newFolder(path)
			added = append(added, f.folders[name])
		}
	}
	goneFiles = slices.DeleteFunc(goneFiles, func(path string) bool { return slices.Contains(f.files, path) })
	t.empty(&folder{folders: goneFolders, files: goneFiles})
	return added
}

// entries watches a folder and then lists it, so that no change falls between the two.
// A folder that cannot be read has no entries, and is polled.
func (t *tree) entries(root *os.Root, f *folder) (entries []fs.DirEntry) {
	f.stamp = stamp{taken: time.Now()}
	watched := false
	if dir, err := openFolder(root, f.path); err == nil {
		defer dir.Close()
		watched = t.watcher.add(f, dir)
		f.stamp.info, _ = dir.Stat()
		entries, _ = dir.ReadDir(-1) // after an error, those that were read
	}
	if !watched && !f.polled {
		f.polled = true
		t.unwatched = append(t.unwatched, f)
	}
	return entries
}

// openFolder returns a descriptor that is not tied to root, whose ReadDir would stat every entry.
func openFolder(root *os.Root, path string) (*os.File, error) {
	dir, err := root.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	fd, err := unix.FcntlInt(dir.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), dir.Name()), nil
}

// empty forgets all that is below f.
func (t *tree) empty(f *folder) {
	for _, path := range f.files {
		delete(t.files, path)
	}
	for _, below := range f.folders {
		t.empty(below)
		t.watcher.remove(below)
		below.removed = true
		t.folders--
	}
	f.folders, f.files = nil, nil
}

func (t *tree) addFile(root *os.Root, f *folder, name string) {
	k := kindOf(f.path, name)
	if k == ordinary {
		return
	}
	if k == publicKey {
		name = strings.TrimSuffix(name, filepath.Ext(name))
		k = cmp.Or(kindOf(f.path, name), privateKey)
	}
	path := filepath.Join(f.path, name)
	if t.files[path] == nil {
		if !t.within(len(t.files) < MaxFiles, "secret files") {
			return
		}
		t.files[path] = &file{kind: k}
	}
	f.files = append(f.files, path)
	t.read(root, path)
}

// read learns what a secret file holds. It follows a link only to a regular file inside the root.
func (t *tree) read(root *os.Root, path string) {
	f := t.files[path]
	f.stamp = stamp{taken: time.Now()}
	// os.Root follows no absolute link, so links are resolved first. It still holds if they change meanwhile.
	resolved, err := filepath.EvalSymlinks(filepath.Join(t.path, path))
	if err != nil {
		return
	}
	inside, _ := filepath.Rel(t.path, resolved) // both are absolute
	if info, err := root.Stat(inside); err != nil || !info.Mode().IsRegular() {
		return
	}
	opened, err := root.OpenFile(inside, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return
	}
	defer opened.Close()
	if f.stamp.info, err = opened.Stat(); err != nil || !f.stamp.info.Mode().IsRegular() {
		return
	}
	text, _ := io.ReadAll(io.LimitReader(opened, MaxFileSize)) // after an error, what was read
	f.content = parse(f.kind, string(text))
	if !t.learn(f.content) {
		t.forgetOldValues()
	}
}

// learn adds to the values, and reports whether there was room for all.
func (t *tree) learn(c content) (fits bool) {
	fits = true
	reserve := func(text string) bool {
		if t.size+len(text) > MaxValueBytes {
			fits = false
			return false
		}
		t.size += len(text)
		t.version++
		return true
	}
	for _, value := range c.values {
		if !t.values[value] && reserve(value) {
			t.values[strings.Clone(value)] = true // or the whole file would stay in memory
		}
	}
	for _, lines := range c.keys {
		if joined := strings.Join(lines, ""); t.keys[joined] == nil && reserve(joined) {
			t.keys[joined] = lines
		}
	}
	return fits
}

// forgetOldValues keeps only what the files hold now, those nearest to the root first.
func (t *tree) forgetOldValues() {
	clear(t.values)
	clear(t.keys)
	t.size = 0
	byDepth := func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") }
	for _, path := range slices.SortedFunc(maps.Keys(t.files), byDepth) {
		t.within(t.learn(t.files[path].content), "bytes of secrets")
	}
}

// within returns ok, and tells the operator the first time that it is false.
func (t *tree) within(ok bool, what string) bool {
	if !ok && !t.warned {
		t.warned = true
		t.log.Warn("a root has too many "+what+"; some of its secrets are masked only by their shape", "root", t.path)
	}
	return ok
}
