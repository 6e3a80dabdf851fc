package wire

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/gorilla/websocket"
)

// ServeBroker reads the broker's end until the link ends, and returns why it did.
// It calls hello once, and then drain at most once, and child for each child, which then owns the pipe.
// None may block.
func (c *Conn) ServeBroker(hello func(*Hello), drain func(), child func(*Pipe, *Child)) error {
	next := KindHello
	return c.serve(func(h header, payload []byte) error {
		if h.kind == KindChild && next != KindHello {
			return c.acceptChild(h, payload, child)
		}
		if h.kind != next {
			return fmt.Errorf("%w: a frame of kind %d out of turn", ErrProtocol, h.kind)
		}
		if h.kind == KindDrain {
			next = 0
			drain()
			return nil
		}
		c.observeRTT(time.Since(c.opened))
		var message Hello
		if err := decode(payload, &message); err != nil {
			return err
		}
		next = KindDrain
		hello(&message)
		return nil
	})
}

// ServeDaemon reads the daemon's end until the link ends, and returns why it did.
// It calls start for each action, in order, which then owns the stream; and
// drain if the broker is stopping. Neither may block.
func (c *Conn) ServeDaemon(start func(*Stream, *Start), drain func()) error {
	done := make(chan struct{})
	defer close(done)
	go c.sendPings(done)
	return c.serve(func(h header, payload []byte) error {
		if h.kind == KindDrain {
			drain()
			return nil
		}
		var message Start
		if err := decode(payload, &message); err != nil {
			return err
		}
		c.observeRTT(message.RTT)
		s, err := c.open(context.Background(), h.stream)
		if err == nil {
			s.addCredit(int64(message.Credit))
			start(s, &message)
		}
		return err
	})
}

func (c *Conn) sendPings(done <-chan struct{}) {
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			c.ping()
		case <-done:
			return
		}
	}
}

// reader is the state of the goroutine that reads a link.
type reader struct {
	conn    *Conn
	control func(header, []byte) error // takes Hello, Drain, Start and Child
	message io.Reader
	scratch [headerSize]byte

	extended, answered time.Time // when the deadline last moved; when the broker last pinged
}

func (c *Conn) serve(control func(header, []byte) error) error {
	r := &reader{conn: c, control: control, answered: time.Now()}
	r.extendDeadline()
	for {
		if err := r.readMessage(); err != nil {
			return c.fail(rewordEnd(err))
		}
	}
}

// rewordEnd rewords the common ends of a link, which an agent gets to read.
func rewordEnd(err error) error {
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		return fmt.Errorf("the link was silent for %s", silence)
	} else if _, closed := errors.AsType[*websocket.CloseError](err); ok || closed {
		return errors.New("the link was lost")
	}
	return err
}

// Read reads the current message. Any byte is a sign of life, so a slow link is not taken for a dead one.
func (r *reader) Read(p []byte) (int, error) {
	n, err := r.message.Read(p)
	if n > 0 {
		r.extendDeadline()
	}
	return n, err
}

// extendDeadline moves the read deadline after bytes have come. At the broker it also answers with a ping.
func (r *reader) extendDeadline() {
	if time.Since(r.extended) < heartbeat/8 {
		return
	}
	r.extended = time.Now()
	_ = r.conn.ws.SetReadDeadline(r.extended.Add(silence)) // fails only when the next read will
	if r.conn.peer == daemon && r.extended.Sub(r.answered) > heartbeat/2 {
		r.answered = r.extended
		go r.conn.ping()
	}
}

func (r *reader) readMessage() error {
	format, message, err := r.conn.ws.NextReader()
	if err != nil {
		return err
	}
	if format != websocket.BinaryMessage {
		return fmt.Errorf("%w: a text message", ErrProtocol)
	}
	r.message = message
	return r.readFrames()
}

func (r *reader) readFrames() error {
	for {
		h, err := readHeader(r, &r.scratch, r.conn.peer)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = r.readFrame(h)
		}
		if err != nil {
			return err
		}
	}
}

func (r *reader) readFrame(h header) error {
	f := Frame{Kind: h.kind}
	if h.kind.isData() {
		f.buffer = r.conn.mem.Buffer(h.length)
		f.Data = *f.buffer
	} else {
		f.Data = make([]byte, h.length)
	}
	if _, err := io.ReadFull(r, f.Data); err != nil {
		return fmt.Errorf("reading a frame: %w", err)
	}
	if h.kind == KindStart {
		if err := r.endOfMessage(); err != nil {
			return err
		}
	}
	if h.kind == KindHello || h.kind == KindDrain || h.kind == KindStart || h.kind == KindChild {
		return r.control(h, f.Data)
	}
	if h.kind == KindJob || h.kind == KindSettled {
		return r.conn.onJob(f.Data)
	}
	s := r.conn.stream(h.stream)
	switch {
	case s == nil || h.kind == KindPing:
		f.recycle(r.conn.mem)
	case h.kind == KindCredit:
		s.addCredit(int64(binary.BigEndian.Uint32(f.Data)))
	case h.kind == KindCancel:
		s.cancel(ErrCanceled)
	case h.kind == KindReset:
		s.cancel(ErrReset)
	default:
		return s.deliver(f)
	}
	return nil
}

// endOfMessage returns nil once the whole message has arrived. A broker whose write fails, if only
// at the last byte, takes its Start for unsent and may give it to another daemon.
func (r *reader) endOfMessage() error {
	if n, err := io.ReadFull(r, r.scratch[:1]); n > 0 {
		return fmt.Errorf("%w: a frame follows a start in its message", ErrProtocol)
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}
