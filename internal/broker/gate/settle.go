package gate

import (
	"context"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/store"
	"wardgate/policy"
)

// settleAfter is how long the end of an approval is left for a waiting action to record.
const settleAfter = 2 * time.Second

// settleAbandoned records the approvals that are denied or expire while no action waits for them.
func (g *Gate) settleAbandoned() {
	ctx, st := g.draining, g.opts.Store
	for {
		select {
		case <-time.After(settleAfter):
		case <-ctx.Done():
			return
		}
		ids, _ := st.Unsettled(ctx, g.opts.Now().Add(-settleAfter)) // they keep until the store is back
		for _, id := range ids {
			if a, err := st.Approval(ctx, id); err == nil {
				g.settle(ctx, a)
			}
		}
	}
}

// settle follows an approval's waiting record with a refusal, if it is over and nobody has yet.
func (g *Gate) settle(ctx context.Context, a *store.Approval) {
	refusal := outcome(a)
	if refusal == nil {
		return
	}
	// The agent may have sent the id again since, for another action.
	asked, err := g.opts.Audit.List(ctx, audit.Filter{ID: a.ID, Agent: a.Agent, Phases: []audit.Phase{audit.Waiting},
		Until: a.Created.Add(time.Microsecond), Limit: 1})
	if err != nil || !g.markSettled(ctx, a) || len(asked) == 0 {
		return
	}
	r, result := asked[0], api.Failure(refusal)
	r.Phase, r.Verdict, r.Approver, r.Narrow = audit.Refused, policy.Deny.String(), a.DecidedBy, a.Grants
	r.Failure, r.Reason = string(result.Cause), g.Config().Scanner.Mask(result.Message)
	setResult(&r, result)
	if _, err := g.opts.Audit.Append(context.WithoutCancel(ctx), &r); err != nil {
		g.opts.Log.Error("cannot record the end of an approval", "approval", a.ID, "error", err)
	}
	g.opts.Observer.Observe(Observation{Record: &r})
}

// claim reports whether the caller is the first to set about recording the end of a.
func (g *Gate) markSettled(ctx context.Context, a *store.Approval) bool {
	first, _ := g.opts.Store.Settle(context.WithoutCancel(ctx), a.ID) // if that fails, settleAbandoned finds it again
	return first
}
