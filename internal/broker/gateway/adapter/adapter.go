// Package adapter serves an endpoint's routes from an upstream that does not speak HTTP: a mailbox,
// a mail server or an SSH host.
//
// [NewIMAP], [NewSMTP] and [NewSSH] each return an [Upstream], whose Prepare turns a request into a [Call].
//
// An adapter applies no rule, asks no approver and keeps no record: the gate does. It hands each text
// that it fetched to the gate's [Filter]. It does not confine what a remote shell does.
package adapter

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"
	"unicode/utf8"

	"wardgate/internal/api"
	"wardgate/internal/conffile"
)

// MaxRequest is the largest body of a request, in bytes.
const MaxRequest = 10 << 20

// Upstream is the server behind an endpoint. It is safe for concurrent use.
type Upstream interface {
	// Address is where requests go, as a URL without a path.
	Address() string
	// Unusable tells why no call can succeed under the endpoint's settings, or is nil.
	Unusable() error
	// Prepare checks a request, and contacts nobody. Errors are of type *api.Error.
	Prepare(Request) (*Call, error)
	// Close drops the idle connections. Calls that are under way finish.
	Close()
}

// Settings are what an endpoint gives to any adapter.
type Settings struct {
	URL        string // the endpoint's upstream
	Credential string
	Timeout    time.Duration
}

// Request is a request that the endpoint's rules have not denied.
type Request struct {
	Method string
	Path   string // decoded
	Query  url.Values
	Body   []byte
}

// Call is a request as its upstream will get it.
type Call struct {
	Summary string        // for the approver and the record, where the path does not tell what is done
	Content func() string // the body, for the approver; nil if there is none
	Sends   string        // the agent's text that leaves the broker, decoded
	// Mail means that other people will read Sends, so that a filter's finding in it needs approval.
	Mail bool
	// Asks is why the call needs approval even where a rule allows it.
	Asks    string
	Timeout time.Duration
	// Do makes the call. An error that the agent may be told is of type *api.Error.
	Do func(context.Context) (Reply, error)
}

// Reply gives the JSON response, for httpio.Encode. Each text from the upstream goes through the filter first.
type Reply func(Filter) any

// Filter is the endpoint's filter and the agent's screen. Each method returns its text with the findings replaced.
type Filter interface {
	// Text scans content, in which a finding may block the response or hold it for approval.
	Text(string) string
	// Label scans a name or a subject, in which a finding is only redacted. One mail cannot so block a listing.
	Label(string) string
}

func status(word string) Reply {
	return func(Filter) any { return map[string]string{"status": word} }
}

func noRoute(r Request, routes string) error {
	return api.NoSuch.Errorf("this endpoint has no route %s %.200q; it has %s", r.Method, r.Path, routes)
}

// failed is an upstream's failure. The agent is told message, and the log gets err.
func failed(err error, message string) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		message = "the broker does not trust the upstream's certificate"
	}
	return &api.Error{Cause: api.Upstream, Message: message, Err: err}
}

// readJSON decodes a request's body, whatever its content type.
func readJSON(body []byte, v any) error {
	if !utf8.Valid(body) {
		return api.Usage.Errorf("the body is not UTF-8")
	}
	err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), v)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return api.Usage.Errorf("%s must be of type %v, and is a JSON %s", wrong.Field, wrong.Type, wrong.Value)
	}
	if err != nil {
		return api.Usage.Errorf("the body must be a JSON object: %v", err)
	}
	return nil
}

// server is a mail server, and the way to reach it.
type server struct {
	host, port  string
	implicitTLS bool
	tls         *tls.Config
}

// protocol names a mail protocol, whose scheme with an s means TLS from the first byte.
type protocol struct{ scheme, port, tlsPort string }

var errNoUpstream = conffile.At(errors.New("is not set"), "upstream")

// parse never quotes text, which may hold a password. With no text, the server has no host.
func (p protocol) parse(text string, skipVerify bool) (server, error) {
	if text == "" {
		return server{}, nil
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != p.scheme && u.Scheme != p.scheme+"s" || u.Hostname() == "" || u.User != nil ||
		u.Path != "" && u.Path != "/" || u.RawQuery != "" {
		return server{}, conffile.At(fmt.Errorf("must be %ss://HOST[:PORT] or %[1]s://HOST[:PORT]", p.scheme), "upstream")
	}
	s := server{
		host:        u.Hostname(),
		port:        cmp.Or(u.Port(), p.port),
		implicitTLS: u.Scheme != p.scheme,
		tls:         &tls.Config{ServerName: u.Hostname(), InsecureSkipVerify: skipVerify},
	}
	if s.implicitTLS {
		s.port = cmp.Or(u.Port(), p.tlsPort)
	}
	return s, nil
}

func (p protocol) address(s server) string {
	scheme := p.scheme
	if s.implicitTLS {
		scheme += "s"
	}
	return scheme + "://" + net.JoinHostPort(s.host, s.port)
}

func (s server) dial(ctx context.Context) (net.Conn, error) {
	dial := new(net.Dialer).DialContext
	if s.implicitTLS {
		dial = (&tls.Dialer{Config: s.tls}).DialContext
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(s.host, s.port))
	if err != nil {
		return nil, failed(err, "the mail server could not be reached")
	}
	return conn, nil
}
