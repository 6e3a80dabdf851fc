package brokercli

import (
	"fmt"
	"maps"
	"slices"

	"wardgate/internal/broker/config"
	"wardgate/internal/conffile"
	"wardgate/policy"
)

type conclaveCmd struct {
	List   conclaveListCmd   `cmd:"" help:"List the conclaves of the config."`
	Add    conclaveAddCmd    `cmd:"" help:"Add a conclave that denies everything, and print its daemon's config."`
	Remove conclaveRemoveCmd `cmd:"" help:"Remove a conclave and its key."`
}

type conclaveListCmd struct{}

func (*conclaveListCmd) Run(p *program) error {
	report, err := config.Inspect(p.Config, noVariables)
	if err != nil {
		return err
	}
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(report.Spec.Conclaves)) {
		c := report.Spec.Conclaves[name]
		rows = append(rows, []string{name, keySource(c.KeyEnv, c.Paired), c.Description})
	}
	return p.printTable("NAME\tKEY\tDESCRIPTION", rows, "The config has no conclaves.")
}

type conclaveAddCmd struct {
	Name        string `arg:"" help:"The conclave's name."`
	Description string `arg:"" optional:"" help:"What agents are told of it."`
}

func (c *conclaveAddCmd) Run(p *program) error {
	if err := config.CheckName(c.Name); err != nil {
		return err
	}
	e, err := p.edit()
	if err != nil {
		return err
	}
	defer e.lock.Close()
	cfg := e.report.Config
	if cfg.Conclaves[c.Name] != nil {
		return fmt.Errorf("conclave %q is already in %s", c.Name, p.Config)
	}
	type entry struct {
		Description string        `yaml:"description,omitempty"`
		KeyEnv      string        `yaml:"key_env"`
		Rules       []policy.Rule `yaml:"rules"`
	}
	variable := keyVariable("CONCLAVE", c.Name)
	denyAll := []policy.Rule{{Match: policy.Match{Command: "*"}, Action: policy.Deny}}
	key, err := e.add("conclaves", map[string]entry{c.Name: {c.Description, variable, denyAll}}, variable)
	if err != nil {
		return err
	}
	own, err := (&starter{URL: cfg.Server.BaseURL, Conclave: c.Name, ConclaveKey: key}).render("conclave.yaml")
	p.printf("Added conclave %s, which denies every command until you change its rules. %s\n", c.Name, reloadHint)
	p.printf("%s%s", keyLines(key, variable), own)
	return err
}

type conclaveRemoveCmd struct {
	Name string `arg:"" help:"The conclave's name."`
}

func (c *conclaveRemoveCmd) Run(p *program) error {
	e, err := p.edit()
	if err != nil {
		return err
	}
	defer e.lock.Close()
	conclaves := e.report.Spec.Conclaves
	conclave, ok := conclaves[c.Name]
	if !ok {
		return conffile.Unknown("conclave", c.Name, slices.Collect(maps.Keys(conclaves)))
	}
	if err := e.remove("conclaves", c.Name, conclave.KeyEnv); err != nil {
		return err
	}
	p.printf("Removed conclave %s. %s\n", c.Name, reloadHint)
	if conclave.Paired {
		p.say("its paired key still works, now under pairing.conclave; revoke it on the console's /pairing page")
	}
	return nil
}
