package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"wardgate/internal/api"
	"wardgate/policy/paths"
)

// Held is a change to protected files that has been taken back, and waits for an answer.
type Held struct {
	ID            string
	Root          string
	Parent, Agent string   // the action that is taken to have made it
	Changes       []Change // what to apply it would do
}

// startPatrol has the protected files looked at for as long as an action can write.
func (t *tree) startPatrol() {
	if t.patrol == nil {
		t.patrol = time.AfterFunc(patrolInterval, t.patrolOnce)
	} else if len(t.parts) == 1 {
		t.patrol.Reset(patrolInterval)
	}
}

func (t *tree) stopPatrol() {
	t.suspected = false
	if t.patrol != nil {
		t.patrol.Stop()
	}
}

// patrolOnce takes back what it finds twice in a row. What it finds once may be a file that git is still writing.
func (t *tree) patrolOnce() {
	t.lock()
	defer t.unlock()
	if t.closed || len(t.parts) == 0 {
		return
	}
	began := time.Now()
	found := t.scan(true) == nil && len(t.suspects(false)) > 0
	if found && t.suspected && t.scan(false) == nil {
		t.holdBack(t.suspects(false), nil)
		found = false
	}
	t.suspected = found
	pause := patrolInterval
	if t.unwatched { // every scan is a full walk, and patrols are to take a fifth of the time at most
		pause = max(pause, 4*time.Since(began))
	}
	t.patrol.Reset(pause)
}

// holdBack carries out the plan that takes back changes to protected files, and keeps those changes for an approver.
func (t *tree) holdBack(plan []step, ending *part) {
	if len(plan) == 0 {
		return
	}
	var possible []step
	var blamed []*part
	for _, s := range plan {
		p := t.blame(s.path, ending)
		if !s.to.isDir() && (!s.to.restorable() || !t.pack.has(s.to)) {
			p.failure = fmt.Errorf("the protected file %s was changed, and there is no copy from which to put it back",
				paths.Join(t.root, s.path))
			continue
		}
		if s.to.isLeftOut() {
			s.to = nil
		}
		t.keepOpen(p, s)
		t.hold(p, change{Path: s.path, Before: s.from, After: s.to})
		possible = append(possible, s)
		if !slices.Contains(blamed, p) {
			blamed = append(blamed, p)
		}
	}
	for _, p := range blamed { // first the record, so that a crash loses nothing
		_ = t.log(&record{Actions: []action{*p.held}}) // the next action reports it
	}
	failure := cmp.Or(t.restore(possible), t.scan(false))
	if failure != nil {
		t.store.Log.Error("cannot take back a change to a protected file", "error", failure)
	}
	for _, p := range blamed {
		if failure != nil {
			p.failure = fmt.Errorf("a protected file was changed, and could not be put back: %w", failure)
		}
		if p.ended && p.crashed.IsZero() { // a job, whose end may be hours away
			t.announceSoon(p)
		}
	}
}

// announceSoon gives a job a moment to finish writing, and then reports what was held back from it.
func (t *tree) announceSoon(p *part) {
	time.AfterFunc(5*patrolInterval, func() {
		t.lock()
		defer t.unlock()
		if held, ok := t.takeHeld(p); ok && !t.closed {
			t.store.OnHeld(held)
		}
	})
}

// blame returns the action in whose name a change to a path is put before an approver.
func (t *tree) blame(at string, ending *part) *part {
	candidates := t.authors(at, nil)
	if len(candidates) == 0 {
		candidates = slices.DeleteFunc(slices.Clone(t.parts), func(p *part) bool { return p.claims != nil })
	}
	if slices.Contains(candidates, ending) {
		return ending
	}
	if len(candidates) == 0 {
		candidates = t.parts
	}
	return candidates[len(candidates)-1]
}

// keepOpen opens a file that is about to be replaced. Its writer may have it open too, and not be done.
func (t *tree) keepOpen(p *part, s step) {
	const maxOpen = 64
	if old, has := p.displaced[s.path]; has {
		old.close()
		delete(p.displaced, s.path)
	}
	if !s.from.isFile() || len(p.displaced) >= maxOpen {
		return
	}
	if p.displaced == nil {
		p.displaced = map[string]file{}
	}
	_ = t.confined(func() error { // without it, the content so far is what is held
		return t.inFolderOf(s.path, false, func(dir int, name string) error {
			f, err := t.openFile(dir, name, s.from)
			if err == nil {
				p.displaced[s.path] = f
			}
			return err
		})
	})
}

// hold adds a change to those held back from p. A later one to the same path replaces it.
func (t *tree) hold(p *part, c change) {
	if p.held == nil {
		p.held = &action{
			ID:      "held-" + api.NewID(),
			Agent:   p.action.Agent,
			Began:   time.Now(),
			Held:    true,
			Parent:  p.action.ID,
			Waiting: true,
		}
	}
	others := slices.DeleteFunc(slices.Clone(p.held.Changes), func(other change) bool { return other.Path == c.Path })
	p.held.Changes = append(others, c)
}

// takeHeld completes what has been held back from p, and returns it.
func (t *tree) takeHeld(p *part) (Held, bool) {
	if p.held == nil {
		return Held{}, false
	}
	held := *p.held
	held.Changes = slices.Clone(held.Changes)
	for i, c := range held.Changes {
		if f, open := p.displaced[c.Path]; open {
			if final, err := t.saveOpen(f, c.Before, true); err == nil {
				held.Changes[i].Before = final
			}
			f.close()
		}
	}
	p.held, p.displaced = nil, nil
	held.Changes = sum(held.Changes)
	held.Waiting = len(held.Changes) > 0
	_ = t.log(&record{Actions: []action{held}}) // the next action reports it
	return t.describeHeld(&held), held.Waiting
}

func (t *tree) describeHeld(a *action) Held {
	var proposed []change
	for _, c := range a.Changes {
		proposed = append(proposed, change{Path: c.Path, Before: c.After, After: c.Before})
	}
	budget := int64(MaxDiffTotal)
	return Held{ID: a.ID, Root: t.root, Parent: a.Parent, Agent: a.Agent, Changes: t.describe(proposed, &budget)}
}

// Answer applies a held change if it was approved, as part of its parent, and returns the paths that it changed. One
// that was not approved stays in the history, where the operator can still undo the taking back.
func (s *Store) Answer(ctx context.Context, held Held, approved bool) (changed []string, err error) {
	err = s.with(ctx, []string{held.Root}, nil, func(trees []*tree) error {
		t := trees[0]
		a := t.byID[held.ID]
		if a == nil {
			return ErrUnknown
		}
		defer func() {
			answered := *a
			answered.Waiting = false
			_ = t.log(&record{Actions: []action{answered}}) // the next action reports it
		}()
		if !approved {
			return nil
		}
		var conflicts ConflictError
		var result Result
		plan, err := t.plan(a.Changes, false, &conflicts, &result)
		switch {
		case err != nil:
			return err
		case len(conflicts.Changed) > 0:
			return &conflicts
		case len(result.Lost) > 0:
			return fmt.Errorf("%s was too large to keep", result.Lost[0])
		}
		parent := cmp.Or(t.byID[a.Parent], &action{ID: a.Parent, Agent: a.Agent, Began: a.Began})
		p := &part{Action: Action{Approved: true}, tree: t, action: parent}
		t.parts = append(t.parts, p)
		err = t.restoreAs(p, plan)
		t.parts = slices.DeleteFunc(t.parts, func(other *part) bool { return other == p })
		changed = t.absolute(withoutParents(sum(p.changes)))
		return err
	})
	return changed, err
}
