package policy

import (
	"cmp"

	"wardgate/policy/paths"
)

// InTemp reports whether a path lies in the commands' TMPDIR, and is neither in a root nor on the way to one.
// The broker, which is not told TempDir, expects /tmp, and the daemon checks again.
func (c *Context) InTemp(name string) bool {
	return paths.InTemp(name, cmp.Or(c.TempDir, "/tmp"), append([]string{c.Workspace}, c.Roots...))
}
