package brokercli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"wardgate/internal/broker"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/gate"
	"wardgate/internal/conffile"
)

// How long running actions get to finish when the broker is told to stop, or to make way for a restart.
const (
	maxDrain     = 5 * time.Minute
	restartDrain = 500 * time.Millisecond
)

type serveCmd struct {
	gate.Flags `embed:""`
}

func (c *serveCmd) Run(ctx context.Context, p *program) error {
	cfg, err := p.load()
	if err != nil {
		return err
	}
	return p.serve(ctx, cfg, c.Flags, nil)
}

// serve runs the broker until SIGINT, SIGTERM or SIGUSR2, and reloads its config on SIGHUP.
// started, if set, is called once it listens.
func (p *program) serve(
	ctx context.Context, cfg *config.Config, flags gate.Flags, started func(*broker.Broker, *slog.Logger) error,
) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGHUP, os.Interrupt, syscall.SIGTERM, syscall.SIGUSR2)
	defer signal.Stop(signals)

	if err := exportOTELSettings(p.Env); err != nil {
		return err
	}
	paceCollector()
	log := p.logger(cfg.Server.Logging)
	b, err := broker.Start(ctx, cfg, flags, p.cliConfig, log)
	if err != nil {
		return err
	}
	log.Info("listening", "url", b.URL())
	if cfg.Server.AdminKey == "" {
		p.say("the admin key, until the next start, is " + b.Admin().RandomKey())
	}
	if started != nil {
		err = started(b, log)
	}
	patience := maxDrain
	if err == nil {
		patience, err = p.untilStopped(ctx, b, signals, log)
	}

	log.Info("stopping once the running actions have ended, or at another signal; a successor can start now")
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	drain, stop := signal.NotifyContext(drain, os.Interrupt, syscall.SIGTERM, syscall.SIGUSR2)
	defer stop()
	return errors.Join(err, b.Close(drain))
}

// exportOTELSettings copies the OTEL_ variables of the dotenv file into the process's environment, which is
// the only place where OpenTelemetry's SDK looks. As for any variable, the environment's own value wins.
func exportOTELSettings(path string) error {
	vars, err := conffile.ReadEnv(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil // load has refused a missing file, unless it is optional
	}
	for name, value := range vars {
		if _, set := os.LookupEnv(name); !set && strings.HasPrefix(name, "OTEL_") {
			err = errors.Join(err, os.Setenv(name, value))
		}
	}
	return err
}

// untilStopped returns how long running actions get to finish.
func (p *program) untilStopped(
	ctx context.Context, b *broker.Broker, signals <-chan os.Signal, log *slog.Logger,
) (time.Duration, error) {
	for {
		select {
		case <-ctx.Done():
			if errors.Is(context.Cause(ctx), errAgentEnded) {
				return restartDrain, nil
			}
			return maxDrain, nil
		case err := <-b.Failed():
			return maxDrain, err
		case received := <-signals:
			if received == syscall.SIGUSR2 {
				return restartDrain, nil
			}
			if received != syscall.SIGHUP {
				return maxDrain, nil
			}
		}
		cfg, err := p.load()
		if err == nil {
			err = b.Reload(cfg)
		}
		if err != nil {
			log.Error("the config was not reloaded, and the old one stays", "error", err)
		} else {
			log.Info("reloaded the config", "policy", cfg.Hash)
		}
	}
}

func (p *program) logger(logging config.Logging) *slog.Logger {
	options := &slog.HandlerOptions{Level: logging.Level}
	if p.log != nil {
		return slog.New(slog.NewTextHandler(p.log, options))
	}
	_, watched := terminal(p.stdout)
	if logging.Format == "text" || logging.Format == "" && watched {
		return slog.New(slog.NewTextHandler(p.stdout, options))
	}
	return slog.New(slog.NewJSONHandler(p.stdout, options))
}
