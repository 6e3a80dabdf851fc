package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/httpio"
	"wardgate/internal/broker/store"
	"wardgate/internal/term"
)

// maxSummaryText is how much of an action or a reason a summary holds.
const maxSummaryText = 1 << 10

// summary is a record as lists and streams give it: small, however long its line.
type summary struct {
	Seq         int64         `json:"seq"`
	Time        time.Time     `json:"time"`
	Phase       audit.Phase   `json:"phase"`
	ID          string        `json:"id,omitempty"`
	Parent      string        `json:"parent,omitempty"`
	Agent       string        `json:"agent,omitempty"`
	Via         string        `json:"via,omitempty"`
	Operator    string        `json:"operator,omitempty"`
	Scope       string        `json:"scope,omitempty"`
	Tool        string        `json:"tool,omitempty"`
	Action      string        `json:"action"`
	Verdict     string        `json:"verdict,omitempty"`
	Reason      string        `json:"reason,omitempty"`
	Approver    string        `json:"approver,omitempty"`
	Outcome     audit.Outcome `json:"outcome,omitempty"`
	State       state         `json:"state,omitempty"`
	ExitCode    *int          `json:"exit_code,omitempty"`
	Status      int           `json:"status,omitempty"`
	Failure     string        `json:"failure,omitempty"`
	Duration    time.Duration `json:"duration_ns,omitempty"`
	api.Touched               // only from summarizeNow
}

func summarize(r *audit.Record) summary {
	return summary{
		Seq:      r.Seq,
		Time:     r.Time,
		Phase:    r.Phase,
		ID:       r.ID,
		Parent:   r.Parent,
		Agent:    r.Agent,
		Via:      r.Via,
		Operator: r.Operator,
		Scope:    term.Cut(string(r.Scope), maxSummaryText),
		Tool:     term.Cut(r.Tool, maxSummaryText),
		Action:   term.Cut(r.Action(), maxSummaryText),
		Verdict:  r.Verdict,
		Reason:   term.Cut(r.Reason, maxSummaryText),
		Approver: r.Approver,
		Outcome:  r.Outcome(),
		ExitCode: r.ExitCode,
		Status:   r.Status,
		Failure:  r.Failure,
		Duration: r.Duration,
	}
}

// summarizeNow is summarize for the last record that an action has.
func (a *API) summarizeNow(ctx context.Context, r *audit.Record) summary {
	s := summarize(r)
	s.State = a.stateOf(ctx, r)
	s.Changed = r.Changed[:min(len(r.Changed), maxStepItems)]
	s.ChangedMore = r.ChangedMore + len(r.Changed) - len(s.Changed)
	return s
}

// state is where an action stands that has no outcome yet.
type state string

const (
	stateWaiting     state = "waiting"
	stateNotRun      state = "not run" // it was answered, and nobody has come back for it
	stateRunning     state = "running"
	stateInterrupted state = "interrupted" // its broker has lost it, and its end is not on record
	stateUnfinished  state = "unfinished"  // another broker began it, and this one cannot tell which of the two it is
)

// stateOf gives the state of an action whose last record is r.
func (a *API) stateOf(ctx context.Context, r *audit.Record) state {
	if r.Phase == audit.Waiting {
		if asked, err := a.Store.Approval(ctx, r.ID); err == nil && asked.Status != store.Pending && !asked.Used {
			return stateNotRun
		}
		return stateWaiting
	}
	if r.Phase != audit.Start {
		return ""
	}
	switch _, atDaemon := a.Gate.Hub().RunningJob(r.Scope.Name(), r.ID); {
	case atDaemon, a.Gate.Holds(r.ID):
		return stateRunning
	case a.Gate.Config().Server.DatabaseURL != "" && !a.Audit.Signed(r):
		return stateUnfinished
	}
	if last, err := a.Audit.Lookup(ctx, r.ID); err == nil && last.Phase == audit.End {
		return stateRunning // it was when r was read
	}
	return stateInterrupted
}

func (a *API) wholeRecord(w http.ResponseWriter, r *http.Request) error {
	seq, err := strconv.ParseUint(r.PathValue("seq"), 10, 62)
	if err != nil {
		return api.Usage.Errorf("a record is named by its number")
	}
	records, err := a.Audit.List(r.Context(), audit.Filter{Before: int64(seq) + 1, Limit: 1})
	if err != nil {
		return err
	}
	if len(records) == 0 || records[0].Seq != int64(seq) {
		return fmt.Errorf("record %d: %w", seq, store.ErrNotFound)
	}
	return httpio.JSON(w, http.StatusOK, records[0])
}

// keptOutput gives the end of a failed action's output, which is empty if none is kept.
func (a *API) keptOutput(w http.ResponseWriter, r *http.Request) error {
	output, err := a.Store.Output(r.Context(), r.PathValue("id"))
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return httpio.JSON(w, http.StatusOK, map[string]string{"output": string(output)})
}
