package conclave

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"wardgate/conclave/sandbox"
	"wardgate/internal/api"
	"wardgate/internal/conffile"
	"wardgate/internal/wire"
	"wardgate/policy"
	"wardgate/policy/paths"
)

// ceiling holds the folders that the daemon's own config allows. A broker picks a workspace and opens
// folders within them, and can reach nothing else.
type ceiling struct {
	workingDir  string // may be empty, or hold wire.AgentPlaceholder
	privateDir  string // the workspace when nobody names one
	read, write []string
	readOnly    bool
	own         func(dir string) error // hands a new workspace to the user that commands run as
}

func newCeiling(config Config) (c ceiling, err error) {
	c.readOnly = !enabled(config.Filesystem.AllowWrite)
	if config.WorkingDir != "" {
		if c.workingDir, err = resolveFolder(config.WorkingDir); err != nil {
			return c, conffile.At(err, "working_dir")
		}
	}
	if c.read, err = resolveRoots(config.Filesystem.ReadRoots); err != nil {
		return c, conffile.At(err, "filesystem", "read_roots")
	}
	if c.write, err = resolveRoots(config.Filesystem.WriteRoots); err != nil {
		return c, conffile.At(err, "filesystem", "write_roots")
	}
	return c, cmp.Or(
		conffile.At(c.checkLinks(config.Filesystem.ReadRoots, c.read), "filesystem", "read_roots"),
		conffile.At(c.checkLinks(config.Filesystem.WriteRoots, c.write), "filesystem", "write_roots"),
		conffile.At(c.checkLinks([]string{config.WorkingDir}, []string{c.workingDir}), "working_dir"),
	)
}

// folders lists those that the config names and that an agent could read, or write.
func (c *ceiling) folders(write bool) []string {
	anyone := place{ceiling: c, home: c.workingDir}
	return slices.DeleteFunc(slices.Concat(c.read, c.write, []string{c.workingDir}), func(dir string) bool {
		return dir == "" || !anyone.allows(dir, write)
	})
}

// checkLinks refuses a folder that a command of an earlier run could have swapped for a link.
func (c *ceiling) checkLinks(named, resolved []string) error {
	writable := c.folders(true)
	for i, dir := range named {
		swappable := func(passed string) bool {
			return paths.Within(passed, writable...) && !paths.Within(resolved[i], passed)
		}
		if dir != "" && slices.ContainsFunc(sandbox.Way(dir), swappable) {
			return fmt.Errorf("%s leads to %s through a symlink that commands can change; name the folder itself",
				dir, resolved[i])
		}
	}
	return nil
}

// place is where one agent's action works. Every path has its symlinks resolved.
type place struct {
	ceiling     *ceiling
	agent       string
	workspace   string
	home        string   // the tree that the workspace lies in, where that is not a root
	shared      []string // the workspaces of all agents, as patterns with wire.AgentPlaceholder
	read, write []string // the action's roots; read includes write
}

// place finds an agent's workspace, given the broker's cwd, and the roots that go with it.
func (c *ceiling) place(cwd, agent string) (*place, error) {
	pattern := cmp.Or(cwd, c.workingDir, c.privateDir)
	if !filepath.IsAbs(pattern) {
		return nil, refused("the broker's cwd, %q, is not an absolute path", cwd)
	}
	pattern, err := resolveFolder(pattern)
	if err != nil {
		return nil, fmt.Errorf("the workspace: %w", err)
	}
	p := &place{
		ceiling:   c,
		agent:     agent,
		workspace: wire.ForAgent(pattern, agent),
		home:      wire.ForAgent(c.workingDir, agent),
	}
	for _, each := range []string{pattern, c.workingDir} {
		if perAgent(each) {
			p.shared = append(p.shared, each)
		}
	}
	if cwd == "" || c.workingDir == "" && len(c.read)+len(c.write) == 0 {
		p.home = p.workspace
	}
	if !p.allows(p.workspace, false) {
		return nil, refused("the broker's cwd, %s, lies outside the daemon's working_dir and roots", p.workspace)
	}
	if perAgent(pattern) {
		if err := c.makeWorkspace(p.workspace); err != nil {
			return nil, fmt.Errorf("the agent's workspace: %w", err)
		}
	}
	for _, root := range slices.Concat(c.write, c.read, []string{p.workspace}) {
		p.open(root, true)
	}
	return p, nil
}

// rights returns the most that an action in this place may do with files.
func (p *place) rights() sandbox.Rights {
	rights := sandbox.Rights{Agent: p.agent, Read: p.read, Write: p.write}
	for _, pattern := range p.shared {
		before, _, _ := strings.Cut(pattern, wire.AgentPlaceholder)
		rights.Hidden = append(rights.Hidden, filepath.Dir(before))
	}
	return rights
}

// open adds dir to the roots, as far as the ceiling allows.
func (p *place) open(dir string, write bool) {
	if !paths.Within(dir, p.read...) && p.allows(dir, false) {
		p.read = append(p.read, dir)
	}
	if write && !paths.Within(dir, p.write...) && p.allows(dir, true) {
		p.write = append(p.write, dir)
	}
}

// allows reports whether the ceiling lets this agent read, or write, all of dir.
func (p *place) allows(dir string, write bool) bool {
	c := p.ceiling
	if p.reachesOthers(dir) || write && c.readOnly {
		return false
	}
	if paths.Within(dir, c.write...) {
		return true
	}
	inHome, inReadRoot := paths.Within(dir, p.home), paths.Within(dir, c.read...)
	if write {
		return inHome && !inReadRoot && len(c.write) == 0
	}
	return inHome || inReadRoot
}

// reachesOthers reports whether dir holds, or lies in, what could be another agent's workspace.
func (p *place) reachesOthers(dir string) bool {
	return slices.ContainsFunc(p.shared, func(pattern string) bool {
		return overlaps(dir, pattern) && !paths.Within(dir, wire.ForAgent(pattern, p.agent))
	})
}

// openFolders adds the folders that an approver has opened. A grant names a resolved path, so one that
// has since become a symlink opens nothing.
func (p *place) openFolders(folders []policy.Folder) {
	for _, folder := range folders {
		if dir, err := filepath.EvalSymlinks(folder.Path); err == nil && dir == folder.Path {
			p.open(dir, folder.Write)
		}
	}
}

// folder resolves a folder that an agent asks for, and checks it against the ceiling.
func (p *place) folder(path string, write bool) (string, error) {
	dir, err := paths.Resolve(path)
	// The refusal is the same whether or not the path exists, so that it reveals nothing.
	if err != nil || !p.allows(dir, write) {
		return "", refused("the daemon's config does not allow this access to %s; "+
			"only its filesystem.read_roots and write_roots can", path)
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", api.Usage.Errorf("%s is not a folder on the conclave", path)
	}
	return dir, nil
}

func (c *ceiling) makeWorkspace(dir string) error {
	resolved, err := paths.Resolve(dir)
	if err != nil {
		return err
	}
	if resolved != dir {
		return fmt.Errorf("%s passes through a symlink, which could lead to another agent's", dir)
	}
	return c.makeDir(dir)
}

// makeDir makes dir for the commands' user alone, unless it exists.
func (c *ceiling) makeDir(dir string) error {
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(dir), passage); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return c.own(dir)
}
