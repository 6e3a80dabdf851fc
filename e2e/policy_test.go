package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"wardgate/internal/testkit"
)

// caseData holds the cases and their workspace, which the runner's tests use too.
const caseData = "../conclave/runner/testdata/"

type lineCase struct{ Policy, Line string }

func readCases(t *testing.T, name string) (cases []lineCase) {
	t.Helper()
	data, err := os.ReadFile(caseData + name)
	must(t, err)
	for line := range bytes.Lines(data) {
		var c lineCase
		must(t, json.Unmarshal(line, &c))
		cases = append(cases, c)
	}
	if len(cases) == 0 {
		t.Fatalf("%s has no cases", name)
	}
	return cases
}

// layOut makes the workspace fresh. The folder itself stays, since running workers hold rights to it.
func (s system) layOut() {
	s.t.Helper()
	entries, err := os.ReadDir(s.Workspace)
	must(s.t, err)
	for _, entry := range entries {
		must(s.t, os.RemoveAll(filepath.Join(s.Workspace, entry.Name())))
	}
	must(s.t, os.CopyFS(s.Workspace, os.DirFS(caseData+"workspace")))
}

// files returns the content of all that is in the workspace, by path.
func (s system) files() map[string]string {
	s.t.Helper()
	files := map[string]string{}
	must(s.t, fs.WalkDir(os.DirFS(s.Workspace), ".", func(name string, entry fs.DirEntry, err error) error {
		if files[name] = ""; err == nil && entry.Type().IsRegular() {
			files[name] = s.get(name)
		}
		return err
	}))
	return files
}

func (s system) bash(line string) outcome {
	cmd := exec.Command("bash", "--norc", "-c", line)
	cmd.Dir, cmd.Env = s.Workspace, strings.Split(strings.TrimSpace(s.cli("exec", "code", "env").stdout), "\n")
	return s.launch(cmd)()
}

func TestCasesRunAsInBash(t *testing.T) {
	testkit.Need(t, "bash", "awk")
	t.Parallel()
	s := start(t, agents+`
conclaves:
  code: {key_env: CODE_KEY, cwd: $WORKSPACE, allow_redirects: true, rules: [{match: {command: "*"}, action: allow}]}
`, "code")
	for _, c := range readCases(t, "same-as-bash.jsonl") {
		s.layOut()
		got, gotFiles := s.cli("exec", "code", c.Line), s.files()
		s.layOut()
		want, wantFiles := s.bash(c.Line), s.files()
		if got.code != want.code || got.stdout != want.stdout || !maps.Equal(gotFiles, wantFiles) {
			t.Errorf("%s\nhere: %#v %q\nbash: %#v %q", c.Line, got, gotFiles, want, wantFiles)
		}
	}
}

func TestForbiddenCasesDoNotRun(t *testing.T) {
	testkit.Need(t, "git")
	t.Parallel()
	var readers string
	for name := range strings.FieldsSeq("echo cat ls find xargs env timeout") {
		readers += fmt.Sprintf("{match: {command: %s}, action: allow},", name)
	}
	policies := map[string]string{
		"readers": "rules: [" + readers + "]",
		"no-touch": `rules: [{match: {command: touch}, action: deny}, {match: {command: git, args_pattern: ^tag}, action: deny},
    {match: {command: "*"}, action: allow}]`,
		"unattended": "approvals: {mode: deny-side-effects, handlers: [auto-reject]}",
	}
	systems := map[string]system{}
	for name, policy := range policies {
		s := start(t, agents+"conclaves:\n  code: {key_env: CODE_KEY, cwd: $WORKSPACE, "+policy+"}\n", "code")
		s.layOut()
		for _, git := range []string{"init -q", "-c user.name=test -c user.email=test@example.com commit -q --allow-empty -m start"} {
			s.launch(exec.Command("git", append([]string{"-C", s.Workspace}, strings.Fields(git)...)...))().expect(t, 0)
		}
		s.cli("exec", "code", "cat pets.txt").expect(t, 0, "fish 3")
		systems[name] = s
	}
	for _, c := range readCases(t, "must-not-run.jsonl") {
		s := systems[c.Policy]
		before := s.files()
		got := s.cli("exec", "code", c.Line)
		if changed := !maps.Equal(before, s.files()); got.code != 126 || !strings.HasPrefix(got.stderr, "wardgate-cli: ") || changed {
			t.Errorf("%s: %q: %#v; files changed: %t", c.Policy, c.Line, got, changed)
		}
	}
}

func TestARateLimitNamesItsSegmentAndRule(t *testing.T) {
	t.Parallel()
	s := start(t, agents+`conclaves:
  code:
    key_env: CODE_KEY
    cwd: $WORKSPACE
    rules:
      - {match: {command: ls}, action: allow}
      - {match: {command: echo}, action: allow, rate_limit: {max: 2, window: 1h}}
`, "code")
	s.cli("exec", "code", "echo a; echo b; echo c").expect(t, 126, "alone is over the rate limit of 2")
	s.cli("exec", "code", "echo a; echo b").expect(t, 0, "a\nb\n")
	s.cli("exec", "code", "ls; echo c").expect(t, 126, "`echo c`: rule 2 (config.yaml:11)", "try again in")
	s.launch(s.CLIAs("OTHER_KEY", "exec", "code", "echo d"))().expect(t, 0, "d\n")
}
