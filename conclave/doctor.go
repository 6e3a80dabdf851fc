package conclave

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"wardgate/conclave/sandbox"
	"wardgate/internal/wire"
)

// report prints the doctor's findings, and counts those that are broken.
type report struct {
	out    io.Writer
	broken int
}

func (r *report) ok(format string, args ...any)   { fmt.Fprintf(r.out, "ok    "+format+"\n", args...) }
func (r *report) warn(format string, args ...any) { fmt.Fprintf(r.out, "warn  "+format+"\n", args...) }
func (r *report) fail(format string, args ...any) {
	r.broken++
	fmt.Fprintf(r.out, "FAIL  "+format+"\n", args...)
}

// Doctor tries each protection on this host, and the key at each broker, and prints what it finds.
// It returns an error only if something is broken here: a broker that is away is a warning.
// With the zero Config it checks only the host.
func Doctor(ctx context.Context, config Config, out io.Writer) error {
	d, err := newDaemon(config, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer d.pool.Close()
	r := &report{out: out}
	r.ok("workspace %s, unless the broker gives a cwd", d.hello.Workspace)
	r.ok("state in %s", d.config.StateDir)
	for _, secret := range config.Secrets {
		if info, err := os.Stat(secret); err == nil && info.Mode()&0o004 != 0 {
			r.warn("%s holds the key and every user can read it; chmod 600 it", secret)
		}
	}
	r.checkSandbox(ctx, d.pool)
	if len(config.Server) > 0 {
		r.checkBrokers(ctx, config)
	}
	if r.broken > 0 {
		return fmt.Errorf("%d of the checks failed", r.broken)
	}
	return nil
}

func (r *report) checkSandbox(ctx context.Context, pool *sandbox.Pool) {
	enforcement := pool.Enforces()
	r.ok("backend %s", enforcement.Summary)
	for _, lack := range enforcement.Lacks {
		r.warn("on this host %s", lack)
	}
	checks, err := pool.Doctor(ctx)
	if err != nil {
		r.fail("trying the sandbox: %v", err)
	}
	for _, check := range checks {
		switch {
		case check.Held:
			r.ok("%s", check.Name)
		case check.Promised:
			r.fail("not enforced: %s (%s)", check.Name, check.Detail)
		default:
			r.warn("not enforced: %s (%s)", check.Name, check.Detail)
		}
	}
}

func (r *report) checkBrokers(ctx context.Context, config Config) {
	targets, err := config.targets()
	if err != nil {
		r.fail("%v", err)
	}
	for _, target := range targets {
		conn, err := wire.Dial(ctx, target, new(wire.Memory)) // with no Hello, it is sent no commands
		switch {
		case errors.Is(err, wire.ErrKey):
			r.fail("%s: %v", target.URL, err)
		case err != nil:
			r.warn("%s: %v", target.URL, err)
		default:
			conn.Close()
			r.ok("%s accepts the key of %q", target.URL, target.Name)
		}
	}
}
