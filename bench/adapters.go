package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"

	"wardgate/internal/testkit/fake"
	"wardgate/internal/testkit/rig"
)

const adapterConfig = agents + `
endpoints:
  mail:
    adapter: imap
    upstream: imaps://%s
    imap: {tls: true, insecure_skip_verify: true}
    auth: {type: plain, credential_env: MAIL_LOGIN}
    rules: [{match: {method: GET}, action: allow}]
  post:
    adapter: smtp
    upstream: smtps://%s
    smtp: {from: sam@example.com, insecure_skip_verify: true}
    auth: {type: plain, credential_env: MAIL_LOGIN}
    rules: [{match: {method: POST}, action: allow}]
  host:
    adapter: ssh
    ssh: {host: %s, port: %s, username: %s, insecure_skip_verify: true}
    auth: {type: ssh-key, credential_env: SSH_LOGIN}
    rules: [{match: {method: POST}, action: allow}]
  far:
    adapter: ssh
    ssh: {host: %[3]s, port: %[6]s, username: %[5]s, insecure_skip_verify: true}
    auth: {type: ssh-key, credential_env: SSH_LOGIN}
    rules: [{match: {method: POST}, action: allow}]
`

// adapterRow is a request to a mail or SSH endpoint, or one for each of the words in path.
type adapterRow struct {
	name, method, path string
	body               object
	want               func() check
}

func (b *bench) adapters() error {
	t := b.table("adapters", "Workload", "Wardgate", "AGPL Wardgate", "Against AGPL")
	many, long := 50_000/b.shrink, strings.Repeat("Your order is here.\n", 50_000/b.shrink)
	has := func(text string) func() check { return func() check { return containing(text) } }
	rows := picked(t, []adapterRow{
		{"IMAP, list 50 of 50", "GET", "/mail/folders/Few?limit=50", nil, func() check { return listing(50, 50) }},
		{"IMAP, list 50 in each of two folders", "GET", "/mail/folders/Few?limit=50 /mail/folders/Other?limit=50", nil,
			func() check { return listing(50, 50) }},
		{"IMAP, list 50 of 50,000", "GET", "/mail/folders/Many?limit=50", nil, func() check { return listing(50, many) }},
		{"IMAP, list all 50,000", "GET", "/mail/folders/Many", nil, func() check { return listing(many, many) }},
		{"IMAP, read a short message", "GET", "/mail/folders/Few/messages/7", nil, has("It is on its way.")},
		{"SMTP, send a line", "POST", "/post/send", letter("Hello"), has(`"sent"`)},
		{"SMTP, send 1 MB", "POST", "/post/send", letter(long), has(`"sent"`)},
		{"SSH, echo", "POST", "/host/exec", object{"command": "echo $((6 * 7))"}, has(`"stdout":"42\n"`)},
		{"SSH, echo, host 50 ms away", "POST", "/far/exec", object{"command": "echo $((6 * 7))"}, has(`"stdout":"42\n"`)},
		{"SSH, 1 MB out", "POST", "/host/exec", object{"command": "seq 160000"}, has(`\n159999\n160000\n"`)},
	}, func(row adapterRow) string { return row.name })
	if len(rows) == 0 {
		return nil
	}
	for _, program := range []string{"dovecot", "sshd"} {
		if _, missing := rig.FindServer(program); missing != nil {
			t.add("skipped: there is no "+program, "", "", "")
			return nil //nolint:nilerr // the other tables need neither
		}
	}
	var taken atomic.Int64
	brokers, err := b.adapterBrokers(many, func(fake.Mail) { taken.Add(1) })
	if err != nil {
		return err
	}
	for _, row := range rows {
		field := []contender{{name: "Wardgate"}, {name: "AGPL Wardgate"}}
		for i, s := range brokers {
			var body []byte
			if row.body != nil {
				body = encode(row.body)
			}
			var ops []op
			for path := range strings.FieldsSeq(row.path) {
				ops = append(ops, s.agent.request(row.method, path, body, row.want()))
			}
			field[i].do = inTurn(ops)
			if row.path == "/post/send" {
				field[i].after = func() error { return wantOne(taken.Swap(0)) }
			}
		}
		results, err := b.race(b.budget/4, 1, field...)
		if err != nil {
			return fmt.Errorf("%s: %w", row.name, err)
		}
		cells := []string{row.name, duration(results[0].median()), "", ""}
		if len(brokers) > 1 {
			cells[2] = duration(results[1].median())
			cells[3] = times(results[1].median().Seconds() / results[0].median().Seconds())
		}
		t.add(cells...)
	}
	return nil
}

func inTurn(ops []op) op {
	return func() error {
		for _, do := range ops {
			if err := do(); err != nil {
				return err
			}
		}
		return nil
	}
}

func letter(text string) object {
	return object{"to": []string{"kim@example.com"}, "subject": "Your order", "body": text}
}

func wantOne(mails int64) error {
	if mails != 1 {
		return fmt.Errorf("the server took %d messages", mails)
	}
	return nil
}

// listing wants count messages, which end with the order of that number.
func listing(count, last int) check {
	return whole(func(answer []byte) error {
		var messages []struct{ Subject string }
		err := json.Unmarshal(answer, &messages)
		if err != nil || len(messages) != count || messages[count-1].Subject != fmt.Sprint("Order ", last) {
			return fmt.Errorf("want %d messages up to order %d, got %.300q", count, last, answer)
		}
		return nil
	})
}

// adapterBrokers starts the three servers, and before them our broker and, if there is one, the existing one.
func (b *bench) adapterBrokers(messages int, take func(fake.Mail)) (brokers []*system, _ error) {
	servers, err := b.prepare("", nil)
	if err != nil {
		return nil, err
	}
	imap, err := servers.NewDovecot()
	if err != nil {
		return nil, err
	}
	b.later(func() { _ = imap.Remove() }) // only a temporary folder is at stake
	if err := errors.Join(servers.Certify(), imap.Deliver("Few", rig.Orders(50)...),
		imap.Deliver("Other", rig.Orders(50)...), imap.Deliver("Many", rig.Orders(messages)...), imap.Start("")); err != nil {
		return nil, err
	}
	smtp, err := fake.NewSMTP(filepath.Join(servers.Dir, "cert.pem"), filepath.Join(servers.Dir, "key.pem"),
		servers.Keys["MAIL_LOGIN"], take)
	if err != nil {
		return nil, err
	}
	b.later(func() { smtp.Close() })
	sshd, err := servers.StartSSHD(servers.Addr)
	if err != nil {
		return nil, err
	}
	far, err := b.relay(servers.Addr)
	if err != nil {
		return nil, err
	}
	_, farPort, _ := strings.Cut(far, ":")
	bins := []string{b.bin()}
	if b.peer != "" {
		peer, err := b.peerBin()
		if err != nil {
			return nil, err
		}
		bins = append(bins, peer)
	}
	config := fmt.Sprintf(adapterConfig, imap.TLSAddr, smtp.TLSAddr, sshd.Host, sshd.Port, sshd.User, farPort)
	for _, bin := range bins {
		s, err := b.prepare(bin, nil)
		if err != nil {
			return nil, err
		}
		s.Keys["MAIL_LOGIN"], s.Keys["SSH_LOGIN"] = servers.Keys["MAIL_LOGIN"], servers.Keys["SSH_LOGIN"]
		if err := errors.Join(s.Configure(config), s.StartBroker()); err != nil {
			return nil, err
		}
		brokers = append(brokers, s)
	}
	return brokers, nil
}
