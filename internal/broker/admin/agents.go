package admin

import (
	"context"
	"net/http"
	"slices"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/httpio"
	"wardgate/internal/broker/store"
)

// lock ends an agent's running actions, on every broker, and refuses new ones.
func (a *API) lock(w http.ResponseWriter, r *http.Request) error {
	if err := a.checkAgent(r.Context(), r.PathValue("id")); err != nil {
		return err // a misspelt id must not pass for a stopped agent
	}
	return a.changeAgent(w, r, "lock", "locked", a.Store.Lock)
}

// unlock records nothing for an agent that is not locked, so that a request sent twice signs one unlock.
func (a *API) unlock(w http.ResponseWriter, r *http.Request) error {
	a.unlocking.Lock()
	defer a.unlocking.Unlock()
	locks, err := a.Store.Locks(r.Context())
	if err != nil {
		return err
	}
	id := r.PathValue("id")
	if !slices.ContainsFunc(locks, func(lock store.Lock) bool { return lock.Agent == id }) {
		return api.NoSuch.Errorf("agent %.100q is not locked", id)
	}
	return a.agentRoute("unlock", "unlocked", (*store.Store).Unlock)(w, r)
}

// agentRoute serves a change whose reason only the record keeps.
func (a *API) agentRoute(verb, done string, change func(*store.Store, context.Context, string) error) httpio.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		return a.changeAgent(w, r, verb, done, func(ctx context.Context, id, _ string) error {
			return change(a.Store, ctx, id)
		})
	}
}

func (a *API) changeAgent(
	w http.ResponseWriter, r *http.Request, verb, done string, change func(ctx context.Context, id, reason string) error,
) error {
	id := r.PathValue("id")
	reason, err := reasonOf(r)
	if err != nil {
		return err
	}
	if err := a.record(r, audit.Record{Tool: verb, Agent: id, Line: verb + " " + id, Reason: reason}); err != nil {
		return err
	}
	if err := change(r.Context(), id, reason); err != nil {
		return err
	}
	return status(w, done)
}
