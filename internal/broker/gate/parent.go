package gate

import (
	"context"
	"errors"
	"sync"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/store"
	"wardgate/internal/term"
)

const (
	// MaxChildren is how many child actions an agent may have open at one broker, and MaxAllChildren
	// how many all agents may have together.
	MaxChildren    = 512
	MaxAllChildren = 8192
	// MaxChildRate is how many child actions of an agent are decided in a second. More wait their turn.
	MaxChildRate = 10_000
	// MaxParentAge is how long after its end an action may still have children.
	MaxParentAge = 7 * 24 * time.Hour

	maxParentLine = 4 << 10 // how much of its line an approver is shown
	// keepParent is how long a parent stays in memory after its last child.
	keepParent = 30 * time.Second
)

// parent is an action that has started on a conclave, as its record shows it.
type parent struct {
	ID       string
	Caller   Caller
	Conclave string
	Line     string   // masked
	Holds    string   // what the pii-redaction guardrail finds in the line, if it has late segments
	State    sync.Map // for its children to share; lost after keepParent, and on another broker

	asking  sync.Mutex     // held while a child looks for an approval or makes one
	waiters map[string]int // the children that wait for each approval, guarded by asking

	open   int // children; guarded by families.mu, as is forget
	forget *time.Timer
}

// families holds the parents that have children, and each agent's share of those.
type families struct {
	mu      sync.Mutex
	parents map[string]*parent
	shares  map[string]*share
	open    int
}

// share is what one agent uses of the limits on children.
type share struct {
	parents, open int
	paidUntil     time.Time // by then, its children so far are within MaxChildRate
}

// findParent returns the action of that id, if it started on that conclave.
func (g *Gate) findParent(ctx context.Context, conclave, id string) (*parent, error) {
	g.families.mu.Lock()
	p := g.families.parents[id]
	g.families.mu.Unlock()
	if p != nil && p.Conclave == conclave {
		return p, nil
	}
	r, err := g.opts.Audit.Lookup(ctx, id)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, api.Unavailable.Errorf("did not start: %s", storeProblem(err))
	}
	if err != nil || r.Scope != api.ConclaveScope(conclave) || r.Parent != "" ||
		r.Phase != audit.Start && r.Phase != audit.End {
		return nil, api.NoSuch.Errorf("refused: no action has started on conclave %q under the id %.64q", conclave, id)
	}
	if r.Phase == audit.End && g.opts.Now().Sub(r.Time) > MaxParentAge {
		return nil, api.Refused.Errorf("refused: action %s ended more than %v ago", id, MaxParentAge)
	}
	return &parent{
		ID:       id,
		Caller:   g.callerOf(r),
		Conclave: conclave,
		Line:     term.Cut(r.Action(), maxParentLine),
		Holds:    heldFinding(r.Marks),
		waiters:  map[string]int{},
	}, nil
}

// callerOf returns who asked for a recorded action. While it runs here, that includes the key,
// so that its children end if the key is revoked.
func (g *Gate) callerOf(r *audit.Record) Caller {
	caller := Caller{Agent: r.Agent, Via: r.Via, Operator: r.Operator, SourceIP: r.SourceIP, RequestID: r.RequestID}
	g.mu.Lock()
	defer g.mu.Unlock()
	for action := range g.active {
		if action.ID == r.ID && action.Caller.Agent == r.Agent {
			caller.key, caller.signer = action.Caller.key, action.Caller.signer
			caller.TraceParent = action.Caller.TraceParent
		}
	}
	return caller
}

// enter counts one more child of found, until leave is called. It returns the parent that all
// children of that id share, and how long this one must wait for its turn.
func (f *families) enter(found *parent, now time.Time) (p *parent, delay time.Duration, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	agent := found.Caller.Agent
	s := f.shares[agent]
	if s == nil {
		s = &share{}
	}
	if s.open >= MaxChildren {
		return nil, 0, api.RateLimited.Errorf("refused: you have %d child actions open (connections, late segments "+
			"and changes to protected files), which is the limit", MaxChildren)
	}
	if f.open >= MaxAllChildren {
		return nil, 0, api.RateLimited.Errorf("refused: the broker has %d child actions open, which is the limit", f.open)
	}
	if p = f.parents[found.ID]; p == nil {
		p = found
		f.parents[p.ID], f.shares[agent] = p, s
		s.parents++
	}
	p.open++
	s.open++
	f.open++
	if s.paidUntil.Before(now) {
		s.paidUntil = now
	}
	s.paidUntil = s.paidUntil.Add(time.Second / MaxChildRate)
	const burst = 100 * time.Millisecond
	return p, s.paidUntil.Sub(now) - burst, nil
}

func (f *families) leave(p *parent) {
	f.mu.Lock()
	defer f.mu.Unlock()
	p.open--
	f.shares[p.Caller.Agent].open--
	f.open--
	switch {
	case p.open > 0:
	case p.forget == nil:
		p.forget = time.AfterFunc(keepParent, func() { f.forgetIfIdle(p) })
	default:
		p.forget.Reset(keepParent)
	}
}

func (f *families) forgetIfIdle(p *parent) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if p.open > 0 || f.parents[p.ID] != p {
		return
	}
	delete(f.parents, p.ID)
	s := f.shares[p.Caller.Agent]
	s.parents--
	if s.parents == 0 {
		delete(f.shares, p.Caller.Agent)
	}
}
