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

	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/gate"
	"wardgate/internal/broker/httpio"
	"wardgate/internal/broker/store"
	"wardgate/internal/broker/telemetry"
)

// Offline is the admin API of a stopped broker, within this process. It listens nowhere, so no agent
// or daemon can reach it, and its changes are recorded like any other.
type Offline struct {
	broker *Broker // with no listener
	routes *http.ServeMux
}

// OpenOffline opens the store of cfg. It fails with store.ErrInUse if the broker is running, and with
// store.ErrNoStore if none has run here.
func OpenOffline(ctx context.Context, cfg *config.Config, log *slog.Logger) (_ *Offline, err error) {
	dir := cfg.Server.StateDir
	if err := checkStateDir(cfg.Server); err != nil {
		return nil, err
	}
	b := &Broker{log: log}
	options := store.Options{Dir: dir, DatabaseURL: cfg.Server.DatabaseURL, Broker: true, Offline: true, Log: log}
	if b.store, err = store.Open(ctx, options); err != nil {
		return nil, err
	}
	defer closeOnError(&err, b.store.Close)
	if b.telemetry, err = telemetry.New(ctx, "", log); err != nil {
		return nil, err
	}
	if b.audit, err = audit.Open(b.store, audit.Options{Dir: dir, Log: log}); err != nil {
		return nil, err
	}
	b.openGate(&gate.Setup{Config: cfg})
	o := &Offline{broker: b, routes: http.NewServeMux()}
	b.admin.Register(o.routes)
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

// RoundTrip implements http.RoundTripper. A request without a key is the admin's.
func (o *Offline) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	key := cmp.Or(httpio.Bearer(r), o.broker.gate.Config().Server.AdminKey, o.broker.admin.RandomKey())
	r.Header.Set("Authorization", "Bearer "+key)
	reply := httptest.NewRecorder()
	o.routes.ServeHTTP(reply, r)
	return reply.Result(), nil
}

// Close lets the broker start again.
func (o *Offline) Close() error {
	o.broker.gate.Close(context.Background())
	return errors.Join(o.broker.audit.Close(), o.broker.store.Close())
}
