package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"wardgate/internal/api"
	"wardgate/internal/scan"
	"wardgate/internal/testkit"
	"wardgate/internal/testkit/rig"
	"wardgate/policy"
)

// TestTheSkillsExamples runs each example in bash, with an operator who approves what is asked.
// An example must exit 0, unless its comment says "exit N".
func TestTheSkillsExamples(t *testing.T) {
	testkit.Need(t, "bash")
	const path = "../skills/wardgate-cli/SKILL.md"
	skill, err := os.ReadFile(path)
	must(t, err)
	var front struct{ Name, Description string }
	must(t, yaml.Unmarshal([]byte(strings.Split(string(skill), "---\n")[1]), &front))
	if front.Name != "wardgate-cli" || front.Description == "" {
		t.Errorf("the front matter is %+v", front)
	}

	strict, _ := policy.Strict.Screen()
	if score, passage, _ := scan.Score(bytes.NewReader(skill)); scan.Flags(score, strict) {
		t.Errorf("the strict tier withholds the skill, with a score of %.2f for: %s", score, passage)
	}

	s := start(t, strings.Replace(asking, "deny-side-effects", "workspace", 1)+"    rules: [{match: {command: mkdir}, action: ask}]\n"+greet+strings.TrimPrefix(endpointConfig(newUpstream(t).URL, ""), agents), "code")
	must(t, os.Mkdir(filepath.Join(s.Workspace, "src"), 0o755))
	s.put("src/notes.txt", "TODO\n")
	var ran, id, job string
	for _, example := range readPage(t, path).commands() {
		cmd := s.typed(example)
		cmd.Env = append(cmd.Env, "ID="+id, "JOB="+job)
		code := 0
		if said := regexp.MustCompile(`# exit (\d+)`).FindStringSubmatch(example); said != nil {
			code, _ = strconv.Atoi(said[1])
		}
		t.Log(example)
		got := s.approveUntil(s.launch(cmd)).expect(t, code)
		if hint := regexp.MustCompile(`(?:wardgate-cli resume |"id": ?")(\w+)`).FindStringSubmatch(got.stdout + got.stderr); hint != nil {
			id = hint[1]
		}
		if strings.Contains(example, "--background") {
			job = strings.TrimSpace(got.stdout)
		}
		ran += example
	}
	for _, tool := range api.Tools() {
		if !strings.Contains(ran, "wardgate-cli "+tool.Command) {
			t.Errorf("no example shows %s", tool.Command)
		}
	}
	if s.get("src/notes.txt") != "DONE\n" || s.get("docs/plan.md") != "# Plan\n" || !s.exists("report.xlsx") || !s.exists("report.pdf") || !s.exists("build") {
		t.Error("the examples did not do what they say")
	}
}

// typed is a command as bash runs it in the rig's folder, with the programs on its PATH and the agent's key.
func (s system) typed(command string) *exec.Cmd {
	cmd := exec.Command("bash", "-c", command)
	cmd.Dir = s.Dir
	cmd.Env = append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "AGENT_KEY="+s.Keys["AGENT_KEY"])
	return cmd
}

// approveUntil approves every request until a program ends.
func (s system) approveUntil(wait func() outcome) outcome {
	s.t.Helper()
	ended := make(chan outcome, 1)
	go func() { ended <- wait() }()
	must(s.t, rig.Await(func() bool {
		for _, asked := range s.allPending() {
			s.call("ADMIN_KEY", "POST", "/ui/api/approvals/"+asked.ID+"/approve", "", 200, nil)
		}
		return len(ended) > 0
	}))
	return <-ended
}
