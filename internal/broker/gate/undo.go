package gate

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/store"
	"wardgate/internal/term"
	"wardgate/internal/wire"
)

// historyWork is a call of changes or undo.
type historyWork struct{ *conclaveWork }

func (w *conclaveWork) planHistory(plan *planned) error {
	if err := checkActionID(w.req.ActionID); err != nil {
		return err
	}
	plan.work = historyWork{w}
	plan.decision = w.policy.DecideHistory(w.req.Tool, w.req.ActionID, w.req.Diff, w.context)
	return nil
}

func checkActionID(id string) error {
	if id == "" || len(id) > maxIDLength || strings.Trim(id, idCharacters) != "" {
		return api.Usage.Errorf("action_id %.80q is not the id of an action; "+
			"a result has it with --json, and wardgate-cli history lists yours", id)
	}
	return nil
}

// words are the call's arguments, as on the command line.
func (w historyWork) words() []string {
	switch {
	case w.req.Since:
		return []string{"--since", w.req.ActionID}
	case w.req.Diff:
		return []string{"--diff", w.req.ActionID}
	}
	return []string{w.req.ActionID}
}

func (w historyWork) describe(view *approval.View) {
	view.Dir = w.context.Workspace
	view.Line = w.req.Tool + " " + strings.Join(w.words(), " ")
}

func (w historyWork) describeRecord(t *task) {
	t.record.Line, t.record.Args = w.req.Tool, w.words()
}

// preview shows the approver what an undo would change.
func (w historyWork) preview(ctx context.Context, t *task, view *approval.View) error {
	if err := w.locate(ctx, t); err != nil || w.req.Tool != api.ToolUndo {
		return err
	}
	call, err := w.send(ctx, t, true)
	if err != nil {
		return err
	}
	var output api.Collector
	_, err = call.attach(t, output.Stdout(), io.Discard)
	t.result.Touched, t.record.Touched = api.Touched{}, api.Touched{}
	diff := output.Reply(api.Result{}).Stdout
	view.Diff, view.Partial = diff[:min(len(diff), approval.MaxShown)], len(diff) > approval.MaxShown
	return err
}

func (w historyWork) start(ctx context.Context, t *task) (attachFunc, error) {
	if err := w.locate(ctx, t); err != nil {
		return nil, err
	}
	return w.conclaveWork.start(ctx, t)
}

// locate checks that the action is the caller's, and finds the daemon that has its checkpoint.
func (w historyWork) locate(ctx context.Context, t *task) error {
	id := w.req.ActionID
	r, err := t.gate.startedAction(ctx, id)
	switch {
	case err != nil:
		return err
	case r == nil && !strings.HasPrefix(id, "outside-") && !strings.HasPrefix(id, "held-"):
		return api.NoSuch.Errorf("no action has started under the id %s; wardgate-cli history lists yours", id)
	case r == nil || r.Agent != t.caller.Agent:
		return api.Refused.Errorf("refused: %s is not one of your actions; only the operator can take it back", id)
	case r.Scope != t.scope:
		return api.Usage.Errorf("action %s ran on %s", id, r.Scope)
	}
	w.history = historyOf(r)
	daemons := t.gate.hub.Daemons(w.conclave.Name)
	if len(daemons) > 1 {
		probe := wire.Start{Agent: r.Agent, Cwd: w.conclave.Cwd, Context: w.context}
		w.daemon = t.gate.findCheckpoint(ctx, w.conclave.Name, id, probe)
	}
	return nil
}

// startedAction returns the last record of the action of that id, or nil if none has started.
func (g *Gate) startedAction(ctx context.Context, id string) (*audit.Record, error) {
	r, err := g.opts.Audit.Lookup(ctx, id)
	if errors.Is(err, store.ErrNotFound) || err == nil && r.Phase != audit.Start && r.Phase != audit.End {
		return nil, nil
	}
	return r, err
}

func historyOf(r *audit.Record) wire.History {
	ended := r.Phase == audit.End && r.Failure != string(api.Unknown)
	return wire.History{Began: r.Time.Add(-r.Duration), Unchanged: ended && len(r.Changed)+r.ChangedMore == 0}
}

// findCheckpoint returns the daemon of a conclave that knows the action of that id, or "". probe says who asks.
func (g *Gate) findCheckpoint(ctx context.Context, conclave, id string, probe wire.Start) string {
	probe.Tool, probe.Args.ActionID = api.ToolChanges, id
	probe.Timeout = time.Minute
	for _, daemon := range g.hub.Daemons(conclave) {
		probe.ID, probe.Daemon = api.NewID(), daemon
		if exit, err := g.callDaemon(ctx, conclave, probe, io.Discard); err == nil && exit.Cause == "" {
			return daemon
		}
	}
	return ""
}

// callDaemon makes a call that is no action of an agent's, and waits for its end.
func (g *Gate) callDaemon(ctx context.Context, conclave string, start wire.Start, stdout io.Writer) (wire.Exit, error) {
	running, err := g.hub.Start(ctx, conclave, &start, nil, nil)
	if err != nil {
		return wire.Exit{}, err
	}
	return running.Attach(stdout, io.Discard)
}

// noteChanged puts what a daemon says that the action changed into its result and its record.
func (t *task) noteChanged(exit wire.Exit) {
	for i, name := range exit.Changed {
		exit.Changed[i] = t.mask(name)
	}
	for _, notice := range exit.Notices {
		t.result.Notices = append(t.result.Notices, t.mask(notice))
	}
	t.result.Touched = exit.Touched
	if t.req.Tool != api.ToolChanges {
		t.record.Touched = exit.Touched
	}
}

// askedWork is a child that always asks, and that the daemon carries out: a change to protected files, or the start
// of its parent without a checkpoint.
type askedWork struct {
	childWork
	protected *wire.Protected // nil for the second
}

// maxProtectedLine is how much of the list of protected files goes into the line of a request.
const maxProtectedLine = 4 << 10

func askedRequest(child *wire.Child) api.Request {
	if child.Protected == nil {
		const line = "go on without a checkpoint, so that it cannot be undone"
		return api.Request{Tool: api.ToolNoCheckpoint, Args: api.Args{Command: line}}
	}
	line := term.Cut("change "+strings.Join(child.Protected.Paths, ", "), maxProtectedLine)
	return api.Request{Tool: api.ToolProtected, Args: api.Args{Command: line}}
}

func planAsked(plan *planned, work childWork, child *wire.Child) {
	base := work.base
	plan.work = askedWork{childWork: work, protected: child.Protected}
	if child.Protected != nil {
		plan.decision = base.policy.DecideProtected(base.req.Command, base.context)
	} else {
		plan.decision = base.policy.DecideWithoutUndo(term.Cut(child.NoCheckpoint, maxProtectedLine), base.context)
	}
}

func (w askedWork) describe(view *approval.View) {
	view.Dir, view.Line = w.base.context.Workspace, w.base.req.Command
	if w.protected == nil {
		return
	}
	diff := w.protected.Diff
	view.Diff = diff[:min(len(diff), approval.MaxShown)]
	view.Partial = w.protected.Partial || len(diff) > approval.MaxShown
	if len(w.protected.Paths) > 0 {
		view.Path = w.protected.Paths[0]
	}
}

func (askedWork) start(_ context.Context, t *task) (attachFunc, error) {
	return answerOnly(t, wire.Answer{})
}
