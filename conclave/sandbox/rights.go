package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Rights are what a worker may do beyond using the system's programs and its agent's TMPDIR.
// Paths are absolute and free of symbolic links.
type Rights struct {
	Agent    string   // any text
	Read     []string // roots to read and run programs from
	Write    []string // roots to write as well; give them even with ReadOnly
	Hidden   []string // folders that no grant may cover, such as the one that holds each agent's workspace
	ReadOnly bool     // Write and HOME can only be read, and no file's mode, owner or times changed
	Network  bool
}

// key is equal for equal rights. No path holds a NUL, and the agent, which might, comes last.
func (r Rights) key() string {
	lists := []string{strings.Join(r.Read, "\x00"), strings.Join(r.Write, "\x00"), strings.Join(r.Hidden, "\x00")}
	return strconv.FormatBool(r.ReadOnly) + strconv.FormatBool(r.Network) + strings.Join(lists, "\x00\x00") + "\x00\x00" + r.Agent
}

type access int

const (
	readAccess   access = iota // read, list and execute
	deviceAccess               // read and write an existing device
	writeAccess                // all but making devices
)

type origin int

const (
	fromSystem origin = iota
	fromPath
	fromRoots
	fromHomes
)

// optional reports whether a worker starts without a grant of this origin that cannot be given.
func (o origin) optional() bool { return o == fromSystem || o == fromPath }

// A grant gives access to a file, or to all that is below a folder.
type grant struct {
	path   string
	access access
	origin origin

	// Once opened, a grant is checked and applied by descriptor, whatever happens to its path.
	file *os.File
	info fs.FileInfo
}

type grants []grant

func (g grants) close() {
	for _, one := range g {
		one.file.Close()
	}
}

func (g grants) roots() map[string]fs.FileInfo {
	roots := map[string]fs.FileInfo{}
	for _, one := range g {
		if !one.origin.optional() {
			roots[one.path] = one.info
		}
	}
	return roots
}

func (g grants) writable() (folders []string) {
	for _, one := range g {
		if one.access == writeAccess {
			folders = append(folders, one.path)
		}
	}
	return folders
}

// grantsFor lists all that a worker with these rights may reach.
func (p *Pool) grantsFor(rights Rights) []grant {
	write := writeAccess
	if rights.ReadOnly {
		write = readAccess
	}
	home, tmp := p.homes.of(rights.Agent)
	all := slices.Concat(p.systemGrantsFor(rights.Write), []grant{
		{path: home, access: write, origin: fromHomes},
		{path: tmp, access: writeAccess, origin: fromHomes},
	})
	for _, root := range rights.Read {
		all = append(all, grant{path: root, origin: fromRoots})
	}
	for _, root := range rights.Write {
		all = append(all, grant{path: root, access: write, origin: fromRoots})
	}
	return all
}

func (p *Pool) openGrants(rights Rights) (grants, error) {
	return p.openChecked(p.grantsFor(rights), rights.Hidden)
}

// checkOwnGrants refuses a config under which every worker would be refused.
func (p *Pool) checkOwnGrants() error {
	all := p.systemGrantsFor(p.config.WriteRoots)
	for _, root := range p.config.Roots {
		if real, err := filepath.EvalSymlinks(root); err == nil { // one that is missing covers nothing
			g := grant{path: real, origin: fromRoots}
			if slices.Contains(p.config.WriteRoots, root) {
				g.access = writeAccess
			}
			all = append(all, g)
		}
	}
	opened, err := p.openChecked(all, nil)
	opened.close()
	return err
}

func (p *Pool) openChecked(all []grant, hidden []string) (grants, error) {
	guarded := p.guarded(hidden)
	var opened grants
	for _, g := range all {
		if g.origin.optional() && p.abi == 0 {
			continue
		}
		err := g.open(p.abi > 0)
		if err != nil && g.origin.optional() {
			continue
		}
		if err == nil {
			opened = append(opened, g)
			err = p.check(g, guarded)
		}
		if err != nil {
			opened.close()
			return nil, err
		}
	}
	return opened, nil
}

func (g *grant) open(confining bool) (err error) {
	if g.file, err = os.OpenFile(g.path, openForRules, 0); err != nil {
		return fmt.Errorf("cannot use the root %s: %w", g.path, errors.Unwrap(err))
	}
	g.info, err = g.file.Stat()
	if err == nil && confining && g.origin != fromSystem {
		// A folder that a command has swapped for a link would otherwise grant the link's target.
		if real, _ := pathOf(g.file); real != filepath.Clean(g.path) {
			err = fmt.Errorf("%w: the root %s leads through a symbolic link to %s", ErrNotAllowed, g.path, real)
		}
	}
	if err != nil {
		g.file.Close()
	}
	return err
}
