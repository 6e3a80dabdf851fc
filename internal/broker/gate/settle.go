package gate

import (
	"context"
	"slices"
	"strings"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/store"
	"wardgate/policy"
)

// settleAfter is how long a waiting action has to record its approval's end, before settleAbandoned does.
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
		g.withdrawOrphans(ctx)
		ids, _ := st.Unsettled(ctx, g.opts.Now().Add(-settleAfter)) // after an error, the next round finds them
		for _, id := range ids {
			if a, err := st.Approval(ctx, id); err == nil {
				g.settle(ctx, a)
			}
		}
	}
}

// withdrawOrphans withdraws the requests that nothing is left to act on, as after the death of a daemon.
// After an error, the next round finds them.
func (g *Gate) withdrawOrphans(ctx context.Context) {
	ids, _ := g.opts.Store.PendingChildren(ctx)
	for _, id := range ids {
		if g.isOrphan(ctx, id) {
			_ = g.opts.Store.Withdraw(ctx, id)
		}
	}
}

// isOrphan reports whether a child's parent has ended, and so has any job that it left running.
// A change to protected files outlasts both, since the daemon applies it.
func (g *Gate) isOrphan(ctx context.Context, id string) bool {
	parentID, _, _ := strings.Cut(id, ".")
	parent, err := g.opts.Audit.Lookup(ctx, parentID)
	if err != nil || parent.Phase != audit.End || g.opts.Now().Sub(parent.Time) < settleAfter {
		return false
	}
	if child, err := g.opts.Audit.Lookup(ctx, id); err != nil || child.Tool == api.ToolProtected {
		return false
	}
	starts := []audit.Phase{audit.Start}
	filter := audit.Filter{Parents: []string{parentID}, Tool: parent.Tool, Phases: starts, Current: starts}
	filter.Limit = audit.MaxLimit
	running, err := g.opts.Audit.List(ctx, filter)
	return err == nil && !slices.ContainsFunc(running, func(r audit.Record) bool { return isJob(&r) })
}

// settle records the refusal of an approval that is over, unless that has been done.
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
	r.Phase, r.Verdict = audit.Refused, policy.Deny.String()
	r.Approver, r.Narrow = a.DecidedBy, a.Grants
	r.Failure, r.Reason = string(result.Cause), g.Config().Scanner.Mask(result.Message)
	setResult(&r, result)
	if _, err := g.opts.Audit.Append(context.WithoutCancel(ctx), &r); err != nil {
		g.opts.Log.Error("cannot record the end of an approval", "approval", a.ID, "error", err)
	}
	g.opts.Observer.Observe(Observation{Record: &r})
}

// markSettled marks a as having the record of its end. It returns true for the first caller only,
// who must then write that record.
func (g *Gate) markSettled(ctx context.Context, a *store.Approval) bool {
	first, _ := g.opts.Store.Settle(context.WithoutCancel(ctx), a.ID) // if that fails, settleAbandoned finds it again
	return first
}
