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
	Hidden   []string // folders that no root may cover, such as the one that holds each agent's workspace
	ReadOnly bool     // Write and HOME can only be read, and no attribute changed but modes in TMPDIR
	Network  bool     // the host's, in place of the agent's own loopback
	Closed   string   // a folder outside the roots in which commands must still be able to start
	Protect  []string // files and folders in Write that are mounted read-only, where there are namespaces
	Apart    string   // leases that differ in this share no worker, and so cannot read each other's environment
}

func (r Rights) hasRoot(path string) bool {
	return slices.Contains(r.Read, path) || slices.Contains(r.Write, path)
}

// key is equal for equal rights. No path holds a NUL, and the agent, which might, comes last.
func (r Rights) key() string {
	return strings.Join([]string{
		strconv.FormatBool(r.ReadOnly),
		strconv.FormatBool(r.Network),
		strings.Join(r.Read, "\x00"),
		strings.Join(r.Write, "\x00"),
		strings.Join(r.Hidden, "\x00"),
		strings.Join(r.Protect, "\x00"),
		strconv.Quote(r.Closed),
		strconv.Quote(r.Apart),
		r.Agent,
	}, "\x00\x00")
}

type access int

const (
	readAccess   access = iota // read, list and execute
	listAccess                 // list a folder
	removeAccess               // read, and remove
	deviceAccess               // read and write an existing device
	writeAccess                // all but making devices
)

type origin int

const (
	fromSystem  origin = iota
	fromPackage        // a file in /etc
	fromPath
	fromLinks      // what a root depends on
	fromRepository // the git folder that a root is a worktree of
	fromRoots
	fromHomes
	fromProtect // gives no access; it is there so that a worker is replaced when the file is
)

// A pathRule gives access to a file, or to all that is below a folder.
type pathRule struct {
	path   string
	alias  string // a name for it that passes through a link, which /tmp may hide
	access access
	origin origin

	// Once opened, a rule is checked and applied by descriptor, whatever happens to its path.
	file *os.File
	info fs.FileInfo
}

// optional reports whether a worker starts without this rule if its path cannot be opened.
func (r pathRule) optional() bool { return r.origin != fromRoots && r.origin != fromHomes }

// watched reports whether each lease looks if the rule's file has been replaced.
func (r pathRule) watched() bool {
	return !r.optional() || r.origin == fromProtect || r.origin == fromRepository
}

func (r pathRule) changes() bool { return r.access == writeAccess || r.access == removeAccess }

func (r *pathRule) open() (err error) {
	r.file, err = os.OpenFile(r.path, openForRules, 0)
	if err != nil {
		return fmt.Errorf("cannot use the root %s: %w", r.path, errors.Unwrap(err))
	}
	r.info, err = r.file.Stat()
	if err != nil {
		r.file.Close()
	}
	return err
}

type pathRules []pathRule

// open returns the rules that openOne could open, unless one of them covers a guarded file.
func (rules pathRules) open(openOne func(*pathRule) error, guarded guards) (pathRules, error) {
	var opened pathRules
	for _, rule := range rules {
		err := openOne(&rule)
		if err != nil && rule.optional() {
			continue
		}
		if err == nil {
			err = guarded.check(rule)
			if err != nil && rule.origin != fromSystem && rule.origin != fromPath && rule.optional() {
				rule.file.Close() // the operator has not asked for it, and a command may have
				continue
			}
			opened = append(opened, rule)
		}
		if err != nil {
			opened.close()
			return nil, err
		}
	}
	return opened, nil
}

func (rules pathRules) close() {
	for _, rule := range rules {
		rule.file.Close()
	}
}

// rulesFor lists all that a worker with these rights may reach.
func (p *Pool) rulesFor(rights Rights, full fullFolders) pathRules {
	return append(p.ownRules(rights, full), hostEtc.rules()...)
}

// ownRules are those of rulesFor, less /etc.
func (p *Pool) ownRules(rights Rights, full fullFolders) pathRules {
	write := writeAccess
	if rights.ReadOnly {
		write = readAccess
	}
	home := pathRule{access: write, origin: fromHomes}
	tmp := pathRule{access: writeAccess, origin: fromHomes}
	home.path, tmp.path = p.homes.of(rights.Agent)
	if full&homeIsFull != 0 && !rights.ReadOnly {
		home.access = removeAccess
	}
	if full&tmpIsFull != 0 {
		tmp.access = removeAccess
	}
	rules := slices.Concat(p.systemRulesFor(rights.Write), pathRules{home, tmp}, p.linkedRules(rights))
	for _, root := range rights.Read {
		rules = append(rules, pathRule{path: root, origin: fromRoots})
	}
	for _, root := range rights.Write {
		rules = append(rules, pathRule{path: root, access: write, origin: fromRoots})
	}
	if !rights.ReadOnly && p.Isolation() == IsolationNamespaces {
		for _, path := range rights.Protect {
			rules = append(rules, pathRule{path: path, origin: fromProtect})
		}
	}
	return append(rules, p.isolationRules(rights)...)
}

// isolationRules are for what a machine or a container has of its own.
func (p *Pool) isolationRules(rights Rights) pathRules {
	if p.Isolation() == IsolationNone {
		return nil
	}
	rules := pathRules{{path: "/dev/tty", access: deviceAccess}, {path: "/dev/ptmx", access: deviceAccess}}
	if p.Isolation() == IsolationNamespaces {
		if agent, found := lookupEnv(p.Environ(rights), "SSH_AUTH_SOCK"); found && rights.Network {
			rules = append(rules, pathRule{path: agent, origin: fromLinks}) // it usually lies in the host's /tmp
		}
		return rules
	}
	shm := pathRule{path: shmDir, access: writeAccess}
	if rights.ReadOnly {
		shm.access = readAccess
	}
	terminals := pathRule{path: "/dev/pts", access: deviceAccess}
	return append(rules, shm, terminals, pathRule{path: tmpDir, access: writeAccess})
}

// checkOwnRoots refuses a config under which every worker would be refused.
func (p *Pool) checkOwnRoots() error {
	rules := append(p.systemRulesFor(p.config.WriteRoots), hostEtc.rules()...)
	for _, root := range p.config.Roots {
		resolved, err := filepath.EvalSymlinks(root)
		if err != nil {
			continue // a root that is missing covers nothing
		}
		rule := pathRule{path: resolved, origin: fromRoots}
		if slices.Contains(p.config.WriteRoots, root) {
			rule.access = writeAccess
		}
		rules = append(rules, rule)
	}
	opened, err := p.backend.openRules(rules, p.guards(nil))
	opened.close()
	return err
}
