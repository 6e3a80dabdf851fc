package admin

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/httpio"
)

const (
	// maxChildrenRead is how many child actions one page of a timeline covers.
	maxChildrenRead = 5000
	// maxStepItems is how many child actions, hosts and changed files one step lists.
	maxStepItems = 50
)

// step is an action of an agent's timeline, or what an operator did to the agent.
type step struct {
	summary           // of its last record
	Began   time.Time `json:"began_at"`

	Children []summary `json:"children,omitempty"` // oldest first, without the connections
	Hosts    []*host   `json:"hosts,omitempty"`
	Unlisted int       `json:"unlisted,omitempty"` // child actions that neither list has room for
}

// host sums up a step's connections to one host and port.
type host struct {
	Name     string `json:"name"`
	Reached  int    `json:"reached"`
	Refused  int    `json:"refused"`
	Failed   int    `json:"failed"`
	Waiting  int    `json:"waiting"`
	Sent     int64  `json:"sent_bytes"`
	Received int64  `json:"received_bytes"`
}

type timelinePage struct {
	Steps []*step `json:"steps"`
	Next  int64   `json:"next,omitempty"`
	// Partial means that the steps have more than maxChildrenRead child actions, and the oldest are left out.
	Partial bool `json:"partial,omitempty"`
}

// timeline lists a page of what an agent did, in the order in which it began, newest first.
func (a *API) timeline(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	filter, err := pageFilter(r)
	if err != nil {
		return err
	}
	filter.Agent = r.PathValue("id")
	filter.Parents = []string{""}
	filter.Phases = []audit.Phase{audit.Waiting, audit.Refused, audit.Start, audit.Admin}
	filter.Current = []audit.Phase{audit.Waiting, audit.Admin}
	records, err := a.Audit.List(ctx, filter)
	if err != nil {
		return err
	}
	page := timelinePage{Steps: []*step{}, Next: nextPage(records, filter)}
	started := map[string]*step{}
	for i := range records {
		first, last := &records[i], &records[i]
		if first.Phase == audit.Admin && first.Approver != "" {
			continue // the action that was answered names its approver
		}
		s := &step{Began: first.Time}
		if first.Phase == audit.Start {
			if last, err = a.Audit.Lookup(ctx, first.ID); err != nil {
				return err
			}
			started[first.ID] = s
		}
		s.summary = a.summarizeNow(ctx, last)
		page.Steps = append(page.Steps, s)
	}
	if len(started) > 0 {
		if page.Partial, err = a.addChildren(ctx, started, filter.Agent, records[len(records)-1].Seq); err != nil {
			return err
		}
	}
	return httpio.JSON(w, http.StatusOK, page)
}

// addChildren gives the steps, which are by id and all began with a record from number first on, their children.
func (a *API) addChildren(ctx context.Context, steps map[string]*step, agent string, first int64) (bool, error) {
	children, err := a.Audit.List(ctx, audit.Filter{
		Agent:   agent,
		Parents: slices.Collect(maps.Keys(steps)),
		Current: []audit.Phase{audit.Waiting, audit.Start},
		After:   first,
		Limit:   maxChildrenRead,
		Short:   true,
	})
	for _, child := range slices.Backward(children) {
		s := steps[child.Parent]
		switch {
		case child.Tool == api.ToolConnect:
			s.addConnection(&child)
		case len(s.Children) < maxStepItems:
			s.Children = append(s.Children, a.summarizeNow(ctx, &child))
		default:
			s.Unlisted++
		}
	}
	return len(children) == maxChildrenRead, err
}

func (s *step) addConnection(r *audit.Record) {
	i := slices.IndexFunc(s.Hosts, func(h *host) bool { return h.Name == r.Line })
	if i < 0 && len(s.Hosts) == maxStepItems {
		s.Unlisted++
		return
	}
	if i < 0 {
		i = len(s.Hosts)
		s.Hosts = append(s.Hosts, &host{Name: r.Line})
	}
	h := s.Hosts[i]
	h.Sent += r.InputBytes
	h.Received += r.OutputBytes
	switch {
	case r.Phase == audit.Waiting:
		h.Waiting++
	case r.Phase == audit.Refused && r.Outcome() == audit.Denied:
		h.Refused++
	case r.Failure != "" && r.InputBytes+r.OutputBytes == 0:
		h.Failed++
	default:
		h.Reached++
	}
}
