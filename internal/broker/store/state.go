package store

import (
	"context"
	"sync"
	"time"

	"wardgate/internal/api"
	"wardgate/policy"
)

// State is what the gate reads on every action. It never changes: ask for a new one each time.
type State struct {
	grants map[api.Scope][]Grant
	locks  map[string]Lock
	taints map[string]Taint
	byKey  map[string]Identity // by the hash of its key
}

// Grants returns what the agent's unexpired grants cover in a scope.
func (st *State) Grants(agent string, scope api.Scope, now time.Time) []policy.Grant {
	var found []policy.Grant
	for _, g := range st.grants[scope] {
		if (g.Agent == agent || g.Agent == AnyAgent) && (g.Expires.IsZero() || g.Expires.After(now)) {
			g.Match.ID = g.ID
			found = append(found, g.Match)
		}
	}
	return found
}

// Locked returns the agent's lock, if it has one.
func (st *State) Locked(agent string) (Lock, bool) {
	lock, ok := st.locks[agent]
	return lock, ok
}

// Tainted returns the agent's taint, if it still holds.
func (st *State) Tainted(agent string, now time.Time) (Taint, bool) {
	if taint := st.taints[agent]; taint.Until.After(now) {
		return taint, true
	}
	return Taint{}, false
}

// Identify returns the paired agent or conclave that has this key.
func (st *State) Identify(kind Kind, key string) (Identity, bool) {
	if id, ok := st.byKey[HashSecret(key)]; ok && id.Kind == kind {
		return id, true
	}
	return Identity{}, false
}

// KeyHashes returns the SHA-256, in hex, of each key that a paired agent or conclave of that name has.
func (st *State) KeyHashes(kind Kind, name string) (hashes []string) {
	for keyHash, identity := range st.byKey {
		if identity.Kind == kind && identity.Name == name {
			hashes = append(hashes, keyHash)
		}
	}
	return hashes
}

// State returns the current state, from memory if nothing has changed. A change made through this
// Store shows as soon as its call returns, and another broker's as soon as its notice arrives.
// While notices cannot arrive, each call reads the database, and fails if that is away.
func (s *Store) State(ctx context.Context) (*State, error) {
	state, generation := s.cache.get()
	if state != nil {
		return state, nil
	}
	state = &State{map[api.Scope][]Grant{}, map[string]Lock{}, map[string]Taint{}, map[string]Identity{}}
	grants, err := s.Grants(ctx)
	if err != nil {
		return nil, err
	}
	for _, g := range grants {
		state.grants[g.Scope] = append(state.grants[g.Scope], g)
	}
	if err := fill(ctx, state.locks, s.Locks, func(l Lock) string { return l.Agent }); err != nil {
		return nil, err
	}
	if err := fill(ctx, state.taints, s.Taints, func(t Taint) string { return t.Agent }); err != nil {
		return nil, err
	}
	if err := fill(ctx, state.byKey, s.Identities, func(i Identity) string { return i.keyHash }); err != nil {
		return nil, err
	}
	s.cache.put(state, generation)
	return state, nil
}

// fill puts what load returns into m.
func fill[T any](
	ctx context.Context, m map[string]T, load func(context.Context) ([]T, error), key func(T) string,
) error {
	all, err := load(ctx)
	for _, item := range all {
		m[key(item)] = item
	}
	return err
}

// stateCache holds the State from one change to the next.
type stateCache struct {
	mu         sync.Mutex
	state      *State
	generation uint64 // counts changes, so that a State read before one is not kept after it
	listening  bool   // every change reaches drop; until then nothing is cached
}

func (c *stateCache) get() (*State, uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state, c.generation
}

func (c *stateCache) put(state *State, generation uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.listening && c.generation == generation {
		c.state = state
	}
}

func (c *stateCache) drop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state = nil
	c.generation++
}

func (c *stateCache) reset(listening bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state = nil
	c.generation++
	c.listening = listening
}

// changeState runs one statement on a table that State mirrors. It returns ifNone if no row changed.
func (s *Store) changeState(ctx context.Context, ifNone error, query string, args ...any) error {
	return s.write(ctx, areaState, func(tx *transaction) error {
		tx.notify(TopicState)
		return tx.change(ifNone, query, args...)
	})
}
