package gate

import (
	"context"
	"errors"
	"io"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/approval"
	"wardgate/internal/wire"
	"wardgate/policy"
)

// lineage is what a child action has that another has not. It is zero for an action of the agent's own.
type lineage struct {
	parent  *parent
	child   *wire.Child // nil for an ordinary action that runs under a child; see [task.subAction]
	pipe    *wire.Pipe
	proxied *proxied // set for a request on a connection
	noWait  bool     // it is refused rather than asked about
}

// childRequest gives a child's tool and arguments, as its record shows them.
func childRequest(child *wire.Child) (api.Request, error) {
	if child.Segment != nil {
		return lateRequest(child.Segment), nil
	}
	if child.Protected != nil || child.NoCheckpoint != "" {
		return askedRequest(child), nil
	}
	if child.Connect != "" {
		return api.Request{Tool: api.ToolConnect, Args: api.Args{Command: child.Connect}}, nil
	}
	return api.Request{}, api.Usage.Errorf("the broker does not know this kind of child action; " +
		"are broker and daemon of one release?")
}

// planChild decides on a child, of a kind that childRequest knows.
func (d *decider) planChild(req *api.Request) (*planned, error) {
	base, plan, err := d.onConclave(req)
	if err != nil {
		return nil, err
	}
	if req.Tool == api.ToolProtected || req.Tool == api.ToolNoCheckpoint {
		planAsked(plan, childWork{base}, d.child)
		return plan, nil
	}
	if req.Tool == api.ToolConnect {
		return plan, d.planConnection(plan, childWork{base})
	}
	planLate(plan, childWork{base}, d.child.Segment)
	base.explainFallback(&plan.decision)
	return plan, nil
}

// serveChild takes a child that a daemon of that conclave has raised through the gate, and answers it.
func (g *Gate) serveChild(conclave string, child *wire.Child, pipe *wire.Pipe) {
	defer pipe.Close()
	out := &childOutput{pipe: pipe}
	result := g.doChild(pipe.Context(), conclave, child, out)
	// If either of these fails, the daemon has left.
	if !out.answered {
		_ = pipe.Answer(wire.Answer{ID: result.ID, Cause: result.Cause, Message: result.Message})
	} else if result.Cause != "" {
		_ = pipe.Abort(result.Cause.Errorf("%s", result.Message))
	}
}

func (g *Gate) doChild(ctx context.Context, conclave string, child *wire.Child, out *childOutput) api.Result {
	p, err := g.findParent(ctx, conclave, child.Parent)
	if err != nil {
		return api.Failure(err)
	}
	p, delay, err := g.families.enter(p, time.Now())
	if err != nil {
		return api.Failure(err)
	}
	defer g.families.leave(p)
	time.Sleep(delay)
	action := &Action{Caller: p.Caller, lineage: lineage{parent: p, child: child, pipe: out.pipe, noWait: child.NoWait}}
	action.Request, action.Malformed = childRequest(child)
	action.ID, action.Conclave = p.childID(api.NewID()), conclave
	return g.Do(ctx, action, out)
}

// childID has a dot, which no id that an agent chooses has.
func (p *parent) childID(suffix string) string { return p.ID + "." + suffix }

// childOutput is the Output of a child: the daemon hears of its waits, and gets its answer.
type childOutput struct {
	pipe     *wire.Pipe
	answered bool
}

func (o *childOutput) Stdout() io.Writer     { return o.pipe }
func (o *childOutput) Stderr() io.Writer     { return io.Discard }
func (o *childOutput) Head(api.Head)         {}
func (o *childOutput) Waiting(w api.Waiting) { _ = o.pipe.Waiting(&w) } // a lost pipe ends the wait
func (o *childOutput) Approved()             {}                         // the answer says so

// answer tells the daemon that the child is allowed. A child's work must call it once, or fail.
func (t *task) answer(answer wire.Answer) error {
	answer.ID = t.req.ID
	err := t.pipe.Answer(answer)
	if errors.Is(err, wire.ErrEncoding) {
		return api.TooLarge.Errorf("refused: the answer %v", err)
	}
	if out, ok := t.out.(*childOutput); ok {
		out.answered = true
	}
	return err
}

// subAction takes an ordinary action through the gate, as another child of t's parent: a request that
// arrives on a connection, say. Its waits reach the parent's caller. Several may run, one after another.
func (t *task) subAction(ctx context.Context, action *Action, out Output) api.Result {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	action.Caller, action.ID = t.caller, t.parent.childID(api.NewID())
	action.parent, action.noWait = t.parent, t.noWait
	told := &subOutput{Output: out, pipe: t.pipe}
	defer told.over()
	return t.gate.Do(ctx, action, told)
}

// subOutput tells the daemon of a sub-action's waits.
type subOutput struct {
	Output
	pipe  *wire.Pipe
	waits bool
}

func (o *subOutput) Waiting(w api.Waiting) {
	o.waits = true
	_ = o.pipe.Waiting(&w) // a lost pipe ends the wait
	o.Output.Waiting(w)
}

func (o *subOutput) Approved() {
	o.over()
	o.Output.Approved()
}

func (o *subOutput) over() {
	if o.waits {
		o.waits = false
		_ = o.pipe.Waiting(nil) // a lost pipe is no longer waited for
	}
}

// childWork has what most kinds of child do for the steps of work that they have no use for.
type childWork struct {
	base *conclaveWork // has the conclave, its policy and the context
}

func (childWork) describeRecord(*task)                                 {}
func (childWork) matches(approval.View) bool                           { return true } // awaitChild checks that
func (childWork) coveringGrants() []policy.Grant                       { return nil }
func (childWork) sendsOut(d policy.Decision) bool                      { return d.Network }
func (childWork) outgoing(policy.Decision, *input) (io.Reader, error)  { return nil, nil }
func (childWork) content(in *input) (*input, error)                    { return in, nil }
func (childWork) checkInput(*task) error                               { return nil }
func (childWork) ready() error                                         { return nil }
func (childWork) preview(context.Context, *task, *approval.View) error { return nil }

// answerOnly is the start of a child that the daemon carries out itself, once it has the answer.
func answerOnly(t *task, answer wire.Answer) (attachFunc, error) {
	return func(context.Context) error { return nil }, t.answer(answer)
}
