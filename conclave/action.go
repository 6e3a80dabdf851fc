package conclave

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"

	"wardgate/conclave/sandbox"
	"wardgate/conclave/secretfiles"
	"wardgate/internal/api"
	"wardgate/internal/wire"
	"wardgate/policy"
)

// action is one Start, from its arrival to its Exit.
type action struct {
	*daemon
	stream    *wire.Stream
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
}

// stdio is an action's input and output.
type stdio struct {
	stdin          io.Reader // nil unless the caller gave one
	stdout, stderr *os.File
}

func refused(format string, args ...any) error {
	return api.Refused.Errorf(format, args...)
}

func (a *action) serve() {
	defer a.stream.Close()
	began := time.Now()
	a.output = newOutput(a.stream, narrowed(a.config.MaxOutputBytes, a.start.MaxOutput))
	exit, err := a.runInTurn()
	if err != nil {
		exit = exitFor(err)
	}
	exit.Message = a.secretValues().Mask(exit.Message)
	exit = a.output.end(exit)
	a.explain(exit.Code)
	exit.Spans = a.spans
	if lost := a.stream.Exit(exit); lost != nil {
		a.log.Info("action ended unheard", "id", a.start.ID, "agent", a.start.Agent,
			"after", time.Since(began), "cause", lost)
	} else if exit.Cause == api.Failed {
		a.log.Error("action failed", "id", a.start.ID, "agent", a.start.Agent, "error", exit.Message)
	}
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
	if reason := a.explainNetwork(a.pool.Explain(code, complaint, *a.failed)); reason != "" {
		_ = a.stream.Send(wire.KindStderr, []byte(lineBreak+"wardgate-cli: "+reason+"\n")) // Exit reports a lost stream
	}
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

// runInTurn waits for a free slot and runs the action. Its timeout covers the wait.
func (a *action) runInTurn() (wire.Exit, error) {
	timeout := narrowed(a.config.Timeout, a.start.Timeout)
	ctx, clock, stop := withPausableTimeout(a.stream.Context(), timeout)
	defer stop()
	a.clock = clock
	arrived := time.Now()
	select {
	case a.slots <- struct{}{}:
	case <-ctx.Done():
		const message = "timed out after %s, and did not start: the conclave was running %d other commands"
		return wire.Exit{}, api.TimedOut.Errorf(message, timeout, MaxRunning)
	}
	a.span("wait", arrived, time.Since(arrived))
	exit, err := a.run(ctx, func() { <-a.slots })
	if errors.Is(err, context.DeadlineExceeded) {
		err = api.TimedOut.Errorf("timed out after %s", timeout)
	}
	return exit, err
}

// run gives the action its stdio. It calls ended once no process is left, which may be long
// before a slow reader has taken the output.
func (a *action) run(ctx context.Context, ended func()) (wire.Exit, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	maskedOut, maskedErr := a.masked(&a.output.stdout), a.masked(&a.output.stderr)
	defer maskedErr.Close() // Exit reports a lost stream
	defer maskedOut.Close()
	stdout := &pump{to: maskedOut, memory: &a.memory}
	stderr := &pump{to: maskedErr, memory: &a.memory}
	defer stderr.finish()
	defer stdout.finish()
	defer ended()
	if err := cmp.Or(stdout.start(), stderr.start()); err != nil {
		return wire.Exit{}, err
	}
	std := stdio{stdout: stdout.command, stderr: stderr.command}
	if a.start.Input {
		std.stdin = &input{stream: a.stream, stop: stop, limit: narrowed(a.config.MaxInputBytes, a.start.MaxInput)}
	}
	exit, err := a.dispatch(ctx, std)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return exit, err
}

func (a *action) span(name string, start time.Time, took time.Duration) {
	if a.start.Trace {
		a.spans = append(a.spans, wire.Span{Name: name, Start: start, Duration: took})
	}
}
