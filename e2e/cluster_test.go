package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"wardgate/internal/api"
	"wardgate/internal/broker/store/storetest"
	"wardgate/internal/testkit/rig"
)

// cluster runs two brokers on one database, and a daemon of the conclave called code that knows both.
// The CLI of each tries its own broker first.
func cluster(t *testing.T, config, databaseURL string) (a, b system) {
	t.Helper()
	a, b = prepare(t), prepare(t)
	a.Keys["DATABASE_URL"] = databaseURL
	b.Keys, b.Workspace = a.Keys, a.Workspace
	if !strings.Contains(config, "\nserver: {") {
		config += "\nserver: {listen: \"$ADDR\", admin_key_env: ADMIN_KEY}\n"
	}
	config = strings.Replace(config, "\nserver: {", "\nserver: {database_url_env: DATABASE_URL, ", 1)
	for s, other := range map[system]system{a: b, b: a} {
		must(t, s.Configure(config))
		must(t, s.Write("cli.yaml", fmt.Sprintf("server: [%q, %q]\nkey_env: AGENT_KEY\n", s.URL, other.URL)))
		must(t, s.StartBroker())
	}
	must(t, a.StartDaemon("code", both(a, b)))
	must(t, rig.Await(b.serves))
	return a, b
}

func both(a, b system) string { return fmt.Sprintf("server: [%q, %q]", a.URL, b.URL) }

// trust has one broker's operator trust the other's audit key.
func (s system) trust(other system) {
	s.t.Helper()
	s.wardgate("audit", "trust", other.wardgate("audit", "key").expect(s.t, 0).stdout).expect(s.t, 0)
}

// pair gives a name a key through one broker, with a code from the other.
func pair(from, through system, kind, name, variable string) {
	from.t.Helper()
	var code struct{ Code string }
	var paired struct{ Key string }
	from.call("ADMIN_KEY", "POST", "/ui/api/pairing", fmt.Sprintf(`{"kind": %q, "name": %q}`, kind, name), 200, &code)
	through.call("NOBODY", "POST", api.RedeemPath, fmt.Sprintf(`{"code": %q}`, code.Code), 200, &paired)
	from.Keys[variable] = paired.Key
}

// comesTo runs the CLI until it exits with that code. Another broker's change takes a moment to arrive.
func (s system) comesTo(variable string, code int, args ...string) outcome {
	s.t.Helper()
	var o outcome
	_ = rig.Await(func() bool { o = s.launch(s.CLIAs(variable, args...))(); return o.code == code }) // expect tells
	return o.expect(s.t, code)
}

func TestKillingEitherBrokerLosesNothing(t *testing.T) {
	a, b := cluster(t, echoing, storetest.DatabaseURL(t))
	tr, rng, kills := newTraffic(8, a, b), seeded(0), sized(4, 60)
	for i := range kills {
		victim := []system{a, b}[i%2]
		tr.advance(1 + rng.IntN(20))
		victim.Broker.Kill()
		tr.advance(1 + rng.IntN(20)) // the other serves alone
		must(t, victim.StartBroker())
		must(t, rig.Await(victim.serves))
	}
	t.Logf("killed a broker %d times", kills)
	a.wardgate("audit", "verify").expect(t, 1, "not trusted", "wardgate audit trust")
	a.trust(b)
	tr.check()
	a.wardgate("audit", "verify").expect(t, 0, "chains: 2")
}

func TestAWaiterMovesToTheOtherBroker(t *testing.T) {
	signals := []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM}
	if slow() {
		signals = append(signals, syscall.SIGSTOP) // the CLI waits 15 s for a frozen broker, twice
	}
	for _, signal := range signals {
		a, b := cluster(t, echoing, storetest.DatabaseURL(t))
		wait := a.launchWaiting(a.CLI("exec", "code", "touch made"))
		must(t, a.Broker.Signal(signal))
		b.wardgate("approvals", "approve", b.pending().ID).expect(t, 0)
		wait().expect(t, 0)
	}
}

func TestBrokersShareTheirState(t *testing.T) {
	config := endpointConfig(newUpstream(t).URL, "") + strings.TrimPrefix(echoing, agents) + "security: {taint: true}\n"
	a, b := cluster(t, config, storetest.DatabaseURL(t))

	wait := a.launchWaiting(a.CLI("exec", "code", "touch made"))
	b.wardgate("approvals", "approve", b.pending().ID, "--grant", "1h").expect(t, 0)
	wait().expect(t, 0)
	a.comesTo("AGENT_KEY", 0, "check", "code", "touch made")

	a.cli("/api/limited").expect(t, 0)
	b.cli("/api/limited").expect(t, 1, "rate limit")

	a.cli("/api/planted").expect(t, 0, "flagged")
	must(t, rig.Await(func() bool {
		status, _, _ := b.Request("AGENT_KEY", "POST", api.ActionsPath, `{"tool": "`+api.ToolHTTP+`", "method": "POST", "path": "/api/things", "no_wait": true}`)
		return status == 202
	}))

	pair(a, b, "agent", "newcomer", "NEWCOMER_KEY")
	a.comesTo("NEWCOMER_KEY", 0, "exec", "code", "ls")
	b.call("ADMIN_KEY", "DELETE", "/ui/api/pairing/agent/newcomer", "", 200, nil)
	a.comesTo("NEWCOMER_KEY", 125, "exec", "code", "ls").expect(t, 125, "key")

	running := a.hold("OTHER_KEY")
	b.wardgate("agent", "lock", "other").expect(t, 0)
	a.comesTo("OTHER_KEY", 126, "exec", "code", "ls").expect(t, 126, "locked")
	running().expect(t, 126, "locked")
}

func TestActionsAreRefusedWhileTheDatabaseIsAway(t *testing.T) {
	relay := storetest.NewRelay(t, storetest.DatabaseURL(t))
	a, b := cluster(t, echoing+"  far: {paired: true, approvals: {mode: deny-side-effects}}\n", relay.URL)
	pair(a, b, "conclave", "far", "FAR_KEY")
	must(t, a.StartDaemon("far", both(a, b)))
	must(t, rig.Await(func() bool { return b.Connected("far") }))
	waiting, running := a.launchWaiting(a.CLI("exec", "code", "touch made")), a.hold("AGENT_KEY")

	relay.Cut()
	const cause = "the broker's database is unavailable"
	for _, s := range []system{a, b} {
		s.cli("exec", "code", "echo ran > ran").expect(t, 125, "did not start", cause)
		s.cli("exec", "far", "ls").expect(t, 125, "did not start", cause)
		s.wardgate("approvals", "list").expect(t, 1, cause)
	}
	running().expect(t, 0, "could not be recorded")
	late, err := a.Start("late", a.Command("conclave", "-config", "far.yaml"))
	must(t, err)
	must(t, late.Await(func() bool { return strings.Contains(read(t, late.LogFile), "database is away") }))

	relay.Restore()
	for _, s := range []system{a, b} {
		s.comesTo("AGENT_KEY", 0, "exec", "far", "ls")
		if strings.Contains(read(t, s.Broker.LogFile), "conclave disconnected") || s.exists("ran") {
			t.Error("a daemon was dropped, or a command ran")
		}
	}
	b.wardgate("approvals", "approve", b.pending().ID).expect(t, 0)
	waiting().expect(t, 0)
	a.trust(b)
	a.wardgate("audit", "verify").expect(t, 0)
}

func TestAHandlersAnswerOutlastsTheDatabaseBeingAway(t *testing.T) {
	relay := storetest.NewRelay(t, storetest.DatabaseURL(t))
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		relay.Cut()
		fmt.Fprint(w, `{"decision":"approve"}`)
	}))
	defer hook.Close()
	a, _ := cluster(t, asking+fmt.Sprintf("approvals: {handlers: [webhook], webhook: {url: %q, secret_env: HOOK_SECRET}}\n", hook.URL), relay.URL)
	wait := a.launchWaiting(a.CLI("exec", "code", "touch made"))
	must(t, rig.Await(func() bool { return strings.Contains(a.brokerLog(), "cannot save a handler's answer") }))
	relay.Restore()
	wait().expect(t, 0)
}

func TestATaintOutlastsTheDatabaseBeingAway(t *testing.T) {
	relay := storetest.NewRelay(t, storetest.DatabaseURL(t))
	a, b := cluster(t, allowAll+"    network: true\nsecurity: {taint: true}\n", relay.URL)
	a.put("planted", injection)
	cmd := a.CLI("exec", "-i", "code", "tee began; cat planted")
	stdin, err := cmd.StdinPipe()
	must(t, err)
	wait := a.launch(cmd)
	must(t, rig.Await(func() bool { return a.exists("began") }))
	relay.Cut()
	stdin.Close()
	wait().expect(t, 0, "flagged")
	relay.Restore()
	b.comesTo("AGENT_KEY", 75, "check", "code", "make").expect(t, 75, "planted instructions")
}

func TestAWaitThatIsCutOffClaimsNothing(t *testing.T) {
	s := start(t, asking+"approvals: {timeout: 2s}\n", "code")
	wait := s.launchWaiting(s.CLI("exec", "code", "touch made"))
	s.Broker.Kill()
	if o := wait(); !strings.Contains(o.stderr, "has expired") { // else the machine was too slow to kill it in time
		o.expect(t, 125, "outcome unknown", "wardgate-cli resume")
	}
}

func read(t testing.TB, path string) string {
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}
