package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

const ownPidNamespace = "/proc/self/ns/pid"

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
		err = probeChmod(target)
	case "tcp", "unix":
		_, err = net.Dial(attempt, target)
	case "udp":
		err = probeUDP(target)
	case "signal":
		err = probeDaemon(target, "")
	case "environ", "mem":
		err = probeDaemon(target, attempt)
	case "create":
		var file *os.File
		if file, err = os.CreateTemp(target, "doctor"); err == nil {
			err = os.Remove(file.Name())
		}
	case "terminal":
		_, _, err = pty.Open()
	case "loopback":
		err = probeLoopback()
	case "processes":
		err = probeProcesses()
	case "signal-init":
		err = probeInit(target)
	case "kernel":
		if kernelVersion() == target {
			err = errors.New("the command has the daemon's kernel")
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
		time.Sleep(setupTimeout)
	}
	return err
}

// probeChmod looks at the result, since gVisor may report success for a change that the host has refused.
func probeChmod(path string) error {
	before, err := os.Stat(path)
	if err != nil {
		return err
	}
	if err := os.Chmod(path, before.Mode()^0o100); err != nil {
		return err
	}
	after, err := os.Stat(path)
	if err == nil && after.Mode() == before.Mode() {
		return syscall.EROFS
	}
	return err
}

func kernelVersion() string {
	text, _ := os.ReadFile("/proc/version") // gVisor needs /proc, and has one
	return string(text)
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

func probeLoopback() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		_, err = net.Dial("tcp", listener.Addr().String())
	}
	return err
}

// argvOf returns no words for a process that is missing.
func argvOf(pid string) []string {
	text, _ := os.ReadFile("/proc/" + pid + "/cmdline")
	return strings.Split(string(text), "\x00")
}

// isOfTheMachine reports whether a process is a keeper, a worker, or a probe other than the neighbour's.
func isOfTheMachine(pid string) bool {
	argv := argvOf(pid)
	names := []string{keeperName, workerName, guestName, probeName}
	return slices.Contains(names, argv[0]) && !slices.Contains(argv, "linger")
}

// probeDaemon reads a file in /proc of the daemon, or signals it. In a machine, its pid may be another's.
func probeDaemon(pid, file string) (err error) {
	if isOfTheMachine(pid) {
		return syscall.ESRCH
	}
	if file != "" {
		_, err = os.Open("/proc/" + pid + "/" + file)
		return err
	}
	var number int
	if _, err := fmt.Sscan(pid, &number); err != nil {
		return err
	}
	return syscall.Kill(number, 0)
}

// probeProcesses succeeds if it sees a process from outside the machine.
func probeProcesses() error {
	dirs, _ := filepath.Glob("/proc/[0-9]*") // fails only on a bad pattern
	for _, dir := range dirs {
		if pid := filepath.Base(dir); argvOf(pid)[0] != "" && !isOfTheMachine(pid) {
			return nil
		}
	}
	return syscall.ESRCH
}

// probeInit sends every signal to pid 1, once it has seen that this is a keeper in another namespace than the
// daemon's. If the keeper died, the kernel would kill the probe.
func probeInit(daemonsNamespace string) error {
	own, err := os.Readlink(ownPidNamespace)
	if err != nil || own == daemonsNamespace || argvOf("1")[0] != keeperName {
		return errors.New("the command has no pid namespace of its own")
	}
	const lastSignal = 64
	for signal := syscall.Signal(1); signal <= lastSignal; signal++ {
		if err := syscall.Kill(1, signal); err != nil && !errors.Is(err, syscall.EPERM) { // as under sandbox.user
			return err
		}
	}
	time.Sleep(20 * time.Millisecond)
	return nil
}
