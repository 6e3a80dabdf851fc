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

	"wardgate/internal/conffile"
	"wardgate/policy/paths"
)

// The values of sandbox.isolation.
const (
	IsolationAuto       = "auto"
	IsolationNamespaces = "namespaces"
	IsolationContainer  = "container"
	IsolationNone       = "none"
)

// The folders of which each machine has its own.
const (
	tmpDir = "/tmp"
	shmDir = "/dev/shm"
)

// Isolation returns the isolation in use, which is never IsolationAuto.
func (p *Pool) Isolation() string { return p.backend.isolation() }

// isInternal reports whether an id is one of the daemon's own, such as doctorAgent.
func isInternal(agent string) bool { return strings.HasPrefix(agent, "\x00") }

// TempDir returns the TMPDIR of a command with these rights, with links resolved. Roots may lie below it.
func (p *Pool) TempDir(rights Rights) string {
	if p.usesTmp(rights) {
		return tmpDir
	}
	_, tmp := p.homes.of(rights.Agent)
	return tmp
}

// usesTmp reports whether /tmp is the agent's own. Where it is a root, the operator means the host's.
func (p *Pool) usesTmp(rights Rights) bool {
	return p.Isolation() != IsolationNone && !rights.hasRoot(tmpDir)
}

// shownInTmp lists the host's files that a worker sees below the /tmp of its machine.
func (p *Pool) shownInTmp(rights Rights, rules pathRules) (shown []string) {
	if p.Isolation() != IsolationNamespaces || !p.usesTmp(rights) {
		return nil
	}
	for _, rule := range rules {
		if paths.Within(rule.path, tmpDir) {
			shown = append(shown, rule.path)
		}
	}
	return shown
}

// isVeiled reports whether a path lies among the folders that lead to what is shown, and is not itself shown.
func isVeiled(path string, shown []string) bool {
	return paths.Within(path, tmpDir) && !paths.InTemp(path, tmpDir, shown) && !paths.Within(path, shown...)
}

// prepareFolders makes the HOME and the TMPDIR of a worker that is about to start.
func (p *Pool) prepareFolders(rights Rights) error {
	if err := p.admit(rights.Agent); err != nil {
		return err
	}
	if p.Isolation() == IsolationContainer {
		if err := refuseBelowScratch(slices.Concat(rights.Read, rights.Write, rights.Hidden)); err != nil {
			return err
		}
	}
	if !p.usesTmp(rights) {
		p.homes.renewTempLink(rights.Agent)
	}
	if err := p.homes.create(rights.Agent); err != nil || p.Isolation() != IsolationNamespaces {
		return err
	}
	return p.homes.writePasswd(rights.Agent, p.config.Backend == BackendGvisor)
}

// checkContainer refuses what the agent could reach through the container's /tmp or /dev/shm.
func (p *Pool) checkContainer() error {
	if p.Isolation() != IsolationContainer {
		return nil
	}
	// A program that is started from /tmp is being tried by hand, and the backend reports it as a lack.
	p.config.Trusted = slices.DeleteFunc(slices.Clone(p.config.Trusted), func(file string) bool {
		return file == p.Self() && paths.Within(file, tmpDir)
	})
	own := slices.Concat(p.config.Secrets, p.config.Trusted, p.config.Roots, []string{p.config.StateDir})
	return conffile.At(refuseBelowScratch(own), "sandbox", "isolation")
}

func refuseBelowScratch(files []string) error {
	for _, file := range files {
		for _, scratch := range []string{tmpDir, shmDir} {
			if slices.Contains(Way(file), scratch) || paths.Within(file, scratch) {
				return fmt.Errorf("%w: %s lies below %s, which every command can write under sandbox.isolation: "+
					"container; move it", ErrNotAllowed, file, scratch)
			}
		}
	}
	return nil
}

// admit refuses a second agent in a container. The first is written down, since /tmp may outlast the daemon.
func (p *Pool) admit(agent string) error {
	if p.Isolation() != IsolationContainer || isInternal(agent) {
		return nil
	}
	p.homes.mu.Lock()
	defer p.homes.mu.Unlock()
	record := filepath.Join(p.homes.dir, "container-agent")
	first, err := os.ReadFile(record)
	if errors.Is(err, fs.ErrNotExist) {
		return replaceFile(record, []byte(strconv.Quote(agent)), 0o600)
	}
	if err == nil && string(first) != strconv.Quote(agent) {
		return fmt.Errorf("%w: under sandbox.isolation: container this conclave serves one agent, and has served "+
			"another; give each agent a container, or start a fresh one without %s", ErrNotAllowed, record)
	}
	return err
}
