package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"wardgate/internal/wire"
	"wardgate/policy"
)

// Every error of [Hub.Run] wraps one of these.
var (
	// ErrNotStarted means that no daemon got the action, so it is safe to send again.
	ErrNotStarted = errors.New("did not start")
	// ErrUnknown means that the action may have run, in whole or in part. It has been told to stop.
	ErrUnknown = errors.New("outcome unknown")
)

// grace is how long past an action's timeout a daemon may stay silent about it.
const grace = 10 * time.Second

// Policy is a compiled policy, which the daemon compiles again for its own check.
type Policy interface {
	Hash() string
	Spec() policy.Spec
}

// Run runs an action on the least busy daemon of a name, and writes its output as it comes, from the
// calling goroutine. It never sends an action twice. The end of ctx, or an error from stdin, stdout or
// stderr, ends the action and is wrapped in the error.
//
// A nil stdin is /dev/null. Run does not wait for a Read of stdin that is in progress when the action
// ends: the caller must make it return, by closing its source. Tools need no policy.
func (h *Hub) Run(ctx context.Context, name string, start *wire.Start, p Policy, stdin io.Reader, stdout, stderr io.Writer) (wire.Exit, error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	message := *start
	message.Input = stdin != nil
	l, stream, err := h.start(ctx, name, message, p)
	if err != nil {
		return wire.Exit{}, fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	defer h.update(l, func() { l.running-- })
	defer stream.Close()
	// A stdout that blocks must not keep a canceled command alive.
	defer context.AfterFunc(ctx, stream.Cancel)()
	if stdin != nil {
		go func() {
			if err := h.sendInput(stream, stdin); err != nil {
				abort(fmt.Errorf("reading the input: %w", err))
			}
		}()
	}
	exit, err := receive(stream, start.Timeout, stdout, stderr)
	if errors.Is(err, wire.ErrProtocol) {
		h.drop(l)
	}
	if err != nil {
		return wire.Exit{}, fmt.Errorf("%w on conclave %q: %w", ErrUnknown, name, err)
	}
	return exit, nil
}

// start tries daemons until one has been sent the action.
func (h *Hub) start(ctx context.Context, name string, start wire.Start, p Policy) (*link, *wire.Stream, error) {
	for ctx.Err() == nil {
		l, err := h.leastBusy(name)
		if err != nil {
			return nil, nil, err
		}
		stream, err := l.start(ctx, start, p)
		if err == nil {
			return l, stream, nil
		}
		h.update(l, func() { l.running-- })
		if errors.Is(err, wire.ErrEncoding) {
			return nil, nil, err
		}
		h.drop(l)
	}
	return nil, nil, context.Cause(ctx)
}

// leastBusy picks a daemon, and counts one more action against it.
func (h *Hub) leastBusy(name string) (*link, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.draining {
		return nil, errDraining
	}
	var best *link
	for _, l := range h.links[name] {
		if l.ready() && (best == nil || l.running < best.running) {
			best = l
		}
	}
	if best == nil {
		return nil, fmt.Errorf("the daemon of %q is not connected to this broker", name)
	}
	best.running++
	return best, nil
}

func (l *link) start(ctx context.Context, start wire.Start, p Policy) (*wire.Stream, error) {
	if p == nil {
		return l.conn.Start(ctx, &start)
	}
	l.startMu.Lock()
	defer l.startMu.Unlock()
	if start.PolicyHash = p.Hash(); start.PolicyHash != l.policyHash {
		start.Policy = new(p.Spec())
	}
	stream, err := l.conn.Start(ctx, &start)
	if err == nil {
		l.policyHash = start.PolicyHash
	}
	return stream, err
}

// sendInput returns only stdin's own error. A stream that ends early is for receive to report.
func (h *Hub) sendInput(stream *wire.Stream, stdin io.Reader) error {
	buffer := h.memory.Buffer(wire.MaxData)
	defer h.memory.Recycle(buffer)
	for stream.Context().Err() == nil {
		n, err := stdin.Read(*buffer)
		_ = stream.Send(wire.KindStdin, (*buffer)[:n])
		if err == io.EOF { //nolint:errorlint // an error that wraps io.EOF is input that broke off
			_ = stream.EndInput()
			break
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// receive copies output until the action exits.
func receive(stream *wire.Stream, timeout time.Duration, stdout, stderr io.Writer) (wire.Exit, error) {
	deadline := time.Now().Add(timeout)
	overdue := time.NewTimer(timeout + grace)
	defer overdue.Stop()
	if timeout <= 0 {
		overdue.Stop()
	}
	for {
		f, err := stream.Next(overdue.C)
		if err != nil {
			return wire.Exit{}, err
		}
		switch f.Kind {
		case wire.KindExit:
			return wire.DecodeExit(f.Data)
		case wire.KindStdout:
			_, err = stdout.Write(f.Data)
		default:
			_, err = stderr.Write(f.Data)
		}
		if err != nil {
			return wire.Exit{}, fmt.Errorf("writing the output: %w", err)
		}
		if timeout > 0 && time.Now().After(deadline) {
			overdue.Reset(grace) // a slow reader may take its time over what the command left
		}
	}
}
