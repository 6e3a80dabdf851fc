package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/wire"
)

var (
	// ErrDetached means that this broker has lost an action which its daemon may still have.
	// That daemon reports the end, unless another caller attaches.
	ErrDetached = errors.New("the broker has lost hold of the command")
	// ErrRestarted means that a daemon has started anew, and so has none of its former commands.
	ErrRestarted = errors.New("the daemon has restarted, which ends its commands")
	// ErrLinkLost marks the failure of an action whose link ended.
	ErrLinkLost = errors.New("the link was lost")
)

const (
	// maxInputInFlight is how much of a line's input can be sent again: a stream's window, and as much again.
	maxInputInFlight = 2 << 20
	// redialTime is how long a daemon whose link was lost may take to be back, if all is well.
	redialTime = 250 * time.Millisecond
)

// Kept tells where the action is kept if its link is lost.
func (r *Running) Kept() api.Kept {
	return api.Kept{Grace: api.Duration(r.start.Grace), Daemon: r.link.hello.ID, Boot: r.link.hello.Boot}
}

// survives reports whether the action's link has been lost, in such a way that its daemon keeps the action.
func (r *Running) survives() bool {
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	return r.start.Grace > 0 && !r.link.draining && r.link.conn.Err() != nil
}

// rejoin takes the action up again once its daemon is back, from where its output broke off.
func (r *Running) rejoin() error {
	h, kept := r.hub, r.Kept()
	if r.lost.IsZero() {
		r.lost = time.Now()
		if r.OnLost != nil && !h.isRetired() && r.ctx.Err() == nil {
			r.OnLost()
		}
	}
	deadline := r.lost.Add(r.start.Grace)
	start := wire.Start{Tool: wire.ToolAttach, Agent: r.start.Agent, Daemon: kept.Daemon}
	start.Args.Job, start.Args.Offsets = r.start.ID, r.received
	start.Owner, start.Rejoin = r.start.Owner, true
	for {
		err := h.Await(r.ctx, r.link.name, kept, deadline)
		switch {
		case h.isRetired():
			return ErrDetached
		case r.ctx.Err() != nil:
			go h.abandon(r.link.name, kept, start, deadline)
			return ErrDetached
		case err != nil:
			return err
		}
		if l, stream, err := h.send(r.ctx, r.link.name, start, nil); err == nil {
			r.use(l, stream)
			return nil
		}
	}
}

// closeFormerLinks closes the other links of a daemon that has dialled again, whose end the broker has not seen.
func (h *Hub) closeFormerLinks(l *link) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, other := range h.links[l.name] {
		if other != l && other.hello != nil && l.hello.Dialler != "" && other.hello.Dialler == l.hello.Dialler {
			other.conn.Close()
		}
	}
}

// abandon ends an action whose caller has left while its daemon was out of reach.
func (h *Hub) abandon(name string, kept api.Kept, start wire.Start, deadline time.Time) {
	start.Tool = wire.ToolAbandon
	if h.Await(context.Background(), name, kept, deadline) == nil {
		_, _ = h.Ask(context.Background(), name, &start, io.Discard) // otherwise its grace ends it
	}
}

// askTimeout bounds a call that a daemon answers from memory.
const askTimeout = 5 * time.Second

// Ask makes a call that a daemon answers at once.
func (h *Hub) Ask(ctx context.Context, name string, start *wire.Start, stdout io.Writer) (wire.Exit, error) {
	ctx, stop := context.WithTimeout(ctx, askTimeout)
	defer stop()
	running, err := h.Start(ctx, name, start, nil, nil)
	if err != nil {
		return wire.Exit{}, err
	}
	return running.Attach(stdout, io.Discard)
}

// Await waits until the daemon that keeps a command takes calls, at most until deadline.
func (h *Hub) Await(ctx context.Context, name string, kept api.Kept, deadline time.Time) (err error) {
	found := h.await(ctx, deadline, func() bool {
		for _, l := range h.links[name] {
			if !l.ready() || l.hello.ID != kept.Daemon || l.conn.Err() != nil {
				continue
			}
			if l.hello.Boot != kept.Boot {
				err = ErrRestarted
			}
			return true
		}
		return false
	})
	if !found {
		return fmt.Errorf("%w, and its daemon has not come back in time", ErrLinkLost)
	}
	return err
}

// await waits until found, which is called under the lock, holds. It gives up once the hub takes no daemons.
func (h *Hub) await(ctx context.Context, deadline time.Time, found func() bool) bool {
	timeout := time.NewTimer(time.Until(deadline))
	defer timeout.Stop()
	for {
		h.mu.Lock()
		ok, retired := found(), h.retired
		changed := h.changed
		h.mu.Unlock()
		if ok || retired {
			return ok
		}
		select {
		case <-changed:
		case <-timeout.C:
			return false
		case <-ctx.Done():
			return false
		}
	}
}

// wake has every await look again. The caller holds the lock.
func (h *Hub) wake() {
	close(h.changed)
	h.changed = make(chan struct{})
}

// ExpectAll says that the daemons of an earlier broker may arrive until then.
func (h *Hub) ExpectAll(until time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.expectAll = until
}

// Expect is [Hub.Status], after a short wait if no daemon is connected and one is about to be.
func (h *Hub) Expect(ctx context.Context, name string) (Info, bool) {
	if info, online := h.Status(name); online {
		return info, true
	}
	h.mu.Lock()
	deadline := h.lostAt[name].Add(redialTime)
	if h.expectAll.After(deadline) {
		deadline = h.expectAll
	}
	h.mu.Unlock()
	h.await(ctx, deadline, func() bool { return h.pick(name, &wire.Start{}) != nil })
	return h.Status(name)
}

// Retire refuses new daemons, and has those that are connected look for this broker's successor as well.
// Their links and commands go on.
func (h *Hub) Retire() {
	h.mu.Lock()
	h.retired = true
	h.wake()
	h.mu.Unlock()
	for _, l := range h.all() {
		go l.conn.Drain() //nolint:errcheck // a link that has ended makes its daemon dial too
	}
}

func (h *Hub) isRetired() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.retired
}

// LetGo closes the links of a retired hub, and cancels nothing: a command that has a grace waits for a caller
// that attaches through another broker.
func (h *Hub) LetGo() {
	for _, l := range h.all() {
		l.conn.Close()
	}
}

// position takes the frame that opens the answer to an attach, or to a reading of a job.
func (r *Running) position(payload []byte, overdue *time.Timer) error {
	position, err := wire.DecodePosition(payload)
	if err != nil {
		return err
	}
	if r.lost.IsZero() {
		r.received = position.From
		if r.OnPosition != nil {
			r.OnPosition(position)
		}
		if position.Input != nil {
			r.inputStart = *position.Input
		}
	}
	r.lost = time.Time{}
	if position.Timeout > 0 { // a child may have stopped the clock meanwhile, and will say so if it still does
		r.deadline, r.paused = time.Now().Add(position.Timeout), time.Time{}
		overdue.Reset(position.Timeout + grace)
	}
	if position.Input == nil {
		return nil
	}
	if r.input == nil {
		return api.ErrNotKept
	}
	r.feed(r.input.From(*position.Input - r.inputStart))
	return nil
}
