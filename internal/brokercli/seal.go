package brokercli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"wardgate/internal/broker/gateway"
	"wardgate/internal/conffile"
)

type sealCmd struct {
	KeyEnv   string `placeholder:"VAR" help:"The variable that holds the key. Default: the config's server.seal.key_env."`
	Endpoint string `placeholder:"NAME" help:"Let the value open at this endpoint alone."`
	Value    string `arg:"" help:"A header's whole value, such as 'Bearer TOKEN', or - to read it from stdin."`
}

func (c *sealCmd) Run(p *program) error {
	variable, err := c.keyVariable(p)
	if err != nil {
		return err
	}
	lookup, err := conffile.OpenEnv(p.Env)
	if err != nil {
		return err
	}
	key, _ := lookup(variable)
	seal, err := gateway.NewSeal(gateway.SealSpec{KeyEnv: variable}, key)
	if err != nil {
		return err
	}
	if c.Value == "-" {
		// With room for a line end, and for one byte too many.
		text, err := io.ReadAll(io.LimitReader(p.stdin, gateway.MaxSealedValue+3))
		if err != nil {
			return err
		}
		c.Value = strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
	}
	sealed, err := seal.Close(c.Value, c.Endpoint)
	if err != nil {
		return err
	}
	p.printf("%s\n", sealed)
	return nil
}

func (c *sealCmd) keyVariable(p *program) (string, error) {
	if c.KeyEnv != "" {
		return c.KeyEnv, nil
	}
	report, err := p.inspect()
	if err != nil {
		return "", fmt.Errorf("without --key-env, the config must name the key: %w", err)
	}
	if report.Spec.Server.Seal == nil {
		return "", errors.New("the config has no server.seal; add it, or name the key's variable with --key-env")
	}
	if c.Endpoint != "" && !report.Spec.Endpoints[c.Endpoint].Auth.Sealed {
		return "", fmt.Errorf("the config has no endpoint %q with auth.sealed", c.Endpoint)
	}
	return report.Spec.Server.Seal.KeyEnv, nil
}
