package e2e

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"wardgate/internal/api"
	"wardgate/internal/broker/admin"
	"wardgate/internal/testkit/rig"
)

const asking = agents + `
conclaves:
  code:
    key_env: CODE_KEY
    cwd: $WORKSPACE
    approvals: {mode: deny-side-effects}
`

func (s system) allPending() []admin.Approval {
	var reply struct{ Approvals []admin.Approval }
	s.call("ADMIN_KEY", "GET", "/ui/api/approvals", "", 200, &reply)
	return reply.Approvals
}

// pending waits until exactly one request waits.
func (s system) pending() admin.Approval {
	s.t.Helper()
	var waiting []admin.Approval
	must(s.t, rig.Await(func() bool { waiting = s.allPending(); return len(waiting) == 1 }))
	return waiting[0]
}

// launchWaiting is like launch, and returns once the CLI has said that it waits.
func (s system) launchWaiting(cmd *exec.Cmd) func() outcome {
	s.t.Helper()
	var stdout strings.Builder
	cmd.Stdout = &stdout
	pipe, err := cmd.StderrPipe()
	must(s.t, err)
	must(s.t, cmd.Start())
	s.t.Cleanup(func() { _ = cmd.Process.Kill() })
	stderr := bufio.NewReader(pipe)
	if line, _ := stderr.ReadString('\n'); !strings.HasPrefix(line, "wardgate-cli: waiting for approval") {
		s.t.Fatalf("the CLI said %q", line)
	}
	return func() outcome {
		rest, _ := io.ReadAll(stderr)
		_ = cmd.Wait() // the exit code tells
		return outcome{cmd.ProcessState.ExitCode(), stdout.String(), string(rest)}
	}
}

// askFor leaves a line pending, and returns its id.
func (s system) askFor(line string) string {
	s.t.Helper()
	var result api.Result
	must(s.t, json.Unmarshal([]byte(s.cli("exec", "--no-wait", "--json", "code", line).expect(s.t, 75, "resume").stdout), &result))
	return result.ID
}

func TestTheApproverSeesAllOfIt(t *testing.T) {
	s := start(t, asking, "code")
	cmd := s.CLI("exec", "-i", "code", "ls && tee 'made\u202e\x1b[2K' >/dev/null; echo password=hunter2hunter2")
	cmd.Stdin = strings.NewReader("from stdin")
	wait := s.launchWaiting(cmd)
	id := s.pending().ID
	s.wardgate("approvals", "list").expect(t, 0, id)
	s.wardgate("approvals", "view", id).expect(t, 0, "agent", "conclave:code", s.Workspace, `tee 'made\u202e\x1b[2K'`, "hunter2",
		"allow (read-only): ls", "ask (write): tee", "risk", "from stdin")
	s.wardgate("approvals", "approve", id).expect(t, 0)
	wait().expect(t, 0)
	if got := s.get("made\u202e\x1b[2K"); got != "from stdin" {
		t.Errorf("the command wrote %q", got)
	}
	kept := s.wardgate("approvals", "history", "--json").expect(t, 0, id).stdout + s.wardgate("audit", "export").expect(t, 0, `"approver":"human"`).stdout
	if strings.Contains(kept, "hunter2") {
		t.Error("a password was kept")
	}
}

func TestABriefListIsSmall(t *testing.T) {
	s := start(t, asking, "code")
	s.askFor("touch password=hunter2hunter2 " + strings.Repeat("x", 100_000))
	if brief := s.call("ADMIN_KEY", "GET", "/ui/api/approvals?brief", "", 200, nil); len(brief) > 10_000 || !strings.Contains(brief, "hunter2") {
		t.Errorf("the list has %d bytes: %.500s", len(brief), brief)
	}
}

func TestWhatIsNotApprovedDoesNotRun(t *testing.T) {
	s := start(t, asking, "code")
	wait := s.launchWaiting(s.CLI("exec", "code", "touch made"))
	s.wardgate("approvals", "deny", s.pending().ID, "--reason", "use the branch").expect(t, 0)
	wait().expect(t, 126, "use the branch")

	cmd := s.CLI("exec", "code", "touch made")
	wait = s.launchWaiting(cmd)
	id := s.pending().ID
	must(t, cmd.Process.Signal(os.Interrupt))
	wait()
	must(t, rig.Await(func() bool { return len(s.allPending()) == 0 }))
	s.wardgate("approvals", "approve", id).expect(t, 1, "withdrawn")

	s.Daemon.Kill()
	must(t, rig.Await(func() bool { return !s.Connected("code") }))
	s.cli("exec", "code", "touch made").expect(t, 125, "not connected")
	if len(s.allPending()) > 0 || s.exists("made") {
		t.Error("something was asked, or ran")
	}
	hasty := start(t, asking+"approvals: {timeout: 50ms}\n", "code")
	hasty.cli("exec", "code", "touch made").expect(t, 126, "expired")
	hasty.wardgate("approvals", "history").expect(t, 0, "expired", "touch made")
}

func TestResumeRunsOnceAndOnlyForItsAgent(t *testing.T) {
	s := start(t, asking, "code")
	id := s.askFor("echo ran >> log")
	s.cli("resume", "--no-wait", id).expect(t, 75)
	s.wardgate("approvals", "approve", id).expect(t, 0)
	s.launch(s.CLIAs("OTHER_KEY", "resume", id))().expect(t, 2, "none of your actions")
	var waits []func() outcome
	for range 4 {
		waits = append(waits, s.launch(s.CLI("resume", id)))
	}
	for _, wait := range waits {
		wait()
	}
	s.cli("resume", id).expect(t, 126, "has run already")
	if got := s.get("log"); got != "ran\n" {
		t.Errorf("the log holds %q", got)
	}
	if history := s.launch(s.CLIAs("OTHER_KEY", "history"))().expect(t, 0); strings.Contains(history.stdout, "echo ran") {
		t.Error("an agent sees another's history")
	}
}

func TestAWaitOutlastsTheBroker(t *testing.T) {
	s := start(t, asking, "code")
	wait := s.launchWaiting(s.CLI("exec", "code", "echo ran >> log"))
	s.Broker.Kill()
	must(t, s.StartBroker())
	must(t, s.Broker.Signal(syscall.SIGTERM))
	<-s.Broker.Exited
	must(t, s.StartBroker())
	s.wardgate("approvals", "approve", s.pending().ID).expect(t, 0)
	wait().expect(t, 0)
	if got := s.get("log"); got != "ran\n" {
		t.Errorf("the log holds %q", got)
	}
}

func TestRacingApproversGiveOneOutcome(t *testing.T) {
	s := start(t, asking, "code")
	for range 10 {
		id := s.askFor("touch made")
		var approved, denied int
		var race sync.WaitGroup
		race.Go(func() { approved, _, _ = s.Request("ADMIN_KEY", "POST", "/ui/api/approvals/"+id+"/approve", "") })
		race.Go(func() { denied, _, _ = s.Request("ADMIN_KEY", "POST", "/ui/api/approvals/"+id+"/deny", "") })
		race.Wait()
		if approved+denied != 200+400 {
			t.Fatalf("approve got %d and deny %d", approved, denied)
		}
		s.cli("resume", id).expect(t, map[int]int{200: 0, 400: 126}[approved])
	}
}

// reload puts a new config in force, and waits for the broker's word on it.
func (s system) reload(config, word string) {
	s.t.Helper()
	count := func() int { log, _ := os.ReadFile(s.Broker.LogFile); return strings.Count(string(log), word) }
	before := count()
	must(s.t, s.Configure(config))
	must(s.t, s.Broker.Signal(syscall.SIGHUP))
	must(s.t, s.Broker.Await(func() bool { return count() > before }))
}

func TestAnApprovalIsBoundToItsPlan(t *testing.T) {
	s := start(t, asking, "code")
	widened, denied := s.askFor("touch made"), s.askFor("mkdir made")
	s.reload(asking+"    network: true\n    rules: [{match: {command: mkdir}, action: deny}]\n", "reloaded the config")
	for id, want := range map[string]string{widened: "config has changed", denied: "mkdir"} {
		s.wardgate("approvals", "approve", id).expect(t, 0)
		s.cli("resume", id).expect(t, 126, want)
	}
	if s.exists("made") {
		t.Error("it ran")
	}
}

func TestGrants(t *testing.T) {
	s := start(t, asking+"    rules: [{match: {command: rmdir}, action: deny}]\n", "code")
	s.wardgate("approvals", "approve", s.askFor("git push origin main"), "--grant", "1h").expect(t, 0, "Grant: ", "saved grant_")
	for line, code := range map[string]int{"git push origin main": 0, "git push --force origin main": 75, "git reset": 75} {
		s.cli("check", "code", line).expect(t, code)
	}
	s.launch(s.CLIAs("OTHER_KEY", "check", "code", "git push origin main"))().expect(t, 75)

	must(t, s.Write("grants.json", `[
		{"id": "grant_0000000000000001", "created_at": "2026-01-01T00:00:00Z", "agent_id": "*", "scope": "conclave:code", "match": {"command": "touch"}, "action": "allow"},
		{"id": "grant_0000000000000002", "agent_id": "agent", "scope": "conclave:code", "match": {"command": "rmdir"}, "action": "allow"},
		{"id": "grant_0000000000000003", "expires_at": "2020-01-01T00:00:00Z", "agent_id": "*", "scope": "conclave:code", "match": {"command": "mv"}}]`))
	s.wardgate("grants", "import").expect(t, 0, "Imported 2")
	s.wardgate("grants", "import").expect(t, 0, "Imported 0")
	s.wardgate("grants", "add", "agent", "conclave:code", "command:mkdir", "--duration", "1h").expect(t, 0, "Saved")
	s.wardgate("grants", "add", "agent", "conclave:code", "comand:mv").expect(t, 1, `the nearest is "command"`)
	s.cli("exec", "code", "touch made && mkdir dir").expect(t, 0)
	s.cli("exec", "code", "rmdir dir").expect(t, 126)
	s.cli("check", "code", "mv a b").expect(t, 75)
	s.wardgate("grants", "revoke", "grant_0000000000000001").expect(t, 0)
	s.cli("check", "code", "touch made").expect(t, 75)
}

func TestMonitorAnswersWithKeys(t *testing.T) {
	s := start(t, asking, "code")
	first, second := s.askFor("touch first"), s.askFor("touch second")
	monitor := s.Command("wardgate", "approvals", "monitor")
	monitor.Stdin = strings.NewReader("d\x03" + "a" + "dnot now\r" + "q")
	s.launch(monitor)().expect(t, 0, "touch first", "Approved "+first, "Denied "+second)
	s.cli("resume", first).expect(t, 0)
	s.cli("resume", second).expect(t, 126, "not now")
}

func TestSuggestAndReplay(t *testing.T) {
	s := start(t, asking, "code")
	for _, line := range []string{"mkdir -p a", "mkdir -p a", "touch once"} {
		id := s.askFor(line)
		s.wardgate("approvals", "approve", id).expect(t, 0)
		s.cli("resume", id).expect(t, 0)
	}
	s.cli("exec", "code", "ls").expect(t, 0)
	s.cli("exec", "code", "cat once").expect(t, 0)
	drafted := s.wardgate("suggest").expect(t, 0, "approved 2 times", "mkdir").stdout
	_, rules, _ := strings.Cut(drafted, "  code:\n")
	must(t, s.Write("new.yaml", asking+rules+"      - {match: {command: ls}, action: deny}\n"))
	if got := s.wardgate("replay", "new.yaml").expect(t, 0, "ask    allow  2", "allow  deny   1", "3 of 5"); strings.Contains(got.stdout, "once") {
		t.Errorf("replay lists what does not change:\n%s", got.stdout)
	}
}

// hold starts a command that runs until its CLI's stdin is closed.
func (s system) hold(variable string) (release func() outcome) {
	s.t.Helper()
	cmd := s.CLIAs(variable, "exec", "-i", "code", "tee "+variable)
	stdin, err := cmd.StdinPipe()
	must(s.t, err)
	wait := s.launch(cmd)
	must(s.t, rig.Await(func() bool { return s.exists(variable) }))
	must(s.t, os.Remove(filepath.Join(s.Workspace, variable)))
	return func() outcome { stdin.Close(); return wait() }
}

func TestLockEndsAndRefuses(t *testing.T) {
	s := start(t, allowAll, "code")
	locked, other := s.launch(s.CLI("exec", "code", "touch began; sleep 600")), s.hold("OTHER_KEY")
	must(t, rig.Await(func() bool { return s.exists("began") }))
	s.wardgate("agent", "lock", "agent", "--reason", "looping").expect(t, 0)
	locked().expect(t, 126, "had started", "locked: looping")
	s.cli("exec", "code", "ls").expect(t, 126, "locked")
	other().expect(t, 0)
	s.wardgate("agent", "unlock", "agent").expect(t, 0)
	s.cli("exec", "code", "ls").expect(t, 0)
}

func TestReloadKeepsWorkAndDropsKeys(t *testing.T) {
	s := start(t, allowAll, "code")
	kept, dropped := s.hold("AGENT_KEY"), s.launch(s.CLIAs("OTHER_KEY", "exec", "code", "touch began; sleep 600"))
	must(t, rig.Await(func() bool { return s.exists("began") }))
	s.reload(allowAll+"    rulez: []\n", "the old one stays")
	s.launch(s.CLIAs("OTHER_KEY", "exec", "code", "ls"))().expect(t, 0)
	s.reload(strings.Replace(allowAll, "  - {id: other, key_env: OTHER_KEY}\n", "", 1), "reloaded the config")
	dropped().expect(t, 125, "revoked")
	s.call("OTHER_KEY", "GET", "/conclaves/", "", 401, nil)
	kept().expect(t, 0)
}

func TestTheBrokerDrains(t *testing.T) {
	s := start(t, allowAll, "code")
	running := s.hold("AGENT_KEY")
	must(t, s.Broker.Signal(syscall.SIGTERM))
	must(t, rig.Await(func() bool { return s.cli("exec", "code", "ls").code == 125 }))
	running().expect(t, 0)
	<-s.Broker.Exited
	s.wardgate("audit", "verify").expect(t, 0)
}

func TestBrokerFlags(t *testing.T) {
	s := prepare(t)
	must(t, s.Configure(asking+"    rules: [{match: {command: mkdir}, action: deny}]\n"))
	must(t, s.StartBroker("--overdrive"))
	must(t, s.StartDaemon("code", ""))
	s.cli("exec", "code", "touch made").expect(t, 0)
	s.cli("exec", "code", "mkdir dir").expect(t, 126)
	s.cli("check", "code", "rm -rf /").expect(t, 126, "code-safety")

	s.Broker.Kill()
	must(t, s.StartBroker("--dangerously-skip-permissions"))
	must(t, rig.Await(func() bool { return s.Connected("code") }))
	s.cli("exec", "code", "mkdir dir").expect(t, 0)
	s.cli("check", "code", "rm -rf /").expect(t, 126, "code-safety")
	s.cli("history", "--limit", "1").expect(t, 0, "dangerously-skip-permissions")

	must(t, s.Write("open.yaml", asking+`server: {listen: ":0"}`))
	s.wardgate("-config", "open.yaml", "--dangerously-skip-command-safety").expect(t, 1, "loopback")
}
