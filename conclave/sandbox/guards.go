package sandbox

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"wardgate/policy/paths"
)

// A guard is a file that must stay out of reach, as itself or through a folder on the way to it.
type guard struct {
	way      []fs.FileInfo
	readable bool // only writing it does harm
	advice   string
}

func newGuards(files []string, readable bool, advice string) []guard {
	all := make([]guard, len(files))
	for i, path := range files {
		all[i] = guard{readable: readable, advice: path + ", which " + advice}
		for _, passed := range Way(path) {
			if info, err := os.Stat(passed); err == nil {
				all[i].way = append(all[i].way, info)
			}
		}
	}
	return all
}

// guards are what a worker's rules are checked against.
type guards struct {
	daemon      []guard
	otherAgents []guard
	homes       string // holds every agent's HOME and TMPDIR
}

func (p *Pool) guards(hidden []string) guards {
	secret := newGuards(p.config.Secrets, false, "holds the daemon's key; move that file out of it")
	trusted := newGuards(p.config.Trusted, true, "the daemon trusts when it starts; move that out of it")
	shared := append([]string{p.homes.dir}, hidden...)
	return guards{
		daemon:      append(secret, trusted...),
		otherAgents: newGuards(shared, false, "holds the files of other agents; move it, or narrow the root"),
		homes:       p.homes.dir,
	}
}

func (g guards) check(rule pathRule) error {
	verb := "read"
	if rule.access == writeAccess {
		verb = "write"
	}
	if rule.access == listAccess {
		return nil
	}
	isRule := func(info fs.FileInfo) bool { return os.SameFile(info, rule.info) }
	for _, guard := range slices.Concat(g.daemon, g.otherAgents) {
		if slices.ContainsFunc(guard.way, isRule) && (rule.access == writeAccess || !guard.readable) {
			return fmt.Errorf("%w: commands could %s %s and with it %s", ErrNotAllowed, verb, rule.path, guard.advice)
		}
	}
	if rule.origin == fromRoots && paths.Within(rule.path, g.homes) {
		return fmt.Errorf("%w: the root %s is among the agents' private folders", ErrNotAllowed, rule.path)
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
