package adapter

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/emersion/go-imap/v2/imapclient"

	"wardgate/internal/api"
	"wardgate/internal/conffile"
)

// IMAPSpec is an endpoint's `imap` block.
type IMAPSpec struct {
	TLS                *bool `yaml:"tls" json:"tls,omitempty" doc:"TLS from the first byte, or none. Default: as the upstream's scheme says."`
	InsecureSkipVerify bool  `yaml:"insecure_skip_verify" json:"insecure_skip_verify,omitempty" doc:"Do not check the server's certificate."`
	MaxConns           int   `yaml:"max_conns" json:"max_conns,omitempty" doc:"Connections to the server; more requests wait. Default 5."`
	IdleTimeoutSecs    int   `yaml:"idle_timeout_secs" json:"idle_timeout_secs,omitempty" doc:"Seconds for which an unused connection is kept. Default 300."`
}

var imapProtocol = protocol{scheme: "imap", port: "143", tlsPort: "993"}

const imapRoutes = "GET /folders, /folders/FOLDER and /folders/FOLDER/messages/UID, " +
	"and below a message POST /mark-read and /move?to=FOLDER"

type mailbox struct {
	*pool[*imapConn]
	Settings
	server server
}

// NewIMAP returns the upstream of an endpoint that reads mail.
func NewIMAP(settings Settings, spec IMAPSpec) (Upstream, error) {
	server, err := imapProtocol.parse(settings.URL, spec.InsecureSkipVerify)
	if err := cmp.Or(err,
		conffile.At(conffile.NotNegative(int64(spec.MaxConns)), "imap", "max_conns"),
		conffile.At(conffile.NotNegative(int64(spec.IdleTimeoutSecs)), "imap", "idle_timeout_secs"),
	); err != nil {
		return nil, err
	}
	if spec.TLS != nil {
		server.implicitTLS = *spec.TLS
	}
	m := &mailbox{Settings: settings, server: server}
	idle := cmp.Or(time.Duration(spec.IdleTimeoutSecs)*time.Second, defaultIdle)
	m.pool = newPool(cmp.Or(spec.MaxConns, defaultConns), idle, m.signIn)
	return m, nil
}

func (m *mailbox) Address() string { return imapProtocol.address(m.server) }

func (m *mailbox) Unusable() error {
	if m.server.host == "" {
		return errNoUpstream
	}
	if !strings.Contains(m.Credential, ":") {
		return conffile.At(errors.New("its value is not user:password"), "auth", "credential_env")
	}
	return nil
}

func (m *mailbox) signIn(ctx context.Context) (*imapConn, error) {
	conn, err := m.server.dial(ctx)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	client := imapclient.New(conn, &imapclient.Options{WordDecoder: wordDecoder})
	user, password, _ := strings.Cut(m.Credential, ":")
	if err = client.WaitGreeting(); err == nil {
		err = client.Login(user, password).Wait()
	}
	if err != nil {
		client.Close()
		return nil, failed(err, "the broker could not sign in to the mail server")
	}
	return &imapConn{Client: client}, nil
}

// imapCall is what one route does on a connection.
type imapCall func(*imapConn) (Reply, error)

func (m *mailbox) Prepare(r Request) (*Call, error) {
	call, err := routeIMAP(r)
	if err != nil {
		return nil, err
	}
	do := func(ctx context.Context) (Reply, error) {
		return m.use(ctx, func(client *imapConn) (Reply, error) {
			defer context.AfterFunc(ctx, func() { client.Close() })()
			client.room = roomOf(ctx)
			return call(client)
		})
	}
	return &Call{Timeout: m.Timeout, Do: do}, nil
}

// splitFolder cuts /folders/FOLDER/messages/... into the folder and the segments from "messages" on.
func splitFolder(path string) (folder string, rest []string) {
	below, ok := strings.CutPrefix(strings.TrimSuffix(path, "/"), "/folders/")
	if !ok {
		return "", nil
	}
	segments := strings.Split(below, "/")
	end := len(segments)
	if i := slices.Index(segments[1:], "messages"); i >= 0 {
		end = i + 1
	}
	return strings.Join(segments[:end], "/"), segments[end:]
}

// MovedPath gives the decoded path of a request to move a message as if the message were in the folder
// that it goes to, so that rules can keep it out of there. For any other request it gives nil.
func MovedPath(path string, query url.Values) []string {
	_, rest := splitFolder(path)
	if len(rest) != 3 || rest[2] != "move" {
		return nil
	}
	return []string{"/folders/" + query.Get("to") + "/" + strings.Join(rest, "/")}
}

func routeIMAP(r Request) (imapCall, error) {
	folder, rest := splitFolder(r.Path)
	get := r.Method == http.MethodGet
	switch {
	case get && strings.TrimSuffix(r.Path, "/") == "/folders":
		return listFolders, nil
	case get && folder != "" && len(rest) == 0:
		l, err := parseListing(r.Query)
		return inFolder(folder, true, l.run), err
	case len(rest) < 2:
		return nil, noRoute(r, imapRoutes)
	}
	number, err := strconv.ParseUint(rest[1], 10, 32)
	// Rules name a message by its path, so that has one spelling.
	if err != nil || rest[1][0] == '0' {
		return nil, api.Usage.Errorf("a message's UID is a number from 1 to 4294967295, found %.40q", rest[1])
	}
	uid := messageID(number)
	switch r.Method + " " + strings.Join(rest[2:], "/") {
	case "GET ":
		return inFolder(folder, true, uid.read), nil
	case "POST mark-read":
		return inFolder(folder, false, uid.markRead), nil
	case "POST move":
		to := r.Query.Get("to")
		if len(r.Query["to"]) != 1 || to == "" || !utf8.ValidString(to) || strings.ContainsFunc(to, unicode.IsControl) {
			return nil, api.Usage.Errorf("name one folder to move the message to, as in ?to=Archive")
		}
		return inFolder(folder, false, func(c *imapConn) (Reply, error) { return uid.move(c, to) }), nil
	}
	return nil, noRoute(r, imapRoutes)
}

// inFolder selects a folder, and then makes the call.
func inFolder(folder string, readOnly bool, call imapCall) imapCall {
	return func(c *imapConn) (Reply, error) {
		if err := c.open(folder, readOnly); err != nil {
			return nil, err
		}
		return call(c)
	}
}

func listFolders(c *imapConn) (Reply, error) {
	found, err := c.List("", "*", nil).Collect()
	if err != nil {
		return nil, readFailure(err)
	}
	type folder struct {
		Name      string `json:"name"`
		Delimiter string `json:"delimiter"`
	}
	return func(filter Filter) any {
		folders := make([]folder, len(found))
		for i, data := range found {
			folders[i].Name = filter.Label(data.Mailbox)
			if data.Delim != 0 {
				folders[i].Delimiter = string(data.Delim)
			}
		}
		return folders
	}, nil
}
