package sandbox

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// A guard is a file that must stay out of reach, as itself or through a folder on the way to it.
type guard struct {
	way      []fs.FileInfo
	readable bool // only writing it does harm
	advice   string
}

func newGuard(path string, readable bool, advice string) guard {
	g := guard{readable: readable, advice: path + ", which " + advice}
	for _, passed := range Way(path) {
		if info, err := os.Stat(passed); err == nil {
			g.way = append(g.way, info)
		}
	}
	return g
}

func (p *Pool) guarded(hidden []string) []guard {
	var guards []guard
	for _, secret := range p.config.Secrets {
		guards = append(guards, newGuard(secret, false, "holds the daemon's key; move that file out of it"))
	}
	for _, trusted := range p.config.Trusted {
		guards = append(guards, newGuard(trusted, true, "the daemon trusts when it starts; move that out of it"))
	}
	if p.abi == 0 {
		return guards // with no sandbox, agents are not kept apart
	}
	for _, dir := range append([]string{p.homes.dir}, hidden...) {
		guards = append(guards, newGuard(dir, false, "holds the files of other agents; move it, or narrow the root"))
	}
	return guards
}

func (p *Pool) check(g grant, guards []guard) error {
	verb := "read"
	if g.access == writeAccess {
		verb = "write"
	}
	for _, guard := range guards {
		covered := slices.ContainsFunc(guard.way, func(info fs.FileInfo) bool { return os.SameFile(info, g.info) })
		if covered && (g.access == writeAccess || !guard.readable) {
			return fmt.Errorf("%w: commands could %s %s and with it %s", ErrNotAllowed, verb, g.path, guard.advice)
		}
	}
	if g.origin == fromRoots && Within(g.path, p.homes.dir) {
		return fmt.Errorf("%w: the root %s is among the agents' private folders", ErrNotAllowed, g.path)
	}
	return nil
}

// Way returns the real paths of all that decides where path leads: the file, each folder above it,
// and the same for the target of each link among them. What is missing is left out.
func Way(path string) []string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	seen, passed := map[string]bool{}, map[string]bool{}
	var visit func(path string)
	visit = func(path string) {
		if seen[path] {
			return
		}
		seen[path] = true
		visit(filepath.Dir(path))
		real, err := filepath.EvalSymlinks(path)
		if err != nil {
			return
		}
		passed[real] = true
		visit(real)
		if target, err := os.Readlink(path); err == nil {
			if !filepath.IsAbs(target) {
				dir, _ := filepath.EvalSymlinks(filepath.Dir(path)) // it has just resolved
				target = filepath.Join(dir, target)
			}
			visit(target)
		}
	}
	visit(path)
	return slices.Collect(maps.Keys(passed))
}

// Within reports whether path is dir or lies below it, going by their text.
func Within(path, dir string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}
