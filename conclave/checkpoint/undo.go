package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"wardgate/policy/paths"
)

// The reasons for which an undo changes nothing.
var (
	ErrRunning = errors.New("the action is still running")
	ErrPartial = errors.New("the history was full, and does not have all that the action changed")
)

// ConflictError names the files that an undo would have had to overwrite.
type ConflictError struct {
	Changed []string // after the action
	Shared  []string // while a line of another agent ran too
}

func (e *ConflictError) Error() string {
	return fmt.Sprintf("%d files were changed by others", len(e.Changed)+len(e.Shared))
}

// RestoreError means that an undo has changed some files and not others. It can be tried again.
type RestoreError struct{ error }

func (e *RestoreError) Unwrap() error { return e.error }

// Undo takes back what an action changed, as the action by, which can be undone in its turn. In the result, Lost and
// LeftOut are what could not be restored.
func (s *Store) Undo(ctx context.Context, q Query, by Action) (result Result, err error) {
	err = s.with(ctx, s.withMains(q.Roots, q.Worktrees), by.Progress, func(trees []*tree) error {
		plans := make([][]step, len(trees))
		conflicts := &ConflictError{}
		known := q.Since && !q.Began.IsZero()
		for i, t := range trees {
			if by.Agent != "" {
				t.usePatterns(by.Protect)
			}
			actions := t.find(q)
			known = known || len(actions) > 0
			if slices.ContainsFunc(actions, func(a *action) bool { return a.State == running }) {
				return ErrRunning
			}
			if slices.ContainsFunc(actions, func(a *action) bool { return a.Partial }) {
				return ErrPartial
			}
			result.Lingered = result.Lingered || slices.ContainsFunc(actions, func(a *action) bool { return a.Lingered })
			if plans[i], err = t.plan(sumOf(actions), q.Agent != "", conflicts, &result); err != nil {
				return err
			}
		}
		if !known {
			return ErrUnknown
		}
		if len(conflicts.Changed)+len(conflicts.Shared) > 0 {
			return conflicts
		}
		var failure error
		for i, t := range trees {
			p := &part{Action: by, tree: t, claims: func(string) bool { return false }}
			_ = t.begin(p) // an undo may be what frees the disk
			failure = cmp.Or(failure, t.restoreAs(p, plans[i]))
			var own Result
			t.end(p, false, &own)
			result.Changed = append(result.Changed, own.Changed...)
			result.Held = append(result.Held, own.Held...)
			result.Failure = cmp.Or(result.Failure, own.Failure)
			result.Final = result.Final || len(own.Lost) > 0
		}
		if failure != nil {
			return &RestoreError{failure}
		}
		return nil
	})
	return result, err
}

// plan returns the steps that take back these changes, as the root is now. It adds what is in the way to
// conflicts, and what cannot be restored to result.
func (t *tree) plan(changes []change, byAgent bool, conflicts *ConflictError, result *Result) ([]step, error) {
	for _, c := range changes {
		t.top.markPath(c.Path, look)
	}
	_ = t.checkpoint(nil) // a lack of room does not stop an undo
	if t.walkNext {
		return nil, fmt.Errorf("%s cannot be read", t.root)
	}
	var plan []step
	redone := t.redoneOutside(changes)
	lost := map[uint64]*entry{} // by inode
	for _, c := range changes {
		if c.Before.isFile() && t.isLost(c) {
			lost[c.Before.Inode] = c.Before
		}
	}
	for _, c := range changes {
		s := step{path: c.Path, from: t.now(c.Path), to: c.Before}
		name := paths.Join(t.root, c.Path)
		if c.Before.isLeftOut() && !s.from.isDir() {
			result.LeftOut = append(result.LeftOut, name)
		}
		if !c.Before.isFile() && !c.Before.restorable() || t.isGitLock(c.Path) {
			s.to = nil
		}
		untouched := s.from.same(c.After) && !redone[c.Path] || t.stagesAlike(c.Path, s.from, c.After)
		switch {
		case s.from.same(s.to) || c.Before.isLeftOut() && s.from.isDir():
		case t.isGitLock(c.Path) && (c.Before != nil || !untouched):
		case t.inObjectStore(c.Path) && !t.mayRestoreObject(s, untouched):
		case !t.inObjectStore(c.Path) && (c.Broken || !untouched && !s.isHalfDone(c)):
			conflicts.Changed = append(conflicts.Changed, name)
		case byAgent && c.Shared:
			conflicts.Shared = append(conflicts.Shared, name)
		case t.isLost(c):
			result.Lost = append(result.Lost, name)
		case s.from.isFile() && lost[s.from.Inode] != nil && lost[s.from.Inode].sameWrite(s.from):
			// It was renamed, and this is its only copy.
		default:
			plan = append(plan, s)
		}
	}
	conflicts.Changed = append(conflicts.Changed, t.inTheWay(plan)...)
	return plan, nil
}

// redoneOutside returns the paths that a later action changed again, and that were then given their present
// version by no action. That version is the owner's, even if it equals the one that is to be undone.
func (t *tree) redoneOutside(changes []change) map[string]bool {
	last := map[string]int64{} // for each path, the checkpoint of the last action that changed it
	for _, c := range changes {
		if c.Seq > 0 { // a held change has none
			last[c.Path] = c.Seq
		}
	}
	var outside []change
	for _, a := range t.actions {
		for _, c := range a.Changes {
			if seq, planned := last[c.Path]; planned && a.Outside {
				outside = append(outside, c)
			} else if planned {
				last[c.Path] = max(seq, c.Seq)
			}
		}
	}
	redone := map[string]bool{}
	for _, c := range sum(slices.DeleteFunc(outside, func(c change) bool { return c.Seq <= last[c.Path] })) {
		redone[c.Path] = !c.After.isDir()
	}
	return redone
}

// mayRestoreObject keeps an undo from deleting an object, or from replacing one that has been written since.
func (t *tree) mayRestoreObject(s step, untouched bool) bool {
	if s.to == nil {
		return s.from.isDir() // it goes only if it is empty
	}
	return s.from == nil || untouched
}

// isHalfDone reports whether the path is as an undo that was broken off leaves it: between a file and a folder, or
// a folder that was opened up to be written in.
func (s step) isHalfDone(c change) bool {
	if s.from == nil {
		return c.Before != nil && c.After != nil && c.Before.isDir() != c.After.isDir()
	}
	openedUp := func(e *entry) bool { return e.isDir() && (s.from.Mode == e.Mode|0o500 || s.from.Mode == e.Mode|0o700) }
	return s.from.isDir() && (openedUp(c.Before) || openedUp(c.After))
}

// inTheWay lists what has since taken the place of a folder that the plan needs, and what lies in a folder that a
// file is to replace.
func (t *tree) inTheWay(plan []step) (names []string) {
	planned := map[string]step{}
	for _, s := range plan {
		planned[s.path] = s
	}
	for _, s := range plan {
		if s.to == nil || s.path == "." {
			continue
		}
		parent := path.Dir(s.path)
		if _, made := planned[parent]; !made && !t.now(parent).isDir() && !t.inObjectStore(s.path) {
			names = append(names, paths.Join(t.root, parent))
		}
		if s.from.isDir() && !s.to.isDir() {
			t.top.find(s.path).each(s.path, func(at string, _ *node) {
				if _, removed := planned[at]; !removed {
					names = append(names, paths.Join(t.root, at))
				}
			})
		}
	}
	return slices.Compact(names)
}
