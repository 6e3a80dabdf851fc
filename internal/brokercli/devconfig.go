package brokercli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/alecthomas/kong"

	"wardgate/conclave"
	"wardgate/internal/broker/config"
)

// given reports whether the command line itself has the flag or the argument of that name.
func given(call *kong.Context, name string) bool {
	return slices.ContainsFunc(call.Path, func(part *kong.Path) bool {
		return part.Flag != nil && part.Flag.Name == name || part.Positional != nil && part.Positional.Name == name
	})
}

// runWithConfig is `wardgate dev --config FILE`: the broker of that file, and a daemon for one of its conclaves.
func (c *devCmd) runWithConfig(ctx context.Context, p *program, call *kong.Context) error {
	if given(call, "security-tier") {
		return fmt.Errorf("--security-tier does not go with --config; set security.tier in %s", p.Config)
	}
	// The daemon runs in this process, so it gets a key that is in no file.
	daemon := conclave.Config{Key: newKey()}
	p.amend = func(cfg *config.Config) error {
		served, err := devConclave(cfg)
		if err != nil {
			return err
		}
		served.SetKey(daemon.Key)
		c.setListen(cfg, call)
		return nil
	}
	cfg, err := p.load()
	if err != nil {
		return err
	}
	served, _ := devConclave(cfg) // amend has found it
	daemon.Name = served.Name
	daemon.WorkingDir = cmp.Or(served.Cwd, c.Dir)
	if given(call, "dir") && !within(c.Dir, daemon.WorkingDir) {
		return fmt.Errorf("conclave %s has the cwd %s, outside %s; change one of them", served.Name, served.Cwd, c.Dir)
	}
	daemon.Secrets = []string{p.Config, cfg.Server.StateDir}
	if _, err := os.Stat(p.Env); err == nil {
		daemon.Secrets = append(daemon.Secrets, p.Env)
	} else {
		p.Env = "" // or a reload would read one that the agent has made since
	}
	if tls := cfg.Server.TLS; tls != nil {
		daemon.CAFile = tls.CertFile
		daemon.Secrets = append(daemon.Secrets, tls.KeyFile)
	}
	for _, file := range daemon.Secrets {
		if within(daemon.WorkingDir, file) {
			return fmt.Errorf("the workspace %s holds %s, so the agent could read keys or change its own rules; "+
				"move that out of it", daemon.WorkingDir, file)
		}
	}
	return c.serve(ctx, p, cfg, daemon, func(url string) error {
		p.say(fmt.Sprintf("conclave %s works in %s, under %s; the console is at %s",
			daemon.Name, daemon.WorkingDir, p.Config, url))
		return nil
	})
}

// devConclave picks the conclave that `wardgate dev` serves.
func devConclave(cfg *config.Config) (*config.Conclave, error) {
	for name, listed := range cfg.Conclaves {
		if name == devConclaveName || len(cfg.Conclaves) == 1 {
			return listed, nil
		}
	}
	return nil, errors.New("dev --config needs a config with one conclave, or with one named " + devConclaveName)
}
