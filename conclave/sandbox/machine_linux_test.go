package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"wardgate/internal/testkit"
)

// newMachineFixture skips the test where the host allows no namespaces.
func newMachineFixture(t *testing.T, adjust ...func(*Config)) *fixture {
	t.Helper()
	testkit.Need(t, "perl")
	f := newFixture(t, adjust...)
	if f.pool.Isolation() != IsolationNamespaces {
		testkit.Skip(t, f.pool.Enforces().Unisolated)
	}
	return f
}

// inTmp returns a new folder in the host's /tmp.
func (f *fixture) inTmp() string {
	dir := must(os.MkdirTemp(tmpDir, "sandbox"))
	f.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// fails returns the output of a command that must fail with one of these words.
func (f *fixture) fails(rights Rights, words string, argv ...string) string {
	f.Helper()
	output, code := f.run(rights, argv...)
	if code == 0 || !mentions(output, words) {
		f.Errorf("%q: exit code %d, want %q: %s", argv, code, words, output)
	}
	return output
}

// serve leaves perl running with a socket S that the expression has bound, and returns its lease and pid.
func (f *fixture) serve(rights Rights, bind string) (*Worker, int) {
	f.Helper()
	w := f.lease(rights)
	f.Cleanup(w.Release)
	script := `$| = 1; $SIG{PIPE} = "IGNORE"; ` + bind + ` and listen S, 9 and print "detached\n"; print C "served" and close C while accept C, S`
	process, output := f.start(w, Cmd{Argv: []string{"perl", "-MSocket", "-e", script}})
	awaitDetached(f, output)
	return w, must(process.Pid())
}

func tcpAt(call string, port int) string {
	return fmt.Sprintf(`socket S, AF_INET, SOCK_STREAM, 0 and %s S, pack_sockaddr_in(%d, INADDR_LOOPBACK)`, call, port)
}

func unixAt(call, path string) string {
	return fmt.Sprintf(`socket S, AF_UNIX, SOCK_STREAM, 0 and %s S, pack_sockaddr_un("%s")`, call, path)
}

func (f *fixture) otherWorker() Rights {
	rights := f.writing()
	if !suiteOnGvisor { // there each worker has its own processes and loopback
		rights.Apart = "other"
	}
	return rights
}

func TestAMachineLastsAndIsPrivate(t *testing.T) {
	t.Parallel()
	f := newMachineFixture(t)
	stranger := Rights{Agent: "stranger", Read: []string{f.work}}
	hosts := f.inTmp() + "/file"
	f.write(hosts, "the host's")
	f.succeeds(f.writing(), "sh", "-ec", `[ $TMPDIR = /tmp ]; echo a >/tmp/own; echo b >/dev/shm/own; chmod 600 /tmp/own`)
	f.pool.expireWorkers(later(maxIdleTime))
	if got := f.succeeds(f.readOnly(), "cat", "/tmp/own", "/dev/shm/own"); got != "a\nb" {
		t.Errorf("a later worker read %q", got)
	}
	for _, path := range []string{"/tmp/own", "/dev/shm/own", hosts} {
		f.fails(stranger, missingWords, "cat", path)
	}
	f.fails(f.online(), missingWords, "cat", hosts)
	f.succeeds(f.readOnly(), perl(`(getpwuid $<)[7] eq $ENV{HOME}`)...)

	server, _ := f.serve(f.writing(), tcpAt("bind", 80))
	f.succeeds(f.otherWorker(), perl(tcpAt("connect", 80))...)
	f.fails(stranger, refusedWords, perl(tcpAt("connect", 80))...)
	f.denied(f.readOnly(), perl(tcpAt("connect", 80))...)
	if ports := must(server.Ports()); !slices.Equal(ports, []int{80}) {
		t.Errorf("ports: %v", ports)
	}
	if got := string(must(io.ReadAll(must(f.pool.Dial("coder", 80))))); got != "served" {
		t.Errorf("the daemon read %q", got)
	}
	const commandLines = `cat /proc/[0-9]*/cmdline`
	own, others := f.succeeds(f.otherWorker(), "sh", "-c", commandLines), f.succeeds(stranger, "sh", "-c", commandLines)
	if !strings.Contains(own, "served") || strings.Contains(others, "served") || strings.Contains(own, os.Args[0]) {
		t.Errorf("the agent sees %q, and another %q", own, others)
	}

	host, proxy := must(net.Listen("tcp", "127.0.0.1:0")), must(f.pool.Listen("coder", 81))
	defer host.Close()
	defer proxy.Close()
	toHost := perl(tcpAt("connect", host.Addr().(*net.TCPAddr).Port))
	f.fails(f.writing(), refusedWords, toHost...)
	f.succeeds(f.online(), toHost...)
	f.succeeds(f.writing(), perl(tcpAt("connect", 81))...)
	f.fails(stranger, refusedWords, perl(tcpAt("connect", 81))...)
}

func TestUnixSocketsInAMachine(t *testing.T) {
	onlyLandlock(t)
	t.Parallel()
	for _, abi := range []int{0, abiSignals} {
		f := newMachineFixture(t, func(c *Config) { c.maxABI = abi })
		if !f.guardsModes() {
			testkit.Skip(t, "this host offers no seccomp listener")
		}
		f.work = f.inTmp()
		own := []string{"/tmp/own", "/dev/shm/own", `\0own`}
		if f.abi() >= abiUnixSockets {
			own = append(own, "own")
		}
		for _, path := range own {
			f.serve(f.writing(), unixAt("bind", path))
			f.succeeds(f.otherWorker(), perl(unixAt("connect", path)+` and <S> eq "served"`)...)
			f.denied(f.readOnly(), perl(unixAt("connect", path))...)
		}
		f.serve(f.writing(), tcpAt("bind", 80))
		f.succeeds(f.writing(), perl(tcpAt("connect", 80)+` and <S> eq "served"`)...)
		f.fails(f.writing(), refusedWords, perl(tcpAt("connect", 81))...)

		defer must(net.Listen("unix", f.work+"/hosts")).Close()
		defer must(net.ListenPacket("unixgram", f.work+"/datagrams")).Close()
		_, tmp := f.pool.homes.of("coder")
		f.fails(f.writing(), readOnlyWords, "touch", tmp+"/by-its-other-path")
		f.succeeds(f.writing(), "ln", "-s", f.work+"/hosts", "/tmp/link")
		for _, expression := range []string{
			unixAt("connect", "hosts"),
			unixAt("connect", "/tmp/link"),
			`socket S, AF_UNIX, SOCK_DGRAM, 0 and send S, "x", 0, pack_sockaddr_un("datagrams")`,
		} {
			f.denied(f.writing(), perl(expression)...)
			f.succeeds(f.online(), perl(expression)...)
		}
	}
}

// isSilentOnGvisor is true of a chmod on a read-only mount below /tmp, which changes nothing and exits 0.
func isSilentOnGvisor(script string) bool { return suiteOnGvisor && strings.HasPrefix(script, "chmod") }

func TestRootsBelowTmp(t *testing.T) {
	t.Parallel()
	f := newMachineFixture(t)
	top := f.inTmp()
	f.work = top + "/deep/work"
	for _, path := range []string{f.work + "/file", top + "/read/file", top + "/read/write/file", top + "/beside"} {
		f.write(path, "old")
	}
	rights := Rights{Agent: "coder", Read: []string{top + "/read"}, Write: []string{f.work, top + "/read/write"}}
	reader := rights
	reader.ReadOnly = true
	// A link that the agent has left where the way to the roots begins must not move their mounts.
	f.lease(Rights{Agent: "coder"}).Release()
	_, tmp := f.pool.homes.of("coder")
	check(os.Symlink("/usr", tmp+strings.TrimPrefix(top, tmpDir)))

	for _, script := range []string{"echo new >file", "touch new", "chmod 600 file", "rm file", "echo >" + top + "/read/write/file"} {
		if !isSilentOnGvisor(script) {
			f.fails(reader, deniedWords, "sh", "-c", script)
		}
		f.succeeds(rights, "sh", "-c", script)
	}
	for _, script := range []string{"echo new >" + top + "/read/file", "chmod 600 " + top + "/read/file", "touch ../new", "mv ../../deep ../../moved"} {
		if !isSilentOnGvisor(script) {
			f.fails(rights, deniedWords, "sh", "-c", script)
		}
	}
	f.run(rights, "chmod", "600", top+"/read/file")
	if mode := must(os.Stat(top + "/read/file")).Mode(); mode != 0o755 {
		t.Errorf("a file in a read root got the mode %v", mode)
	}
	f.fails(rights, "busy", perl(`rename $ARGV[0], "/tmp/moved"`, top)...)
	f.fails(rights, missingWords, "cat", top+"/beside")
	f.succeeds(reader, "sh", "-c", "echo >/tmp/scratch")
	if !holdsAny(f.work, "new") || string(must(os.ReadFile(top+"/read/file"))) != "old" {
		t.Error("the host's files are not as the commands left them")
	}
}

func TestTmpAsARootIsTheHosts(t *testing.T) {
	t.Parallel()
	f := newMachineFixture(t)
	hosts := f.inTmp() + "/file"
	f.write(hosts, "the host's")
	rights := Rights{Agent: "coder", Read: []string{f.work, tmpDir}}
	f.succeeds(rights, "sh", "-c", `cat $0 && touch $TMPDIR/own`, hosts)
	f.denied(rights, "touch", hosts+".new")
}

func TestProtectedFiles(t *testing.T) {
	t.Parallel()
	f := newMachineFixture(t)
	rights := f.writing()
	rights.Protect = []string{f.work + "/file", f.work + "/none"}
	for range 2 {
		f.fails(rights, readOnlyWords, "sh", "-c", "echo new >file")
		f.fails(rights, "busy", "rm", "file")
		f.write(f.work+"/draft", "the owner's")
		check(os.Rename(f.work+"/draft", f.work+"/file"))
	}
}

func TestNoSignalEndsTheMachine(t *testing.T) {
	onlyLandlock(t)
	t.Parallel()
	f := newMachineFixture(t)
	if f.succeeds(f.writing(), "readlink", ownPidNamespace) == must(os.Readlink(ownPidNamespace)) {
		t.Fatal("commands are in the test's own pid namespace")
	}
	_, pid := f.serve(f.writing(), tcpAt("bind", 80))
	f.succeeds(f.otherWorker(), "sh", "-c", "echo kept >/dev/shm/own")
	// Each signal goes to each thread of the keeper, plainly and as sigqueue sends it.
	f.succeeds(f.otherWorker(), perl(fmt.Sprintf(`do { for $signal (1..64) { for (map { s/.*\///r + 0 } </proc/1/task/*>) {
		kill $signal, $_; syscall %d, $_, $signal, $info = pack "i3x116", $signal, 0, -1 } } 1 }`, unix.SYS_RT_SIGQUEUEINFO))...)
	f.succeeds(f.otherWorker(), perl(tcpAt("connect", 80))...)
	f.denied(f.readOnly(), perl(fmt.Sprint("kill 0, ", pid))...)
	f.succeeds(f.otherWorker(), perl(fmt.Sprint("kill 0, ", pid))...)
	if _, code := f.run(f.otherWorker(), "perl", "-e", "kill KILL => -1; sleep 60"); code != killedCode {
		t.Errorf("exit code %d", code)
	}
	// That killed the idle workers too, and the pool may not know yet. These rights have had none.
	unused := f.readOnly()
	unused.Read = []string{must(filepath.EvalSymlinks(t.TempDir()))}
	if got := f.succeeds(unused, "cat", "/dev/shm/own"); got != "kept" {
		t.Errorf("read %q", got)
	}
}

func TestADeadMachineIsReplaced(t *testing.T) {
	t.Parallel()
	f := newMachineFixture(t)
	listener := must(f.pool.Listen("coder", 0))
	defer listener.Close()
	f.pool.expire(later(maxMachineIdleTime))
	check(keeperOf(f.pool.machines["coder"]).process.Kill())
	if _, err := listener.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Accept: %v", err)
	}
	f.succeeds(f.writing(), "true")
	f.pool.expireWorkers(later(maxIdleTime))
	f.pool.expireMachines(later(maxMachineIdleTime))
	if len(f.pool.machines) != 0 {
		t.Error("an idle machine is kept for ever")
	}
}

func inContainer(c *Config) { c.Isolation = IsolationContainer }

func eachIsolation(t *testing.T, test func(*testing.T, *fixture)) {
	t.Parallel()
	testkit.Need(t, "perl")
	t.Run(IsolationNamespaces, func(t *testing.T) { test(t, newMachineFixture(t)) })
	t.Run(IsolationContainer, func(t *testing.T) { test(t, newFixture(t, inContainer)) })
	t.Run(IsolationNone, func(t *testing.T) { test(t, newFixture(t, unisolated)) })
}

func TestEachIsolation(t *testing.T) {
	eachIsolation(t, func(t *testing.T, f *fixture) {
		if tmp := f.succeeds(f.writing(), "sh", "-c", "rm $(mktemp) && echo $TMPDIR"); len(tmp) > 32 {
			t.Errorf("TMPDIR is %s", tmp)
		}
		checks := must(f.pool.Doctor(t.Context()))
		for _, c := range checks {
			if c.Promised && !c.Held {
				t.Errorf("%+v", c)
			}
		}
		hasLoopback := slices.ContainsFunc(checks, func(c Check) bool { return strings.Contains(c.Name, "listen") })
		_, err := f.pool.Dial("coder", 0)
		if isNone := f.pool.Isolation() == IsolationNone; hasLoopback == isNone || errors.Is(err, ErrNoLoopback) != isNone {
			t.Errorf("Dial gives %v, and the checks are %+v", err, checks)
		}
	})
}

func TestTerminal(t *testing.T) {
	onlyLandlock(t)
	eachIsolation(t, func(t *testing.T, f *fixture) {
		master, tty, err := f.pool.OpenTerminal("coder")
		check(err)
		defer master.Close()
		w := f.lease(f.readOnly())
		defer w.Release()
		cmd := Cmd{Argv: []string{"cat"}, Dir: f.work, Files: []*os.File{tty, tty}, Terminal: true}
		first, second := w.Start(cmd), w.Start(cmd)
		must(second.Pid())
		tty.Close()
		must(master.WriteString("\x03"))
		if code := must(first.Wait()); code != 128+int(syscall.SIGINT) {
			t.Errorf("exit code %d after Ctrl-C", code)
		}
	})
}

func TestAContainerServesOneAgent(t *testing.T) {
	t.Parallel()
	f := newFixture(t, inContainer)
	f.succeeds(f.writing(), "true")
	restarted := must(New(f.config))
	defer restarted.Close()
	for want, rights := range map[string]Rights{
		"serves one agent": {Agent: "second"},
		"below /tmp":       {Agent: "coder", Write: []string{f.inTmp()}},
	} {
		if _, err := restarted.Lease(t.Context(), rights); !errors.Is(err, ErrNotAllowed) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	below := f.inTmp()
	check(os.Symlink(below, f.outside+"/link"))
	for name, change := range map[string]func(*Config){
		"key":       func(c *Config) { c.Secrets = []string{below + "/key"} },
		"config":    func(c *Config) { c.Trusted = []string{below + "/config"} },
		"state":     func(c *Config) { c.StateDir = f.outside + "/link" },
		"workspace": func(c *Config) { c.Roots = []string{below} },
	} {
		config := f.config
		change(&config)
		if _, err := New(config); !errors.Is(err, ErrNotAllowed) || !strings.Contains(err.Error(), "below /tmp") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestHintsNameWhatWasLacking(t *testing.T) {
	t.Parallel()
	machine, none := newMachineFixture(t), newFixture(t, unisolated)
	hidden := machine.inTmp()
	machine.work = hidden + "/work"
	machine.write(machine.work+"/file", "")
	dies := func(expression, message string) []string {
		return []string{"perl", "-MSocket", "-e", expression + ` or die "` + message + `: $!\n"`}
	}
	for _, c := range []struct {
		f           *fixture
		readOnly    bool
		argv        []string
		want, never string
	}{
		{none, false, dies(fmt.Sprint("kill 0, ", os.Getpid()), "kill"), "sandbox.isolation", "roots"},
		{none, false, dies(fmt.Sprint("kill 0, ", os.Getpid()), "Error"), "signal", "roots"},
		{none, false, dies(`open F, "+<", "/dev/ptmx"`, "openpty"), "no terminals, which sandbox.isolation", "roots"},
		{none, false, []string{"perl", "-e", `open F, "+<", "/dev/ptmx" or die "[Errno 13] $!\n"`}, "terminals", "roots"},
		{none, false, []string{"touch", hidden + "/new"}, "sandbox.isolation", "read_roots"},
		{none, false, dies(tcpAt("bind", 0), "socket"), "no loopback", "roots"},
		{machine, true, dies(tcpAt("bind", 0), "socket"), "read-only", "roots"},
		{machine, true, dies("kill 0, 1", "kill"), "read-only", "roots"},
		{machine, true, []string{"touch", machine.work + "/new"}, "read-only", "roots"},
		{machine, false, dies(tcpAt("connect", 1), "localhost"), "agent's own", "roots"},
		{machine, false, []string{"bash", "-c", "ulimit -c unlimited"}, "core files", "signal"},
		{machine, false, []string{"cat", hidden + "/beside"}, "outside the roots", "network"},
		{machine, false, []string{"cat", "../beside"}, "outside the roots", "network"},
		{machine, false, []string{"cat", "/tmp/none"}, "", "sandbox"},
	} {
		rights := c.f.writing()
		rights.ReadOnly = c.readOnly
		output, code := c.f.run(rights, c.argv...)
		line := c.f.pool.Explain(code, []byte(output), rights)
		if c.f.abi() >= abiSignals && (!strings.Contains(line, c.want) || strings.Contains(line, c.never)) {
			t.Errorf("%q explained as %q, want %q", output, line, c.want)
		}
	}
}
