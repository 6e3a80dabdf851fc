package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"wardgate/internal/api"
	"wardgate/internal/broker/admin"
	"wardgate/internal/broker/store"
)

// grant approves a line with a grant for an hour.
func (s system) grant(line string, flags ...string) outcome {
	s.t.Helper()
	return s.wardgate(append([]string{"approvals", "approve", s.askFor(line), "--grant", "1h"}, flags...)...).expect(s.t, 0)
}

func TestAGrantCoversOneArgvUnlessItIsWidened(t *testing.T) {
	t.Parallel()
	s := start(t, asking, "code")
	twin := s.askFor("touch a")
	s.grant("touch a")
	s.wardgate("approvals", "approve", twin, "--any-operands").expect(t, 1, "needs --grant")
	s.wardgate("approvals", "approve", twin, "--grant", "always").expect(t, 0)
	if list := s.wardgate("grants", "list").expect(t, 0, "for good").stdout; strings.Count(list, "grant_") != 1 {
		t.Errorf("equal grants are not one:\n%s", list)
	}
	s.cli("exec", "--no-wait", "code", "touch a").expect(t, 0)
	s.grant("touch b", "--any-operands").expect(t, 0, "touch (any operands)")
	s.cli("exec", "--no-wait", "code", "touch c").expect(t, 0)
	s.cli("check", "code", "touch -c c").expect(t, 75)
	s.grant("mkdir x && touch -a ./*.txt").expect(t, 0, "saved grant_", "only --any-operands")

	for _, line := range []string{"echo one >> log", "mkdir -p d >out 2>&1", "{ ls; } > out", `ls > "$TMPDIR/list"`} {
		s.grant(line)
		s.cli("exec", "--no-wait", "code", line).expect(t, 0)
	}
	s.cli("check", "code", "echo one >> a").expect(t, 75)
	if got := s.get("log"); got != "one\n" {
		t.Errorf("the log holds %q", got)
	}
}

func TestARuleIsTheSameWhereverItStands(t *testing.T) {
	t.Parallel()
	const rules = `
      - {match: {command: touch}, action: ask}
      - {match: {command: wc}, action: allow, rate_limit: {max: 1, window: 1h}}
    commands:
      make:
        template: touch {name}
        args: [{name: name}]
        rules: [{match: {name: "*"}, action: ask}]
`
	s := start(t, asking+"    rules:"+rules, "code")
	s.cli("exec", "code", "wc /dev/null").expect(t, 0)
	s.cli("run", "--no-wait", "code", "make", "b").expect(t, 75)
	ids := []string{s.pending().ID, s.askFor("touch a")}

	const first = "\n      - {match: {command: ls}, action: allow}\n      - {match: {command: du}, action: allow, rate_limit: {max: 1, window: 1h}}"
	s.reload("# a comment\n"+asking+"    rules:"+first+rules, "reloaded the config")
	for _, id := range ids {
		s.wardgate("approvals", "approve", id).expect(t, 0)
		s.cli("resume", id).expect(t, 0)
	}
	s.cli("exec", "code", "wc /dev/null").expect(t, 126, "rule 4", "rate limit")
	s.cli("exec", "code", "du a").expect(t, 0)
}

func TestARuleIsTheSameInAFileOfAnotherName(t *testing.T) {
	t.Parallel()
	s := start(t, asking+"    rules: [{match: {command: touch}, action: ask}]\n", "code")
	id := s.askFor("touch a")
	s.stopBroker()
	must(t, os.Link(filepath.Join(s.Dir, "config.yaml"), filepath.Join(s.Dir, "second.yaml")))
	must(t, s.StartBroker("-config", "second.yaml"))
	must(t, s.Broker.Await(func() bool { return s.Connected("code") }))
	s.wardgate("approvals", "approve", id).expect(t, 0)
	s.cli("resume", id).expect(t, 0)
}

func (s system) stopBroker() {
	s.t.Helper()
	must(s.t, s.Broker.Signal(syscall.SIGTERM))
	<-s.Broker.Exited
}

// pairAgent pairs an agent, whose key is then in the variable of that name.
func (s system) pairAgent(name string) {
	s.t.Helper()
	var code admin.Code
	var paired api.Paired
	s.call("ADMIN_KEY", "POST", "/ui/api/pairing", `{"kind": "agent", "name": "`+name+`"}`, 200, &code)
	s.call("", "POST", api.RedeemPath, `{"code": "`+code.Code+`"}`, 200, &paired)
	s.Keys[name] = paired.Key
}

func TestAnAgentsGrantsAndRequestsEndWithIt(t *testing.T) {
	t.Parallel()
	s := start(t, asking, "code")
	s.pairAgent("paired")
	without := strings.Replace(asking, "  - {id: other, key_env: OTHER_KEY}\n", "", 1)
	for _, c := range []struct {
		agent, key string
		revoke     func()
	}{
		{"paired", "paired", func() { s.wardgate("pair", "revoke", "agent", "paired").expect(t, 0) }},
		{"other", "OTHER_KEY", func() { s.reload(without, "reloaded the config") }},
		{"agent", "AGENT_KEY", func() {
			s.stopBroker()
			s.wardgate("agent", "remove", "agent").expect(t, 0)
		}},
	} {
		s.wardgate("grants", "add", c.agent, "conclave:code", "command:mkdir").expect(t, 0)
		s.launch(s.CLIAs(c.key, "exec", "--no-wait", "code", "touch a"))().expect(t, 75)
		c.revoke()
		s.wardgate("grants", "list").expect(t, 0, "There are no grants")
		s.wardgate("approvals", "list").expect(t, 0, "No request waits")
	}
}

func TestAnAgentRemovedWhileTheBrokerIsStoppedLosesItsGrants(t *testing.T) {
	t.Parallel()
	s := start(t, asking, "code")
	s.wardgate("grants", "add", "other", "conclave:code", "command:mkdir").expect(t, 0)
	s.wardgate("grants", "add", "agent", "conclave:code", "command:rmdir").expect(t, 0)
	s.launch(s.CLIAs("OTHER_KEY", "exec", "--no-wait", "code", "touch a"))().expect(t, 75)
	s.stopBroker()
	must(t, s.Configure(strings.Replace(asking, "  - {id: other, key_env: OTHER_KEY}\n", "", 1)))
	must(t, s.StartBroker())
	if list := s.wardgate("grants", "list").expect(t, 0, "rmdir").stdout; strings.Contains(list, "mkdir") {
		t.Errorf("the removed agent keeps its grant:\n%s", list)
	}
	s.wardgate("approvals", "list").expect(t, 0, "No request waits")
}

func TestARestoreAdmitsNoRevokedKey(t *testing.T) {
	t.Parallel()
	s := start(t, asking)
	state, backup := filepath.Join(s.Dir, "wardgate-state"), t.TempDir()
	for _, name := range []string{"revoked", "replaced", "kept"} {
		s.pairAgent(name)
	}
	s.Keys["old"] = s.Keys["replaced"]
	s.stopBroker()
	must(t, os.CopyFS(backup, os.DirFS(state)))
	database, err := os.ReadFile(filepath.Join(state, store.FileName))
	must(t, err)
	must(t, s.StartBroker())
	s.wardgate("pair", "revoke", "agent", "revoked").expect(t, 0)
	s.pairAgent("replaced")
	admitted := func(statuses map[string]int) {
		t.Helper()
		must(t, s.StartBroker())
		for key, status := range statuses {
			s.call(key, "GET", "/conclaves/", "", status, nil)
		}
		s.stopBroker()
	}

	// The database alone is put back: the broker remembers.
	s.stopBroker()
	must(t, os.WriteFile(filepath.Join(state, store.FileName), database, 0o600))
	admitted(map[string]int{"revoked": 401, "old": 401, "kept": 200})

	// All of the state is put back: the operator reviews it first.
	must(t, os.RemoveAll(state))
	must(t, os.CopyFS(state, os.DirFS(backup)))
	must(t, os.Chmod(filepath.Join(state, "audit.key"), 0o600))
	s.wardgate("pair", "list").expect(t, 0, "not running", "revoked", "kept")
	s.wardgate("pair", "revoke", "agent", "revoked").expect(t, 0)
	s.wardgate("agent", "lock", "kept").expect(t, 0)
	admitted(map[string]int{"revoked": 401})
	s.wardgate("audit", "export").expect(t, 0, "revoke the paired agent revoked", "lock kept")
	s.wardgate("audit", "verify").expect(t, 0)
}
