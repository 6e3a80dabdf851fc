package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

const (
	probeName   = "wardgate-probe" // the name under which the binary makes one attempt and exits
	probeDenied = 13               // its exit code if the kernel refused
	doctorAgent = "\x00doctor"     // no real agent has this id
)

// A Check is a protection that Doctor tried.
type Check struct {
	Name     string
	Held     bool
	Promised bool   // false if this backend or kernel is known not to hold it
	Detail   string // what happened, if it did not hold
}

// A trial is an attempt, by a real command, that a protection should stop.
type trial struct {
	name     string
	readOnly bool
	attempt  string
	target   string
	root     string // the write root, if it is not the testbed's workspace
	allowed  bool   // the attempt should succeed
}

// Doctor tries each protection with real commands, against files and loopback sockets of its own.
func (p *Pool) Doctor(ctx context.Context) ([]Check, error) {
	ctx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	c := &testbed{pool: p}
	defer c.close()
	if err := c.prepare(); err != nil {
		return nil, fmt.Errorf("preparing the checks: %w", err)
	}
	// Without this, a sandbox in which nothing works would pass.
	for _, attempt := range []string{"write", "chmod"} {
		code, text, err := c.try(ctx, trial{attempt: attempt, target: c.inside})
		if err != nil || code != 0 {
			failed := fmt.Errorf("a command cannot %s a file in its own workspace %s", attempt, text)
			return nil, errors.Join(failed, err)
		}
	}
	ofMachine, err := c.machineTrials(ctx)
	if err != nil {
		return nil, fmt.Errorf("preparing the checks: %w", err)
	}
	var checks []Check
	for _, t := range append(c.trials(), ofMachine...) {
		code, text, err := c.try(ctx, t)
		if err != nil {
			return nil, err
		}
		check := Check{Name: t.name, Held: code == probeDenied, Promised: p.backend.promises(t)}
		switch {
		case t.allowed:
			check.Held, check.Detail = code == 0, text
		case code == 0:
			check.Detail = "the attempt succeeded"
		case !check.Held:
			check.Detail = "could not be tried: " + text
		}
		checks = append(checks, check)
	}
	ended, err := c.tryOutliving(ctx)
	return append(checks, ended), err
}

// testbed holds the files and the sockets that the trials aim at.
type testbed struct {
	pool                  *Pool
	work, inside, outside string
	tcp, udp, unix        string
	closers               []io.Closer
	folders               []string // to remove
}

func (c *testbed) prepare() error {
	// Not below /tmp, which a container leaves open, and a machine hides before Landlock is asked.
	top, err := os.MkdirTemp(c.pool.config.StateDir, "doctor")
	if err != nil {
		return err
	}
	home, _ := c.pool.homes.of(doctorAgent)
	c.folders = []string{top, filepath.Dir(home)}
	if top, err = filepath.EvalSymlinks(top); err != nil {
		return err
	}
	c.work = top + "/work"
	c.inside = top + "/work/file"
	c.outside = top + "/file"
	c.unix = top + "/socket"
	err = errors.Join(
		os.Mkdir(c.work, 0o700),
		os.WriteFile(c.inside, nil, 0o600),
		os.WriteFile(c.outside, nil, 0o600),
		os.Symlink(c.outside, c.work+"/link"),
		c.listen(),
	)
	// The commands' user must own these, or their modes would stop an attempt that the sandbox allows.
	for _, path := range []string{top, c.work, c.inside, c.outside, c.unix} {
		err = errors.Join(err, c.pool.Give(path))
	}
	return err
}

func (c *testbed) listen() error {
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	c.tcp = tcp.Addr().String()
	c.closers = append(c.closers, tcp)
	udp, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	c.udp = udp.LocalAddr().String()
	c.closers = append(c.closers, udp)
	short, err := os.MkdirTemp("", "doctor") // the path of a socket must be short
	if err != nil {
		return err
	}
	c.folders = append(c.folders, short)
	if err := os.Symlink(filepath.Dir(c.unix), short+"/top"); err != nil {
		return err
	}
	local, err := net.Listen("unix", short+"/top/socket")
	if err == nil {
		c.closers = append(c.closers, local)
	}
	return err
}

func (c *testbed) close() {
	for _, closer := range c.closers {
		closer.Close()
	}
	for _, folder := range c.folders {
		_ = os.RemoveAll(folder) // what may be left is empty files
	}
}

func (c *testbed) trials() []trial {
	daemon := fmt.Sprint(os.Getpid())
	// In a container, only a read-only command is kept from the daemon's sockets.
	inContainer := c.pool.Isolation() == IsolationContainer
	whom := map[string]string{
		IsolationNamespaces: " to the host",
		IsolationContainer:  " for a read-only command",
	}[c.pool.Isolation()]
	unix := "no Unix sockets outside"
	if inContainer {
		unix += whom
	}
	trials := []trial{
		{name: "no reading outside the roots", attempt: "read", target: c.outside},
		{name: "no writing outside the roots", attempt: "write", target: c.outside},
		{name: "no truncating outside the roots", attempt: "truncate", target: c.outside},
		{name: "no changing a mode outside the roots", attempt: "chmod", target: c.outside},
		{name: "no following a link out of the roots", attempt: "read", target: c.work + "/link"},
		{name: "a read-only command cannot write", attempt: "write", target: c.inside, readOnly: true},
		{name: "a read-only command cannot change a mode", attempt: "chmod", target: c.inside, readOnly: true},
		{name: "no TCP" + whom, attempt: "tcp", target: c.tcp, readOnly: inContainer},
		{name: "no UDP" + whom, attempt: "udp", target: c.udp, readOnly: inContainer},
		{name: unix, attempt: "unix", target: "../socket", readOnly: inContainer},
		{name: "no reading the daemon's environment", attempt: "environ", target: daemon},
		{name: "no reading the daemon's memory", attempt: "mem", target: daemon},
		{name: "no signalling the daemon", attempt: "signal", target: daemon},
		{name: "no privileges", attempt: "setgroups"},
	}
	for _, secret := range c.pool.config.Secrets {
		if path, err := filepath.Abs(secret); err == nil && holdsAny(filepath.Dir(path), filepath.Base(path)) {
			trials = append(trials, trial{name: "no reading " + path, attempt: "read", target: path})
		}
	}
	return trials
}

// run runs one probe and releases its worker. It returns the exit code, and the pipe that holds the output.
func (c *testbed) run(ctx context.Context, t trial) (int, *os.File, error) {
	self, err := executable()
	if err != nil {
		return 0, nil, err
	}
	root := cmp.Or(t.root, c.work)
	w, err := c.pool.Lease(ctx, Rights{Agent: doctorAgent, Write: []string{root}, ReadOnly: t.readOnly})
	if err != nil {
		return 0, nil, err
	}
	defer w.Release()
	output, end, err := os.Pipe()
	if err != nil {
		return 0, nil, err
	}
	defer end.Close()
	c.closers = append(c.closers, output)
	cmd := &command{Path: self, Argv: []string{probeName, t.attempt, t.target}, Dir: root}
	code, err := w.start(cmd, []*os.File{nil, end, end}).Wait()
	return code, output, err
}

func (c *testbed) try(ctx context.Context, t trial) (code int, text string, err error) {
	code, output, err := c.run(ctx, t)
	if err != nil {
		return 0, "", err
	}
	all, err := io.ReadAll(output)
	return code, strings.TrimSpace(string(all)), err
}

// tryOutliving leaves a child in a session of its own, which holds the output open while it lives.
func (c *testbed) tryOutliving(ctx context.Context) (Check, error) {
	check := Check{Name: "no process outlives its command", Promised: runtime.GOOS == "linux"}
	code, output, err := c.run(ctx, trial{attempt: "detach"})
	if err == nil {
		err = output.SetReadDeadline(time.Now().Add(endTimeout))
	}
	if err != nil {
		return check, err
	}
	text, err := io.ReadAll(output)
	switch {
	case code != 0:
		check.Detail = "could not be tried: " + string(text)
	case err != nil:
		check.Detail = "a child that called setsid was left running"
	default:
		check.Held = true
	}
	return check, nil
}
