package policy

import (
	"path"
	"slices"
	"strings"

	"wardgate/policy/catalogue"
)

// A scope answers questions about paths.
type scope struct {
	Context
	// alias is the broker's name for Workspace. In the conclave, where paths are resolved, rules
	// and grants may know a path by either name.
	alias string
}

// start is the directory in which the action begins.
func (s *scope) start() location {
	return location{}.enter(catalogue.Arg{Text: s.Workspace}).enter(catalogue.Arg{Text: s.Dir})
}

// anyName reports whether test holds for some name of a path.
func (s *scope) anyName(name string, test func(string) bool) bool {
	if test(name) {
		return true
	}
	return s.alias != "" && s.alias != s.Workspace && within(name, s.Workspace) &&
		test(path.Join(s.alias, strings.TrimPrefix(name, s.Workspace)))
}

// outside reports whether a path is known to lie outside the roots and the granted folders.
func (s *scope) outside(name string) bool {
	if name == "" || s.Workspace == "" && len(s.Roots) == 0 {
		return false
	}
	return !within(name, s.Workspace) && !s.inRoots(name) && !s.granted(name, false)
}

func (s *scope) inRoots(name string) bool {
	return slices.ContainsFunc(s.Roots, func(root string) bool { return within(name, root) })
}

// granted reports whether a folder grant covers a path.
func (s *scope) granted(name string, write bool) bool {
	return slices.ContainsFunc(s.Grants, func(g Grant) bool {
		return g.Folder != nil && (g.Folder.Write || !write) && s.anyName(name, func(n string) bool { return within(n, g.Folder.Path) })
	})
}

// within reports whether the clean, absolute name is folder or lies below it.
func within(name, folder string) bool {
	if folder == "" {
		return false
	}
	rest, found := strings.CutPrefix(name, strings.TrimSuffix(path.Clean(folder), "/"))
	return found && name != "" && (rest == "" || rest[0] == '/')
}

// steersGit reports whether writing a path can make git start a program.
func steersGit(name string) bool {
	_, inside, found := strings.Cut(strings.ToLower(name)+"/", "/.git/")
	return found && (inside == "" || strings.Contains("/"+inside, "/hooks/") || strings.HasPrefix(path.Base(inside), "config"))
}
