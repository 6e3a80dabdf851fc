// Package broker puts the broker together and serves it: [Start] opens the state, builds the
// gate and listens. Its routes only translate between HTTP and the gate, and decide nothing.
package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"wardgate/internal/broker/admin"
	"wardgate/internal/broker/approver"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/gate"
	"wardgate/internal/broker/llm"
	"wardgate/internal/broker/mcp"
	"wardgate/internal/broker/store"
	"wardgate/internal/broker/telemetry"
)

const (
	maxHeaderWait  = 10 * time.Second
	maxIdle        = 2 * time.Minute
	maxHeaderBytes = 128 << 10
	pruneInterval  = time.Hour

	// maxHandOver is how long a broker that starts waits for one that was just told to stop to make way.
	maxHandOver = time.Second
	// redialTime is how long the daemons of an earlier broker may take to find this one.
	redialTime = 1250 * time.Millisecond
	// replyTime is how long replies get to go out once their actions have ended.
	replyTime = time.Second
)

// Broker is a running broker.
type Broker struct {
	log       *slog.Logger
	flags     gate.Flags
	cliConfig string // where the wardgate-cli of this build reads its config
	store     *store.Store
	audit     *audit.Log
	gate      *gate.Gate
	handlers  *approver.Set
	admin     *admin.API
	mcp       *mcp.Server
	telemetry *telemetry.Telemetry
	inputs    inputs
	wrongKeys *wrongKeys

	server      *http.Server
	url         string
	certificate atomic.Pointer[tls.Certificate]
	failed      chan error

	stop    context.CancelFunc // ends the background work
	workers sync.WaitGroup
}

// Start returns a Broker that is serving, and must be closed.
func Start(
	ctx context.Context, cfg *config.Config, flags gate.Flags, cliConfig string, log *slog.Logger,
) (_ *Broker, err error) {
	b := &Broker{log: log, flags: flags, cliConfig: cliConfig, wrongKeys: newWrongKeys(), failed: make(chan error, 1)}
	if err := b.prepare(cfg); err != nil {
		return nil, err
	}
	listener, err := onceFree(syscall.EADDRINUSE, func() (net.Listener, error) {
		return net.Listen("tcp", cfg.Server.Listen)
	})
	if err != nil {
		return nil, fmt.Errorf("cannot listen on server.listen: %w", err)
	}
	defer closeOnError(&err, listener.Close)
	local := cfg.Server
	local.Listen = listener.Addr().String()
	b.url = local.LocalURL()

	b.store, err = onceFree(store.ErrInUse, func() (*store.Store, error) {
		return store.Open(ctx, store.Options{
			Dir:         cfg.Server.StateDir,
			DatabaseURL: cfg.Server.DatabaseURL,
			Broker:      true,
			Succeeds:    true,
			Log:         log,
		})
	})
	if err != nil {
		return nil, err
	}
	defer closeOnError(&err, b.store.Close)
	if err := b.forgetRemovedAgents(ctx, cfg); err != nil {
		return nil, err
	}
	if b.audit, err = audit.Open(b.store, audit.Options{Dir: cfg.Server.StateDir, Log: log}); err != nil {
		return nil, err
	}
	defer closeOnError(&err, b.audit.Close)
	if b.telemetry, err = telemetry.New(ctx, cfg.Server.OTLPEndpoint, log); err != nil {
		return nil, fmt.Errorf("server.otlp_endpoint: %w", err)
	}
	if cfg.Security.Model == nil {
		log.Info("security.model is not set, so the auditor and the content and topic checks are off")
	}
	b.handlers = approver.NewSet(b.store, log)
	b.openGate(b.setup(cfg))
	if last, _ := b.audit.Last(ctx); last > 0 { // without an answer, nobody is waited for
		b.gate.Hub().ExpectAll(time.Now().Add(redialTime))
	}
	b.mcp = mcp.New(b.gate, b.store)
	if err := b.admin.PublishLocal(b.url); err != nil {
		log.Warn("commands on this host will need WARDGATE_URL and WARDGATE_ADMIN_KEY", "error", err)
	}

	ctx, b.stop = context.WithCancel(context.WithoutCancel(ctx))
	b.workers.Go(func() { b.prune(ctx) })
	b.addGauges(ctx)
	b.serve(listener)
	return b, nil
}

// onceFree calls open again, for maxHandOver, while it fails with taken.
func onceFree[T any](taken error, open func() (T, error)) (T, error) {
	for deadline := time.Now().Add(maxHandOver); ; time.Sleep(maxHandOver / 50) {
		if opened, err := open(); !errors.Is(err, taken) || time.Now().After(deadline) {
			return opened, err
		}
	}
}

// openGate builds the gate and the admin API on the store, the audit log and the telemetry.
func (b *Broker) openGate(setup *gate.Setup) {
	presence := new(admin.Presence)
	b.gate = gate.New(setup, gate.Options{
		OnConclave: presence.Changed,
		Store:      b.store,
		Audit:      b.audit,
		Flags:      b.flags,
		Observer:   b.telemetry,
		Now:        time.Now,
		Log:        b.log,
	})
	b.admin = admin.New(admin.Options{Gate: b.gate, Store: b.store, Audit: b.audit, Presence: presence, Act: b.act,
		Marks: b.flags.Marks(), CLIConfig: b.cliConfig, Now: time.Now, Log: b.log})
}

func closeOnError(err *error, close func() error) {
	if *err != nil {
		*err = errors.Join(*err, close())
	}
}

// prepare does all that can fail with a config, before any of it is in force.
func (b *Broker) prepare(cfg *config.Config) error {
	if b.flags.Dangerous() && !cfg.Server.Loopback() {
		return fmt.Errorf("the --dangerously-skip flags work only on a loopback listener, and server.listen is %s",
			cfg.Server.Listen)
	}
	if b.flags.LLMJudge {
		if err := cfg.Approvals.CheckHandlers([]string{config.HandlerLLMJudge}); err != nil {
			return fmt.Errorf("--llm-judge: %w", err)
		}
	}
	if files := cfg.Server.TLS; files != nil {
		certificate, err := tls.LoadX509KeyPair(files.CertFile, files.KeyFile)
		if err != nil {
			return fmt.Errorf("server.tls: %w", err)
		}
		b.certificate.Store(&certificate)
	}
	for _, warning := range cfg.Warnings {
		b.log.Warn(warning)
	}
	return nil
}

// setup builds the handlers and the auditor of a config that is about to be in force.
func (b *Broker) setup(cfg *config.Config) *gate.Setup {
	setup := &gate.Setup{Config: cfg, Handlers: b.handlers.Use(cfg)}
	if cfg.Security.Model != nil {
		setup.Auditor = llm.NewAuditor(*cfg.Security.Model, b.log)
	}
	return setup
}

func (b *Broker) serve(listener net.Listener) {
	b.server = &http.Server{
		Handler:           b.routes(),
		ReadHeaderTimeout: maxHeaderWait,
		IdleTimeout:       maxIdle,
		MaxHeaderBytes:    maxHeaderBytes,
		ConnContext:       withVisitor,
		ConnState:         noteState,
		ErrorLog:          slog.NewLogLogger(b.log.Handler(), slog.LevelWarn),
	}
	listener = &lobby{TCPListener: listener.(*net.TCPListener)}
	if b.certificate.Load() != nil {
		listener = tls.NewListener(listener, &tls.Config{
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return b.certificate.Load(), nil }})
	}
	b.workers.Go(func() { b.failed <- b.server.Serve(listener) })
}

// URL is where programs on this host reach the broker.
func (b *Broker) URL() string { return b.url }

// Admin returns the admin's side of the broker.
func (b *Broker) Admin() *admin.API { return b.admin }

// Failed yields the error, if the listener stops by itself.
func (b *Broker) Failed() <-chan error { return b.failed }

// Reload puts cfg in force without dropping work. On an error the old config stays.
func (b *Broker) Reload(cfg *config.Config) error {
	old := b.gate.Config()
	if was, now := old.Server, cfg.Server; was.Listen != now.Listen || was.StateDir != now.StateDir ||
		was.DatabaseURL != now.DatabaseURL || (was.TLS == nil) != (now.TLS == nil) {
		return errors.New("server.listen, state_dir, database_url_env and whether there is tls change only with a restart")
	}
	if err := b.prepare(cfg); err != nil {
		return err
	}
	b.gate.Reload(b.setup(cfg))
	if err := b.forgetRemovedAgents(context.Background(), cfg); err != nil {
		b.log.Error("the next reload or start will try again", "error", err)
	}
	b.admin.Reloaded()
	b.mcp.Changed()
	old.Close()
	return nil
}

// prune keeps the audit log to server.audit_retention.
func (b *Broker) prune(ctx context.Context) {
	for {
		if keep := b.gate.Config().Server.AuditRetention; keep > 0 {
			if _, err := b.audit.Prune(ctx, time.Now().Add(-keep)); err != nil && ctx.Err() == nil {
				b.log.Error("cannot prune the audit log", "error", err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pruneInterval):
		}
	}
}

// Close makes way for a successor at once, and lets running actions finish until ctx ends.
func (b *Broker) Close(ctx context.Context) error {
	b.stop()
	b.admin.Drain()
	b.mcp.Drain()
	if err := b.store.HandOver(); err != nil {
		b.log.Warn("no broker can start on the state directory until this one has stopped", "error", err)
	}
	replies, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(replyTime, cancel) })()
	b.workers.Go(func() {
		if b.server.Shutdown(replies) != nil {
			b.server.Close()
		}
	})
	b.gate.Close(ctx)
	defer time.AfterFunc(replyTime, cancel).Stop()
	b.workers.Wait()
	b.handlers.Close()
	b.gate.Config().Close()
	return errors.Join(b.telemetry.Close(), b.audit.Close(), b.store.Close())
}
