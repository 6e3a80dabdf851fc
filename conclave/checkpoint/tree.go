package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"sync/atomic"
	"time"

	"wardgate/conclave/checkpoint/gitrepo"
	"wardgate/internal/api"
)

// tree is the checkpoints of one root.
type tree struct {
	store    *Store
	root     string
	users    int
	lastUsed time.Time

	active atomic.Bool // it has parts

	turn   chan struct{} // holds a token while the tree is locked; that guards all below
	closed bool

	thread     *thread // see confined; nil until it is needed
	threadRoot uint64  // the inode to which it is restricted

	// The files of the store.
	dir      string
	rootFile *os.File // holds the root's path; its time is when an action was last seen running
	broken   error    // why they could not be opened
	draft    string   // the name under which a version is made in the root, before it is renamed
	pack     pack
	journal  journal
	synced   int64 // of the pack
	syncing  bool  // a sync is due
	beating  bool  // the heartbeat runs
	pruned   time.Time

	// The index.
	top     *node
	files   int
	before  map[string]*entry // for each path that differs from the last checkpoint, what it was then
	unsaved map[*node]error   // the files that may yet be saved, and why they are not
	leftOut map[string]*entry // the folders that are left out, with the git index that does not track them
	covered map[string]bool   // the folders that would be left out but for a tracked file
	retrack bool              // leftOut or a git index has changed
	indexes map[string]*gitrepo.Index
	main    *mainRepository // nil unless the root is a linked worktree
	crowded bool            // the root has more than MaxFiles names
	partial bool            // it had at the last checkpoint

	watcher   *watcher
	walkNext  bool // the watcher may have missed something
	unwatched bool // it always may

	// The history.
	actions []*action // by the time that they began
	byID    map[string]*action
	seq     int64
	changes int     // counted against MaxChanges
	parts   []*part // of the actions that can write now

	guard
}

func newTree(s *Store, root string) *tree {
	return &tree{
		store:   s,
		root:    root,
		turn:    make(chan struct{}, 1),
		pack:    pack{limit: s.MaxBytes, chunks: map[string]chunk{}, spare: map[string][]byte{}},
		top:     &node{},
		before:  map[string]*entry{},
		unsaved: map[*node]error{},
		leftOut: map[string]*entry{},
		covered: map[string]bool{},
		indexes: map[string]*gitrepo.Index{},
		watcher: newWatcher(),
		byID:    map[string]*action{},
		guard:   newGuard(),
	}
}

func (t *tree) lock()   { t.turn <- struct{}{} }
func (t *tree) unlock() { <-t.turn }

// await locks the tree, unless ctx ends first.
func (t *tree) await(ctx context.Context, progress func(files int64)) error {
	select {
	case t.turn <- struct{}{}:
		return nil
	default:
	}
	report := time.NewTimer(progressInterval / 2)
	defer report.Stop()
	first := t.store.scanned.Load()
	for {
		select {
		case t.turn <- struct{}{}:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-report.C:
			if progress != nil {
				progress(t.store.scanned.Load() - first)
			}
			report.Reset(progressInterval)
		}
	}
}

func (t *tree) close() {
	t.lock()
	defer t.unlock()
	t.closed = true
	t.thread.stop()
	t.thread = nil
	t.watcher.close()
	t.closeFiles()
}

// now is the view of the index.
func (t *tree) now(at string) *entry {
	if n := t.top.find(at); n != nil {
		return n.entry
	}
	return nil
}

// was is the view of the last checkpoint.
func (t *tree) was(at string) *entry {
	if e, differs := t.before[at]; differs {
		return e
	}
	return t.now(at)
}

func (t *tree) addNode(parent *node, name string) *node {
	n := &node{parent: parent, name: name}
	if parent.children == nil {
		parent.children = map[string]*node{}
	}
	parent.children[name] = n
	t.files++
	return n
}

// set puts e into the index for the node n, whose path is at.
func (t *tree) set(n *node, at string, e *entry) {
	if e != nil && n.entry != nil && *e == *n.entry {
		return
	}
	if _, differs := t.before[at]; !differs {
		t.before[at] = n.entry
	}
	n.entry = e
	delete(t.unsaved, n)
	t.unjudged[at] = true
	if e == nil && t.before[at] == nil {
		delete(t.before, at)
		delete(t.unjudged, at)
	}
	t.retrack = t.retrack || n.name == "index" || n.name == ".git"
}

// drop removes a node, which may be nil, and all that is below it.
func (t *tree) drop(n *node, at string) {
	if n == nil {
		return
	}
	t.dropChildren(n, at)
	t.set(n, at, nil)
	t.watcher.remove(n)
	delete(n.parent.children, n.name)
	t.files--
}

func (t *tree) dropChildren(n *node, at string) {
	for name, child := range n.children {
		t.drop(child, join(at, name))
	}
}

// checkpoint makes the present state of the root the last checkpoint. ending is the part whose line has just
// ended, or nil. The error is why the next action could not be undone.
func (t *tree) checkpoint(ending *part) error {
	if t.closed {
		return os.ErrClosed
	}
	if err := t.scan(false); err != nil {
		return err
	}
	if t.lacksRoom() != nil && t.makeRoom() {
		if err := t.scan(false); err != nil {
			return err
		}
	}
	t.holdBack(t.suspects(true), ending)
	if err := t.commit(); err != nil {
		return err
	}
	return t.lacksRoom()
}

// lacksRoom returns why the index or the history cannot hold all that it should.
func (t *tree) lacksRoom() error {
	switch {
	case t.broken != nil:
		return t.broken
	case t.crowded:
		return fmt.Errorf("%s has more than %d files", t.root, MaxFiles)
	case t.changes >= MaxChanges:
		return fmt.Errorf("the recent checkpoints hold %d changes, which is the limit", MaxChanges)
	}
	for _, why := range t.unsaved {
		if !errors.Is(why, errPutOff) {
			return why
		}
	}
	return nil
}

// commit gives each difference from the last checkpoint to the actions that may have made it, and logs that.
func (t *tree) commit() error {
	if len(t.before) == 0 {
		return nil
	}
	r := record{Files: make([]indexed, 0, len(t.before))}
	var changed []string
	first := t.was(".") == nil
	added := map[*action][]change{}
	outside := &action{ID: "outside-" + api.NewID(), Began: time.Now(), Outside: true}
	t.seq++
	for _, at := range slices.Sorted(maps.Keys(t.before)) {
		c := change{Path: at, Before: t.before[at], After: t.now(at), Seq: t.seq}
		r.Files = append(r.Files, indexed{at, c.After})
		if first || c.Before.same(c.After) {
			continue
		}
		changed = append(changed, at)
		if c.Before == nil && (t.partial || c.After.isLeftOut() || t.newlyCovered(at)) {
			continue
		}
		authors := t.authors(at, c.After)
		c.Shared = slices.ContainsFunc(authors, func(p *part) bool { return p.action.Agent != authors[0].action.Agent })
		for _, p := range authors {
			p.changes = append(p.changes, c)
			added[p.action] = append(added[p.action], c)
		}
		if len(authors) == 0 {
			added[outside] = append(added[outside], c)
		}
	}
	for a, changes := range added {
		update := *a
		update.Changes = changes
		if t.changes >= MaxChanges {
			update.Changes, update.Partial = nil, true
		}
		r.Actions = append(r.Actions, update)
	}
	t.noteRefs(&r, changed)
	t.noteProtected(&r, changed)
	t.before, t.unjudged = map[string]*entry{}, map[string]bool{}
	t.partial = t.crowded
	if first {
		t.findProtected()
	} else {
		t.updateProtected(changed)
	}
	return t.log(&r)
}

// log applies a record to the history, and writes it to the journal.
func (t *tree) log(r *record) error {
	t.apply(r)
	if t.broken != nil || t.closed {
		return t.broken
	}
	unwritten := t.pack.flush()
	if unwritten == nil {
		r.Chunks, t.pack.unlogged = t.pack.unlogged, nil
	}
	t.syncSoon()
	return cmp.Or(t.journal.append(r), unwritten)
}

// apply takes all but the chunks and the files from a record: a scan has put those in place already.
func (t *tree) apply(r *record) {
	if r.Protect != nil {
		t.patterns = r.Protect.List
	}
	for _, update := range r.Actions {
		t.updateAction(update)
	}
	for _, owner := range r.Owners {
		t.owners[owner.Path] = owner.Entry
		if owner.Forget {
			delete(t.owners, owner.Path)
		}
	}
	for _, ref := range r.Refs {
		t.ownerRefs[ref.Ref] = ref.Commit
		if ref.Forget {
			delete(t.ownerRefs, ref.Ref)
		}
	}
}

// replayFile puts one path of a record into the index.
func (t *tree) replayFile(file indexed) {
	n := t.top.find(file.Path)
	if file.Entry == nil {
		t.drop(n, file.Path)
		return
	}
	if n == nil {
		parent := t.top.find(path.Dir(file.Path))
		if parent == nil {
			return
		}
		n = t.addNode(parent, path.Base(file.Path))
	}
	n.entry = file.Entry
}
