package audit

import (
	"math"
	"slices"
	"strings"
	"time"

	"wardgate/internal/api"
)

// Limits on the records that one List returns.
const (
	DefaultLimit = 50
	MaxLimit     = 10_000
)

// Filter picks records. Every field that is set must match.
type Filter struct {
	ID      string
	Agent   string
	Scope   api.Scope
	Tool    string
	Verdict string
	Method  string
	Phases  []Phase   // any of these; End and Refused give one record for each action that is over
	Since   time.Time // included
	Until   time.Time // excluded
	Text    string    // part of what the record says, in any case, or the whole id of its action or its parent

	Words     []string  // each as Text
	AgentPart string    // part of the agent's id, in any case
	Outcomes  []Outcome // any of these
	Parents   []string  // any of these; the empty one stands for none
	// NoTraffic leaves out the connections that were let through, and the GET requests that they carried.
	NoTraffic bool
	// Current, for List, leaves out the records of these phases whose action has moved on.
	Current []Phase

	After  int64 // only records with a higher Seq
	Before int64 // for paging: only records with a lower Seq
	Limit  int   // for List
	// Short, for List, cuts long texts as in a refused record, once the record has passed the filter.
	Short bool
}

// The fields that a filter compares whole, in the order that a summary keeps them.
const (
	byAgent = iota
	byScope
	byTool
	byVerdict
	byMethod
	byPhase
	byOutcome
	byParent
	labelCount
)

func (r *Record) labels() [labelCount]string {
	return [...]string{
		r.Agent, string(r.Scope), r.Tool, r.Verdict, r.Method, string(r.Phase), string(r.Outcome()), r.Parent,
	}
}

func (f *Filter) acceptsLabels(labels *[labelCount]string) bool {
	for label, want := range [...]string{f.Agent, string(f.Scope), f.Tool, f.Verdict, f.Method} {
		if want != "" && want != labels[label] {
			return false
		}
	}
	isTraffic := labels[byTool] == api.ToolConnect || labels[byParent] != "" && labels[byMethod] == "GET"
	if f.NoTraffic && isTraffic && labels[byPhase] != string(Refused) {
		return false
	}
	return among(f.Phases, labels[byPhase]) && among(f.Outcomes, labels[byOutcome]) &&
		among(f.Parents, labels[byParent]) && (f.AgentPart == "" || holds(labels[byAgent], f.AgentPart))
}

// among reports whether a list, which may be left empty for any, has the label.
func among[T ~string](list []T, label string) bool {
	return len(list) == 0 || slices.Contains(list, T(label))
}

func holds(text, part string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(part))
}

// needles gives Text and Words.
func (f *Filter) needles() []string {
	if f.Text == "" {
		return f.Words
	}
	return append([]string{f.Text}, f.Words...)
}

func (f *Filter) acceptsText(r *Record) bool {
	needles := f.needles()
	if len(needles) == 0 {
		return true
	}
	text := r.searchText()
	return !slices.ContainsFunc(needles, func(needle string) bool {
		return needle != r.ID && needle != r.Parent && !strings.Contains(text, strings.ToLower(needle))
	})
}

// span returns the first and the last microsecond at which a record may pass the filter.
func (f *Filter) span() (since, until int64) {
	since, until = math.MinInt64, math.MaxInt64
	if !f.Since.IsZero() {
		since = f.Since.Add(time.Microsecond - 1).UnixMicro()
	}
	if !f.Until.IsZero() {
		until = f.Until.Add(-1).UnixMicro()
	}
	return since, until
}

// searchText is what Filter.Text and Filter.Words are looked for in.
func (r *Record) searchText() string {
	return strings.ToLower(strings.Join([]string{
		r.Agent, string(r.Scope), r.Tool, r.Dir, r.Action(), r.Upstream,
		r.Reason, r.Rule, r.Grant, r.Approver, r.Operator, r.Failure, r.RequestID, strings.Join(r.Programs, " "),
		strings.Join(r.Changed, " "),
	}, "\n"))
}

// Action says in one string what was asked for: a line, a template with its arguments, a request or a path.
func (r *Record) Action() string {
	words := append([]string{r.Method, r.Path, r.Line}, r.Args...)
	return strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), " ")
}

// Match reports whether the filter picks the record.
func (f *Filter) Match(r *Record) bool {
	labels := r.labels()
	return f.acceptsLabels(&labels) &&
		(f.ID == "" || f.ID == r.ID) &&
		(f.After == 0 || r.Seq > f.After) &&
		(f.Before == 0 || r.Seq < f.Before) &&
		(f.Since.IsZero() || !r.Time.Before(f.Since)) &&
		(f.Until.IsZero() || r.Time.Before(f.Until)) &&
		f.acceptsText(r)
}
