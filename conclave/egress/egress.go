// Package egress is the daemon's side of the proxy, the one way out of an agent's private network.
//
// [Proxy.Admit] gives one program a [Pass]: variables that name the proxy, with a secret of its own. The proxy
// speaks HTTP, CONNECT and SOCKS5 on one port, finds the line by that secret, and asks the broker for each
// connection. It ends TLS only for a host that the broker's gateway serves.
//
// It decides nothing and dials nothing: the broker does both. It does not stop a program that has a pass
// from relaying for another while it runs.
package egress

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"wardgate/policy"
)

const (
	// MaxClients is how many connections to the proxy one agent may have. More wait to be accepted.
	MaxClients = 1024
	// greetingTimeout is how long a client may take to name its host.
	greetingTimeout = 30 * time.Second
	// drainTime is how long a connection may outlast its pass, to deliver what the program wrote last.
	drainTime = 5 * time.Second
	// acceptPause is the wait after a failure to accept, such as a lack of descriptors.
	acceptPause = 100 * time.Millisecond
)

// Conn is a connection that leaves from the broker. Read gives io.EOF only at a clean end.
type Conn interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// Line is the line, or the job, on whose behalf a program connects.
type Line interface {
	// Dial asks the broker for a connection, which ends with ctx. With gateway, the broker itself
	// answers on it, in plain HTTP. A refusal is an *api.Error.
	Dial(ctx context.Context, host policy.Host) (conn Conn, gateway bool, err error)
	// Warn writes to the line's stderr.
	Warn(text string)
}

// Proxy serves the listeners of all agents. It is safe for concurrent use.
type Proxy struct {
	files *files

	mu      sync.Mutex
	serving map[net.Listener]bool
	passes  map[string]*Pass // by secret
}

// New returns a proxy. It makes no file and no key before the first pass needs one.
func New(sandbox Sandbox) *Proxy {
	return &Proxy{files: newFiles(sandbox), serving: map[net.Listener]bool{}, passes: map[string]*Pass{}}
}

// Pass lets one program, and what it starts, use the proxy.
type Pass struct {
	proxy    *Proxy
	listener net.Listener
	line     Line
	secret   string
	ctx      context.Context // ends with the pass
	cancel   context.CancelFunc
}

// Admit returns a pass, which must be closed, for a program whose network holds listener.
// The proxy serves that listener until its owner closes it.
func (p *Proxy) Admit(listener net.Listener, line Line) *Pass {
	pass := &Pass{proxy: p, listener: listener, line: line, secret: rand.Text()}
	pass.ctx, pass.cancel = context.WithCancel(context.Background())
	p.mu.Lock()
	defer p.mu.Unlock()
	p.passes[pass.secret] = pass
	if !p.serving[listener] {
		p.serving[listener] = true
		go p.serve(listener)
	}
	return pass
}

// Close makes the secret worthless, and withdraws what still waits for an approver.
func (pass *Pass) Close() {
	pass.cancel()
	pass.proxy.mu.Lock()
	defer pass.proxy.mu.Unlock()
	delete(pass.proxy.passes, pass.secret)
}

// find returns nil unless secret is that of a live pass for this listener.
func (p *Proxy) find(listener net.Listener, secret string) *Pass {
	p.mu.Lock()
	defer p.mu.Unlock()
	if pass := p.passes[secret]; pass != nil && pass.listener == listener {
		return pass
	}
	return nil
}

func (p *Proxy) serve(listener net.Listener) {
	slots := make(chan struct{}, MaxClients)
	for {
		slots <- struct{}{}
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			break
		}
		if err != nil {
			<-slots
			time.Sleep(acceptPause)
			continue
		}
		go func() {
			defer func() { <-slots }()
			newClient(p, listener, conn).serve()
		}()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.serving, listener)
}
