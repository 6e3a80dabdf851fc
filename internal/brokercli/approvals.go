package brokercli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"wardgate/internal/broker/admin"
	"wardgate/internal/broker/store"
	"wardgate/internal/term"
)

type approvalsCmd struct {
	List    approvalsListCmd    `cmd:"" default:"withargs" help:"List the requests that wait."`
	View    approvalsViewCmd    `cmd:"" help:"Show all of one request."`
	Approve approvalsApproveCmd `cmd:"" help:"Approve a request."`
	Deny    approvalsDenyCmd    `cmd:"" help:"Deny a request."`
	History approvalsHistoryCmd `cmd:"" help:"List the last requests that are over."`
	Monitor monitorCmd          `cmd:"" help:"Answer requests as they come, with single keys."`
}

type approvalsListCmd struct{ jsonFlag }

func (c *approvalsListCmd) Run(ctx context.Context, p *program) error {
	return p.listApprovals(ctx, "approvals", c.JSON, "No request waits.")
}

type approvalsHistoryCmd struct{ jsonFlag }

func (c *approvalsHistoryCmd) Run(ctx context.Context, p *program) error {
	return p.listApprovals(ctx, "history", c.JSON, "No request is over yet.")
}

func (p *program) listApprovals(ctx context.Context, list string, asJSON bool, none string) error {
	path := "/" + list
	if !asJSON {
		path += "?brief"
	}
	var reply map[string][]admin.Approval
	if err := p.callAdminOrStore(ctx, http.MethodGet, path, nil, &reply); err != nil {
		return err
	}
	if asJSON {
		return term.JSON(p.stdout, reply)
	}
	var rows [][]string
	for _, a := range reply[list] {
		state := "expires in " + time.Until(a.ExpiresAt).Round(time.Second).String()
		if a.Status != store.Pending {
			state = strings.TrimSuffix(fmt.Sprintf("%s by %s", a.Status, a.DecidedBy), " by ")
		}
		if a.Status == store.Approved && !a.Used {
			state += ", not run"
		}
		risk := fmt.Sprintf("%.2f", a.View.Risk)
		rows = append(rows, []string{a.ID, a.Agent, string(a.View.Scope), risk, state, abridge(a.View.Line)})
	}
	return p.printTable("ID\tAGENT\tWHERE\tRISK\tSTATE\tACTION", rows, none)
}

type approvalID struct {
	ID string `arg:"" help:"The request's id."`
}

func approvalPath(id string) string { return "/approvals/" + url.PathEscape(id) }

type approvalsViewCmd struct {
	approvalID
	jsonFlag
}

func (c *approvalsViewCmd) Run(ctx context.Context, p *program) error {
	var a admin.Approval
	if err := p.callAdminOrStore(ctx, http.MethodGet, approvalPath(c.ID), nil, &a); err != nil {
		return err
	}
	if c.JSON {
		return term.JSON(p.stdout, a)
	}
	p.printf("%s", describeApproval(a))
	return nil
}

func describeApproval(a admin.Approval) string {
	text := fmt.Sprintf("approval   %s, %s, expires at %s\n%s", a.ID, a.Status, a.ExpiresAt.Format(time.RFC3339), a.View)
	for _, grant := range a.Grants {
		text += fmt.Sprintf("%-10s %s\n", "can grant", grant)
	}
	for _, grant := range a.WiderGrants {
		text += fmt.Sprintf("%-10s with --any-operands: %s\n", "can grant", grant)
	}
	return text
}

type approvalsApproveCmd struct {
	approvalID
	Grant       string `placeholder:"DURATION" help:"Also grant this very command, for a time such as 1h, or always."`
	AnyOperands bool   `help:"Widen the grant to the same program, subcommand and flags with any operands."`
	Yes         bool   `short:"y" help:"Save the grant without asking."`
}

func (c *approvalsApproveCmd) Run(ctx context.Context, p *program) error {
	if c.AnyOperands && c.Grant == "" {
		return errors.New("--any-operands widens a grant, so it needs --grant; nothing was approved")
	}
	client, err := p.admin()
	if err != nil {
		return err
	}
	if c.Grant != "" {
		var a admin.Approval
		if err := client.call(ctx, http.MethodGet, approvalPath(c.ID), nil, &a); err != nil {
			return err
		}
		if c.AnyOperands && a.WiderGrants != nil {
			a.Grants = a.WiderGrants
		}
		if err := p.reviewGrants(a.Grants, c.Yes); err != nil {
			return err
		}
	}
	done, err := client.approve(ctx, c.ID, c.Grant, c.AnyOperands)
	if err == nil {
		p.printf("%s\n", done)
	}
	return err
}

// approve returns what was done, in words.
func (c *adminClient) approve(ctx context.Context, id, grant string, anyOperands bool) (string, error) {
	var reply struct {
		Grants     []store.Grant
		GrantError string `json:"grant_error"`
	}
	query := url.Values{"grant": {grant}, "any_operands": {strconv.FormatBool(anyOperands)}}
	err := c.call(ctx, http.MethodPost, approvalPath(id)+"/approve?"+query.Encode(), nil, &reply)
	done := []string{"Approved " + id}
	for _, saved := range reply.Grants {
		done = append(done, "saved "+saved.ID)
	}
	return strings.TrimSuffix(strings.Join(append(done, reply.GrantError), "; "), "; ") + ".", err
}

type approvalsDenyCmd struct {
	approvalID
	Reason string `help:"Why; the agent is told."`
}

func (c *approvalsDenyCmd) Run(ctx context.Context, p *program) error {
	return p.withAdminOrStore(ctx, func(client *adminClient) error {
		done, err := client.deny(ctx, c.ID, c.Reason)
		if err == nil {
			p.printf("%s\n", done)
		}
		return err
	})
}

// deny returns what was done, in words.
func (c *adminClient) deny(ctx context.Context, id, reason string) (string, error) {
	err := c.call(ctx, http.MethodPost, approvalPath(id)+"/deny", map[string]string{"reason": reason}, nil)
	return "Denied " + id + ".", err
}
