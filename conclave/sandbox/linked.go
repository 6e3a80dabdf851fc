package sandbox

// A workspace may depend on a folder outside it: a linked git worktree on its main repository, and a
// virtual environment on its interpreter. The files that name those folders can be written by commands, so
// each folder must itself show that it is what the workspace says.

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"wardgate/policy/paths"
)

const (
	maxPointerFile  = 8 << 10 // bytes that are read of a .git file or a pyvenv.cfg
	maxVenvSearched = 200     // entries at the top of a root that are tried as, or for, a virtual environment

	// What a command may read of an interpreter's folder. That of conda also holds settings with tokens.
	interpreterParts = "bin lib lib64 libexec include share ssl"
)

// managedInterpreter matches the folder of one Python that uv, pyenv, asdf, mise or rye has installed.
var managedInterpreter = regexp.MustCompile(`/(uv/python|\.?pyenv/versions|installs/python|\.rye/py)/[^/]+$`)

// linkedRules are for the folders on which the roots depend.
func (p *Pool) linkedRules(rights Rights) (rules pathRules) {
	roots := slices.Concat(rights.Write, rights.Read)
	forgeable := slices.Concat(roots, rights.Hidden, p.config.WriteRoots, []string{p.homes.dir})
	var environments []string
	for i, root := range roots {
		if slices.Index(roots, root) < i {
			continue
		}
		if admin := worktreeAdmin(root); admin != "" && !paths.Within(admin, forgeable...) {
			writable := !rights.ReadOnly && paths.Within(root, rights.Write...)
			rules = append(rules, p.repositoryRules(admin, writable)...)
		}
		environments = append(environments, possibleEnvironments(root)...)
	}
	for _, dir := range p.path {
		environments = append(environments, filepath.Dir(dir.path))
	}
	var seen []string
	for _, environment := range environments {
		named, real := interpreterOf(environment)
		if real == "" || paths.Within(real, forgeable...) || slices.Contains(seen, named) {
			continue
		}
		seen = append(seen, named)
		for part := range strings.FieldsSeq(interpreterParts) {
			rules = append(rules, pathRule{path: real + "/" + part, alias: named + "/" + part, origin: fromLinks})
		}
	}
	return rules
}

// readPointer returns the resolved path that a file in dir holds after prefix, or "".
func readPointer(dir, name, prefix string) string {
	text, _ := readSmallFile(dir+"/"+name, maxPointerFile) // one that cannot be read points nowhere
	target, found := strings.CutPrefix(strings.TrimRight(string(text), "\r\n"), prefix)
	if !found || target == "" {
		return ""
	}
	resolved, _ := filepath.EvalSymlinks(paths.From(dir, target)) // "" if it is missing
	return resolved
}

// worktreeAdmin returns the folder worktrees/NAME of the main repository, if that points back at root.
func worktreeAdmin(root string) string {
	admin := readPointer(root, ".git", "gitdir: ")
	common := filepath.Dir(filepath.Dir(admin))
	if filepath.Base(filepath.Dir(admin)) != "worktrees" || !holdsAny(common, "objects") || !holdsAny(common, "HEAD") ||
		readPointer(admin, "gitdir", "") != root+"/.git" {
		return ""
	}
	return admin
}

// repositoryRules open the git folder of a worktree's main repository, and none of its checked-out files.
// Its settings and hooks, which the owner's git obeys, stay read-only.
func (p *Pool) repositoryRules(admin string, writable bool) pathRules {
	common := filepath.Dir(filepath.Dir(admin))
	rules := pathRules{{path: common, origin: fromRepository}}
	if !writable {
		return rules
	}
	if guarded, ok := guardedGitFiles(common, admin); ok && p.Isolation() == IsolationNamespaces {
		rules[0].access = writeAccess
		for _, path := range guarded {
			rules = append(rules, pathRule{path: path, origin: fromProtect})
		}
		return rules
	}
	// Landlock alone cannot open the top of the folder, where git locks packed-refs, without its config.
	rules = append(rules, pathRule{path: admin, access: writeAccess, origin: fromLinks})
	for _, name := range []string{"objects", "refs", "logs", "reftable", "lfs", "rr-cache"} {
		rules = append(rules, pathRule{path: common + "/" + name, access: writeAccess, origin: fromLinks})
	}
	return rules
}

// guardedGitFiles lists what must be mounted read-only, and reports whether mounts can hold it all.
func guardedGitFiles(common, admin string) (guarded []string, ok bool) {
	config, _ := readSmallFile(common+"/config", maxEtcFile) // a missing one is found below
	needed := []string{common + "/config", common + "/hooks", common + "/HEAD", admin + "/commondir", admin + "/gitdir"}
	if mentions(string(config), "worktreeconfig") {
		needed = append(needed, common+"/config.worktree", admin+"/config.worktree")
	}
	for _, path := range needed {
		if resolved, _ := filepath.EvalSymlinks(path); resolved != path { // a command could make or replace it
			return nil, false
		}
	}
	others, _ := filepath.Glob(common + "/worktrees/*") // fails only on a bad pattern
	others = slices.DeleteFunc(others, func(dir string) bool { return dir == admin })
	return slices.Concat(needed, others, []string{common + "/index", common + "/modules"}), true
}

// removeRedirects takes back a commondir file in a main repository that a worker can write. Git never makes
// one there, and the owner's git would take its settings and hooks from the folder that it names.
func (p *process) removeRedirects() {
	for _, rule := range p.watched {
		if rule.origin == fromRepository && rule.access == writeAccess {
			_ = os.Remove(rule.path + "/commondir") // there is almost never one
		}
	}
}

// possibleEnvironments lists the folders at the top of a root, and the usual names in each of them.
func possibleEnvironments(root string) []string {
	found := []string{root + "/.venv", root + "/venv"}
	dir, err := os.OpenFile(root, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer dir.Close()
	entries, _ := dir.ReadDir(maxVenvSearched) // what was read will do
	for _, entry := range entries {
		if entry.IsDir() {
			below := root + "/" + entry.Name()
			found = append(found, below, below+"/.venv", below+"/venv")
		}
	}
	slices.Sort(found)
	return found
}

// interpreterOf returns the folder of the Python from which a virtual environment was made, as the environment
// names it and with links resolved, if a known manager keeps it.
func interpreterOf(environment string) (named, real string) {
	text, _ := readSmallFile(environment+"/pyvenv.cfg", maxPointerFile) // most folders have none
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) == "home" {
			named = filepath.Dir(filepath.Clean(strings.TrimSpace(value)))
		}
	}
	if !filepath.IsAbs(named) {
		return "", ""
	}
	real, err := filepath.EvalSymlinks(named)
	managed := managedInterpreter.MatchString(real) || holdsAny(real, "conda-meta", "../../libexec/pyenv") ||
		strings.HasPrefix(filepath.Base(real), "cpython-") && holdsAny(real, "../.lock") // uv, in a folder of choice
	if err != nil || !managed || !holdsAny(real, "bin/python", "bin/python3") {
		return "", ""
	}
	return named, real
}
