package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/hub"
	"wardgate/internal/broker/store"
	"wardgate/internal/scan"
	"wardgate/internal/wire"
)

// attachWait is how long a broker waits for a command's daemon, before the caller is told to try again or elsewhere.
const attachWait = time.Second

// Reattachable is the [Output] of a caller that can attach again after its connection has broken.
type Reattachable interface {
	Output
	Kept(api.Kept)
	// Reaches gives the offset at which the caller would attach once it has the next write.
	Reaches(offset int64)
}

// resumableInput is the Input of a caller that can send it from an offset, which must be set before the first Read.
type resumableInput interface{ StartAt(offset int64) }

// tellKept tells a caller who can make use of it that the action outlives this connection.
func (t *task) tellKept(kept api.Kept) {
	if out, ok := t.out.(Reattachable); ok && kept.Grace > 0 {
		out.Kept(kept)
	}
}

// tellLost tells the caller that the broker waits for the daemon to come back.
func (t *task) tellLost(conclave string, grace time.Duration) {
	notice := fmt.Sprintf("the link to %s was lost, and the command goes on; waiting up to %v for its daemon",
		conclave, grace)
	if t.buffers() {
		t.result.Notices = append(t.result.Notices, notice)
		return
	}
	fmt.Fprintf(t.out.Stderr(), "wardgate-cli: %s\n", notice)
}

func (t *task) buffers() bool {
	_, buffers := t.out.(interface{ Buffers() })
	return buffers
}

// parts is the scan of a command's two outputs, from a position that may not be their start.
type parts struct {
	*scanned
	out, err *scan.Part
}

// begin starts the scan at a position.
func (p *parts) begin(at wire.Position) {
	t := p.task
	p.out = p.part(&t.tails.stdout, p.digested(t.out.Stdout()), at.From.Stdout, at.Show.Stdout, at.TTY)
	p.err = p.part(&t.tails.stderr, p.digestedErrors(t.out.Stderr()), at.From.Stderr, at.Show.Stderr, false)
}

func (p *parts) part(end *tail, w io.Writer, from, show int64, terminal bool) (part *scan.Part) {
	if out, ok := p.task.out.(Reattachable); ok {
		direct := w
		w = api.WriterFunc(func(text []byte) (int, error) {
			out.Reaches(part.Reached())
			return direct.Write(text)
		})
	}
	part = p.Part(p.counted(end, w), from, show, terminal)
	return part
}

// writers returns what takes the daemon's stdout and stderr. Output that comes before a position starts at zero.
func (p *parts) writers() (stdout, stderr io.Writer) {
	into := func(part **scan.Part) io.Writer {
		return p.bounded(api.WriterFunc(func(text []byte) (int, error) {
			if *part == nil {
				p.begin(wire.Position{})
			}
			return (*part).Write(text)
		}))
	}
	return into(&p.out), into(&p.err)
}

// follow passes a line's output to the caller, until the line ends or this broker loses hold of it.
func (w *conclaveWork) follow(ctx context.Context, t *task, call *daemonCall) error {
	output := &parts{scanned: t.scan(ctx, t.agent.Scan)}
	call.running.OnLost = func() { t.tellLost(w.conclave.Name, w.conclave.ReconnectGrace) }
	call.running.OnPosition = func(at wire.Position) {
		output.begin(at)
		if input, ok := t.input.stream.(resumableInput); ok && at.Input != nil {
			input.StartAt(*at.Input)
		}
		t.tellKept(call.running.Kept())
	}
	if t.req.Attach == nil {
		t.tellKept(call.running.Kept())
	}
	stdout, stderr := output.writers()
	exit, err := call.attach(t, stdout, stderr)
	if errors.Is(err, hub.ErrDetached) || exit.Detached {
		// What the filter holds back is scanned again, with what follows it, by the next broker.
		t.leaveOpen(call.running.Daemon())
		t.result.Detached = !exit.Detached
		return api.Unknown.Errorf("outcome unknown: this connection has lost hold of the command, which may go on; " +
			"look at what it did before you repeat it")
	}
	if t.req.Attach != nil && output.out == nil {
		t.unrecorded = true // the daemon did not let it attach, so this is not the command's end
	}
	report := output.end(ctx)
	if t.req.Attach != nil && t.req.Attach.Offsets != (api.Offsets{}) {
		t.record.OutputDigest, t.record.StderrDigest = "", "" // this broker has seen only the rest
		t.record.OutputBytes += t.req.Attach.Stdout + t.req.Attach.Stderr
	}
	if exit.Job != nil {
		err = cmp.Or(t.noteJob(ctx, call.running.Daemon(), exit), err)
	} else if w.req.Background && errors.Is(err, hub.ErrUnknown) {
		t.leaveOpen(call.running.Daemon()) // the job may have started
	}
	return cmp.Or(output.stopped(report), err, corrupted(report))
}

// reattach takes up a command that started through this broker or another, from where its caller had got to.
// It decides nothing anew but whether the agent may still act, since the command runs already.
func (t *task) reattach(ctx context.Context) error {
	g, attach := t.gate, t.req.Attach
	t.unrecorded = true
	earlier, err := g.opts.Audit.Lookup(ctx, t.req.ID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if err != nil || earlier.Agent != t.caller.Agent || !isLine(earlier) {
		// A broker with a database of its own does not know it either, so the caller may try another.
		return api.Unavailable.Errorf("none of your commands has started under the id %s", t.req.ID)
	}
	if earlier.Failure == string(api.Refused) { // a filter may have held its output back
		return api.Refused.Errorf("%s", earlier.Reason)
	}
	start := &wire.Start{ID: t.req.ID, Agent: t.caller.Agent, Tool: wire.ToolAttach, Daemon: attach.Daemon}
	start.Args.Job, start.Args.Offsets = t.req.ID, attach.Offsets
	w, err := t.planReattach(ctx, earlier)
	if _, refused := errors.AsType[*api.Error](err); refused {
		start.Tool = wire.ToolAbandon
		_, _ = g.hub.Ask(ctx, earlier.Scope.Name(), start, io.Discard) // otherwise its grace ends it
	}
	if err != nil {
		return err
	}
	name := w.conclave.Name
	if start.Daemon, err = t.findKeeper(ctx, earlier); err != nil {
		return err
	}
	start.Grace, start.Lookback = w.conclave.ReconnectGrace, scan.Lookback
	running, err := g.hub.Start(ctx, name, start, nil, t.budgeted(t.input.reader()))
	if err != nil {
		return api.Unavailable.Errorf("%v", err)
	}
	t.record, t.began = *earlier, earlier.Time
	t.record.Marks = append(t.record.Marks, "reattached")
	t.started, t.unrecorded = true, earlier.Phase == audit.End
	err = w.follow(ctx, t, &daemonCall{running: running})
	if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Cause == api.NoSuch {
		return forgotten(earlier)
	}
	return err
}

// findKeeper returns the daemon that has the command. A caller that streamed has been told which that is.
func (t *task) findKeeper(ctx context.Context, earlier *audit.Record) (string, error) {
	name, kept := earlier.Scope.Name(), t.req.Attach.Kept
	away := api.Unavailable.Errorf("the daemon of %q is not connected to this broker", name)
	if kept.Daemon == "" {
		daemon, found := t.gate.find(ctx, name, t.caller.Agent, api.JobArgs{Job: t.req.ID})
		if found.Cause == api.NoSuch && len(t.gate.hub.Daemons(name)) > 0 {
			return "", forgotten(earlier)
		} else if found.Cause != "" {
			return "", away
		}
		return daemon, nil
	}
	switch err := t.gate.hub.Await(ctx, name, kept, time.Now().Add(attachWait)); {
	case errors.Is(err, hub.ErrRestarted):
		return "", api.Unknown.Errorf("outcome unknown: %v; look at what the action did before you repeat it", err)
	case err != nil:
		return "", away
	}
	return kept.Daemon, nil
}

// isLine reports whether a record is that of a line or a template which an agent has started.
func isLine(r *audit.Record) bool {
	return (r.Phase == audit.Start || r.Phase == audit.End) && api.ClassOf(r.Tool) == api.ClassExec && r.Parent == ""
}

// planReattach gives the task what it needs to scan the output of a command that is on record.
func (t *task) planReattach(ctx context.Context, earlier *audit.Record) (*conclaveWork, error) {
	d, err := t.decider(ctx)
	if err != nil {
		return nil, err
	}
	t.req.Tool, t.req.Conclave = earlier.Tool, earlier.Scope.Name()
	w, plan, err := d.onConclave(&t.req)
	if err != nil {
		return nil, err
	}
	if earlier.Tool == api.ToolRun {
		template, ok := w.conclave.Templates[earlier.Line]
		if !ok {
			return nil, api.Refused.Errorf("refused: the template %s is gone from the config, so it was ended", earlier.Line)
		}
		plan.filter = template.Filter
	}
	t.planned = plan
	return w, nil
}

// forgotten is the error for a command that its daemon no longer has.
func forgotten(earlier *audit.Record) error {
	if earlier.ExitCode != nil && earlier.Failure == "" {
		return api.Cut.Errorf("the command ended with exit code %d, and the rest of its output is no longer kept",
			*earlier.ExitCode)
	}
	return api.Unknown.Errorf("outcome unknown: the conclave no longer has the command, which has ended or was killed; " +
		"look at what it did before you repeat it")
}
