package conclave

import (
	"context"
	"sync"
	"time"
)

// clock is an action's timeout, which stands still while the action waits for a person.
type clock struct {
	mu    sync.Mutex
	timer *time.Timer
	left  time.Duration // as of since
	since time.Time
	runs  bool
	ended bool
}

// withPausableTimeout is like [context.WithTimeout], but only the context's cause is DeadlineExceeded.
func withPausableTimeout(parent context.Context, timeout time.Duration) (context.Context, *clock, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	c := &clock{left: timeout, since: time.Now(), runs: true}
	c.timer = time.AfterFunc(timeout, func() { cancel(context.DeadlineExceeded) })
	return ctx, c, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.ended = true
		c.timer.Stop()
		cancel(nil)
	}
}

func (c *clock) pause() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.runs {
		c.timer.Stop()
		c.left -= time.Since(c.since)
		c.runs = false
	}
}

// restart gives the action that much time from now on.
func (c *clock) restart(timeout time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.left, c.since = timeout, time.Now()
	if c.runs && !c.ended {
		c.timer.Reset(timeout)
	}
}

func (c *clock) resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.runs && !c.ended {
		c.since, c.runs = time.Now(), true
		c.timer.Reset(c.left)
	}
}
