package adapter

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/emersion/go-message/mail"
	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"wardgate/internal/api"
	"wardgate/internal/conffile"
)

// SMTPSpec is an endpoint's `smtp` block.
type SMTPSpec struct {
	TLS                bool     `yaml:"tls" json:"tls,omitempty" doc:"TLS from the first byte, whatever the upstream's scheme."`
	StartTLS           bool     `yaml:"starttls" json:"starttls,omitempty" doc:"STARTTLS, whatever the scheme. It wins over tls."`
	InsecureSkipVerify bool     `yaml:"insecure_skip_verify" json:"insecure_skip_verify,omitempty" doc:"Do not check the server's certificate."`
	From               string   `yaml:"from" json:"from,omitempty" doc:"The sender of every message. Default: the credential's user, if that is an address."`
	AllowedRecipients  []string `yaml:"allowed_recipients" json:"allowed_recipients,omitempty" doc:"The only recipients, each an address or @domain. Default: any."`
	KnownRecipients    []string `yaml:"known_recipients" json:"known_recipients,omitempty" doc:"Recipients that ask_new_recipients does not ask about, in the same form."`
	AskNewRecipients   bool     `yaml:"ask_new_recipients" json:"ask_new_recipients,omitempty" doc:"A message to anyone else needs approval."`
	BlockedKeywords    []string `yaml:"blocked_keywords" json:"blocked_keywords,omitempty" doc:"A message that holds one of these, in any letter case, is refused."`
}

var smtpProtocol = protocol{scheme: "smtp", port: "587", tlsPort: "465"}

type mailer struct {
	Settings
	spec   SMTPSpec
	server server
	from   *mail.Address // nil if there is none
}

// NewSMTP returns the upstream of an endpoint that sends mail.
func NewSMTP(settings Settings, spec SMTPSpec) (Upstream, error) {
	server, err := smtpProtocol.parse(settings.URL, spec.InsecureSkipVerify)
	if err := cmp.Or(err,
		conffile.At(checkRecipientList(spec.AllowedRecipients), "smtp", "allowed_recipients"),
		conffile.At(checkRecipientList(spec.KnownRecipients), "smtp", "known_recipients"),
	); err != nil {
		return nil, err
	}
	if i := slices.Index(spec.BlockedKeywords, ""); i >= 0 {
		return nil, conffile.At(errors.New("is empty, and would refuse every message"), "smtp", "blocked_keywords", i)
	}
	server.implicitTLS = (server.implicitTLS || spec.TLS) && !spec.StartTLS
	m := &mailer{Settings: settings, spec: spec, server: server}
	user, _, _ := strings.Cut(settings.Credential, ":")
	if m.from, err = parseAddress(cmp.Or(spec.From, user)); err != nil && spec.From != "" {
		return nil, conffile.At(err, "smtp", "from")
	}
	return m, nil
}

func checkRecipientList(entries []string) error {
	for i, entry := range entries {
		if !strings.Contains(entry, "@") || strings.ContainsAny(entry, "*<>, ") {
			return conffile.At(fmt.Errorf("want one address or @domain, found %q", entry), i)
		}
	}
	return nil
}

// listed reports whether one of the entries is the address or its @domain.
func listed(entries []string, address string) bool {
	domain := address[strings.LastIndexByte(address, '@'):]
	// With equal lengths, no other letter can pass for an ASCII one, as the Kelvin sign would for k.
	same := func(a, b string) bool { return len(a) == len(b) && strings.EqualFold(a, b) }
	return slices.ContainsFunc(entries, func(entry string) bool { return same(entry, address) || same(entry, domain) })
}

func (m *mailer) Address() string { return smtpProtocol.address(m.server) }

func (m *mailer) Close() {}

func (m *mailer) Unusable() error {
	if m.server.host == "" {
		return errNoUpstream
	}
	if m.from == nil {
		return conffile.At(errors.New("is not set"), "smtp", "from")
	}
	return nil
}

func (m *mailer) Prepare(r Request) (*Call, error) {
	if r.Method != http.MethodPost || r.Path != "/send" {
		return nil, noRoute(r, "POST /send")
	}
	l, err := parseLetter(r.Body)
	if err != nil {
		return nil, err
	}
	call := &Call{
		Summary: fmt.Sprintf("to %s: %s", strings.Join(l.recipients, ", "), l.Subject),
		Content: l.String,
		Sends:   l.text(),
		Mail:    true,
		Timeout: m.Timeout,
		Do:      func(ctx context.Context) (Reply, error) { return status("sent"), m.send(ctx, l) },
	}
	var unknown []string
	for _, address := range l.recipients {
		if len(m.spec.AllowedRecipients) > 0 && !listed(m.spec.AllowedRecipients, address) {
			return nil, api.Refused.Errorf("refused: %s is not among the endpoint's allowed recipients", address)
		}
		if m.spec.AskNewRecipients && !listed(m.spec.KnownRecipients, address) {
			unknown = append(unknown, address)
		}
	}
	if unknown != nil {
		call.Asks = "the mail goes to a new recipient: " + strings.Join(unknown, ", ")
	}
	text := sync.OnceValue(func() string { return foldText(call.Sends) })
	for _, keyword := range m.spec.BlockedKeywords {
		if strings.Contains(text(), foldText(keyword)) {
			return nil, api.Refused.Errorf("refused: the mail holds the blocked keyword %q", keyword)
		}
	}
	return call, nil
}

// foldText puts text into lower case, with one space between its words.
func foldText(text string) string { return strings.Join(strings.Fields(strings.ToLower(text)), " ") }

// send delivers to all the recipients or to none. Each message has a connection of its own, and is never sent again.
func (m *mailer) send(ctx context.Context, l *letter) error {
	var source bytes.Buffer
	if err := l.write(&source, m.from); err != nil {
		return api.Usage.Errorf("the mail cannot be put together: %v", err)
	}
	conn, err := m.server.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	client, err := m.signIn(conn)
	if err != nil {
		return failed(err, "the broker could not sign in to the mail server over TLS; nothing was sent")
	}
	err = client.SendMail(m.from.Address, l.recipients, &source)
	if answer, refused := errors.AsType[*smtp.SMTPError](err); refused {
		return failed(err, fmt.Sprintf("the mail server refused a recipient or the message with code %d; nothing was sent",
			answer.Code))
	}
	if err != nil {
		return failed(err, "the exchange with the mail server broke off, and the mail may have been sent")
	}
	_ = client.Quit() // the server has taken the message
	return nil
}

func (m *mailer) signIn(conn net.Conn) (client *smtp.Client, err error) {
	if m.server.implicitTLS {
		client = smtp.NewClient(conn)
	} else if client, err = smtp.NewClientStartTLS(conn, m.server.tls); err != nil {
		return nil, err
	}
	user, password, hasPassword := strings.Cut(m.Credential, ":")
	switch {
	case !hasPassword:
		return client, client.Noop()
	case !client.SupportsAuth(sasl.Plain) && client.SupportsAuth(sasl.Login):
		return client, client.Auth(sasl.NewLoginClient(user, password))
	}
	return client, client.Auth(sasl.NewPlainClient("", user, password))
}
