package brokercli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"wardgate/internal/broker/approver"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/store"
	"wardgate/internal/term"
)

const (
	checkTimeout = 10 * time.Second // for an outside service
	renewWithin  = 14 * 24 * time.Hour
)

type doctorCmd struct{}

func (*doctorCmd) Help() string {
	return "It changes nothing, and exits 1 if a line says FAIL. " +
		"A broker that is not running, or has never run, is no failure."
}

func (*doctorCmd) Run(ctx context.Context, p *program) error {
	p.preferDev()
	d := &doctor{p, term.Findings{Out: p.stdout}}
	if report, err := p.inspect(); err != nil {
		d.Fail("config: %v", err)
	} else {
		server := &report.Config.Server
		d.checkConfig(report)
		d.checkKeyFiles(report)
		d.checkStore(ctx, server)
		d.checkTLS(server, time.Now())
		if len(report.Missing) == 0 {
			d.checkServices(ctx, approver.Checks(report.Config))
		}
		d.checkBroker(ctx, report.Config)
	}
	return d.Err()
}

type doctor struct {
	*program
	term.Findings
}

func (d *doctor) checkConfig(report *config.Report) {
	cfg := report.Config
	d.OK("config: %s loads (agents: %d, conclaves: %d, endpoints: %d)",
		d.Config, len(cfg.Agents), len(cfg.Conclaves), len(cfg.Endpoints))
	for _, warning := range cfg.Warnings {
		d.Warn("config: %s", warning)
	}
	for _, missing := range report.Missing {
		d.Fail("keys: %v", missing)
	}
	if len(report.Missing) == 0 {
		d.OK("keys: every variable that the config needs is set")
	}
}

// checkKeyFiles looks at who else can get at the files that hold keys, or that say who needs none.
func (d *doctor) checkKeyFiles(report *config.Report) {
	server := report.Spec.Server
	secret := []string{d.Env, report.Config.Server.StateDir, filepath.Join(report.Config.Server.StateDir, audit.KeyFile)}
	if files := report.Config.Server.TLS; files != nil {
		secret = append(secret, files.KeyFile)
	}
	if server.AdminKey != "" || server.JWT != nil && server.JWT.Secret != "" || report.Config.Notify.Slack != nil {
		secret = append(secret, d.Config)
	}
	for _, path := range secret {
		if othersMay(path, 0o004) {
			d.Warn("keys: every user can read %s, which holds secrets; run chmod o-rwx on it", path)
		}
	}
	for _, path := range []string{d.Config, d.Env} {
		if othersMay(path, 0o002) {
			d.Warn("keys: every user can change %s, and so let themselves in; run chmod o-w on it", path)
		}
	}
}

func othersMay(path string, permission os.FileMode) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&permission != 0
}

func (d *doctor) checkStore(ctx context.Context, server *config.Server) {
	if server.DatabaseURLEnv != "" && server.DatabaseURL == "" {
		return // reported among the keys
	}
	s, err := store.Open(ctx, store.Options{Dir: server.StateDir, DatabaseURL: server.DatabaseURL})
	if errors.Is(err, store.ErrNoStore) {
		d.OK("store: there is none yet; the broker makes it when it first starts")
		return
	}
	if format, ok := errors.AsType[*store.FormatError](err); ok && format.Found < format.Known {
		d.Warn("store: %v", err)
		return
	}
	if err == nil {
		defer s.Close()
		_, err = s.State(ctx)
	}
	if err != nil {
		d.Fail("store: %v; check server.state_dir and database_url_env, and run this as the broker's user", err)
		return
	}
	d.OK("store: it opens, and its format is current")
	const mend = "free some, or run wardgate audit prune and set server.audit_retention"
	if disk := s.Disk(ctx); disk.Full {
		d.Fail("store: %v, so actions are refused; %s", disk.Problem(), mend)
	} else if disk.Low {
		d.Warn("store: %v; %s", disk.Problem(), mend)
	}
	// A broker makes a key if it has none.
	if _, err := audit.LoadSigner(server.StateDir); err != nil && !errors.Is(err, os.ErrNotExist) {
		d.Fail("store: %v", err)
	}
}

func (d *doctor) checkTLS(server *config.Server, now time.Time) {
	if server.TLS == nil {
		if !server.Loopback() {
			d.Warn("tls: keys reach %s in clear text; set server.tls, unless a proxy in front adds TLS", server.Listen)
		}
		return
	}
	pair, err := tls.LoadX509KeyPair(server.TLS.CertFile, server.TLS.KeyFile)
	if err != nil {
		d.Fail("tls: %v; check server.tls.cert_file and key_file", err)
		return
	}
	const renew = "renew it, and send the broker SIGHUP"
	switch from, until := pair.Leaf.NotBefore, pair.Leaf.NotAfter; {
	case now.After(until):
		d.Fail("tls: the certificate expired on %s; %s", until.Format(time.DateOnly), renew)
	case now.Before(from):
		d.Fail("tls: the certificate is not valid before %s; check this host's clock", from.Format(time.RFC3339))
	case until.Sub(now) < renewWithin:
		d.Warn("tls: the certificate expires on %s; %s", until.Format(time.DateOnly), renew)
	default:
		d.OK("tls: the certificate matches its key, and is valid until %s", until.Format(time.DateOnly))
	}
}

// checkServices tries the handlers, notifiers and models side by side.
func (d *doctor) checkServices(ctx context.Context, checks []approver.Check) {
	results := make([]error, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, cmp.Or(check.Timeout, checkTimeout))
			defer cancel()
			results[i] = check.Run(ctx)
		})
	}
	running.Wait()
	for i, check := range checks {
		if err := results[i]; err != nil {
			d.Fail("%s: %v; %s", check.Key, err, check.Mend)
		} else {
			d.OK("%s: %s", check.Key, check.Shows)
		}
	}
}
