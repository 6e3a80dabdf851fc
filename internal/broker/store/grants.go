package store

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"wardgate/internal/api"
	"wardgate/policy"
)

// AnyAgent is the Agent of a grant for all agents.
const AnyAgent = "*"

// Grant is a standing approval.
type Grant struct {
	ID      string       `json:"id"`
	Agent   string       `json:"agent_id"`
	Scope   api.Scope    `json:"scope"`
	Created time.Time    `json:"created_at"`
	Expires time.Time    `json:"expires_at,omitzero"` // zero: permanent
	Reason  string       `json:"reason,omitempty"`
	Match   policy.Grant `json:"match"`
}

// NewGrantID returns an id that no grant has.
func NewGrantID() string { return "grant_" + randomHex(8) }

// AddGrants saves all of the grants or none, filling in ID and Created where they are unset.
// An ID that is taken gives ErrExists. A grant that equals a saved one becomes that one, which then
// lasts until the later of the two ends.
func (s *Store) AddGrants(ctx context.Context, grants ...*Grant) error {
	return s.write(ctx, areaState, func(tx *transaction) error { return tx.addGrants(grants) })
}

func (t *transaction) addGrants(grants []*Grant) error {
	for _, g := range grants {
		if err := t.addGrant(g); err != nil {
			return err
		}
	}
	return nil
}

func (t *transaction) addGrant(g *Grant) error {
	if g.Agent == "" || g.Scope == "" {
		return errors.New("a grant needs an agent and a scope")
	}
	t.notify(TopicState)
	err := t.mergeGrant(g)
	if err == nil {
		return t.exec("UPDATE grants SET expires = $1 WHERE id = $2", g.Expires, g.ID)
	}
	if !errors.Is(err, ErrNotFound) {
		return err
	}
	if g.ID == "" {
		g.ID = NewGrantID()
	}
	if g.Created.IsZero() {
		g.Created = t.store.now().UTC()
	}
	return t.change(fmt.Errorf("grant %s %w", g.ID, ErrExists),
		"INSERT INTO grants VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING",
		g.ID, g.Agent, g.Scope, g.Created, g.Expires, g.Reason, grantMatch{&g.Match})
}

// MergeGrant makes g what AddGrants would make of it if an equal grant is saved, and changes nothing else.
func (s *Store) MergeGrant(ctx context.Context, g *Grant) error {
	err := s.read(ctx, func(q session) error { return q.mergeGrant(g) })
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// mergeGrant returns ErrNotFound unless a live grant has the agent, the scope and the match of g.
func (q session) mergeGrant(g *Grant) error {
	var expires time.Time
	err := q.get(`SELECT id, created, reason, expires FROM grants
		WHERE agent = $1 AND scope = $2 AND covers = $3 AND (expires = 0 OR expires > $4) ORDER BY created, id`,
		[]any{g.Agent, g.Scope, grantMatch{&g.Match}, q.store.now()},
		&g.ID, stamp{&g.Created}, &g.Reason, stamp{&expires})
	if err != nil {
		return err
	}
	if expires.IsZero() || !g.Expires.IsZero() && expires.After(g.Expires) {
		g.Expires = expires
	}
	return nil
}

// Grants returns the unexpired grants, oldest first.
func (s *Store) Grants(ctx context.Context) ([]Grant, error) {
	return fetch(ctx, s, func(g *Grant) []any {
		return []any{&g.ID, &g.Agent, &g.Scope, stamp{&g.Created}, stamp{&g.Expires}, &g.Reason, grantMatch{&g.Match}}
	}, `SELECT id, agent, scope, created, expires, reason, covers FROM grants
		WHERE expires = 0 OR expires > $1 ORDER BY created, id`, s.now())
}

// RevokeGrant removes a grant, or returns ErrNotFound. Equal ones, which release 0.1 saved apart, go with it.
func (s *Store) RevokeGrant(ctx context.Context, id string) error {
	return s.changeState(ctx, ErrNotFound,
		"DELETE FROM grants WHERE (agent, scope, covers) IN (SELECT agent, scope, covers FROM grants WHERE id = $1)", id)
}

// grantMatch is the column covers, which holds JSON.
type grantMatch struct{ match *policy.Grant }

// Value implements driver.Valuer.
func (m grantMatch) Value() (driver.Value, error) {
	text, err := json.Marshal(m.match)
	return string(text), err
}

// Scan implements sql.Scanner.
func (m grantMatch) Scan(column any) error {
	text, _ := column.(string)
	return json.Unmarshal([]byte(text), m.match)
}
