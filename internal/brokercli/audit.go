package brokercli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/store"
	"wardgate/internal/term"
)

type auditCmd struct {
	List   auditListCmd   `cmd:"" help:"Show the newest records, and optionally follow."`
	Export auditExportCmd `cmd:"" help:"Print the signed records as JSON Lines."`
	Verify auditVerifyCmd `cmd:"" help:"Check the store or an export for changed, missing or reordered records."`
	Prune  auditPruneCmd  `cmd:"" help:"Remove old records, and keep the rest verifiable."`
	Key    auditKeyCmd    `cmd:"" help:"Print the public keys that this broker trusts."`
	Trust  auditTrustCmd  `cmd:"" help:"Trust another broker's public keys."`
	Rotate auditRotateCmd `cmd:"" help:"Make a new signing key, which the broker uses from its next start."`
}

// auditFilter is the flags that pick records.
type auditFilter struct {
	ID       string        `help:"One action."`
	Agent    string        `help:"One agent."`
	Scope    api.Scope     `xor:"scope" help:"conclave:NAME or endpoint:NAME."`
	Conclave string        `xor:"scope" placeholder:"NAME" help:"One conclave."`
	Endpoint string        `xor:"scope" placeholder:"NAME" help:"One endpoint."`
	Verdict  string        `help:"One verdict, such as allow or deny."`
	Tool     string        `help:"One tool, such as shell_execute."`
	Phase    []audit.Phase `enum:"waiting,refused,start,end,admin" help:"Any of ${enum}."`
	Since    moment        `placeholder:"WHEN" help:"From an age (90m, 7d), a date or an RFC 3339 time."`
	Until    moment        `placeholder:"WHEN" help:"Up to such a time."`
	Search   string        `placeholder:"TEXT" help:"Text in the line, path, directory, reason, rule or names, in any case."`
}

func (f *auditFilter) filter() audit.Filter {
	scope := f.Scope
	if f.Conclave != "" {
		scope = api.ConclaveScope(f.Conclave)
	} else if f.Endpoint != "" {
		scope = api.EndpointScope(f.Endpoint)
	}
	return audit.Filter{
		ID: f.ID, Agent: f.Agent, Scope: scope, Verdict: strings.ToLower(f.Verdict), Tool: f.Tool,
		Phases: f.Phase, Since: time.Time(f.Since), Until: time.Time(f.Until), Text: f.Search,
	}
}

// moment is a time given as an age, a local date or RFC 3339.
type moment time.Time

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *moment) UnmarshalText(text []byte) error {
	s := string(text)
	age, err := time.ParseDuration(s)
	if days, ok := strings.CutSuffix(s, "d"); ok {
		var n uint64
		n, err = strconv.ParseUint(days, 10, 16)
		age = time.Duration(n) * 24 * time.Hour
	}
	if err == nil && age >= 0 {
		*m = moment(time.Now().Add(-age))
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
		if t, err := time.ParseInLocation(layout, s, time.Local); err == nil {
			*m = moment(t)
			return nil
		}
	}
	return fmt.Errorf("%q is not an age such as 90m or 7d, a date such as 2026-01-31, or an RFC 3339 time", s)
}

type auditListCmd struct {
	Filter auditFilter `embed:""`
	Limit  int         `short:"n" default:"50" help:"How many records. Default ${default}."`
	Before int64       `xor:"follow" placeholder:"SEQ" help:"Only records before this one, for the next page."`
	Follow bool        `xor:"follow" short:"f" help:"Keep printing records as they are written."`
	JSON   bool        `help:"Print each record as a line of JSON."`
}

func (c *auditListCmd) Validate() error {
	if c.Limit < 1 || c.Limit > audit.MaxLimit {
		return fmt.Errorf("--limit is from 1 to %d (audit export has no limit)", audit.MaxLimit)
	}
	return nil
}

func (c *auditListCmd) Run(ctx context.Context, p *program) error {
	return p.withStore(ctx, func(s *store.Store, _ string) error {
		log := audit.NewReader(s)
		last, err := log.Last(ctx)
		if err != nil {
			return err
		}
		page := c.Filter.filter()
		page.Limit, page.Before = c.Limit, cmp.Or(c.Before, last+1)
		records, err := log.List(ctx, page)
		if err != nil {
			return err
		}
		show := func(r *audit.Record) error { return c.show(p.stdout, r) }
		if !c.JSON {
			p.printf(auditRow, "SEQ", "TIME", "PHASE", "AGENT", "SCOPE", "VERDICT", "RESULT", "ACTION")
		}
		for _, r := range slices.Backward(records) {
			if err := show(&r); err != nil {
				return err
			}
		}
		if !c.Follow {
			return nil
		}
		if err := log.Follow(ctx, c.Filter.filter(), last, show); !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	})
}

// auditRow has fixed widths, as rows that follow cannot widen those already printed.
const auditRow = "%-7v %-19s  %-7s %-12s %-18s %-7s %-16s %s\n"

func (c *auditListCmd) show(w io.Writer, r *audit.Record) error {
	if c.JSON {
		line, err := r.JSON()
		if err == nil {
			_, err = fmt.Fprintf(w, "%s\n", line)
		}
		return err
	}
	action := r.Action()
	if r.Line == "" && r.Method == "" || r.Phase == audit.Admin && !strings.HasPrefix(action, r.Tool+" ") {
		action = strings.TrimSpace(r.Tool + " " + action)
	}
	if r.Programs != nil {
		action += "  (starts " + strings.Join(r.Programs, ", ") + ")"
	}
	if r.Reason != "" && r.Phase != audit.Start && r.Phase != audit.End {
		action += "  (" + r.Reason + ")"
	}
	if r.Operator != "" {
		action += "  (by " + r.Operator + ")"
	} else if r.Approver != "" && r.Phase == audit.End {
		action += "  (approved by " + r.Approver + ")"
	}
	cell := func(s string) string { return term.Line(cmp.Or(s, "-")) }
	_, err := fmt.Fprintf(w, auditRow, r.Seq, r.Time.Local().Format(time.DateTime),
		cell(string(r.Phase)), cell(r.Agent), cell(string(r.Scope)), cell(r.Verdict), cell(auditResult(r)), cell(action))
	return err
}

func auditResult(r *audit.Record) string {
	took := r.Duration.Round(100 * time.Microsecond)
	switch {
	case r.Phase != audit.End:
		return ""
	case r.Status != 0:
		return fmt.Sprintf("HTTP %d, %s", r.Status, took)
	case r.ExitCode != nil:
		return fmt.Sprintf("exit %d, %s", *r.ExitCode, took)
	}
	return r.Failure
}

type auditExportCmd struct {
	Filter auditFilter `embed:""`
}

func (*auditExportCmd) Help() string {
	return "The last line is not a record: it is signed with this broker's key, and covers all the lines before it."
}

func (c *auditExportCmd) Run(ctx context.Context, p *program) error {
	return p.withStore(ctx, func(s *store.Store, stateDir string) error {
		key, err := audit.LoadSigner(stateDir)
		if err != nil {
			return err
		}
		return audit.NewReader(s).Export(ctx, p.stdout, c.Filter.filter(), key, time.Now())
	})
}
