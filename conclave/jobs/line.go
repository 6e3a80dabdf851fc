package jobs

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/wire"
)

// What is kept of the output of lines, so that a caller can attach again.
const (
	// MaxLineSpool is for each output of a line: more than a broker and the sockets behind it hold.
	MaxLineSpool = 28 << 20
	// MaxLineSpools is for all lines together. Past it, a line keeps minLineSpool of what it has sent.
	MaxLineSpools = 256 << 20
	minLineSpool  = 2 << 20
	// maxUnsent is how much a line may print while it has no caller, before it has to wait.
	maxUnsent = 4 << 20

	// A line whose exit has been sent is kept for its grace too, since the caller may not have got it.
	// The oldest make room once there are maxHeard, or the lines together hold heardRoom.
	maxHeard  = 4096
	heardRoom = 32 << 20
)

// Line is an action's end of its stream. With a grace, it outlives the stream and can be given another.
type Line struct {
	table     *Table
	id, agent string
	grace     time.Duration
	timeout   time.Duration
	began     time.Time
	expires   time.Time // once it is heard; guarded by the Table's lock

	outputs   [2]lineOutput
	attaching sync.Mutex

	mu        sync.Mutex
	kill      func(error) // nil once it has exited
	caller    *caller     // nil while it has none
	owner     uint64
	changed   event
	dropped   error // why it takes no caller any more
	exit      *wire.Exit
	duration  time.Duration
	heard     bool
	waiting   *api.Waiting
	inputRead int64
	inputOver bool // or there never was any
}

// lineOutput is stdout or stderr.
type lineOutput struct {
	sending sync.Mutex // held from a write to the spool until it has been sent; guards sent
	spool   spool
	sent    int64 // to the last caller
}

// caller is a stream that has, or had, a line.
type caller struct {
	stream  *wire.Stream
	sent    [2]int64 // each guarded by its output's lock
	unwatch func() bool
	exited  sync.Once
}

// Begin returns the Line of an action that has just arrived on stream. It calls kill if the action must end.
func (t *Table) Begin(stream *wire.Stream, start *wire.Start, kill func(error)) *Line {
	l := &Line{
		table:     t,
		id:        start.ID,
		agent:     start.Agent,
		grace:     start.Grace,
		timeout:   start.Timeout,
		began:     time.Now(),
		kill:      kill,
		owner:     start.Owner,
		inputOver: !start.Input,
	}
	for i := range l.outputs {
		l.outputs[i].spool = spool{pool: &t.chunks, keep: MaxLineSpool, accounts: t.lineAccounts}
	}
	if l.grace > 0 {
		t.mu.Lock()
		t.lines[l.id] = l
		t.mu.Unlock()
	}
	l.connect(&caller{stream: stream})
	return l
}

// Line returns the agent's line of that id, or nil.
func (t *Table) Line(agent, id string) *Line {
	t.mu.Lock()
	defer t.mu.Unlock()
	if l := t.lines[id]; l != nil && l.agent == agent {
		return l
	}
	return nil
}

func (l *Line) connect(c *caller) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.caller = c
	c.unwatch = context.AfterFunc(c.stream.Context(), func() { l.lose(c) })
	l.changed.fire()
}

// awaitCaller returns the line's caller, and waits while it has none.
func (l *Line) awaitCaller() (*caller, error) {
	for {
		l.mu.Lock()
		c, err := l.caller, l.dropped
		if err == nil && l.exit != nil {
			err = wire.ErrClosed
		}
		if err != nil || c != nil && c.stream.Context().Err() == nil {
			l.mu.Unlock()
			return c, err
		}
		changed := l.changed.next()
		l.mu.Unlock()
		<-changed
	}
}

// Send sends output, and waits while the caller has no room for it. It fails only once the line has been given up.
func (l *Line) Send(kind wire.Kind, p []byte) error {
	if len(p) == 0 {
		return nil
	}
	i := indexOf(kind)
	out := &l.outputs[i]
	out.sending.Lock()
	defer out.sending.Unlock()
	if l.grace == 0 {
		c, err := l.awaitCaller()
		if err != nil {
			return err
		}
		return c.stream.Send(kind, p)
	}
	if out.spool.write(p) {
		l.table.makeRoomForLines(out)
	}
	for !l.mayRunAhead(out) {
		c, err := l.awaitCaller()
		if err != nil {
			return err
		}
		if l.catchUp(c, i, p) == nil {
			break
		}
	}
	return nil
}

// mayRunAhead reports whether the line has no caller, and its spool has room for it to go on meanwhile.
func (l *Line) mayRunAhead(out *lineOutput) bool {
	l.mu.Lock()
	detached := l.caller == nil && l.dropped == nil
	l.mu.Unlock()
	if !detached {
		return false
	}
	_, end := out.spool.bounds()
	return end-out.sent < maxUnsent && l.table.lineBytes.Load() < MaxLineSpools
}

// catchUp sends c all of an output that it has not been sent. last, if given, is a copy of the spool's end.
// The caller holds the output's lock. After an error, c's stream has ended.
func (l *Line) catchUp(c *caller, i int, last []byte) error {
	out := &l.outputs[i]
	_, end := out.spool.bounds()
	if before := end - int64(len(last)); c.sent[i] < before {
		_, err := l.table.copy(c.stream, i, &out.spool, c.sent[i], before)
		if errors.Is(err, errDropped) {
			l.Drop(err)
		}
		if err != nil {
			return err
		}
	}
	// A caller that has just attached may be past the start of last.
	last = last[max(0, c.sent[i]-(end-int64(len(last)))):]
	if err := c.stream.Send(outputKinds[i], last); err != nil {
		return err
	}
	c.sent[i], out.sent = end, end
	return nil
}

// copy sends a spool's bytes between two offsets, and returns how far it got.
func (t *Table) copy(stream *wire.Stream, i int, s *spool, from, to int64) (int64, error) {
	if from >= to {
		return from, nil
	}
	buffer := t.memory.Buffer(int(min(to-from, chunkSize)))
	defer t.memory.Recycle(buffer)
	for from < to {
		n, err := s.readAt((*buffer)[:min(to-from, int64(len(*buffer)))], from)
		if err == nil {
			err = stream.Send(outputKinds[i], (*buffer)[:n])
		}
		if err != nil {
			return from, err
		}
		from += int64(n)
	}
	return from, nil
}

// NextInput returns the next piece of the caller's input, which is good until the next call. It returns io.EOF
// only if the input is whole.
func (l *Line) NextInput() ([]byte, error) {
	for {
		c, err := l.awaitCaller()
		if err != nil {
			return nil, err
		}
		f, err := c.stream.Next(nil)
		if err != nil || !l.countInput(c, f) {
			continue
		}
		if f.Kind == wire.KindEndInput {
			return nil, io.EOF
		}
		return f.Data, nil
	}
}

// countInput reports whether a frame of input counts. That of a former caller is sent again by the next.
func (l *Line) countInput(from *caller, f wire.Frame) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.caller != from {
		return false
	}
	l.inputRead += int64(len(f.Data))
	l.inputOver = f.Kind == wire.KindEndInput
	return true
}

// NeedsCaller reports whether the caller has input still to send.
func (l *Line) NeedsCaller() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.inputOver
}

// Waiting tells the caller, and any later one, that the line waits for an approver. With nil, the wait is over.
func (l *Line) Waiting(waiting *api.Waiting) {
	l.mu.Lock()
	l.waiting = waiting
	l.mu.Unlock()
	l.tellWaiting()
}

func (l *Line) tellWaiting() {
	l.outputs[stderr].sending.Lock() // so that it cannot follow an exit
	defer l.outputs[stderr].sending.Unlock()
	l.mu.Lock()
	c, waiting := l.caller, l.waiting
	exited := l.exit != nil
	l.mu.Unlock()
	if c != nil && !exited {
		_ = c.stream.Waiting(waiting) // a lost stream is noticed by lose
	}
}

// Exit ends the line, after its last Send. It returns why the caller has not been told, or not yet.
func (l *Line) Exit(exit wire.Exit) error {
	l.mu.Lock()
	l.exit, l.kill = &exit, nil
	l.duration = time.Since(l.began)
	c, dropped := l.caller, l.dropped
	l.changed.fire()
	l.mu.Unlock()
	if c != nil {
		return l.deliver(c)
	}
	l.endUnheard()
	if dropped == nil {
		return errors.New("the link was lost")
	}
	return dropped
}

// deliver sends c the output that it lacks, and the exit if there is one.
func (l *Line) deliver(c *caller) (err error) {
	l.mu.Lock()
	exit := l.exit
	l.mu.Unlock()
	for i := 0; err == nil && i < len(l.outputs); i++ {
		l.outputs[i].sending.Lock()
		err = l.catchUp(c, i, nil)
		l.outputs[i].sending.Unlock()
	}
	if err != nil || exit == nil {
		return err
	}
	c.exited.Do(func() { err = c.stream.Exit(*exit) })
	if err == nil {
		l.markHeard(c)
	}
	return err
}

func (l *Line) markHeard(c *caller) {
	c.unwatch()
	c.stream.Close()
	l.mu.Lock()
	first := !l.heard
	l.heard = true
	if l.caller == c {
		l.caller = nil
	}
	l.mu.Unlock()
	if !first || l.grace == 0 {
		return
	}
	t := l.table
	t.mu.Lock()
	defer t.mu.Unlock()
	l.expires = time.Now().Add(l.grace)
	t.heard = append(t.heard, l)
	t.trimHeard()
}

func (t *Table) trimHeard() {
	for len(t.heard) > maxHeard || len(t.heard) > 0 && t.lineBytes.Load() > heardRoom {
		t.evictHeard()
	}
}

func (t *Table) evictHeard() {
	t.forgetLine(t.heard[0])
	t.heard[0] = nil
	t.heard = t.heard[1:]
}

func (t *Table) forgetLine(l *Line) {
	if t.lines[l.id] == l {
		delete(t.lines, l.id)
	}
	for i := range l.outputs {
		l.outputs[i].spool.close()
	}
}

// makeRoomForLines is called when an output has grown, with its lock held.
func (t *Table) makeRoomForLines(grown *lineOutput) {
	if t.lineBytes.Load() <= heardRoom {
		return
	}
	t.mu.Lock()
	t.trimHeard()
	t.mu.Unlock()
	for t.lineBytes.Load() > MaxLineSpools && grown.spool.dropOldest(grown.sent-minLineSpool) {
	}
}
