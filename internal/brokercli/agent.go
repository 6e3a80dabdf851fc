package brokercli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"wardgate/internal/broker/config"
	"wardgate/internal/broker/store"
	"wardgate/internal/conffile"
	"wardgate/policy"
)

type agentCmd struct {
	List   agentListCmd   `cmd:"" help:"List the agents of the config."`
	Add    agentAddCmd    `cmd:"" help:"Add an agent to the config, and print its new key."`
	Remove agentRemoveCmd `cmd:"" help:"Remove an agent and its key."`
	Config agentConfigCmd `cmd:"" help:"Print the settings that leave a coding agent only the tools of this broker."`
	Lock   agentStateCmd  `cmd:"" help:"End an agent's running actions, and refuse new ones."`
	Unlock agentStateCmd  `cmd:"" help:"Lift an agent's lock."`
	Clear  agentStateCmd  `cmd:"" help:"Lift an agent's taint."`
}

type agentListCmd struct{}

func (*agentListCmd) Run(p *program) error {
	report, err := config.Inspect(p.Config, noVariables)
	if err != nil {
		return err
	}
	var rows [][]string
	for _, a := range report.Spec.Agents {
		rows = append(rows, []string{a.ID, report.Config.Agent(a.ID).Tier.String(), keySource(a.KeyEnv, a.Paired)})
	}
	return p.printTable("ID\tTIER\tKEY", rows, "The config has no agents.")
}

type agentAddCmd struct {
	ID   string      `arg:"" help:"The agent's name."`
	Tier policy.Tier `placeholder:"TIER" help:"Its tier. Default: security.tier."`
}

func (c *agentAddCmd) Run(p *program) error {
	if err := config.CheckAgentID(c.ID); err != nil {
		return err
	}
	e, err := p.edit()
	if err != nil {
		return err
	}
	defer e.lock.Close()
	cfg := e.report.Config
	if cfg.Agents[c.ID] != nil {
		return fmt.Errorf("agent %q is already in %s", c.ID, p.Config)
	}
	type entry struct {
		ID     string      `yaml:"id"`
		KeyEnv string      `yaml:"key_env"`
		Tier   policy.Tier `yaml:"tier,omitempty"`
	}
	variable := keyVariable("AGENT", c.ID)
	key, err := e.add("agents", []entry{{c.ID, variable, c.Tier}}, variable)
	if err != nil {
		return err
	}
	own, err := (&starter{URL: cfg.Server.BaseURL, AgentKey: key, CLIConfig: p.cliConfig}).render("cli.yaml")
	p.printf("Added agent %s. %s\n%s%s", c.ID, reloadHint, keyLines(key, variable), own)
	return err
}

type agentRemoveCmd struct {
	ID string `arg:"" help:"The agent's name."`
}

// Run leaves the agent's name in each `agents` scope, since a scope that became empty would admit everyone.
func (c *agentRemoveCmd) Run(ctx context.Context, p *program) error {
	e, err := p.edit()
	if err != nil {
		return err
	}
	defer e.lock.Close()
	agents := e.report.Spec.Agents
	i := slices.IndexFunc(agents, func(a config.AgentSpec) bool { return a.ID == c.ID })
	if i < 0 {
		return conffile.Unknown("agent", c.ID, slices.Collect(maps.Keys(e.report.Config.Agents)))
	}
	if err := e.remove("agents", i, agents[i].KeyEnv); err != nil {
		return err
	}
	p.printf("Removed agent %s. %s\n", c.ID, reloadHint)
	err = p.callAdminOrStore(ctx, http.MethodPost, "/agents/"+url.PathEscape(c.ID)+"/forget", nil, nil)
	if err != nil && !errors.Is(err, store.ErrNoStore) {
		p.say("its grants and requests are still there; see wardgate grants list: " + err.Error())
	}
	if agents[i].KeyEnv == "" {
		p.say("its token or paired key still works, now with the default tier; stop it with: wardgate agent lock")
	}
	return nil
}
