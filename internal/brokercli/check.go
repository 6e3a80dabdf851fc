package brokercli

import (
	"errors"

	"wardgate/internal/term"
)

type checkCmd struct{}

func (*checkCmd) Help() string {
	return "It exits 1 if the config would not load with these keys. Warnings and notes do not change that."
}

func (*checkCmd) Run(p *program) error {
	report, err := p.inspect()
	if err != nil {
		return err
	}
	cfg := report.Config
	for _, warning := range cfg.Warnings {
		p.printf("warning: %s\n", term.Line(warning))
	}
	if differences := report.Differences(); len(differences) > 0 {
		p.printf("If this config comes from the AGPL Wardgate, these work differently here (docs/migrating.md):\n")
		for _, d := range differences {
			p.printf("  %s: %s: %s\n    Upgrade: %s\n", term.Line(d.Where), d.Topic, term.Line(d.Change), term.Line(d.Step))
		}
	}
	if len(report.Missing) > 0 {
		return errors.Join(report.Missing...)
	}
	p.printf("%s is valid (agents: %d, conclaves: %d, endpoints: %d)\n", p.Config, len(cfg.Agents), len(cfg.Conclaves),
		len(cfg.Endpoints))
	return nil
}
