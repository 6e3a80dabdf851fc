package checkpoint

import (
	"path"
	"slices"
	"strings"

	"wardgate/conclave/checkpoint/gitrepo"
	"wardgate/policy/paths"
)

// A root that is a linked worktree has its index, its branch and its objects in the git folder of a main repository.
// That folder has a tree of its own, which it shares with the other worktrees.

// mainRepository is what a worktree's tree knew of its main repository when the last line began.
type mainRepository struct {
	dir        string // absolute
	seq        int64  // of that folder's tree
	commits    []string
	indexEntry *entry
	index      *gitrepo.Index
}

func mainOf(admin string) string { return path.Dir(path.Dir(admin)) }

// withMains returns the outermost of these roots and of their main repositories. A main repository that a line has
// damaged is no longer among worktrees, and so each is remembered.
func (s *Store) withMains(roots []string, worktrees map[string]string) []string {
	all := slices.Clone(roots)
	for _, root := range roots {
		if admin := worktrees[root]; admin != "" {
			s.admins.Store(root, admin)
		}
		if admin, linked := s.admins.Load(root); linked {
			all = append(all, mainOf(admin.(string)))
		}
	}
	return outermost(all)
}

// link tells each worktree among trees of its main repository. It returns their folders in each of those.
func (s *Store) link(trees []*tree) map[*tree][]string {
	admins := map[*tree][]string{}
	for _, t := range trees {
		stored, _ := s.admins.Load(t.root)
		admin, linked := stored.(string)
		i := slices.IndexFunc(trees, func(other *tree) bool { return linked && other.root == mainOf(admin) })
		if i < 0 {
			continue
		}
		main := trees[i]
		admin, _ = main.relative(admin)
		admins[main] = append(admins[main], admin)
		_ = main.checkpoint(nil) // the one that follows reports it
		if t.main != nil && t.main.dir == main.root && t.main.seq == main.seq {
			continue
		}
		index := main.now(join(admin, "index"))
		t.main = &mainRepository{
			dir:        main.root,
			seq:        main.seq,
			commits:    main.ownersCommits(repository{gitDir: admin, common: "."}),
			indexEntry: index,
			index:      main.parseIndex(index),
		}
		t.retrack = true
	}
	return admins
}

// inMainRepository reports whether a path belongs to the root's own working tree, and that is a linked one.
func (t *tree) inMainRepository(at string) bool {
	r, found := t.repositoryOf(at)
	return t.main != nil && !found && r.worktree == "." && t.now(".git").isFile()
}

// mayWrite reports whether a line is taken to write a path. In a main repository other worktrees are at work too, so
// a line has only the objects, its worktree's folder and branch, and the refs that its text names.
func (p *part) mayWrite(at string) bool {
	t := p.tree
	if p.admins == nil || t.inObjectStore(at) || paths.Within(at, p.admins...) {
		return true
	}
	ref := strings.TrimPrefix(at, "logs/")
	if !paths.Within(ref, "refs") {
		return false
	}
	for _, admin := range p.admins {
		for _, v := range []view{t.was, t.now} {
			head, _ := t.pack.text(v(join(admin, "HEAD")), MaxSettingsBytes)
			if paths.Within(strings.TrimSpace(strings.TrimPrefix(head, "ref: ")), ref) {
				return true
			}
		}
	}
	return !paths.Within(ref, "refs/remotes") && p.names(path.Base(ref)) && !t.isCheckedOut(ref)
}

// isCheckedOut reports whether a main repository, or any of its worktrees, is on that branch.
func (t *tree) isCheckedOut(ref string) bool {
	heads := []string{"HEAD"}
	if worktrees := t.top.find("worktrees"); worktrees != nil {
		for name := range worktrees.children {
			heads = append(heads, "worktrees/"+name+"/HEAD")
		}
	}
	return slices.ContainsFunc(heads, func(at string) bool {
		head, _ := t.pack.text(t.now(at), MaxSettingsBytes)
		return strings.TrimSpace(head) == "ref: "+ref
	})
}
