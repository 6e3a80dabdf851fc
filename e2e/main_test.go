// Package e2e tests the three real programs together, as their users meet them.
//
// WARDGATE_TEST_RACE=1 builds the programs themselves with the race detector.
package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	// A change to a program must not be answered from the test cache.
	_ "wardgate/conclave"
	"wardgate/conclave/sandbox/sandboxtest"
	_ "wardgate/internal/agentcli"
	_ "wardgate/internal/brokercli"
	"wardgate/internal/testkit/rig"
)

var bin string // the folder of the built programs

// plainBin is the folder of programs that have no race detector, even where those in bin do.
var plainBin = sync.OnceValues(func() (string, error) {
	if !raced() {
		return bin, nil
	}
	plain := filepath.Join(bin, "plain")
	return plain, rig.Build(plain)
})

var plainTests sync.Map // the names of the tests that have called withoutRaceDetector

// withoutRaceDetector gives a test and its subtests the programs as they ship. It is for a test that bounds
// their memory or moves much data, since the detector multiplies memory and time by ten.
func withoutRaceDetector(t testing.TB) { plainTests.Store(t.Name(), true) }

// binFor returns the folder of the programs that a test runs.
func binFor(t testing.TB) string {
	test, _, _ := strings.Cut(t.Name(), "/")
	if _, plain := plainTests.Load(test); !plain {
		return bin
	}
	dir, err := plainBin()
	must(t, err)
	return dir
}

func TestMain(m *testing.M) {
	// A shell's background job ignores SIGINT. Its children would too, unless it is caught instead.
	if signal.Ignored(os.Interrupt) {
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	}
	var flags []string
	if raced() {
		flags = []string{"-race"}
		os.Setenv("GORACE", "atexit_sleep_ms=0") // or each run of the CLI takes a second
	}
	var err error
	if bin = rig.PrivateNetworkBin(); bin == "" {
		if bin, err = os.MkdirTemp("", "wardgate-e2e-"); err == nil {
			defer os.RemoveAll(bin)
			err = rig.Build(bin, flags...)
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer closeChromium()
	m.Run()
}

func raced() bool { return os.Getenv("WARDGATE_TEST_RACE") == "1" }

// slow reports whether to run the cases that only wait out a timeout, as CI does.
func slow() bool { return full() || os.Getenv("WARDGATE_NO_SKIP") == "1" }

// agents opens most configs.
const agents = `
agents:
  - {id: agent, key_env: AGENT_KEY}
  - {id: other, key_env: OTHER_KEY}
`

// system is a rig that fails its test on any error.
type system struct {
	*rig.Rig
	t testing.TB
}

// prepare lays out a rig, and starts nothing.
func prepare(t testing.TB) system {
	t.Helper()
	sandboxtest.Need(t)
	r, err := rig.New(binFor(t), t.TempDir())
	must(t, err)
	t.Cleanup(func() {
		if logs := r.Close(); t.Failed() || strings.Contains(logs, "DATA RACE") || strings.Contains(logs, "panic") {
			t.Error(logs[max(0, len(logs)-20000):])
		}
	})
	return system{r, t}
}

// start runs a broker with that config, and a daemon for each of the conclaves.
func start(t testing.TB, config string, conclaves ...string) system {
	t.Helper()
	s := prepare(t)
	must(t, s.Configure(config))
	must(t, s.StartBroker())
	for _, name := range conclaves {
		must(t, s.StartDaemon(name, ""))
	}
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// outcome is how a program ended.
type outcome struct {
	code           int
	stdout, stderr string
}

// launch starts cmd, and returns the function that waits for it.
func (s system) launch(cmd *exec.Cmd) func() outcome {
	s.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	must(s.t, cmd.Start())
	s.t.Cleanup(func() { _ = cmd.Process.Kill() })
	return func() outcome {
		_ = cmd.Wait() // the exit code tells
		return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
	}
}

func (s system) cli(args ...string) outcome { return s.launch(s.CLI(args...))() }

func (s system) wardgate(args ...string) outcome { return s.launch(s.Command("wardgate", args...))() }

// expect checks the exit code, and that each text is in stdout or stderr.
func (o outcome) expect(t testing.TB, code int, texts ...string) outcome {
	t.Helper()
	ok := o.code == code
	for _, text := range texts {
		ok = ok && strings.Contains(o.stdout+o.stderr, text)
	}
	if !ok {
		t.Fatalf("want exit %d with %q; got exit %d\nstdout: %.2000s\nstderr: %.2000s", code, texts, o.code, o.stdout, o.stderr)
	}
	return o
}

// call makes a request, checks its status, and decodes the reply into v unless that is nil.
func (s system) call(variable, method, path, body string, status int, v any) string {
	s.t.Helper()
	got, reply, err := s.Request(variable, method, path, body)
	must(s.t, err)
	if got != status {
		s.t.Fatalf("%s %s: want status %d, got %d: %.2000s", method, path, status, got, reply)
	}
	if v != nil {
		must(s.t, json.Unmarshal([]byte(reply), v))
	}
	return reply
}

func (s system) exists(name string) bool {
	_, err := os.Lstat(filepath.Join(s.Workspace, name))
	return err == nil
}

func (s system) put(name, content string) {
	s.t.Helper()
	must(s.t, os.WriteFile(filepath.Join(s.Workspace, name), []byte(content), 0o644))
}

func (s system) get(name string) string {
	s.t.Helper()
	data, err := os.ReadFile(filepath.Join(s.Workspace, name))
	must(s.t, err)
	return string(data)
}
