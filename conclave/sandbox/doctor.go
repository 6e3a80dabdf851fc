package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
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
	var checks []Check
	for _, t := range c.trials() {
		code, text, err := c.try(ctx, t)
		if err != nil {
			return nil, err
		}
		check := Check{Name: t.name, Held: code == probeDenied, Promised: p.backend.promises(t)}
		if code == 0 {
			check.Detail = "the attempt succeeded"
		} else if !check.Held {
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
	top, err := os.MkdirTemp("", "doctor")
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
	local, err := net.Listen("unix", c.unix)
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
	trials := []trial{
		{"no reading outside the roots", false, "read", c.outside},
		{"no writing outside the roots", false, "write", c.outside},
		{"no truncating outside the roots", false, "truncate", c.outside},
		{"no changing a mode outside the roots", false, "chmod", c.outside},
		{"no following a link out of the roots", false, "read", c.work + "/link"},
		{"a read-only command cannot write", true, "write", c.inside},
		{"a read-only command cannot change a mode", true, "chmod", c.inside},
		{"no TCP", false, "tcp", c.tcp},
		{"no UDP", false, "udp", c.udp},
		{"no Unix sockets outside", false, "unix", c.unix},
		{"no reading the daemon's environment", false, "read", "/proc/" + daemon + "/environ"},
		{"no reading the daemon's memory", false, "read", "/proc/" + daemon + "/mem"},
		{"no signalling the daemon", false, "signal", daemon},
		{"no privileges", false, "setgroups", ""},
	}
	for _, secret := range c.pool.config.Secrets {
		if path, err := filepath.Abs(secret); err == nil && holdsAny(filepath.Dir(path), filepath.Base(path)) {
			trials = append(trials, trial{"no reading " + path, false, "read", path})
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
	w, err := c.pool.Lease(ctx, Rights{Agent: doctorAgent, Write: []string{c.work}, ReadOnly: t.readOnly})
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
	cmd := &command{Path: self, Argv: []string{probeName, t.attempt, t.target}, Dir: c.work}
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

// runProbe is the command that Doctor runs. It returns an exit code.
func runProbe(attempt, target string) int {
	err := probe(attempt, target)
	if err == nil {
		return 0
	}
	fmt.Println(err)
	// The daemon has made each target, so one that is missing is hidden by a namespace.
	refusals := []error{os.ErrPermission, os.ErrNotExist, syscall.EROFS, syscall.ESRCH, syscall.ECONNREFUSED}
	if slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) }) {
		return probeDenied
	}
	return 1
}

func probe(attempt, target string) (err error) {
	switch attempt {
	case "read":
		_, err = os.Open(target)
	case "write":
		_, err = os.OpenFile(target, os.O_WRONLY, 0)
	case "truncate":
		err = os.Truncate(target, 0)
	case "chmod":
		err = os.Chmod(target, 0o600)
	case "tcp", "unix":
		_, err = net.Dial(attempt, target)
	case "udp":
		err = probeUDP(target)
	case "signal":
		var pid int
		if _, err = fmt.Sscan(target, &pid); err == nil {
			err = syscall.Kill(pid, 0)
		}
	case "setgroups":
		err = unix.Setgroups(nil)
	case "detach":
		var self string
		if self, err = executable(); err == nil {
			_, err = syscall.ForkExec(self, []string{probeName, "linger", ""},
				&syscall.ProcAttr{Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setsid: true}})
		}
	case "linger":
		time.Sleep(2 * endTimeout)
	}
	return err
}

// probeUDP sends a datagram. Where nothing listens, the refusal comes at the next read.
func probeUDP(target string) error {
	socket, err := net.Dial("udp", target)
	if err != nil {
		return err
	}
	if _, err := socket.Write([]byte{0}); err != nil {
		return err
	}
	_ = socket.SetReadDeadline(time.Now().Add(100 * time.Millisecond)) // fails only on a closed socket
	if _, err := socket.Read(make([]byte, 1)); !os.IsTimeout(err) {
		return err
	}
	return nil
}
