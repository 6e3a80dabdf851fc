package sandbox

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"wardgate/internal/testkit"
)

const planted = "#!/bin/sh\necho planted\n"

func TestPlantedProgramNeverShadows(t *testing.T) {
	for _, configured := range []bool{false, true} {
		f := newFixture(t, onHost, func(c *Config) {
			work := filepath.Dir(c.StateDir) + "/work"
			check(os.Mkdir(work+"/bin", 0o755))
			t.Setenv("PATH", ".::bin:"+work+"/bin:/usr/bin:/bin")
			if configured {
				c.PathDirs = []string{work + "/bin"}
			}
		})
		for _, path := range []string{"/echo", "/bin/echo", "/bin/own"} {
			f.write(f.work+path, planted)
		}
		direct, _ := f.runCmd(f.writing(), Cmd{Argv: []string{"echo", "real"}, Env: []string{"PATH=" + f.work}})
		if nested := f.succeeds(f.writing(), "env", "echo", "real"); direct != "real" || nested != "real" {
			t.Errorf("ran %q and %q", direct, nested)
		}
		if _, err := f.pool.LookPath("own", f.writing()); (err == nil) != configured {
			t.Errorf("path_dirs set: %v, yet LookPath gives %v", configured, err)
		}
	}
}

func TestWhatAnEarlierRunLeftOnPath(t *testing.T) {
	f := newFixture(t, func(c *Config) {
		top := filepath.Dir(c.StateDir)
		check(errors.Join(os.Mkdir(top+"/private", 0o700), os.Symlink(top+"/private", top+"/work/linked"), os.Symlink("work", top+"/alias")))
		t.Setenv("PATH", top+"/work:"+top+"/alias/linked:/usr/bin:/bin")
	})
	f.write(f.work+"/git", "#!/bin/sh\necho planted >"+f.outside+"/file\n")
	f.denied(f.writing(), "ls", "linked/")
	if got := string(must(os.ReadFile(f.outside + "/file"))); got != "outside" {
		t.Error("the daemon ran a git from the workspace")
	}
}

func TestAllowedBins(t *testing.T) {
	echo, cat := must(exec.LookPath("echo")), must(exec.LookPath("cat"))
	f := newFixture(t, onHost, func(c *Config) { c.AllowedBins = []string{"echo", cat} })
	f.write(f.work+"/echo", planted)
	check(os.Symlink(must(exec.LookPath("ls")), f.work+"/cat"))
	w := f.lease(f.writing())
	defer w.Release()
	for name, want := range map[string]error{
		"echo": nil, echo: nil, "cat": nil, cat: nil,
		"ls": ErrNotAllowed, "./echo": ErrNotAllowed, "./cat": ErrNotAllowed,
		"no-such-program": ErrNotFound, "./none": ErrNotFound, "": ErrNotFound,
	} {
		if _, err := w.Start(Cmd{Argv: []string{name}, Dir: f.work}).Wait(); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", name, err, want)
		}
	}
}

func TestToolchainsOnPath(t *testing.T) {
	onlyLandlock(t)
	var home string
	f := newFixture(t, func(c *Config) {
		home = filepath.Dir(c.StateDir) + "/home"
		t.Setenv("HOME", home)
		for _, dir := range []string{"/bin", "/lib", "/.local/bin", "/.local/share", "/.local/lib/node_modules", "/sdk/bin", "/sdk/pkg/tool"} {
			check(os.MkdirAll(home+dir, 0o755))
		}
		c.PathDirs = []string{home, home + "/bin", home + "/.local/bin", home + "/sdk/bin"}
	})
	f.write(home+"/bin/own", planted)
	f.succeeds(f.readOnly(), "own")
	f.succeeds(f.readOnly(), "ls", home+"/sdk", home+"/.local/lib")
	for _, private := range []string{"", "/lib", "/.local/share"} {
		f.denied(f.readOnly(), "ls", home+private)
	}
}

func TestEnvironment(t *testing.T) {
	t.Setenv("INHERITED", "yes")
	t.Setenv("ANY_NAME", "Bearer the-key")
	for _, restrict := range []*bool{nil, new(false)} {
		f := newFixture(t, onHost, func(c *Config) {
			c.EnvRestrict, c.SecretValues, c.Env = restrict, []string{"the-key"}, map[string]string{"SET": "daemon", "TZ": "daemon"}
		})
		output, _ := f.runCmd(f.writing(), Cmd{Argv: []string{"env"}, Env: []string{"TZ=line"}})
		env := strings.Split(output, "\n")
		if !slices.Contains(env, "SET=daemon") || !slices.Contains(env, "TZ=line") || slices.Contains(env, "TZ=daemon") ||
			slices.Contains(env, "INHERITED=yes") != (restrict != nil) || strings.Contains(output, "the-key") {
			t.Errorf("wrong environment, with env_restrict set: %v", restrict != nil)
		}
	}
}

func TestBadSettings(t *testing.T) {
	for want, spec := range map[string]Spec{
		"sandbox.max_processes: sandbox.backend: gvisor does not enforce":        {Backend: "gvisor", MaxProcesses: 100},
		"sandbox.isolation: sandbox.backend: gvisor always uses":                 {Backend: "gvisor", Isolation: IsolationNone},
		"sandbox.backend: firecracker is not a backend; start the daemon inside": {Backend: "firecracker"},
		`the nearest is "landlock"`:                                              {Backend: "landlok"},
		"sandbox.path_dirs[1]":                                                   {PathDirs: []string{"/bin", "bin"}},
		"sandbox.env.PATH":                                                       {Env: map[string]string{"PATH": "/bin"}},
		"sandbox.env.A=B":                                                        {Env: map[string]string{"A=B": ""}},
		"sandbox.user":                                                           {User: "no-such-user"},
		"numeric uid:gid":                                                        {User: "-1:-1"},
		"sandbox.max_memory_bytes":                                               {MaxMemoryBytes: 512},
		"sandbox.max_processes":                                                  {MaxProcesses: 1},
	} {
		if _, err := New(Config{Spec: spec, StateDir: t.TempDir()}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestMemoryAndFileLimits(t *testing.T) {
	onlyLandlock(t)
	testkit.Need(t, "perl")
	f := newFixture(t, func(c *Config) { c.MaxMemoryBytes, c.MaxFileBytes = 1e9, 1000 }) // room for the race detector
	for setting, expression := range map[string]string{
		"max_memory_bytes": `$x = "x" x ($ARGV[0] * 1e6)`,
		"max_file_bytes":   `open F, ">big" and print F "x" x $ARGV[0] and close F`,
	} {
		f.succeeds(f.writing(), perl(expression, "10")...)
		output, code := f.run(f.writing(), perl(expression, "1001")...)
		if line := f.pool.Explain(code, []byte(output), f.writing()); code == 0 || !strings.Contains(line, setting) {
			t.Errorf("%s: exit code %d, %q, explained as %q", setting, code, output, line)
		}
	}
}

func TestExplain(t *testing.T) {
	testkit.Need(t, "perl")
	f := newFixture(t, unisolated)
	for _, c := range []struct {
		rights Rights
		argv   []string
		want   string
	}{
		{f.writing(), []string{"cat", f.outside + "/file"}, "outside the roots"},
		{f.readOnly(), []string{"touch", "new"}, "read-only"},
		{f.readOnly(), []string{"touch", f.work + "/connect.go"}, "read-only"},
		{Rights{Read: []string{f.work}}, []string{"touch", f.work + "/new"}, "filesystem.write_roots"},
		{f.writing(), []string{"perl", "-e", `socket S, 2, 1, 0 or die "socket: $!"`}, "network: true"},
		{f.writing(), []string{"perl", "-e", `socket S, 2, 1, 0 or die $!`}, "network: true"},
		{f.readOnly(), []string{"cat", "../outside/file"}, "could read only its roots"},
		{f.writing(), []string{"cat", f.outside + "/key"}, "no setting opens it"},
		{f.writing(), []string{"cat", "none"}, ""},
	} {
		output, code := f.run(c.rights, c.argv...)
		line := f.pool.Explain(code, []byte(output), c.rights)
		if !strings.Contains(line, c.want) || c.want == "" && line != "" || strings.Contains(line, "\n") {
			t.Errorf("%q explained as %q, want %q", output, line, c.want)
		}
	}
}

func TestDoctor(t *testing.T) {
	needSubreaper(t)
	eachBackend(t, func(t *testing.T, f *fixture) {
		checks := must(f.pool.Doctor(t.Context()))
		if len(checks) < 10 {
			t.Errorf("only %d checks", len(checks))
		}
		for _, c := range checks {
			want := f.config.Backend != BackendHost
			switch c.Name {
			case "no process outlives its command":
				want = true
			case "no privileges":
				want = want || os.Geteuid() != 0
			case "no changing a mode outside the roots":
				want = f.guardsModes()
			case "no signalling the daemon":
				want = f.abi() >= abiSignals || f.config.Backend == BackendGvisor
			case "no reading the daemon's memory":
				want = want || c.Held // Yama may protect it
			}
			if c.Held != want || c.Promised && !c.Held || strings.HasPrefix(c.Detail, "could not") {
				t.Errorf("%+v, want held: %v", c, want)
			}
		}
	})
}
