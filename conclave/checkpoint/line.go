package checkpoint

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"wardgate/policy/paths"
)

// Action is a line or a tool that can write.
type Action struct {
	ID, Agent string
	Roots     []string // the write roots, absolute and free of links
	Protect   []string // the patterns of further protected files

	// Worktrees has, for each root that is a linked worktree, its folder worktrees/NAME in the main repository.
	Worktrees map[string]string

	Text     string // of a line
	Path     string // of a tool: the one file that it writes, absolute and free of links
	Approved bool   // an approver has seen the tool's diff, so it may change a protected file

	// Damaged, unless nil, is given the texts of each file that the line has changed. If it returns true, the
	// file is put back.
	Damaged func(before, after string) bool
	// Progress, unless nil, is called while the action waits long for a checkpoint.
	Progress func(files int64)
}

// Line is an action between [Store.Begin] and [Line.Close].
type Line struct {
	// Unsaved is why the action will not be undoable in full, or nil. Protected files are held regardless.
	Unsaved error
	// Untracked lists the owner's protected files that git does not track, which a line has no need to write.
	Untracked []string

	parts []*part
}

// part is an action's share in one tree.
type part struct {
	Action
	tree    *tree
	action  *action
	claims  func(at string) bool // tells the paths that it writes; nil for a line, which may write any
	admins  []string             // in the tree of a main repository: the folders of its worktrees
	ended   bool                 // its line has, and it lingers
	words   map[string]bool      // of its Text, once they are needed
	outputs map[string]bool      // the names of the files to which its Text redirects, once they are needed
	crashed time.Time            // set for an action from before a restart: when it last may have written
	changes []change

	held      *action         // the changes to protected files that have been taken back from it
	displaced map[string]file // those files, which its processes may still be writing
	failure   error           // of taking one back
}

// Result is what an action did.
type Result struct {
	Changed  []string // absolute and sorted, like the other paths
	Lost     []string // those of them that undo cannot restore
	LeftOut  []string // the folders among them that no checkpoint covers
	Restored []string // the files that Damaged had put back
	Held     []Held
	Final    bool  // of an undo: what it replaced is not in the store, so it cannot be undone
	Lingered bool  // of an undo: one of the actions went on as a job, whose changes are not its own
	Failure  error // something that had to be put back could not be
}

// Begin takes a checkpoint for an action that is about to start. It fails only if ctx ends or the store is closed.
// The caller must then call [Line.End] and [Line.Close].
func (s *Store) Begin(ctx context.Context, a Action) (*Line, error) {
	line := &Line{}
	err := s.with(ctx, s.withMains(a.Roots, a.Worktrees), a.Progress, func(trees []*tree) error {
		admins := s.link(trees)
		for _, t := range trees {
			t.usePatterns(a.Protect)
			unsaved := t.checkpoint(nil)
			p := &part{Action: a, tree: t, admins: admins[t]}
			if a.Path != "" {
				p.claims = func(at string) bool { return paths.Within(a.Path, paths.Join(t.root, at)) }
			}
			line.Unsaved = cmp.Or(line.Unsaved, unsaved, t.begin(p))
			if p.admins == nil { // the sandbox guards a main repository's own
				line.Untracked = append(line.Untracked, t.untrackedProtected()...)
			}
			line.parts = append(line.parts, p)
			s.mu.Lock()
			t.users++
			s.mu.Unlock()
		}
		return nil
	})
	return line, err
}

func (t *tree) begin(p *part) error {
	t.active.Store(true)
	t.startHeartbeat()
	err := t.log(&record{Actions: []action{{ID: p.ID, Agent: p.Agent, Began: time.Now(), State: running}}})
	p.action = t.byID[p.ID]
	t.parts = append(t.parts, p)
	t.startPatrol()
	return err
}

// End takes a checkpoint once the line or the tool has ended. If it lingers, processes of it are still running:
// what they change belongs to no action, and protected files are held until [Line.Close].
func (l *Line) End(lingers bool) (result Result) {
	for _, p := range l.parts {
		p.tree.lock()
		p.tree.end(p, lingers, &result)
		p.tree.unlock()
	}
	return result
}

func (t *tree) end(p *part, lingers bool, result *Result) {
	_ = t.checkpoint(p) // the next action reports it
	t.putBackDamaged(p, result)
	changes := sum(p.changes)
	result.Changed = append(result.Changed, t.absolute(withoutParents(changes))...)
	for _, c := range changes {
		if c.Before.isLeftOut() && !c.After.isDir() {
			result.LeftOut = append(result.LeftOut, paths.Join(t.root, c.Path))
		} else if t.isLost(c) {
			result.Lost = append(result.Lost, paths.Join(t.root, c.Path))
		}
	}
	if held, ok := t.takeHeld(p); ok {
		result.Held = append(result.Held, held)
	}
	result.Failure = cmp.Or(result.Failure, p.failure)
	p.ended, p.changes = true, nil
	if lingers {
		t.setState(p.action, lingering)
	} else {
		t.finish(p)
	}
}

// isLost reports whether a change replaced a file whose content is not in the store.
func (t *tree) isLost(c change) bool {
	if c.Before.isFile() && c.Before.Unsaved {
		return !c.After.isFile() || !c.Before.sameWrite(c.After)
	}
	return !t.pack.has(c.Before)
}

// Close says that no process of the action is left. Only the first call counts.
func (l *Line) Close() {
	for _, p := range l.parts {
		t := p.tree
		t.lock()
		if slices.Contains(t.parts, p) {
			_ = t.checkpoint(p) // the next action reports it
			t.finish(p)
		}
		t.unlock()
		t.store.release(t)
	}
	l.parts = nil
}

func (t *tree) finish(p *part) {
	t.parts = slices.DeleteFunc(t.parts, func(other *part) bool { return other == p })
	t.setState(p.action, finished)
	if held, ok := t.takeHeld(p); ok {
		t.store.OnHeld(held)
	}
	if !slices.ContainsFunc(t.parts, func(p *part) bool { return !p.ended }) {
		clear(t.clones)
	}
	if len(t.parts) == 0 {
		t.active.Store(false)
		t.stopPatrol()
	}
}

func (t *tree) setState(a *action, s state) {
	update := *a
	update.State, update.Changes = s, nil
	update.Lingered = a.Lingered || s == lingering
	_ = t.log(&record{Actions: []action{update}}) // the next action reports it
}

// authors returns the actions that may have given a path the version e. Of several lines, those whose text
// names the file are taken to have.
func (t *tree) authors(at string, e *entry) []*part {
	var lines []*part
	for _, p := range t.parts {
		afterCrash := !p.crashed.IsZero() && e != nil && !e.isDir() && e.Changed > p.crashed.UnixNano()
		switch {
		case p.ended || afterCrash || !p.mayWrite(at):
		case p.claims == nil:
			lines = append(lines, p)
		case p.claims(at):
			return []*part{p}
		}
	}
	named := func(p *part) bool { return p.names(path.Base(at)) }
	if t.isJobsLog(at, e) && !slices.ContainsFunc(lines, named) {
		return nil
	}
	if len(lines) < 2 {
		return lines
	}
	for name := at; name != "."; name = path.Dir(name) {
		naming := slices.DeleteFunc(slices.Clone(lines), func(p *part) bool { return !p.names(path.Base(name)) })
		if len(naming) > 0 {
			return naming
		}
	}
	return lines
}

var redirection = regexp.MustCompile(`>[|&]?\s*["']?([^\s"'<>|;&()]+)`)

// isJobsLog reports whether a file has only grown, to e, and a job's text redirects to it. As a change of each line
// that runs meanwhile, it would stand in the way of every undo.
func (t *tree) isJobsLog(at string, e *entry) bool {
	return slices.ContainsFunc(t.parts, func(p *part) bool {
		if !p.ended || !e.isFile() || !p.redirectsTo(path.Base(at)) {
			return false
		}
		was := t.was(at)
		return was.isFile() && was.Inode == e.Inode && was.Size < e.Size
	})
}

func (p *part) redirectsTo(name string) bool {
	if p.outputs == nil {
		p.outputs = map[string]bool{}
		for _, match := range redirection.FindAllStringSubmatch(p.Text, -1) {
			p.outputs[path.Base(match[1])] = true
		}
	}
	return p.outputs[name]
}

// names reports whether the line has name as a word, or as an element of a path.
func (p *part) names(name string) bool {
	if p.words == nil {
		p.words = map[string]bool{}
		separates := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("/'\"`<>|;&(){}=,", r) }
		for word := range strings.FieldsFuncSeq(p.Text, separates) {
			p.words[word] = true
		}
	}
	return p.words[name]
}

// putBackDamaged restores the files that the action's Damaged objects to.
func (t *tree) putBackDamaged(p *part, result *Result) {
	if p.Damaged == nil {
		return
	}
	var plan []step
	for _, c := range sum(p.changes) {
		if !c.Before.isFile() || !c.After.same(t.now(c.Path)) || t.inObjectStore(c.Path) {
			continue
		}
		after, isText := t.pack.text(t.follow(c.Path), MaxDiffBytes)
		if !isText {
			continue
		}
		if before, ok := t.pack.text(c.Before, MaxDiffBytes); ok && p.Damaged(before, after) {
			plan = append(plan, step{path: c.Path, from: c.After, to: c.Before})
			result.Restored = append(result.Restored, paths.Join(t.root, c.Path))
		}
	}
	if len(plan) > 0 {
		result.Failure = cmp.Or(result.Failure, t.restore(plan))
		_ = t.checkpoint(p) // the next action reports it
	}
}

// follow returns the entry to which a path leads within the root, through the links at its end.
func (t *tree) follow(at string) *entry {
	const maxLinks = 8
	e := t.now(at)
	for range maxLinks {
		if !e.isLink() {
			break
		}
		var inside bool
		if at, inside = t.resolve(path.Dir(at), e.Content); !inside {
			return nil
		}
		e = t.now(at)
	}
	return e
}
