package checkpoint

import (
	"io"
	"slices"

	"wardgate/policy/paths"
)

// rebuilt names the folders that a tool makes again, and that carry no CACHEDIR.TAG.
var rebuilt = []string{
	"node_modules", "bower_components", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".nox",
	".gradle", ".next", ".nuxt", ".turbo", ".parcel-cache", ".svelte-kit", ".dart_tool", ".zig-cache",
}

const cacheSignature = "Signature: 8a477f597d28d172789f06886806bc55"

// leavesOut decides whether the folder n, which is open as f, stays out of the checkpoints.
func (s *scanner) leavesOut(f folder, n *node, at string) bool {
	switch absolute := paths.Join(s.root, at); {
	case at == ".":
		return false
	case slices.Contains([]string{"/proc", "/sys", "/dev", s.store.Dir}, absolute):
		return true
	case s.covered[at]:
		return false
	}
	if was := s.was(at); was != nil && !was.isLeftOut() {
		return false
	}
	if !slices.Contains(rebuilt, n.name) && !s.hasMarker(f) {
		return false
	}
	if _, _, inGit := s.gitDirOf(at); inGit || s.protection(at) != paths.Unprotected {
		return false
	}
	s.leftOut[at], s.retrack = nil, true
	return true
}

// hasMarker reports whether a folder says that it is a cache or a Python environment.
func (s *scanner) hasMarker(f folder) bool {
	if config, _ := statAt(f.fd, "pyvenv.cfg"); config.isFile() {
		return true
	}
	e, _ := statAt(f.fd, "CACHEDIR.TAG")
	if !e.isFile() {
		return false
	}
	tag, err := s.openFile(f.fd, "CACHEDIR.TAG", e)
	if err != nil {
		return false
	}
	defer tag.close()
	start := make([]byte, len(cacheSignature))
	_, err = io.ReadFull(tag, start)
	return err == nil && string(start) == cacheSignature
}

// coverTracked marks the folders that were left out, but hold a tracked file or are a covered folder under a new
// name. It reports whether there are any.
func (t *tree) coverTracked() (found bool) {
	if !t.retrack {
		return false
	}
	t.retrack = false
	var moved map[identity]bool
	for at, checked := range t.leftOut {
		n := t.top.find(at)
		if n == nil || !n.entry.isLeftOut() {
			delete(t.leftOut, at)
			continue
		}
		if checked == nil && moved == nil {
			moved = t.removedFolders()
		}
		index := t.indexEntry(at)
		if index == checked {
			continue
		}
		t.leftOut[at] = index
		if moved[identity{n.entry.Inode, n.entry.Modified}] || t.tracks(at) {
			t.covered[at] = true
			n.parent.mark(n.name, walk)
			found = true
		}
	}
	return found
}

// identity tells a folder after a rename from a new one that was given the same inode.
type identity struct {
	inode    uint64
	modified int64
}

func (t *tree) removedFolders() map[identity]bool {
	removed := map[identity]bool{}
	for at, was := range t.before {
		if was.isDir() && !was.Unsaved && t.now(at) == nil {
			removed[identity{was.Inode, was.Modified}] = true
		}
	}
	return removed
}

// newlyCovered reports whether a path lies in a folder that was left out at the last checkpoint. Nobody
// can tell whether it is new.
func (t *tree) newlyCovered(at string) bool {
	for dir := range folders(at) {
		if t.before[dir].isLeftOut() {
			return true
		}
	}
	return false
}
