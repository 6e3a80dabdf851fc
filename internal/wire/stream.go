package wire

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"sync"
	"time"
)

// Small writes are buffered for holdTime, so that a short command's output and exit share one message.
const (
	holdTime  = 2 * time.Millisecond
	holdBytes = 32 << 10
)

// ErrCanceled is why a stream ended when the broker gave it up.
var ErrCanceled = errors.New("canceled by the broker")

// Frame is a frame received on a stream: data, EndInput or Exit.
type Frame struct {
	Kind   Kind
	Data   []byte
	buffer *[]byte // holds Data, if the frame is under flow control
}

func (f Frame) recycle(mem *Memory) {
	if f.buffer != nil {
		mem.Recycle(f.buffer)
	}
}

// Stream carries one action. Any goroutine may send; one at a time may call Next.
type Stream struct {
	conn   *Conn
	id     uint64
	opened time.Time
	ctx    context.Context
	cancel context.CancelCauseFunc

	sendMu   sync.Mutex // held while waiting for credit and while writing
	held     []frame
	heldCost int
	flusher  *time.Timer

	mu       sync.Mutex // never held while waiting
	credit   int64      // what we may still send
	window   int        // what the peer may still send
	least    int        // the window that needs no borrowing
	borrowed int        // from the shared window
	inbox    []Frame
	ended    bool // the peer's last frame has arrived
	canceled bool // this end wants no more
	credited chan struct{}
	arrived  chan struct{}

	current  Frame // these belong to the caller of Next
	consumed int   // bytes that are not yet credited
}

func newStream(ctx context.Context, c *Conn, id uint64) *Stream {
	s := &Stream{
		conn: c, id: id, opened: time.Now(), credit: leastWindow, least: baseWindow,
		credited: make(chan struct{}, 1), arrived: make(chan struct{}, 1),
	}
	if c.peer == daemon {
		s.credit, s.least = baseWindow, leastWindow
	}
	s.window = s.least
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	return s
}

// Context ends when the stream is canceled or closed, or its link dies. Its cause says which.
func (s *Stream) Context() context.Context { return s.ctx }

// Send sends data of the given kind, waiting while the peer has no room. It does not keep p.
func (s *Stream) Send(kind Kind, p []byte) error {
	s.sendMu.Lock()
	defer s.sendMu.Unlock()
	for len(p) > 0 {
		n, err := s.awaitCredit(kind, min(len(p), MaxData))
		if err == nil {
			err = s.sendData(frame{kind, p[:n]})
		}
		if err != nil {
			return err
		}
		p = p[n:]
	}
	return nil
}

// awaitCredit pays for a frame of up to n bytes, and returns its size.
func (s *Stream) awaitCredit(kind Kind, n int) (int, error) {
	for {
		if paid := s.spend(kind, n); paid > 0 {
			return paid, nil
		}
		if err := s.flush(); err != nil {
			return 0, err
		}
		select {
		case <-s.credited:
		case <-s.ctx.Done():
			return 0, context.Cause(s.ctx)
		}
	}
}

func (s *Stream) sendData(f frame) error {
	price := cost(len(f.payload))
	if s.heldCost+price >= holdBytes || f.kind.isChildData() {
		return s.flush(f)
	}
	if len(s.held) == 0 {
		s.flusher = time.AfterFunc(holdTime, func() { _ = s.sendNow() }) // a failure ends the link
	}
	s.held = append(s.held, frame{f.kind, append([]byte(nil), f.payload...)})
	s.heldCost += price
	return nil
}

func (s *Stream) sendNow(frames ...frame) error {
	s.sendMu.Lock()
	defer s.sendMu.Unlock()
	return s.flush(frames...)
}

// flush writes what is held, and then frames.
func (s *Stream) flush(frames ...frame) error {
	if len(s.held) > 0 {
		s.flusher.Stop()
		frames = append(s.held, frames...)
		s.held, s.heldCost = nil, 0
	}
	if s.ctx.Err() != nil || len(frames) == 0 {
		return context.Cause(s.ctx)
	}
	return s.conn.send(s.id, frames...)
}

// spend returns 0 if the peer has too little room. A message cannot be cut, so it may overdraw the window.
func (s *Stream) spend(kind Kind, n int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.credit < int64(min(cost(n), leastPiece)) {
		return 0
	}
	if kind.isBytes() {
		n = min(n, s.largestFrame())
	}
	s.credit -= int64(cost(n))
	return n
}

// largestFrame is the most data that the credit pays for. The caller holds the lock.
func (s *Stream) largestFrame() int {
	return 1 << (bits.Len64(uint64(min(max(s.credit, 1), MaxData))) - 1)
}

// room is how much data could be sent now, in one frame.
func (s *Stream) room() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.largestFrame()
}

// isBytes reports whether frames of this kind carry data that may be cut anywhere.
func (k Kind) isBytes() bool {
	return k == KindStdin || k == KindStdout || k == KindStderr || k == KindData
}

func (s *Stream) addCredit(credit int64) {
	s.mu.Lock()
	s.credit += credit
	s.mu.Unlock()
	notify(s.credited)
}

func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// EndInput tells the daemon that the input is whole.
func (s *Stream) EndInput() error { return s.sendNow(frame{kind: KindEndInput}) }

// Exit sends the daemon's last frame.
func (s *Stream) Exit(exit Exit) error {
	f, err := encode(KindExit, exit.trimmed())
	if err != nil {
		return s.conn.fail(err) // the broker must not wait for an answer that cannot come
	}
	return s.sendNow(f)
}

// deliver queues a frame for Next.
func (s *Stream) deliver(f Frame) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return fmt.Errorf("%w: a frame after the last of stream %d", ErrProtocol, s.id)
	}
	mayOverdraw := !f.Kind.isData() || !f.Kind.isBytes() && s.window > 0
	if f.Kind.isData() {
		s.window -= cost(len(f.Data))
	} else {
		s.ended = true
	}
	if s.window < 0 && !mayOverdraw {
		return fmt.Errorf("%w: stream %d overran its window", ErrProtocol, s.id)
	}
	if s.conn.peer == daemon && s.id&childBit == 0 {
		s.conn.observeRTT(time.Since(s.opened))
	}
	s.inbox = append(s.inbox, f)
	notify(s.arrived)
	return nil
}

// ErrOverdue means that Next gave up waiting.
var ErrOverdue = errors.New("no answer in time")

// Next returns the next frame, whose Data is good until the next call. Frames that arrived before
// the link died are still returned. It gives up when overdue, which may be nil, fires.
func (s *Stream) Next(overdue <-chan time.Time) (Frame, error) {
	s.release()
	for {
		over := s.ctx.Err() != nil
		if s.pop() {
			return s.current, nil
		}
		if over {
			return Frame{}, context.Cause(s.ctx)
		}
		select {
		case <-s.arrived:
		case <-s.ctx.Done():
		case <-overdue:
			return Frame{}, ErrOverdue
		}
	}
}

func (s *Stream) pop() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.inbox) == 0 {
		return false
	}
	s.current, s.inbox[0] = s.inbox[0], Frame{}
	s.inbox = s.inbox[1:]
	return true
}

// release recycles the frame that Next last returned, and gives credit in steps of a quarter window.
func (s *Stream) release() {
	if s.current.buffer == nil {
		return
	}
	s.consumed += cost(len(s.current.Data))
	s.current.recycle(s.conn.mem)
	s.current = Frame{}
	if s.consumed < s.creditStep() {
		return
	}
	if credit := s.widen(s.consumed); credit > 0 {
		payload := binary.BigEndian.AppendUint32(nil, uint32(credit))
		_ = s.conn.send(s.id, frame{KindCredit, payload}) // a failure ends the link
	}
	s.consumed = 0
}

func (s *Stream) creditStep() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return min(s.least+s.borrowed, baseWindow) / 4
}

// widen adds to the peer's window what was consumed and what the link's delay calls for, and returns the sum.
func (s *Stream) widen(consumed int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended || s.canceled {
		return 0
	}
	more := 0
	// A consumer that has fallen behind has no use for a larger window.
	if queued := s.least + s.borrowed - s.window - consumed; queued < baseWindow/2 {
		more = s.conn.mem.borrow(s.least, s.borrowed, time.Duration(s.conn.rtt.Load()))
	}
	s.borrowed += more
	s.window += consumed + more
	return consumed + more
}

// Cancel tells the daemon to end the action, unless it has exited.
func (s *Stream) Cancel() {
	s.mu.Lock()
	running := !s.ended && !s.canceled
	s.canceled = true
	s.mu.Unlock()
	if running && s.conn.peer == daemon {
		_ = s.conn.send(s.id, frame{kind: KindCancel}) // a dead link cancels too
	}
}

// Close frees the stream. At the broker, it also cancels the action.
func (s *Stream) Close() {
	s.cancel(ErrClosed)
	s.conn.forget(s.id)
	s.Cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.inbox {
		f.recycle(s.conn.mem)
	}
	s.conn.mem.repay(s.borrowed)
	s.inbox, s.borrowed = nil, 0
}
