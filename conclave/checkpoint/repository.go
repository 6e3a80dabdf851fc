package checkpoint

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"wardgate/conclave/checkpoint/gitrepo"
	"wardgate/policy/paths"
)

// view gives the entry at a path: tree.now, or tree.was.
type view func(at string) *entry

func isDotGit(at string) bool { return strings.EqualFold(path.Base(at), ".git") }

// isGitDir reports whether git would take a folder for a repository. One named .git counts while it is half made.
func (v view) isGitDir(dir string) bool {
	if isDotGit(dir) {
		return v(dir).isDir()
	}
	has := func(name string) bool { return v(join(dir, name)) != nil }
	return has("HEAD") && (has("commondir") || has("objects") && has("refs"))
}

// gitDirOf returns the repository that holds a path, or did at the last checkpoint, and the path within it.
func (t *tree) gitDirOf(at string) (gitDir, inside string, found bool) {
	for dir := range folders(at) {
		if isDotGit(dir) || view(t.now).isGitDir(dir) || len(t.before) > 0 && view(t.was).isGitDir(dir) {
			inside, _ = below(at, dir)
			return dir, inside, true
		}
	}
	return "", "", false
}

// inObjectStore reports whether a path is, or lies in, the object store of git or of LFS.
func (t *tree) inObjectStore(at string) bool {
	if !strings.Contains(at, "objects") {
		return false
	}
	_, inside, _ := t.gitDirOf(at)
	return paths.Within(inside, "objects", "lfs/objects")
}

func (t *tree) isGitLock(at string) bool {
	if !strings.HasSuffix(at, ".lock") && path.Base(at) != "gc.pid" {
		return false
	}
	_, _, inGit := t.gitDirOf(at)
	return inGit
}

// describesRepository reports whether a path may be an index, a ref or a config.
func (t *tree) describesRepository(at string) bool {
	name := path.Base(at)
	if name == "config" { // its folder may turn out to be a repository
		return true
	}
	if strings.Contains(at, "refs") || name == "HEAD" || strings.Contains(name, "index") {
		_, _, inGit := t.gitDirOf(at)
		return inGit
	}
	return false
}

// resolve returns where a path that is written in the folder dir leads, if that is within the root.
// It goes by the text, and so refuses a ".." that may follow a link.
func (t *tree) resolve(dir, written string) (string, bool) {
	rest := strings.TrimPrefix(written, "./")
	for strings.HasPrefix(rest, "../") {
		rest = rest[len("../"):]
	}
	absolute := paths.Join(paths.Join(t.root, dir), written)
	if rest != ".." && slices.Contains(strings.Split(rest, "/"), "..") {
		return "", false
	}
	return t.relative(absolute)
}

// relative turns an absolute path into one of the index.
func (t *tree) relative(absolute string) (string, bool) {
	if absolute == t.root {
		return ".", true
	}
	return strings.CutPrefix(absolute, strings.TrimSuffix(t.root, "/")+"/")
}

// pointee returns the repository within the root to which e, as the .git or commondir file at that path, leads.
func (t *tree) pointee(at string, e *entry) (string, bool) {
	text, ok := t.pack.text(e, MaxSettingsBytes)
	if isDotGit(at) {
		text, ok = strings.CutPrefix(text, "gitdir: ")
	}
	dir, inside := t.resolve(path.Dir(at), strings.TrimRight(text, "\r\n"))
	return dir, ok && inside && view(t.now).isGitDir(dir)
}

// repository is the working tree that holds some path.
type repository struct {
	worktree string
	gitDir   string // has the index
	common   string // has the refs and the objects
}

func (t *tree) repositoryOf(at string) (r repository, found bool) {
	for dir := range folders(at) {
		r = repository{worktree: dir, gitDir: join(dir, ".git")}
		e := t.now(r.gitDir)
		if e == nil {
			continue
		}
		found = e.isDir()
		if !found {
			r.gitDir, found = t.pointee(r.gitDir, e)
		}
		r.common = r.gitDir
		pointer := join(r.gitDir, "commondir")
		if common, ok := t.pointee(pointer, t.now(pointer)); ok {
			r.common = common
		}
		break
	}
	return r, found
}

// noIndex stands for the index file of a path that has none.
var noIndex = &entry{}

func (t *tree) indexEntry(at string) *entry {
	if t.inMainRepository(at) {
		return cmp.Or(t.main.indexEntry, noIndex)
	}
	if r, found := t.repositoryOf(at); found && t.now(join(r.gitDir, "index")) != nil {
		return t.now(join(r.gitDir, "index"))
	}
	return noIndex
}

// parseIndex returns nil for a file that cannot be read as an index.
func (t *tree) parseIndex(e *entry) *gitrepo.Index {
	if !e.isFile() {
		return nil
	}
	index, known := t.indexes[e.Content]
	if !known {
		text, _ := t.pack.text(e, MaxIndexBytes)
		index, _ = gitrepo.ParseIndex([]byte(text))
		const remembered = 4
		if len(t.indexes) >= remembered {
			clear(t.indexes)
		}
		t.indexes[e.Content] = index
	}
	return index
}

// tracks reports whether git tracks a path, or one below it. An index that cannot be read may track anything.
func (t *tree) tracks(at string) bool {
	if t.inMainRepository(at) {
		return t.main.index != nil && t.main.index.Tracks(at)
	}
	r, found := t.repositoryOf(at)
	if !found {
		return false
	}
	inside, _ := below(at, r.worktree)
	for name, n := range t.top.find(r.gitDir).children {
		if name != "index" && !strings.HasPrefix(name, "sharedindex.") {
			continue
		}
		if index := t.parseIndex(n.entry); index == nil || index.Tracks(inside) {
			return true
		}
	}
	return false
}

// stagesAlike reports whether a and b are versions of a git index that differ only in their stat data.
func (t *tree) stagesAlike(at string, a, b *entry) bool {
	if _, inside, _ := t.gitDirOf(at); inside != "index" {
		return false
	}
	first, second := t.parseIndex(a), t.parseIndex(b)
	return first != nil && second != nil && first.Digest == second.Digest
}

// ownerRef is where the owner had a ref that an agent has since moved, made or deleted.
type ownerRef struct {
	Ref    refName
	Commit string // empty if the owner had no such ref
	Forget bool   // the ref is the owner's again
}

type refName struct{ GitDir, Name string }

// refs returns the commit of each ref of a repository, and of a detached HEAD.
func (t *tree) refs(gitDir string, v view) map[string]string {
	refs := map[string]string{}
	packed, _ := t.pack.text(v(join(gitDir, "packed-refs")), MaxIndexBytes)
	for line := range strings.Lines(packed) {
		if id, name, _ := strings.Cut(strings.TrimSpace(line), " "); gitrepo.IsID(id) {
			refs[name] = id
		}
	}
	loose := []string{join(gitDir, "HEAD")}
	dir := join(gitDir, "refs")
	t.top.find(dir).each(dir, func(at string, _ *node) { loose = append(loose, at) })
	for at := range t.before {
		if strings.HasPrefix(at, dir+"/") {
			loose = append(loose, at)
		}
	}
	for _, at := range loose {
		text, _ := t.pack.text(v(at), MaxSettingsBytes)
		if id := strings.TrimSpace(text); gitrepo.IsID(id) {
			name, _ := below(at, gitDir)
			refs[name] = id
		}
	}
	return refs
}

// isClone reports whether a repository was made, by the lines that are running, in a new or empty folder.
// What such a clone fetched counts as the owner's.
func (t *tree) isClone(r repository) bool {
	if t.clones[r.common] {
		return true
	}
	if t.was(r.common) != nil || t.protection(r.worktree) != paths.Unprotected {
		return false
	}
	for name := range t.top.find(r.worktree).children {
		if t.was(join(r.worktree, name)) != nil {
			return false
		}
	}
	for ref, commit := range t.ownerRefs {
		if ref.GitDir == r.common && commit != "" && r.worktree == "." {
			return false // the owner's repository was deleted first
		}
	}
	t.clones[r.common] = true
	return true
}

func isFetched(ref string) bool { return paths.Within(ref, "refs/remotes", "refs/tags") }

// ownersCommits returns the commits at which the owner has left the refs of a repository.
func (t *tree) ownersCommits(r repository) []string {
	refs := t.refs(r.common, t.was)
	for ref, commit := range t.ownerRefs {
		if ref.GitDir == r.common {
			refs[ref.Name] = commit
		}
	}
	if t.isClone(r) {
		fetched := t.refs(r.common, t.now)
		maps.DeleteFunc(fetched, func(name, _ string) bool { return !isFetched(name) })
		maps.Copy(refs, fetched)
	}
	var commits []string
	for _, name := range slices.Sorted(maps.Keys(refs)) { // branches sort before remotes and tags
		if commit := refs[name]; commit != "" && len(commits) < MaxBranches && !slices.Contains(commits, commit) {
			commits = append(commits, commit)
		}
	}
	return commits
}

// noteRefs keeps ownerRefs up to date with the changes that are about to be committed.
func (t *tree) noteRefs(r *record, changed []string) {
	gitDirs := map[string]bool{}
	for _, at := range changed {
		if t.describesRepository(at) {
			gitDir, inside, _ := t.gitDirOf(at)
			gitDirs[gitDir] = gitDirs[gitDir] || paths.Within(inside, "HEAD", "packed-refs", "refs")
		}
	}
	byAgent := len(t.parts) > 0
	for gitDir, moved := range gitDirs {
		if !moved {
			continue
		}
		cloned := t.clones[gitDir]
		if repo, found := t.repositoryOf(gitDir); found && byAgent && repo.common == gitDir {
			cloned = t.isClone(repo)
		}
		was, now := t.refs(gitDir, t.was), t.refs(gitDir, t.now)
		all := maps.Clone(was)
		maps.Copy(all, now)
		for name := range all {
			ref := refName{gitDir, name}
			owners, displaced := t.ownerRefs[ref]
			switch ownersNow := !byAgent || cloned && isFetched(name); {
			case was[name] == now[name]:
			case displaced && (ownersNow || owners == now[name]):
				r.Refs = append(r.Refs, ownerRef{Ref: ref, Forget: true})
			case !displaced && !ownersNow:
				r.Refs = append(r.Refs, ownerRef{Ref: ref, Commit: was[name]})
			}
		}
	}
}

// atOwnersBranch reports whether a branch that no agent has moved holds e at that path.
func (t *tree) atOwnersBranch(at string, e *entry) bool {
	r, found := t.repositoryOf(at)
	if _, _, inGit := t.gitDirOf(at); inGit || !found && !t.inMainRepository(at) {
		return false
	}
	var common string
	var commits []string
	if found {
		common, commits = paths.Join(t.root, r.common), t.ownersCommits(r)
	} else {
		common, commits = t.main.dir, t.main.commits
	}
	var version gitrepo.Version
	if e.isLink() {
		version = gitrepo.Version{Mode: gitrepo.ModeLink, Content: e.Content}
	} else if e != nil {
		if version.Content, found = t.pack.text(e, MaxDiffBytes); !found {
			return false
		}
		version.Mode = gitrepo.ModeFile
		if e.Mode&0o100 != 0 {
			version.Mode = gitrepo.ModeExecutable
		}
	}
	catFile := func(option, stdin string) ([]byte, error) {
		return t.store.Git(t.root, stdin, "--git-dir", common, "--no-replace-objects", "cat-file", option)
	}
	inside, _ := below(at, r.worktree)
	return gitrepo.Holds(catFile, commits, inside, version)
}
