package checkpoint

import (
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"wardgate/conclave/checkpoint/gitrepo"
	"wardgate/policy/paths"
)

// guard is the part of a tree that is about protected files.
type guard struct {
	patterns  []string
	targets   []string        // what protected files point to: the targets of links, core.hooksPath and includes
	protected map[string]bool // the files and links at the last checkpoint that are protected or redirect

	owners    map[string]*entry  // the owner's latest version of each that an agent has replaced by one that passes
	ownerRefs map[refName]string // see ownerRef
	clones    map[string]bool    // the repositories that the running lines have cloned
	passed    map[string]*entry  // the versions since the last checkpoint that need no second look

	unjudged  map[string]bool      // the paths that have changed since a patrol found them harmless
	missing   map[string]time.Time // when a patrol first found each protected file deleted
	patrol    *time.Timer
	suspected bool // by the last patrol
}

func newGuard() guard {
	return guard{
		protected: map[string]bool{},
		owners:    map[string]*entry{},
		ownerRefs: map[refName]string{},
		clones:    map[string]bool{},
		passed:    map[string]*entry{},
		unjudged:  map[string]bool{},
		missing:   map[string]time.Time{},
	}
}

// ownerVersion sets a path in guard.owners.
type ownerVersion struct {
	Path   string
	Entry  *entry
	Forget bool // the file is the owner's again
}

// role is what git makes of one of its own files.
type role int

const (
	noRole role = iota
	hook
	settings
	pointer
)

func (t *tree) gitRole(at string) role {
	if isDotGit(at) {
		return pointer
	}
	lower := strings.ToLower(at)
	if !strings.Contains(lower, "hooks") && !strings.Contains(lower, "config") && !strings.HasSuffix(lower, "commondir") {
		return noRole
	}
	_, inside, _ := t.gitDirOf(at)
	switch inside = strings.ToLower(inside); {
	case inside == "config" || inside == "config.worktree":
		return settings
	case inside == "commondir":
		return pointer
	case paths.Within(inside, "hooks") && !strings.HasSuffix(inside, ".sample"):
		return hook
	}
	return noRole
}

func (t *tree) protection(at string) paths.Protection {
	if t.gitRole(at) != noRole {
		return paths.Protected
	}
	best := paths.Protects(t.root, at, t.patterns)
	for _, target := range t.targets {
		if _, inside := below(at, target); inside {
			return paths.Protected
		}
		if _, above := below(target, at); above && at != "." {
			best = max(best, paths.OnTheWay)
		}
	}
	return best
}

// isObeyed reports whether e, at that path, is a protected file or a link that redirects one.
func (t *tree) isObeyed(at string, e *entry) bool {
	if e == nil || e.isDir() {
		return false
	}
	protection := t.protection(at)
	if protection == paths.Protected || !e.isLink() {
		return protection == paths.Protected
	}
	_, _, inGit := t.gitDirOf(at)
	return inGit || protection == paths.OnTheWay
}

func (t *tree) usePatterns(list []string) {
	if !slices.Equal(list, t.patterns) {
		_ = t.log(&record{Protect: &patterns{list}}) // the checkpoint that follows reports it
		t.findProtected()
	}
}

// findProtected looks at the whole index. A target may itself be a link, and so it looks again.
func (t *tree) findProtected() {
	const maxRounds = 8
	for range maxRounds {
		clear(t.protected)
		t.top.each(".", func(at string, n *node) {
			if !t.isObeyed(at, n.entry) {
				return
			}
			t.protected[at] = true
			if n.entry.isFile() && (n.watch == 0 || n.entry.Unsaved) {
				n.parent.mark(n.name, reread)
			}
		})
		if !t.findTargets() {
			return
		}
	}
}

func (t *tree) updateProtected(changed []string) {
	touched := false
	for _, at := range changed {
		touched = touched || t.protected[at]
		delete(t.protected, at)
		if t.isObeyed(at, t.now(at)) {
			t.protected[at], touched = true, true
		}
	}
	if touched && t.findTargets() {
		t.findProtected()
	}
}

// findTargets sets t.targets, and reports whether they have changed.
func (t *tree) findTargets() bool {
	found := map[string]bool{}
	add := func(dir, written string) {
		if target, inside := t.resolve(dir, written); inside && target != "." {
			found[target] = true
		}
	}
	for at := range t.protected {
		e := t.was(at)
		if e.isLink() && !isDotGit(at) && path.Base(at) != "HEAD" {
			add(path.Dir(at), e.Content)
		}
		if t.gitRole(at) != settings {
			continue
		}
		text, _ := t.pack.text(e, MaxSettingsBytes)
		all, _ := gitrepo.ParseConfig(text)
		for _, setting := range all {
			switch setting.Key() {
			case "core.hookspath", "core.fsmonitor": // relative to the working tree
				add(path.Dir(path.Dir(at)), setting.Value)
			case "include.path", "includeif.path":
				add(path.Dir(at), setting.Value)
			}
		}
	}
	delete(found, "true")
	delete(found, "false")
	before := t.targets
	t.targets = slices.Sorted(maps.Keys(found))
	return !slices.Equal(before, t.targets)
}

// untrackedProtected lists the owner's protected files that ordinary git does not write.
func (t *tree) untrackedProtected() []string {
	var names []string
	for _, at := range slices.Sorted(maps.Keys(t.protected)) {
		_, displaced := t.owners[at]
		role := t.gitRole(at)
		if len(names) < MaxMounted && !displaced && t.now(at).isFile() && (role == hook || role == noRole && !t.tracks(at)) {
			names = append(names, paths.Join(t.root, at))
		}
	}
	return names
}

// mayBeAgents reports whether something other than the owner, or a change that was approved, may have written a path.
func (t *tree) mayBeAgents(at string) bool {
	lines := false
	for _, p := range t.parts {
		if p.claims != nil && p.claims(at) {
			return !p.Approved
		}
		lines = lines || p.claims == nil && p.mayWrite(at)
	}
	return lines
}

// suspects returns the steps that take back what may not stay. A deletion may be the start of that of the whole
// folder, so it counts only once it is final or overdue.
func (t *tree) suspects(final bool) (plan []step) {
	if t.was(".") == nil || len(t.parts) == 0 {
		return nil
	}
	candidates := maps.Keys(t.unjudged)
	if final || slices.ContainsFunc(slices.Collect(candidates), marksRepository) {
		candidates = maps.Keys(t.before)
	}
	later := map[string]bool{}
	for at := range candidates {
		was, now := t.was(at), t.now(at)
		if now != nil {
			delete(t.missing, at)
		}
		if was.same(now) || now == nil && !final && !t.protected[at] {
			continue
		}
		if now == nil && !final && !t.isOverdue(at) {
			later[at] = true
			continue
		}
		if head, wakes := t.wakesRepository(at); wakes && t.mayBeAgents(at) {
			plan = append(plan, step{path: head, from: t.now(head), force: true})
			continue
		}
		if !t.isObeyed(at, now) && !t.isObeyed(at, was) || !t.mayBeAgents(at) {
			continue
		}
		if t.newlyCovered(at) && t.gitRole(at) == noRole { // the owner's git enters a repository once it is tracked
			continue
		}
		if checked, found := t.passed[at]; found && checked == now || t.passes(at, was, now) {
			t.passed[at] = now
			continue
		}
		t.top.find(at).each(at, func(inner string, n *node) {
			if inner != at && was != nil {
				plan = append(plan, step{path: inner, from: n.entry, force: true})
			}
		})
		plan = append(plan, step{path: at, from: now, to: was, force: true})
	}
	t.unjudged = later
	for _, s := range plan {
		t.unjudged[s.path] = true
	}
	slices.SortFunc(plan, func(a, b step) int { return strings.Compare(a.path, b.path) })
	return slices.CompactFunc(plan, func(a, b step) bool { return a.path == b.path })
}

// isOverdue reports whether a protected file has been missing for a while, and no line's end is in sight:
// only jobs are running.
func (t *tree) isOverdue(at string) bool {
	if _, noted := t.missing[at]; !noted {
		t.missing[at] = time.Now()
	}
	lineRuns := slices.ContainsFunc(t.parts, func(p *part) bool { return !p.ended })
	return !lineRuns && time.Since(t.missing[at]) > deletionDelay
}

// marksRepository reports whether a path has one of the names by which git knows a repository.
func marksRepository(at string) bool {
	return slices.Contains([]string{"HEAD", "commondir", "objects", "refs"}, path.Base(at))
}

// wakesRepository reports whether a new name has made a repository of a folder that already held hooks or a config.
func (t *tree) wakesRepository(at string) (head string, wakes bool) {
	dir := path.Dir(at)
	if !marksRepository(at) {
		return "", false
	}
	holds := t.was(join(dir, "hooks")) != nil || t.was(join(dir, "config")) != nil
	return join(dir, "HEAD"), holds && view(t.now).isGitDir(dir) && !view(t.was).isGitDir(dir)
}

// passes reports whether an agent may turn the protected file at a path from was into now.
func (t *tree) passes(at string, was, now *entry) bool {
	owners, displaced := t.owners[at]
	if !displaced {
		owners = was
	}
	if sameContent(owners, now) {
		return true
	}
	if now == nil {
		return t.deletionPasses(at, was)
	}
	switch t.gitRole(at) {
	case hook:
		if text, _ := t.pack.text(now, MaxSettingsBytes); gitrepo.IsLFSHook(text) && (was == nil || t.isLFSHook(was)) {
			return true
		}
	case settings:
		if t.steersAlike(at, now, was) || t.steersAlike(at, now, owners) {
			return true
		}
	case pointer:
		return t.pointerPasses(at, was, now)
	}
	return !now.isDir() && (t.isOwnersCopy(at, now) || t.atOwnersBranch(at, now))
}

// sameContent is entry.same, but for the owner and for the bits of the mode that git does not keep.
func sameContent(a, b *entry) bool {
	const kept = 0o170100
	if a == nil || b == nil || a.Unsaved || b.Unsaved {
		return a.same(b)
	}
	return a.Content == b.Content && a.Mode&kept == b.Mode&kept
}

func (t *tree) isLFSHook(e *entry) bool {
	text, _ := t.pack.text(e, MaxSettingsBytes)
	return gitrepo.IsLFSHook(text)
}

// steersAlike reports whether two versions of a git config start the same programs.
func (t *tree) steersAlike(at string, a, b *entry) bool {
	steering := func(e *entry) ([]gitrepo.Setting, bool) {
		text, read := t.pack.text(e, MaxSettingsBytes)
		all, parsed := gitrepo.ParseConfig(text)
		inside := func(worktree string) bool {
			_, inside := t.resolve(path.Dir(at), worktree)
			return inside
		}
		return gitrepo.Steering(all, inside), e == nil || read && parsed
	}
	first, firstOK := steering(a)
	second, secondOK := steering(b)
	return firstOK && secondOK && slices.Equal(first, second)
}

// pointerPasses allows what `git worktree` and `git submodule` write: a pointer to a repository within the root,
// whose own files are protected in their turn.
func (t *tree) pointerPasses(at string, was, now *entry) bool {
	if now.isDir() {
		return true
	}
	target, inside := t.pointee(at, now)
	if isDotGit(at) {
		return inside && (!was.isDir() || strings.Contains(target, "/modules/"))
	}
	return inside && path.Dir(path.Dir(at)) == join(target, "worktrees")
}

// deletionPasses allows a protected file to go with the project or the repository that it serves, and a tracked one to
// go for a branch that lacks it.
func (t *tree) deletionPasses(at string, was *entry) bool {
	if gitDir, _, inGit := t.gitDirOf(at); inGit {
		return t.gitRole(at) == pointer || t.now(join(gitDir, "HEAD")) == nil || t.isLFSHook(was)
	}
	if isDotGit(at) || t.now(t.project(at)) == nil {
		return true
	}
	return t.atOwnersBranch(at, was) && t.atOwnersBranch(at, nil)
}

// project returns what a protected file serves: its repository, or the nearest folder that is no part of its name.
func (t *tree) project(at string) string {
	if gitDir, _, inGit := t.gitDirOf(at); inGit {
		return gitDir
	}
	for dir := range folders(at) {
		if t.protection(dir) == paths.Unprotected {
			return dir
		}
	}
	return "."
}

// isOwnersCopy reports whether a file came with a copy or a rename of one of the owner's projects.
func (t *tree) isOwnersCopy(at string, e *entry) bool {
	project := t.project(at)
	if t.was(project) != nil {
		return false
	}
	name, _ := below(at, project)
	for other := range t.protected {
		owners, displaced := t.owners[other]
		if !displaced {
			owners = t.was(other)
		}
		alike := sameContent(owners, e) || t.gitRole(other) == settings && sameContent(t.was(other), e)
		if alike && (other == name || strings.HasSuffix(other, "/"+name)) {
			return true
		}
	}
	return false
}

// noteProtected keeps guard.owners up to date with the changes that are about to be committed.
func (t *tree) noteProtected(r *record, changed []string) {
	for _, at := range changed {
		was, now := t.before[at], t.now(at)
		owners, displaced := t.owners[at]
		if !displaced && !t.protected[at] && !t.isObeyed(at, now) {
			continue
		}
		switch byAgent := t.mayBeAgents(at); {
		case displaced && (!byAgent || owners.same(now)):
			r.Owners = append(r.Owners, ownerVersion{Path: at, Forget: true})
		case !displaced && byAgent:
			r.Owners = append(r.Owners, ownerVersion{Path: at, Entry: was})
		}
	}
	clear(t.passed)
	clear(t.missing)
}
