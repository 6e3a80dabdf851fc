package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"wardgate/internal/api"
)

// ErrReset is why a child's stream ended when the peer gave it up.
var ErrReset = errors.New("closed by the other end of the link")

// Pipe is the stream of a [Child]. Once the child is allowed, it carries bytes both ways, like a
// TCP connection. Any goroutine may write or close; one at a time may read.
type Pipe struct {
	// OnWait and OnNotice are called, if they are set, from the goroutine that reads.
	OnWait   func(*api.Waiting) // with nil once the wait is over
	OnNotice func(text string)

	stream  *Stream
	weight  int64
	unread  []byte
	readErr error

	sentEnd, gotEnd atomic.Bool
	closing         sync.Once
}

// Context ends when either end closes the pipe early, with [ErrReset] for the peer, or when its link dies.
func (p *Pipe) Context() context.Context { return p.stream.ctx }

// Waiting tells the daemon of a wait for an approver or, with nil, that it is over.
func (p *Pipe) Waiting(w *api.Waiting) error { return p.stream.Waiting(w) }

// Answer sends the broker's word on the child.
func (p *Pipe) Answer(answer Answer) error {
	answer.Message = shorten(answer.Message)
	return p.stream.sendMessage(KindAnswer, answer)
}

// Notice gives the daemon a line for the parent's stderr.
func (p *Pipe) Notice(text string) error { return p.stream.sendMessage(KindNotice, shorten(text)) }

// AwaitAnswer returns the broker's word on the child. Its error means that there is none.
func (p *Pipe) AwaitAnswer() (answer Answer, err error) {
	f, err := p.next()
	if err != nil {
		return answer, err
	}
	if f.Kind != KindAnswer {
		return answer, fmt.Errorf("%w: a frame of kind %d before a child's answer", ErrProtocol, f.Kind)
	}
	err = decode(f.Data, &answer)
	return answer, err
}

// next returns the next frame that is not for OnWait or OnNotice.
func (p *Pipe) next() (Frame, error) {
	for {
		f, err := p.stream.Next(nil)
		switch {
		case err != nil:
		case f.Kind == KindWaiting:
			var w *api.Waiting
			if w, err = DecodeWaiting(f.Data); err == nil && p.OnWait != nil {
				p.OnWait(w)
			}
		case f.Kind == KindNotice:
			var text string
			if err = decode(f.Data, &text); err == nil && p.OnNotice != nil {
				p.OnNotice(text)
			}
		default:
			return f, nil
		}
		if err != nil {
			return Frame{}, err
		}
	}
}

// fill waits until there is data to read, or returns why there is no more.
func (p *Pipe) fill() error {
	if len(p.unread) == 0 && p.readErr == nil {
		p.unread, p.readErr = p.nextData()
	}
	return p.readErr
}

func (p *Pipe) nextData() ([]byte, error) {
	f, err := p.next()
	switch {
	case err != nil:
		return nil, err
	case f.Kind == KindData:
		return f.Data, nil
	case f.Kind != KindEnd:
		return nil, fmt.Errorf("%w: a frame of kind %d among a child's data", ErrProtocol, f.Kind)
	}
	p.gotEnd.Store(true)
	var end Answer
	if err := decode(f.Data, &end); err != nil {
		return nil, err
	}
	if err := end.Err(); err != nil {
		return nil, err
	}
	return nil, io.EOF
}

// Read returns io.EOF only after the peer's CloseWrite, and an [*api.Error] after its Abort.
func (p *Pipe) Read(b []byte) (int, error) {
	if err := p.fill(); err != nil {
		return 0, err
	}
	n := copy(b, p.unread)
	p.unread = p.unread[n:]
	return n, nil
}

// WriteTo writes each frame from the buffer in which it arrived.
func (p *Pipe) WriteTo(w io.Writer) (total int64, err error) {
	for p.fill() == nil {
		n, err := w.Write(p.unread)
		p.unread = p.unread[n:]
		total += int64(n)
		if err != nil {
			return total, err
		}
	}
	if errors.Is(p.readErr, io.EOF) && p.gotEnd.Load() {
		return total, nil
	}
	return total, p.readErr
}

// Write sends b at once, waiting while the peer has no room.
func (p *Pipe) Write(b []byte) (int, error) {
	if err := p.stream.Send(KindData, b); err != nil {
		return 0, err
	}
	return len(b), nil
}

// ReadFrom sends all that r has. Its buffer is large only while r fills it and the peer keeps up.
func (p *Pipe) ReadFrom(r io.Reader) (total int64, err error) {
	const idleSize = 16 << 10
	mem := p.stream.conn.mem
	for size := idleSize; ; {
		buffer := mem.Buffer(size)
		n, readErr := r.Read(*buffer)
		_, err := p.Write((*buffer)[:n])
		mem.Recycle(buffer)
		if err != nil {
			return total, err
		}
		total += int64(n)
		if readErr == io.EOF { //nolint:errorlint // an error that wraps io.EOF is data that broke off
			return total, nil
		}
		if readErr != nil {
			return total, readErr
		}
		size = idleSize
		if n >= idleSize {
			size = max(idleSize, p.stream.room())
		}
	}
}

// CloseWrite tells the peer that the data is whole.
func (p *Pipe) CloseWrite() error { return p.end(Answer{}) }

// Abort tells the peer why the data breaks off. After CloseWrite it does nothing.
func (p *Pipe) Abort(why *api.Error) error {
	return p.end(Answer{Cause: why.Cause, Message: shorten(why.Message)})
}

func (p *Pipe) end(how Answer) error {
	if p.sentEnd.Swap(true) {
		return nil
	}
	return p.stream.sendMessage(KindEnd, how)
}

// Close frees the stream. Unless the data has ended both ways, the peer's Context ends too, though
// it can still read what was sent.
func (p *Pipe) Close() error {
	p.closing.Do(func() {
		s := p.stream
		known := errors.Is(context.Cause(s.ctx), ErrReset) || p.sentEnd.Load() && p.gotEnd.Load()
		s.mu.Lock()
		s.canceled = true
		s.mu.Unlock()
		s.Close()
		s.conn.children.Add(-p.weight)
		if !known {
			_ = s.conn.send(s.id, frame{kind: KindReset}) // a dead link resets too
		}
	})
	return nil
}
