package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/store"
	"wardgate/internal/scan"
	"wardgate/internal/term"
	"wardgate/policy"
	"wardgate/shell"
)

// maxRequestID is how much a record keeps of the id that a caller gives its request.
const maxRequestID = 1 << 10

// mask hides the secrets in a text that is kept, or that leaves the broker.
func (t *task) mask(text string) string {
	if text == "" {
		return ""
	}
	if t.caller.key != "" {
		text = strings.ReplaceAll(text, t.caller.key, scan.DefaultReplacement)
	}
	return t.setup.Scanner.Mask(text)
}

// write appends a record of the action as it now stands.
func (t *task) write(ctx context.Context, phase audit.Phase) error {
	if !t.started {
		t.describeRecord()
	}
	record := t.record
	record.Phase = phase
	if phase == audit.Waiting {
		record.Verdict = policy.Ask.String()
	}
	// The record is written even if the caller has left.
	receipt, err := t.gate.opts.Audit.Append(context.WithoutCancel(ctx), &record)
	if err == nil {
		t.result.Receipt = &receipt
	}
	return err
}

func (t *task) describeRecord() {
	r, req := &t.record, &t.req
	r.ID, r.RequestID = req.ID, term.Cut(t.mask(t.caller.RequestID), maxRequestID)
	r.Agent, r.Tier = t.caller.Agent, t.setup.Agent(t.caller.Agent).Tier.String()
	r.Via, r.SourceIP = t.caller.Via, t.caller.SourceIP
	r.Operator = t.caller.Operator
	if t.parent != nil {
		r.Parent = t.parent.ID
	}
	r.PolicyHash, r.Marks = t.setup.Hash, t.gate.opts.Flags.Marks()
	r.Tool, r.Scope = req.Tool, api.ConclaveScope(t.mask(req.Conclave))
	if api.ClassOf(req.Tool) == 0 {
		r.Tool = t.mask(req.Tool)
	}
	r.Dir, r.Line = t.mask(req.Cwd), t.mask(req.Command)
	r.Args = nil
	for _, value := range req.Values {
		r.Args = append(r.Args, t.mask(value))
	}
	if api.ClassOf(req.Tool) == api.ClassRequest {
		name, target := splitTarget(req.Path)
		if t.planned == nil { // or else the config has that name
			name = t.mask(name)
		}
		r.Scope = api.EndpointScope(name)
		r.Method, r.Path = t.mask(req.Method), t.mask(target)
	} else {
		r.Path = t.mask(req.Path)
	}
	if t.planned == nil {
		return
	}
	r.Rule, r.Grant = t.decision.Rule, t.decision.Grant
	r.Reason = cmp.Or(r.Reason, t.mask(t.decision.Reason))
	t.work.describeRecord(t)
	if t.taint != nil {
		r.Marks = append(r.Marks, "tainted")
	}
}

// programs lists what the line may start. The agent chooses what looks like a secret,
// so a mask can hide a whole command.
func (t *task) programs() (names []string) {
	for _, segment := range t.decision.Segments {
		for _, name := range segment.Programs {
			names = append(names, t.mask(name))
		}
	}
	return names
}

// recordStart records that the action starts. The log takes one start for an id, whichever broker
// writes it, and that is why nothing runs twice.
func (t *task) recordStart(ctx context.Context) error {
	if ctx.Err() != nil {
		return api.Unavailable.Errorf("did not start: the caller has left")
	}
	var err error
	if t.record.InputDigest, err = t.input.digest(); err != nil {
		return err
	}
	t.record.Verdict = policy.Allow.String()
	if err := t.write(ctx, audit.Start); errors.Is(err, audit.ErrStarted) {
		return t.repeated(ctx)
	} else if err != nil {
		return err
	}
	t.started, t.began = true, t.gate.opts.Now()
	if t.approval == nil {
		return nil
	}
	t.out.Approved()
	if _, err := t.gate.opts.Store.Use(ctx, t.approval.ID); err != nil {
		return api.Unavailable.Errorf("did not start: the approval could not be used (%v); send the action again", err)
	}
	t.release(ctx, t.approval)
	return nil
}

// release drops what the store keeps of an approval that has been used.
func (t *task) release(ctx context.Context, a *store.Approval) {
	if err := t.gate.opts.Store.Release(ctx, a.ID); err != nil {
		t.gate.opts.Log.Warn("cannot drop a used approval's request yet", "approval", a.ID, "error", err)
	}
}

// repeated tells what became of an action that has started before.
func (t *task) repeated(ctx context.Context) error {
	earlier, err := t.gate.opts.Audit.Lookup(ctx, t.req.ID)
	switch {
	case err != nil:
		return api.Unknown.Errorf("outcome unknown: action %s has started before, and its record cannot be read", t.req.ID)
	case earlier.Agent != t.caller.Agent:
		return api.Usage.Errorf("the id %s is taken; use a new one", t.req.ID)
	case earlier.Phase != audit.End:
		return api.Unknown.Errorf("outcome unknown: action %s has started before, and its end is not on record; "+
			"look at what it did before you repeat it", t.req.ID)
	case earlier.Failure == string(api.Unavailable):
		return api.Failed.Errorf("did not start: action %s never reached its conclave; send it again", t.req.ID)
	}
	end := fmt.Sprintf("status %d", earlier.Status)
	if earlier.ExitCode != nil {
		end = fmt.Sprintf("exit code %d", *earlier.ExitCode)
	}
	return api.Refused.Errorf("refused: action %s has run already, with %s, and runs only once; "+
		"its output was not kept", t.req.ID, end)
}

// finish records how the action ended, and gives the caller its result.
func (t *task) finish(ctx context.Context, err error) api.Result {
	if err != nil {
		failure := t.failure(ctx, err)
		t.result.Fail(failure)
		t.result.Message = t.mask(failure.Message)
		t.record.Failure, t.record.Reason = string(failure.Cause), t.result.Message
	}
	if t.unrecorded || t.incomplete(err) {
		return t.result
	}
	phase := audit.End
	if !t.started {
		// No record is due for a dry run, for an action that can still be resumed, or for a resume of one
		// that has its last record already.
		open := t.approval != nil && (t.result.Cause == api.Pending || t.result.Cause == api.Unavailable)
		if t.req.DryRun || open || t.unfinished || t.req.Resume && t.approval == nil {
			return t.result
		}
		phase = audit.Refused
		t.record.Verdict, t.record.Tool = policy.Deny.String(), t.req.Tool
	}
	setResult(&t.record, t.result)
	t.record.Duration = t.gate.opts.Now().Sub(t.began)
	t.keepOutput(ctx)
	if err := t.write(ctx, phase); errors.Is(err, audit.ErrEnded) {
		return t.result // its daemon's report came first
	} else if err != nil {
		t.gate.opts.Log.Error("cannot record the end of an action", "id", t.req.ID, "error", err)
		if t.started {
			t.gate.unfinished.add(t.req.ID, openAction{end: new(t.record)})
			t.result.Notices = append(t.result.Notices, "the action's end could not be recorded: "+storeProblem(err))
		}
	}
	t.record.Phase = phase
	t.observed.Record, t.observed.TraceParent = &t.record, t.caller.TraceParent
	t.gate.opts.Observer.Observe(t.observed)
	return t.result
}

// incomplete reports, to the caller too, whether err says no more than that a partial line is unfinished.
func (t *task) incomplete(err error) bool {
	syntax, ok := errors.AsType[*shell.SyntaxError](err)
	t.result.Incomplete = ok && t.req.Partial && syntax.Incomplete
	return t.result.Incomplete
}

func setResult(r *audit.Record, result api.Result) {
	if api.ClassOf(r.Tool) != api.ClassRequest {
		r.ExitCode = &result.ExitCode
	} else if r.Status == 0 {
		r.Status = result.Status
	}
}

// failure turns an error into what the agent is told. Any other cause goes to the log alone.
func (t *task) failure(ctx context.Context, err error) *api.Error {
	if ended, ok := errors.AsType[*api.Error](context.Cause(ctx)); ok {
		if t.started && ended.Cause != api.Unknown {
			return ended.Cause.Errorf("the action had started, and was ended: %v", ended)
		}
		return ended
	}
	if known, ok := errors.AsType[*api.Error](err); ok {
		return known
	}
	if ctx.Err() == nil {
		t.gate.opts.Log.Error("an action failed", "id", t.req.ID, "error", err)
	}
	if t.started {
		return api.Unknown.Errorf("outcome unknown: the action was ended early; look at what it did before you repeat it")
	}
	return api.Unavailable.Errorf("did not start: %s; try again later, or tell the operator", storeProblem(err))
}

func storeProblem(err error) string {
	for _, known := range []error{store.ErrFull, store.ErrLow, store.ErrUnavailable} {
		if errors.Is(err, known) {
			return known.Error() + ", and nothing runs without a record"
		}
	}
	return "the broker failed, and its log has the cause"
}
