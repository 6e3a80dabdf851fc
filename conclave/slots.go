package conclave

import (
	"context"
	"fmt"
	"sync"
	"time"

	"wardgate/internal/api/budget"
	"wardgate/internal/wire"
)

const (
	// MaxRunning is how many actions of one agent a daemon runs at once, for all its brokers, and MaxAllRunning
	// how many of all agents. More wait their turn.
	MaxRunning    = 64
	MaxAllRunning = 256
	// quietWait is how long an action waits for a slot before its caller is told.
	quietWait = 500 * time.Millisecond

	noSlot = "the conclave runs at most %d commands of an agent at once, and %d in all"
)

// slot is an action's place among those that run.
type slot struct {
	mu   sync.Mutex // a line that becomes a job releases it from another goroutine
	hold budget.Hold
}

// takeSlot reports false if ctx ends before the action's turn has come.
func (a *action) takeSlot(ctx context.Context) bool {
	a.slot.mu.Lock()
	defer a.slot.mu.Unlock()
	arrived := time.Now()
	a.slot.hold = a.slots.Hold(a.start.Agent)
	if !a.slot.hold.Try(1) && !a.awaitSlot(ctx) {
		return false
	}
	a.span("wait", arrived, time.Since(arrived))
	return true
}

func (a *action) awaitSlot(ctx context.Context) bool {
	quiet, cancel := context.WithTimeout(ctx, quietWait)
	defer cancel()
	if a.slot.hold.Wait(quiet, 1) == nil {
		return true
	}
	if ctx.Err() != nil {
		return false
	}
	notice := fmt.Sprintf("wardgate-cli: queued, waiting for a free slot: "+noSlot+"\n", MaxRunning, MaxAllRunning)
	_ = a.line.Send(wire.KindStderr, []byte(notice)) // a line that has been given up ends ctx
	return a.slot.hold.Wait(ctx, 1) == nil
}

func (a *action) releaseSlot() {
	a.slot.mu.Lock()
	defer a.slot.mu.Unlock()
	a.slot.hold.Release()
}
