package jobs

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/wire"
)

// maxHandOver is how long a line's former stream may hold up the next.
const maxHandOver = time.Second

// lose is called when a caller's stream has ended. It keeps the line for its grace, unless the caller hung up.
func (l *Line) lose(c *caller) {
	cause := context.Cause(c.stream.Context())
	c.stream.Close()
	l.mu.Lock()
	if l.caller != c {
		l.mu.Unlock()
		return
	}
	l.caller = nil
	l.changed.fire()
	exited, heard := l.exit != nil, l.heard
	l.mu.Unlock()
	switch {
	case heard:
	case l.grace == 0 || errors.Is(cause, wire.ErrCanceled):
		l.Drop(cause)
	default:
		if exited {
			l.endUnheard()
		}
		l.awaitAttach(cause)
	}
}

// awaitAttach drops the line unless it gets a caller within its grace.
func (l *Line) awaitAttach(lost error) {
	timeout := time.NewTimer(l.grace)
	defer timeout.Stop()
	for {
		l.mu.Lock()
		over := l.caller != nil || l.heard || l.dropped != nil
		changed := l.changed.next()
		l.mu.Unlock()
		if over {
			return
		}
		select {
		case <-changed:
		case <-timeout.C:
			l.Drop(api.Unknown.Errorf("it was killed: %v, and no caller took it up within reconnect_grace (%v)", lost, l.grace))
		case <-l.table.stopping.Done():
			l.Drop(api.Unknown.Errorf("it was killed: %v, and the daemon stopped", lost))
		}
	}
}

// Drop gives the line up: it is killed if it still runs, and takes no caller any more.
func (l *Line) Drop(why error) {
	l.mu.Lock()
	if l.dropped != nil {
		l.mu.Unlock()
		return
	}
	c, kill := l.caller, l.kill
	l.dropped, l.caller = why, nil
	l.changed.fire()
	l.mu.Unlock()
	if kill != nil {
		kill(why)
	}
	if c != nil {
		l.dismiss(c, wire.Failed(api.Unknown, "outcome unknown: the action was ended: "+why.Error()))
	}
	if kill == nil {
		l.endUnheard()
	}
}

// DropLines drops every line.
func (t *Table) DropLines(why error) {
	t.mu.Lock()
	lines := slices.Collect(maps.Values(t.lines))
	t.mu.Unlock()
	for _, l := range lines {
		l.Drop(api.Unknown.Errorf("it was %v", why))
	}
}

// Abandon drops the line for the caller that had it last.
func (l *Line) Abandon(start *wire.Start) {
	l.mu.Lock()
	superseded := start.Rejoin && start.Owner != l.owner
	l.mu.Unlock()
	if !superseded {
		l.Drop(api.Unknown.Errorf("it was killed: its caller left"))
	}
}

// dismiss ends the stream of a former caller, once nothing is being sent on it.
func (l *Line) dismiss(c *caller, exit wire.Exit) {
	c.unwatch()
	go func() {
		defer c.stream.Close()
		defer time.AfterFunc(maxHandOver, c.stream.Close).Stop()
		for i := range l.outputs {
			l.outputs[i].sending.Lock()
			defer l.outputs[i].sending.Unlock()
		}
		c.exited.Do(func() { _ = c.stream.Exit(exit) }) // its link is often dead
	}()
}

// endUnheard reports an exit that no caller has got, and forgets a line that has been dropped.
func (l *Line) endUnheard() {
	report := l.report()
	l.mu.Lock()
	dropped, heard := l.dropped, l.heard
	isJob := l.exit.Job != nil && l.exit.Job.ID == l.id
	l.mu.Unlock()
	t := l.table
	t.mu.Lock()
	defer t.mu.Unlock()
	// A broker that cancels a line records its end, and a job reports its own.
	if l.grace > 0 && !heard && !isJob && !errors.Is(dropped, wire.ErrCanceled) {
		t.publish(report)
	}
	if dropped != nil {
		t.forgetLine(l)
	}
}

func (l *Line) report() wire.Job {
	l.mu.Lock()
	defer l.mu.Unlock()
	report := wire.Job{Job: api.Job{ID: l.id, State: api.JobRunning, StartedAt: l.began}, Agent: l.agent, IsLine: true}
	if l.exit != nil {
		setEnd(&report, *l.exit, l.duration, &l.outputs[stdout].spool, &l.outputs[stderr].spool)
	}
	return report
}

// Attach gives the line to the caller on stream, which it then owns, from the offsets in start.
// After an error, the stream is still the caller's.
func (l *Line) Attach(stream *wire.Stream, start *wire.Start) error {
	l.attaching.Lock()
	c, err := l.takeOver(stream, start)
	l.attaching.Unlock()
	if err != nil {
		return err
	}
	_ = l.deliver(c) // a lost stream is noticed by lose
	l.mu.Lock()
	waits := l.waiting != nil
	l.mu.Unlock()
	if waits {
		l.tellWaiting()
	}
	return nil
}

// ErrSuperseded means that another caller has taken the line.
var ErrSuperseded = errors.New("another caller has taken the command")

func (l *Line) takeOver(stream *wire.Stream, start *wire.Start) (*caller, error) {
	position, former, err := l.release(start)
	if errors.Is(err, errDropped) {
		l.Drop(api.Unknown.Errorf("it was killed: its caller lost more output than the conclave keeps"))
		return nil, api.Cut.Errorf("more output was lost with the connection than the conclave keeps, " +
			"so the action was ended; look at what it did before you repeat it")
	} else if err != nil {
		return nil, err
	}
	if former != nil {
		l.dismiss(former, wire.Exit{Detached: true})
	}
	_ = stream.Position(position) // plain data
	c := &caller{stream: stream, sent: [2]int64{position.From.Stdout, position.From.Stderr}}
	l.connect(c)
	return c, nil
}

// release takes the line from its caller, if start may have it, and says where the next goes on.
func (l *Line) release(start *wire.Start) (position wire.Position, former *caller, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.dropped != nil:
		return position, nil, api.Unknown.Errorf("outcome unknown: %v; look at what the action did before you repeat it",
			l.dropped)
	case start.Rejoin && start.Owner != l.owner:
		return position, nil, ErrSuperseded
	}
	position = wire.Position{Show: start.Args.Offsets, Timeout: l.timeout}
	from, show := pair(&position.From), pair(&position.Show)
	for i := range l.outputs {
		first, end := l.outputs[i].spool.bounds()
		if *show[i] < 0 || *show[i] > end {
			return position, nil, api.Usage.Errorf("the offset %d is outside the output, which has %d bytes", *show[i], end)
		}
		*from[i] = max(0, *show[i]-start.Lookback)
		if *from[i] < first {
			return position, nil, errDropped
		}
	}
	if !l.inputOver && l.exit == nil {
		position.Input = new(l.inputRead)
	}
	former = l.caller
	l.caller, l.owner = nil, start.Owner
	return position, former, nil
}

// pair gives offsets by the index of their output.
func pair(offsets *api.Offsets) [2]*int64 { return [2]*int64{&offsets.Stdout, &offsets.Stderr} }
