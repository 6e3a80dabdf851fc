package egress

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"

	"wardgate/internal/api"
	"wardgate/internal/wire"
)

func (c *client) serveHTTP() {
	f := &forwarder{client: c}
	defer f.finish()
	for {
		req, err := wire.ReadHTTP(&c.in)
		switch {
		case errors.Is(err, wire.ErrBadHTTP):
			f.drop()
			c.refuse(http.StatusBadRequest, err.Error())
			return
		case err != nil:
			return
		case !c.admit(password(req.Header.Get("Proxy-Authorization"))):
			f.drop()
			c.refuse(http.StatusProxyAuthRequired,
				"the proxy serves only a command that was given it, at the address in its own HTTPS_PROXY")
			return
		case req.Method == http.MethodConnect:
			f.drop()
			c.connect(req.RequestURI)
			return
		case !f.forward(req):
			return
		}
	}
}

// password returns that of a Basic authorization.
func password(authorization string) string {
	_, encoded, _ := strings.Cut(authorization, " ")
	decoded, _ := base64.StdEncoding.DecodeString(encoded) // what is not base64 matches no pass
	_, secret, _ := strings.Cut(string(decoded), ":")
	return secret
}

func (c *client) refuse(status int, message string) {
	header := http.Header{}
	if status == http.StatusProxyAuthRequired {
		header.Set("Proxy-Authenticate", `Basic realm="wardgate"`)
	}
	_ = wire.WriteRefusal(c.conn, status, header, message) // the client has left
}

// isRefusal tells a host that may not be reached from one that could not be.
func isRefusal(err error) bool {
	known, ok := errors.AsType[*api.Error](err)
	return !ok || known.Cause != api.Upstream && known.Cause != api.Unavailable
}

func (c *client) dialFailed(err error) {
	if isRefusal(err) {
		c.refuse(http.StatusForbidden, err.Error())
	} else {
		c.refuse(http.StatusBadGateway, err.Error())
	}
}

func (c *client) connect(target string) {
	u, err := c.dial(target)
	if err != nil {
		c.dialFailed(err)
		return
	}
	c.send([]byte("HTTP/1.1 200 Connection established\r\n\r\n")...)
	c.tunnel(u)
}

// forwarder passes plain requests on, and their responses back as they come. It keeps a connection for as long
// as the requests name one host; a client that names another has read the last response.
type forwarder struct {
	*client
	upstream *upstream // nil before the first request
	target   string
	dropped  atomic.Bool   // the end of upstream is not the client's concern
	received chan struct{} // closed once upstream has ended
}

// forward sends one request, and reports whether another may follow.
func (f *forwarder) forward(req *wire.HTTPRequest) bool {
	if req.URL.Scheme != "http" {
		f.drop()
		f.refuse(http.StatusBadRequest, fmt.Sprintf("the proxy takes an http:// URL, or CONNECT; got %.200q", req.RequestURI))
		return false
	}
	if target := net.JoinHostPort(req.URL.Hostname(), cmp.Or(req.URL.Port(), "80")); target != f.target {
		f.drop()
		u, err := f.dial(target)
		if err != nil {
			f.dialFailed(err)
			return false
		}
		f.start(u, target)
	}
	if err := req.Forward(f.upstream.Conn); err != nil {
		return false
	}
	if req.Header.Get("Upgrade") == "" {
		return true
	}
	_, _ = io.Copy(f.upstream.Conn, f.in) // whatever ends it, finish ends the connection
	return false
}

func (f *forwarder) start(u *upstream, target string) {
	f.upstream, f.target = u, target
	f.received = make(chan struct{})
	f.dropped.Store(false)
	go func() {
		defer close(f.received)
		_, err := io.Copy(struct{ io.Writer }{f.conn}, u.Conn)
		if !f.dropped.Load() {
			f.ended(u, f.conn, err)
		}
	}()
}

// drop ends the connection to the last host, and leaves the client's open.
func (f *forwarder) drop() {
	if f.upstream != nil {
		f.dropped.Store(true)
		f.upstream.close()
		<-f.received
		f.upstream, f.target = nil, ""
	}
}

// finish lets the last response arrive.
func (f *forwarder) finish() {
	if f.upstream != nil {
		f.upstream.sentAll()
		<-f.received
		f.upstream.close()
	}
}
