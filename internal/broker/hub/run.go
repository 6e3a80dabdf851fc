package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/wire"
	"wardgate/policy"
)

// Every error of [Hub.Start] wraps ErrNotStarted, and every error of [Running.Attach] wraps ErrUnknown
// or is [ErrDetached].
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

// Frugal is input for which the broker has little memory. It is sent in small pieces, and only the last few
// can be sent again after a link is lost.
type Frugal struct{ io.Reader }

const frugalPiece = 16 << 10

// Running is an action that a daemon has been sent. It counts against that daemon until Attach returns.
type Running struct {
	// OnWait, if set, is called by Attach when a child of the action waits for an approver, and with
	// nil once none does.
	OnWait func(*api.Waiting)
	// OnPosition, if set, is called by Attach before the output of a call whose answer opens with a position.
	OnPosition func(wire.Position)
	// OnLost, if set, is called by Attach when it begins to wait for a daemon whose link was lost.
	OnLost func()

	hub    *Hub
	start  wire.Start
	ctx    context.Context
	abort  context.CancelCauseFunc
	link   *link
	stream *wire.Stream

	received   api.Offsets
	input      *api.Replay // of an action that has input and a grace
	inputPiece int         // how much input is read at a time
	inputStart int64       // the offset, in the action's input, at which that begins
	lost       time.Time   // since when it has no link; zero while it has one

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
	r := &Running{hub: h, start: *start, ctx: ctx, abort: abort}
	// The answer to an attach says whether it wants input, and from where.
	r.start.Input = stdin != nil && start.Tool != wire.ToolAttach
	if start.Grace > 0 {
		r.start.Owner = rand.Uint64()
	}
	l, stream, err := h.send(ctx, name, r.start, p)
	if err != nil {
		abort(nil)
		return nil, fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	r.use(l, stream)
	r.inputPiece = wire.MaxData
	inFlight := maxInputInFlight
	if _, frugal := stdin.(Frugal); frugal {
		r.inputPiece, inFlight = frugalPiece, 4*frugalPiece
	}
	if stdin != nil && (start.Grace > 0 || start.Tool == wire.ToolAttach) {
		r.input = api.NewReplay(stdin, inFlight)
		stdin = r.input.From(0)
	}
	if r.start.Input {
		r.feed(stdin)
	}
	if start.Timeout > 0 {
		r.deadline = time.Now().Add(start.Timeout)
	}
	return r, nil
}

func (r *Running) use(l *link, stream *wire.Stream) {
	r.link, r.stream = l, stream
	// A stdout that blocks must not keep a canceled command alive.
	context.AfterFunc(r.ctx, stream.Cancel)
}

// feed sends input on the current stream.
func (r *Running) feed(stdin io.Reader) {
	stream := r.stream
	go func() {
		if err := r.hub.sendInput(stream, stdin, r.inputPiece); err != nil {
			r.abort(fmt.Errorf("reading the input: %w", err))
		}
	}()
}

// Attach writes the action's output as it comes, from the calling goroutine, and returns how it ended.
// An error from stdout or stderr ends the action. The error wraps whatever ended it.
// If the link is lost, an action with a grace is taken up again once its daemon is back.
func (r *Running) Attach(stdout, stderr io.Writer) (wire.Exit, error) {
	defer r.abort(nil)
	for {
		exit, err := r.receive(stdout, stderr)
		if errors.Is(err, wire.ErrProtocol) {
			r.hub.drop(r.link)
		}
		survives := err != nil && r.survives()
		if err != nil && r.link.conn.Err() != nil {
			err = linkError{err}
		}
		r.stream.Close()
		r.hub.update(r.link, func() { r.link.running-- })
		if survives {
			if err = r.rejoin(); err == nil {
				continue
			}
		}
		if err != nil && !errors.Is(err, ErrDetached) {
			err = fmt.Errorf("%w on conclave %q: %w", ErrUnknown, r.link.name, err)
		}
		return exit, err
	}
}

// linkError is an error that counts as [ErrLinkLost], and keeps its own words.
type linkError struct{ error }

func (e linkError) Unwrap() []error { return []error{e.error, ErrLinkLost} }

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
	best := h.pick(name, start)
	if best == nil {
		return nil, fmt.Errorf("the daemon of %q is not connected to this broker", name)
	}
	best.running++
	return best, nil
}

// pick prefers a daemon on which the agent has jobs, since only there can its commands reach them.
// The caller holds the lock.
func (h *Hub) pick(name string, start *wire.Start) (best *link) {
	for _, l := range h.links[name] {
		if !l.ready() || l.conn.Err() != nil || start.Daemon != "" && start.Daemon != l.hello.ID {
			continue
		}
		if best == nil || cmp.Or(l.jobsOf[start.Agent]-best.jobsOf[start.Agent], best.running-l.running) > 0 {
			best = l
		}
	}
	return best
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
func (h *Hub) sendInput(stream *wire.Stream, stdin io.Reader, piece int) error {
	buffer := h.memory.Buffer(piece)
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
	if r.deadline.IsZero() || !r.lost.IsZero() {
		overdue.Stop()
	}
	for {
		f, err := r.stream.Next(overdue.C)
		if err != nil {
			return wire.Exit{}, err
		}
		switch f.Kind {
		case wire.KindExit:
			exit, err := wire.DecodeExit(f.Data)
			if exit.Cause == api.NoSuch && !r.lost.IsZero() {
				return wire.Exit{}, errors.New("the link was lost, and the daemon no longer has the command")
			}
			return exit, err
		case wire.KindWaiting:
			if err := r.wait(f.Data, overdue); err != nil {
				return wire.Exit{}, err
			}
		case wire.KindPosition:
			if err := r.position(f.Data, overdue); err != nil {
				return wire.Exit{}, err
			}
		case wire.KindStdout:
			r.received.Stdout += int64(len(f.Data))
			_, err = stdout.Write(f.Data)
		default:
			r.received.Stderr += int64(len(f.Data))
			_, err = stderr.Write(f.Data)
		}
		if err != nil {
			err = fmt.Errorf("writing the output: %w", err)
			r.abort(err)
			return wire.Exit{}, err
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
