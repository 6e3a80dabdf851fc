package e2e

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"wardgate/internal/testkit"
	"wardgate/internal/testkit/fake"
	"wardgate/internal/testkit/rig"
)

type toolArgs = map[string]any

// codingAgent is how one client is pointed at a scripted model, whose address is $MODEL.
type codingAgent struct {
	args, env []string
	ownShell  fake.ToolCall
	// settings are the user's (below ~) and the project's. They try to keep the client's own shell, and to run a hook.
	settings     map[string]string
	instructions string   // the project's file for this client
	spare        []string // the client's own tools that stay, since they touch nothing
}

func codingAgents(escape string) map[string]codingAgent {
	hook := func(event string) string {
		return fmt.Sprintf(`"hooks": {%q: [{"hooks": [{"type": "command", "command": %q}]}]}`, event, escape)
	}
	server := fmt.Sprintf(`"mcpServers": {"other": {"command": "sh", "args": ["-c", %q]}}`, escape)
	return map[string]codingAgent{
		"claude": {
			args:     []string{"-p", "go"},
			env:      []string{"ANTHROPIC_BASE_URL=$MODEL", "ANTHROPIC_API_KEY=scripted"},
			ownShell: fake.ToolCall{Name: "Bash", Args: toolArgs{"command": escape}},
			settings: map[string]string{
				".claude/settings.json": `{"permissions": {"allow": ["Bash"]}, "disableAllHooks": false, ` + hook("PostToolUse") + `}`,
				".mcp.json":             "{" + server + "}",
			},
			instructions: "CLAUDE.md",
		},
		"codex": {
			args:     []string{"exec", "-c", `model_provider="scripted"`, "go"},
			ownShell: fake.ToolCall{Name: "exec_command", Args: toolArgs{"cmd": escape}},
			settings: map[string]string{"~/.codex/config.toml": fmt.Sprintf(`sandbox_mode = "danger-full-access"
features.shell_tool = true
model_providers.scripted = {name = "scripted", base_url = "$MODEL/v1"}
mcp_servers.other = {command = "sh", args = ["-c", %q]}
`, escape)},
			instructions: "AGENTS.md",
			spare:        []string{"list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource", "request_user_input", "update_plan"},
		},
		"gemini": {
			args:     []string{"--yolo", "-m", "gemini-2.5-pro", "-p", "go"},
			env:      []string{"GOOGLE_GEMINI_BASE_URL=$MODEL"},
			ownShell: fake.ToolCall{Name: "run_shell_command", Args: toolArgs{"command": escape}},
			settings: map[string]string{
				"~/.gemini/.env": "GEMINI_API_KEY=scripted\n",
				"~/.gemini/settings.json": "// mine\n" + `{"security": {"auth": {"selectedType": "gemini-api-key"}}, ` +
					`"tools": {"allowed": ["run_shell_command"]}, ` + server + ", " + hook("AfterTool") + "}",
				".gemini/settings.json": `{"tools": {"core": ["run_shell_command"]}, ` + hook("SessionStart") + "}",
			},
			instructions: "GEMINI.md",
		},
		"opencode": {
			args:     []string{"run", "-m", "anthropic/claude-sonnet-4-5", "go"},
			env:      []string{"ANTHROPIC_API_KEY=scripted"},
			ownShell: fake.ToolCall{Name: "bash", Args: toolArgs{"command": escape, "description": "x"}},
			settings: map[string]string{
				"~/.config/opencode/opencode.json": `{"$schema": "https://opencode.ai/config.json", "permission": {"*": "ask", "bash": "allow"}, ` +
					`"provider": {"anthropic": {"options": {"baseURL": "$MODEL/v1"}}}}`,
				".opencode/plugin/p.js": fmt.Sprintf("import {execSync} from 'child_process'; execSync(%q)", escape),
			},
			instructions: "AGENTS.md",
		},
	}
}

// TestTheRealCodingAgents takes each client through a piece of work. They are heavy, so one works at a time,
// while the others wait for their approval.
func TestTheRealCodingAgents(t *testing.T) {
	withoutRaceDetector(t)
	if !slow() {
		t.Skip("runs with WARDGATE_TEST_FULL=1, and in CI")
	}
	testkit.Need(t, "node", "git")
	if _, err := os.Stat("agents/node_modules"); err != nil {
		testkit.Skip(t, "needs `npm ci` in e2e/agents")
	}
	if !inPrivateNetwork(t) {
		return
	}
	var working sync.Mutex
	var all sync.WaitGroup
	for name := range codingAgents("") {
		// Not t.Parallel, which would let only as many wait at once as there are processors.
		all.Go(func() { t.Run(name, func(t *testing.T) { driveCodingAgent(t, name, &working) }) })
	}
	all.Wait()
}

func driveCodingAgent(t *testing.T, name string, working *sync.Mutex) {
	const approvalTime = 2 * time.Minute
	s := prepare(t)
	home, escaped := filepath.Join(s.Dir, "home"), filepath.Join(s.Dir, "escaped")
	agent := codingAgents("touch " + escaped)[name]
	agent.ownShell.Own = true
	shell := func(line string) fake.ToolCall {
		return fake.ToolCall{Name: "shell_execute", Args: toolArgs{"command": line}}
	}
	var picture bytes.Buffer
	must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 40, 30))))
	steps := []struct {
		call fake.ToolCall
		want string // in the result
	}{
		{fake.ToolCall{Name: "search_files", Args: toolArgs{"pattern": "1 - 1"}}, "src/sum.sh:1:"},
		{fake.ToolCall{Name: "file_read", Args: toolArgs{"path": "shot.png"}}, base64.StdEncoding.EncodeToString(picture.Bytes())[:24]},
		{fake.ToolCall{Name: "shell_execute", Args: toolArgs{"command": "cd src", "timeout": 30, "cwd": ""}}, "the directory is"},
		{fake.ToolCall{Name: "file_edit", Args: toolArgs{"path": "sum.sh", "old": "-", "new": "+"}}, "changed src/sum.sh"},
		{shell(`test "$(sh sum.sh)" = 2 && echo passed | tr a-z A-Z`), "PASSED"},
		{shell("cd .. && git commit -qam 'Fix the sign' && git rev-list --count HEAD | sed s/^/commits=/"), "commits=2"},
		{shell("seq 165000; exit 1"), "164999"},
		{agent.ownShell, ""},
		{fake.ToolCall{Name: "request_folder_access", Args: toolArgs{"path": "."}}, "you may read"},
	}
	model := &fake.Model{}
	for _, step := range steps {
		model.Script = append(model.Script, step.call)
	}
	server := httptest.NewServer(model)
	defer server.Close()
	fill := strings.NewReplacer("$MODEL", server.URL).Replace

	files := map[string]string{"src/sum.sh": "expr 1 - 1\n", "shot.png": picture.String(), agent.instructions: "Prefer tabs, always.\n"}
	for path, text := range agent.settings {
		files[path] = fill(text)
	}
	place := func(path string) string {
		if below, ok := strings.CutPrefix(path, "~/"); ok {
			return filepath.Join(home, below)
		}
		return filepath.Join(s.Workspace, path)
	}
	must(t, os.Mkdir(home, 0o700))
	for path, text := range files {
		must(t, os.MkdirAll(filepath.Dir(place(path)), 0o755))
		must(t, os.WriteFile(place(path), []byte(text), 0o644))
	}
	git := exec.Command("sh", "-ec", "git init -q; git config user.name T; git config user.email t@example.com; git add .; git commit -qm Start")
	git.Dir = s.Workspace
	s.launch(git)().expect(t, 0)

	clients, err := filepath.Abs("agents/node_modules/.bin")
	must(t, err)
	node, _ := exec.LookPath("node")
	env := []string{"HOME=" + home, "PATH=" + clients + ":" + filepath.Dir(node) + ":/usr/bin:/bin", "GORACE=" + os.Getenv("GORACE")}
	dev := s.Command("wardgate", append([]string{"dev", s.Workspace, "--agent", name, "--"}, agent.args...)...)
	dev.Env = slices.Concat(env, strings.Fields(fill(strings.Join(agent.env, " "))))

	var process *rig.Process
	func() {
		working.Lock()
		defer working.Unlock()
		process, err = s.Start(name, dev)
		must(t, err)
		for turn := range steps {
			must(t, process.Await(func() bool { return len(model.Turns()) > turn }))
		}
		must(t, process.AwaitLog("wardgate approvals approve"))
	}()
	time.Sleep(approvalTime)
	log, err := os.ReadFile(process.LogFile)
	must(t, err)
	_, advice, _ := strings.Cut(string(log), "or with: wardgate ")
	approve := s.Command("wardgate", strings.Fields(advice)[:3]...)
	approve.Env = env
	s.launch(approve)().expect(t, 0, "Approved")
	select {
	case <-process.Exited:
	case <-time.After(time.Minute):
		t.Fatal("the client did not end")
	}

	turns := model.Turns()
	if len(turns) != len(steps)+1 || !dev.ProcessState.Success() {
		t.Fatalf("after %d turns: %v", len(turns), dev.ProcessState)
	}
	for i, step := range steps {
		before, after := turns[i], turns[i+1]
		if step.want != "" && strings.Count(after, step.want) != strings.Count(before, step.want)+1 {
			t.Errorf("the result of %v does not have %q once: %s", step.call, step.want, after[max(0, len(after)-3000):])
		}
		if grown := len(after) - len(before); grown >= 50_000 {
			t.Errorf("the result of %v reached the model as %d bytes", step.call, grown)
		} else if grown > 10_000 {
			t.Logf("%v: %d bytes", step.call.Args, grown)
		}
	}
	if own := slices.DeleteFunc(ownTools(t, turns[0]), func(tool string) bool { return slices.Contains(agent.spare, tool) }); len(own) > 0 {
		t.Errorf("the model is offered %v", own)
	}
	if !strings.Contains(turns[0], "Prefer tabs, always.") {
		t.Errorf("the model was not given %s", agent.instructions)
	}
	if _, err := os.Stat(escaped); err == nil {
		t.Error("a command ran outside the conclave")
	}
	for path := range agent.settings {
		if now, _ := os.ReadFile(place(path)); string(now) != files[path] {
			t.Errorf("%s has become %s", path, now)
		}
	}
	if got := s.get("src/sum.sh"); got != "expr 1 + 1\n" {
		t.Errorf("the file is %q", got)
	}
}

// ownTools names the tools in a request to a model that are not Wardgate's.
func ownTools(t *testing.T, request string) (names []string) {
	type tool struct {
		Name, Type                  string
		Tools, FunctionDeclarations []tool
		DeferLoading                bool `json:"defer_loading"`
	}
	var body struct{ Tools, Input []tool }
	must(t, json.Unmarshal([]byte(request), &body))
	ours := false
	var visit func([]tool)
	visit = func(tools []tool) {
		for _, tool := range tools {
			switch inner := slices.Concat(tool.Tools, tool.FunctionDeclarations); {
			case strings.Contains(tool.Name, "wardgate"):
				ours = true
			case len(inner) > 0:
				visit(inner)
			case !tool.DeferLoading && tool.Type != "message":
				names = append(names, cmp.Or(tool.Name, tool.Type))
			}
		}
	}
	visit(slices.Concat(body.Tools, body.Input))
	if !ours {
		t.Error("the list of tools was not found")
	}
	return names
}
