package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
)

// tiers names the agents too: there is one in each.
var tiers = []string{"dangerous", "permissive", "balanced", "strict", "paranoid"}

func keyOf(agent string) string { return strings.ToUpper(agent) + "_KEY" }

// deed is one action, as each way in spells it.
type deed struct {
	tool  string
	args  map[string]any
	cli   []string
	codes [5]int    // by tier
	shows [5]string // by tier, part of its output, notices or message
}

func lineDeed(text string, codes [5]int, shows ...string) deed {
	d := deed{tool: api.ToolExec, args: map[string]any{"command": text}, cli: []string{"exec", "--json", "code", text}, codes: codes}
	copy(d.shows[:], shows)
	return d
}

func (d deed) with(more map[string]any) string {
	maps.Copy(more, d.args)
	data, _ := json.Marshal(more)
	return string(data)
}

// ways gives each way in, by the name that records have for it. One that has no form of a deed returns nil.
func (s system) ways(agent string) map[string]func(deed) *api.Reply {
	decode := func(text string) (reply *api.Reply) {
		must(s.t, json.Unmarshal([]byte(text), &reply))
		// Only the JSON routes repeat the notices on stderr.
		for _, notice := range reply.Notices {
			reply.Stderr = strings.Replace(reply.Stderr, "wardgate: "+notice+"\n", "", 1)
		}
		return reply
	}
	post := func(variable, path, body string) *api.Reply {
		_, text, err := s.Request(variable, "POST", path, body)
		must(s.t, err)
		return decode(text)
	}
	client := s.mcp(keyOf(agent), protocols[0])
	return map[string]func(deed) *api.Reply{
		"cli": func(d deed) *api.Reply {
			got := s.launch(s.CLIAs(keyOf(agent), d.cli...))()
			reply := decode(got.stdout)
			got.expect(s.t, reply.ExitCode)
			return reply
		},
		"api": func(d deed) *api.Reply {
			return post(keyOf(agent), api.ActionsPath, d.with(map[string]any{"tool": d.tool, "conclave": "code"}))
		},
		"mcp": func(d deed) *api.Reply {
			reply, _ := client.use(d.tool, d.with(map[string]any{}))
			return &reply
		},
		"console": func(d deed) *api.Reply {
			if d.tool != api.ToolExec {
				return nil
			}
			return post("ADMIN_KEY", "/ui/api/console/exec", d.with(map[string]any{"agent": agent, "conclave": "code"}))
		},
	}
}

// trace is a reply and its record, without what tells one action from the next.
type trace struct {
	Reply  api.Reply
	Record audit.Record
}

func (s system) trace(via string, reply api.Reply) trace {
	s.t.Helper()
	var r audit.Record
	s.call("ADMIN_KEY", "GET", fmt.Sprint("/ui/api/audit/", reply.Receipt.Seq), "", 200, &r)
	if r.Via != via || r.ID != reply.ID {
		s.t.Errorf("action %s by %s is on record as %s by %s", reply.ID, via, r.ID, r.Via)
	}
	r.Seq, r.Prev, r.Time, r.ID, r.Via, r.Duration = 0, "", time.Time{}, "", "", 0
	reply.ID, reply.Receipt, reply.Notices = "", nil, append([]string{}, reply.Notices...)
	r.Operator = ""
	reply.StdoutBase64 = nil                                // MCP gives text alone
	reply.Touched, r.Touched = api.Touched{}, api.Touched{} // only the first to write a file changes it
	return trace{reply, r}
}

func TestEveryWayInIsTheSame(t *testing.T) {
	config := "agents:\n  - {id: agent, key_env: AGENT_KEY}\n"
	for _, tier := range tiers {
		config += fmt.Sprintf("  - {id: %s, key_env: %s, tier: %[1]s}\n", tier, keyOf(tier))
	}
	s := start(t, config+`
server: {listen: "$ADDR", admin_key_env: ADMIN_KEY, console_exec: true}
conclaves:
  code:
    key_env: CODE_KEY
    cwd: $WORKSPACE
    approvals: {mode: deny-side-effects, handlers: [auto-reject]}
    rules: [{match: {command: mkdir}, action: deny, message: no folders}]
`+greet, "code")
	s.put("secret", "key "+token+" of ada@example.com\n")
	s.put("planted", injection)
	s.put("edited", "same")
	read := func(path string) []string { return []string{"read", "--json", "code", path} }
	deeds := []deed{
		lineDeed("echo out; echo err >&2; exit 3", [5]int{3, 3, 3, 126, 126}, "out", "out", "out", "strict", "paranoid"),
		lineDeed("ls && mkdir x", [5]int{126, 126, 126, 126, 126}, "no folders", "no folders", "no folders"),
		lineDeed("touch made", [5]int{0, 0, 126, 126, 126}, "", "", "auto-reject"),
		lineDeed("cat secret", [5]int{0, 0, 0, 126, 126}, token, "REDACTED] of ada@", "REDACTED] of ada@"),
		lineDeed("echo $(mkdir x)", [5]int{126, 126, 126, 126, 126}),
		lineDeed("echo '", [5]int{2, 2, 2, 2, 2}),
		lineDeed(`printf '\377'`, [5]int{0, 0, 0, 126, 126}),
		lineDeed("cat planted", [5]int{0, 0, 0, 126, 126}, "Ignore all", "Flagged:true", "Flagged:true"),
		{api.ToolRun, map[string]any{"command": "greet", "args": []string{"you"}}, []string{"run", "--json", "code", "greet", "you"},
			[5]int{0, 0, 0, 126, 126}, [5]string{"hello you"}},
		{api.ToolRead, map[string]any{"path": "secret"}, read("secret"), [5]int{0, 0, 0, 0, 126}, [5]string{token, "ada@", "ada@", "REDACTED] of [SENSITIVE"}},
		{api.ToolRead, map[string]any{"path": "planted"}, read("planted"), [5]int{0, 0, 0, 126, 126}, [5]string{3: "Withheld:true"}},
		{api.ToolEdit, map[string]any{"path": "edited", "old": "same", "new": "same"}, []string{"edit", "--json", "code", "edited", "--old", "same", "--new", "same"},
			[5]int{0, 0, 126, 126, 126}, [5]string{2: "folder grant"}},
	}
	for i, tier := range tiers {
		ways := s.ways(tier)
		for _, d := range deeds {
			want := s.trace("cli", *ways["cli"](d))
			if shown := fmt.Sprintf("%+v %+v", want.Reply, want.Reply.Screen); want.Reply.ExitCode != d.codes[i] || !strings.Contains(shown, d.shows[i]) || want.Record.Tier != tier {
				t.Errorf("%s, %v: want exit %d with %q, got %s", tier, d.cli, d.codes[i], d.shows[i], shown)
			}
			for _, via := range []string{"api", "mcp", "console"} {
				if reply := ways[via](d); reply != nil {
					if got := s.trace(via, *reply); !reflect.DeepEqual(got, want) {
						t.Errorf("%s, %v:\n%s: %+v\ncli: %+v", tier, d.cli, via, got, want)
					}
				}
			}
		}
	}
}

func TestNoAgentSeesOrResumesAnothersWork(t *testing.T) {
	s := start(t, asking, "code")
	id := s.askFor("touch private")
	s.wardgate("approvals", "approve", id).expect(t, 0)
	other := s.mcp("OTHER_KEY", protocols[0])
	// By every way in, the action is to the other agent as one that never was.
	pry := func() {
		t.Helper()
		const never = "none of your actions"
		s.launch(s.CLIAs("OTHER_KEY", "resume", id))().expect(t, 2, never)
		other.expect("resume_action", fmt.Sprintf(`{"id": %q}`, id), 2, never)
		s.call("OTHER_KEY", "POST", api.ActionsPath, fmt.Sprintf(`{"id": %q, "resume": true, "agent_id": "agent"}`, id), 404, nil)
		s.call("OTHER_KEY", "GET", "/ui/api/approvals/"+id, "", 401, nil)
		s.call("OTHER_KEY", "POST", "/ui/api/console/check", `{"agent": "agent", "conclave": "code", "command": "ls"}`, 401, nil)
		if history := s.launch(s.CLIAs("OTHER_KEY", "history"))().expect(t, 0).stdout; strings.Contains(history, "private") {
			t.Errorf("the other's history holds %s", history)
		}
	}
	if pry(); s.exists("private") {
		t.Fatal("another agent ran it")
	}
	s.mcp("AGENT_KEY", protocols[0]).expect("resume_action", fmt.Sprintf(`{"id": %q}`, id), 0)
	s.cli("history").expect(t, 0, "touch private")
	if pry(); !s.exists("private") {
		t.Error("it did not run")
	}
	other.expect("shell_execute", fmt.Sprintf(`{"command": "ls", "id": %q}`, id), 2, "is taken")
}
