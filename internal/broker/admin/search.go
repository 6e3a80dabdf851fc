package admin

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/httpio"
	"wardgate/internal/broker/store"
)

const (
	maxSearchPage  = 500
	maxSearchWords = 32

	defaultBuckets = 60
	maxPeriod      = 366 * 24 * time.Hour
	maxTraffic     = 200
)

type searchPage struct {
	Records []summary `json:"records"`
	Next    int64     `json:"next,omitempty"` // the before of the page that follows
}

// search lists a page of records, newest first.
func (a *API) search(w http.ResponseWriter, r *http.Request) error {
	filter, err := a.searchFilter(r)
	if err != nil {
		return err
	}
	records, err := a.Audit.List(r.Context(), filter)
	if err != nil {
		return err
	}
	page := searchPage{Records: make([]summary, len(records)), Next: nextPage(records, filter)}
	for i := range records {
		page.Records[i] = summarize(&records[i])
		if filter.Current != nil {
			page.Records[i].State = a.stateOf(r.Context(), &records[i])
		}
	}
	return httpio.JSON(w, http.StatusOK, page)
}

// pageFilter reads ?limit= and ?before=.
func pageFilter(r *http.Request) (audit.Filter, error) {
	limit, err := httpio.Number(r, "limit", audit.DefaultLimit, 1, maxSearchPage)
	if err != nil {
		return audit.Filter{}, err
	}
	before, err := httpio.Number(r, "before", 0, 1, math.MaxInt)
	return audit.Filter{Limit: limit, Before: int64(before), Short: true}, err
}

func nextPage(records []audit.Record, filter audit.Filter) int64 {
	if len(records) < filter.Limit {
		return 0
	}
	return records[len(records)-1].Seq
}

func (a *API) searchFilter(r *http.Request) (audit.Filter, error) {
	filter, err := pageFilter(r)
	if err != nil {
		return filter, err
	}
	query := r.URL.Query()
	filter.ID = query.Get("id")
	filter.Scope = api.Scope(query.Get("scope"))
	filter.Verdict = query.Get("verdict")
	filter.Words = searchWords(query.Get("q"))
	if len(filter.Words) > maxSearchWords {
		return filter, api.Usage.Errorf("a search has %d words at most; put a phrase in double quotes", maxSearchWords)
	}
	if agent := query.Get("agent"); a.isAgent(r.Context(), agent) {
		filter.Agent = agent
	} else {
		filter.AgentPart = agent
	}
	if query.Get("current") == "true" {
		filter.Current = []audit.Phase{audit.Waiting, audit.Start, audit.Admin}
	}
	var errs [4]error
	filter.Phases, errs[0] = choices(r, "phase", audit.Waiting, audit.Refused, audit.Start, audit.End, audit.Admin)
	filter.Outcomes, errs[1] = choices(r, "outcome", audit.Succeeded, audit.Failed, audit.Denied, audit.Outage)
	filter.Since, errs[2] = timeOf(r, "since")
	filter.Until, errs[3] = timeOf(r, "until")
	return filter, cmp.Or(errs[:]...)
}

// searchWords splits a search at its spaces, except within double quotes.
func searchWords(text string) (words []string) {
	for i, part := range strings.Split(text, `"`) {
		if quoted := i%2 == 1; !quoted {
			words = append(words, strings.Fields(part)...)
		} else if part != "" {
			words = append(words, part)
		}
	}
	return words
}

// isAgent reports whether id is the whole id of a listed or paired agent.
func (a *API) isAgent(ctx context.Context, id string) bool {
	if id == "" || a.Gate.Config().Agents[id] != nil {
		return true
	}
	identities, _ := a.Store.Identities(ctx) // if the store is away, the search itself says so
	return slices.ContainsFunc(identities, func(paired store.Identity) bool {
		return paired.Kind == store.KindAgent && paired.Name == id
	})
}

// choices reads a list whose words must be among the known ones.
func choices[T ~string](r *http.Request, name string, known ...T) (chosen []T, err error) {
	for _, word := range list(r, name) {
		if !slices.Contains(known, T(word)) {
			return nil, api.Usage.Errorf("%s takes any of %v, and not %.40q", name, known, word)
		}
		chosen = append(chosen, T(word))
	}
	return chosen, nil
}

// timeOf reads a query parameter that is a time, or absent.
func timeOf(r *http.Request, name string) (t time.Time, err error) {
	if text := r.URL.Query().Get(name); text != "" {
		if t, err = time.Parse(time.RFC3339, text); err != nil {
			return t, api.Usage.Errorf("%s must be an RFC 3339 time", name)
		}
	}
	return t, nil
}

// list reads a query parameter of words between commas.
func list(r *http.Request, name string) []string {
	return strings.Fields(strings.ReplaceAll(r.URL.Query().Get(name), ",", " "))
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
	// An agent can put any name into a record, and a mistyped one must not push a real one out.
	known := a.scopes(r.Context())
	stats.Traffic = slices.DeleteFunc(stats.Traffic, func(t audit.Traffic) bool { return !known[api.Scope(t.Scope)] })
	stats.Traffic = stats.Traffic[:min(len(stats.Traffic), maxTraffic)]
	return httpio.JSON(w, http.StatusOK, stats)
}

// scopes gives the conclaves and the endpoints that there are.
func (a *API) scopes(ctx context.Context) map[api.Scope]bool {
	scopes := map[api.Scope]bool{}
	for _, conclave := range a.Gate.Conclaves(ctx) {
		scopes[api.ConclaveScope(conclave.Name)] = true
	}
	for name := range a.Gate.Config().Endpoints {
		scopes[api.EndpointScope(name)] = true
	}
	return scopes
}
