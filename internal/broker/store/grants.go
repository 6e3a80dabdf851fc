package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"wardgate/policy"
)

// AnyAgent is the Agent of a grant for all agents.
const AnyAgent = "*"

// Grant is a standing approval.
type Grant struct {
	ID      string       `json:"id"`
	Agent   string       `json:"agent_id"`
	Scope   string       `json:"scope"` // conclave:NAME or endpoint:NAME
	Created time.Time    `json:"created_at"`
	Expires time.Time    `json:"expires_at,omitzero"` // zero: permanent
	Reason  string       `json:"reason,omitempty"`
	Match   policy.Grant `json:"match"`
}

// NewGrantID returns an id that no grant has.
func NewGrantID() string { return "grant_" + randomHex(8) }

// AddGrants saves all of the grants or none, filling in ID and Created where they are unset.
// An ID that is taken gives ErrExists.
func (s *Store) AddGrants(ctx context.Context, grants ...*Grant) error {
	return s.write(ctx, areaState, func(tx *transaction) error { return tx.addGrants(grants) })
}

func (t *transaction) addGrants(grants []*Grant) error {
	for _, g := range grants {
		if g.Agent == "" || g.Scope == "" {
			return errors.New("a grant needs an agent and a scope")
		}
		if g.ID == "" {
			g.ID = NewGrantID()
		}
		if g.Created.IsZero() {
			g.Created = t.store.now().UTC()
		}
		match, err := json.Marshal(g.Match)
		if err != nil {
			return err
		}
		err = t.change(fmt.Errorf("grant %s %w", g.ID, ErrExists),
			"INSERT INTO grants VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING",
			g.ID, g.Agent, g.Scope, g.Created, g.Expires, g.Reason, string(match))
		if err != nil {
			return err
		}
		t.notify(TopicState)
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

// RevokeGrant removes a grant, or returns ErrNotFound.
func (s *Store) RevokeGrant(ctx context.Context, id string) error {
	return s.changeState(ctx, ErrNotFound, "DELETE FROM grants WHERE id = $1", id)
}

type grantMatch struct{ into *policy.Grant }

// Scan implements sql.Scanner.
func (m grantMatch) Scan(column any) error {
	text, _ := column.(string)
	return json.Unmarshal([]byte(text), m.into)
}
