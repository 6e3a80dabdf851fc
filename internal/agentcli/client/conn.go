package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/term"
)

const (
	dialTimeout = 5 * time.Second
	// maxSilence is how long a broker may send nothing before it counts as gone.
	maxSilence = 3 * api.PingInterval
	// maxSilenceUnpinged applies to a HEAD request and to the upload of input, whose responses carry no pings.
	maxSilenceUnpinged = 24 * time.Hour
	maxErrorText       = 1 << 10
)

// exchange sends one request on a new connection; closing the response's body closes it.
// There is no pool and no retry, so an api.Unavailable error means that nothing was sent.
func (c *Client) exchange(server *url.URL, req *http.Request, silence time.Duration) (*http.Response, error) {
	conn, err := c.connect(req.Context(), server)
	if err != nil {
		return nil, err
	}
	return c.exchangeOn(conn, server, req, silence)
}

func (c *Client) connect(ctx context.Context, server *url.URL) (net.Conn, error) {
	conn, err := c.dial(ctx, server)
	if err != nil {
		return nil, api.Unavailable.Errorf("did not start: cannot reach the broker at %s: %v; try again later, "+
			"or tell the operator", server, err)
	}
	return conn, nil
}

// exchangeOn sends one request on conn. The response's body is a *responseBody.
func (c *Client) exchangeOn(
	conn net.Conn, server *url.URL, req *http.Request, silence time.Duration,
) (*http.Response, error) {
	stop := context.AfterFunc(req.Context(), func() { conn.Close() })
	req.URL.Scheme = server.Scheme
	req.URL.Host = server.Host
	req.Host = server.Host
	req.Header.Set("Authorization", "Bearer "+c.key)

	writeErr := req.Write(conn)
	// A broker that refuses a large body answers before it is all sent. If it is the body that
	// failed, no answer comes.
	source := &deadlineConn{Conn: conn, silence: silence}
	if writeErr != nil {
		source.silence = time.Second
	}
	resp, err := http.ReadResponse(bufio.NewReader(source), req)
	if err != nil {
		stop()
		conn.Close()
		return nil, cmp.Or(req.Context().Err(), writeErr, err)
	}
	resp.Body = &responseBody{Reader: resp.Body, conn: conn, stop: stop}
	return resp, nil
}

// responseBody closes its connection with it, unless that has been released.
type responseBody struct {
	io.Reader
	conn net.Conn
	stop func() bool // keeps the end of the request's context from closing conn
}

func (b *responseBody) Close() error {
	if b.conn == nil {
		return nil
	}
	return b.conn.Close()
}

// release gives the connection to idle, if the body has been read to its end.
func (b *responseBody) release(idle *Idle, server *url.URL) {
	if n, err := b.Read(make([]byte, 1)); n == 0 && errors.Is(err, io.EOF) && b.stop() {
		idle.put(server, b.conn)
		b.conn = nil
	}
}

// deadlineConn fails a read that gets nothing for too long.
type deadlineConn struct {
	net.Conn
	silence time.Duration
}

func (c *deadlineConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.silence)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c *Client) dial(ctx context.Context, server *url.URL) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: dialTimeout, KeepAlive: -1}
	if server.Scheme == "http" {
		return dialer.DialContext(ctx, "tcp", net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "80")))
	}
	dialTLS := func(roots *x509.CertPool) (net.Conn, error) {
		roots.AppendCertsFromPEM(c.ca)
		secure := tls.Dialer{NetDialer: dialer, Config: &tls.Config{RootCAs: roots}}
		return secure.DialContext(ctx, "tcp", net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "443")))
	}
	// Loading the system's roots takes longer than a whole command, so ca_file is tried alone first.
	if c.ca != nil {
		if conn, err := dialTLS(x509.NewCertPool()); !errors.As(err, &x509.UnknownAuthorityError{}) {
			return conn, err
		}
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	return dialTLS(roots)
}

// send makes the exchange with the first broker that can be reached.
func (c *Client) send(req *http.Request) (resp *http.Response, err error) {
	silence := maxSilence
	if req.Method == http.MethodHead {
		silence = maxSilenceUnpinged
	}
	for _, server := range c.servers {
		resp, err = c.exchange(server, req, silence)
		if _, unsent := errors.AsType[*api.Error](err); !unsent {
			break
		}
	}
	return resp, err
}

// Fetch makes a request that is no action, and returns the body of a successful response.
func (c *Client) Fetch(method, path string, body io.Reader) ([]byte, error) {
	req, err := http.NewRequest(method, path, body)
	if err != nil {
		return nil, err
	}
	resp, err := c.send(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, unexpected(resp)
	}
	return io.ReadAll(resp.Body)
}

// unexpected describes a response that is not the one asked for.
func unexpected(resp *http.Response) *api.Error {
	if resp.StatusCode == http.StatusUnauthorized {
		return api.Failed.Errorf("did not start: the broker does not accept this agent's key; " +
			"ask the operator for a valid one")
	}
	text, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorText))
	detail := resp.Status + ": " + term.Line(strings.TrimSpace(string(text)))
	if cause := api.Cause(resp.Header.Get(api.CauseHeader)); cause == api.Unavailable || cause == api.RateLimited {
		return cause.Errorf("%s", bytes.TrimSpace(text))
	}
	if resp.StatusCode == http.StatusBadRequest {
		return api.Usage.Errorf("%s", detail)
	}
	if resp.StatusCode >= http.StatusInternalServerError {
		// A proxy in front of the broker says this whether or not the request got through.
		return api.Unknown.Errorf("outcome unknown: the broker's address answered %s", detail)
	}
	return api.Failed.Errorf("did not start: the broker's address answered %s", detail)
}
