package wire

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"
)

// ErrClosed is why a link or a stream ended when this end closed it.
var ErrClosed = errors.New("the link was closed")

// Conn is one end of a link. One goroutine reads it, in [Conn.ServeBroker] or [Conn.ServeDaemon], and never
// waits for a stream's consumer or for a write. Whoever has a frame to send writes it.
type Conn struct {
	ws     *websocket.Conn
	peer   side
	mem    *Memory
	opened time.Time
	rtt    atomic.Int64 // the least time.Duration that the peer has taken to answer

	children atomic.Int64               // the weight of the open pipes
	onJob    func(payload []byte) error // takes Job or Settled

	writeMu sync.Mutex
	scratch [headerSize]byte

	mu      sync.Mutex
	streams map[uint64]*Stream
	lastID  uint64
	err     error // why the link ended
}

// frame is a frame to send.
type frame struct {
	kind    Kind
	payload []byte
}

func newConn(ws *websocket.Conn, peer side, mem *Memory) *Conn {
	c := &Conn{ws: ws, peer: peer, mem: mem, opened: time.Now(), streams: map[uint64]*Stream{}}
	c.rtt.Store(math.MaxInt64)
	c.onJob = func([]byte) error { return nil }
	return c
}

// observeRTT notes that a round trip took d or less. Only the link's reader calls it.
func (c *Conn) observeRTT(d time.Duration) { c.rtt.Store(min(c.rtt.Load(), int64(d))) }

// Hello introduces the daemon.
func (c *Conn) Hello(hello *Hello) error {
	f, err := encode(KindHello, hello)
	if err != nil {
		return err
	}
	return c.send(0, f)
}

// Drain tells the peer that this end is stopping. The actions under way go on.
func (c *Conn) Drain() error { return c.send(0, frame{kind: KindDrain}) }

// Start opens a stream that ends, at the latest, with ctx. On an error, the daemon cannot have seen start.
func (c *Conn) Start(ctx context.Context, start *Start) (*Stream, error) {
	c.mu.Lock()
	c.lastID++
	id := c.lastID
	c.mu.Unlock()
	s, err := c.open(ctx, id)
	if err != nil {
		return nil, err
	}
	start.RTT, start.Credit = time.Duration(c.rtt.Load()), c.mem.borrowToStart()
	s.mu.Lock()
	s.borrowed = start.Credit
	s.window += start.Credit
	s.mu.Unlock()
	f, err := encode(KindStart, start)
	if err == nil {
		err = c.send(id, f)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (c *Conn) open(ctx context.Context, id uint64) (*Stream, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return nil, c.err
	}
	if c.streams[id] != nil {
		return nil, fmt.Errorf("%w: stream %d started twice", ErrProtocol, id)
	}
	s := newStream(ctx, c, id)
	c.streams[id] = s
	return s, nil
}

// stream returns nil for a stream that has been closed, whose last frames may still arrive.
func (c *Conn) stream(id uint64) *Stream {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.streams[id]
}

func (c *Conn) forget(id uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.streams, id)
}

// Err returns why the link has ended, or nil.
func (c *Conn) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// Close ends the link and all its streams.
func (c *Conn) Close() { _ = c.fail(ErrClosed) }

// fail ends the link, and returns the first reason that it was given.
func (c *Conn) fail(reason error) error {
	c.mu.Lock()
	first := c.err == nil
	if first {
		c.err = reason
		for _, s := range c.streams {
			s.cancel(reason)
		}
	}
	reason = c.err
	c.mu.Unlock()
	if first {
		go c.ws.Close() // closing TLS writes an alert, which can wait for a frozen peer
	}
	return reason
}

// send writes frames as one message. An error ends the link.
func (c *Conn) send(stream uint64, frames ...frame) error {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	// The socket closes later than the link ends. A Cancel that slipped through would kill a line that is to be kept.
	if err := c.Err(); err != nil {
		return err
	}
	if err := c.write(stream, frames); err != nil {
		return c.fail(err)
	}
	return nil
}

func (c *Conn) write(stream uint64, frames []frame) error {
	_ = c.ws.SetWriteDeadline(time.Now().Add(writeTimeout)) // only stores the time
	w, err := c.ws.NextWriter(websocket.BinaryMessage)
	if err != nil {
		return err
	}
	for _, f := range frames {
		if _, err := w.Write(header{f.kind, stream, len(f.payload)}.append(c.scratch[:0])); err != nil {
			return err
		}
		if _, err := w.Write(f.payload); err != nil {
			return err
		}
	}
	return w.Close()
}

// ping needs no result: a failure ends the link, which the reader reports.
func (c *Conn) ping() { _ = c.send(0, frame{kind: KindPing}) }

// ErrEncoding means that a message could not be made into a frame. The link is still good.
var ErrEncoding = errors.New("cannot be sent over the link")

func encode(kind Kind, message any) (frame, error) {
	payload, err := json.Marshal(message)
	if err != nil {
		return frame{}, fmt.Errorf("%w: %w", ErrEncoding, err)
	}
	if _, _, most := kind.rule(); len(payload) > int(most) {
		return frame{}, fmt.Errorf("%w: it has %d bytes, and the limit is %d", ErrEncoding, len(payload), most)
	}
	return frame{kind, payload}, nil
}

func decode(payload []byte, message any) error {
	if err := json.Unmarshal(payload, message); err != nil {
		return fmt.Errorf("%w: %w", ErrProtocol, err)
	}
	return nil
}
