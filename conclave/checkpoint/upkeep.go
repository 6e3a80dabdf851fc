package checkpoint

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"
)

const (
	pruneInterval = 10 * time.Second // between two tries to make room
	recordSize    = 4096             // items in each record of a rewritten journal
)

// keepUp visits each root at the start and then every hour, until the store is closed.
func (s *Store) keepUp(roots []string) {
	for {
		for _, root := range roots {
			_ = s.with(s.ctx, []string{root}, nil, func(trees []*tree) error { // it fails only once the store is closed
				trees[0].upkeep()
				return nil
			})
		}
		select {
		case <-time.After(upkeepInterval):
			roots = s.Roots()
		case <-s.ctx.Done():
			return
		}
	}
}

// upkeep finds what the watcher cannot see, and removes what is too old.
func (t *tree) upkeep() {
	if t.broken != nil {
		return
	}
	if len(t.parts) == 0 && !t.pruned.IsZero() {
		t.walkNext = true
		_ = t.checkpoint(nil) // the next action reports it
	}
	age := t.store.MaxAge
	if t.store.totalLeft("") < t.store.MaxBytes { // a root that lacks room can prune only its own
		age = min(Recent, age)
	}
	t.prune(age)
	info, err := t.rootFile.Stat()
	unused := err == nil && time.Since(info.ModTime()) > t.store.MaxAge
	if unused && len(t.parts) == 0 && !slices.ContainsFunc(t.actions, func(a *action) bool { return a.Agent != "" }) {
		t.broken = os.ErrClosed
		t.store.sizes.Delete(t.root)
		if err := os.RemoveAll(t.dir); err != nil {
			t.store.Log.Warn("cannot remove old checkpoints", "root", t.root, "error", err)
		}
	}
}

// makeRoom gives up all but the recent checkpoints, and reports whether it tried.
func (t *tree) makeRoom() bool {
	if t.broken != nil || time.Since(t.pruned) < pruneInterval {
		return false
	}
	t.prune(min(Recent, t.store.MaxAge))
	return true
}

// prune forgets the actions that are older than age, and frees the chunks that nothing needs.
func (t *tree) prune(age time.Duration) {
	t.pruned = time.Now()
	count := len(t.actions)
	t.actions = slices.DeleteFunc(t.actions, func(a *action) bool {
		old := time.Since(a.Began) > age || len(a.Changes) == 0 && time.Since(a.Began) > Recent
		if !old || a.State != finished || a.Waiting {
			return false
		}
		delete(t.byID, a.ID)
		t.changes -= 1 + len(a.Changes)
		return true
	})
	maps.DeleteFunc(t.ownerRefs, func(ref refName, _ string) bool { return t.now(path.Dir(ref.GitDir)) == nil })
	freed := t.pack.keepOnly(t.neededChunks())
	t.noteSize()
	// The journal must not name a chunk whose place is a hole.
	if (freed || len(t.actions) < count) && t.rewrite() {
		if err := t.pack.punchGaps(); err != nil {
			t.store.Log.Warn("cannot free the space of old checkpoints", "root", t.root, "error", err)
		}
	}
}

func (t *tree) noteSize() { t.store.sizes.Store(t.root, t.pack.used) }

func (t *tree) neededChunks() map[string]bool {
	needed := make(map[string]bool, len(t.pack.chunks))
	need := func(e *entry) {
		if e.isFile() {
			for _, digest := range digests(e.Content) {
				needed[digest] = true
			}
		}
	}
	t.top.each(".", func(_ string, n *node) { need(n.entry) })
	for _, versions := range []map[string]*entry{t.before, t.owners} {
		for _, e := range versions {
			need(e)
		}
	}
	for _, a := range t.actions {
		for _, c := range a.Changes {
			need(c.Before)
			need(c.After)
		}
	}
	return needed
}

// rewrite replaces the journal with one that says only how things stand, and reports whether it could.
func (t *tree) rewrite() bool {
	head := &record{Protect: &patterns{t.patterns}, Synced: t.synced}
	for at, e := range t.owners {
		head.Owners = append(head.Owners, ownerVersion{Path: at, Entry: e})
	}
	for ref, commit := range t.ownerRefs {
		head.Refs = append(head.Refs, ownerRef{Ref: ref, Commit: commit})
	}
	records := []*record{head}
	for chunks := range slices.Chunk(slices.Collect(maps.Values(t.pack.chunks)), recordSize) {
		records = append(records, &record{Chunks: chunks})
	}
	for files := range slices.Chunk(t.committedFiles(), recordSize) {
		records = append(records, &record{Files: files})
	}
	for _, a := range t.actions {
		records = append(records, &record{Actions: []action{*a}})
	}
	err := t.pack.flush()
	if err == nil {
		err = t.journal.rewrite(filepath.Join(t.dir, journalName), records)
	}
	if err != nil {
		t.store.Log.Warn("cannot rewrite the journal of checkpoints", "root", t.root, "error", err)
		return false
	}
	t.pack.unlogged = nil
	return true
}

// committedFiles lists the last checkpoint, each folder before what is in it.
func (t *tree) committedFiles() []indexed {
	versions := make(map[string]*entry, t.files)
	t.top.each(".", func(at string, n *node) { versions[at] = n.entry })
	maps.Copy(versions, t.before)
	var files []indexed
	for _, at := range slices.Sorted(maps.Keys(versions)) {
		if versions[at] != nil {
			files = append(files, indexed{at, versions[at]})
		}
	}
	return files
}
