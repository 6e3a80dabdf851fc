package policy

import (
	"path"
	"slices"
	"strings"

	"wardgate/policy/catalogue"
	"wardgate/policy/paths"
)

// A pathContext tells where a path lies among the workspace, the roots and the granted folders.
type pathContext struct {
	Context
	// alias is the broker's name for Workspace. In the conclave, where paths are resolved, rules
	// and grants may know a path by either name.
	alias string
}

// start is the directory in which the action begins.
func (s *pathContext) start() location {
	return location{}.enter(catalogue.Arg{Text: s.Workspace}).enter(catalogue.Arg{Text: s.Dir})
}

// anyName reports whether test holds for some name of a path.
func (s *pathContext) anyName(name string, test func(string) bool) bool {
	if test(name) {
		return true
	}
	return s.alias != "" && s.alias != s.Workspace && paths.Within(name, s.Workspace) &&
		test(path.Join(s.alias, strings.TrimPrefix(name, s.Workspace)))
}

// outside reports whether a path is known to lie outside the roots and the granted folders.
func (s *pathContext) outside(name string) bool {
	if name == "" || s.Workspace == "" && len(s.Roots) == 0 {
		return false
	}
	return !paths.Within(name, s.Workspace) && !paths.Within(name, s.Roots...) && !s.granted(name, false)
}

// granted reports whether a folder grant covers a path.
func (s *pathContext) granted(name string, write bool) bool {
	return slices.ContainsFunc(s.Grants, func(g Grant) bool {
		inFolder := func(name string) bool { return paths.Within(name, g.Folder.Path) }
		return g.Folder != nil && (g.Folder.Write || !write) && s.anyName(name, inFolder)
	})
}
