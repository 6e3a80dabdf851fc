package brokercli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"

	"wardgate/internal/broker"
	"wardgate/internal/broker/store"
)

// callAdminOrStore is callAdmin for the commands that must also work while the broker is stopped,
// so that a restored store can be reviewed before any agent is admitted.
func (p *program) callAdminOrStore(ctx context.Context, method, path string, body, reply any) error {
	return p.withAdminOrStore(ctx, func(c *adminClient) error { return c.call(ctx, method, path, body, reply) })
}

// withAdminOrStore calls do with a client of the running broker or, if there is none, of its store.
func (p *program) withAdminOrStore(ctx context.Context, do func(*adminClient) error) error {
	client, err := p.admin()
	if err == nil {
		err = do(client)
	}
	failure, ok := errors.AsType[*net.OpError](err)
	unreached := ok && failure.Op == "dial" && !client.remote
	if !unreached && !errors.Is(err, errNoAdminKey) {
		return err
	}
	offline, openErr := p.openOffline(ctx)
	if errors.Is(openErr, store.ErrInUse) {
		return err
	}
	if openErr != nil {
		return fmt.Errorf("%w\n%w", err, openErr)
	}
	p.say("the broker is not running; using its store")
	local := &adminClient{url: "http://localhost", http: &http.Client{Transport: offline}}
	if client != nil && client.named {
		local.key = client.key
	}
	err = do(local)
	return errors.Join(err, offline.Close())
}

func (p *program) openOffline(ctx context.Context) (*broker.Offline, error) {
	cfg, err := p.storeConfig()
	if err != nil {
		return nil, err
	}
	log := slog.New(slog.NewTextHandler(p.stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	return broker.OpenOffline(ctx, cfg, log)
}
