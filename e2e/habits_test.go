package e2e

import (
	"bytes"
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"wardgate/internal/testkit"
	"wardgate/internal/testkit/rig"
)

// TestHabitsNeedNobody runs each case in mode workspace with nobody to approve, and then in bash.
func TestHabitsNeedNobody(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "bash", "curl", "gcc", "git", "ps", "python3")
	s := startToolchain(t, "", nil)
	data, err := os.ReadFile("testdata/habits.jsonl")
	must(t, err)
	// Outside the sandbox, /tmp and the ports are shared with other tests.
	ownPlaces := strings.NewReplacer("/tmp/", t.TempDir()+"/", "18911", freePort(t), "18912", freePort(t))
	run := func(lines []string, command func(line string) *exec.Cmd) (outcomes []outcome) {
		s.layOut()
		s.owner("git init -q; git commit -q --allow-empty -m start")
		for _, line := range lines {
			outcomes = append(outcomes, s.launch(command(line))())
		}
		return outcomes
	}
	for text := range bytes.Lines(data) {
		var c struct{ Lines []string }
		must(t, json.Unmarshal(text, &c))
		got := run(c.Lines, func(line string) *exec.Cmd { return s.CLI("exec", "code", line) })
		want := run(c.Lines, func(line string) *exec.Cmd {
			bash := exec.Command("bash", "--norc", "-c", ownPlaces.Replace(line))
			bash.Dir, bash.Env = s.Workspace, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.Dir}
			return bash
		})
		for i, line := range c.Lines {
			if got[i].code != want[i].code || got[i].stdout != want[i].stdout || want[i].code != 0 {
				t.Errorf("%s\nhere: %#v\nbash: %#v", line, got[i], want[i])
			}
		}
	}
}

func freePort(t *testing.T) string {
	addr, err := rig.FreeAddr()
	must(t, err)
	_, port, err := net.SplitHostPort(addr)
	must(t, err)
	return port
}
