package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"strings"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/store"
	"wardgate/internal/wire"
	"wardgate/policy"
)

const (
	maxIDLength  = 64
	idCharacters = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_"
)

// task is one action on its way through the gate. One goroutine owns it.
type task struct {
	gate   *Gate
	caller Caller
	req    api.Request
	input  input
	out    Output
	lineage

	request context.Context // the caller's, which outlasts the task
	holds   holds

	// These are set by decide, which runs again after a wait.
	setup *Setup
	agent *config.Agent
	*planned

	approval *store.Approval // set once an approver has been asked
	held     approval.Held   // what the approver was shown, and the action as it then stood
	expect   string          // what the preview found, which must still hold at the start

	shared     *store.Approval // in place of approval, for a child
	unfinished bool            // the child left its approval pending, to be raised again

	began      time.Time
	started    bool // the start is on record
	unrecorded bool // its end is not for this task to record
	record     audit.Record
	result     api.Result
	observed   Observation
	tails      tails
}

func (g *Gate) newTask(request context.Context, action *Action, out Output) *task {
	t := &task{
		gate:    g,
		request: request,
		caller:  action.Caller,
		req:     action.Request,
		input:   newInput(action),
		out:     out,
		holds:   g.pools.holds(action.Caller.Agent),
		lineage: action.lineage,
		setup:   g.setup.Load(),
		began:   g.opts.Now(),
	}
	if t.req.ID == "" {
		t.req.ID = api.NewID()
	}
	t.result = api.Result{ID: t.req.ID, Action: policy.Allow.String()}
	return t
}

// run is the gate's steps, in order.
func (t *task) run(ctx context.Context) error {
	if err := t.carryDir(ctx); err != nil {
		return err
	}
	if t.req.DryRun {
		return t.dryRun(ctx)
	}
	if t.req.Attach != nil {
		return t.reattach(ctx)
	}
	enter := t.enter
	if t.req.Resume {
		enter = t.resume
	}
	for _, step := range []struct {
		name string
		do   func(context.Context) error
	}{
		{"decide", enter},
		{"approve", t.await},
		{"guardrails", t.guard},
		{"record", t.recordStart},
		{"execute", t.execute},
	} {
		began := t.gate.opts.Now()
		err := step.do(ctx)
		if t.gate.opts.Observer.Tracing() {
			span := wire.Span{Name: step.name, Start: began, Duration: t.gate.opts.Now().Sub(began)}
			t.observed.Steps = append(t.observed.Steps, span)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *task) execute(ctx context.Context) error {
	attach, err := t.start(ctx, t)
	if err != nil {
		return err
	}
	return attach(ctx)
}

func (t *task) checkID() error {
	if t.parent != nil {
		return nil // the broker made it
	}
	err := checkID(t.req.ID)
	if err != nil {
		t.req.ID, t.result.ID = api.NewID(), ""
	}
	return err
}

func checkID(id string) error {
	if len(id) > maxIDLength || strings.Trim(id, idCharacters) != "" {
		return api.Usage.Errorf("an id is at most %d letters, digits, - and _", maxIDLength)
	}
	return nil
}

// enter takes a new action as far as asking for approval, if it needs that.
func (t *task) enter(ctx context.Context) error {
	if err := t.decide(ctx); err != nil {
		return err
	}
	if err := t.refusal(); err != nil {
		return err
	}
	if err := t.input.check(t.req.Tool, t.maxInput); err != nil {
		return err
	}
	if err := t.ready(); err != nil {
		return err
	}
	if work, ok := t.work.(inspector); ok {
		if err := work.inspect(t); err != nil {
			return err
		}
	}
	if err := t.countLimits(ctx); err != nil {
		return err
	}
	return t.ask(ctx)
}

// decide plans the request under the config and the state of this moment.
func (t *task) decide(ctx context.Context) error {
	d, err := t.decider(ctx)
	if err != nil {
		return err
	}
	if d.job, err = t.findJob(ctx); err != nil {
		return err
	}
	plan, err := t.planInBudget(ctx, d)
	if err != nil {
		return err
	}
	t.planned = plan
	t.record.Ruled = cmp.Or(t.record.Ruled, plan.ruled.String())
	return nil
}

// decider returns what decides for the caller at this moment, if the caller may still act.
func (t *task) decider(ctx context.Context) (*decider, error) {
	g := t.gate
	t.setup = g.setup.Load()
	t.agent = g.opts.Flags.agent(t.setup.Agent(t.caller.Agent))
	state, err := g.state(ctx)
	if err != nil {
		return nil, err
	}
	if err := g.admit(t.setup.Config, state, t.caller); err != nil {
		return nil, err
	}
	now := g.opts.Now()
	d := &decider{config: t.setup.Config, flags: g.opts.Flags, agent: t.agent, now: now, child: t.child}
	d.proxied, d.inspect = t.proxied, t.inspectRequest
	d.grants = func(scope api.Scope) []policy.Grant { return state.Grants(t.caller.Agent, scope, now) }
	d.conclave = func(name string) (*config.Conclave, *wire.Hello) { return g.findConclave(ctx, d.config, name) }
	if taint, tainted := state.Tainted(t.caller.Agent, now); tainted {
		d.taint = &taint
	}
	return d, nil
}

func (t *task) countLimits(ctx context.Context) error {
	return t.checkLimits(ctx, t.gate.opts.Store.Take)
}

func (t *task) checkLimits(
	ctx context.Context, take func(context.Context, string, api.Scope, []policy.RateLimit) error,
) error {
	if len(t.decision.Limits) == 0 {
		return nil
	}
	err := take(ctx, t.caller.Agent, t.scope, t.decision.Limits)
	over, limited := errors.AsType[*store.LimitError](err)
	if !limited {
		return err
	}
	refusal := api.RateLimited.Errorf("refused: %s: %v", t.decision.Limited(over.Limit), over)
	refusal.RetryAfter = int(math.Ceil(over.RetryAfter.Seconds()))
	return refusal
}

// dryRun tells what would become of the action. It counts and records nothing.
func (t *task) dryRun(ctx context.Context) (err error) {
	if err := t.decide(ctx); err != nil {
		return err
	}
	if t.result.Decision, err = json.Marshal(t.decision); err != nil {
		return err
	}
	verdict, err := t.forecast(&t.input)
	if err != nil {
		return err
	}
	if verdict == policy.Ask {
		t.result.Action, t.result.ExitCode = verdict.String(), api.ExitPending
		t.result.Message = "it would wait for approval: " + t.mask(t.decision.Reason)
	}
	// An outage or a used-up limit is only for now, so it leaves the verdict as it is.
	for _, obstacle := range []error{t.ready(), t.checkLimits(ctx, t.gate.opts.Store.Peek)} {
		if obstacle != nil {
			_, cause, _ := strings.Cut(t.failure(ctx, obstacle).Message, ": ")
			t.result.Notices = append(t.result.Notices, "it could not start now: "+t.mask(cause))
		}
	}
	return nil
}
