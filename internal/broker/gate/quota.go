package gate

import (
	"context"
	"sync"

	"wardgate/internal/api"
)

// These limits are for one agent at one broker. They do not bound what all agents hold together.
const (
	// MaxOpen is how many requests an agent may have open: running, queued at a daemon, waiting for
	// an approver, or still being sent or answered. Each can hold memory and a spool.
	MaxOpen = 256
	// MaxLarge is how many large actions an agent may have in memory. More wait until one ends.
	MaxLarge = 8
	// largeSize is the length of a line, or of output that is held back or buffered, that makes an action large.
	largeSize = 128 << 10
)

// Open counts a request of the agent against MaxOpen, until release is called.
func (g *Gate) Open(agent string) (release func(), err error) {
	if taken, _ := g.open.take(agent); taken {
		return func() { g.open.release(agent) }, nil
	}
	refusal := api.RateLimited.Errorf("refused: you have %d requests open, which is the limit; "+
		"let some end, and send this one again", MaxOpen)
	refusal.RetryAfter = 1
	return nil, refusal
}

// waitIfLarge counts the action against MaxLarge once size passes largeSize, and waits while the agent
// is at that limit. It stays counted until the caller's request ends, since a buffered reply is sent
// only after the action has ended.
func (t *task) waitIfLarge(ctx context.Context, size int64) error {
	if t.large || size <= largeSize {
		return nil
	}
	large, agent := t.gate.large, t.caller.Agent
	if err := large.wait(ctx, agent); err != nil {
		return err
	}
	t.large = true
	context.AfterFunc(t.request, func() { large.release(agent) })
	return nil
}

// quota is a counting semaphore for each agent.
type quota struct {
	limit int

	mu       sync.Mutex
	held     map[string]int
	released chan struct{} // made when a take fails, and closed by the next release
}

func newQuota(limit int) *quota { return &quota{limit: limit, held: map[string]int{}} }

// take takes one, unless the agent is at its limit. Then retry is closed when it is worth trying again.
func (q *quota) take(agent string) (taken bool, retry <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.held[agent] < q.limit {
		q.held[agent]++
		return true, nil
	}
	if q.released == nil {
		q.released = make(chan struct{})
	}
	return false, q.released
}

// wait takes one as soon as the agent is below its limit, or returns why ctx ended.
func (q *quota) wait(ctx context.Context, agent string) error {
	for {
		taken, retry := q.take(agent)
		if taken {
			return nil
		}
		select {
		case <-retry:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (q *quota) release(agent string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.held[agent]--
	if q.held[agent] == 0 {
		delete(q.held, agent)
	}
	if q.released != nil {
		close(q.released)
		q.released = nil
	}
}
