package brokercli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/alecthomas/kong"

	"wardgate/conclave"
	"wardgate/internal/broker"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/gate"
	"wardgate/internal/conffile"
	"wardgate/policy"
)

type devCmd struct {
	Dir          string      `arg:"" default:"." type:"existingdir" help:"The workspace. Default: this folder."`
	Listen       string      `placeholder:"ADDRESS" help:"Where to listen, this time. Default: as the config says, at first 127.0.0.1:8080."`
	SecurityTier policy.Tier `default:"balanced" enum:"dangerous,permissive,balanced,strict,paranoid" placeholder:"TIER" help:"One of ${enum}, this time. Default: as the config says, at first ${default}."`
	NoSandbox    bool        `help:"Run commands with no kernel sandbox, as macOS must."`
	GitHub       bool        `name:"github" help:"Let gh and git use the token in GH_TOKEN or GITHUB_TOKEN without holding it. Reads run; pushes and other writes ask."`
	Agent        string      `placeholder:"CLIENT" help:"Also start claude, codex, gemini or opencode, with only Wardgate's tools. Its arguments follow --."`
	gate.Flags   `embed:""`

	agentArgs []string
	agent     *devAgent // set with Agent
}

// devRoot holds a folder for each workspace of `wardgate dev`, and a link to the latest.
func devRoot() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "wardgate-dev"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "wardgate-dev"), err
}

// devRootOutside is devRoot, unless the agent of that workspace could reach it.
func devRootOutside(workspace string) (string, error) {
	root, err := devRoot()
	if err == nil && within(workspace, root) {
		err = fmt.Errorf("%s would hold the keys in %s; name a project's folder, or set XDG_STATE_HOME", workspace, root)
	}
	return root, err
}

func devFolderName(workspace string) string {
	return fmt.Sprintf("%s-%.4x", filepath.Base(workspace), sha256.Sum256([]byte(workspace)))
}

const (
	latestDev       = "latest"
	devConclaveName = "code"
	devAgentName    = "coder"
	// rewrittenHeader opens the config of release 0.1.0, which holds the flags of its last start.
	rewrittenHeader = "# wardgate dev writes this file anew at each start."
)

// preferDev points a command that finds no config at that of the latest `wardgate dev`.
func (p *program) preferDev() {
	root, err := devRoot()
	if _, missing := os.Stat(p.Config); err != nil || missing == nil || p.Config != defaultConfig {
		return
	}
	if dir, err := filepath.EvalSymlinks(filepath.Join(root, latestDev)); err == nil {
		p.Config, p.Env = filepath.Join(dir, defaultConfig), filepath.Join(dir, conffile.DefaultEnv)
		p.say("this folder has no " + defaultConfig + ", so that of the latest wardgate dev is used")
	}
}

func (c *devCmd) Run(ctx context.Context, p *program, call *kong.Context) error {
	if given(call, "agent") {
		var err error
		if c.agent, err = c.findAgent(); err != nil {
			return err
		}
	}
	if c.GitHub {
		p.edits = append(p.edits, addGitHub)
	}
	if given(call, "config") {
		return c.runWithConfig(ctx, p, call)
	}
	if given(call, "env") {
		return errors.New("dev makes its own keys; it takes --env only with --config")
	}
	s, err := c.layOut(p.cliConfig)
	if err != nil {
		return err
	}
	p.Config, p.Env = s.Config, s.Env
	p.amend = func(cfg *config.Config) error {
		if cfg.Conclaves[s.Conclave] == nil {
			return fmt.Errorf("%s has no conclave named %s; restore it, or delete the file", s.Config, s.Conclave)
		}
		c.setListen(cfg, call)
		if given(call, "security-tier") {
			cfg.SetTier(c.SecurityTier)
		}
		return nil
	}
	cfg, err := p.load()
	if err != nil {
		return err
	}
	s.Tier, s.Mode = cfg.Agent(devAgentName).Tier, cfg.Conclaves[s.Conclave].Policy.Spec().Mode
	daemon := conclave.Config{
		Name:       s.Conclave,
		Key:        s.ConclaveKey,
		WorkingDir: s.Workspace,
		StateDir:   filepath.Join(filepath.Dir(s.Config), "conclave"),
		Secrets:    []string{s.Env, s.AgentFile, cfg.Server.StateDir},
	}
	return c.serve(ctx, p, cfg, daemon, func(url string) error {
		s.URL = url
		return s.announce(p)
	})
}

func (c *devCmd) setListen(cfg *config.Config, call *kong.Context) {
	if given(call, "listen") {
		cfg.Server.SetListen(c.Listen)
	} else if c.agent != nil {
		c.agent.avoidTakenPort(cfg)
	}
}

// serve runs the broker, and the daemon from when the broker listens until it has drained.
// With --agent, they end when the coding agent does.
func (c *devCmd) serve(
	ctx context.Context, p *program, cfg *config.Config, daemon conclave.Config, announce func(url string) error,
) error {
	if c.NoSandbox {
		daemon.Sandbox.Backend = "host"
	}
	if host := enterpriseHost(); c.GitHub && host != "" {
		daemon.Sandbox.Env = map[string]string{"GH_HOST": host}
	}
	if c.agent != nil {
		log, err := c.agent.prepare(p, realPath(daemon.WorkingDir))
		if err != nil {
			return err
		}
		defer log.Close()
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	daemonCtx, stopDaemon := context.WithCancel(context.WithoutCancel(ctx))
	defer stopDaemon()
	var daemonEnded, agentEnded chan error
	err := p.serve(ctx, cfg, c.Flags, func(b *broker.Broker, log *slog.Logger) error {
		if err := announce(b.URL()); err != nil {
			return err
		}
		daemon.Server = conffile.List{b.URL()}
		daemonEnded = make(chan error, 1)
		go func() {
			defer stop(nil)
			daemonEnded <- conclave.Run(daemonCtx, daemon, log.With("part", "conclave"))
		}()
		if c.agent != nil {
			agentEnded = make(chan error, 1)
			go func() {
				defer stop(errAgentEnded)
				agentEnded <- c.agent.run(ctx, p, b, daemon)
			}()
		}
		return nil
	})
	stop(nil)
	stopDaemon()
	if daemonEnded != nil {
		err = errors.Join(err, <-daemonEnded)
	}
	if agentEnded != nil {
		err = cmp.Or(err, <-agentEnded)
	}
	return err
}

// layOut writes the config and the keys, unless an earlier start has left them.
func (c *devCmd) layOut(cliConfig string) (*starter, error) {
	workspace := realPath(c.Dir)
	root, err := devRootOutside(workspace)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(root, devFolderName(workspace))
	s := &starter{
		Mode:        policy.Workspace,
		NoSandbox:   c.NoSandbox,
		StartsAgent: c.agent != nil,
		Workspace:   workspace,
		Conclave:    devConclaveName,
		CLIConfig:   cliConfig,
		AdminKey:    newKey(),
		AgentKey:    newKey(),
		ConclaveKey: newKey(),
		Config:      filepath.Join(dir, defaultConfig),
		Env:         filepath.Join(dir, conffile.DefaultEnv),
		AgentFile:   filepath.Join(dir, "cli.yaml"),
	}
	if _, err := os.Stat(s.Env); err != nil {
		if err := s.replace(newFile{s.Env, "env"}); err != nil {
			return nil, err
		}
	}
	lookup, err := conffile.OpenEnv(s.Env)
	if err != nil {
		return nil, err
	}
	s.AdminKey, _ = lookup("WARDGATE_ADMIN_KEY")
	s.AgentKey, _ = lookup("WARDGATE_AGENT_CODER_KEY")
	s.ConclaveKey, _ = lookup("WARDGATE_CONCLAVE_CODE_KEY")
	kept, err := os.ReadFile(s.Config)
	if strings.HasPrefix(string(kept), rewrittenHeader) {
		s.Mode = policy.DenySideEffects // the folder is not new, and keeps the mode that it had
	} else if !errors.Is(err, os.ErrNotExist) {
		return s, err
	}
	return s, s.replace(newFile{s.Config, "dev.yaml"})
}

func (s *starter) replace(f newFile) error {
	text, err := s.render(f.template)
	if err != nil {
		return err
	}
	return replaceFile(f.path, text)
}

// announce tells the operator, and later commands, where the broker is.
func (s *starter) announce(p *program) error {
	link := filepath.Dir(s.LatestAgentFile())
	if err := os.Remove(link); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if err := errors.Join(os.Symlink(filepath.Dir(s.Config), link),
		s.replace(newFile{s.AgentFile, "cli.yaml"})); err != nil {
		return err
	}
	text, err := s.render("dev.txt")
	fmt.Fprint(p.stderr, text)
	return err
}

// LatestAgentFile leads to the agent's config of whichever `wardgate dev` started last.
func (s *starter) LatestAgentFile() string {
	return filepath.Join(s.AgentFile, "..", "..", latestDev, filepath.Base(s.AgentFile))
}

// Linked reports whether wardgate-cli reads this agent's config already.
func (s *starter) Linked() bool { return realPath(s.CLIConfig) == realPath(s.AgentFile) }
