package brokercli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/term"
	"wardgate/policy"
)

type changesCmd struct {
	ID       string `arg:"" optional:"" help:"An action's id. Without one, the latest changes are listed."`
	Diff     bool   `help:"Show the changed lines."`
	Conclave string `help:"List only this conclave's changes."`
	jsonFlag
}

func (c *changesCmd) Run(ctx context.Context, p *program) error {
	if c.ID == "" {
		return c.list(ctx, p)
	}
	var reply api.Changes
	path := fmt.Sprintf("/actions/%s/changes?diff=%t", url.PathEscape(c.ID), c.Diff)
	if err := p.callAdminPatiently(ctx, http.MethodGet, path, &reply); err != nil {
		return err
	}
	switch {
	case c.JSON:
		return term.JSON(p.stdout, reply)
	case len(reply.Changes) == 0:
		p.printf("It changed nothing.\n")
	case c.Diff:
		p.printf("%s", term.Text(reply.Diff))
	default:
		for _, change := range reply.Changes {
			p.printf("%-8s %s\n", change.Kind, term.Line(change.Path))
		}
	}
	if reply.Partial {
		p.printf("\nThere is more than can be shown.\n")
	}
	return nil
}

func (c *changesCmd) list(ctx context.Context, p *program) error {
	var reply map[string][]api.Checkpoint
	path := "/changes?conclave=" + url.QueryEscape(c.Conclave)
	if err := p.callAdminPatiently(ctx, http.MethodGet, path, &reply); err != nil {
		return err
	}
	if c.JSON {
		return term.JSON(p.stdout, reply)
	}
	var rows [][]string
	for _, each := range reply["checkpoints"] {
		by := cmp.Or(each.Agent, "(an operator)")
		if each.Outside {
			by = "(no action)"
		} else if each.Held {
			by = "(taken back from " + each.Agent + ")"
		}
		when := each.Time.Local().Format(time.DateTime)
		rows = append(rows, []string{each.ID, when, each.Conclave, by, abridge(strings.Join(each.Changed, " "))})
	}
	return p.printTable("ID\tTIME\tCONCLAVE\tBY\tCHANGED", rows, "No connected conclave has a change on record.")
}

type undoCmd struct {
	ID    string `arg:"" help:"An action's id, or another that the command changes lists."`
	Since bool   `help:"Take back all later actions in that workspace too, whichever agent made them."`
	jsonFlag
}

func (c *undoCmd) Run(ctx context.Context, p *program) error {
	var reply api.Result
	path := fmt.Sprintf("/actions/%s/undo?since=%t", url.PathEscape(c.ID), c.Since)
	if err := p.callAdminPatiently(ctx, http.MethodPost, path, &reply); err != nil {
		return err
	}
	if c.JSON {
		return term.JSON(p.stdout, reply)
	}
	for _, notice := range reply.Notices {
		p.printf("Note: %s.\n", term.Line(notice))
	}
	if len(reply.Changed) == 0 {
		p.printf("There was nothing to undo.\n")
		return nil
	}
	p.printf("Undone: %s\n", term.Line(abridge(strings.Join(reply.Changed, " "))))
	p.printf("To take this back: wardgate undo %s\n", reply.ID)
	return nil
}

// callAdminPatiently is for a call that takes as long as a daemon needs for many files.
func (p *program) callAdminPatiently(ctx context.Context, method, path string, reply any) error {
	c, err := p.admin()
	if err != nil {
		return err
	}
	c.http.Timeout += policy.DefaultTimeout
	return c.call(ctx, method, path, nil, reply)
}
