package gate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"

	"wardgate/internal/api"
	"wardgate/internal/broker/hub"
	"wardgate/internal/wire"
)

func (w *conclaveWork) start(ctx context.Context, t *task) (attachFunc, error) {
	call, err := w.send(ctx, t, false)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error { return w.attach(ctx, t, call) }, nil
}

func (w *conclaveWork) attach(ctx context.Context, t *task, call *daemonCall) error {
	if w.req.Tool == api.ToolRequestAccess {
		return w.grantFolder(ctx, t, call)
	}
	if w.plan != nil {
		return w.follow(ctx, t, call)
	}
	if w.req.Tool == api.ToolSearch {
		return w.search(ctx, t, call)
	}
	output := t.scan(ctx, t.agent.Scan)
	stdout, stderr := output.stdout(t.out.Stdout()), output.stderr(t.out.Stderr())
	var err error
	if w.req.Tool == api.ToolCLIs {
		err = w.listCLIs(t, call, stdout, stderr)
	} else {
		_, err = call.attach(t, stdout, stderr)
	}
	report := output.end(ctx)
	return cmp.Or(output.stopped(report), err, corrupted(report))
}

// daemonCall is an action, or its preview, that a daemon has been sent.
type daemonCall struct {
	running *hub.Running
	input   *meter // nil without input
}

// send gives the action to a daemon. The caller must then call attach.
func (w *conclaveWork) send(ctx context.Context, t *task, preview bool) (*daemonCall, error) {
	start := &wire.Start{
		Daemon:     w.daemon,
		ID:         w.req.ID,
		Agent:      t.caller.Agent,
		Tool:       w.req.Tool,
		Cwd:        w.conclave.Cwd,
		Plan:       w.plan,
		Arguments:  w.arguments,
		Decision:   t.decision,
		Context:    w.context,
		Timeout:    t.timeout(),
		MaxInput:   w.conclave.MaxInputBytes,
		MaxOutput:  w.conclave.MaxOutputBytes,
		History:    w.history,
		Preview:    preview,
		NoWait:     w.req.NoWait,
		Expect:     t.expect,
		Markers:    t.filter.Markers(),
		MaskValues: t.filter.HidesKeys(t.agent.Scan),
		Trace:      t.gate.opts.Observer.Tracing(),
	}
	if w.plan == nil {
		start.Args = w.req.Args
	} else {
		w.setLifetime(ctx, t, start)
	}
	call := &daemonCall{}
	stdin := t.input.reader()
	if stdin != nil {
		call.input = &meter{Reader: stdin}
		if w.plan == nil && t.input.whole == nil {
			call.input.digest = sha256.New()
		}
		stdin = call.input
	}
	var err error
	call.running, err = t.gate.hub.Start(ctx, w.conclave.Name, start, w.policy, t.budgeted(stdin))
	switch {
	case errors.Is(err, wire.ErrEncoding):
		return nil, api.TooLarge.Errorf("refused: the line expands to more than a conclave accepts; split it")
	case err != nil:
		return nil, api.Unavailable.Errorf("%v; try again in a moment", err)
	}
	return call, nil
}

// attach copies the action's output until it ends, and puts its exit code into the task's result.
func (c *daemonCall) attach(t *task, stdout, stderr io.Writer) (wire.Exit, error) {
	c.running.OnWait = t.childWaits
	exit, err := c.running.Attach(stdout, stderr)
	if c.input != nil {
		c.input.report(&t.record)
	}
	if err != nil {
		return exit, api.Unknown.Errorf("%w; look at what the action did before you repeat it", err)
	}
	for _, span := range exit.Spans {
		span.Name = t.mask(span.Name)
		t.observed.Conclave = append(t.observed.Conclave, span)
	}
	t.noteChanged(exit)
	t.result.Exited = exit.Exited
	if exit.Dir != "" {
		t.noteDir(exit.Dir)
	}
	if exit.Waiting != nil {
		exit.Waiting.Reason = t.mask(exit.Waiting.Reason)
		t.result.Approval = exit.Waiting
	}
	if exit.Cause != "" {
		return exit, exit.Cause.Errorf("%s", cmp.Or(exit.Message, "the conclave reports: "+string(exit.Cause)))
	}
	t.result.ExitCode, t.result.Message = exit.Code, t.mask(exit.Message)
	return exit, nil
}
