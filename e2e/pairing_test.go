package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"wardgate/internal/testkit"
	"wardgate/internal/testkit/rig"
)

// printed returns the indented line that holds word, from what `wardgate pair` printed.
func printed(t *testing.T, o outcome, word string) string {
	t.Helper()
	line := regexp.MustCompile(`(?m)^  .*` + word + `.*$`).FindString(o.expect(t, 0).stdout)
	if line == "" {
		t.Fatalf("no line with %q in %s", word, o.stdout)
	}
	return strings.TrimSpace(line)
}

// joinConclave runs the `conclave pair` command that the operator was shown, and starts the daemon.
func (s system) joinConclave(name, command string) {
	s.t.Helper()
	words, config := strings.Fields(command), filepath.Join(s.Dir, name+".yaml")
	s.launch(s.Command(words[0], append(words[1:], "--config", config)...))().expect(s.t, 0, name)
	paired, err := os.ReadFile(config)
	must(s.t, err)
	must(s.t, s.Write(name+".yaml", string(paired)+"state_dir: $DIR/"+name+"-state\nworking_dir: $WORKSPACE\n"))
	daemon, err := s.Start(name, s.Command("conclave", "--config", config))
	must(s.t, err)
	must(s.t, daemon.Await(func() bool { return s.Connected(name) }))
}

func TestPairingAConclave(t *testing.T) {
	s := start(t, asking)
	s.wardgate("pair", "conclave", "code").expect(t, 1, "the config gives")
	s.joinConclave("box", printed(t, s.wardgate("pair", "conclave", "box"), "conclave pair"))
	s.cli("exec", "box", "echo joined").expect(t, 0, "joined")
	s.cli("check", "box", "touch file").expect(t, 75)
	s.wardgate("pair", "list").expect(t, 0, "conclave", "box")

	s.wardgate("pair", "revoke", "conclave", "box").expect(t, 0)
	must(t, rig.Await(func() bool { return s.cli("check", "box", "ls").code == 2 }))
	s.wardgate("pair", "list").expect(t, 0, "Nothing is paired")
	s.wardgate("pair", "revoke", "conclave", "box").expect(t, 1, "no conclave")
}

func TestPairingAnAgent(t *testing.T) {
	testkit.Need(t, "sh")
	s := start(t, asking, "code")
	told, home := s.wardgate("pair", "agent", "newcomer"), t.TempDir()
	must(t, os.WriteFile(filepath.Join(home, "cli.yaml"), []byte(printed(t, told, "server:")+"\n"+printed(t, told, "key_env:")), 0o644))
	typed := func(line string) *exec.Cmd {
		cmd := exec.Command("sh", "-c", line)
		cmd.Dir, cmd.Env = home, []string{"PATH=" + s.Bin}
		return cmd
	}
	must(t, os.WriteFile(filepath.Join(home, ".env"), []byte("OTHER=no line break"), 0o644))
	pair := printed(t, told, "wardgate-cli pair")
	code := regexp.MustCompile(`(\w{4}-){3}\w{4}`).FindString(pair)
	s.launch(typed("conclave pair --config c.yaml --server "+s.URL+" "+code))().expect(t, 1, "not for this program")
	s.launch(typed(pair))().expect(t, 0, "paired as agent newcomer")
	s.launch(typed(pair))().expect(t, 125, "wrong, used or expired")
	s.launch(typed("wardgate-cli exec code ls && wardgate-cli history"))().expect(t, 0, `"newcomer"`)
	if info, err := os.Stat(filepath.Join(home, ".env")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the key's file: %v, %v", info, err)
	}

	wait := s.launchWaiting(typed("exec wardgate-cli exec code 'touch made'"))
	s.wardgate("pair", "revoke", "agent", "newcomer").expect(t, 0)
	wait().expect(t, 125, "revoked")
	s.launch(typed("wardgate-cli exec code ls"))().expect(t, 125, "does not accept")
}
