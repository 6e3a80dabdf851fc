package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"wardgate/internal/broker/admin"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/gate"
	"wardgate/internal/broker/store"
	"wardgate/internal/broker/telemetry"
)

// Offline is the admin API of a stopped broker, within this process. It listens nowhere, so no agent
// or daemon can reach it, and its changes are recorded like any other.
type Offline struct {
	store  *store.Store
	audit  *audit.Log
	gate   *gate.Gate
	routes *http.ServeMux
	key    string
}

// OpenOffline opens the store of cfg. It fails with store.ErrInUse if the broker is running, and with
// store.ErrNoStore if none has run here.
func OpenOffline(ctx context.Context, cfg *config.Config, log *slog.Logger) (_ *Offline, err error) {
	dir := cfg.Server.StateDir
	if err := checkStateDir(cfg.Server); err != nil {
		return nil, err
	}
	o := &Offline{routes: http.NewServeMux()}
	options := store.Options{Dir: dir, DatabaseURL: cfg.Server.DatabaseURL, Broker: true, Offline: true, Log: log}
	if o.store, err = store.Open(ctx, options); err != nil {
		return nil, err
	}
	defer closeOnError(&err, o.store.Close)
	observer, err := telemetry.New(ctx, "", log)
	if err != nil {
		return nil, err
	}
	if o.audit, err = audit.Open(o.store, audit.Options{Dir: dir, Log: log}); err != nil {
		return nil, err
	}
	o.gate = gate.New(&gate.Setup{Config: cfg},
		gate.Options{Store: o.store, Audit: o.audit, Observer: observer, Now: time.Now, Log: log})
	api := admin.New(admin.Options{
		Gate:     o.gate,
		Store:    o.store,
		Audit:    o.audit,
		Presence: new(admin.Presence),
		Now:      time.Now,
		Log:      log,
	})
	api.Register(o.routes)
	o.key = cmp.Or(cfg.Server.AdminKey, api.RandomKey())
	return o, nil
}

// checkStateDir refuses where a command would make a new store or audit key, or files that the broker cannot open.
func checkStateDir(server config.Server) error {
	name := store.FileName
	if server.DatabaseURL != "" {
		name = audit.KeyFile
	}
	info, err := os.Stat(filepath.Join(server.StateDir, name))
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%w in %s: no broker has run with this server.state_dir", store.ErrNoStore, server.StateDir)
	}
	if err != nil {
		return err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && int(stat.Uid) != os.Geteuid() {
		return fmt.Errorf("to use the store while the broker is stopped, run this as the owner of %s", server.StateDir)
	}
	return nil
}

// RoundTrip implements http.RoundTripper. Each request is the admin's.
func (o *Offline) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+o.key)
	reply := httptest.NewRecorder()
	o.routes.ServeHTTP(reply, r)
	return reply.Result(), nil
}

// Close lets the broker start again.
func (o *Offline) Close() error {
	o.gate.Close(context.Background())
	return errors.Join(o.audit.Close(), o.store.Close())
}
