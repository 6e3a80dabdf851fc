package brokercli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"wardgate/conclave"
	"wardgate/internal/broker"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/mcp"
	"wardgate/internal/brokercli/coder"
	"wardgate/internal/brokercli/overlay"
	"wardgate/internal/conffile"
)

const (
	connectPoll = 10 * time.Millisecond
	// agentGrace is how long a coding agent has to end once it is told to.
	agentGrace = 5 * time.Second
)

var errAgentEnded = errors.New("the coding agent has ended")

// cutAgentArgs takes what follows "--" from a call of `wardgate dev --agent`. kong would take its first word for
// the folder.
func cutAgentArgs(args []string) (own, agents []string) {
	end := slices.Index(args, "--")
	isAgentFlag := func(arg string) bool { return arg == "--agent" || strings.HasPrefix(arg, "--agent=") }
	if end < 0 || !slices.Contains(args[:end], "dev") || !slices.ContainsFunc(args[:end], isAgentFlag) {
		return args, nil
	}
	return args[:end], args[end+1:]
}

// devAgent is the coding agent of `wardgate dev --agent`.
type devAgent struct {
	client coder.Client
	args   []string
	key    string
	dir    string // for its settings and our log
	listen string // set if the config's address is taken
}

func (c *devCmd) findAgent() (*devAgent, error) {
	client, err := coder.Find(c.Agent)
	if err != nil {
		return nil, err
	}
	if _, err := client.Program(); err != nil {
		return nil, err
	}
	return &devAgent{client: client, args: c.agentArgs}, nil
}

// avoidTakenPort moves the broker to a free port if its own is taken, as by the session of another project.
// The agent is told where the broker is, so any port will do. A reload gets the same one.
func (a *devAgent) avoidTakenPort(cfg *config.Config) {
	if a.listen == "" {
		a.listen = cfg.Server.Listen
		listener, err := net.Listen("tcp", a.listen)
		if errors.Is(err, syscall.EADDRINUSE) {
			listener, err = net.Listen("tcp", "127.0.0.1:0")
		}
		if err == nil {
			a.listen = listener.Addr().String()
			listener.Close()
		}
	}
	if a.listen != cfg.Server.Listen {
		cfg.Server.SetListen(a.listen)
	}
}

// prepare finds the agent's key, and sends the log to a file, since the agent needs the terminal.
// The caller closes that file.
func (a *devAgent) prepare(p *program, workspace string) (*os.File, error) {
	report, err := p.inspect()
	if err != nil {
		return nil, err
	}
	agents := report.Spec.Agents
	i := slices.IndexFunc(agents, func(spec config.AgentSpec) bool {
		return spec.KeyEnv != "" && (spec.ID == devAgentName || len(agents) == 1)
	})
	if i < 0 {
		return nil, fmt.Errorf("--agent needs a config with one agent, or one named %s, that has a key_env", devAgentName)
	}
	lookup, err := conffile.OpenEnv(p.Env)
	if err != nil {
		return nil, err
	}
	a.key, _ = lookup(agents[i].KeyEnv)
	root, err := devRootOutside(workspace)
	if err != nil {
		return nil, err
	}
	// Not below the folder of the keys: a client may load the .env of any folder above its own.
	a.dir = filepath.Join(root, "agents", devFolderName(workspace), a.client.Name)
	if err := os.MkdirAll(a.dir, 0o700); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(filepath.Join(a.dir, "wardgate.log"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	p.log = log
	return log, err
}

// run starts the agent once the conclave is there, and returns when it has ended, with its exit code.
// The end of ctx ends the agent.
func (a *devAgent) run(ctx context.Context, p *program, b *broker.Broker, daemon conclave.Config) error {
	for !connected(b, daemon.Name) {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(connectPoll):
		}
	}
	target := coder.Target{URL: b.URL() + mcp.Path, Key: a.key, Workspace: realPath(daemon.WorkingDir), Dir: a.dir}
	cmd, err := a.client.Command(ctx, target, a.args)
	if err != nil {
		return err
	}
	if daemon.CAFile != "" {
		cmd.Env = append(cmd.Env, "NODE_EXTRA_CA_CERTS="+daemon.CAFile, "CODEX_CA_CERTIFICATE="+daemon.CAFile)
	}
	bypassProxy(cmd)
	p.say(fmt.Sprintf("%s has only Wardgate's tools, in %s; the log is %s", a.client.Name, target.Workspace, p.log.Name()))
	prompter, err := newPrompter(p, b)
	if err != nil {
		return err
	}
	wait, err := prompter.start(cmd)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // it may have ended
		time.AfterFunc(agentGrace, func() { _ = cmd.Process.Kill() })
	})()
	return exitOf(wait(prompter.watch(ctx)))
}

func connected(b *broker.Broker, conclave string) bool {
	_, online := b.Admin().Gate.Hub().Status(conclave)
	return online
}

// bypassProxy keeps the agent's key from going to the user's HTTP proxy, which could not reach our loopback anyway.
func bypassProxy(cmd *exec.Cmd) {
	hosts := strings.Trim(os.Getenv("NO_PROXY")+","+os.Getenv("no_proxy"), ",")
	if !slices.Contains(strings.Split(hosts, ","), "*") {
		hosts = strings.TrimPrefix(hosts+",127.0.0.1", ",")
		cmd.Env = append(cmd.Env, "NO_PROXY="+hosts, "no_proxy="+hosts)
	}
}

// start starts the agent: behind an overlay, if a person is at the terminal. The function that it returns waits for
// the agent, and calls ended as soon as that is gone.
func (pr *prompter) start(cmd *exec.Cmd) (wait func(ended func()) error, err error) {
	p := pr.program
	_, typing := terminal(p.stdin)
	_, watching := terminal(p.stdout)
	if typing && watching {
		if _, seen := terminal(p.stderr); !seen {
			cmd.Stderr = p.stderr
		}
		pr.terminal, err = overlay.Start(cmd, p.stdin.(*os.File), p.stdout.(*os.File))
		return pr.terminal.Wait, err
	}
	cmd.Stdin = p.stdin
	cmd.Stdout, cmd.Stderr = p.stdout, p.stderr
	return func(ended func()) error {
		defer ended()
		return cmd.Wait()
	}, cmd.Start()
}

// exitOf turns the end of a process into the exit code that a shell would give.
func exitOf(err error) error {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return err
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exitCode(128 + int(status.Signal()))
	}
	return exitCode(exit.ExitCode())
}
