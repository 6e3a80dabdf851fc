package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"wardgate/internal/testkit"
)

// spareID is a uid and gid that no account has, so that its processes are the test's alone.
const spareID = 61234

func needRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		testkit.Skip(t, "needs root")
	}
}

// TestWithoutRoot runs the other tests again as an ordinary user.
func TestWithoutRoot(t *testing.T) {
	needRoot(t)
	t.Parallel()
	dir := must(os.MkdirTemp("", "user"))
	defer os.RemoveAll(dir)
	check(os.Chown(dir, spareID, spareID))
	check(os.WriteFile(dir+"/test", must(os.ReadFile(must(os.Executable()))), 0o755))
	again := exec.Command(dir+"/test", "-test.skip", "TestWithoutRoot|TestSandboxUser|TestRealWork/go")
	again.Dir, again.Env = dir, []string{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + dir, "TMPDIR=" + dir}
	again.Env = append(again.Env, "WARDGATE_TEST_BACKEND="+os.Getenv("WARDGATE_TEST_BACKEND"))
	again.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: spareID, Gid: spareID}}
	if output, err := again.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestSandboxUser(t *testing.T) {
	needRoot(t)
	testkit.Need(t, "perl")
	if _, err := New(Config{Spec: Spec{MaxProcesses: 100}}); err == nil || !strings.Contains(err.Error(), "set sandbox.user") {
		t.Errorf("max_processes for root: %v", err)
	}
	as := func(user string, processes uint64) *fixture {
		f := newFixture(t, func(c *Config) {
			c.User, c.maxABI = user, abiSignals-1
			if !suiteOnGvisor {
				c.MaxProcesses = processes
			}
			top := filepath.Dir(c.StateDir)
			check(os.Chmod(top, 0o711))
			check(os.Chmod(filepath.Dir(top), 0o711))
		})
		check(f.pool.Give(f.work))
		return f
	}
	f := as("61235:61235", 10*minProcesses)
	if got := f.succeeds(f.writing(), "sh", "-c", "touch new $HOME/new $TMPDIR/new $HOME/.gitconfig && id -u && id -G >/dev/stderr"); got != "61235\n61235" {
		t.Errorf("ran as %q", got)
	}
	f.denied(f.writing(), "chmod", "666", f.outside+"/key")
	for _, c := range must(f.pool.Doctor(t.Context())) {
		if !c.Held && (f.guardsModes() || !strings.Contains(c.Name, "mode outside")) {
			t.Errorf("%+v", c)
		}
	}
	w := f.lease(f.writing())
	defer w.Release()
	check(must(w.Open(f.work+"/new", os.O_WRONLY, 0)).Close())
	if _, err := w.Open(f.work+"/file", os.O_WRONLY, 0); !os.IsPermission(err) {
		t.Errorf("opening root's file: %v", err)
	}
	if suiteOnGvisor {
		return
	}
	// Workers' threads count too, and vary with load, so the least limit gets a user with only one worker.
	f = as("61236:61236", minProcesses)
	output, _ := f.run(f.writing(), "perl", "-e", `for (1..50) { defined($pid = fork) or die "fork: $!\n"; $pid or sleep 60, exit }`)
	if line := f.pool.Explain(1, []byte(output), f.writing()); !strings.Contains(line, "max_processes") {
		t.Errorf("%q explained as %q", output, line)
	}
}
