package checkpoint

import (
	"iter"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// entry is a file, folder or link at one moment. It never changes, and nil stands for no file.
type entry struct {
	Mode     uint32 // st_mode
	UID, GID uint32
	Size     int64
	Content  string // the digests of a file's chunks, or a link's target
	Unsaved  bool   // a file whose content the pack lacks, or a folder that is left out

	Inode    uint64
	Linked   bool  // it has more than one name
	Modified int64 // st_mtim, in nanoseconds
	Changed  int64 // st_ctim
	Racy     bool  // a later write might have left both as they are
}

func newEntry(stat *unix.Stat_t) *entry {
	e := &entry{
		Mode:     uint32(stat.Mode), //nolint:unconvert // it is narrower on darwin
		UID:      stat.Uid,
		GID:      stat.Gid,
		Inode:    stat.Ino,
		Modified: stat.Mtim.Nano(),
		Changed:  stat.Ctim.Nano(),
	}
	if e.isFile() {
		e.Size, e.Linked = stat.Size, stat.Nlink > 1
	}
	return e
}

func (e *entry) is(kind uint32) bool { return e != nil && e.Mode&unix.S_IFMT == kind }
func (e *entry) isDir() bool         { return e.is(unix.S_IFDIR) }
func (e *entry) isFile() bool        { return e.is(unix.S_IFREG) }
func (e *entry) isLink() bool        { return e.is(unix.S_IFLNK) }
func (e *entry) isLeftOut() bool     { return e.isDir() && e.Unsaved }
func (e *entry) permissions() uint32 { return e.Mode &^ unix.S_IFMT }

// restorable reports whether the store has all that it takes to make e again.
func (e *entry) restorable() bool {
	return e == nil || !e.Unsaved && (e.isFile() || e.isDir() || e.isLink() || e.is(unix.S_IFIFO))
}

// same reports whether undo has nothing to do to turn one into the other.
func (e *entry) same(other *entry) bool {
	switch {
	case e == nil || other == nil:
		return e == other
	case e.Mode != other.Mode || e.UID != other.UID || e.GID != other.GID:
		return false
	case e.isFile() && (e.Unsaved || other.Unsaved):
		return e.sameWrite(other) && e.Changed == other.Changed
	}
	return e.Content == other.Content
}

// sameWrite reports whether both are one file, which has not been written in between.
func (e *entry) sameWrite(other *entry) bool {
	return e.Inode == other.Inode && e.Size == other.Size && e.Modified == other.Modified
}

// node is a name in the index. Paths are relative to the root, which is ".".
type node struct {
	parent   *node
	name     string
	entry    *entry
	children map[string]*node
	marks    map[string]mark // the names in this folder that the next scan looks at
	watch    int32           // the watch descriptor, or 0
}

// mark says how closely a scan looks at a name.
type mark uint8

const (
	look   mark = 1 << iota // compare its stat
	reread                  // read it, whatever its stat says
	walk                    // look at all that is below it
)

func join(dir, name string) string {
	if dir == "." {
		return name
	}
	return dir + "/" + name
}

// below returns name's path relative to dir, if it is dir or lies in it.
func below(name, dir string) (string, bool) {
	switch dir {
	case name:
		return ".", true
	case ".":
		return name, true
	}
	return strings.CutPrefix(name, dir+"/")
}

// folders yields the folders above a path, the nearest first and "." last.
func folders(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for name != "." {
			name = path.Dir(name)
			if !yield(name) {
				return
			}
		}
	}
}

// find returns the node at a path below n, or nil.
func (n *node) find(name string) *node {
	if name == "." {
		return n
	}
	for element := range strings.SplitSeq(name, "/") {
		if n == nil {
			break
		}
		n = n.children[element]
	}
	return n
}

// each calls visit for n, whose path is name, and then for all that is below it.
func (n *node) each(name string, visit func(name string, n *node)) {
	if n == nil {
		return
	}
	visit(name, n)
	for _, child := range n.children {
		child.each(join(name, child.name), visit)
	}
}

// mark has the next scan look at a name in the folder n.
func (n *node) mark(name string, how mark) {
	for ; n != nil; n = n.parent {
		if n.marks == nil {
			n.marks = map[string]mark{}
		}
		n.marks[name] |= how
		name, how = n.name, look
	}
}

// markPath is mark for a path below n, whose folders need not be in the index.
func (n *node) markPath(name string, how mark) {
	first, rest, deeper := strings.Cut(name, "/")
	switch child := n.children[first]; {
	case name == ".":
	case !deeper:
		n.mark(first, how)
	case child != nil && child.entry.isDir():
		child.markPath(rest, how)
	default:
		n.mark(first, look)
	}
}
