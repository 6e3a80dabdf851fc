package conclave

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/term"
	"wardgate/internal/wire"
)

const (
	// maxBrokerAbsence is how long a child action is raised again while no broker can take it.
	maxBrokerAbsence = time.Minute
	raiseRetry       = 100 * time.Millisecond
)

// liveLinks holds the links on which a child action can be raised.
type liveLinks struct {
	mu    sync.Mutex
	conns []*wire.Conn // the newest first
}

func (l *liveLinks) add(conn *wire.Conn) (remove func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conns = slices.Concat([]*wire.Conn{conn}, l.conns)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.conns = without(l.conns, conn)
	}
}

// list returns the links, with first at their head if it is still among them.
func (l *liveLinks) list(first *wire.Conn) []*wire.Conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.Index(l.conns, first) <= 0 {
		return l.conns
	}
	return slices.Concat([]*wire.Conn{first}, without(l.conns, first))
}

func without(conns []*wire.Conn, conn *wire.Conn) []*wire.Conn {
	return slices.DeleteFunc(slices.Clone(conns), func(other *wire.Conn) bool { return other == conn })
}

// raising is a child action on its way to a broker.
type raising struct {
	child  wire.Child
	first  *wire.Conn         // the link to try first, or nil
	onWait func(*api.Waiting) // as for a [wire.Pipe]; may be nil
}

// raise has a broker decide on a child action, whose parent need not be running. It returns once the
// child is allowed, with a pipe that must be closed, or else with an [*api.Error] or the cause of ctx.
// The end of ctx withdraws a request for approval. A lost link does not: the child is raised again.
func (d *daemon) raise(ctx context.Context, r raising) (wire.Answer, *wire.Pipe, error) {
	if r.child.Key == "" {
		r.child.Key = api.NewID()
	}
	heard := time.Now()
	for {
		var unknown error // from a broker that does not have the parent on record
		retry := false
		for _, conn := range d.links.list(r.first) {
			answer, pipe, waited, err := r.on(ctx, conn)
			refusal, answered := errors.AsType[*api.Error](err)
			switch {
			case err == nil:
				return answer, pipe, nil
			case ctx.Err() != nil:
				return answer, nil, context.Cause(ctx)
			case !answered || refusal.Cause == api.Unavailable:
				retry = true
			case refusal.Cause == api.NoSuch:
				unknown = err
			default:
				return answer, nil, err
			}
			if waited {
				heard = time.Now()
			}
		}
		if unknown != nil && !retry {
			return wire.Answer{}, nil, unknown
		}
		if time.Since(heard) > maxBrokerAbsence {
			return wire.Answer{}, nil, api.Unavailable.Errorf("for %s, no broker could decide on it", maxBrokerAbsence)
		}
		select {
		case <-time.After(raiseRetry):
		case <-ctx.Done():
			return wire.Answer{}, nil, context.Cause(ctx)
		}
	}
}

// on raises the child on one link. waited tells whether an approver was asked.
func (r *raising) on(ctx context.Context, conn *wire.Conn) (_ wire.Answer, _ *wire.Pipe, waited bool, _ error) {
	pipe, err := conn.Raise(ctx, &r.child)
	switch {
	case errors.Is(err, wire.ErrEncoding):
		err = api.TooLarge.Errorf("refused: it is larger than the %d bytes that a broker decides on late", wire.MaxChild)
	case errors.Is(err, wire.ErrTooManyChildren):
		err = api.RateLimited.Errorf("refused: %v", err)
	}
	if err != nil {
		return wire.Answer{}, nil, false, err
	}
	pipe.OnWait = func(w *api.Waiting) {
		waited = true
		if r.onWait != nil {
			r.onWait(w)
		}
	}
	answer, err := pipe.AwaitAnswer()
	if err == nil {
		err = answer.Err()
	}
	if err != nil {
		pipe.Close()
		return answer, nil, waited, err
	}
	pipe.OnWait = r.onWait
	return answer, pipe, waited, nil
}

// raise is [daemon.raise] for a child of this action. While the child waits for a person, before its
// answer or on its pipe, the action's timeout stands still and its caller is told.
func (a *action) raise(ctx context.Context, child wire.Child) (wire.Answer, *wire.Pipe, error) {
	child.Parent = a.start.ID
	child.NoWait = a.start.NoWait && !a.mayWaitAsJob()
	wait := &childWait{action: a}
	answer, pipe, err := a.daemon.raise(ctx, raising{child: child, first: a.stream.Conn(), onWait: wait.set})
	wait.set(nil)
	if err == nil {
		context.AfterFunc(pipe.Context(), wait.end)
	}
	return answer, pipe, err
}

// waits counts, for each approval, the children of an action that wait for it.
type waits struct {
	mu       sync.Mutex
	children map[string]int
}

// childWait is one child's part in its action's waits, whose lock guards it.
type childWait struct {
	action   *action
	approval string // empty while it does not wait
	ended    bool
}

func (c *childWait) end() {
	c.action.waits.mu.Lock()
	c.ended = true
	c.action.waits.mu.Unlock()
	c.set(nil)
}

func (c *childWait) set(w *api.Waiting) {
	a := c.action
	a.waits.mu.Lock()
	defer a.waits.mu.Unlock()
	if c.ended {
		w = nil
	}
	before := c.approval
	c.approval = ""
	if w != nil {
		if a.waits.children == nil {
			a.waits.children = map[string]int{}
		}
		c.approval = w.ID
		a.waits.children[w.ID]++
		if a.waits.children[w.ID] == 1 {
			a.waitsFor(w)
		}
	}
	if before == "" {
		return
	}
	a.waits.children[before]--
	if a.waits.children[before] == 0 {
		delete(a.waits.children, before)
	}
	if len(a.waits.children) == 0 {
		a.waitsFor(nil)
	}
}

// waitsFor is called for each approval that the action begins to wait for, and with nil after the last.
func (a *action) waitsFor(w *api.Waiting) {
	if w == nil {
		a.clock.resume()
	} else {
		a.clock.pause()
		a.releaseSlot() // a person may take minutes, for which other commands would queue
		w.Reason = a.secretValues().Mask(w.Reason)
	}
	switch {
	case w != nil && a.tellJob(w):
	case w != nil && a.start.NoWait:
		a.waitAsJob(w)
	default:
		a.line.Waiting(w)
	}
}

// tellJob notes a wait in the stderr of the action's job, and reports whether it has one.
func (a *action) tellJob(w *api.Waiting) bool {
	a.delivering.RLock()
	defer a.delivering.RUnlock()
	if a.job == nil {
		return false
	}
	notice := fmt.Sprintf("wardgate-cli: waiting for approval %s: %s\n", w.ID, term.Line(w.Reason))
	_ = a.job.Send(wire.KindStderr, []byte(notice)) // a job takes all
	return true
}
