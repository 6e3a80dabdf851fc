package brokercli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"wardgate/internal/broker/config"
	"wardgate/internal/broker/mcp"
	"wardgate/internal/brokercli/coder"
)

type agentConfigCmd struct {
	Client string `arg:"" help:"One of claude, codex, gemini and opencode."`
	URL    string `placeholder:"URL" help:"The broker, as the client reaches it. Default: the config's server.base_url."`
}

// Run prints the settings alone on stdout, so that they can be saved as they are.
func (c *agentConfigCmd) Run(p *program) error {
	client, err := coder.Find(c.Client)
	if err != nil {
		return err
	}
	url, err := c.brokerURL(p)
	if err != nil {
		return err
	}
	settings, howTo := client.Describe(strings.TrimSuffix(strings.TrimSuffix(url, "/"), mcp.Path) + mcp.Path)
	p.printf("%s", settings)
	fmt.Fprintf(p.stderr, "\nPut the agent's key in %s. %s\n", coder.KeyVariable, howTo)
	return nil
}

func (c *agentConfigCmd) brokerURL(p *program) (string, error) {
	if c.URL != "" {
		if !strings.HasPrefix(c.URL, "http://") && !strings.HasPrefix(c.URL, "https://") {
			return "", fmt.Errorf("--url must start with http:// or https://, and is %q", c.URL)
		}
		return c.URL, nil
	}
	report, err := config.Inspect(p.Config, noVariables)
	if errors.Is(err, os.ErrNotExist) && p.Config == defaultConfig {
		return "http://" + config.DefaultListen, nil
	} else if err != nil {
		return "", err
	}
	return report.Config.Server.BaseURL, nil
}
