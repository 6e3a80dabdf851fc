package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"wardgate/internal/testkit"
	"wardgate/policy/paths"
)

// eachABI runs a test on this kernel as it is, and as if it were each older one that differs.
func eachABI(t *testing.T, test func(*testing.T, *fixture), adjust ...func(*Config)) {
	testkit.Need(t, "perl")
	for name, abi := range map[string]int{"native": 0, "ABI 1": 1, "ABI 3": abiTruncate, "ABI 6": abiSignals} {
		if suiteOnGvisor && abi != 0 {
			continue
		}
		older := func(c *Config) { c.maxABI = abi }
		t.Run(name, func(t *testing.T) { test(t, newFixture(t, append(adjust, older)...)) })
	}
}

func TestFilesOutsideTheRoots(t *testing.T) {
	eachABI(t, func(t *testing.T, f *fixture) {
		outside := f.outside + "/file"
		check(os.Symlink(outside, f.work+"/link"))
		for _, expression := range []string{`open F, "<", $ARGV[0]`, `open F, ">>", $ARGV[0]`} {
			f.succeeds(f.writing(), perl(expression, "file")...)
			for _, path := range []string{outside, "link", "../outside/file", "/proc/self/root" + outside, f.outside + "/key"} {
				f.denied(f.writing(), perl(expression, path)...)
			}
		}
		for _, expression := range []string{
			`truncate $ARGV[0], 0`, `require Fcntl and sysopen F, $ARGV[0], Fcntl::O_TRUNC()`, `unlink $ARGV[0]`,
			`rename $ARGV[0], "$ARGV[0].new"`, `open F, ">", "$ARGV[0].new"`, `opendir D, "../outside"`, `chmod 04755, "file"`,
		} {
			f.denied(f.writing(), perl(expression, outside)...)
		}
		if _, code := f.run(f.writing(), "ln", outside, "hard"); code == 0 {
			t.Error("a file outside was linked into the workspace")
		}
		if got := string(must(os.ReadFile(outside))); got != "outside" {
			t.Errorf("the file outside now holds %q", got)
		}
	})
}

func TestReadOnly(t *testing.T) {
	eachABI(t, func(_ *testing.T, f *fixture) {
		for _, expression := range []string{
			`open F, ">>", "file"`, `open F, ">", "new"`, `mkdir "dir"`, `symlink "file", "soft"`, `rename "new", "newer"`,
			`open F, "+<", "file" and truncate F, 0`, `open F, ">", "$ENV{HOME}/new"`,
			`chmod 0700, "file"`, `open F, "<", "file" and chmod 0700, \*F`, `chown $<, -1, "file"`, `utime 1, 1, "file"`,
			`unlink "newer"`,
		} {
			f.denied(f.readOnly(), perl(expression)...)
			f.succeeds(f.writing(), perl(expression)...)
		}
		f.denied(f.readOnly(), perl(`truncate "file", 0`)...)
		f.succeeds(f.readOnly(), perl(`open F, "<", "file" and open G, ">", "$ENV{TMPDIR}/scratch" and open H, ">", "/dev/null"`)...)
	})
}

func TestReadRoot(t *testing.T) {
	f := newFixture(t)
	rights := Rights{Read: []string{f.work}}
	if got := f.succeeds(rights, "cat", "file"); got != "inside" {
		t.Errorf("read %q", got)
	}
	f.denied(rights, "touch", "new")
}

func TestEtcIsOpenedByEntry(t *testing.T) {
	onlyLandlock(t)
	f := newFixture(t)
	f.succeeds(f.readOnly(), "cat", "/etc/passwd")
	f.denied(f.readOnly(), "ls", "/etc")
}

func TestWorkerFileCalls(t *testing.T) {
	f := newFixture(t)
	const odd = "/caf\xe9"
	f.write(f.work+odd, "latin")
	check(os.Symlink("file", f.work+"/link"))
	w := f.lease(f.readOnly())
	defer w.Release()

	entries := must(w.ReadDir(f.work))
	if len(entries) != 3 || entries[0].Name() != odd[1:] || entries[2].Type() != fs.ModeSymlink {
		t.Errorf("ReadDir = %v", entries)
	}
	if must(w.Stat(f.work+"/link")).Size() != 6 || must(w.Lstat(f.work+"/link")).Mode().Type() != fs.ModeSymlink {
		t.Error("Stat must follow a link and Lstat must not")
	}
	if got := must(w.Resolve(f.work + "/link")); got != f.work+"/file" {
		t.Errorf("Resolve = %s", got)
	}
	check(must(w.Open(f.work+odd, os.O_RDONLY, 0)).Close())
	if _, err := w.Stat(f.work + "/none"); !os.IsNotExist(err) {
		t.Errorf("Stat of a missing file: %v", err)
	}
	_, readErr := w.Open(f.outside+"/file", os.O_RDONLY, 0)
	_, writeErr := w.Open(f.work+"/file", os.O_WRONLY, 0)
	_, listErr := w.ReadDir(f.outside)
	for _, err := range []error{readErr, writeErr, listErr} {
		if err == nil || !f.isRefusal(err.Error()) {
			t.Errorf("got %v, want a denial", err)
		}
	}
}

func TestAgentsAreApart(t *testing.T) {
	f := newFixture(t, unisolated)
	seen := map[string]bool{}
	var others []string
	for _, agent := range []string{"coder", "Coder", "", "..", "../../outside", "a/b", "a_b", "nul\x00", strings.Repeat("é", 500)} {
		rights := Rights{Agent: agent, Read: []string{f.work}}
		dirs := strings.Fields(f.succeeds(rights, "sh", "-c", `touch $HOME/own $TMPDIR/own && realpath $HOME $TMPDIR`))
		for _, dir := range dirs {
			if seen[strings.ToLower(dir)] || !paths.Within(dir, f.config.StateDir+"/agents") {
				t.Errorf("agent %q got %s", agent, dir)
			}
			seen[strings.ToLower(dir)] = true
		}
		for _, dir := range others {
			f.denied(rights, "cat", dir+"/own")
		}
		others = dirs
	}
}

func TestRootsThatAreRefused(t *testing.T) {
	f := newFixture(t)
	check(os.Symlink(f.work, f.work+"/link"))
	f.succeeds(f.writing(), "true")
	home, _ := f.pool.homes.of("coder")
	for want, rights := range map[string]Rights{
		"key":             {Read: []string{f.outside}},
		"daemon's key":    {Write: []string{"/"}},
		"other agents":    {Read: []string{f.config.StateDir}},
		"of other agents": {Read: []string{f.work}, Hidden: []string{f.work + "/agents"}},
		"private folders": {Read: []string{home}},
		"symbolic link":   {Write: []string{f.work + "/link"}},
	} {
		if _, err := f.pool.Lease(t.Context(), rights); !errors.Is(err, ErrNotAllowed) || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want a refusal with %q", rights, err, want)
		}
	}
	if _, err := f.pool.Lease(t.Context(), Rights{Read: []string{f.work + "/none"}}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing root: %v", err)
	}
}

func TestOwnWorkspaceAmongHiddenOnes(t *testing.T) {
	f := newFixture(t)
	f.write(f.work+"/mine/file", "")
	rights := Rights{Write: []string{f.work + "/mine"}, Hidden: []string{f.work}}
	f.succeeds(rights, "cat", "mine/file")
	f.denied(rights, "cat", "file")
}

func TestNoStartIfARootCoversTheKey(t *testing.T) {
	f := newFixture(t)
	check(os.Symlink(f.work+"/file", f.outside+"/link"))
	for name, change := range map[string]func(*Config){
		"root":         func(c *Config) { c.Roots = []string{f.outside} },
		"root on host": func(c *Config) { c.Roots, c.Backend = []string{f.outside}, BackendHost },
		"linked key":   func(c *Config) { c.Roots, c.Secrets = []string{f.work}, []string{f.outside + "/link"} },
		"PATH":         func(c *Config) { c.PathDirs = []string{f.outside} },
		"system":       func(c *Config) { c.Secrets = []string{"/usr/local/etc/conclave.yaml"} },
		"entry of etc": func(c *Config) { c.Secrets = []string{"/etc/passwd"} },
	} {
		config := f.config
		change(&config)
		if _, err := New(config); !errors.Is(err, ErrNotAllowed) || !strings.Contains(err.Error(), config.Secrets[0]) {
			t.Errorf("%s: got %v, want a refusal that names the key", name, err)
		}
	}
	newFixture(t, func(c *Config) { c.Secrets = []string{"/etc/conclave/config.yaml"} })
}

func TestATrustedFileCanOnlyBeRead(t *testing.T) {
	f := newFixture(t, func(c *Config) { c.Trusted = []string{filepath.Dir(c.StateDir) + "/work/file"} })
	f.succeeds(f.readOnly(), "cat", "file")
	if _, err := f.pool.Lease(t.Context(), f.writing()); !errors.Is(err, ErrNotAllowed) {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestReplacedRoot(t *testing.T) {
	f := newFixture(t)
	f.succeeds(f.writing(), "cat", "file")
	check(os.Rename(f.work, f.work+".old"))
	f.write(f.work+"/file", "new")
	if got := f.succeeds(f.writing(), "cat", "file"); got != "new" {
		t.Errorf("read %q", got)
	}
	f.denied(f.writing(), "cat", f.work+".old/file")
}
