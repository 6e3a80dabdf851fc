// Package gate is the one path that every action takes, however it arrived:
//
//	authenticate -> plan -> decide -> approve -> guardrails -> record -> execute -> scan -> record result
//
// [Gate.Authenticate] gives a [Caller], and [Gate.Do] does the rest; task.run lists the steps.
// What comes up while an action runs takes the same path, as a child action; see Gate.serveChild.
// An error at any step refuses the action. The gate reads text: what an allowed program then
// does is for the conclave's sandbox to hold.
package gate

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/hub"
	"wardgate/internal/broker/store"
	"wardgate/internal/broker/tunnel"
)

// Options are a Gate's collaborators.
type Options struct {
	Store    *store.Store
	Audit    *audit.Log
	Flags    Flags
	Observer Observer
	// OnConclave is called when a daemon of that name comes or goes. It must not block.
	OnConclave func(name string)
	Now        func() time.Time
	Log        *slog.Logger
}

// Setup is a config, with what is built from it. An action keeps to the one it was decided under.
type Setup struct {
	*config.Config
	Handlers approval.Handlers
	Auditor  Auditor // nil without a model
}

// Auditor is a second model, which may veto an action that is otherwise free to run.
type Auditor interface {
	// Audit returns why the action must not run, or nil. Secrets in the view are masked.
	Audit(ctx context.Context, agent *config.Agent, view approval.View) error
}

// Gate decides, records and runs actions.
type Gate struct {
	opts  Options
	setup atomic.Pointer[Setup]
	hub   *hub.Hub
	desk  *approval.Desk
	pools pools

	draining context.Context // ends when the broker begins to stop
	drain    context.CancelFunc
	workers  sync.WaitGroup // the actions and settleAbandoned

	stop       context.CancelFunc // ends the work that goes on while the gate drains
	background sync.WaitGroup
	jobs       jobWatch
	unfinished unfinished

	unsavedTaints sync.Map // a set of *store.Taint

	families families
	dirs     knownDirs
	dialer   tunnel.Dialer

	mu     sync.Mutex
	active map[*Action]context.CancelCauseFunc
}

// New returns a Gate, which must be closed.
func New(setup *Setup, opts Options) *Gate {
	g := &Gate{
		opts:   opts,
		desk:   approval.NewDesk(opts.Store, opts.Log),
		pools:  newPools(),
		active: map[*Action]context.CancelCauseFunc{},
	}
	g.setup.Store(setup)
	g.families.parents, g.families.shares = map[string]*parent{}, map[string]*share{}
	g.jobs.wake = make(chan struct{}, 1)
	g.hub = hub.New(hub.Options{
		OnJob:        g.jobs.changed,
		Authenticate: g.admitsDaemon,
		OnChange:     opts.OnConclave,
		OnChild:      g.serveChild,
		Log:          opts.Log,
	})
	g.draining, g.drain = context.WithCancel(context.Background())
	open, stop := context.WithCancel(context.Background())
	g.stop = stop
	changed, unwatch := opts.Store.Watch(store.TopicState)
	g.background.Go(func() {
		defer unwatch()
		g.watch(open, changed)
	})
	g.background.Go(func() { g.watchJobs(open) })
	g.background.Go(func() { g.settleUnfinished(g.draining) })
	g.workers.Go(g.settleAbandoned)
	return g
}

// watch calls revalidate after each change of the store's state, and again each second while that fails.
func (g *Gate) watch(ctx context.Context, changed <-chan struct{}) {
	var retry <-chan time.Time
	for {
		select {
		case <-changed:
		case <-retry:
		case <-ctx.Done():
			return
		}
		retry = nil
		if !g.revalidate() {
			retry = time.After(time.Second)
		}
	}
}

// Config returns the config in force.
func (g *Gate) Config() *config.Config { return g.setup.Load().Config }

// Hub returns the links to the conclaves.
func (g *Gate) Hub() *hub.Hub { return g.hub }

// Reload puts a new setup in force. Actions and links go on, unless their key was removed.
func (g *Gate) Reload(setup *Setup) {
	g.setup.Store(setup)
	g.revalidate()
}

// Close refuses new actions, leaves pending approvals for the next broker, and lets running
// actions finish until ctx ends. Then it leaves the commands that have a grace to their daemons, for a caller
// who attaches through another broker, and ends the rest. It returns once the last has its record.
func (g *Gate) Close(ctx context.Context) {
	g.mu.Lock()
	g.drain()
	g.mu.Unlock()
	g.hub.Retire()
	defer context.AfterFunc(ctx, func() {
		g.hub.LetGo()
		g.endActions(func(*Action) error {
			return api.Unknown.Errorf("outcome unknown: the broker stopped; look at what the action did before you repeat it")
		})
	})()
	g.desk.Close()
	g.workers.Wait()
	g.stop()
	g.background.Wait()
	g.hub.Drain(ctx)
}

// endActions ends each action for which why returns an error.
func (g *Gate) endActions(why func(*Action) error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for action, cancel := range g.active {
		if err := why(action); err != nil {
			cancel(err)
		}
	}
}

// Action is a request, with who made it.
type Action struct {
	api.Request
	Caller Caller
	// Input is the stream, if the request has StreamInput. Closing it must end a Read that is waiting.
	Input io.ReadCloser
	// Malformed is why the request could not be read whole. It is refused with that, and recorded.
	Malformed error

	lineage
}

// Output takes what an action produces, as it happens. Calls come one at a time.
type Output interface {
	Stdout() io.Writer
	Stderr() io.Writer
	Head(api.Head)
	Waiting(api.Waiting)
	// Approved says that the wait is over, and that the action can no longer be resumed.
	Approved()
}

// Buffer is the Output of a caller that does not stream.
type Buffer struct{ api.Collector }

// Waiting does nothing: the caller learns of the wait by waiting.
func (*Buffer) Waiting(api.Waiting) {}

// Approved does nothing.
func (*Buffer) Approved() {}

// Do takes an action through the gate. The end of ctx ends it, or withdraws its request for approval.
// ctx must end once the caller has its reply, as that of an HTTP request does.
func (g *Gate) Do(ctx context.Context, action *Action, out Output) api.Result {
	t := g.newTask(ctx, action, out)
	defer t.releaseHolds()
	defer t.input.close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	action.ID = t.req.ID // for Holds
	if !g.track(action, cancel) {
		t.result.Fail(errDraining())
		t.result.Detached = true
		return t.result
	}
	defer g.untrack(action)
	if err := cmp.Or(t.checkID(), action.Malformed); err != nil {
		return t.finish(ctx, err)
	}
	return t.finish(ctx, t.run(ctx))
}

func (g *Gate) track(action *Action, cancel context.CancelCauseFunc) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	// The actions that may finish still need their children decided.
	if g.draining.Err() != nil && (action.parent == nil || len(g.active) == 0) {
		return false
	}
	g.active[action] = cancel
	g.workers.Add(1)
	return true
}

func (g *Gate) untrack(action *Action) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.active, action)
	g.workers.Done()
}

func errDraining() *api.Error {
	return api.Unavailable.Errorf("did not start: the broker is stopping; try again in a moment")
}
