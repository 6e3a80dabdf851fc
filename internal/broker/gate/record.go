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
	"wardgate/policy"
)

// maxRefusedText is how much a record keeps of a request that could not even be planned.
const maxRefusedText = 16 << 10

// mask hides the secrets in a text that is kept, or that leaves the broker.
func (j *job) mask(text string) string {
	if text == "" {
		return ""
	}
	if j.caller.key != "" {
		text = strings.ReplaceAll(text, j.caller.key, scan.DefaultReplacement)
	}
	return j.setup.Scanner.Mask(text)
}

// write appends a record of the action as it now stands.
func (j *job) write(ctx context.Context, phase audit.Phase) error {
	if !j.started {
		j.describeRecord()
	}
	record := j.record
	record.Phase = phase
	if phase == audit.Waiting {
		record.Verdict = policy.Ask.String()
	}
	// A caller who leaves does not take the record along.
	receipt, err := j.gate.opts.Audit.Append(context.WithoutCancel(ctx), &record)
	if err == nil {
		j.result.Receipt = &receipt
	}
	return err
}

func (j *job) describeRecord() {
	r, req := &j.record, &j.req
	text := j.mask
	if j.planned == nil {
		text = func(s string) string { s = j.mask(s); return s[:min(len(s), maxRefusedText)] }
	}
	r.ID, r.Agent, r.Via, r.SourceIP, r.RequestID = req.ID, j.caller.Agent, j.caller.Via, j.caller.SourceIP, text(j.caller.RequestID)
	r.PolicyHash, r.Marks, r.Tier = j.setup.Hash, j.gate.opts.Flags.Marks(), j.setup.Agent(j.caller.Agent).Tier.String()
	r.Tool, r.Scope, r.Dir, r.Line, r.Path = text(req.Tool), text("conclave:"+req.Conclave), text(req.Cwd), text(req.Command), text(req.Path)
	r.Args = nil
	for _, value := range req.Values {
		r.Args = append(r.Args, text(value))
	}
	if req.Tool == api.ToolHTTP {
		name, target := splitTarget(req.Path)
		r.Scope, r.Method, r.Path = text("endpoint:"+name), text(req.Method), text(target)
	}
	if j.planned == nil {
		return
	}
	r.Rule, r.Grant, r.Reason = j.decision.Rule, j.decision.Grant, cmp.Or(r.Reason, j.mask(j.decision.Reason))
	switch work := j.work.(type) {
	case *conclaveWork:
		if work.plan != nil {
			r.Dir = cmp.Or(j.mask(j.decision.Dir), r.Dir)
		}
		if r.Line != req.Command && j.record.Verdict == policy.Allow.String() {
			r.Programs = j.programs()
		}
	case *requestWork:
		if r.Method = work.request.Method; work.request.Dynamic {
			r.Upstream = j.mask(work.request.Upstream)
		}
	}
	if j.taint != nil {
		r.Marks = append(r.Marks, "tainted")
	}
}

// programs lists what the line may start. The agent chooses what looks like a secret, so a mask can hide a whole command.
func (j *job) programs() (names []string) {
	for _, segment := range j.decision.Segments {
		for _, name := range segment.Programs {
			names = append(names, j.mask(name))
		}
	}
	return names
}

// start records that the action starts. The log takes one start for an id, whichever broker
// writes it, and that is why nothing runs twice.
func (j *job) start(ctx context.Context) error {
	if ctx.Err() != nil {
		return api.Unavailable.Errorf("did not start: the caller has left")
	}
	var err error
	if j.record.InputDigest, err = j.input.digest(); err != nil {
		return err
	}
	j.record.Verdict = policy.Allow.String()
	if err := j.write(ctx, audit.Start); errors.Is(err, audit.ErrStarted) {
		return j.repeated(ctx)
	} else if err != nil {
		return err
	}
	j.started, j.began = true, j.gate.opts.Now()
	if j.approval == nil {
		return nil
	}
	j.out.Approved()
	st := j.gate.opts.Store
	if _, err := st.Use(ctx, j.approval.ID); err != nil {
		return api.Unavailable.Errorf("did not start: the approval could not be used (%v); send the action again", err)
	}
	if err := st.Release(ctx, j.approval.ID); err != nil {
		j.gate.opts.Log.Warn("cannot drop a used approval's request yet", "approval", j.approval.ID, "error", err)
	}
	return nil
}

// repeated tells what became of an action that has started before.
func (j *job) repeated(ctx context.Context) error {
	earlier, err := j.gate.opts.Audit.Lookup(ctx, j.req.ID)
	switch {
	case err != nil:
		return api.Unknown.Errorf("outcome unknown: action %s has started before, and its record cannot be read", j.req.ID)
	case earlier.Agent != j.caller.Agent:
		return api.Usage.Errorf("the id %s is taken; use a new one", j.req.ID)
	case earlier.Phase != audit.End:
		return api.Unknown.Errorf("outcome unknown: action %s has started before, and its end is not on record; look at what it did before you repeat it", j.req.ID)
	case earlier.Failure == string(api.Unavailable):
		return api.Failed.Errorf("did not start: action %s never reached its conclave; send it again", j.req.ID)
	}
	end := fmt.Sprintf("status %d", earlier.Status)
	if earlier.ExitCode != nil {
		end = fmt.Sprintf("exit code %d", *earlier.ExitCode)
	}
	return api.Refused.Errorf("refused: action %s has run already, with %s, and runs only once; its output was not kept", j.req.ID, end)
}

// finish records how the action ended, and gives the caller its result.
func (j *job) finish(ctx context.Context, err error) api.Result {
	if err != nil {
		failure := j.explain(ctx, err)
		j.result.Fail(failure)
		j.result.Message = j.mask(failure.Message)
		j.record.Failure, j.record.Reason = string(failure.Cause), j.result.Message
	}
	phase := audit.End
	if !j.started {
		// An action that can still be resumed is not over, and one that a caller finds over is on record.
		open := j.approval != nil && (j.result.Cause == api.Pending || j.result.Cause == api.Unavailable)
		if j.req.DryRun || open || j.req.Resume && j.approval == nil {
			return j.result
		}
		phase, j.record.Verdict, j.record.Tool = audit.Refused, policy.Deny.String(), j.req.Tool
	}
	setResult(&j.record, j.result)
	j.record.Duration = j.gate.opts.Now().Sub(j.began)
	if err := j.write(ctx, phase); err != nil {
		j.gate.opts.Log.Error("cannot record the end of an action", "id", j.req.ID, "error", err)
		if j.started {
			j.result.Notices = append(j.result.Notices, "the action's end could not be recorded: "+storeProblem(err))
		}
	}
	j.record.Phase, j.observed.Record, j.observed.TraceParent = phase, &j.record, j.caller.TraceParent
	j.gate.opts.Observer.Observe(j.observed)
	return j.result
}

func setResult(r *audit.Record, result api.Result) {
	if r.Tool != api.ToolHTTP {
		r.ExitCode = &result.ExitCode
	} else if r.Status == 0 {
		r.Status = result.Status
	}
}

// explain turns an error into what the agent is told. Any other cause goes to the log alone.
func (j *job) explain(ctx context.Context, err error) *api.Error {
	if ended, ok := errors.AsType[*api.Error](context.Cause(ctx)); ok {
		if j.started && ended.Cause != api.Unknown {
			return ended.Cause.Errorf("the action had started, and was ended: %v", ended)
		}
		return ended
	}
	if known, ok := errors.AsType[*api.Error](err); ok {
		return known
	}
	if ctx.Err() == nil {
		j.gate.opts.Log.Error("an action failed", "id", j.req.ID, "error", err)
	}
	if j.started {
		return api.Unknown.Errorf("outcome unknown: the action was ended early; look at what it did before you repeat it")
	}
	return api.Unavailable.Errorf("did not start: %s; try again later, or tell the operator", storeProblem(err))
}

func storeProblem(err error) string {
	for _, known := range []error{store.ErrFull, store.ErrUnavailable} {
		if errors.Is(err, known) {
			return known.Error() + ", and nothing runs without a record"
		}
	}
	return "the broker failed, and its log has the cause"
}
