package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/wire"
	"wardgate/policy"
)

// Every error of [Hub.Start] wraps ErrNotStarted, and every error of [Running.Attach] wraps ErrUnknown.
var (
	// ErrNotStarted means that no daemon got the action, so it is safe to send again.
	ErrNotStarted = errors.New("did not start")
	// ErrUnknown means that the action may have run, in whole or in part. It has been told to stop.
	ErrUnknown = errors.New("outcome unknown")
)

// grace is how long past an action's timeout a daemon may send nothing before its outcome counts as unknown.
const grace = 10 * time.Second

// Policy is a compiled policy, which the daemon compiles again for its own check.
type Policy interface {
	Hash() string
	Spec() policy.Spec
}

// Running is an action that a daemon has been sent. It counts against that daemon until Attach returns.
type Running struct {
	// OnWait, if set, is called by Attach when a child of the action waits for an approver, and with
	// nil once none does.
	OnWait func(*api.Waiting)

	hub      *Hub
	link     *link
	stream   *wire.Stream
	abort    context.CancelCauseFunc
	deadline time.Time // zero if the action has no timeout
	paused   time.Time // since when the timeout stands still; zero if it runs
}

// Start sends an action to the least busy daemon of a name, and never sends it twice. The caller must
// then call [Running.Attach]. The end of ctx, or an error from stdin, ends the action.
//
// A nil stdin is /dev/null. Nothing waits for a Read of stdin that is in progress when the action
// ends: the caller must make it return, by closing its source. Tools need no policy.
func (h *Hub) Start(ctx context.Context, name string, start *wire.Start, p Policy, stdin io.Reader) (*Running, error) {
	ctx, abort := context.WithCancelCause(ctx)
	message := *start
	message.Input = stdin != nil
	l, stream, err := h.send(ctx, name, message, p)
	if err != nil {
		abort(nil)
		return nil, fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	// A stdout that blocks must not keep a canceled command alive.
	context.AfterFunc(ctx, stream.Cancel)
	if stdin != nil {
		go func() {
			if err := h.sendInput(stream, stdin); err != nil {
				abort(fmt.Errorf("reading the input: %w", err))
			}
		}()
	}
	r := &Running{hub: h, link: l, stream: stream, abort: abort}
	if start.Timeout > 0 {
		r.deadline = time.Now().Add(start.Timeout)
	}
	return r, nil
}

// Attach writes the action's output as it comes, from the calling goroutine, and returns how it ended.
// An error from stdout or stderr ends the action. The error wraps whatever ended it.
func (r *Running) Attach(stdout, stderr io.Writer) (wire.Exit, error) {
	defer r.abort(nil)
	defer r.hub.update(r.link, func() { r.link.running-- })
	defer r.stream.Close()
	exit, err := r.receive(stdout, stderr)
	if errors.Is(err, wire.ErrProtocol) {
		r.hub.drop(r.link)
	}
	if err != nil {
		return wire.Exit{}, fmt.Errorf("%w on conclave %q: %w", ErrUnknown, r.link.name, err)
	}
	return exit, nil
}

// send tries daemons until one has been sent the action.
func (h *Hub) send(ctx context.Context, name string, start wire.Start, p Policy) (*link, *wire.Stream, error) {
	for ctx.Err() == nil {
		l, err := h.leastBusy(name, &start)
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
func (h *Hub) leastBusy(name string, start *wire.Start) (*link, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.draining {
		return nil, errDraining
	}
	var best *link
	for _, l := range h.links[name] {
		if !l.ready() || start.Daemon != "" && start.Daemon != l.hello.ID {
			continue
		}
		if best == nil || l.running < best.running {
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
	start.PolicyHash = p.Hash()
	if start.PolicyHash != l.policyHash {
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
func (r *Running) receive(stdout, stderr io.Writer) (wire.Exit, error) {
	overdue := time.NewTimer(time.Until(r.deadline) + grace)
	defer overdue.Stop()
	if r.deadline.IsZero() {
		overdue.Stop()
	}
	for {
		f, err := r.stream.Next(overdue.C)
		if err != nil {
			return wire.Exit{}, err
		}
		switch f.Kind {
		case wire.KindExit:
			return wire.DecodeExit(f.Data)
		case wire.KindWaiting:
			if err := r.wait(f.Data, overdue); err != nil {
				return wire.Exit{}, err
			}
		case wire.KindStdout:
			_, err = stdout.Write(f.Data)
		default:
			_, err = stderr.Write(f.Data)
		}
		if err != nil {
			return wire.Exit{}, fmt.Errorf("writing the output: %w", err)
		}
		if !r.deadline.IsZero() && r.paused.IsZero() && time.Now().After(r.deadline) {
			overdue.Reset(grace) // a slow caller may still be reading output from before the timeout
		}
	}
}

// wait takes a Waiting frame. The action's deadline moves by as long as its children wait.
func (r *Running) wait(payload []byte, overdue *time.Timer) error {
	w, err := wire.DecodeWaiting(payload)
	switch {
	case err != nil:
		return err
	case r.deadline.IsZero():
	case w != nil && r.paused.IsZero():
		r.paused = time.Now()
		overdue.Stop()
	case w == nil && !r.paused.IsZero():
		r.deadline, r.paused = r.deadline.Add(time.Since(r.paused)), time.Time{}
		overdue.Reset(time.Until(r.deadline) + grace)
	}
	if r.OnWait != nil {
		r.OnWait(w)
	}
	return nil
}
