package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"wardgate/internal/api"
	"wardgate/policy"
)

// tlsHandshake is the first byte of a TLS connection.
const tlsHandshake = 0x16

// client is one connection to the proxy.
type client struct {
	door *door
	conn net.Conn
	in   *bufio.Reader
	pass *Pass           // nil until it is admitted
	ctx  context.Context // ends with the lease whose process it is
}

func (c *client) serve() {
	defer c.conn.Close()
	_ = c.conn.SetDeadline(time.Now().Add(greetingTimeout)) // if the connection is gone, so says the read
	first, err := c.in.Peek(1)
	switch {
	case err != nil:
	case first[0] == socksVersion:
		c.serveSOCKS()
	default:
		c.serveHTTP()
	}
}

// admit reports whether the client is a process that was given a pass: that of the secret, unless it shows none.
func (c *client) admit(secret string) bool {
	if c.pass != nil {
		return secret == "" || c.pass.secret == secret
	}
	for _, pass := range c.door.candidates(secret) {
		if ctx := pass.holderOf(c.conn); ctx != nil {
			c.pass, c.ctx = pass, ctx
			return true
		}
	}
	return false
}

// upstream is a connection through the broker.
type upstream struct {
	Conn
	host    policy.Host
	gateway bool
	release func()
}

func (u *upstream) close() {
	u.release()
	u.Close()
}

// sentAll passes on the end of the client's side. To the gateway, as to any HTTP server, it means that
// the client has left, which withdraws a request for approval.
func (u *upstream) sentAll() {
	if u.gateway || u.CloseWrite() != nil {
		u.Close()
	}
}

// dial asks the broker for a connection to target, which is NAME:PORT. It tells the line's stderr of a failure.
func (c *client) dial(target string) (*upstream, error) {
	host, err := policy.ParseHost(target)
	if err != nil {
		err = fmt.Errorf("refused: %.300q: %w", target, err)
		c.pass.line.Warn(err.Error())
		return nil, err
	}
	_ = c.conn.SetDeadline(time.Time{}) // an approver may take long
	ctx, cancel := context.WithCancel(context.Background())
	var tunnels atomic.Bool
	unwatch := context.AfterFunc(c.ctx, func() {
		if tunnels.Load() {
			time.Sleep(drainTime)
		}
		cancel()
		c.conn.Close()
	})
	u := &upstream{host: host}
	u.release = func() {
		unwatch()
		cancel()
	}
	if u.Conn, u.gateway, err = c.pass.line.Dial(ctx, host); err != nil {
		if ctx.Err() == nil {
			c.warn(host, err)
		}
		u.release()
		return nil, err
	}
	tunnels.Store(!u.gateway)
	return u, nil
}

// warn tells the line's stderr why a connection failed, and always which.
func (c *client) warn(host policy.Host, err error) {
	text := err.Error()
	if !strings.Contains(text, host.Name) {
		text = host.String() + ": " + text
	}
	c.pass.line.Warn(text)
}

// tunnel carries bytes both ways, once the client has been told that it is connected.
func (c *client) tunnel(u *upstream) {
	defer u.close()
	var from io.Reader = c.in
	to := c.conn
	if u.gateway {
		first, err := c.in.Peek(1)
		if err != nil {
			return
		}
		if first[0] == tlsHandshake {
			secure, err := c.endTLS(u.host)
			if err != nil {
				return
			}
			from, to = secure, secure
		}
	}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		if _, err := io.Copy(u.Conn, from); err != nil {
			u.Close()
		} else {
			u.sentAll()
		}
	}()
	_, err := io.Copy(struct{ io.Writer }{to}, u.Conn)
	c.ended(u, to, err)
	<-sent
}

// ended passes on the end of the host's side. One that is not clean resets the connection, so that
// a download which was cut short cannot look whole.
func (c *client) ended(u *upstream, to net.Conn, err error) {
	if half, ok := to.(interface{ CloseWrite() error }); ok && err == nil {
		_ = half.CloseWrite() // the client has left
		return
	}
	if _, told := errors.AsType[*api.Error](err); told && isRefusal(err) {
		c.warn(u.host, err)
	}
	if tcp, ok := c.conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // it is closed either way
	}
	c.conn.Close()
}

// endTLS answers the client's handshake as host.
func (c *client) endTLS(host policy.Host) (*tls.Conn, error) {
	secure := tls.Server(bufferedConn{c.conn, c.in}, &tls.Config{
		NextProtos:             []string{"http/1.1"},
		SessionTicketsDisabled: true,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			if err := host.CheckTLSName(hello.ServerName); err != nil {
				c.pass.line.Warn("refused: " + err.Error())
				return nil, err
			}
			authority, err := c.door.proxy.files.authority()
			if err != nil {
				return nil, err
			}
			return authority.certificate(host.Name, time.Now())
		},
	})
	ctx, cancel := context.WithTimeout(c.ctx, greetingTimeout)
	defer cancel()
	return secure, secure.HandshakeContext(ctx)
}

// bufferedConn reads what has been peeked at, and then the connection.
type bufferedConn struct {
	net.Conn
	in io.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.in.Read(p) }
