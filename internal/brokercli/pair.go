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
	"wardgate/internal/term"
)

type pairCmd struct {
	Conclave pairCodeCmd     `cmd:"" help:"Make a one-time code for a new conclave."`
	Agent    pairCodeCmd     `cmd:"" help:"Make a one-time code for a new agent."`
	Operator pairOperatorCmd `cmd:"" help:"Make a one-time code for a named operator."`
	Redeem   pairRedeemCmd   `cmd:"" help:"Trade an operator's code for a key, and print it as lines for a .env file."`
	List     pairListCmd     `cmd:"" help:"List what was paired, and the codes that are open."`
	Cancel   pairEndCmd      `cmd:"" help:"Cancel an unused code."`
	Revoke   pairEndCmd      `cmd:"" help:"Revoke a paired key or an unused code, at once."`
}

type codeFlags struct {
	Name    string        `arg:"" help:"The name that it will have."`
	Expires time.Duration `placeholder:"D" help:"How long the code lasts. Default 10m."`
	Server  string        `placeholder:"URL" help:"The broker's address as the new host reaches it. Default: server.base_url."`
	CAFile  string        `name:"ca-file" placeholder:"FILE" help:"Where the new host has the certificate of a private CA."`
}

type pairCodeCmd struct{ codeFlags }

func (c *pairCodeCmd) Run(ctx context.Context, p *program, call *kong.Context) error {
	return c.makeCode(ctx, p, store.Kind(call.Selected().Name), "")
}

type pairOperatorCmd struct {
	codeFlags
	Role store.Role `enum:"approver,admin" default:"approver" help:"approver (the default) only answers requests; admin may do everything."`
}

func (c *pairOperatorCmd) Run(ctx context.Context, p *program) error {
	return c.makeCode(ctx, p, store.KindOperator, c.Role)
}

func (c *codeFlags) makeCode(ctx context.Context, p *program, kind store.Kind, role store.Role) error {
	req := admin.CodeRequest{
		Kind:   kind,
		Name:   c.Name,
		Role:   role,
		Life:   api.Duration(c.Expires),
		Server: c.Server,
		CAFile: c.CAFile,
	}
	var code admin.Code
	if err := p.callAdmin(ctx, http.MethodPost, "/pairing", req, &code); err != nil {
		return err
	}
	p.printf("The code for %s %s works once, until %s.\n",
		code.Kind, code.Name, code.Expires.Local().Format(time.DateTime))
	if code.CAFile != "" {
		p.printf("\nOn its host, put the certificate of the broker's CA in %s.\n", code.CAFile)
	}
	if code.Config != "" {
		p.printf("\nOn its host, put this in %s:\n\n  %s\n", code.ConfigPath, strings.ReplaceAll(code.Config, "\n", "\n  "))
	}
	if code.Link != "" {
		p.printf("\nFor the console, open:\n\n  %s\n\nOr, for the wardgate commands, run:\n\n  %s\n", code.Link, code.Command)
	} else {
		p.printf("\nOn its host, run:\n\n  %s\n", code.Command)
	}
	if code.Curl != "" {
		p.printf("\nFor an agent that speaks MCP or HTTP, this prints the key instead:\n\n  %s\n", code.Curl)
	}
	if code.Replaces {
		p.printf("\n%s is paired already, and loses its old key when the code is used.\n", code.Name)
	}
	return nil
}

type pairRedeemCmd struct {
	Server string `required:"" placeholder:"URL" help:"The broker's address."`
	CAFile string `name:"ca-file" type:"path" placeholder:"FILE" help:"The certificate of the broker's private CA."`
	Code   string `arg:"" help:"The code that an admin gave you."`
}

func (c *pairRedeemCmd) Run(ctx context.Context, p *program) error {
	client := &adminClient{url: c.Server, http: &http.Client{Timeout: adminTimeout}}
	if err := client.trust(c.CAFile); err != nil {
		return err
	}
	separator, err := term.PrepareKeyFile(p.stdout)
	if err != nil {
		return err
	}
	var paired api.Paired
	redeem := api.Redeem{Code: c.Code, Kind: string(store.KindOperator)}
	if err := client.request(ctx, http.MethodPost, api.RedeemPath, redeem, &paired); err != nil {
		return err
	}
	p.say("paired as operator " + paired.Name + "; keep the key, which is given only this once and also opens the console")
	p.printf("%sWARDGATE_URL='%s'\nWARDGATE_OPERATOR_KEY=%s\n", separator, c.Server, term.Line(paired.Key))
	if c.CAFile != "" {
		p.printf("WARDGATE_CA_FILE='%s'\n", c.CAFile)
	}
	return nil
}

type pairListCmd struct{}

func (pairListCmd) Run(ctx context.Context, p *program) error {
	var reply struct {
		Paired []store.Identity
		Codes  []store.Invitation
	}
	if err := p.callAdminOrStore(ctx, http.MethodGet, "/pairing", nil, &reply); err != nil {
		return err
	}
	var rows [][]string
	for _, id := range reply.Paired {
		rows = append(rows, []string{string(id.Kind), id.Name, id.Created.Local().Format(time.DateTime), string(id.Role)})
	}
	for _, code := range reply.Codes {
		open := "code open until " + code.Expires.Local().Format(time.DateTime)
		rows = append(rows, []string{string(code.Kind), code.Name, open, string(code.Role)})
	}
	return p.printTable("KIND\tNAME\tPAIRED\tROLE", rows, "Nothing is paired.")
}

// pairEndCmd is `pair cancel` and `pair revoke`.
type pairEndCmd struct {
	Kind string `arg:"" enum:"conclave,agent,operator" help:"conclave, agent or operator."`
	Name string `arg:"" help:"Its name."`
}

func (c *pairEndCmd) Run(ctx context.Context, p *program, call *kong.Context) error {
	path, done := "/pairing/"+c.Kind+"/"+url.PathEscape(c.Name), "Revoked"
	if call.Selected().Name == "cancel" {
		path, done = path+"/code", "Cancelled the code for"
	}
	err := p.callAdminOrStore(ctx, http.MethodDelete, path, nil, nil)
	if err == nil {
		p.printf("%s %s %s.\n", done, c.Kind, c.Name)
	}
	return err
}
