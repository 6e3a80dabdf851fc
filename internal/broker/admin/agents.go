package admin

import (
	"context"
	"net/http"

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
