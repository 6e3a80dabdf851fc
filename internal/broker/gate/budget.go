package gate

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/api/budget"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/hub"
	"wardgate/internal/broker/spool"
	"wardgate/internal/wire"
	"wardgate/policy"
)

// An agent's share of what one broker has. All agents together have Shares times as much.
//
// Memory has a part for each stage of an action, in the order of the stages. An action that holds some of one
// part waits only for a later part, so no two actions can wait for each other.
const (
	Shares = 4

	// MaxOpen is how many requests an agent may have open: running, queued at a daemon, waiting for
	// an approver, or still being sent or answered.
	MaxOpen = 256

	requestMemory = 36 << 20 // what is read and decoded before the gate decides
	planMemory    = 32 << 20
	outputMemory  = 48 << 20 // output that must be whole before it is sent
	bufferMemory  = 24 << 20 // is never waited for: without it, an action uses the disk or smaller buffers
	// MaxSpooled is the share of the disk.
	MaxSpooled = 512 << 20

	// MaxWait is how long a request waits for its agent's share before it starts.
	MaxWait = time.Minute
)

const (
	// freeMemory is how much an action may have at each stage without counting it.
	freeMemory = 32 << 10
	// decodedSize is how many times its size a JSON text takes while it is read, decoded and recorded.
	decodedSize = 6
	// heldOutput is what the most output that a filter or an MCP call may hold takes, with its copies.
	heldOutput = outputMemory / 2
	// inputBuffers is what input takes on its way to a daemon, at full speed and ready to be sent again.
	inputBuffers = 3 << 20
)

// pools are what a broker shares among its agents.
type pools struct {
	open, turns                      *budget.Pool
	requests, plans, output, buffers *budget.Pool
	disk                             *budget.Pool
}

func newPools() pools {
	shared := func(share int64) *budget.Pool { return budget.NewPool(Shares*share, share) }
	return pools{
		open:     budget.NewPool(Shares*Shares*MaxOpen, MaxOpen),
		turns:    shared(1),
		requests: shared(requestMemory),
		plans:    shared(planMemory),
		output:   shared(outputMemory),
		buffers:  shared(bufferMemory),
		disk:     shared(MaxSpooled),
	}
}

// Held is how many bytes of the budgets for memory and for the disk are taken.
func (g *Gate) Held() (memory, disk int64) {
	p := g.pools
	return p.requests.Used() + p.plans.Used() + p.output.Used() + p.buffers.Used(), p.disk.Used()
}

// Admission is an open request of an agent.
type Admission struct{ open, memory budget.Hold }

// Open counts a request of the agent against MaxOpen, until it is closed.
func (g *Gate) Open(agent string) (*Admission, error) {
	a := &Admission{open: g.pools.open.Hold(agent), memory: g.pools.requests.Hold(agent)}
	if a.open.Try(1) {
		return a, nil
	}
	if used := g.pools.open.Used(); used >= (Shares*Shares-1)*MaxOpen {
		return nil, tryAgain("the broker has %d requests open, and no room for more of yours", used)
	}
	return nil, tryAgain("you have %d requests open, which is the limit", MaxOpen)
}

func tryAgain(format string, args ...any) error {
	refusal := api.RateLimited.Errorf("refused: "+format+"; let some end, and send this one again", args...)
	refusal.RetryAfter = 1
	return refusal
}

// Reserve waits for the memory to handle size bytes of JSON, in place of what it has reserved before.
func (a *Admission) Reserve(ctx context.Context, size int64) error {
	return reserve(ctx, &a.memory, counted(decodedSize*size), 0)
}

// Close gives back all that the request holds.
func (a *Admission) Close() {
	a.memory.Release()
	a.open.Release()
}

// ReserveForRecords waits for the memory to read the agent's records one at a time.
func (g *Gate) ReserveForRecords(ctx context.Context, agent string) (release func(), _ error) {
	hold := g.pools.plans.Hold(agent)
	return hold.Release, reserve(ctx, &hold, planMemory/2, 0)
}

func counted(n int64) int64 {
	if n <= freeMemory {
		return 0
	}
	return n
}

// reserve makes a hold n. It waits for MaxWait, or for the caller's timeout if that is set and shorter.
func reserve(ctx context.Context, hold *budget.Hold, n int64, timeout time.Duration) error {
	if hold.Try(n) {
		return nil
	}
	const full = "your other requests hold all of your share of the broker's memory or disk"
	patience, failure := MaxWait, tryAgain("for %v, %s", MaxWait, full)
	if timeout > 0 && timeout < MaxWait {
		patience, failure = timeout, api.TimedOut.Errorf("timed out after %v, and did not start: %s", timeout, full)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience, failure)
	defer cancel()
	return hold.Wait(ctx, n)
}

// holds are what a task has of the pools.
type holds struct{ request, plan, output, kept, input budget.Hold }

func (p pools) holds(agent string) holds {
	return holds{
		request: p.requests.Hold(agent),
		plan:    p.plans.Hold(agent),
		output:  p.output.Hold(agent),
		kept:    p.buffers.Hold(agent),
		input:   p.buffers.Hold(agent),
	}
}

// releaseHolds ends the task's holds. Output that its caller has gathered is counted until the caller's request ends.
func (t *task) releaseHolds() {
	h := &t.holds
	h.request.Release()
	h.plan.Release()
	h.input.Release()
	if t.gathers() && h.output.Size()+h.kept.Size() > 0 {
		context.AfterFunc(t.request, t.releaseOutput)
	} else {
		t.releaseOutput()
	}
}

func (t *task) releaseOutput() {
	t.holds.output.Release()
	t.holds.kept.Release()
}

// reserve waits for room before the action starts.
func (t *task) reserve(ctx context.Context, hold *budget.Hold, n int64) error {
	return reserve(ctx, hold, n, time.Duration(t.req.Timeout))
}

// inTurn runs work whose need of memory is not known beforehand, such as parsing. An agent has one at a time.
func (t *task) inTurn(ctx context.Context, work func() error) error {
	turn := t.gate.pools.turns.Hold(t.caller.Agent)
	if err := t.reserve(ctx, &turn, 1); err != nil {
		return err
	}
	defer turn.Release()
	return work()
}

// planInBudget makes a plan, and counts it. A short line can expand to a large plan, so if there is no room for
// it, it is dropped, and made again once there is.
func (t *task) planInBudget(ctx context.Context, d *decider) (plan *planned, _ error) {
	if api.ClassOf(t.req.Tool) == api.ClassRequest {
		return d.decide(&t.req) // inspectRequest counts what it reads
	}
	conclave, hello := d.conclave(t.req.Conclave) // it may wait for a daemon, which must not take up a turn
	d.conclave = func(string) (*config.Conclave, *wire.Hello) { return conclave, hello }
	for {
		var size int64
		err := t.inTurn(ctx, func() (err error) {
			if plan, err = d.decide(&t.req); err != nil {
				return err
			}
			size = min(counted(plan.size()), planMemory)
			if !t.holds.plan.Try(size) {
				plan = nil
			}
			return nil
		})
		if err != nil || plan != nil {
			return plan, err
		}
		if err := t.reserve(ctx, &t.holds.plan, size); err != nil {
			return nil, err
		}
	}
}

// gathers reports whether the caller keeps the output in memory.
func (t *task) gathers() bool {
	_, spools := t.out.(interface{ Spools() })
	return t.buffers() && !spools
}

// timeout is how long the action may run.
func (t *task) timeout() time.Duration {
	limit := cmp.Or(t.decision.Timeout, policy.DefaultTimeout)
	return min(limit, cmp.Or(time.Duration(t.req.Timeout), limit))
}

// budgeted returns the action's input as the hub must get it, which is frugal if the agent has no buffers left.
func (t *task) budgeted(stdin io.Reader) io.Reader {
	small := t.input.whole != nil && t.input.size <= api.MaxInlineInput
	if stdin != nil && (small || !t.holds.input.Try(inputBuffers)) {
		return hub.Frugal{Reader: stdin}
	}
	return stdin
}

// awaitOutputRoom waits for n bytes of memory for output, until the action's timeout.
func (t *task) awaitOutputRoom(ctx context.Context, n int64) error {
	ctx, cancel := context.WithTimeoutCause(ctx, t.timeout(), api.TimedOut.Errorf("timed out after %v, and was ended: "+
		"your other actions hold all of your share of the broker's memory for output", t.timeout()))
	defer cancel()
	return t.holds.output.Wait(ctx, n)
}

// gathering returns a function that makes room for output that gathers in memory, n more bytes at each call.
func (t *task) gathering(ctx context.Context) func(n int) error {
	var size int64
	return func(n int) error {
		size = min(size+int64(n), api.MaxBuffered)
		if t.holds.output.Size() > 0 || t.holds.kept.Try(counted(size*heldOutput/api.MaxBuffered)) {
			return nil
		}
		if err := t.awaitOutputRoom(ctx, heldOutput); err != nil {
			return err
		}
		t.holds.kept.Release()
		return nil
	}
}

// within returns a writer that calls makeRoom before each write to w.
func within(makeRoom func(n int) error, w io.Writer) io.Writer {
	return api.WriterFunc(func(p []byte) (int, error) {
		if err := makeRoom(len(p)); err != nil {
			return 0, err
		}
		return w.Write(p)
	})
}

// Room is where an agent's spool may grow. It waits no longer than ctx lasts, nor than timeout if that is set.
func (g *Gate) Room(ctx context.Context, agent string, timeout time.Duration) spool.Room {
	return spool.Room{
		Memory: g.pools.buffers.Hold(agent),
		Disk:   g.pools.disk.Hold(agent),
		Dir:    g.Config().Server.StateDir,
		Check:  g.opts.Store.CheckSpool,
		Wait:   func(disk *budget.Hold, n int64) error { return reserve(ctx, disk, n, timeout) },
	}
}

func (t *task) room() spool.Room {
	return t.gate.Room(t.request, t.caller.Agent, time.Duration(t.req.Timeout))
}

// spoolError words the failure of a spool, without the path of its file.
func spoolError(what string, err error) error {
	if _, worded := errors.AsType[*api.Error](err); worded {
		return err
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return api.Unavailable.Errorf("%s: %v", what, err)
}
