package brokercli

import (
	"context"
	"errors"
	"fmt"

	"wardgate/internal/broker/config"
	"wardgate/internal/broker/store"
)

type storeCmd struct {
	Copy storeCopyCmd `cmd:"" help:"Copy the SQLite store into the PostgreSQL database of server.database_url_env."`
}

type storeCopyCmd struct{}

func (*storeCopyCmd) Help() string {
	return "Stop the broker and set server.database_url_env first. The database must be empty. " +
		"The SQLite store is left as it is."
}

func (*storeCopyCmd) Run(ctx context.Context, p *program) error {
	cfg, err := p.storeConfig()
	if err != nil {
		return err
	}
	server := cfg.Server
	if server.DatabaseURL == "" {
		return errors.New("set server.database_url_env to the variable that holds the URL of the database to copy to")
	}
	rows, err := store.Copy(ctx, server.StateDir, server.DatabaseURL)
	if err != nil {
		return err
	}
	p.printf("Copied %d rows. Keep %s: it holds the audit keys.\n", rows, server.StateDir)
	return nil
}

// storeConfig returns the config, for a command that opens the store. It needs no key but the database's URL.
func (p *program) storeConfig() (*config.Config, error) {
	p.preferDev()
	report, err := p.inspect()
	if err != nil {
		return nil, err
	}
	server := &report.Config.Server
	if server.DatabaseURLEnv != "" && server.DatabaseURL == "" {
		return nil, fmt.Errorf("server.database_url_env: %s is not set", server.DatabaseURLEnv)
	}
	return report.Config, nil
}

// withStore calls do with the broker's store, whether or not the broker is running.
func (p *program) withStore(ctx context.Context, do func(s *store.Store, stateDir string) error) error {
	cfg, err := p.storeConfig()
	if err != nil {
		return err
	}
	server := cfg.Server
	s, err := store.Open(ctx, store.Options{Dir: server.StateDir, DatabaseURL: server.DatabaseURL})
	if err != nil {
		return err
	}
	defer s.Close()
	return do(s, server.StateDir)
}
