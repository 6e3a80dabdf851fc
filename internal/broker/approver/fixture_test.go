package approver

import (
	"encoding/json"
	"log/slog"
	"testing"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/store"
	"wardgate/internal/broker/store/storetest"
)

// fixture is the part of a broker that handles approvals, on a real store.
type fixture struct {
	t        *testing.T
	store    *store.Store
	desk     *approval.Desk
	set      *Set
	config   config.Config
	handlers approval.Handlers
}

func start(t *testing.T, cfg config.Config) *fixture {
	cfg.Server.BaseURL = "https://broker.example/"
	f := &fixture{t: t, store: storetest.Open(t, storetest.SQLite(t)), config: cfg}
	f.open()
	t.Cleanup(f.close)
	return f
}

func (f *fixture) open() {
	log := slog.New(slog.NewTextHandler(f.t.Output(), nil))
	f.desk, f.set = approval.NewDesk(f.store, log), NewSet(f.store, log)
	f.handlers = f.set.Use(&f.config)
}

func (f *fixture) close() {
	f.desk.Close()
	f.set.Close()
}

func line(text string) approval.View {
	return approval.View{Agent: "coder", Scope: "conclave:code", Tool: api.ToolExec, Line: text}
}

// ask puts a request before the named handlers, and returns its id.
func (f *fixture) ask(view approval.View, names ...string) string {
	return f.askAs(store.Approval{Expires: time.Now().Add(time.Minute)}, view, names...)
}

func (f *fixture) askAs(a store.Approval, view approval.View, names ...string) string {
	var err error
	a.ID, a.Agent, a.Scope = api.NewID(), view.Agent, view.Scope
	a.View, err = json.Marshal(view)
	storetest.Check(f.t, err)
	storetest.Check(f.t, f.store.CreateApproval(f.t.Context(), &a, nil))
	storetest.Check(f.t, f.desk.Review(&a, names, f.handlers))
	return a.ID
}

// expect waits until a request is over, and checks how it ended and by whom.
func (f *fixture) expect(id string, status store.Status, by string) *store.Approval {
	f.t.Helper()
	a, err := f.store.Wait(f.t.Context(), id, time.Time{})
	storetest.Check(f.t, err)
	if a.Status != status || a.DecidedBy != by {
		f.t.Fatalf("want %s by %q, got %s by %q", status, by, a.Status, a.DecidedBy)
	}
	return a
}
