// Package admin is the operator's API, under /ui/api, with sign-in, pairing and /health.
// [API.Register] adds its routes. Every change that it makes is recorded, with the operator's name.
// An approver may only answer requests. An admin may do all of it, for every agent and conclave.
package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/gate"
	"wardgate/internal/broker/httpio"
	"wardgate/internal/broker/store"
)

// Prefix is where the routes are.
const Prefix = "/ui/api"

// Options are an API's collaborators.
type Options struct {
	Gate  *gate.Gate
	Store *store.Store
	Audit *audit.Log
	// Presence is told of conclaves by the gate's OnConclave.
	Presence *Presence
	// Act takes an action through the gate, and answers as the agents' own routes do.
	Act   func(http.ResponseWriter, *http.Request, gate.Caller, api.Request) error
	Marks []string // for every record
	// CLIConfig is where a wardgate-cli that was built with this broker reads its config.
	CLIConfig string
	Now       func() time.Time
	Log       *slog.Logger
}

// API serves the admin.
type API struct {
	Options
	randomKey string // the admin key while the config has none
	localKey  string // for commands on this host

	keyInForce              atomic.Pointer[string] // the config's admin key, as Reloaded last saw it
	origins                 http.CrossOriginProtection
	keyGuesses, codeGuesses *throttle

	unlocking sync.Mutex // held from the look at a lock until it is lifted

	started  time.Time
	draining context.Context
	drain    context.CancelFunc
}

// New returns the API.
func New(opts Options) *API {
	a := &API{Options: opts, randomKey: rand.Text(), localKey: rand.Text(),
		keyGuesses: newThrottle(), codeGuesses: newThrottle(), started: opts.Now()}
	a.draining, a.drain = context.WithCancel(context.Background())
	a.keyInForce.Store(&opts.Gate.Config().Server.AdminKey)
	return a
}

// Drain ends the event streams, which would otherwise keep a stopping broker waiting.
func (a *API) Drain() { a.drain() }

// Register adds the routes to mux.
func (a *API) Register(mux *http.ServeMux) {
	mux.Handle("GET /health", httpio.Adapt(a.Log, a.health))
	mux.Handle("POST "+api.RedeemPath, httpio.Adapt(a.Log, a.redeem))
	mux.Handle("POST "+Prefix+"/session", httpio.Adapt(a.Log, a.signIn))
	for _, route := range a.approverRoutes() {
		mux.Handle(route.underPrefix(), a.guard(store.RoleApprover, route.handler))
	}
	for _, route := range a.routes() {
		mux.Handle(route.underPrefix(), a.Guard(route.handler))
	}
}

type route struct {
	pattern string
	handler httpio.Handler
}

func (r route) underPrefix() string { return strings.Replace(r.pattern, " ", " "+Prefix, 1) }

// approverRoutes lists what any operator may call.
func (a *API) approverRoutes() []route {
	return []route{
		{"GET /session", a.whoAmI},
		{"DELETE /session", a.signOut},
		{"GET /events", a.events},
		{"GET /approvals", a.pending},
		{"GET /approvals/{id}", a.withApproval(a.approval)},
		{"GET /approvals/{id}/body", a.withApproval(a.approvalBody)},
		{"POST /approvals/{id}/approve", a.withApproval(a.approve)},
		{"POST /approvals/{id}/deny", a.withApproval(a.deny)},
		{"GET /history", a.history},
	}
}

// routes lists what only an admin may call.
func (a *API) routes() []route {
	return []route{
		{"GET /grants", a.grants},
		{"POST /grants", a.addGrant},
		{"DELETE /grants/{id}", a.revokeGrant},
		{"POST /agents/{id}/lock", a.lock},
		{"POST /agents/{id}/unlock", a.unlock},
		{"POST /agents/{id}/clear", a.agentRoute("clear", "cleared", (*store.Store).ClearTaint)},
		{"POST /agents/{id}/forget", a.agentRoute("forget", "forgotten", (*store.Store).ForgetAgent)},
		{"GET /logs", a.logs},
		{"GET /logs/filters", a.logFilters},
		{"GET /pairing", a.paired},
		{"POST /pairing", a.newCode},
		{"DELETE /pairing/{kind}/{name}", a.unpair},
		{"DELETE /pairing/{kind}/{name}/code", a.cancelCode},
		{"GET /overview", a.overview},
		{"GET /conclaves", a.conclaves},
		{"GET /conclaves/{name}", a.conclave},
		{"GET /conclaves/{name}/clis", a.installed},
		{"GET /stats", a.stats},
		{"GET /audit", a.search},
		{"GET /audit/{seq}", a.wholeRecord},
		{"GET /actions/{id}/output", a.keptOutput},
		{"GET /agents/{id}/timeline", a.timeline},
		{"GET /agents/{id}/forward/{conclave}/{port}", a.forward},
		{"GET /changes", a.checkpoints},
		{"GET /actions/{id}/changes", a.changes},
		{"POST /actions/{id}/undo", a.undo},
		{"GET /jobs", a.jobs},
		{"GET /jobs/{id}/output", a.jobOutput},
		{"POST /jobs/{id}/kill", a.killJob},
		{"POST /console/check", a.actAs(api.Request{Tool: api.ToolExec, DryRun: true})},
		{"POST /console/exec", a.actAs(api.Request{Tool: api.ToolExec})},
		{"POST /console/clis", a.actAs(api.Request{Tool: api.ToolCLIs})},
	}
}

// record writes what an operator is about to do. If that fails, it is not done.
func (a *API) record(r *http.Request, record audit.Record) error {
	record.Phase = audit.Admin
	record.Via = "admin"
	record.Operator = cmp.Or(record.Operator, operatorOf(r).Name)
	record.SourceIP = httpio.SourceIP(r)
	record.Marks = a.Marks
	mask := a.Gate.Config().Scanner.Mask
	record.Line, record.Reason = mask(record.Line), mask(record.Reason)
	_, err := a.Audit.Append(context.WithoutCancel(r.Context()), &record)
	return err
}

// storeError words the store's errors for the admin, who may read them all.
func storeError(err error) error {
	if _, worded := errors.AsType[*api.Error](err); worded || err == nil {
		return err
	}
	_, over := errors.AsType[*store.StatusError](err)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return api.NoSuch.Errorf("%v", err)
	case over, errors.Is(err, store.ErrExists), errors.Is(err, store.ErrBodyGone):
		return api.Usage.Errorf("%v", err)
	case errors.Is(err, store.ErrFull), errors.Is(err, store.ErrUnavailable):
		return api.Unavailable.Errorf("%v", err)
	}
	return err
}

func status(w http.ResponseWriter, word string) error {
	return httpio.JSON(w, http.StatusOK, map[string]string{"status": word})
}
