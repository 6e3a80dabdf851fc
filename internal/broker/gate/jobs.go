package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/hub"
	"wardgate/internal/broker/store"
	"wardgate/internal/term"
	"wardgate/internal/wire"
	"wardgate/policy"
)

const (
	// MaxJobAge is how long a job may run.
	MaxJobAge = 24 * time.Hour
	// maxRecordedInput is how much of a job's input its record holds as text. The digest covers all of it.
	maxRecordedInput = 16 << 10

	markJob = "job" // on the records of a job
)

// checkLifetime refuses what a line asks of jobs and sessions, unless it can be had.
func (w *conclaveWork) checkLifetime() error {
	req := w.req
	switch {
	case req.Tool != api.ToolExec && (req.Background || req.Session != ""):
		return api.Usage.Errorf("only %s starts a job or has a session", api.ToolExec)
	case req.TTY && !req.Background:
		return api.Usage.Errorf("only a job has a terminal; add --background")
	case req.Background && (req.Content != nil || req.Bytes != nil || req.StreamInput):
		return api.Usage.Errorf("a job is given no content at its start; start it with -i, " +
			"and send the content with wardgate-cli job input ID")
	case len(req.Session) > maxIDLength || strings.Trim(req.Session, idCharacters+".:") != "":
		return api.Usage.Errorf("a session's name is at most %d letters, digits and any of - _ . :", maxIDLength)
	case !w.conclave.Jobs && (req.Background || api.ClassOf(req.Tool) == api.ClassJob):
		return api.Refused.Errorf("refused: conclave %q has no jobs; ask the operator to set jobs: true on it, "+
			"or run the line without --background", w.conclave.Name)
	}
	return nil
}

// lifetimeMarks says, for the record, how a line differs from one that ends with its call.
func (w *conclaveWork) lifetimeMarks() (marks []string) {
	req := w.req
	if req.Background {
		marks = append(marks, markJob)
	}
	if req.Background && req.TTY {
		marks = append(marks, "tty")
	} else if req.Background && req.TakesInput {
		marks = append(marks, "input")
	}
	if req.Session != "" {
		marks = append(marks, "session:"+req.Session)
	}
	return marks
}

// describeLifetime says the same to an approver.
func (w *conclaveWork) describeLifetime(view *approval.View) {
	switch req := w.req; {
	case req.Background && (req.TTY || req.TakesInput):
		view.Reason += "; it starts as a job that takes input, which no rule will check"
	case req.Background:
		view.Reason += "; it starts as a job"
	}
	if w.req.Session != "" {
		view.Reason += "; it has the directory, variables and functions of session " + w.req.Session
	}
}

// setLifetime fills in how a line outlives its stream, and which daemon must have it.
func (w *conclaveWork) setLifetime(ctx context.Context, t *task, start *wire.Start) {
	start.Args.JobArgs = w.req.JobArgs
	start.Grace = w.conclave.ReconnectGrace
	start.Jobs = w.conclave.Jobs && w.req.Tool == api.ToolExec
	start.Background = w.req.Background
	if start.Jobs {
		start.Holder = t.caller.holder(t.setup.Config)
	}
	if start.Background {
		start.Timeout = min(MaxJobAge, cmp.Or(time.Duration(w.req.Timeout), MaxJobAge))
	}
	session := cmp.Or(w.req.Session, w.req.DirSession)
	if session != "" && len(t.gate.hub.Daemons(w.conclave.Name)) > 1 {
		start.Daemon, _ = t.gate.find(ctx, w.conclave.Name, t.caller.Agent, api.JobArgs{Session: session})
	}
}

// previewSession shows the approver the directory that a session has reached. The line is then bound to it.
func (w *conclaveWork) previewSession(ctx context.Context, t *task, view *approval.View) {
	if w.req.Cwd != "" {
		return
	}
	_, found := t.gate.find(ctx, w.conclave.Name, t.caller.Agent, api.JobArgs{Session: w.req.Session})
	view.Dir = cmp.Or(found.Path, view.Dir)
	t.expect = cmp.Or(found.Path, wire.NewSession)
}

// find asks the daemons of a conclave for an agent's job, line or session. It returns the one that has it,
// with its answer. If none has, the answer's cause is api.NoSuch only where all of them have said so.
func (g *Gate) find(ctx context.Context, conclave, agent string, what api.JobArgs) (daemon string, _ wire.Exit) {
	cause := api.NoSuch
	for _, daemon := range g.hub.Daemons(conclave) {
		start := &wire.Start{Agent: agent, Tool: wire.ToolFind, Daemon: daemon, Args: api.Args{JobArgs: what}}
		exit, err := g.hub.Ask(ctx, conclave, start, io.Discard)
		if err == nil && exit.Cause == "" {
			return daemon, exit
		}
		if exit.Cause != api.NoSuch {
			cause = api.Unavailable
		}
	}
	return "", wire.Exit{Cause: cause}
}

// noteJob takes the job that a line has become, or has left running.
func (t *task) noteJob(ctx context.Context, daemon string, exit wire.Exit) error {
	report := exit.Job
	t.result.Job = t.shownJob(report)
	if report.ID != t.req.ID {
		t.gate.recordLeftover(ctx, hub.Job{Job: *report, Conclave: t.req.Conclave, Daemon: daemon})
		t.result.Notices = append(t.result.Notices, "what the line left running goes on as job "+report.ID)
		return nil
	}
	t.leaveOpen(daemon)
	if exit.Cause != "" {
		return nil // it waits for an approver, as its message says
	}
	_, err := fmt.Fprintln(t.out.Stdout(), report.ID)
	return err
}

func (t *task) shownJob(report *wire.Job) *api.Job {
	job := report.Job
	job.Line, job.Message = t.mask(job.Line), t.mask(job.Message)
	return &job
}

// jobWork is a call of one of the tools for jobs.
type jobWork struct {
	*conclaveWork
	job *hub.Job // nil for the list
}

func (w *conclaveWork) planJob(plan *planned, job *hub.Job) error {
	if w.req.Wait < 0 {
		return api.Usage.Errorf("a wait cannot be negative")
	}
	if w.req.Screen && w.req.Follow {
		return api.Usage.Errorf("a screen cannot be followed; read it again, with --wait")
	}
	plan.work = &jobWork{conclaveWork: w, job: job}
	plan.decision = w.policy.DecideTool(w.req.Tool, "", w.context)
	plan.decision.Network = w.req.Tool == api.ToolJobInput && job != nil && job.Network
	return nil
}

// findJob learns which conclave has the job that the request names. The record says so, since a daemon
// could claim any id. It returns nil for a request that names no job.
func (t *task) findJob(ctx context.Context) (*hub.Job, error) {
	if tool, _ := api.FindTool(t.req.Tool); !tool.NamesJob() {
		return nil, nil
	}
	started, err := t.gate.opts.Audit.Lookup(ctx, t.req.Job)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	if err != nil || started.Agent != t.caller.Agent || api.ClassOf(started.Tool) != api.ClassExec ||
		t.req.Conclave != "" && t.req.Conclave != started.Scope.Name() {
		return nil, errNoJob(t.req.Job)
	}
	t.req.Conclave = started.Scope.Name()
	t.gate.hub.Expect(ctx, t.req.Conclave)
	job, ok := t.gate.hub.RunningJob(t.req.Conclave, t.req.Job)
	if !ok && (len(t.gate.hub.Daemons(t.req.Conclave)) > 1 || t.req.Tool == api.ToolJobInput) {
		var found wire.Exit
		if job.Daemon, found = t.gate.find(ctx, t.req.Conclave, t.caller.Agent, t.req.JobArgs); found.Job != nil {
			job.Job = *found.Job
		}
	}
	return &job, nil
}

func errNoJob(id string) error {
	return api.NoSuch.Errorf("you have no job with the id %.80q; wardgate-cli jobs CONCLAVE lists yours", id)
}

func (w *jobWork) describe(view *approval.View) {
	view.Line = strings.TrimSpace(w.req.Tool + " " + w.req.Job)
	if w.job != nil && w.job.Line != "" {
		view.Line += ", which runs: " + w.job.Line
	}
}

func (w *jobWork) describeRecord(t *task) {
	t.record.Line = strings.TrimSpace(w.req.Tool + " " + t.mask(w.req.Job))
	if t.input.whole == nil {
		return
	}
	// The mask sees past the cut, so that it knows a secret which straddles it.
	text, _ := io.ReadAll(io.LimitReader(t.input.reader(), 2*maxRecordedInput)) // the digest has read it
	t.record.Args = []string{term.Cut(t.mask(strings.ToValidUTF8(string(text), "\uFFFD")), maxRecordedInput)}
}

// checkInput reads the input whole, so that it is on record before the job has any of it.
func (w *jobWork) checkInput(t *task) error {
	if w.req.Tool == api.ToolJobInput && !t.input.present() && !w.req.EOF {
		return api.Usage.Errorf("%s needs content, content_base64 or eof", w.req.Tool)
	}
	return t.input.spool(t.room(), t.maxInput)
}

func (w *jobWork) outgoing(decision policy.Decision, in *input) (io.Reader, error) {
	if !decision.Network {
		return nil, nil
	}
	return in.reader(), nil
}

func (w *jobWork) start(_ context.Context, t *task) (attachFunc, error) {
	return func(ctx context.Context) error {
		if w.req.Tool == api.ToolJobs {
			return w.list(ctx, t)
		}
		if w.req.Tool == api.ToolJobWait || w.req.Follow || w.req.Wait > 0 {
			// It could last for hours, and another broker can take it over.
			var stop context.CancelFunc
			ctx, stop = context.WithCancel(ctx)
			defer stop()
			defer context.AfterFunc(t.gate.draining, stop)()
			t.tellKept(api.Kept{Grace: api.Duration(w.conclave.ReconnectGrace)})
		}
		if w.req.Tool == api.ToolJobOutput {
			return w.read(ctx, t)
		}
		return w.steer(ctx, t)
	}, nil
}

// request is the Start for the job's daemon.
func (w *jobWork) request(t *task) *wire.Start {
	start := &wire.Start{ID: w.req.ID, Agent: t.caller.Agent, Tool: w.req.Tool, Daemon: w.job.Daemon}
	start.Args.JobArgs = w.req.JobArgs
	start.Timeout = time.Duration(w.req.Timeout)
	if w.req.Tool == api.ToolJobInput { // a job that does not read would hold it for ever
		start.Timeout = min(t.decision.Timeout, cmp.Or(start.Timeout, t.decision.Timeout))
	}
	return start
}

// call makes one call of the job's daemon. begin, if given, takes the position of the output.
func (w *jobWork) call(
	ctx context.Context, t *task, start *wire.Start, begin func(wire.Position), stdout, stderr io.Writer,
) (wire.Exit, error) {
	running, err := t.gate.hub.Start(ctx, w.conclave.Name, start, nil, t.budgeted(t.input.reader()))
	if err != nil {
		return wire.Exit{}, api.Unavailable.Errorf("%v; try again in a moment", err)
	}
	running.OnPosition = begin
	exit, err := running.Attach(stdout, stderr)
	brokeOff := errors.Is(err, hub.ErrLinkLost) || err != nil && t.gate.draining.Err() != nil
	switch {
	case brokeOff && w.req.Tool != api.ToolJobInput:
		return exit, api.Unavailable.Errorf("the connection to the job broke, and the job goes on; send this again")
	case err != nil:
		return exit, api.Unknown.Errorf("%v", err)
	case exit.Cause != "":
		return exit, exit.Cause.Errorf("%s", exit.Message)
	case exit.Job == nil || exit.Job.ID != w.req.Job:
		return exit, api.Failed.Errorf("the conclave's answer does not tell of the job")
	}
	t.result.Job = t.shownJob(exit.Job)
	if !exit.Job.Running() && w.req.Tool != api.ToolJobOutput { // so that the record is there when the caller looks
		t.gate.recordEnd(ctx, hub.Job{Job: *exit.Job, Conclave: w.conclave.Name, Daemon: running.Daemon()})
	}
	return exit, nil
}

// steer gives a job input, waits for it or kills it.
func (w *jobWork) steer(ctx context.Context, t *task) error {
	t.record.InputBytes = t.input.size
	start := w.request(t)
	start.Args.Reason = "killed by its agent"
	if _, err := w.call(ctx, t, start, nil, io.Discard, io.Discard); err != nil {
		return err
	}
	if job := t.result.Job; w.req.Tool == api.ToolJobWait && job.ExitCode != nil {
		t.result.ExitCode, t.result.Message = *job.ExitCode, job.Message
	}
	return nil
}

func (w *jobWork) list(ctx context.Context, t *task) error {
	reports, err := t.gate.listJobs(ctx, w.conclave.Name, t.caller.Agent)
	if err != nil {
		return api.Unavailable.Errorf("%v; try again in a moment", err)
	}
	jobs := []*api.Job{}
	for _, report := range reports {
		jobs = append(jobs, t.shownJob(&report.Job))
	}
	encoder := json.NewEncoder(t.out.Stdout())
	encoder.SetEscapeHTML(false)
	return encoder.Encode(map[string]any{"jobs": jobs})
}

// listJobs asks each daemon of a conclave for the jobs of an agent, or of all if agent is empty.
func (g *Gate) listJobs(ctx context.Context, conclave, agent string) (jobs []hub.Job, _ error) {
	for _, daemon := range g.hub.Daemons(conclave) {
		var output api.Collector
		start := &wire.Start{Agent: agent, Tool: api.ToolJobs, Daemon: daemon}
		if _, err := g.hub.Ask(ctx, conclave, start, output.Stdout()); err != nil {
			return nil, err
		}
		var reports []wire.Job
		list, _ := output.Bytes()
		if err := json.Unmarshal(list, &reports); err != nil {
			return nil, fmt.Errorf("the conclave's list of jobs cannot be read: %w", err)
		}
		for _, report := range reports {
			jobs = append(jobs, hub.Job{Job: report, Conclave: conclave, Daemon: daemon})
		}
	}
	slices.SortFunc(jobs, func(a, b hub.Job) int { return a.StartedAt.Compare(b.StartedAt) })
	return jobs, nil
}

// isJob reports whether a record is that of a job.
func isJob(r *audit.Record) bool { return slices.Contains(r.Marks, markJob) }
