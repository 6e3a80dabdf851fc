package brokercli

import (
	"context"
	"net/http"
)

// healthCmd is the health check of an image that holds no HTTP client.
type healthCmd struct{}

func (healthCmd) Run(ctx context.Context, p *program) error {
	c, err := p.admin()
	if err != nil {
		return err
	}
	var health struct{ Status, Uptime string }
	if err := c.request(ctx, http.MethodGet, "/health", nil, &health); err != nil {
		return err
	}
	p.printf("%s, up %s\n", health.Status, health.Uptime)
	return nil
}
