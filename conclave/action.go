package conclave

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"wardgate/conclave/jobs"
	"wardgate/conclave/sandbox"
	"wardgate/conclave/secretfiles"
	"wardgate/internal/api"
	"wardgate/internal/wire"
	"wardgate/policy"
)

// action is one Start, from its arrival to its Exit.
type action struct {
	*daemon
	stream    *wire.Stream // on which it arrived; line has it from then on
	feed      *jobs.Feed   // of that link
	line      *jobs.Line
	kill      context.CancelCauseFunc
	timeout   time.Duration
	slot      slot
	start     *wire.Start
	policy    *policy.Policy
	policyErr error // why policy is nil
	output    *output
	clock     *clock
	waits     waits
	network   *network // nil unless its commands may use the proxy
	spans     []wire.Span
	failed    *sandbox.Rights                  // of the last program that failed, if any did
	secrets   atomic.Pointer[secretfiles.View] // nil until the roots are known, and if nothing is to be masked
	afterlife
	saving
}

func refused(format string, args ...any) error {
	return api.Refused.Errorf(format, args...)
}

func (a *action) serve() {
	ctx, kill := context.WithCancelCause(context.Background())
	defer kill(nil)
	a.kill = kill
	a.line = a.table.Begin(a.stream, a.start, kill)
	a.output = newOutput(a.line, narrowed(a.config.MaxOutputBytes, a.start.MaxOutput))
	exit, err := a.runInTurn(ctx)
	if err != nil {
		exit = exitFor(err)
	}
	if a.endLine() {
		a.endJob(exit, err)
	} else {
		a.exitLine(a.complete(exit))
	}
}

// complete sends what follows a line's output, and adds to its exit what the line has noted.
func (a *action) complete(exit wire.Exit) wire.Exit {
	exit = a.output.end(exit)
	a.explain(exit.Code)
	exit.Spans, exit.Exited = a.spans, a.exited
	exit.Dir = a.sessionDir
	return exit
}

// exitLine tells the caller how the action ended.
func (a *action) exitLine(exit wire.Exit) {
	exit.Message = a.secretValues().Mask(exit.Message)
	a.addTo(&exit)
	if lost := a.line.Exit(exit); lost != nil {
		a.log.Info("action ended unheard", "id", a.start.ID, "agent", a.start.Agent, "cause", lost)
	} else if exit.Cause == api.Failed {
		a.log.Error("action failed", "id", a.start.ID, "agent", a.start.Agent, "error", exit.Message)
	}
}

// writer returns what takes one of the action's outputs, for its caller or, later, for its job.
func (a *action) writer(kind wire.Kind) io.Writer {
	return api.WriterFunc(func(p []byte) (int, error) {
		a.delivering.RLock()
		defer a.delivering.RUnlock()
		if kind == wire.KindStdout {
			return a.output.stdout.Write(p)
		}
		return a.output.stderr.Write(p)
	})
}

// explain tells stderr which right a program that failed seems to have lacked.
func (a *action) explain(code int) {
	if a.failed == nil {
		return
	}
	complaint, lineBreak := a.output.stderr.recent, ""
	if len(complaint) == 0 {
		complaint = a.output.stdout.recent // the line may have had 2>&1
	} else if complaint[len(complaint)-1] != '\n' {
		lineBreak = "\n"
	}
	reason := a.explainNetwork(a.pool.Explain(code, complaint, *a.failed))
	reason = cmp.Or(a.explainProtected(complaint), reason)
	if reason != "" {
		_ = a.output.to.Send(wire.KindStderr, []byte(lineBreak+"wardgate-cli: "+reason+"\n")) // Exit reports a lost stream
	}
	a.failed = nil
}

// narrowed returns the daemon's limit, or the broker's if it has set a lower one.
func narrowed[N ~int64](ours, theirs N) N {
	if theirs > 0 {
		return min(ours, theirs)
	}
	return ours
}

func exitFor(err error) wire.Exit {
	if known, ok := errors.AsType[*api.Error](err); ok {
		return wire.Failed(known.Cause, known.Message)
	}
	if refusal, ok := errors.AsType[*policy.Refusal](err); ok {
		return wire.Failed(api.Refused, refusal.Error())
	}
	if errors.Is(err, sandbox.ErrNotAllowed) {
		return wire.Failed(api.Refused, err.Error())
	}
	return wire.Failed(api.Failed, "on the conclave: "+err.Error())
}

// runInTurn waits for a free slot, unless the action is a job, and runs it. Its timeout covers the wait.
func (a *action) runInTurn(ctx context.Context) (wire.Exit, error) {
	a.timeout = narrowed(a.config.Timeout, a.start.Timeout)
	if a.start.Background {
		a.timeout = narrowed(a.jobAge, a.start.Timeout)
	}
	ctx, clock, stop := withPausableTimeout(ctx, a.timeout)
	defer stop()
	a.clock = clock
	if !a.start.Background && !a.takeSlot(ctx) {
		const message = "timed out after %s, and did not start: " + noSlot
		return wire.Exit{}, api.TimedOut.Errorf(message, a.timeout, MaxRunning, MaxAllRunning)
	}
	exit, err := a.run(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = api.TimedOut.Errorf("timed out after %s", a.timeout)
	}
	return exit, err
}

// run gives the action its stdio. It frees the slot once the line has ended, which may be long
// before a slow reader has taken the output.
func (a *action) run(ctx context.Context) (wire.Exit, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	std, outputs, err := a.openStdio(stop)
	defer outputs.finish()
	defer a.endCheckpoint()
	var exit wire.Exit
	if err == nil {
		exit, err = a.dispatch(ctx, std)
	}
	a.releaseSlot()
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if a.rest == nil {
		return exit, err
	}
	if err != nil {
		exit = exitFor(err)
	}
	return a.runRest(ctx, exit, outputs)
}

func (a *action) span(name string, start time.Time, took time.Duration) {
	if a.start.Trace {
		a.spans = append(a.spans, wire.Span{Name: name, Start: start, Duration: took})
	}
}
