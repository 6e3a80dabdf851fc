package checkpoint

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// The files in the folder of a tree.
const (
	rootName    = "root"
	packName    = "pack"
	journalName = "journal"
)

const (
	heartbeatInterval = 200 * time.Millisecond
	// crashSlack is how long after a daemon's last heartbeat its commands may have written.
	crashSlack = time.Second
)

// load reads the tree's files, and brings it up to date with the root.
func (t *tree) load() {
	if err := t.openFiles(); err != nil {
		t.broken = fmt.Errorf("the store of checkpoints cannot be opened: %w", err)
		t.store.Log.Error("cannot open the checkpoints", "root", t.root, "error", err)
		t.closeFiles()
	}
	t.draft = ".wardgate-" + filepath.Base(t.dir)
	clear(t.before)
	clear(t.unjudged)
	t.dropUnverified()
	t.partial = t.files >= MaxFiles
	t.findProtected()
	for _, a := range t.actions {
		if a.Waiting {
			t.store.OnHeld(t.describeHeld(a))
		}
		if a.State != finished {
			t.parts = append(t.parts, &part{tree: t, action: a, ended: a.State == lingering, crashed: t.lastSeen(a)})
		}
	}
	t.walkNext = true
	if err := t.checkpoint(nil); err != nil && t.store.ctx.Err() == nil {
		t.store.Log.Warn("cannot take a checkpoint", "root", t.root, "error", err)
	}
	if t.store.ctx.Err() == nil {
		for _, p := range slices.Clone(t.parts) {
			t.finish(p)
		}
	}
}

func (t *tree) openFiles() (err error) {
	sum := sha256.Sum256([]byte(t.root))
	t.dir = filepath.Join(t.store.Dir, fmt.Sprintf("%x", sum[:12]))
	if err := os.MkdirAll(t.dir, 0o700); err != nil {
		return err
	}
	if t.rootFile, err = t.openOwn(rootName); err != nil {
		return err
	}
	if info, err := t.rootFile.Stat(); err != nil || info.Size() == 0 {
		if _, err := t.rootFile.WriteAt([]byte(t.root), 0); err != nil {
			return err
		}
	}
	if t.pack.file, err = t.openOwn(packName); err != nil {
		return err
	}
	if t.journal.file, err = t.openOwn(journalName); err != nil {
		return err
	}
	if err := t.journal.replay(t.replay); err != nil {
		return err
	}
	return t.pack.file.Truncate(t.pack.end)
}

func (t *tree) openOwn(name string) (*os.File, error) {
	return os.OpenFile(filepath.Join(t.dir, name), os.O_RDWR|os.O_CREATE, 0o600)
}

func (t *tree) closeFiles() {
	for _, file := range []*os.File{t.pack.file, t.journal.file, t.rootFile} {
		file.Close() // it may be nil
	}
}

func (t *tree) replay(r *record) {
	for _, c := range r.Chunks {
		t.pack.index(c)
	}
	t.synced = max(t.synced, r.Synced)
	for _, file := range r.Files {
		t.replayFile(file)
	}
	t.apply(r)
}

// dropUnverified forgets the chunks that a loss of power has kept from the disk, and has the files read again
// that the pack lacks.
func (t *tree) dropUnverified() {
	lost := t.synced > t.pack.end // the chunks at the end were freed, and others will take their place
	t.synced = min(t.synced, t.pack.end)
	for digest, c := range t.pack.chunks {
		if c.Offset+c.Size <= t.synced {
			continue
		}
		if _, err := t.pack.read(digest); err != nil {
			delete(t.pack.chunks, digest)
			t.pack.used -= c.Size
			lost = true
		}
	}
	t.top.each(".", func(_ string, n *node) {
		if n.entry.isFile() && (n.entry.Unsaved || !t.pack.has(n.entry)) {
			n.parent.mark(n.name, reread)
		}
	})
	if lost && t.broken == nil {
		t.rewrite()
	}
}

// startHeartbeat keeps the time of the root file current while an action runs. It does not need the tree's lock,
// which a scan may hold for long.
func (t *tree) startHeartbeat() {
	if t.broken != nil || t.beating {
		return
	}
	t.beating = true
	go func() {
		for more := true; more; more = t.active.Load() && t.store.ctx.Err() == nil {
			now := time.Now()
			_ = os.Chtimes(t.rootFile.Name(), now, now) // without it, a crash gives late changes to no action
			time.Sleep(heartbeatInterval)
		}
		t.lock()
		defer t.unlock()
		t.beating = false
		if len(t.parts) > 0 && t.store.ctx.Err() == nil {
			t.startHeartbeat()
		}
	}()
}

// lastSeen returns the latest time at which an action that a crash has interrupted may have written.
func (t *tree) lastSeen(a *action) time.Time {
	seen := a.Began
	if info, err := t.rootFile.Stat(); err == nil && info.ModTime().After(seen) {
		seen = info.ModTime()
	}
	return seen.Add(crashSlack)
}

// syncSoon has the pack and the journal written to the disk, without holding up an action. Until then they
// outlast the daemon, but not a loss of power.
func (t *tree) syncSoon() {
	if t.syncing {
		return
	}
	t.syncing = true
	time.AfterFunc(syncDelay, func() {
		t.lock()
		end, journal := t.pack.written(), t.journal.file
		t.syncing = false
		t.unlock()
		if t.pack.file.Sync() != nil {
			return
		}
		t.lock()
		if !t.closed && end > t.synced {
			t.synced = end
			_ = t.journal.append(&record{Synced: end}) // it is tried again with the next record
		}
		t.unlock()
		_ = journal.Sync() // if it has been closed, the one that replaced it is on the disk
	})
}
