// Package egress is the daemon's side of the proxy, the one way out of an agent's private network.
//
// [Proxy.NewPass] gives a line a [Pass]: variables that name the proxy, with a secret of the line's own. The proxy
// speaks HTTP, CONNECT and SOCKS5 on one port. A client belongs to the line under one of whose leases the kernel
// shows its socket; the secret spares a search of all lines. The proxy asks the broker for each connection, and
// ends TLS only for a host that the broker's gateway serves.
//
// It decides nothing and dials nothing: the broker does both. It does not stop a program that has the proxy
// from relaying for another of the same agent.
package egress

import (
	"bufio"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"wardgate/policy"
)

const (
	// MaxClients is how many connections to the proxy one agent may have. More wait to be accepted.
	MaxClients = 1024
	// greetingTimeout is how long a client may take to name its host.
	greetingTimeout = 30 * time.Second
	// drainTime is how long a connection may outlast its lease, to deliver what the program wrote last.
	drainTime = 5 * time.Second
	// idleTime is how long an agent's listener stays after its last pass.
	idleTime = time.Minute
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

// Proxy serves all agents. It is safe for concurrent use.
type Proxy struct {
	files *files

	mu    sync.Mutex       // also guards the doors and the passes
	doors map[string]*door // by agent
}

// New returns a proxy. It makes no file and no key before the first pass needs one.
func New(sandbox Sandbox) *Proxy { return &Proxy{files: newFiles(sandbox), doors: map[string]*door{}} }

// door is the proxy's listener in one agent's network.
type door struct {
	proxy    *Proxy
	agent    string
	listener net.Listener
	passes   map[string]*Pass // by secret
	idle     *time.Timer
}

// enter adds a pass to the agent's door, which it opens if it must.
func (p *Proxy) enter(agent string, pass *Pass) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.doors[agent] == nil {
		p.mu.Unlock() // the agent's machine may have to start
		listener, err := p.files.Listen(agent, 0)
		p.mu.Lock()
		if err != nil {
			return err
		}
		p.open(agent, listener)
	}
	pass.door = p.doors[agent]
	pass.door.passes[pass.secret] = pass
	return nil
}

// open is called under the lock.
func (p *Proxy) open(agent string, listener net.Listener) {
	if p.doors[agent] != nil {
		listener.Close()
		return
	}
	d := &door{proxy: p, agent: agent, listener: listener, passes: map[string]*Pass{}}
	d.idle = time.AfterFunc(idleTime, func() { d.close(false) })
	p.doors[agent] = d
	go d.serve()
}

// close closes the door if it has no pass, or if its listener is lost.
func (d *door) close(lost bool) {
	d.proxy.mu.Lock()
	over := (lost || len(d.passes) == 0) && d.proxy.doors[d.agent] == d
	if over {
		delete(d.proxy.doors, d.agent)
		d.idle.Stop()
	}
	d.proxy.mu.Unlock()
	if over {
		d.listener.Close()
	}
}

// candidates lists the live pass of that secret or, for a program that cannot send a password, all.
func (d *door) candidates(secret string) []*Pass {
	d.proxy.mu.Lock()
	defer d.proxy.mu.Unlock()
	if secret == "" {
		return slices.Collect(maps.Values(d.passes))
	}
	if pass := d.passes[secret]; pass != nil {
		return []*Pass{pass}
	}
	return nil
}

func (d *door) serve() {
	slots := make(chan struct{}, MaxClients)
	for {
		slots <- struct{}{}
		conn, err := d.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			d.close(true)
			return
		}
		if err != nil {
			<-slots
			time.Sleep(acceptPause)
			continue
		}
		go func() {
			defer func() { <-slots }()
			c := &client{door: d, conn: conn, in: bufio.NewReader(conn)}
			c.serve()
		}()
	}
}
