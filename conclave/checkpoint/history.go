package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"wardgate/policy/paths"
)

// ErrUnknown means that these roots have no checkpoint of that action, or that it is another agent's.
var ErrUnknown = errors.New("no checkpoint of that action")

type state int

const (
	finished  state = iota
	running         // what changes now is its own
	lingering       // its line has ended, and has left processes that can write
)

// action is what the history knows of a line or a tool. One without an Agent is the operator's.
type action struct {
	ID, Agent string
	Began     time.Time
	State     state
	Changes   []change
	Outside   bool // it stands for no action, and holds what changed between two
	Lingered  bool // its State has been lingering
	Partial   bool // some changes are not recorded

	// Held means that Changes took back changes to protected files, so that to undo them is to apply those.
	Held    bool
	Parent  string // the action that is taken to have made them
	Waiting bool   // for an answer
}

// change is how one path differed between two checkpoints.
type change struct {
	Path          string
	Before, After *entry
	Seq           int64 // counts the checkpoints
	Shared        bool  // lines of several agents were running
	Broken        bool  // in a sum of changes: something else changed the path between two of them
	byOperator    bool
}

func (t *tree) updateAction(update action) {
	a := t.byID[update.ID]
	if a == nil {
		a = &action{}
		t.byID[update.ID] = a
		t.actions = append(t.actions, a)
		t.changes++
	}
	for _, c := range update.Changes {
		t.seq = max(t.seq, c.Seq)
	}
	if !update.Held {
		update.Changes = append(a.Changes, update.Changes...)
	}
	t.changes += len(update.Changes) - len(a.Changes)
	*a = update
}

// sum turns changes into one for each path, sorted by path. It leaves out those that cancel out.
func sum(changes []change) []change {
	bySeq := func(a, b change) int { return cmp.Compare(a.Seq, b.Seq) }
	byPath := map[string]change{}
	for _, c := range slices.SortedStableFunc(slices.Values(changes), bySeq) {
		earlier, seen := byPath[c.Path]
		if seen && earlier.Seq == c.Seq {
			continue
		}
		if seen {
			withdrawn := c.byOperator && earlier.After.same(c.After) // the operator has undone what came between
			c.Broken = earlier.Broken || !earlier.After.same(c.Before) && !withdrawn
			c.Shared = earlier.Shared || c.Shared
			c.Before = earlier.Before
		}
		byPath[c.Path] = c
	}
	var sums []change
	for _, at := range slices.Sorted(maps.Keys(byPath)) {
		if c := byPath[at]; !c.Before.same(c.After) {
			sums = append(sums, c)
		}
	}
	return sums
}

// withoutParents leaves out each new or deleted folder for which there is a change below it.
func withoutParents(sums []change) []change {
	parents := map[string]bool{}
	for _, c := range sums {
		for dir := range folders(c.Path) {
			if parents[dir] {
				break
			}
			parents[dir] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(sums), func(c change) bool {
		return parents[c.Path] && (c.Before == nil || c.After == nil)
	})
}

func (t *tree) absolute(changes []change) []string {
	var names []string
	for _, c := range changes {
		names = append(names, paths.Join(t.root, c.Path))
	}
	return names
}

// Query names an action.
type Query struct {
	Roots     []string
	Worktrees map[string]string // as in Action
	ID        string
	Agent     string // who asks; empty for the operator

	// Since names the later actions too: the agent's own or, for the operator, all.
	Since bool
	Began time.Time // of the action, for Since, in case it could not write and so has no checkpoint
}

// find returns the actions that q names, as far as the caller may know of them.
func (t *tree) find(q Query) (found []*action) {
	first := t.byID[q.ID]
	if first != nil && q.Agent != "" && (first.Agent != q.Agent || first.Held) {
		return nil
	}
	reached := false
	for _, a := range t.actions {
		reached = reached || a == first || first == nil && !q.Began.IsZero() && a.Began.After(q.Began)
		later := q.Since && reached && !a.Held && !a.Outside && (q.Agent == "" || a.Agent == q.Agent)
		if a == first || later {
			found = append(found, a)
		}
	}
	return found
}

func sumOf(actions []*action) []change {
	var changes []change
	for _, a := range actions {
		for _, c := range a.Changes {
			c.byOperator = a.Agent == ""
			changes = append(changes, c)
		}
	}
	return sum(changes)
}

// RootsOf returns the roots that know the action of that id.
func (s *Store) RootsOf(ctx context.Context, id string) []string {
	return slices.DeleteFunc(s.Roots(), func(root string) bool {
		return s.with(ctx, []string{root}, nil, func(trees []*tree) error {
			if trees[0].byID[id] == nil {
				return ErrUnknown
			}
			return nil
		}) != nil
	})
}

// Changes tells what an action changed. With texts, it reads the files' versions too.
func (s *Store) Changes(ctx context.Context, q Query, texts bool) (changes []Change, err error) {
	known := false
	budget := int64(0)
	if texts {
		budget = MaxDiffTotal
	}
	for _, root := range s.withMains(q.Roots, q.Worktrees) {
		err := s.with(ctx, []string{root}, nil, func(trees []*tree) error {
			if actions := trees[0].find(q); len(actions) > 0 {
				known = true
				changes = append(changes, trees[0].describe(withoutParents(sumOf(actions)), &budget)...)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	if !known {
		return nil, ErrUnknown
	}
	return changes, nil
}

// Summary is an action that changed something.
type Summary struct {
	ID, Agent string
	Root      string
	Held      bool
	Outside   bool
	Began     time.Time
	Changed   []string
}

// List returns the latest actions that changed something, newest first. It takes a checkpoint, so that it has what
// has changed since the last action too.
func (s *Store) List(ctx context.Context, most int) (list []Summary, err error) {
	for _, root := range s.Roots() {
		err := s.with(ctx, []string{root}, nil, func(trees []*tree) error {
			t, found := trees[0], 0
			_ = t.checkpoint(nil) // what the history has is listed regardless
			for _, a := range slices.Backward(t.actions) {
				changed := t.absolute(withoutParents(sum(a.Changes)))
				if len(changed) > 0 {
					list = append(list, Summary{
						ID:      a.ID,
						Agent:   a.Agent,
						Root:    root,
						Held:    a.Held,
						Outside: a.Outside,
						Began:   a.Began,
						Changed: changed,
					})
					found++
				}
				if found == most {
					break
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(list, func(a, b Summary) int { return b.Began.Compare(a.Began) })
	return list[:min(len(list), most)], nil
}
