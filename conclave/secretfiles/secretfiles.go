// Package secretfiles knows what the secret files under a daemon's roots hold, so that the daemon can keep
// those values out of all output. Make one [Finder], and call [Finder.Open] for each action.
//
// A root is walked once. After that inotify(7) tells which folders to list again, so an action costs
// the same however many files there are. Where inotify cannot tell, folders are polled.
//
// It does not know a secret in a file with another name, and it does not stop a program that encodes
// a value or prints it in pieces.
package secretfiles

import (
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"wardgate/internal/scan"
)

// The limits, for each root.
const (
	MaxFolders    = 100_000 // that are searched; the deepest are left out
	MaxFiles      = 2000    // secret files that are read
	MaxFileSize   = 1 << 20 // that is read of each
	MaxValueBytes = 1 << 20 // of all values together; those no longer in any file go first
)

// Finder is safe for concurrent use.
type Finder struct {
	log     *slog.Logger
	watcher *watcher

	mu    sync.Mutex // guards the maps
	trees map[string]*tree
	views map[string]*View
}

// New returns a Finder, which must be closed.
func New(log *slog.Logger) *Finder {
	return &Finder{log: log, watcher: newWatcher(), trees: map[string]*tree{}, views: map[string]*View{}}
}

// Close ends the watching.
func (f *Finder) Close() { f.watcher.close() }

// Open brings the view of some roots up to date. They are absolute and free of links.
func (f *Finder) Open(roots []string) *View {
	view := f.view(roots)
	view.update(true)
	return view
}

func (f *Finder) view(roots []string) *View {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := strings.Join(roots, "\x00")
	if view := f.views[key]; view != nil {
		return view
	}
	view := &View{watcher: f.watcher, versions: make([]int, len(roots))}
	for _, root := range roots {
		if f.trees[root] == nil {
			f.trees[root] = newTree(root, f.watcher, f.log)
		}
		view.trees = append(view.trees, f.trees[root])
	}
	f.views[key] = view
	return view
}

// View holds the values under some roots. It is safe for concurrent use.
type View struct {
	watcher *watcher
	trees   []*tree

	mu       sync.Mutex // guards the rest, and is taken before a tree's
	versions []int      // of the trees, when values was compiled
	values   *scan.Values
}

// Values returns the values, with those of any secret file that has been written since the last call.
func (v *View) Values() *scan.Values { return v.update(false) }

func (v *View) update(poll bool) *scan.Values {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.watcher.readEvents()
	changed := false
	for i, t := range v.trees {
		version := t.update(poll)
		changed = changed || version != v.versions[i]
		v.versions[i] = version
	}
	if changed {
		var all content
		for _, t := range v.trees {
			t.mu.Lock()
			all.values = slices.AppendSeq(all.values, maps.Keys(t.values))
			all.keys = slices.AppendSeq(all.keys, maps.Values(t.keys))
			t.mu.Unlock()
		}
		v.values = scan.NewValues(all.values, all.keys)
	}
	return v.values
}
