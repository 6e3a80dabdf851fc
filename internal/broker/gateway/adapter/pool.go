package adapter

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"wardgate/internal/api"
)

const (
	defaultConns = 5
	defaultIdle  = 5 * time.Minute
)

// pool lends signed-in connections, each to one call at a time.
type pool[Conn io.Closer] struct {
	dial    func(context.Context) (Conn, error)
	slots   chan struct{} // holds a value for each connection that is lent
	maxIdle time.Duration

	mu     sync.Mutex
	idle   []*idleConn[Conn] // the latest last
	closed bool
}

type idleConn[Conn io.Closer] struct {
	conn   Conn
	expiry *time.Timer
}

// droppedError says that a connection failed before the call had changed anything.
type droppedError struct{ error }

func newPool[Conn io.Closer](size int, maxIdle time.Duration, dial func(context.Context) (Conn, error)) *pool[Conn] {
	return &pool[Conn]{dial: dial, slots: make(chan struct{}, size), maxIdle: maxIdle}
}

// use waits for a connection and lends it to call, which must return soon after ctx ends. If an idle
// connection turns out to have been dropped, call runs again on another.
func (p *pool[Conn]) use(ctx context.Context, call func(Conn) (Reply, error)) (Reply, error) {
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for {
		conn, reused := p.take()
		if !reused {
			var err error
			if conn, err = p.dial(ctx); err != nil {
				return nil, err
			}
		}
		reply, err := call(conn)
		// An error with no cause behind it is the server's own answer, which leaves the connection sound.
		answer, answered := errors.AsType[*api.Error](err)
		if ctx.Err() == nil && (err == nil || answered && answer.Err == nil) {
			p.put(conn)
			return reply, err
		}
		conn.Close()
		dropped, harmless := errors.AsType[droppedError](err)
		if !harmless {
			return reply, err
		}
		if !reused || ctx.Err() != nil {
			return nil, failed(dropped.error, "the connection to the upstream broke, and nothing was changed")
		}
	}
}

func (p *pool[Conn]) take() (conn Conn, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return conn, false
	}
	last := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	last.expiry.Stop()
	return last.conn, true
}

func (p *pool[Conn]) put(conn Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	wait := p.maxIdle
	if p.closed {
		wait = 0
	}
	entry := &idleConn[Conn]{conn: conn}
	entry.expiry = time.AfterFunc(wait, func() { p.expire(entry) })
	p.idle = append(p.idle, entry)
}

// expire closes a connection, unless a call has taken it meanwhile.
func (p *pool[Conn]) expire(entry *idleConn[Conn]) {
	p.mu.Lock()
	i := slices.Index(p.idle, entry)
	if i >= 0 {
		p.idle = slices.Delete(p.idle, i, i+1)
	}
	p.mu.Unlock()
	if i >= 0 {
		entry.conn.Close()
	}
}

// Close drops the idle connections, and each lent one when it comes back.
func (p *pool[Conn]) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, entry := range p.idle {
		entry.expiry.Reset(0)
	}
}
