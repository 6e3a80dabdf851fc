package approver

import (
	"encoding/json"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/store"
	"wardgate/internal/broker/store/storetest"
	"wardgate/internal/testkit/fake"
)

const yes = `{"decision":"approve"}`

func withWebhook(t *testing.T, timeout time.Duration, replies ...http.HandlerFunc) (*fixture, *fake.Server) {
	server := fake.NewServer(t, replies...)
	return start(t, config.Config{Approvals: config.Approvals{Webhook: &config.Webhook{URL: server.URL, Key: []byte("key"), Timeout: timeout}}}), server
}

// The signature was worked out with: printf %s 'msg_1.1700000000.{}' | openssl dgst -sha256 -hmac key -binary | base64
func TestSignature(t *testing.T) {
	header := sign([]byte("key"), "msg_1", time.Unix(1700000000, 0), []byte("{}"))
	if got := header.Get("webhook-signature"); got != "v1,XaXLFEFQ69Q4+demDWPEv5ydXczDW2mM5crCUEFcFBA=" || header.Get("webhook-id") != "msg_1" || header.Get("webhook-timestamp") != "1700000000" {
		t.Errorf("got %v", header)
	}
}

func TestTheWebhooksReplyDecides(t *testing.T) {
	f, server := withWebhook(t, time.Minute, fake.Reply(200, `{"decision":"approve","approver":"ops"}`),
		fake.Reply(200, `{"decision":"deny","reason":"not\ntoday"}`), fake.Reply(200, `{"decision":"pass"}`))
	id := f.ask(line("git push"), "webhook")
	f.expect(id, store.Approved, "webhook:ops")
	if a := f.expect(f.ask(line("git push"), "webhook", "auto-approve"), store.Denied, "webhook"); a.Reason != `not\ntoday` {
		t.Errorf("the reason is %q", a.Reason)
	}
	f.expect(f.ask(line("git push"), "webhook", "auto-approve"), store.Approved, "auto-approve")

	var got event
	requests := server.Requests()
	storetest.Check(t, json.Unmarshal([]byte(requests[0].Body), &got))
	if got.Type != "approval.requested" || got.Data.ID != id || got.Data.Line != "git push" || got.Data.DashboardURL != "https://broker.example/hitl#"+id {
		t.Errorf("the webhook got %+v", got)
	}
	if requests[0].Header.Get("Webhook-Id") == requests[1].Header.Get("Webhook-Id") {
		t.Error("two messages have one id")
	}
}

func TestAFailingWebhookApprovesNothing(t *testing.T) {
	for name, reply := range map[string]http.HandlerFunc{
		"silence":      fake.Silence,
		"an error":     fake.Reply(500, yes),
		"a redirect":   fake.Reply(307, yes, "Location", "/yes"),
		"no body":      fake.Reply(204, ""),
		"a web page":   fake.Reply(200, "<p>approve"),
		"no decision":  fake.Reply(200, `{"ok":true}`),
		"another word": fake.Reply(200, `{"decision":"approved?"}`),
		"a wrong type": fake.Reply(200, `{"decision":"approve","reason":1}`),
		"more after":   fake.Reply(200, yes+"{}"),
		"too long":     fake.Reply(200, yes+strings.Repeat(" ", 1<<20)),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			timeout := time.Minute
			if name == "silence" {
				timeout = 100 * time.Millisecond
			}
			f, _ := withWebhook(t, timeout, reply, fake.Reply(200, yes))
			f.expect(f.ask(line("git push"), "webhook"), store.Denied, "default")
		})
	}
}

func TestWhereOnlyAPersonMayApprove(t *testing.T) {
	hook, model := fake.NewServer(t, fake.Reply(200, `{"decision":"approve","approver":"human"}`)), fake.NewServer(t, fake.Silence)
	f := start(t, config.Config{Approvals: config.Approvals{
		Webhook:  &config.Webhook{URL: hook.URL, Timeout: time.Minute},
		LLMJudge: &config.Judge{Model: config.Model{BaseURL: model.URL, Timeout: time.Second}, ConfidenceThreshold: new(0.7)},
	}})
	id := f.askAs(store.Approval{HumanOnly: true, Expires: time.Now().Add(time.Minute)}, line("git push"), "llm-judge", "webhook", "auto-reject")
	f.expect(id, store.Denied, "auto-reject")
	if len(model.Requests()) > 0 || len(hook.Requests()) != 1 {
		t.Errorf("the judge was asked %d times, and the webhook %d", len(model.Requests()), len(hook.Requests()))
	}
}

func TestNotifications(t *testing.T) {
	t.Parallel()
	hook, chat := fake.NewServer(t, fake.Reply(503, ""), fake.Reply(200, "")), fake.NewServer(t, fake.Reply(200, "ok"), fake.Reply(404, "no_service"))
	f := start(t, config.Config{Notify: config.Notify{
		Webhook: &config.NotifyWebhook{URL: hook.URL, Headers: map[string]string{"x-token": "hush"}},
		Slack:   &config.NotifySlack{WebhookURL: chat.URL + "/services/hush"},
	}})
	r := approval.Request{ID: "a1", View: line("echo <!channel>\u202e")}
	for _, notifier := range f.handlers.Notifiers {
		storetest.Check(t, notifier.Notify(t.Context(), r))
	}
	const summary = `Agent coder asks, on conclave:code: echo <!channel>\u202e`

	var got map[string]string
	retried := hook.Requests()[1]
	storetest.Check(t, json.Unmarshal([]byte(retried.Body), &got))
	if want := map[string]string{"title": title, "body": summary, "request_id": "a1", "endpoint": "conclave:code", "method": "EXEC", "path": "echo",
		"agent_id": "coder", "dashboard_url": "https://broker.example/hitl#a1"}; !maps.Equal(got, want) || retried.Header.Get("X-Token") != "hush" {
		t.Errorf("the webhook got %+v", retried)
	}

	var posted struct {
		Text   string
		Blocks json.RawMessage
	}
	storetest.Check(t, json.Unmarshal([]byte(chat.Requests()[0].Body), &posted))
	m := fake.Message{Blocks: string(posted.Blocks)}
	if buttons := m.Find("button"); posted.Text != title || m.Verbatim() != summary || len(buttons) != 1 || buttons[0]["url"] != "https://broker.example/hitl#a1" {
		t.Errorf("Slack got %s", posted.Blocks)
	}
	if err := f.handlers.Notifiers[1].Notify(t.Context(), r); err == nil || err.Error() != "notify.slack: the server answered 404 Not Found" {
		t.Errorf("a revoked URL gave %v", err)
	}
}
