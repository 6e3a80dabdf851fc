package store

import (
	"context"
	"time"
)

// Lock stops an agent until an operator lifts it.
type Lock struct {
	Agent   string    `json:"agent_id"`
	Created time.Time `json:"created_at"`
	Reason  string    `json:"reason,omitempty"`
}

// Lock locks an agent. Locking it again only replaces the reason.
func (s *Store) Lock(ctx context.Context, agent, reason string) error {
	return s.changeState(ctx, nil,
		"INSERT INTO locks VALUES ($1, $2, $3) ON CONFLICT (agent) DO UPDATE SET reason = excluded.reason",
		agent, s.now(), reason)
}

// Unlock lifts an agent's lock, or returns ErrNotFound.
func (s *Store) Unlock(ctx context.Context, agent string) error {
	return s.changeState(ctx, ErrNotFound, "DELETE FROM locks WHERE agent = $1", agent)
}

// Locks returns the locks, by agent.
func (s *Store) Locks(ctx context.Context) ([]Lock, error) {
	return fetch(ctx, s, func(l *Lock) []any { return []any{&l.Agent, stamp{&l.Created}, &l.Reason} },
		"SELECT agent, created, reason FROM locks ORDER BY agent")
}

// Taint marks an agent that has read flagged text.
type Taint struct {
	Agent   string    `json:"agent_id"`
	Until   time.Time `json:"until"`
	Passage string    `json:"passage"`
}

// Taint marks an agent. Of two taints, the one that lasts longer stays.
func (s *Store) Taint(ctx context.Context, t Taint) error {
	return s.changeState(ctx, nil, `INSERT INTO taints VALUES ($1, $2, $3) ON CONFLICT (agent)
		DO UPDATE SET expires = excluded.expires, passage = excluded.passage WHERE excluded.expires >= taints.expires`,
		t.Agent, t.Until, t.Passage)
}

// ClearTaint lifts an agent's taint, or returns ErrNotFound.
func (s *Store) ClearTaint(ctx context.Context, agent string) error {
	return s.changeState(ctx, ErrNotFound, "DELETE FROM taints WHERE agent = $1 AND expires > $2", agent, s.now())
}

// Taints returns the taints that still hold, by agent.
func (s *Store) Taints(ctx context.Context) ([]Taint, error) {
	return fetch(ctx, s, func(t *Taint) []any { return []any{&t.Agent, stamp{&t.Until}, &t.Passage} },
		"SELECT agent, expires, passage FROM taints WHERE expires > $1 ORDER BY agent", s.now())
}
