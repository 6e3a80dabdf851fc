package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/store"
	"wardgate/internal/wire"
	"wardgate/policy"
)

const maxIDLength = 64

// job is one action on its way through the gate. One goroutine owns it.
type job struct {
	gate   *Gate
	caller Caller
	req    api.Request
	input  input
	out    Output

	request context.Context // the caller's, which outlasts the job
	large   bool            // it has its turn among the agent's large actions

	// These are set by decide, which runs again after a wait.
	setup *Setup
	agent *config.Agent
	*planned
	taint *store.Taint // set if the agent's taint bears on this action

	approval *store.Approval // set once an approver has been asked
	expect   string          // what the preview found, which must still hold at the start

	began    time.Time
	started  bool // the start is on record
	record   audit.Record
	result   api.Result
	observed Observation
}

func (g *Gate) newJob(request context.Context, action *Action, out Output) *job {
	j := &job{gate: g, request: request, caller: action.Caller, req: action.Request, out: out, setup: g.setup.Load(), began: g.opts.Now()}
	j.input = newInput(action)
	if j.req.ID == "" {
		j.req.ID = api.NewID()
	}
	j.result = api.Result{ID: j.req.ID, Action: policy.Allow.String()}
	return j
}

func (j *job) close() { j.input.close() }

// run is the gate's steps, in order.
func (j *job) run(ctx context.Context) error {
	if j.req.DryRun {
		return j.dryRun(ctx)
	}
	enter := j.enter
	if j.req.Resume {
		enter = j.resume
	}
	for _, step := range []struct {
		name string
		do   func(context.Context) error
	}{{"decide", enter}, {"approve", j.await}, {"guardrails", j.guard}, {"record", j.start}, {"execute", j.execute}} {
		began := j.gate.opts.Now()
		err := step.do(ctx)
		if j.gate.opts.Observer.Tracing() {
			j.observed.Steps = append(j.observed.Steps, wire.Span{Name: step.name, Start: began, Duration: j.gate.opts.Now().Sub(began)})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (j *job) execute(ctx context.Context) error { return j.work.execute(ctx, j) }

func (j *job) checkID() error {
	valid := len(j.req.ID) <= maxIDLength
	for _, c := range j.req.ID {
		valid = valid && (c >= '0' && c <= '9' || c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c == '-' || c == '_')
	}
	if !valid {
		j.req.ID, j.result.ID = api.NewID(), ""
		return api.Usage.Errorf("an id is at most %d letters, digits, - and _", maxIDLength)
	}
	return nil
}

// enter takes a new action as far as asking for approval, if it needs that.
func (j *job) enter(ctx context.Context) error {
	if err := j.decide(ctx); err != nil {
		return err
	}
	if err := j.refusal(); err != nil {
		return err
	}
	if err := j.input.check(j.req.Tool, j.maxInput); err != nil {
		return err
	}
	if err := j.ready(); err != nil {
		return err
	}
	if err := j.countLimits(ctx); err != nil {
		return err
	}
	return j.ask(ctx)
}

// decide plans the request under the config and the state of this moment.
func (j *job) decide(ctx context.Context) error {
	if err := j.makeRoom(ctx, int64(len(j.req.Command))); err != nil {
		return err
	}
	g := j.gate
	j.setup = g.setup.Load()
	j.agent = g.opts.Flags.agent(j.setup.Agent(j.caller.Agent))
	state, err := g.state(ctx)
	if err != nil {
		return err
	}
	if err := g.admit(j.setup.Config, state, j.caller); err != nil {
		return err
	}
	now := g.opts.Now()
	p := planner{config: j.setup.Config, flags: g.opts.Flags, agent: j.agent, now: now,
		grants:   func(scope string) []policy.Grant { return state.Grants(j.caller.Agent, scope, now) },
		conclave: func(name string) (*config.Conclave, *wire.Hello) { return g.findConclave(ctx, j.setup.Config, name) },
	}
	plan, err := p.plan(&j.req)
	if err != nil {
		return err
	}
	j.planned, j.taint = plan, nil
	j.record.Ruled = cmp.Or(j.record.Ruled, ruling(plan.decision).String())

	exposes := j.decision.Network
	if j.req.Tool == api.ToolHTTP {
		exposes = j.decision.SideEffects
	}
	if taint, tainted := state.Tainted(j.caller.Agent, now); tainted && exposes && j.decision.Verdict != policy.Deny {
		j.taint = &taint
		j.decision.Verdict, j.decision.AutoApprove = policy.Ask, false
		j.decision.Reason = "the agent has read text that looks like planted instructions, so until " +
			taint.Until.UTC().Format(time.RFC3339) + " a human must approve what it sends out"
	}
	return nil
}

func (j *job) refusal() error {
	if err := j.decision.Err(); err != nil {
		return api.Refused.Errorf("refused: %v", err)
	}
	return nil
}

func (j *job) countLimits(ctx context.Context) error {
	if len(j.decision.Limits) == 0 {
		return nil
	}
	err := j.gate.opts.Store.Take(ctx, j.caller.Agent, j.scope, j.decision.Limits)
	over, limited := errors.AsType[*store.LimitError](err)
	if !limited {
		return err
	}
	refusal := api.RateLimited.Errorf("refused: %s: %v", j.decision.Limited(over.Limit), over)
	refusal.RetryAfter = int(math.Ceil(over.RetryAfter.Seconds()))
	return refusal
}

// dryRun tells what would become of the action. It counts and records nothing.
func (j *job) dryRun(ctx context.Context) (err error) {
	if err := j.decide(ctx); err != nil {
		return err
	}
	if j.result.Decision, err = json.Marshal(j.decision); err != nil {
		return err
	}
	if err := j.refusal(); err != nil {
		return err
	}
	verdict, err := j.unasked()
	if err != nil {
		return err
	}
	if err := j.guardrails(); err != nil {
		return err
	}
	if verdict == policy.Ask {
		j.result.Action, j.result.ExitCode = verdict.String(), api.ExitPending
		j.result.Message = "it would wait for approval: " + j.mask(j.decision.Reason)
	}
	return nil
}
