package brokercli

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"wardgate/internal/api"
	"wardgate/internal/broker/admin"
	"wardgate/internal/broker/store"
)

type pairCmd struct {
	Conclave pairCodeCmd   `cmd:"" help:"Make a one-time code for a new conclave."`
	Agent    pairCodeCmd   `cmd:"" help:"Make a one-time code for a new agent."`
	List     pairListCmd   `cmd:"" help:"List what was paired."`
	Revoke   pairRevokeCmd `cmd:"" help:"Revoke a paired key or an unused code, at once."`
}

type pairCodeCmd struct {
	Name    string        `arg:"" help:"The name that it will have."`
	Expires time.Duration `placeholder:"D" help:"How long the code lasts. Default 10m."`
	Server  string        `placeholder:"URL" help:"The broker's address as the new host reaches it. Default: server.base_url."`
}

func (c *pairCodeCmd) Run(ctx context.Context, p *program, call *kong.Context) error {
	kind := store.Kind(call.Selected().Name)
	req := admin.CodeRequest{Kind: kind, Name: c.Name, Life: api.Duration(c.Expires), Server: c.Server}
	var code admin.Code
	if err := p.callAdmin(ctx, http.MethodPost, "/pairing", req, &code); err != nil {
		return err
	}
	p.printf("The code for %s %s works once, until %s.\n",
		code.Kind, code.Name, code.Expires.Local().Format(time.DateTime))
	if code.Config != "" {
		p.printf("\nOn its host, put this in %s:\n\n  %s\n", p.cliConfig, strings.ReplaceAll(code.Config, "\n", "\n  "))
	}
	p.printf("\nOn its host, run:\n\n  %s\n", code.Command)
	if code.Curl != "" {
		p.printf("\nFor an agent that speaks MCP or HTTP, this prints the key instead:\n\n  %s\n", code.Curl)
	}
	if code.Replaces {
		p.printf("\n%s is paired already, and loses its old key when the code is used.\n", code.Name)
	}
	return nil
}

type pairListCmd struct{}

func (pairListCmd) Run(ctx context.Context, p *program) error {
	var reply struct{ Paired []store.Identity }
	if err := p.callAdminOrStore(ctx, http.MethodGet, "/pairing", nil, &reply); err != nil {
		return err
	}
	var rows [][]string
	for _, id := range reply.Paired {
		rows = append(rows, []string{string(id.Kind), id.Name, id.Created.Local().Format(time.DateTime)})
	}
	return p.printTable("KIND\tNAME\tPAIRED", rows, "Nothing is paired.")
}

type pairRevokeCmd struct {
	Kind string `arg:"" enum:"conclave,agent" help:"conclave or agent."`
	Name string `arg:"" help:"Its name."`
}

func (c *pairRevokeCmd) Run(ctx context.Context, p *program) error {
	err := p.callAdminOrStore(ctx, http.MethodDelete, "/pairing/"+c.Kind+"/"+url.PathEscape(c.Name), nil, nil)
	if err == nil {
		p.printf("Revoked %s %s.\n", c.Kind, c.Name)
	}
	return err
}
