package brokercli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/admin"
	"wardgate/internal/broker/store"
	"wardgate/internal/conffile"
	"wardgate/internal/term"
	"wardgate/policy"
)

type grantsCmd struct {
	List   grantsListCmd   `cmd:"" default:"withargs" help:"List the grants."`
	Add    grantsAddCmd    `cmd:"" help:"Add a grant, which answers the asks that it covers."`
	Revoke grantsRevokeCmd `cmd:"" help:"Revoke a grant."`
	Import grantsImportCmd `cmd:"" help:"Import a Wardgate grants.json."`
}

type grantsListCmd struct{ jsonFlag }

func (c *grantsListCmd) Run(ctx context.Context, p *program) error {
	var reply map[string][]admin.Grant
	if err := p.callAdminOrStore(ctx, http.MethodGet, "/grants", nil, &reply); err != nil {
		return err
	}
	if c.JSON {
		return term.JSON(p.stdout, reply)
	}
	var rows [][]string
	for _, grant := range reply["grants"] {
		rows = append(rows, []string{grant.ID, grant.Agent, string(grant.Scope), grant.Until(), grant.Covers})
	}
	return p.printTable("ID\tAGENT\tWHERE\tLASTS\tCOVERS", rows, "There are no grants.")
}

// reviewGrants shows grants before they are saved, and asks whoever is at a terminal.
func (p *program) reviewGrants(grants []string, yes bool) error {
	for _, grant := range grants {
		p.printf("Grant: %s\n", term.Line(grant))
	}
	if len(grants) > 0 && !yes && !p.confirm("Save?") {
		return errors.New("nothing was changed")
	}
	return nil
}

type grantsAddCmd struct {
	Agent    string         `arg:"" help:"The agent's id, or * for any."`
	Scope    api.Scope      `arg:"" help:"conclave:NAME or endpoint:NAME."`
	Match    string         `arg:"" help:"Pairs such as command:git,args_pattern:^status or method:GET,path:/tasks/* or host:example.com."`
	Duration *time.Duration `help:"How long it lasts. Default: for good."`
	Reason   string         `help:"A note to keep with it."`
	Yes      bool           `short:"y" help:"Save it without asking."`
}

func (c *grantsAddCmd) Run(ctx context.Context, p *program) error {
	match, err := parseMatch(c.Match)
	if err != nil {
		return err
	}
	grant := admin.Grant{Grant: store.Grant{Agent: c.Agent, Scope: c.Scope, Reason: c.Reason, Match: match}}
	if c.Duration != nil {
		if *c.Duration <= 0 {
			return errors.New("--duration must be more than zero; leave it out to grant for good")
		}
		grant.Expires = time.Now().Add(*c.Duration)
	}
	return p.saveGrants(ctx, []admin.Grant{grant}, c.Yes)
}

func parseMatch(text string) (match policy.Grant, err error) {
	fields := map[string]*string{
		"command": &match.Command, "args_pattern": &match.ArgsPattern, "cwd_pattern": &match.CwdPattern,
		"method": &match.Method, "path": &match.Path, "operation": (*string)(&match.Operation), "ref": &match.Ref,
		"host": &match.Host,
	}
	for pair := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(pair), ":")
		switch target := fields[name]; {
		case target == nil:
			return match, conffile.Unknown("match field", name, slices.Collect(maps.Keys(fields)))
		case value == "" || *target != "":
			return match, fmt.Errorf("give %s one value, as %[1]s:VALUE", name)
		default:
			*target = value
		}
	}
	return match, nil
}

func (p *program) saveGrants(ctx context.Context, grants []admin.Grant, yes bool) error {
	var shown []string
	for i, grant := range grants {
		if err := grant.Validate(); err != nil {
			return fmt.Errorf("grant %d: %w; nothing was saved", i+1, err)
		}
		shown = append(shown, fmt.Sprintf("%s on %s: %s, %s", grant.Agent, grant.Scope, grant.Match, grant.Until()))
	}
	client, err := p.admin()
	if err != nil {
		return err
	}
	if err := p.reviewGrants(shown, yes); err != nil {
		return err
	}
	for _, grant := range grants {
		if err := client.call(ctx, http.MethodPost, "/grants", grant, &grant); err != nil {
			return err
		}
		p.printf("Saved %s.\n", term.Line(grant.ID))
	}
	return nil
}

type grantsRevokeCmd struct {
	ID string `arg:"" help:"The grant's id."`
}

func (c *grantsRevokeCmd) Run(ctx context.Context, p *program) error {
	err := p.callAdminOrStore(ctx, http.MethodDelete, "/grants/"+url.PathEscape(c.ID), nil, nil)
	if err == nil {
		p.printf("Revoked %s.\n", c.ID)
	}
	return err
}

type grantsImportCmd struct {
	File string `arg:"" default:"grants.json" help:"The file. Default: grants.json."`
	Yes  bool   `short:"y" help:"Save them without asking."`
}

func (c *grantsImportCmd) Run(ctx context.Context, p *program) error {
	text, err := conffile.ReadText(c.File)
	if err != nil {
		return err
	}
	var grants []admin.Grant
	if err := admin.DecodeGrants(text, &grants); err != nil {
		return fmt.Errorf("%s is not a JSON array of grants: %w", c.File, err)
	}
	var saved struct{ Grants []admin.Grant }
	if err := p.callAdmin(ctx, http.MethodGet, "/grants", nil, &saved); err != nil {
		return err
	}
	all := len(grants)
	grants = slices.DeleteFunc(grants, func(g admin.Grant) bool {
		expired := !g.Expires.IsZero() && g.Expires.Before(time.Now())
		return expired || slices.ContainsFunc(saved.Grants, func(s admin.Grant) bool { return s.ID == g.ID })
	})
	if err := p.saveGrants(ctx, grants, c.Yes); err != nil {
		return err
	}
	p.printf("Imported %d; left out %d that have expired or were imported before.\n", len(grants), all-len(grants))
	return nil
}
