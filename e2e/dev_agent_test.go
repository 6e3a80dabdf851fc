package e2e

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"wardgate/internal/brokercli/overlay"
	"wardgate/internal/testkit/rig"
)

// standIn takes a coding agent's place: it tells what it was given, and repeats lines until one is a number.
const standIn = `#!/bin/sh
echo "key=$WARDGATE_KEY args=$* ready"
while read -r line; do
	case $line in [0-9]) exit $line;; esac
	echo "heard <$line>"
done
`

// devWithStandIn is wardgate dev --agent claude, on the rig's address.
func (s system) devWithStandIn(args ...string) *exec.Cmd {
	s.t.Helper()
	must(s.t, os.WriteFile(filepath.Join(s.Dir, "claude"), []byte(standIn), 0o755))
	cmd := s.Command("wardgate", append([]string{"dev", "--listen", s.Addr, "--agent", "claude"}, args...)...)
	cmd.Dir = s.Workspace
	cmd.Env = []string{"HOME=" + s.Dir, "PATH=" + s.Dir + ":/usr/bin:/bin", "GORACE=" + os.Getenv("GORACE")}
	return cmd
}

// transcript is all that a terminal was sent.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (tr *transcript) Write(p []byte) (int, error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.text.Write(p)
}

func (tr *transcript) String() string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.text.String()
}

func TestOneKeyAnswersAtTheAgentsTerminal(t *testing.T) {
	t.Parallel()
	s := prepare(t)
	dev := s.devWithStandIn("--", "-p", "--help")
	terminal, err := pty.Start(dev)
	must(t, err)
	defer terminal.Close()
	t.Cleanup(func() { _ = dev.Process.Kill() })
	var screen transcript
	go io.Copy(&screen, terminal) //nolint:errcheck // it ends with the terminal
	see := func(text string, times int) {
		t.Helper()
		if rig.Await(func() bool { return strings.Count(screen.String(), text) >= times }) != nil {
			t.Fatalf("no %q in %q", text, screen.String())
		}
	}
	press := func(keys string) {
		_, err := terminal.WriteString(keys)
		must(t, err)
	}
	see("--strict-mcp-config -p --help ready", 1)
	s.Keys["AGENT_KEY"] = regexp.MustCompile(`key=(\w+)`).FindStringSubmatch(screen.String())[1]

	for i, step := range []struct {
		key  string
		code int
	}{{"a", 0}, {"d", 126}} {
		asked := s.launch(s.CLI("request-access", "--reason", "clear\x1b[2J", "code", "."))
		see("waits for your approval", i+1)
		press("and what I was typing")
		time.Sleep(2 * overlay.QuietTime)
		press(step.key)
		asked().expect(t, step.code)
		see("\x1b[?1049l", i+1)
	}
	press("hello\r")
	see("heard <hello>", 1)
	if text := screen.String(); strings.Count(text, "\a") != 2 || strings.Contains(text, "clear\x1b") {
		t.Errorf("the terminal got %q", text)
	}

	withdrawn := s.CLI("request-access", "code", ".")
	s.launch(withdrawn)
	see("waits for your approval", 3)
	must(t, withdrawn.Process.Signal(syscall.SIGTERM))
	see("\x1b[?1049l", 3)
	press("7\r")
	_ = dev.Wait() // the exit code tells
	if dev.ProcessState.ExitCode() != 7 {
		t.Errorf("wardgate ended with %v", dev.ProcessState)
	}
}

func TestDevAgentSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	s := prepare(t)
	s.launch(s.devWithStandIn("--agent", "clade"))().expect(t, 1, `the nearest is "claude"`)
	absent := s.devWithStandIn("--agent", "codex")
	absent.Env = append(absent.Env, "PATH="+s.Dir)
	s.launch(absent)().expect(t, 1, "npm install -g @openai/codex")
	if got := s.launch(s.devWithStandIn())().expect(t, 0); !strings.HasPrefix(got.stdout, "key=") || strings.Count(got.stdout, "\n") != 1 {
		t.Errorf("stdout is not the agent's alone: %s", got.stdout)
	}
}

func TestAgentConfigHoldsNoKey(t *testing.T) {
	t.Parallel()
	s := prepare(t)
	must(t, s.Configure(asking))
	for _, client := range []string{"claude", "codex", "gemini", "opencode"} {
		got := s.wardgate("agent", "config", client).expect(t, 0)
		if !strings.Contains(got.stdout, s.URL+"/mcp") || !strings.Contains(got.stdout, "WARDGATE_KEY") || strings.Contains(got.stdout+got.stderr, s.Keys["AGENT_KEY"]) {
			t.Errorf("%s: %+v", client, got)
		}
	}
	s.wardgate("agent", "config", "codex", "--url", "https://gate.example/").expect(t, 0, `"https://gate.example/mcp"`)
}
