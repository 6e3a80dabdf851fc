package sandbox

// The gvisor backend runs each worker as pid 1 of a runsc sandbox of its own, where it is called a guest.
// gVisor has no Landlock, so the agent's keeper gives each guest a root that holds only what its rules name.

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"wardgate/internal/conffile"
	"wardgate/policy/paths"
)

type gvisorBackend struct {
	runsc, version string
	homes          *homes
	tagKey         uint64
}

func newGvisor(config Config, h *homes) (backend, error) {
	b := &gvisorBackend{homes: h, tagKey: config.tagKey}
	if err := b.findRunsc(config); err != nil {
		return nil, conffile.At(err, "sandbox", "backend")
	}
	trial, err := b.startMachine()
	if err != nil {
		advice, _, _ := strings.Cut(namespaceAdvice(err), "; in a container")
		err = fmt.Errorf("gvisor needs namespaces, which the daemon cannot make (%w): %s", err, advice)
		return nil, conffile.At(err, "sandbox", "backend")
	}
	trial.stop()
	waitForEnd(trial)
	return b, nil
}

// findRunsc takes no program that a command could replace, since runsc runs outside the sandbox.
func (b *gvisorBackend) findRunsc(config Config) error {
	var dirs []string
	for _, dir := range findPathDirs(config.PathDirs) {
		dirs = append(dirs, dir.path)
	}
	path, _, err := programs{Path: dirs}.locate("runsc", "/")
	if err != nil {
		return errors.New("gvisor needs the program runsc, on the daemon's PATH or in sandbox.path_dirs")
	}
	for _, root := range config.WriteRoots {
		if resolved, err := filepath.EvalSymlinks(root); err == nil && slices.Contains(Way(path), resolved) {
			return fmt.Errorf("%w: commands could write %s and with it %s; move that out of it",
				ErrNotAllowed, root, path)
		}
	}
	output, err := exec.Command(path, "--version").Output()
	if err != nil {
		return fmt.Errorf("%s --version: %w", path, err)
	}
	line, _, _ := strings.Cut(string(output), "\n")
	b.runsc, b.version = path, strings.Replace(line, " version", "", 1)
	return nil
}

func (*gvisorBackend) isolation() string   { return IsolationNamespaces }
func (*gvisorBackend) hasLoopback() bool   { return true }
func (*gvisorBackend) promises(trial) bool { return true }

func (b *gvisorBackend) enforcement() Enforcement {
	e := Enforcement{Summary: fmt.Sprintf("%s (%s)", BackendGvisor, b.version), Lacks: []string{
		"a job cannot be given a terminal, since gVisor cannot pass one out",
		"commands share processes, Unix sockets, named pipes and file locks only with those that have the same rights",
		"commands cannot reach the host's Unix sockets, even with the network",
	}}
	if os.Geteuid() != 0 {
		e.Lacks = append(e.Lacks, "commands see the daemon's user as root, though they have no privileges")
	}
	return e
}

func (*gvisorBackend) explain(d denial) string {
	d.unixSockets, d.guest = true, true
	return d.advice()
}

func (*gvisorBackend) openRules(rules pathRules, guarded guards) (pathRules, error) {
	return rules.open(openWithoutLinks, guarded)
}

func (b *gvisorBackend) startMachine() (machine, error) {
	k, err := startKeeper(keeperSetup{Namespaces: true, Scratch: b.homes.scratch()}, nil)
	if err != nil {
		return nil, err
	}
	return newGuestMachine(k.(*keeper), b), nil
}

// launchGuest has the keeper start runsc, with socket as the guest's stdin.
func (b *gvisorBackend) launchGuest(k *keeper, socket *os.File, rules pathRules, rights Rights) (*guest, error) {
	root, err := b.newRoot(rules, rights)
	if err != nil {
		return nil, err
	}
	fd, err := unix.MemfdCreate("runsc", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	output := os.NewFile(uintptr(fd), "runsc's output")
	handle, files, err := k.launch(&confinement{User: b.homes.owner, Guest: root}, socket, output)
	if err != nil {
		output.Close()
		return nil, err
	}
	g := &guest{workerHandle: handle, root: files[0], output: output, user: b.homes.owner, filter: b.filter(rights)}
	return g, nil
}

// filter gives a guest the sockets that Landlock's workers have. Its mounts keep attributes from being changed.
func (b *gvisorBackend) filter(rights Rights) []sockFilter {
	p := profile{abi: abiUnixSockets, network: rights.Network, loopback: !rights.ReadOnly}
	tags := tagRules(guestTagResource, b.tagKey)
	return assemble(slices.Concat(tags, commonRules(), socketRules(p), attributeRules(false, false)))
}

// newRoot decides what a guest with these opened rules sees of the host.
func (b *gvisorBackend) newRoot(rules pathRules, rights Rights) (*guestRoot, error) {
	self, err := ownBinary()
	if err != nil {
		return nil, err
	}
	root := &guestRoot{Runsc: b.runsc, Links: map[string]string{}, ReadOnly: rights.ReadOnly}
	root.Files = statxFiles(b.version)
	root.View = *newView(profile{}, rules, rights, b.homes)
	v := &root.View
	v.Rules = nil
	v.Protect = slices.DeleteFunc(v.Protect, func(path string) bool { return path == v.Tmp })
	rules = slices.DeleteFunc(slices.Clone(rules), func(r pathRule) bool {
		return isOfKernel(r.path) || r.access == listAccess || !r.info.IsDir() && !r.info.Mode().IsRegular()
	})
	v.Binds = append(bindsBelow([]string{"/"}, rules), self)
	for _, shown := range v.Binds {
		if _, err := os.Readlink(shown.Path); err != nil || paths.Within(shown.Path, tmpDir, shmDir) {
			continue
		}
		target, _ := filepath.EvalSymlinks(shown.Path) // one that leads nowhere lies in no bind
		holds := func(other bind) bool { return paths.Within(target, other.Path) }
		if slices.ContainsFunc(v.Binds, holds) {
			root.Links[shown.Path] = target // as /bin is one to /usr/bin
		}
	}
	v.Binds = slices.DeleteFunc(v.Binds, func(shown bind) bool {
		return root.Links[shown.Path] != "" || root.Files[shown.Path] != nil
	})
	v.Binds = withClosed(v.Binds, rights.Closed, []string{"/"})
	return root, nil
}

// ownBinary is the bind of the guest's program. A keeper can mount it only by its path.
func ownBinary() (bind, error) {
	running, _ := executable() // which cannot fail on Linux
	path, _ := os.Executable() // likewise
	want, wantErr := os.Stat(running)
	got, gotErr := os.Stat(path)
	if wantErr != nil || gotErr != nil || !os.SameFile(want, got) {
		return bind{}, fmt.Errorf("%s was replaced after the daemon started; restart the daemon", path)
	}
	return bind{Source: path, Path: guestPath, Dev: inodeOf(got).Dev, Ino: inodeOf(got).Ino}, nil
}

// openInRoot opens a file that the guest has just opened itself, since no descriptor can leave gVisor.
// It trusts nothing of path: the guest's mounts, and the rights of the commands' user, apply here too.
func (g *guest) openInRoot(path string, flag int) (file *os.File, err error) {
	open := func() error {
		const resolve = unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS
		how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: resolve}
		fd, err := unix.Openat2(int(g.root.Fd()), path, &how)
		if err != nil {
			return err
		}
		named := os.NewFile(uintptr(fd), path)
		defer named.Close()
		if info, err := named.Stat(); err != nil || !info.Mode().IsRegular() && !info.IsDir() {
			return syscall.EACCES
		}
		file, err = reopen(named, flag&(unix.O_ACCMODE|unix.O_APPEND))
		return err
	}
	err = onSpareThread(func() error {
		if g.user != nil {
			if err := becomeUser(g.user); err != nil {
				return err
			}
		}
		if err := keepCapabilities(0); err != nil { // a command has none, even as root
			return err
		}
		return open()
	})
	return file, err
}
