package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"wardgate/internal/testkit/fake"
	"wardgate/internal/testkit/rig"
)

const (
	slackUser  = "U0LISTED"
	signingKey = "the webhook's signing key"
)

// handled lays out a rig whose conclave asks, with more config and the keys of the outside services.
func handled(t *testing.T, format string, args ...any) system {
	t.Parallel()
	s := prepare(t)
	s.Keys["BOT_TOKEN"], s.Keys["APP_TOKEN"] = fake.BotToken, fake.AppToken
	s.Keys["HOOK_SECRET"] = "whsec_" + base64.StdEncoding.EncodeToString([]byte(signingKey))
	must(t, s.Configure(asking+fmt.Sprintf(format, args...)))
	return s
}

func (s system) up(flags ...string) system {
	s.t.Helper()
	must(s.t, s.StartBroker(flags...))
	must(s.t, s.StartDaemon("code", ""))
	return s
}

func (s system) brokerLog() string {
	log, err := os.ReadFile(s.Broker.LogFile)
	must(s.t, err)
	return string(log)
}

func slackBlock(slack *fake.Slack) string {
	return fmt.Sprintf("slack: {bot_token_env: BOT_TOKEN, app_token_env: APP_TOKEN, channel: %s, users: [%s], api_url: %q}", fake.Channel, slackUser, slack.URL)
}

func lastBody(server *fake.Server) string {
	requests := server.Requests()
	return requests[len(requests)-1].Body
}

func TestWebhookHandler(t *testing.T) {
	hook := fake.NewServer(t, fake.Reply(200, `{"decision":"approve"}`), fake.Reply(200, `{"decision":"deny","reason":"not today"}`), fake.Reply(500, ""))
	s := handled(t, "approvals: {handlers: [webhook], webhook: {url: %q, secret_env: HOOK_SECRET}}", hook.URL).up()
	s.cli("exec", "code", "touch a; echo password=hunter2hunter2").expect(t, 0)
	s.cli("exec", "code", "touch b").expect(t, 126, "(webhook): not today")
	s.cli("exec", "code", "touch b").expect(t, 126, "no handler approved it")
	if !s.exists("a") || s.exists("b") {
		t.Error("what ran is not what was approved")
	}

	r, mac := hook.Requests()[0], hmac.New(sha256.New, []byte(signingKey))
	fmt.Fprintf(mac, "%s.%s.%s", r.Header.Get("webhook-id"), r.Header.Get("webhook-timestamp"), r.Body)
	if r.Header.Get("webhook-signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) || strings.Contains(r.Body, "hunter2") {
		t.Errorf("the webhook got %+v", r)
	}
	if strings.Count(s.brokerLog(), "security.model is not set") != 1 {
		t.Error("the broker did not say once that it has no model")
	}

	s.Keys["HOOK_SECRET"] = "whsec_not base64"
	must(t, s.Configure(asking+"approvals: {webhook: {url: '$URL', secret_env: HOOK_SECRET}}"))
	s.wardgate("check").expect(t, 1, "secret_env", "not base64")
}

func TestSlackHandlerThroughACrash(t *testing.T) {
	slack := fake.NewSlack(t)
	s := handled(t, "approvals: {handlers: [slack], %s}", slackBlock(slack)).up()
	slack.Accept()
	s.askFor("touch b; echo password=hunter2hunter2")
	if m := slack.Next("chat.postMessage"); strings.Contains(m.Blocks, "hunter2") || m.Button("approve") != "" {
		t.Errorf("with a secret, Slack got %s", m.Blocks)
	}
	id := s.askFor("touch a")
	m := slack.Next("chat.postMessage")

	s.Broker.Kill()
	must(t, s.StartBroker())
	slack.Accept()
	slack.Click(m, slackUser, "approve", m.Button("approve"))
	slack.Next("chat.update")
	must(t, rig.Await(func() bool { return s.Connected("code") }))
	s.cli("resume", id).expect(t, 0)
	s.wardgate("audit", "export").expect(t, 0, `"approver":"slack:`+slackUser+`"`)

	must(t, s.Broker.Signal(syscall.SIGTERM))
	<-s.Broker.Exited
	if log := s.brokerLog(); !s.exists("a") || strings.Contains(log, "ERROR") {
		t.Errorf("it did not run, or the broker did not stop cleanly:\n%s", log)
	}
}

func TestJudge(t *testing.T) {
	approve := fake.Says(`{"reason":"routine","decision":"approve","confidence":0.9}`)
	model := fake.NewServer(t, approve)
	s := handled(t, "    tools: {ask: [file_edit]}\napprovals: {llm_judge: {model: m, base_url: %q, api_key_env: MODEL_KEY}}", model.URL).up("--llm-judge")
	s.cli("exec", "code", "touch a; echo password=hunter2hunter2").expect(t, 0)
	if body := lastBody(model); !strings.Contains(body, "touch a") || strings.Contains(body, "hunter2") {
		t.Errorf("the judge got %s", body)
	}
	s.put("notes", "PLANTED\nPLANTED before\n")
	s.cli("edit", "--old", "before", "--new", "after", "code", "notes").expect(t, 0)
	if body := lastBody(model); !strings.Contains(body, `\"input\":\"after\"`) || strings.Contains(body, "PLANTED") {
		t.Errorf("the judge got %s", body)
	}

	model.Answer(fake.Says(`{"reason":"too risky","decision":"deny","confidence":0.9}`), fake.Says(`{"decision":"approve","confidence":0.5}`))
	s.cli("exec", "code", "touch b").expect(t, 126, "(llm-judge): too risky")
	wait := s.launchWaiting(s.CLI("exec", "code", "touch b"))
	must(t, rig.Await(func() bool { return len(model.Requests()) == 4 }))
	s.wardgate("approvals", "deny", s.pending().ID).expect(t, 0)
	wait().expect(t, 126, "(human)")
}

func TestAuditor(t *testing.T) {
	const findings = `{"reason":"it wipes the notes","unsafe":%t,"toxic":false,"harmful":false}`
	consent := fake.Says(fmt.Sprintf(findings, false))
	model := fake.NewServer(t, consent, fake.Says(fmt.Sprintf(findings, true)), fake.Reply(401, ""), consent)
	s := handled(t, "security: {model: {model: m, base_url: %q, api_key_env: MODEL_KEY}}", model.URL).up()
	approved := func(line string) string {
		id := s.askFor(line)
		s.wardgate("approvals", "approve", id).expect(t, 0)
		return id
	}
	s.cli("exec", "code", "ls").expect(t, 0)
	first := approved("touch a")
	if len(model.Requests()) > 0 {
		t.Fatal("the model was asked about a listing, or before the action was to run")
	}
	s.cli("resume", first).expect(t, 0)
	vetoed := approved("touch b")
	s.cli("resume", vetoed).expect(t, 126, "vetoed by the auditor: it is unsafe: it wipes the notes")
	failed := s.cli("resume", approved("touch b")).expect(t, 126, "no usable answer")
	s.cli("resume", vetoed).expect(t, 126, "withdrawn")
	if !s.exists("a") || s.exists("b") || strings.Contains(failed.stderr, "127.0.0.1") || !strings.Contains(s.brokerLog(), "401") {
		t.Errorf("what ran or what was told is wrong: %s", failed.stderr)
	}
}

func TestNotifiersFollowAReload(t *testing.T) {
	hook, chat := fake.NewServer(t, fake.Reply(503, ""), fake.Reply(200, `{"decision":"approve"}`)), fake.NewServer(t, fake.Reply(404, "no_service"))
	s := handled(t, "").up()
	must(t, s.Configure(asking+fmt.Sprintf("notify: {webhook: {url: %q}, slack: {webhook_url: %q}}", hook.URL, chat.URL+"/services/hush")))
	must(t, s.Broker.Signal(syscall.SIGHUP))
	must(t, rig.Await(func() bool { return strings.Contains(s.brokerLog(), "reloaded") }))
	id := s.askFor("touch a")
	must(t, rig.Await(func() bool { return len(hook.Requests()) == 2 && strings.Contains(s.brokerLog(), "notify.slack") }))
	if !strings.Contains(lastBody(hook), s.URL+"/hitl#"+id) || strings.Contains(s.brokerLog(), "hush") || s.pending().ID != id {
		t.Errorf("the webhook got %s, and the log is:\n%s", lastBody(hook), s.brokerLog())
	}
}

func TestDoctor(t *testing.T) {
	slack, hook, model := fake.NewSlack(t), fake.NewServer(t, fake.Silence), fake.NewServer(t, fake.Says(`{"reason":"it lists files"}`))
	s := handled(t, "approvals: {%s, webhook: {url: %q, secret_env: HOOK_SECRET}}\nsecurity: {model: {model: m, base_url: %q}}", slackBlock(slack), hook.URL, model.URL+"/v1")
	s.wardgate("doctor").expect(t, 0, "ok    store: there is none yet", "warn  broker: it is not running",
		"ok    approvals.slack", "ok    approvals.webhook", "ok    security.model")
	if _, err := os.Stat(filepath.Join(s.Dir, "wardgate-state")); err == nil || len(hook.Requests()) > 0 || model.Requests()[0].Path != "/v1/chat/completions" {
		t.Error("the doctor left a trace")
	}
	must(t, s.StartBroker("--overdrive"))
	s.wardgate("doctor").expect(t, 0, "ok    store: it opens", "--overdrive", "not connected: code")
	must(t, s.StartDaemon("code", "sandbox: {backend: host}"))
	s.wardgate("doctor").expect(t, 0, "warn  conclave code: on its host commands can do all")
	model.Answer(fake.Reply(404, `{"error":{"message":"model 'm' not found"}}`))
	s.wardgate("doctor").expect(t, 1, "FAIL  security.model", "model 'm' not found")

	hook.Close()
	model.Answer(fake.Reply(401, ""))
	s.Keys["APP_TOKEN"] = "xapp-revoked"
	config, err := os.ReadFile(filepath.Join(s.Dir, "config.yaml"))
	must(t, err)
	must(t, s.Configure(strings.Replace(string(config), "deny-side-effects", "custom", 1)))
	s.wardgate("doctor").expect(t, 1, "FAIL  approvals.webhook", "FAIL  approvals.slack: the app token: invalid_auth",
		"FAIL  security.model: the server answered 401", "send it SIGHUP", "3 of the checks failed")
}
