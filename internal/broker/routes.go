package broker

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/pprof"
	"slices"
	"strings"

	"wardgate/internal/api"
	"wardgate/internal/broker/admin"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/console"
	"wardgate/internal/broker/gate"
	"wardgate/internal/broker/httpio"
	"wardgate/internal/broker/mcp"
	"wardgate/internal/wire"
)

// routes returns the broker's one handler.
func (b *Broker) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET "+wire.Path, b.gate.Hub())
	mux.Handle("GET /conclaves/{$}", b.agent(b.listConclaves))
	mux.Handle("GET /endpoints", b.agent(b.listEndpoints))
	mux.Handle("GET /history", b.agent(b.history))
	mux.Handle("POST /screen", b.agent(b.screen))
	mux.Handle("POST "+api.ActionsPath, b.agent(b.action(decodeAction)))
	mux.Handle("POST /conclaves/{conclave}/exec", b.agent(b.action(decodeExec)))
	mux.Handle("POST /conclaves/{conclave}/run", b.agent(b.action(decodeRun)))
	mux.Handle("POST /conclaves/{conclave}/tools/{tool}", b.agent(b.action(decodeTool)))
	mux.Handle("POST "+api.InputPath("{id}"), b.authenticated(b.inputs.receive)) // its action has been counted
	mux.Handle(mcp.Path, b.agent(b.mcp.Serve))
	mux.Handle("GET /metrics", b.admin.Guard(b.telemetry.ServeMetrics))
	mux.Handle("GET "+admin.Prefix+"/debug/pprof/{name}", b.admin.Guard(profile))
	b.admin.Register(mux)
	console.Register(mux)

	ours := append(config.ReservedNames(), "")
	proxy := b.agent(b.proxy)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		visitor := r.Context().Value(visitorKey{}).(*visitor)
		visitor.serve()
		if tooManyFields(r.Header) {
			w.Header().Set("Connection", "close")
			message := fmt.Sprintf("refused: the request has more than the limit of %d header fields", maxHeaderFields)
			http.Error(w, message, http.StatusRequestHeaderFieldsTooLarge)
			visitor.wait(true)
			return
		}
		r = httpio.WatchBody(w, r)
		// An endpoint's path must reach the gate as it was sent, and the mux would clean it.
		if first, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/"); slices.Contains(ours, first) {
			mux.ServeHTTP(w, r)
		} else {
			proxy.ServeHTTP(w, r)
		}
		if body, ok := r.Body.(*httpio.Body); ok && !body.Ended() {
			visitor.wait(true)
			httpio.DiscardBody(r)
		}
	})
}

// profile serves one of the Go runtime's profiles.
func profile(w http.ResponseWriter, r *http.Request) error {
	switch name := r.PathValue("name"); name {
	case "profile":
		pprof.Profile(w, r)
	case "trace":
		pprof.Trace(w, r)
	default:
		pprof.Handler(name).ServeHTTP(w, r)
	}
	return nil
}

// act serves an action that the admin takes as an agent.
func (b *Broker) act(w http.ResponseWriter, r *http.Request, caller gate.Caller, req api.Request) error {
	return b.action(func(*http.Request) (api.Request, error) { return req, nil })(w, r, caller)
}

type agentHandler func(http.ResponseWriter, *http.Request, gate.Caller) error

// agent admits an agent's request, unless it is past gate.MaxOpen. Nothing of its body is read before that.
func (b *Broker) agent(h agentHandler) http.Handler {
	return b.authenticated(func(w http.ResponseWriter, r *http.Request, caller gate.Caller) error {
		admission, err := b.gate.Open(caller.Agent)
		if err != nil {
			return err
		}
		defer admission.Close()
		if body, ok := r.Body.(*httpio.Body); ok {
			body.Reserve = admission.Reserve
		}
		return h(w, r, caller)
	})
}

// authenticated admits only requests with an agent's credential.
func (b *Broker) authenticated(h agentHandler) http.Handler {
	return httpio.Adapt(b.log, func(w http.ResponseWriter, r *http.Request) error {
		caller, err := b.gate.Authenticate(r.Context(), httpio.AgentKey(r))
		if errors.Is(err, gate.ErrUnauthorized) {
			b.wrongKeys.note(b.log, r)
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "unauthorized: send an agent's key as the bearer token or in X-Api-Key", http.StatusUnauthorized)
			return nil
		} else if err != nil {
			return api.Unavailable.Errorf("did not start: the broker cannot check the key while its database is away")
		}
		caller.Via = "api"
		caller.SourceIP = httpio.SourceIP(r)
		caller.RequestID = r.Header.Get("X-Request-Id")
		caller.TraceParent = r.Header.Get("Traceparent")
		if streams(r) {
			caller.Via = "cli"
		}
		return h(w, r, caller)
	})
}
