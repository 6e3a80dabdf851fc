package gate

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/config"
	"wardgate/internal/wire"
	"wardgate/policy"
)

// Checkpointed is an action, or a change that belongs to none, as an operator has named it. An agent's tier and lock
// do not bind the operator.
type Checkpointed struct {
	Agent    string // empty unless an agent's action made it
	Conclave string

	gate  *Gate
	start wire.Start
}

// FindCheckpointed looks for an id in the log, and else on every connected daemon.
func (g *Gate) FindCheckpointed(ctx context.Context, id string) (*Checkpointed, error) {
	if err := checkActionID(id); err != nil {
		return nil, err
	}
	r, err := g.startedAction(ctx, id)
	if err != nil {
		return nil, err
	}
	for _, conclave := range g.Conclaves(ctx) {
		if r != nil && r.Scope != api.ConclaveScope(conclave.Name) {
			continue
		}
		c := &Checkpointed{Conclave: conclave.Name, gate: g, start: operatorStart(conclave)}
		if r != nil {
			c.Agent, c.start.Agent = r.Agent, r.Agent
		}
		c.start.Daemon = g.findCheckpoint(ctx, conclave.Name, id, c.start)
		if r != nil {
			c.start.History = historyOf(r)
			c.start.History.Operator = true
		}
		c.start.Args.ActionID = id
		if r != nil || c.start.Daemon != "" {
			return c, nil
		}
	}
	return nil, api.NoSuch.Errorf("no connected conclave has an action or a change with the id %s", id)
}

func operatorStart(conclave *config.Conclave) wire.Start {
	return wire.Start{
		Cwd:        conclave.Cwd,
		Timeout:    policy.DefaultTimeout,
		History:    wire.History{Operator: true},
		MaskValues: true,
	}
}

// askForOperator returns the exit and the output of a call that an operator makes of a daemon.
func (g *Gate) askForOperator(ctx context.Context, conclave string, start wire.Start) (wire.Exit, []byte, error) {
	var output api.Collector
	exit, err := g.callDaemon(ctx, conclave, start, output.Stdout())
	mask := g.Config().Scanner.Mask
	switch {
	case err != nil:
		return exit, nil, api.Unavailable.Errorf("%v", err)
	case exit.Cause != "":
		return exit, nil, exit.Cause.Errorf("%s", mask(exit.Message))
	case exit.Code != 0:
		return exit, nil, api.Failed.Errorf("%s", mask(exit.Message))
	}
	stdout, _ := output.Bytes()
	return exit, stdout, nil
}

// Changes tells what was changed, with secrets masked. It leaves no record.
func (c *Checkpointed) Changes(ctx context.Context, diff bool) (changes api.Changes, err error) {
	start := c.start
	start.ID = api.NewID()
	start.Tool, start.Args.Diff = api.ToolChanges, diff
	_, output, err := c.gate.askForOperator(ctx, c.Conclave, start)
	if err == nil {
		err = json.Unmarshal(output, &changes)
	}
	mask := c.gate.Config().Scanner.Mask
	changes.Diff = mask(changes.Diff)
	for i, change := range changes.Changes {
		changes.Changes[i].Path = mask(change.Path)
	}
	return changes, err
}

// Undo takes it back, under a new id by which that can be undone. The caller records it. After an error, the result
// has what was changed regardless.
func (c *Checkpointed) Undo(ctx context.Context, id string, since bool) (api.Result, error) {
	start := c.start
	start.ID = id
	start.Tool, start.Args.Since = api.ToolUndo, since
	exit, _, err := c.gate.askForOperator(ctx, c.Conclave, start)
	c.gate.maskPaths(exit.Touched)
	return api.Result{ID: id, Action: policy.Allow.String(), Touched: exit.Touched, Notices: exit.Notices}, err
}

func (g *Gate) maskPaths(touched api.Touched) {
	for i, name := range touched.Changed {
		touched.Changed[i] = g.Config().Scanner.Mask(name)
	}
}

// Checkpoints lists the latest changes on a conclave or, if name is empty, on all. The newest come first.
func (g *Gate) Checkpoints(ctx context.Context, name string) ([]api.Checkpoint, error) {
	all := []api.Checkpoint{}
	for _, conclave := range g.Conclaves(ctx) {
		if name != "" && name != conclave.Name {
			continue
		}
		for _, daemon := range g.hub.Daemons(conclave.Name) {
			start := wire.Start{ID: api.NewID(), Tool: wire.ToolCheckpoints, Daemon: daemon, Timeout: time.Minute}
			_, output, err := g.askForOperator(ctx, conclave.Name, start)
			var own []api.Checkpoint
			if err == nil {
				err = json.Unmarshal(output, &own)
			}
			if err != nil {
				return nil, err
			}
			for _, checkpoint := range own {
				checkpoint.Conclave = conclave.Name
				g.maskPaths(checkpoint.Touched)
				all = append(all, checkpoint)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b api.Checkpoint) int { return b.Time.Compare(a.Time) })
	return all, nil
}
