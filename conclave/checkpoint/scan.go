package checkpoint

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"wardgate/policy/paths"
)

// The reasons, other than a lack of room, for which a file's content is not in the pack.
var (
	errPutOff     = errors.New("it is still being written")
	errUnreadable = errors.New("the commands' user cannot read it")
)

// scanner is one pass over the marked names, which brings the index up to date.
type scanner struct {
	*tree
	// brief is for a patrol. It reads only what decides about protected files, since the rest may change again.
	brief bool
}

// scan makes the index equal to the root, and notes each difference in t.before.
func (t *tree) scan(brief bool) error {
	if !t.watcher.markChanged() || t.unwatched {
		t.walkNext = true
	}
	t.pack.free, t.pack.allowed = -1, t.store.totalLeft(t.root)
	defer t.noteSize()
	if !brief {
		t.markUnsaved()
	}
	s := &scanner{tree: t, brief: brief}
	err := t.confined(func() error {
		for again := true; again; again = t.walkNext || t.coverTracked() {
			if err := s.visitRoot(); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		t.walkNext = true
	}
	return err
}

// markUnsaved marks the files that can be saved by now.
func (t *tree) markUnsaved() {
	for n, why := range t.unsaved {
		if errors.Is(why, errPutOff) || t.pack.room(n.entry.Size) == nil {
			n.parent.mark(n.name, reread)
		}
	}
	if t.crowded && t.files < MaxFiles-MaxFiles/10 {
		t.crowded, t.walkNext = false, true
	}
}

func (s *scanner) visitRoot() error {
	e, err := s.statRoot()
	if err != nil {
		return err
	}
	how := look
	if s.walkNext {
		how, s.unwatched = walk, false
	}
	s.visitFolder(unix.AT_FDCWD, s.root, s.top, ".", e, how, 0)
	if how == walk {
		s.walkNext = false // whatever asked for another has been seen by this one
	}
	if s.top.entry.isLeftOut() {
		return fmt.Errorf("%s: %w", s.root, errUnreadable)
	}
	return s.store.ctx.Err()
}

// visit looks at one name in the folder parent, which is open as dir.
func (s *scanner) visit(dir int, parent *node, at string, how mark, depth int) {
	name := path.Base(at)
	n := parent.children[name]
	e, err := statAt(dir, name)
	if err == nil && name == s.draft { // left by a crash during a restore
		err = removeAt(dir, name, e)
		e = nil
	}
	switch {
	case e == nil && (err == nil || errors.Is(err, unix.ENOENT)):
		s.drop(n, at)
		return
	case err != nil:
		return
	case n == nil && s.files >= MaxFiles && s.protection(at) == paths.Unprotected:
		s.crowded = true
		return
	case n == nil:
		n = s.addNode(parent, name)
	}
	if !e.isDir() {
		s.dropChildren(n, at)
	}
	s.store.scanned.Add(1)
	switch {
	case e.isDir():
		s.visitFolder(dir, name, n, at, e, how, depth+1)
	case e.isFile():
		s.visitFile(dir, n, at, e, how)
	default:
		if e.isLink() {
			var target [unix.PathMax]byte
			size, _ := unix.Readlinkat(dir, name, target[:]) // if it is gone, an event follows
			e.Content = string(target[:max(size, 0)])
		}
		s.set(n, at, e)
	}
}

func (s *scanner) visitFolder(dir int, name string, n *node, at string, e *entry, how mark, depth int) {
	old := n.entry
	if !old.isDir() || old.Inode != e.Inode || n.watch == 0 {
		how |= walk
	}
	if how&walk == 0 && len(n.marks) == 0 {
		s.set(n, at, e)
		return
	}
	f, err := s.openFolder(dir, name, e, unix.S_IRUSR|unix.S_IXUSR)
	if err == nil {
		defer f.close()
	}
	marks := n.marks
	n.marks = nil
	if err != nil || depth > MaxDepth || s.leavesOut(f, n, at) {
		// A covered folder that cannot be opened now keeps what is known of it, and is tried again.
		e.Unsaved = err == nil || !old.isDir() || old.Unsaved
		if e.Unsaved {
			s.dropChildren(n, at)
		}
		s.watcher.remove(n)
		s.set(n, at, e)
		return
	}
	s.set(n, at, e)
	if how&walk != 0 {
		if !s.watcher.addFolder(n, f.fd) {
			s.unwatched = true
		}
		marks = s.markAll(f, n, marks)
	}
	// In order, so that a repository's HEAD is known before its other files are.
	for _, child := range slices.Sorted(maps.Keys(marks)) {
		if s.store.ctx.Err() == nil {
			s.visit(f.fd, n, join(at, child), marks[child], depth)
		}
	}
}

// markAll adds to marks all that a folder holds or held.
func (s *scanner) markAll(f folder, n *node, marks map[string]mark) map[string]mark {
	names, err := f.names()
	if err != nil {
		s.unwatched = true
	}
	if marks == nil {
		marks = make(map[string]mark, len(names))
	}
	for _, name := range slices.AppendSeq(names, maps.Keys(n.children)) {
		marks[name] |= walk
	}
	return marks
}

func (s *scanner) visitFile(dir int, n *node, at string, e *entry, how mark) {
	old := n.entry
	unchanged := how&reread == 0 && old.isFile() && !old.Racy && old.Changed == e.Changed && old.sameWrite(e)
	if unchanged && (n.watch != 0 || s.watcher.count() >= MaxWatchedFiles && !e.Linked && !s.protected[at]) {
		return
	}
	protected := s.protection(at) == paths.Protected
	s.watchFile(dir, n, at, e, protected)
	if unchanged {
		return
	}
	why := errPutOff
	if !s.brief || protected || s.describesRepository(at) {
		e, why = s.read(dir, n.name, e, protected)
	}
	e.Unsaved = why != nil
	s.set(n, at, e)
	if why != nil && !errors.Is(why, errUnreadable) {
		s.unsaved[n] = why
	}
}

// watchFile gives a file a watch of its own if it needs one, or while there are some to spare.
func (s *scanner) watchFile(dir int, n *node, at string, e *entry, protected bool) {
	spare := s.watcher.count() < MaxWatchedFiles
	if !spare && !e.Linked && !protected || s.inObjectStore(at) {
		s.watcher.remove(n)
		return
	}
	if !spare && e.Linked && n.watch == 0 {
		s.walkNext = true // its other name may have no watch
	}
	if !s.watcher.addFile(n, dir, e.Linked) && (e.Linked || protected) && e.Mode&unix.S_IRUSR != 0 {
		s.unwatched = true
	}
}

// read saves a file whose stat was e. It returns the entry of what it found, and why that is not saved.
func (s *scanner) read(dir int, name string, e *entry, protected bool) (*entry, error) {
	f, err := s.openFile(dir, name, e)
	if errors.Is(err, unix.EACCES) {
		return e, errUnreadable
	} else if err != nil {
		return e, errPutOff
	}
	defer f.close()
	return s.saveOpen(f, e, protected)
}

func (t *tree) saveOpen(f file, e *entry, protected bool) (*entry, error) {
	opened, err := statOpen(int(f))
	if err != nil || !opened.isFile() {
		return e, errPutOff
	}
	opened.Racy = isRacy(opened.Changed) && !t.locksOut(opened, unix.S_IRUSR)
	opened.Content, err = t.pack.save(f, opened.Size, protected)
	return opened, err
}

// isRacy reports whether a write after this moment could still get that time, since file systems' clocks are coarse.
func isRacy(changed int64) bool {
	tick := 20 * time.Millisecond
	if changed%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	return time.Since(time.Unix(0, changed)) < tick
}
