package sandbox

import (
	"slices"

	"wardgate/policy/paths"
)

// Worktrees gives, for each write root that is a linked worktree, its folder worktrees/NAME in a main repository
// that commands with these rights can write although it lies in none of their roots.
func (p *Pool) Worktrees(rights Rights) map[string]string {
	forgeable := slices.Concat(rights.Write, rights.Read, rights.Hidden, p.config.WriteRoots, []string{p.homes.dir})
	admins := map[string]string{}
	for _, root := range rights.Write {
		if admin := worktreeAdmin(root); admin != "" && !paths.Within(admin, forgeable...) {
			admins[root] = admin
		}
	}
	return admins
}
