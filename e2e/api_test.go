package e2e

import (
	"strings"
	"testing"

	"wardgate/internal/api"
)

func TestJSONRoutes(t *testing.T) {
	s := start(t, agents+`
conclaves:
  code:
    key_env: CODE_KEY
    cwd: $WORKSPACE
    agents: [agent]
    tools: {allow: [file_write, file_edit]}
    commands: {greet: {template: "echo hello {name}", args: [{name: name}]}}
    rules:
      - {match: {command: rm}, action: deny}
      - {match: {command: date}, action: allow, rate_limit: {max: 1, window: 1h}}
      - {match: {command: "*"}, action: allow}
  away: {key_env: AWAY_KEY, rules: [{match: {command: ls}, action: allow}]}
`, "code")
	s.put("file", "old")
	for _, c := range []struct {
		key, route, body string
		status           int
		want             string
	}{
		{"AGENT_KEY", "code/exec", `{"raw": "echo hi; exit 3"}`, 200, `"exit_code":3`},
		{"AGENT_KEY", "code/run", `{"command": "greet", "args": ["$USER"]}`, 200, `"stdout":"hello $USER\n"`},
		{"AGENT_KEY", "code/exec", `{"raw": "cat", "content": "in"}`, 200, `"stdout":"in"`},
		{"AGENT_KEY", "code/exec", `{"raw": "printf 'a\\377'"}`, 200, `"stdout_base64":"Yf8="`},
		{"AGENT_KEY", "code/exec", `{"raw": "echo ` + token + `"}`, 200, `"stderr":"wardgate: redacted`},
		{"AGENT_KEY", "code/exec", `{"raw": "rm x", "segments": [{"command": "ls"}]}`, 403, `"action":"deny"`},
		{"OTHER_KEY", "code/exec", `{"raw": "ls", "agent_id": "agent"}`, 403, `"action":"deny"`},
		{"AGENT_KEY", "code/exec", `{"raw": "date"}`, 200, `"action":"allow"`},
		{"AGENT_KEY", "code/exec", `{"raw": "date"}`, 429, `"action":"rate_limited"`},
		{"AGENT_KEY", "code/exec", `{"raw": "ls", "id": "once"}`, 200, `"id":"once"`},
		{"AGENT_KEY", "code/exec", `{"raw": "ls", "id": "once"}`, 403, "has run already"},
		{"AGENT_KEY", "code/exec", `{"raw": "sleep 600", "timeout": "50ms"}`, 504, `"exit_code":124`},
		{"AGENT_KEY", "code/exec", `{`, 400, `"action":"deny"`},
		{"AGENT_KEY", "code/exec", `{}`, 400, "raw is required"},
		{"AGENT_KEY", "code/exec", `{"raw": "ls '"}`, 403, "syntax error"},
		{"AGENT_KEY", "code/exec", `{"raw": "echo ` + strings.Repeat("a", 1<<20) + `"}`, 403, "limit"},
		{"AGENT_KEY", "code/run", `{"command": "greet"}`, 400, `"action":"deny"`},
		{"AGENT_KEY", "nowhere/exec", `{"raw": "ls"}`, 404, `"action":"error"`},
		{"AGENT_KEY", "away/exec", `{"raw": "ls"}`, 503, `"action":"error"`},
		{"NOBODY", "code/exec", `{"raw": "ls"}`, 401, "unauthorized"},
		{"CODE_KEY", "code/exec", `{"raw": "ls"}`, 401, "unauthorized"},
		{"AGENT_KEY", "code/tools/file_write", `{"path": "file", "contents": "new"}`, 400, `the nearest is \"content\"`},
		{"AGENT_KEY", "code/tools/file_write", `{"path": "file"}`, 400, "needs content"},
		{"AGENT_KEY", "code/tools/file_edit", `{"path": "file", "old": "old"}`, 400, "needs new"},
		{"AGENT_KEY", "code/tools/file_edit", `{"path": "file", "old": "old", "new": "new"}`, 200, `"exit_code":0`},
	} {
		if got := s.call(c.key, "POST", "/conclaves/"+c.route, c.body, c.status, nil); !strings.Contains(got, c.want) {
			t.Errorf("%s %.80s: got %.500s, want %s in it", c.route, c.body, got, c.want)
		}
	}
	s.call("AGENT_KEY", "GET", "/conclaves/code/exec", "", 405, nil)
	s.call("AGENT_KEY", "GET", "/ui/api/approvals", "", 401, nil)
	s.call("AGENT_KEY", "POST", "/conclaves/code/exec", strings.Repeat(" ", api.MaxJSONBody+1), 413, nil)

	var big api.Reply
	s.call("AGENT_KEY", "POST", "/conclaves/code/exec", `{"raw": "yes é | head -c 12000000"}`, 200, &big)
	if !big.Truncated || len(big.Stdout) != api.MaxBuffered-1 || big.StdoutBase64 != nil {
		t.Errorf("a long reply has %d bytes of text, truncated=%v", len(big.Stdout), big.Truncated)
	}
	var logs struct {
		Logs []struct{ Decision, Path string }
	}
	s.call("ADMIN_KEY", "GET", "/ui/api/logs?decision=rate_limited", "", 200, &logs)
	if len(logs.Logs) != 1 || logs.Logs[0].Path != "/code/exec" {
		t.Errorf("the log shows %+v", logs)
	}
}
