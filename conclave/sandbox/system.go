package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"wardgate/policy/paths"
)

// What every command may read outside /etc. The kernel closes the environment, memory and descriptors
// in /proc of every process outside the command's worker.
const (
	systemPaths = `/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store /proc
		/sys/devices/system/cpu /sys/devices/system/node /sys/fs/cgroup /sys/kernel/mm/transparent_hugepage
		/var/lib/dpkg /var/cache/fontconfig /var/cache/man`

	devices = `/dev/null /dev/zero /dev/full /dev/random /dev/urandom`

	// A folder that holds one of these is the top of a toolchain, whose programs need all of it.
	toolchainMarks = `pkg/tool libexec/pyenv libexec/rbenv libexec/nodenv pyvenv.cfg conda-meta
		lib/node_modules lib/rustlib lib/modules bin/m2.conf`
)

func systemRules() pathRules {
	readable := strings.Fields(systemPaths)
	if self, err := executable(); err == nil {
		readable = append(readable, self)
	}
	var all pathRules
	if self, err := os.Executable(); err == nil { // by this name commands can start it too
		all = append(all, pathRule{path: self})
	}
	for _, path := range readable {
		all = append(all, pathRule{path: path})
	}
	for device := range strings.FieldsSeq(devices) {
		all = append(all, pathRule{path: device, access: deviceAccess})
	}
	return all
}

// A pathDir is a folder on the commands' PATH.
type pathDir struct {
	path       string    // as it was named
	real       string    // with links resolved at the start
	way        []string  // the folders through which it then led
	rules      pathRules // what its programs need
	configured bool      // named in sandbox.path_dirs
}

// findPathDirs returns the configured folders, then those of the daemon's PATH that are absolute and exist.
func findPathDirs(configured []string) []pathDir {
	inherited := filepath.SplitList(cmp.Or(os.Getenv("PATH"), "/usr/local/bin:/usr/bin:/bin"))
	var found []pathDir
	for i, dir := range slices.Concat(configured, inherited) {
		one := pathDir{path: filepath.Clean(dir), way: Way(dir), configured: i < len(configured)}
		var err error
		one.real, err = filepath.EvalSymlinks(dir)
		if err != nil && !one.configured {
			continue
		}
		one.real = cmp.Or(one.real, one.path) // a configured one may be made later, as a virtual environment is
		listed := slices.ContainsFunc(found, func(d pathDir) bool { return d.path == one.path })
		if filepath.IsAbs(dir) && !listed {
			found = append(found, one)
		}
	}
	return found
}

// searchPath is the PATH for these rights. A folder that the agent can write is left out, or,
// if sandbox.path_dirs names it, put last, so that nothing planted there shadows a program.
func (p *Pool) searchPath(rights Rights) []string {
	var safe, writable []string
	for _, dir := range p.path {
		if !dir.under(rights.Write) {
			safe = append(safe, dir.path)
		} else if dir.configured {
			writable = append(writable, dir.path)
		}
	}
	return append(safe, writable...)
}

// under reports whether writing to roots could change the folder, or where its name leads.
func (d pathDir) under(roots []string) bool {
	return slices.ContainsFunc(roots, func(root string) bool {
		return paths.Within(d.path, root) || slices.Contains(d.way, root)
	})
}

// toolchain returns the rules and the variables that the programs in dir need.
func toolchain(dir string) (all pathRules, env []string) {
	home, _ := os.UserHomeDir() // a user without a home has none to protect
	if paths.Within(home, dir) {
		return nil, nil
	}
	all = append(all, pathRule{path: dir, origin: fromPath})
	top := filepath.Dir(dir)
	switch {
	case paths.Within(home, top) || top == "/": // ~/bin must not open all of ~
	case top != filepath.Join(home, ".local") && holdsAny(top, strings.Fields(toolchainMarks)...):
		all = append(all, pathRule{path: top, origin: fromPath})
	default:
		for _, sibling := range []string{"lib", "lib64", "libexec"} {
			all = append(all, pathRule{path: filepath.Join(top, sibling), origin: fromPath})
		}
	}
	rustup := filepath.Join(filepath.Dir(top), ".rustup")
	if holdsAny(dir, "rustup") && holdsAny(rustup, "toolchains") {
		all = append(all, pathRule{path: rustup, origin: fromPath})
		env = append(env, "RUSTUP_HOME="+rustup)
	}
	return all, env
}

// systemRulesFor adds the rules of the PATH folders to the system's. A folder that the agent can write
// adds none, since it may have become a link to anywhere before the daemon started.
func (p *Pool) systemRulesFor(writeRoots []string) pathRules {
	all := slices.Clone(p.system)
	for _, dir := range p.path {
		if !dir.under(writeRoots) {
			all = append(all, dir.rules...)
		}
	}
	return all
}

func holdsAny(dir string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	})
}
