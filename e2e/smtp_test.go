package e2e

import (
	"fmt"
	"mime"
	"net/mail"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"wardgate/internal/testkit/fake"
)

const postConfig = agents + `
endpoints:
  post:
    preset: smtp
    upstream: smtps://%[1]s
    auth: {credential_env: MAIL_LOGIN}
    capabilities: {send_email: allow}
    filter: {patterns: [otp_codes]}
    smtp:
      from: Sam <sam@example.com>
      allowed_recipients: ["@example.com", lee@example.org]
      known_recipients: ["@EXAMPLE.com"]
      ask_new_recipients: true
      blocked_keywords: [Top Secret]
  starttls:
    preset: smtp
    upstream: smtp://%[2]s
    auth: {credential_env: MAIL_LOGIN}
    capabilities: {send_email: allow}
`

func TestSMTP(t *testing.T) {
	t.Parallel()
	s := prepare(t)
	must(t, s.Certify())
	s.Keys["MAIL_LOGIN"] = "sam@example.com:" + s.Key("MAIL_PASSWORD")
	taken := make(chan fake.Mail, 100)
	server, err := fake.NewSMTP(filepath.Join(s.Dir, "cert.pem"), filepath.Join(s.Dir, "key.pem"), s.Keys["MAIL_LOGIN"],
		func(m fake.Mail) { taken <- m })
	must(t, err)
	defer server.Close()
	s.startTrusting(fmt.Sprintf(postConfig, server.TLSAddr, server.StartTLSAddr))

	subject := strings.Repeat("Schöne Grüße ", 20) + "zum Fest"
	s.cli("--json", `{"to": ["Kim Müller <kim@example.com>"], "bcc": ["max@example.com"], "subject": "`+subject+`",
		"body": "one\n.\nBcc: two", "html_body": "<b>one</b>"}`, "/post/send").expect(t, 0, `{"status":"sent"}`)
	sent := <-taken
	message, err := mail.ReadMessage(strings.NewReader(sent.Source))
	must(t, err)
	shown, err := new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject"))
	must(t, err)
	if shown != subject || sent.From != "sam@example.com" || message.Header.Get("Message-Id") == "" ||
		!slices.Equal(sent.To, []string{"kim@example.com", "max@example.com"}) || strings.Contains(sent.Source, "max@") ||
		!strings.Contains(sent.Source, "one\r\n.\r\nBcc: two") || !strings.Contains(sent.Source, "<b>one</b>") {
		t.Errorf("the server took %+v", sent)
	}
	s.replies("POST /starttls/send", `{"to": ["kim@example.net"]}`, 200)
	if sent := <-taken; sent.From != "sam@example.com" {
		t.Errorf("the server took %+v", sent)
	}

	const toKim = `"to": ["kim@example.com"], `
	for members, status := range map[string]int{
		`"subject": "no recipient"`:                                       400,
		`"to": "kim@example.com"`:                                         400,
		`"to": ["kim@example.com\r\nBcc: x@example.net"]`:                 400,
		`"to": ["kim@example.com, x@example.net"]`:                        400,
		`"to": ["x%example.net@example.com"]`:                             400,
		`"to": ["\"x@example.net\"@example.com"]`:                         400,
		toKim + `"subject": "a\r\nBcc: x@example.net"`:                    400,
		toKim + `"subject": "=?utf-8?q?a=0ABcc:_x@example.net?="`:         400,
		toKim + `"reply_to": "a@example.com\nX: y"`:                       400,
		toKim + `"bcc": ["x@sub.example.com"]`:                            403,
		`"to": ["\"kim@example.com\" <x@example.net>"]`:                   403,
		toKim + `"body": "TOP\nsecret"`:                                   403,
		toKim + `"html_body": "top <i>s&#101;cret</i>"`:                   403,
		toKim + `"subject": "=?utf-8?b?` + inBase64("top secret") + `?="`: 403,
		`"to": ["kim@example.com", "nobody@example.com"]`:                 502,
	} {
		s.replies("POST /post/send", "{"+members+"}", status)
	}
	vetoed := s.launchWaiting(s.CLI("--json", `{`+toKim+`"body": "\u0067`+token[1:]+`"}`, "/starttls/send"))
	s.wardgate("approvals", "approve", s.pending().ID).expect(t, 0)
	vetoed().expect(t, 1, "pii-redaction")
	if len(taken) > 0 {
		t.Fatalf("the server took %+v", <-taken)
	}

	for body, reason := range map[string]string{
		`{"to": ["lee@example.org"], "subject": "Hi"}`:                               "new recipient: lee@example.org",
		`{` + toKim + `"subject": "Hi", "body": "Your verification code is 482913"}`: "sensitive data",
	} {
		wait := s.launchWaiting(s.CLI("--json", body, "/post/send"))
		asked := s.pending()
		if asked.ContentType != "email" || !strings.HasSuffix(asked.Summary, ": Hi") || len(asked.Grants) > 0 ||
			!strings.Contains(asked.View.Reason, reason) || len(taken) > 0 {
			t.Errorf("the approver sees %+v", asked)
		}
		s.wardgate("approvals", "approve", asked.ID).expect(t, 0)
		wait().expect(t, 0, "sent")
		<-taken
	}

	s.replies("POST /post/send", `{"to": ["hangup@example.com"]}`, 502, "may have been sent")
	if len(taken) != 1 {
		t.Errorf("a dropped connection left %d messages", len(taken))
	}
	s.wardgate("audit", "list").expect(t, 0, "to lee@example.org: Hi")
}
