package gate

import (
	"context"
	"time"

	"wardgate/internal/broker/store"
)

// taintPeriod is how long flagged output marks an agent.
const taintPeriod = 15 * time.Minute

// taint marks an agent that has been given flagged text. If the store cannot save that now,
// this broker refuses every action until it has.
func (g *Gate) taint(ctx context.Context, agent, passage string) {
	g.unsavedTaints.Store(&store.Taint{Agent: agent, Until: g.opts.Now().Add(taintPeriod), Passage: passage}, nil)
	if err := g.saveTaints(context.WithoutCancel(ctx)); err != nil {
		g.opts.Log.Error("cannot save an agent's taint yet", "agent", agent, "error", err)
	}
}

func (g *Gate) saveTaints(ctx context.Context) error {
	for key := range g.unsavedTaints.Range {
		taint, _ := key.(*store.Taint)
		if err := g.opts.Store.Taint(ctx, *taint); err != nil {
			return err
		}
		g.unsavedTaints.Delete(key)
	}
	return nil
}

// state returns the store's state, once that holds every taint which this broker knows of.
func (g *Gate) state(ctx context.Context) (*store.State, error) {
	if err := g.saveTaints(ctx); err != nil {
		return nil, err
	}
	return g.opts.Store.State(ctx)
}
