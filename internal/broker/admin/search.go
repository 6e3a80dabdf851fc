package admin

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/httpio"
	"wardgate/internal/broker/store"
	"wardgate/internal/term"
)

const (
	maxSearchPage = 500
	// maxSummaryText is how much of an action or a reason a summary holds.
	maxSummaryText = 1 << 10

	defaultBuckets = 60
	maxPeriod      = 366 * 24 * time.Hour
	maxTraffic     = 200
)

// summary is a record as lists and streams give it: small, however long its line.
type summary struct {
	Seq      int64         `json:"seq"`
	Time     time.Time     `json:"time"`
	Phase    audit.Phase   `json:"phase"`
	ID       string        `json:"id,omitempty"`
	Agent    string        `json:"agent,omitempty"`
	Via      string        `json:"via,omitempty"`
	Scope    string        `json:"scope,omitempty"`
	Tool     string        `json:"tool,omitempty"`
	Action   string        `json:"action"`
	Verdict  string        `json:"verdict,omitempty"`
	Reason   string        `json:"reason,omitempty"`
	Approver string        `json:"approver,omitempty"`
	ExitCode *int          `json:"exit_code,omitempty"`
	Status   int           `json:"status,omitempty"`
	Failure  string        `json:"failure,omitempty"`
	Duration time.Duration `json:"duration_ns,omitempty"`
}

func summarize(r *audit.Record) summary {
	return summary{
		Seq:      r.Seq,
		Time:     r.Time,
		Phase:    r.Phase,
		ID:       r.ID,
		Agent:    r.Agent,
		Via:      r.Via,
		Scope:    term.Cut(string(r.Scope), maxSummaryText),
		Tool:     term.Cut(r.Tool, maxSummaryText),
		Action:   term.Cut(r.Action(), maxSummaryText),
		Verdict:  r.Verdict,
		Reason:   term.Cut(r.Reason, maxSummaryText),
		Approver: r.Approver,
		ExitCode: r.ExitCode,
		Status:   r.Status,
		Failure:  r.Failure,
		Duration: r.Duration,
	}
}

type searchPage struct {
	Records []summary `json:"records"`
	Next    int64     `json:"next,omitempty"` // the before of the page that follows
}

// search lists a page of records, newest first.
func (a *API) search(w http.ResponseWriter, r *http.Request) error {
	limit, err := httpio.Number(r, "limit", audit.DefaultLimit, 1, maxSearchPage)
	if err != nil {
		return err
	}
	before, err := httpio.Number(r, "before", 0, 1, math.MaxInt)
	if err != nil {
		return err
	}
	query := r.URL.Query()
	filter := audit.Filter{
		Text:    query.Get("q"),
		Agent:   query.Get("agent"),
		Scope:   api.Scope(query.Get("scope")),
		Verdict: query.Get("verdict"),
		Before:  int64(before),
		Limit:   limit,
	}
	for _, phase := range list(r, "phase") {
		filter.Phases = append(filter.Phases, audit.Phase(phase))
	}
	records, err := a.Audit.List(r.Context(), filter)
	if err != nil {
		return err
	}
	page := searchPage{Records: make([]summary, len(records))}
	for i := range records {
		page.Records[i] = summarize(&records[i])
	}
	if len(records) == limit {
		page.Next = records[limit-1].Seq
	}
	return httpio.JSON(w, http.StatusOK, page)
}

// list reads a query parameter of words between commas.
func list(r *http.Request, name string) []string {
	return strings.Fields(strings.ReplaceAll(r.URL.Query().Get(name), ",", " "))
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

// stats sums up the last ?period=. Its buckets keep their bounds from one call to the next.
func (a *API) stats(w http.ResponseWriter, r *http.Request) error {
	buckets, err := httpio.Number(r, "buckets", defaultBuckets, 1, audit.MaxBuckets)
	if err != nil {
		return err
	}
	period, err := time.ParseDuration(cmp.Or(r.URL.Query().Get("period"), "1h"))
	if err != nil || period < time.Minute || period > maxPeriod {
		return api.Usage.Errorf("period must be a duration from 1m to %.0fh", maxPeriod.Hours())
	}
	step := period / time.Duration(buckets)
	until := a.Now().Truncate(step).Add(step)
	stats, err := a.Audit.Stats(r.Context(), until.Add(-period), until, buckets)
	if err != nil {
		return err
	}
	stats.Traffic = append([]audit.Traffic{}, stats.Traffic[:min(len(stats.Traffic), maxTraffic)]...)
	return httpio.JSON(w, http.StatusOK, stats)
}
