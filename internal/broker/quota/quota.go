// Package quota counts how many of something each agent holds, up to a limit: see [New].
// It counts within one broker, and does not bound what all the agents hold together.
package quota

import (
	"context"
	"sync"
)

// Quota is safe for concurrent use.
type Quota struct {
	limit int

	mu       sync.Mutex
	held     map[string]int
	released chan struct{} // made when a Try fails, and closed by the next Release
}

// New returns a Quota of which each agent may hold limit.
func New(limit int) *Quota { return &Quota{limit: limit, held: map[string]int{}} }

// Try takes one, unless the agent is at its limit.
func (q *Quota) Try(agent string) bool { return q.take(agent) == nil }

// Wait takes one as soon as the agent is below its limit, or returns why ctx ended.
func (q *Quota) Wait(ctx context.Context, agent string) error {
	for released := q.take(agent); released != nil; released = q.take(agent) {
		select {
		case <-released:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// take returns nil if it took one, and else what tells when to try again.
func (q *Quota) take(agent string) <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.held[agent] < q.limit {
		q.held[agent]++
		return nil
	}
	if q.released == nil {
		q.released = make(chan struct{})
	}
	return q.released
}

// Release gives one back.
func (q *Quota) Release(agent string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.held[agent]--; q.held[agent] == 0 {
		delete(q.held, agent)
	}
	if q.released != nil {
		close(q.released)
		q.released = nil
	}
}
