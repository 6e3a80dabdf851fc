package fake

import (
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"strings"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

// Mail is a message that an SMTP server took.
type Mail struct {
	From   string
	To     []string
	Source string
}

// SMTP is a mail server on loopback, which wants TLS and a login. It knows no user named nobody,
// and hangs up once it has taken a message for a user named hangup.
type SMTP struct {
	*smtp.Server
	StartTLSAddr, TLSAddr string
}

// NewSMTP starts a server that admits login, which is user:password, and passes each message to take.
func NewSMTP(certFile, keyFile, login string, take func(Mail)) (*SMTP, error) {
	certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, err
	}
	server := smtp.NewServer(smtp.BackendFunc(func(conn *smtp.Conn) (smtp.Session, error) {
		return &smtpSession{conn: conn, login: login, take: take}, nil
	}))
	server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.ErrorLog = log.New(io.Discard, "", 0)
	plain, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	secure, err := tls.Listen("tcp", "127.0.0.1:0", server.TLSConfig)
	if err != nil {
		return nil, errors.Join(err, plain.Close())
	}
	for _, listener := range []net.Listener{plain, secure} {
		go func() { _ = server.Serve(listener) }() // until Close
	}
	return &SMTP{Server: server, StartTLSAddr: plain.Addr().String(), TLSAddr: secure.Addr().String()}, nil
}

type smtpSession struct {
	conn     *smtp.Conn
	login    string
	take     func(Mail)
	signedIn bool
	mail     Mail
}

func (s *smtpSession) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *smtpSession) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		s.signedIn = user+":"+password == s.login
		if !s.signedIn {
			return smtp.ErrAuthFailed
		}
		return nil
	}), nil
}

func (s *smtpSession) Mail(from string, _ *smtp.MailOptions) error {
	if !s.signedIn {
		return smtp.ErrAuthRequired
	}
	s.mail.From = from
	return nil
}

func (s *smtpSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	if strings.HasPrefix(to, "nobody@") {
		return &smtp.SMTPError{Code: 550, Message: "no such user"}
	}
	s.mail.To = append(s.mail.To, to)
	return nil
}

func (s *smtpSession) Data(r io.Reader) error {
	source, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	s.mail.Source = string(source)
	s.take(s.mail)
	if strings.HasPrefix(s.mail.To[0], "hangup@") {
		return s.conn.Conn().Close()
	}
	return nil
}

func (s *smtpSession) Reset() { s.mail = Mail{} }

func (s *smtpSession) Logout() error { return nil }
