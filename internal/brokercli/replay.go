package brokercli

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/gate"
	"wardgate/internal/broker/store"
	"wardgate/internal/term"
)

type replayCmd struct {
	New   string        `arg:"" help:"The config to try."`
	Since time.Duration `help:"How far back to look. Default: all."`
	jsonFlag
}

func (*replayCmd) Help() string {
	return "It runs nothing, and compares the verdicts of rules and tiers: what a grant answered counts as an ask."
}

// change is an action that the new config decides differently.
type change struct {
	Was    string `json:"was"`
	Now    string `json:"now"`
	Count  int    `json:"count"`
	Agent  string `json:"agent"`
	Scope  string `json:"scope"`
	Action string `json:"action"`
	Reason string `json:"reason"`
}

func (c *replayCmd) Run(ctx context.Context, p *program) error {
	report, err := config.Inspect(c.New, noVariables)
	if err != nil {
		return err
	}
	changes := []change{}
	index := map[change]int{}
	replayed := 0
	differ := 0
	skipped := 0
	err = p.eachAction(ctx, c.Since, func(r *audit.Record) error {
		verdict, reason, ok := gate.Replay(report.Config, r)
		if !ok {
			skipped++
			return nil
		}
		replayed++
		if verdict.String() == r.Ruled {
			return nil
		}
		differ++
		key := change{Was: r.Ruled, Now: verdict.String(), Agent: r.Agent, Scope: string(r.Scope),
			Action: r.Action(), Reason: reason}
		if _, seen := index[key]; !seen {
			index[key] = len(changes)
			changes = append(changes, key)
		}
		changes[index[key]].Count++
		return nil
	})
	if err != nil {
		return err
	}
	if c.JSON {
		return term.JSON(p.stdout, map[string]any{"replayed": replayed, "skipped": skipped, "changes": changes})
	}
	var rows [][]string
	for _, c := range changes {
		rows = append(rows, []string{c.Was, c.Now, strconv.Itoa(c.Count), c.Agent, c.Scope, abridge(c.Action)})
	}
	summary := fmt.Sprintf("%d of %d recorded actions would be decided differently.", differ, replayed)
	if skipped > 0 {
		summary += fmt.Sprintf(" %d more cannot be replayed: malformed, masked, or under a folder grant.", skipped)
	}
	if len(rows) > 0 {
		defer p.printf("%s\n", summary)
	}
	return p.printTable("WAS\tNOW\tTIMES\tAGENT\tWHERE\tACTION", rows, summary)
}

// eachAction visits the last record of each action of the given period, or of all if that is zero.
func (p *program) eachAction(ctx context.Context, period time.Duration, visit func(*audit.Record) error) error {
	filter := audit.Filter{Phases: []audit.Phase{audit.End, audit.Refused}}
	if period > 0 {
		filter.Since = time.Now().Add(-period)
	}
	return p.withStore(ctx, func(st *store.Store, _ string) error {
		for record, err := range audit.NewReader(st).Scan(ctx, filter) {
			if err == nil {
				err = visit(record)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
