package sandbox

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"wardgate/policy/paths"
)

// startGuest runs in the keeper. It builds a guest's root and starts runsc on it, in a mount namespace
// that holds all of runsc's files and ends with it. It returns that root.
func (n *namespaces) startGuest(l *launch, output *os.File, fork func(func() error) error) (root *os.File, err error) {
	bundle := n.shm // the machine's /dev/shm is cloned before the bundle covers it
	err = onSpareThread(func() error {
		if err := n.buildRoot(l.how.Guest, bundle); err != nil {
			return err
		}
		spec := runtimeSpec(bundle+"/root", l.how.Guest.writableTops(), l.how.User)
		if err := os.WriteFile(bundle+"/config.json", spec, 0o600); err != nil {
			return err
		}
		if root, err = os.OpenFile(bundle+"/root", unix.O_PATH, 0); err != nil {
			return err
		}
		return fork(func() (err error) {
			l.pid, err = syscall.ForkExec(l.how.Guest.Runsc, runscArguments(l.how.Guest, bundle), &syscall.ProcAttr{
				Files: []uintptr{l.socket.Fd(), output.Fd(), output.Fd()},
				Sys:   &syscall.SysProcAttr{Setsid: true},
			})
			return os.NewSyscallError("starting runsc", err)
		})
	})
	if err != nil {
		root.Close()
		return nil, err
	}
	return root, nil
}

// buildRoot mounts the guest's files below bundle/root, for the calling thread. What the guest may not
// write is read-only on the host, and so stays safe from a command that has taken over gVisor's kernel.
func (n *namespaces) buildRoot(g *guestRoot, bundle string) error {
	n.mounting.Lock()
	defer n.mounting.Unlock()
	umask, err := unshareMounts()
	if err != nil {
		return err
	}
	defer unix.Umask(umask)
	m := mounter{root: bundle + "/root"}
	defer m.close()
	shm := m.clone(m.open(n.shm), !g.ReadOnly)
	m.do("mounting "+bundle, func() error { return unix.Mount("tmpfs", bundle, "tmpfs", 0, "mode=0755") })
	m.makeMountPoint(m.root, true)
	m.attach(m.newWays(), m.root)
	for _, dir := range []string{"/proc", "/sys", "/dev", shmDir, tmpDir} {
		m.makeMountPoint(m.root+dir, true)
	}
	if g.View.Tmp != "" {
		m.attach(m.clone(m.open(g.View.Tmp), true), m.root+tmpDir)
	}
	if g.View.Shm {
		m.attach(shm, m.root+shmDir)
	}
	for _, b := range g.View.Binds {
		m.place(m.treeOf(b), m.root+b.Path)
	}
	for path, target := range g.Links {
		m.create(path, func(path string) error { return os.Symlink(target, path) })
	}
	for path, content := range g.Files {
		m.create(path, func(path string) error { return os.WriteFile(path, content, 0o755) })
	}
	if g.View.Passwd != "" {
		m.attach(m.clone(m.open(g.View.Passwd), false), m.root+passwdFile)
	}
	m.finish(&g.View)
	return m.err
}

// create makes a file in the root's own tmpfs, and the way to it. Where a bind holds the path, the host's file stands.
func (m *mounter) create(path string, write func(path string) error) {
	path = m.root + path
	if paths.Within(path, m.placed...) {
		return
	}
	m.do("making "+path, func() error {
		return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), write(path))
	})
}

// writableTops lists the outermost mounts that are writable or hold one that is. gVisor is told that the
// rest is read-only, since it would report success for a chmod that the host has refused. It is told of
// no mount inside another, because it follows links on the way to a mount point.
func (g *guestRoot) writableTops() []string {
	tops := []string{tmpDir, shmDir} // runsc would cover these with its own
	for _, b := range g.View.Binds { // a folder comes before what lies in it
		writable := func(inner bind) bool { return inner.Writable && paths.Within(inner.Path, b.Path) }
		if !paths.Within(b.Path, tops...) && slices.ContainsFunc(g.View.Binds, writable) {
			tops = append(tops, b.Path)
		}
	}
	return tops
}

func runscArguments(g *guestRoot, bundle string) []string {
	network := "none" // which leaves a loopback
	if g.View.HostNetwork {
		network = "host"
	}
	arguments := []string{
		"runsc",
		"--root=" + bundle + "/state",
		"--network=" + network,
		"--ignore-cgroups",
		"--file-access=shared", // the owner, and the agent's other guests, change the same files
		"--overlay2=none",
	}
	if os.Geteuid() != 0 {
		arguments = append(arguments, "--rootless")
	}
	return append(arguments, "run", "--bundle="+bundle, "wardgate-"+rand.Text())
}

// runtimeSpec is the bundle's config.json, in the format of the OCI runtime specification.
func runtimeSpec(root string, writable []string, user *syscall.Credential) []byte {
	type object = map[string]any
	if user == nil {
		user = &syscall.Credential{} // root, which under --rootless stands for the daemon's user
	}
	var mounts []object
	for _, dir := range writable {
		options := []string{"rbind"}
		mounts = append(mounts, object{"type": "bind", "source": root + dir, "destination": dir, "options": options})
	}
	host, _ := os.Hostname()        // runsc accepts none
	text, _ := json.Marshal(object{ // these types cannot fail
		"ociVersion": "1.0.0",
		"hostname":   host,
		"root":       object{"path": root, "readonly": true},
		"mounts":     mounts,
		"process": object{
			"args":            []string{guestName},
			"env":             []string{"PATH=" + filepath.Dir(guestPath), "HOME=/", "GOMAXPROCS=2"},
			"cwd":             "/",
			"user":            object{"uid": user.Uid, "gid": user.Gid},
			"capabilities":    object{},
			"noNewPrivileges": true,
		},
	})
	return text
}
