package gate

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/hub"
	"wardgate/internal/broker/store"
)

const (
	// settleEvery is how often the actions whose end is not on record are looked at.
	settleEvery = time.Second
	// searchEvery is how often the log is searched for more of them.
	searchEvery = 10 * time.Minute
	// unclaimedFor is how long the connected daemons must deny having a line, before its outcome counts as unknown.
	// By then, all of a conclave's daemons have had time to connect.
	unclaimedFor = 3 * time.Second
	// foreignAge is how old another broker's action must be to count as lost, since that broker may still have it.
	foreignAge = MaxJobAge + time.Hour

	// settledFile, in the state directory, holds a Seq up to which every action's end is on record.
	settledFile = "settled"
	// markSettled is on an end record that was not written by the broker that had the action.
	markSettled = "settled"
)

// unfinished holds the actions that have started, that are not in this gate, and whose end is not on record.
type unfinished struct {
	mu      sync.Mutex
	actions map[string]*openAction
}

// openAction belongs to settleUnfinished once it has been added.
type openAction struct {
	daemon string        // that had it, if that is known
	end    *audit.Record // that could not be written
	start  *audit.Record // once it has been read
	since  time.Time     // when it was last known to run
}

func (u *unfinished) add(id string, action openAction) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.actions == nil {
		u.actions = map[string]*openAction{}
	}
	if u.actions[id] == nil || action.start == nil {
		action.since = time.Now()
		u.actions[id] = &action
	}
}

func (u *unfinished) remove(id string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.actions, id)
}

func (u *unfinished) all() map[string]*openAction {
	u.mu.Lock()
	defer u.mu.Unlock()
	return maps.Clone(u.actions)
}

// leaveOpen says that the action goes on without this task, which therefore records no end.
func (t *task) leaveOpen(daemon string) {
	t.unrecorded = true
	t.gate.unfinished.add(t.req.ID, openAction{daemon: daemon})
}

// settleUnfinished gives each action whose end was never recorded its end record, once that can be told.
func (g *Gate) settleUnfinished(ctx context.Context) {
	searched := g.readSettled()
	var lastSearch time.Time
	for {
		select {
		case <-time.After(settleEvery):
		case <-ctx.Done():
			return
		}
		// A broker that is finishing its actions signs as this one does.
		search := time.Since(lastSearch) > searchEvery && !g.opts.Store.Overlaps()
		if search {
			var err error
			if searched, err = g.searchUnfinished(ctx, searched); err != nil {
				continue
			}
			lastSearch = time.Now()
		}
		open := g.unfinished.all()
		for id, action := range open {
			if search || action.start == nil || g.opts.Audit.Signed(action.start) || action.daemon != "" {
				g.settleOpen(ctx, id, action)
			}
		}
		if search {
			g.writeSettled(searched, open)
		}
	}
}

// searchUnfinished finds the unfinished actions after a Seq, and returns up to which it has searched.
func (g *Gate) searchUnfinished(ctx context.Context, after int64) (int64, error) {
	last, err := g.opts.Audit.Last(ctx)
	if err != nil {
		return after, err
	}
	starts := []audit.Phase{audit.Start}
	filter := audit.Filter{Phases: starts, Current: starts, After: after, Before: last + 1, Limit: audit.MaxLimit}
	for {
		found, err := g.opts.Audit.List(ctx, filter)
		if err != nil {
			return after, err
		}
		for i := range found {
			g.unfinished.add(found[i].ID, openAction{start: &found[i]})
		}
		if len(found) < filter.Limit {
			return last, nil
		}
		filter.Before = found[len(found)-1].Seq
	}
}

func (g *Gate) readSettled() int64 {
	text, _ := os.ReadFile(filepath.Join(g.Config().Server.StateDir, settledFile)) // without it, all is searched
	seq, _ := strconv.ParseInt(string(text), 10, 64)
	return seq
}

func (g *Gate) writeSettled(seq int64, open map[string]*openAction) {
	for _, action := range open {
		if action.start != nil {
			seq = min(seq, action.start.Seq-1)
		}
	}
	if seq <= g.readSettled() {
		return
	}
	name := filepath.Join(g.Config().Server.StateDir, settledFile)
	if err := store.ReplaceFile(name, strconv.AppendInt(nil, seq, 10)); err != nil {
		g.opts.Log.Warn("the next start will search more of the audit log for unfinished actions", "error", err)
	}
}

func (g *Gate) settleOpen(ctx context.Context, id string, action *openAction) {
	if action.end != nil {
		g.appendEnd(ctx, action.end)
		return
	}
	if action.start != nil {
		if _, runs := g.hub.RunningJob(action.start.Scope.Name(), id); runs {
			action.since = time.Now()
			return
		}
	}
	if g.Holds(id) {
		action.since = time.Now()
		return
	}
	r, err := g.opts.Audit.Lookup(ctx, id)
	if errors.Is(err, store.ErrNotFound) || err == nil && r.Phase != audit.Start {
		g.unfinished.remove(id)
	}
	if err != nil || r.Phase != audit.Start {
		return
	}
	action.start = r
	if g.isLost(ctx, action) {
		end := *r
		setResult(&end, api.Failure(api.Unknown.Errorf("")))
		end.Failure, end.Reason = string(api.Unknown), "outcome unknown: its broker or its daemon stopped while it ran"
		end.Marks = append(slices.Clip(end.Marks), markSettled)
		g.appendEnd(ctx, &end)
	}
}

// isLost reports whether nobody can tell any more how an action ended. If a daemon can, it records that.
func (g *Gate) isLost(ctx context.Context, action *openAction) bool {
	r, name := action.start, action.start.Scope.Name()
	if !g.opts.Audit.Signed(r) && action.daemon == "" {
		return g.opts.Now().Sub(r.Time) > foreignAge
	}
	if !isLine(r) && !isJob(r) {
		return true
	}
	daemon, found := g.find(ctx, name, r.Agent, api.JobArgs{Job: r.ID})
	switch {
	case found.Job != nil && found.Job.Running():
		action.since = time.Now()
	case found.Job != nil && time.Since(action.since) > attachFirst:
		g.recordEnd(ctx, hub.Job{Job: *found.Job, Conclave: name, Daemon: daemon})
	}
	if found.Cause != api.NoSuch {
		return false
	}
	patience := unclaimedFor
	connected := g.hub.Daemons(name)
	if len(connected) == 0 || action.daemon != "" && !slices.Contains(connected, action.daemon) {
		patience = g.patienceFor(r)
	}
	return time.Since(action.since) > patience
}

// patienceFor is how long an action can outlive the link of its daemon.
func (g *Gate) patienceFor(r *audit.Record) time.Duration {
	if isJob(r) {
		return MaxJobAge
	}
	if conclave := g.Config().Conclaves[r.Scope.Name()]; conclave != nil {
		return conclave.ReconnectGrace + unclaimedFor
	}
	return config.DefaultReconnectGrace + unclaimedFor
}

// appendEnd writes the end record of an action that is not in this gate. It reports whether the action now has one.
func (g *Gate) appendEnd(ctx context.Context, r *audit.Record) bool {
	r.Phase = audit.End
	_, err := g.opts.Audit.Append(context.WithoutCancel(ctx), r)
	if err != nil && !errors.Is(err, audit.ErrEnded) {
		return false
	}
	g.unfinished.remove(r.ID)
	if err == nil {
		g.opts.Observer.Observe(Observation{Record: r})
	}
	return true
}
