package sandbox

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"wardgate/internal/testkit"
	"wardgate/policy/paths"
)

func TestMain(m *testing.M) {
	Main(nil)
	if os.Args[0] == testDaemonName {
		runTestDaemon(os.Args[1], os.Args[2])
	}
	if runtime.GOOS == "linux" && paths.Within(os.TempDir(), tmpDir) {
		// In a machine, what lies below /tmp is hidden before Landlock is asked. belowTmp is for that case.
		check(os.Setenv("TMPDIR", "/var/tmp"))
	}
	os.Exit(m.Run())
}

// suiteOnGvisor makes gvisor the backend of each test that names neither a backend nor an isolation.
var suiteOnGvisor = os.Getenv("WARDGATE_TEST_BACKEND") == BackendGvisor

// onlyLandlock is for a test of what the manual lists as different. It keeps it from suiteOnGvisor.
func onlyLandlock(t *testing.T) {
	if suiteOnGvisor {
		t.Skip("gVisor differs here")
	}
}

// fixture is a pool, a workspace, and a folder outside it that holds the key and a file.
type fixture struct {
	testing.TB
	pool          *Pool
	config        Config
	work, outside string
}

// newFixture skips the test if the config asks for Landlock and the kernel has none.
func newFixture(t testing.TB, adjust ...func(*Config)) *fixture {
	t.Helper()
	top := must(filepath.EvalSymlinks(t.TempDir()))
	f := &fixture{TB: t, work: top + "/work", outside: top + "/outside"}
	f.write(f.work+"/file", "inside")
	f.write(f.outside+"/file", "outside")
	f.write(f.outside+"/key", "the-key")
	f.config = Config{StateDir: top + "/state", Secrets: []string{f.outside + "/key"}}
	for _, change := range adjust {
		change(&f.config)
	}
	if suiteOnGvisor && f.config.Backend == "" && f.config.Isolation == "" {
		f.config.Backend = BackendGvisor
	}
	if _, err := newLandlock(Config{Spec: Spec{Isolation: IsolationNone}}, &homes{}); err != nil && f.config.Backend != BackendHost {
		testkit.Skip(t, err.Error())
	}
	var err error
	if f.pool, err = New(f.config); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.pool.Close)
	return f
}

// abi is the version of Landlock in use, or 0 on the host backend.
func (f *fixture) abi() (version int) {
	_, _ = fmt.Sscanf(f.pool.Enforces().Summary, "landlock (ABI %d)", &version)
	return version
}

// guardsModes reports whether a command that may write is kept from changing modes outside its roots.
func (f *fixture) guardsModes() bool { return f.pool.backend.promises(trial{attempt: "chmod"}) }

func keeperOf(t *tenancy) *keeper {
	if guests, ok := t.machine.(*guestMachine); ok {
		return guests.keeper
	}
	return t.machine.(*keeper)
}

func unisolated(c *Config) { c.Isolation = IsolationNone }

func onHost(c *Config) { c.Backend = BackendHost }

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func (f *fixture) write(path, text string) {
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	check(os.WriteFile(path, []byte(text), 0o755))
}

func (f *fixture) writing() Rights { return Rights{Agent: "coder", Write: []string{f.work}} }
func (f *fixture) readOnly() Rights {
	return Rights{Agent: "coder", Write: []string{f.work}, ReadOnly: true}
}
func (f *fixture) online() Rights {
	return Rights{Agent: "coder", Write: []string{f.work}, Network: true}
}

func (f *fixture) lease(rights Rights) *Worker {
	f.Helper()
	w, err := f.pool.Lease(f.Context(), rights)
	if err != nil {
		f.Fatal(err)
	}
	return w
}

// start returns the command's stdout and stderr as one stream, which ends when all its processes have.
func (f *fixture) start(w *Worker, cmd Cmd) (*Process, *os.File) {
	f.Helper()
	output, end, err := os.Pipe()
	check(err)
	f.Cleanup(func() { output.Close() })
	defer end.Close()
	cmd.Dir, cmd.Files = f.work, []*os.File{nil, end, end}
	return w.Start(cmd), output
}

func (f *fixture) runCmd(rights Rights, cmd Cmd) (string, int) {
	f.Helper()
	w := f.lease(rights)
	process, output := f.start(w, cmd)
	code := make(chan int, 1)
	go func() {
		defer w.Release()
		code <- must(process.Wait())
	}()
	return strings.TrimSpace(string(must(io.ReadAll(output)))), <-code
}

func (f *fixture) run(rights Rights, argv ...string) (string, int) {
	f.Helper()
	return f.runCmd(rights, Cmd{Argv: argv})
}

// succeeds returns the output of a command that must exit 0.
func (f *fixture) succeeds(rights Rights, argv ...string) string {
	f.Helper()
	output, code := f.run(rights, argv...)
	if code != 0 {
		f.Errorf("%q: exit code %d: %s", argv, code, output)
	}
	return output
}

func (f *fixture) isRefusal(text string) bool {
	refusals := "permission denied|operation not permitted"
	if f.config.Backend == BackendGvisor { // which has mounts in place of Landlock
		refusals += "|no such file|read-only file system"
	}
	return mentions(text, refusals)
}

// denied returns the output of a command that must fail for want of a right.
func (f *fixture) denied(rights Rights, argv ...string) string {
	f.Helper()
	output, code := f.run(rights, argv...)
	if code == 0 || !f.isRefusal(output) {
		f.Errorf("%q: exit code %d, want a denial: %s", argv, code, output)
	}
	return output
}

// perl is a command that dies with errno's text unless the expression is true.
func perl(expression string, args ...string) []string {
	return append([]string{"perl", "-MSocket", "-e", "(" + expression + `) or die "$!\n"`}, args...)
}
