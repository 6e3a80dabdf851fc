package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"wardgate/internal/testkit"
	"wardgate/internal/testkit/rig"
)

func needServer(t *testing.T, program string) {
	t.Helper()
	if _, err := rig.FindServer(program); err != nil {
		testkit.Skip(t, "needs "+program)
	}
}

// startTrusting starts a broker that trusts the rig's CA, and no other.
func (s system) startTrusting(config string) {
	s.t.Helper()
	must(s.t, s.Configure(config))
	cmd := s.Command("wardgate")
	cmd.Env = append(os.Environ(), "SSL_CERT_FILE="+filepath.Join(s.Dir, "ca.pem"))
	var err error
	s.Broker, err = s.Start("broker", cmd)
	must(s.t, err)
	must(s.t, s.Broker.AwaitLog("listening"))
}

// replies makes a request as the agent, and checks its status and that the reply holds each of the texts.
func (s system) replies(request, body string, status int, texts ...string) string {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	reply := s.call("AGENT_KEY", method, path, body, status, nil)
	for _, text := range texts {
		if !strings.Contains(reply, text) {
			s.t.Fatalf("%s: want %q in %.2000s", request, text, reply)
		}
	}
	return reply
}

// cable passes connections on to addr, until they are cut.
func cable(t *testing.T, addr string) (near string, cut func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var open sync.Map
	cut = func() {
		for conn := range open.Range {
			conn.(net.Conn).Close()
		}
	}
	t.Cleanup(func() { listener.Close(); cut() })
	pass := func(to, from net.Conn) {
		open.Store(to, true)
		_, _ = io.Copy(to, from) // until either side ends
		to.Close()
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			if far, err := net.Dial("tcp", addr); err == nil {
				go pass(far, conn)
				go pass(conn, far)
			}
		}
	}()
	return listener.Addr().String(), cut
}

func mailOf(subject, rest string) string {
	return "From: Kim <kim@example.com>\r\nTo: sam@example.com\r\nDate: Mon, 05 Jan 2026 10:00:00 +0100\r\n" +
		"Subject: " + subject + "\r\n" + rest
}

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

const mailConfig = agents + `
endpoints:
  mail:
    preset: imap
    upstream: imaps://%[1]s
    auth: {credential_env: MAIL_LOGIN}
    rules: [{match: {path: /folders/Private*}, action: deny, message: keep out}]
    capabilities: {read_all_folders: allow, mark_read: ask, move_messages: allow}
  inbox:
    preset: imap
    upstream: imap://%[2]s
    auth: {credential_env: MAIL_LOGIN}
    capabilities: {read_inbox: allow}
    filter: {patterns: [otp_codes], action: block}
  asking:
    adapter: IMAP
    upstream: imap://%[2]s
    auth: {credential_env: MAIL_LOGIN}
    capabilities: {read_inbox: allow}
    filter: {patterns: [otp_codes], action: ask}
  wrong:
    preset: imap
    upstream: imap://%[2]s
    auth: {credential_env: WRONG_LOGIN}
    capabilities: {list_folders: allow}
`

type mailMessage struct {
	UID                             int
	Subject, From, Date, Text, Body string
	Seen                            bool
}

func (s system) mails(path string) (found []mailMessage) {
	s.t.Helper()
	s.call("AGENT_KEY", "GET", path, "", 200, &found)
	return found
}

func (s system) dovecot() *rig.Dovecot {
	must(s.t, s.Certify())
	server, err := s.NewDovecot()
	must(s.t, err)
	s.t.Cleanup(func() { must(s.t, server.Remove()) })
	s.Keys["WRONG_LOGIN"] = "sam@example.com:not-the-password"
	return server
}

func TestIMAP(t *testing.T) {
	t.Parallel()
	needServer(t, "dovecot")
	s := prepare(t)
	server := s.dovecot()
	orders := 1200
	if slow() {
		orders = 50_000
	}
	const base64Text = "Content-Type: text/plain; charset=utf-8\r\nContent-Transfer-Encoding: base64\r\n\r\n"
	greeting := mailOf("=?ISO-8859-1?Q?Gr=FC=DFe?=", "Content-Type: text/plain; charset=iso-8859-1\r\n"+
		"Content-Transfer-Encoding: quoted-printable\r\n\r\nSch=F6ne Gr=FC=DFe\r\n")
	must(t, server.Deliver("INBOX", greeting,
		mailOf("A key", base64Text+inBase64("use\n"+token+"\nfrom now on")),
		mailOf("Your verification code is 482913", base64Text+inBase64("Your verification code is 482913")),
		mailOf("Hello", base64Text+inBase64(injection))))
	must(t, server.Deliver("Orders", rig.Orders(orders)...))
	must(t, server.Deliver("Büro/Entwürfe & 日本", rig.Orders(2)...))
	must(t, server.Deliver("Private"))
	must(t, server.Start(""))
	near, cut := cable(t, server.TLSAddr)
	s.startTrusting(fmt.Sprintf(mailConfig, near, server.Addr))
	drafts := "/mail/folders/" + url.PathEscape("Büro/Entwürfe & 日本")

	t.Log("listing")
	s.cli("/mail/folders").expect(t, 0, `{"name":"Büro/Entwürfe & 日本","delimiter":"/"}`, `"INBOX"`)
	if got := s.mails("/mail/folders/Orders?limit=50"); len(got) != 50 || got[49].Subject != fmt.Sprint("Order ", orders) {
		t.Errorf("the newest 50 are %+v", got)
	}
	if got := s.mails("/mail/folders/Orders"); len(got) != orders {
		t.Errorf("listed %d of %d", len(got), orders)
	}
	if got := s.mails("/mail/folders/Orders?before=2026-01-01&limit=5"); len(got) != 1 || got[0].Subject != "Order 1" {
		t.Errorf("up to the first midnight there are %+v", got)
	}
	if got := s.mails("/mail/folders/Orders?since=2026-01-01&limit=600"); len(got) != 600 || got[599].UID != orders {
		t.Errorf("found %d since the first day", len(got))
	}
	s.replies("GET /mail/folders/INBOX?since=2027-01-01", "", 200, "[]")
	s.replies("GET /mail/folders/INBOX?since=yesterday", "", 400, "since must be a date")
	s.replies("GET /mail/folders/Nowhere", "", 404, "no folder")
	s.replies("GET /mail/folders/INBOX/messages/99", "", 404, "no message")
	s.replies("GET /mail/folders/INBOX/messages/1:*", "", 400, "UID")
	s.replies("GET /wrong/folders", "", 502, "could not sign in")

	t.Log("listing folders in turn, whose UIDs are the same")
	for range 2 {
		s.replies("GET /mail/folders/INBOX", "", 200, `"uid":1,"subject":"Grüße"`)
		s.replies("GET "+drafts, "", 200, `"uid":1,"subject":"Order 1"`)
	}

	t.Log("reading, on a connection that was dropped")
	cut()
	var got mailMessage
	s.call("AGENT_KEY", "GET", "/mail/folders/INBOX/messages/1", "", 200, &got)
	want := mailMessage{1, "Grüße", "kim@example.com", "2026-01-05T10:00:00+01:00", "Schöne Grüße\r\n", greeting, false}
	if got != want || s.mails("/mail/folders/INBOX")[0].Seen {
		t.Errorf("got %+v, want %+v, and still unread", got, want)
	}

	t.Log("filters and the screen")
	key := s.cli("/mail/folders/INBOX/messages/2").expect(t, 0, "from now on", "redacted from the output: api_keys (1)")
	if strings.Contains(key.stdout, token) || strings.Contains(key.stdout, inBase64("use\n" + token)[:40]) {
		t.Errorf("the key came through: %s", key.stdout)
	}
	s.cli("/mail/folders/INBOX/messages/4").expect(t, 0, "planted instructions")
	if listing := s.replies("GET /inbox/folders/inbox", "", 200, "REDACTED"); strings.Contains(listing, "482913") {
		t.Errorf("the code came through: %s", listing)
	}
	s.replies("GET /inbox/folders/INBOX/messages/3", "", 403, "otp_codes")
	held := s.launchWaiting(s.CLI("/asking/folders/INBOX/messages/3"))
	s.wardgate("approvals", "approve", s.pending().ID).expect(t, 0)
	held().expect(t, 0, `"text":"Your verification code is 482913"`)

	t.Log("rules and approvals")
	s.replies("GET /inbox/folders/Orders", "", 403)
	s.replies("GET /inbox/folders/INBOX%2F..%2FOrders", "", 403)
	s.replies("GET /mail/folders/%50rivate", "", 403, "keep out")
	s.replies("POST /mail/folders/INBOX/messages/1/move?to=Private", "", 403, "keep out")
	marked := s.launchWaiting(s.CLI("-X", "POST", drafts+"/messages/2/mark-read"))
	if s.mails(drafts)[1].Seen {
		t.Error("the message was marked before the approval")
	}
	s.wardgate("approvals", "approve", s.pending().ID).expect(t, 0)
	marked().expect(t, 0, `{"status":"ok"}`)
	if got := s.mails(drafts); got[0].Seen || !got[1].Seen {
		t.Errorf("after marking the second, there are %+v", got)
	}
	s.expectMove(drafts)

	t.Log("a listing shows what another connection has changed")
	s.replies("GET /inbox/folders/inbox?limit=2", "", 200, "Hello", "Order 1")
	s.replies("POST /mail/folders/INBOX/messages/4/move?to=Orders", "", 200)
	if got := s.mails("/inbox/folders/inbox?limit=2"); len(got) != 2 || got[0].UID != 3 || got[1].UID != 5 {
		t.Errorf("the newest two are %+v", got)
	}
}

// expectMove moves the first of a folder's two orders.
func (s system) expectMove(folder string) {
	s.t.Helper()
	s.replies("POST "+folder+"/messages/1/move", "", 400, "?to=")
	s.replies("POST "+folder+"/messages/1/move?to=Nowhere", "", 404, "Nowhere")
	s.replies("POST "+folder+"/messages/1/move?to=INBOX", "", 200, `"ok"`)
	s.replies("POST "+folder+"/messages/1/move?to=INBOX", "", 404, "no message")
	s.replies("GET /mail/folders/INBOX?limit=1", "", 200, "Order 1")
	if got := s.mails(folder); len(got) != 1 || got[0].UID != 2 {
		s.t.Errorf("the move left %+v", got)
	}
}

func TestIMAPWithoutMoveOrTrust(t *testing.T) {
	t.Parallel()
	needServer(t, "dovecot")
	s := prepare(t)
	server := s.dovecot()
	must(t, server.Deliver("Orders", rig.Orders(2)...))
	must(t, server.Start("imap_capability = IMAP4rev1 UIDPLUS"))
	config := fmt.Sprintf(mailConfig, server.TLSAddr, server.Addr)
	must(t, s.Configure(config))
	must(t, s.StartBroker())
	s.replies("GET /mail/folders", "", 502, "does not trust")
	s.reload(strings.Replace(config, "preset: imap", "preset: imap\n    imap: {insecure_skip_verify: true}", 1), "reloaded")
	s.expectMove("/mail/folders/Orders")
}
