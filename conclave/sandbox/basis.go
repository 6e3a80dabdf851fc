package sandbox

import (
	"os"
	"slices"
	"sync"
	"time"
)

// recheckInterval is how often a lease looks at all of a worker's rules. They are tied to inodes, and files
// in /etc get replaced.
const recheckInterval = 10 * time.Second

// A basis is the state of the host from which a worker's rules were made.
type basis struct {
	rules   pathRules // closed
	watched pathRules // those of them that each lease looks at
	linked  pathRules // as linkedRules gave them
	usage   *usage
	full    fullFolders

	mu       sync.Mutex
	checked  time.Time
	modified time.Time // the latest time of a root at the last look
}

func newBasis(rules, linked pathRules, u *usage, full fullFolders) *basis {
	return &basis{
		rules:   rules,
		watched: slices.DeleteFunc(slices.Clone(rules), func(r pathRule) bool { return !r.watched() }),
		linked:  linked,
		usage:   u,
		full:    full,
		checked: time.Now(),
	}
}

// stale reports whether a new worker with these rights would get other rules.
func (p *Pool) stale(proc *process, rights Rights) bool {
	b := proc.basis
	if b.usage.state() != 0 {
		p.measure(rights.Agent, 0) // the last command may have made room
	}
	if b.usage.state() != b.full {
		return true
	}
	var modified time.Time
	for _, rule := range b.watched {
		now, err := os.Stat(rule.path)
		if err != nil || !os.SameFile(rule.info, now) {
			return true
		}
		if rule.origin == fromRoots && now.ModTime().After(modified) {
			modified = now.ModTime()
		}
	}
	b.mu.Lock()
	due, changed := time.Since(b.checked) > recheckInterval, !modified.Equal(b.modified)
	if due {
		b.checked = time.Now()
	}
	b.modified = modified
	b.mu.Unlock()
	if due {
		rules, err := p.backend.openRules(p.rulesFor(rights, b.full), p.guards(rights.Hidden))
		defer rules.close()
		return err != nil || !slices.EqualFunc(rules, b.rules, func(x, y pathRule) bool {
			return x.access == y.access && os.SameFile(x.info, y.info)
		})
	}
	// A new entry at the top of a root may be a virtual environment, or the .git of a worktree.
	return changed && !slices.Equal(p.linkedRules(rights), b.linked)
}
