package checkpoint

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"wardgate/policy/paths"
)

var errOvertaken = errors.New("it has just been changed again")

// step turns the file at a path from one version into another.
type step struct {
	path     string
	from, to *entry
	force    bool // whatever is there by now
}

// restore carries out a plan, and marks its paths for the next scan. Each file changes in one step, so a plan
// that is broken off can be made again from what is left.
func (t *tree) restore(plan []step) error {
	slices.SortFunc(plan, func(a, b step) int { return strings.Compare(a.path, b.path) })
	for _, s := range plan {
		t.top.markPath(s.path, reread)
	}
	r := restorer{tree: t}
	return t.confined(func() (failures error) {
		try := func(s step, create bool, do func(dir int, name string, s step) error) {
			err := t.inFolderOf(s.path, create, func(dir int, name string) error { return do(dir, name, s) })
			if err != nil && failures == nil {
				failures = fmt.Errorf("%s: %w", paths.Join(t.root, s.path), err)
			}
		}
		for _, s := range slices.Backward(plan) {
			if s.from != nil && (s.to == nil || s.from.isDir() != s.to.isDir()) {
				try(s, false, r.remove)
			}
		}
		for _, s := range plan {
			if s.to != nil {
				try(s, true, r.make)
			}
		}
		return failures
	})
}

// restoreAs carries out a plan, and takes a checkpoint that gives its changes to p.
func (t *tree) restoreAs(p *part, plan []step) error {
	planned := map[string]bool{}
	for _, s := range plan {
		planned[s.path] = true
		for dir := range folders(s.path) {
			planned[dir] = planned[dir] || t.now(dir) == nil
		}
	}
	claims := p.claims
	p.claims = func(at string) bool { return planned[at] }
	err := t.restore(plan)
	_ = t.checkpoint(p) // the next action reports it
	p.claims = claims
	return err
}

type restorer struct {
	*tree
	linked map[linkKey]string // a path that has each inode with several names; nil until one is needed
}

type linkKey struct {
	inode   uint64
	mode    uint32
	content string
}

// check returns the stat of a name, unless that has changed since the step was planned.
func (s step) check(dir int, name string) (*entry, error) {
	now, err := statAt(dir, name)
	switch {
	case errors.Is(err, unix.ENOENT):
		return nil, nil
	case err != nil:
		return nil, err
	case s.force || now.isDir() && s.from.isDir() || s.from != nil && now.sameWrite(s.from):
		return now, nil
	}
	return nil, errOvertaken
}

// remove leaves a folder that still holds something, unless a file is to take its place.
func (r *restorer) remove(dir int, name string, s step) error {
	now, err := s.check(dir, name)
	if now == nil {
		return err
	}
	err = removeAt(dir, name, now)
	if s.to == nil && (errors.Is(err, unix.ENOTEMPTY) || errors.Is(err, unix.EEXIST)) {
		return nil
	}
	return err
}

func removeAt(dir int, name string, e *entry) error {
	if e.isDir() {
		return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
	}
	return unix.Unlinkat(dir, name, 0)
}

func (r *restorer) make(dir int, name string, s step) error {
	now, err := s.check(dir, name)
	if err != nil {
		return err
	}
	// A file that is not in the store can still get its mode back.
	onlyMode := now.isFile() && s.to.isFile() && s.to.Unsaved
	if onlyMode || now.isDir() && s.to.isDir() {
		return setAttributes(dir, name, s.to)
	}
	err = r.makeDraft(dir, s)
	if err == nil {
		err = unix.Renameat(dir, r.draft, dir, name)
	}
	if err != nil {
		_ = removeAt(dir, r.draft, s.to) // there may be none, and a scan removes one that stays
	} else if s.to.Linked {
		r.linked[linkKey{s.to.Inode, s.to.Mode, s.to.Content}] = s.path
	}
	return err
}

func (r *restorer) makeDraft(dir int, s step) (err error) {
	switch {
	case s.to.isDir():
		err = unix.Mkdirat(dir, r.draft, 0o700)
	case s.to.isLink():
		err = unix.Symlinkat(s.to.Content, dir, r.draft)
	case !s.to.isFile():
		err = makeFIFO(dir, r.draft)
	case s.to.Linked && r.link(dir, s) == nil:
		return nil
	default:
		err = r.write(dir, s.to)
	}
	if err != nil {
		return err
	}
	return setAttributes(dir, r.draft, s.to)
}

func (r *restorer) write(dir int, e *entry) error {
	fd, err := unix.Openat(dir, r.draft, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	draft := os.NewFile(uintptr(fd), "draft")
	err = errors.Join(r.pack.copy(draft, e), draft.Close())
	if failed, ok := errors.AsType[*os.PathError](err); ok {
		return failed.Err
	}
	return err
}

// link makes the draft another name of the file that had the same inode, if that has the wanted content.
func (r *restorer) link(dir int, s step) error {
	if r.linked == nil {
		r.linked = map[linkKey]string{}
		r.top.each(".", func(at string, n *node) {
			if e := n.entry; e.isFile() && !e.Unsaved && n.parent.marks[n.name]&reread == 0 {
				r.linked[linkKey{e.Inode, e.Mode, e.Content}] = at
			}
		})
	}
	other, found := r.linked[linkKey{s.to.Inode, s.to.Mode, s.to.Content}]
	if !found {
		return unix.ENOENT
	}
	return r.inFolderOf(other, false, func(otherDir int, name string) error {
		return unix.Linkat(otherDir, name, dir, r.draft, 0)
	})
}

// setAttributes gives a name the mode of e, and its owner where the commands' user may do that.
func setAttributes(dir int, name string, e *entry) error {
	_ = unix.Fchownat(dir, name, int(e.UID), int(e.GID), unix.AT_SYMLINK_NOFOLLOW)
	if e.isLink() {
		return nil
	}
	return chmodAt(dir, name, e.permissions())
}
