package egress

import (
	"context"
	"crypto/rand"
	"net"
	"slices"

	"wardgate/policy"
)

// Lease owns some of a line's processes. It is a [sandbox.Worker].
type Lease interface {
	// Holds reports whether one of them has the connection between these two ports of 127.0.0.1.
	Holds(from, to int) bool
	// Done is closed when they are ended.
	Done() <-chan struct{}
}

// Pass lets the programs of one line use the proxy. It lasts until it is closed and its last lease has ended.
type Pass struct {
	door   *door
	line   Line
	egress *policy.Egress
	secret string
	env    []string

	holders []*holder // replaced, and never changed in place
	closed  bool
}

type holder struct {
	Lease
	ctx context.Context
}

// NewPass returns a pass for one of the agent's lines. It must be closed.
func (p *Proxy) NewPass(agent string, egress *policy.Egress, line Line) (_ *Pass, err error) {
	pass := &Pass{line: line, egress: egress, secret: rand.Text()}
	if err := p.enter(agent, pass); err != nil {
		return nil, err
	}
	if pass.env, err = pass.variables(); err != nil {
		pass.Close()
		return nil, err
	}
	return pass, nil
}

// Admit lets the processes of a lease use the pass.
func (pass *Pass) Admit(lease Lease) {
	var added *holder
	var cancel context.CancelFunc
	pass.change(func() {
		if !slices.ContainsFunc(pass.holders, func(h *holder) bool { return h.Lease == lease }) {
			added = &holder{Lease: lease}
			added.ctx, cancel = context.WithCancel(context.Background())
			pass.holders = append([]*holder{added}, pass.holders...)
		}
	})
	if added == nil {
		return
	}
	go func() {
		<-lease.Done()
		cancel()
		pass.change(func() {
			pass.holders = slices.DeleteFunc(slices.Clone(pass.holders), func(h *holder) bool { return h == added })
		})
	}()
}

// Close says that the line has returned. What it has left running keeps the pass.
func (pass *Pass) Close() { pass.change(func() { pass.closed = true }) }

// change calls f under the lock, and then has the door know the pass only while it is of use.
func (pass *Pass) change(f func()) {
	d := pass.door
	d.proxy.mu.Lock()
	defer d.proxy.mu.Unlock()
	f()
	if !pass.closed || len(pass.holders) > 0 {
		d.passes[pass.secret] = pass
		return
	}
	delete(d.passes, pass.secret)
	if len(d.passes) == 0 {
		d.idle.Reset(idleTime)
	}
}

// holderOf returns the context of the lease that holds the other end of conn, or nil if none of the pass's does.
func (pass *Pass) holderOf(conn net.Conn) context.Context {
	from, isTCP := conn.RemoteAddr().(*net.TCPAddr)
	// Another process could use a holder's port on another address of the loopback.
	if !isTCP || !from.IP.Equal(net.IPv4(127, 0, 0, 1)) {
		return nil
	}
	pass.door.proxy.mu.Lock()
	holders := pass.holders
	pass.door.proxy.mu.Unlock()
	for _, h := range holders {
		if h.Holds(from.Port, conn.LocalAddr().(*net.TCPAddr).Port) {
			return h.ctx
		}
	}
	return nil
}
