package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"wardgate/internal/conffile"
)

// The backends.
const (
	BackendLandlock = "landlock"
	BackendGvisor   = "gvisor"
	BackendHost     = "host"
)

// The lowest limits under which a worker can itself run.
const (
	minMemoryBytes = 256 << 20
	minProcesses   = 32
)

// Spec is the part of the daemon's `sandbox` settings that this package acts on.
type Spec struct {
	Backend        string            `yaml:"backend" json:"backend,omitempty" doc:"landlock (the default), gvisor, or host for no sandbox"`
	Isolation      string            `yaml:"isolation" json:"isolation,omitempty" doc:"What gives each agent its own /tmp, terminals and loopback: auto (the default), namespaces, container or none"`
	PathDirs       []string          `yaml:"path_dirs" json:"path_dirs,omitempty" doc:"Folders to search for programs before the daemon's PATH"`
	EnvRestrict    *bool             `yaml:"env_restrict" json:"env_restrict,omitempty" doc:"false passes the daemon's environment, less its key, to commands"`
	Env            map[string]string `yaml:"env" json:"env,omitempty" doc:"Variables that every command gets"`
	User           string            `yaml:"user" json:"user,omitempty" doc:"Run commands as this user: a name, uid or uid:gid; the daemon must be root"`
	MaxMemoryBytes uint64            `yaml:"max_memory_bytes" json:"max_memory_bytes,omitempty" doc:"The memory that each process may allocate"`
	MaxProcesses   uint64            `yaml:"max_processes" json:"max_processes,omitempty" doc:"The processes and threads that the commands' user may have"`
	MaxFileBytes   uint64            `yaml:"max_file_bytes" json:"max_file_bytes,omitempty" doc:"The largest file that a command may write"`
	MaxTmpBytes    int64             `yaml:"max_tmp_bytes" json:"max_tmp_bytes,omitempty" doc:"The size of each agent's /tmp. Default 16 GiB"`
	MaxHomeBytes   int64             `yaml:"max_home_bytes" json:"max_home_bytes,omitempty" doc:"The size of each agent's HOME. Default 64 GiB"`
	MaxTmpAge      time.Duration     `yaml:"max_tmp_age" json:"max_tmp_age,omitempty" doc:"How long an unused entry of an agent's /tmp is kept. Default 240h"`
	MaxHomeAge     time.Duration     `yaml:"max_home_age" json:"max_home_age,omitempty" doc:"How long the HOME of an agent that runs nothing is kept. Default 2160h"`
}

// Config is what a Pool is made from.
type Config struct {
	Spec
	AllowedBins  []string // bare names or absolute paths; empty allows all
	StateDir     string   // each agent's HOME and TMPDIR are made under its subfolder "agents"
	Secrets      []string // files that no root may cover
	SecretValues []string // text that no inherited variable may hold
	Trusted      []string // files that no root may let a command change
	Roots        []string // the daemon's own roots, so that New can refuse one that covers a secret
	WriteRoots   []string // those of them that can be written

	tagKey uint64 // lets a worker, and no command, tag a process
	maxABI int    // lets tests behave as an older kernel would
}

// Validate checks what can be checked without looking at the host.
func (s Spec) Validate() error {
	switch s.Backend {
	case "", BackendLandlock, BackendHost:
	case BackendGvisor:
		if err := s.validateForGvisor(); err != nil {
			return err
		}
	case "firecracker":
		return conffile.At(errors.New("firecracker is not a backend; start the daemon inside a microVM and there "+
			"keep the default backend, or set sandbox.backend: gvisor"), "backend")
	default:
		backends := []string{BackendLandlock, BackendGvisor, BackendHost}
		return conffile.At(conffile.Unknown("backend", s.Backend, backends), "backend")
	}
	isolations := []string{IsolationAuto, IsolationNamespaces, IsolationContainer, IsolationNone}
	if s.Isolation != "" && !slices.Contains(isolations, s.Isolation) {
		return conffile.At(conffile.Unknown("isolation", s.Isolation, isolations), "isolation")
	}
	if s.Backend == BackendHost && (s.Isolation == IsolationNamespaces || s.Isolation == IsolationContainer) {
		return conffile.At(errors.New("sandbox.backend: host confines nothing, so it has no isolation"), "isolation")
	}
	for i, dir := range s.PathDirs {
		if !filepath.IsAbs(dir) || strings.Contains(dir, ":") {
			return conffile.At(fmt.Errorf("%q must be one absolute path", dir), "path_dirs", i)
		}
	}
	for name, value := range s.Env {
		if name == "PATH" {
			return conffile.At(errors.New("set PATH with sandbox.path_dirs"), "env", name)
		}
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			return conffile.At(errors.New("not a valid variable"), "env", name)
		}
	}
	if s.MaxMemoryBytes != 0 && s.MaxMemoryBytes < minMemoryBytes {
		return conffile.At(fmt.Errorf("must be at least %d", minMemoryBytes), "max_memory_bytes")
	}
	if s.MaxProcesses != 0 && s.MaxProcesses < minProcesses {
		return conffile.At(fmt.Errorf("must be at least %d", minProcesses), "max_processes")
	}
	return cmp.Or(
		conffile.At(conffile.NotNegative(s.MaxTmpBytes), "max_tmp_bytes"),
		conffile.At(conffile.NotNegative(s.MaxHomeBytes), "max_home_bytes"),
		conffile.At(conffile.NotNegative(s.MaxTmpAge), "max_tmp_age"),
		conffile.At(conffile.NotNegative(s.MaxHomeAge), "max_home_age"),
	)
}

// validateForGvisor refuses the settings that would have no effect.
func (s Spec) validateForGvisor() error {
	unenforced := errors.New("sandbox.backend: gvisor does not enforce this limit; remove it, and limit the " +
		"daemon's cgroup or disk instead")
	switch {
	case s.Isolation == IsolationContainer || s.Isolation == IsolationNone:
		return conffile.At(errors.New("sandbox.backend: gvisor always uses namespaces; remove this"), "isolation")
	case s.MaxMemoryBytes != 0:
		return conffile.At(unenforced, "max_memory_bytes")
	case s.MaxProcesses != 0:
		return conffile.At(unenforced, "max_processes")
	case s.MaxFileBytes != 0:
		return conffile.At(unenforced, "max_file_bytes")
	}
	return nil
}

// credential returns whom commands run as, or nil for the daemon's own user.
func (s Spec) credential() (*syscall.Credential, error) {
	cred, err := lookupUser(s.User)
	if err != nil {
		return nil, conffile.At(err, "user")
	}
	if cred != nil && int(cred.Uid) == os.Geteuid() {
		cred = nil
	}
	if cred != nil && os.Geteuid() != 0 {
		return nil, conffile.At(errors.New("only a daemon that runs as root can change user"), "user")
	}
	if s.MaxProcesses != 0 && cred == nil && os.Geteuid() == 0 {
		err := errors.New("the kernel does not hold root to this limit; set sandbox.user too")
		return nil, conffile.At(err, "max_processes")
	}
	return cred, nil
}

func lookupUser(name string) (*syscall.Credential, error) {
	if name == "" {
		return nil, nil
	}
	uid, gid, hasGroup := strings.Cut(name, ":")
	lookup := user.LookupId
	if strings.Trim(uid, "0123456789") != "" {
		lookup = user.Lookup
	}
	if !hasGroup {
		found, err := lookup(uid)
		if err != nil {
			return nil, fmt.Errorf("%w; write uid:gid for a user without an account", err)
		}
		uid, gid = found.Uid, found.Gid
	}
	u, uidErr := strconv.ParseUint(uid, 10, 31)
	g, gidErr := strconv.ParseUint(gid, 10, 31)
	if uidErr != nil || gidErr != nil {
		return nil, fmt.Errorf("%q is not a name, a uid or a numeric uid:gid", name)
	}
	return &syscall.Credential{Uid: uint32(u), Gid: uint32(g)}, nil
}
