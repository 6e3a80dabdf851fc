// Package budget shares a bounded resource, such as memory, disk or a daemon's slots, among agents.
// A [Pool] has a total and a share for each agent, and a [Hold] is what one request has of it.
// It only counts: it is for the caller to take before it uses, and to give back.
package budget

import (
	"context"
	"slices"
	"sync"
)

// Pool is a weighted semaphore with a share for each agent. An agent that holds more than is still
// free gets no more, so that a few agents together leave room for the next.
type Pool struct {
	total, share int64

	mu      sync.Mutex
	used    int64
	held    map[string]int64
	waiters []*waiter // oldest first
}

type waiter struct {
	agent   string
	n       int64
	granted chan struct{}
}

// NewPool returns a Pool of that total, of which one agent may hold share.
func NewPool(total, share int64) *Pool {
	return &Pool{total: total, share: share, held: map[string]int64{}}
}

// Used is how much all agents hold.
func (p *Pool) Used() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used
}

// take takes n if that fits. The caller holds the lock.
func (p *Pool) take(agent string, n int64) bool {
	held := p.held[agent]
	if held+n > p.share || held > p.total-p.used-n {
		return false
	}
	p.held[agent] += n
	p.used += n
	return true
}

// give returns n to the pool, and passes it on to those who wait.
func (p *Pool) give(agent string, n int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.used -= n
	p.held[agent] -= n
	if p.held[agent] == 0 {
		delete(p.held, agent)
	}
	p.waiters = slices.DeleteFunc(p.waiters, func(w *waiter) bool {
		taken := p.take(w.agent, w.n)
		if taken {
			close(w.granted)
		}
		return taken
	})
}

// enqueue takes n and returns nil, or else returns the waiter for it.
func (p *Pool) enqueue(agent string, n int64) *waiter {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.take(agent, n) {
		return nil
	}
	w := &waiter{agent: agent, n: n, granted: make(chan struct{})}
	p.waiters = append(p.waiters, w)
	return w
}

// dequeue reports false if w has been granted meanwhile.
func (p *Pool) dequeue(w *waiter) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.Index(p.waiters, w)
	if i >= 0 {
		p.waiters = slices.Delete(p.waiters, i, i+1)
	}
	return i >= 0
}

// Hold is what one request of an agent has of a Pool. One goroutine at a time may use it.
type Hold struct {
	pool  *Pool
	agent string
	n     int64
}

// Hold returns an empty Hold for the agent.
func (p *Pool) Hold(agent string) Hold { return Hold{pool: p, agent: agent} }

// Size is how much is held.
func (h *Hold) Size() int64 { return h.n }

// Try makes the hold n, if that needs no wait. It can always shrink.
func (h *Hold) Try(n int64) bool {
	if n < h.n {
		h.pool.give(h.agent, h.n-n)
	} else if n > h.n {
		h.pool.mu.Lock()
		defer h.pool.mu.Unlock()
		if !h.pool.take(h.agent, n-h.n) {
			return false
		}
	}
	h.n = n
	return true
}

// Wait makes the hold n, or the agent's whole share if n is more. It holds nothing while it waits, so
// that two holds cannot wait for each other. Its error is the cause of ctx.
func (h *Hold) Wait(ctx context.Context, n int64) error {
	n = min(n, h.pool.share)
	if h.Try(n) {
		return nil
	}
	h.Release()
	if w := h.pool.enqueue(h.agent, n); w != nil {
		select {
		case <-w.granted:
		case <-ctx.Done():
			if h.pool.dequeue(w) {
				return context.Cause(ctx)
			}
		}
	}
	h.n = n
	return nil
}

// Release gives all of the hold back.
func (h *Hold) Release() { h.Try(0) }
