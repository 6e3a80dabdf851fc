package brokercli

import (
	"context"
	"net/http"
	"net/url"

	"github.com/alecthomas/kong"
)

// agentStateCmd is `agent lock`, `agent unlock` and `agent clear`, which differ only in their route.
type agentStateCmd struct {
	ID     string `arg:"" help:"The agent's id."`
	Reason string `help:"Why, for the record. A locked agent is told."`
}

func (c *agentStateCmd) Run(ctx context.Context, p *program, call *kong.Context) error {
	var reply struct{ Status string }
	path := "/agents/" + url.PathEscape(c.ID) + "/" + call.Selected().Name
	err := p.callAdminOrStore(ctx, http.MethodPost, path, map[string]string{"reason": c.Reason}, &reply)
	if err == nil {
		p.printf("Agent %s is %s.\n", c.ID, reply.Status)
	}
	return err
}
