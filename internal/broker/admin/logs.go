package admin

import (
	"maps"
	"net/http"
	"slices"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/httpio"
	"wardgate/internal/term"
)

const (
	// conclavesEndpoint is the "endpoint" of every conclave's actions in a logEntry.
	conclavesEndpoint = "conclaves"
	// maxLogsRead is how far back logs looks for what the audit log has no index of.
	maxLogsRead = 10_000
)

// logEntry is a finished action in the shape that Wardgate's clients read.
type logEntry struct {
	RequestID      string    `json:"request_id"`
	Endpoint       string    `json:"endpoint"`
	Method         string    `json:"method"`
	Path           string    `json:"path"`
	Upstream       string    `json:"upstream,omitempty"`
	SourceIP       string    `json:"source_ip"`
	Agent          string    `json:"agent"`
	Decision       string    `json:"decision"`
	UpstreamStatus int       `json:"upstream_status"`
	ResponseBytes  int64     `json:"response_bytes"`
	DurationMS     int64     `json:"duration_ms"`
	Timestamp      time.Time `json:"timestamp"`
	Action         string    `json:"action"`
}

func newLogEntry(r *audit.Record) logEntry {
	var result api.Result
	result.Action, result.Status = "allow", http.StatusOK
	if r.Failure != "" {
		result.Fail(&api.Error{Cause: api.Cause(r.Failure)})
	}
	entry := logEntry{
		RequestID:      r.RequestID,
		Endpoint:       r.Scope.Name(),
		Method:         r.Method,
		Path:           r.Path,
		Upstream:       r.Upstream,
		SourceIP:       r.SourceIP,
		Agent:          r.Agent,
		Decision:       result.Action,
		UpstreamStatus: r.Status,
		ResponseBytes:  r.OutputBytes,
		DurationMS:     r.Duration.Milliseconds(),
		Timestamp:      r.Time,
		Action:         term.Line(r.Action()),
	}
	if r.Scope.Kind() == api.KindConclave {
		tool, _ := api.FindTool(r.Tool)
		entry.Endpoint = conclavesEndpoint
		entry.Method = http.MethodPost
		entry.Path = "/" + r.Scope.Name() + "/" + tool.Command
		entry.UpstreamStatus = result.Status
	}
	return entry
}

func (a *API) logs(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	filter := audit.Filter{Agent: query.Get("agent"), Phases: []audit.Phase{audit.End, audit.Refused}}
	limit, err := httpio.Number(r, "limit", audit.DefaultLimit, 1, audit.MaxLimit)
	if err != nil {
		return err
	}
	if filter.Until, err = timeOf(r, "before"); err != nil {
		return err
	}
	if name := query.Get("endpoint"); name != "" && name != conclavesEndpoint {
		filter.Scope = api.EndpointScope(name)
	}
	matches := func(key, value string) bool { return query.Get(key) == "" || query.Get(key) == value }

	entries := []logEntry{}
	filter.Limit, filter.Short = limit, true
	for read := 0; len(entries) < limit && read < maxLogsRead; read += filter.Limit {
		records, err := a.Audit.List(r.Context(), filter)
		if err != nil {
			return err
		}
		for _, record := range records {
			if entry := newLogEntry(&record); matches("endpoint", entry.Endpoint) && matches("decision", entry.Decision) &&
				matches("method", entry.Method) {
				entries = append(entries, entry)
			}
			filter.Before = record.Seq
		}
		if len(records) < filter.Limit {
			break
		}
		filter.Limit = max(limit, maxLogsRead/10)
	}
	return httpio.JSON(w, http.StatusOK, map[string]any{"logs": entries[:min(limit, len(entries))]})
}

func (a *API) logFilters(w http.ResponseWriter, _ *http.Request) error {
	cfg := a.Gate.Config()
	return httpio.JSON(w, http.StatusOK, map[string][]string{
		"endpoints": append(slices.Sorted(maps.Keys(cfg.Endpoints)), conclavesEndpoint),
		"agents":    append([]string{}, slices.Sorted(maps.Keys(cfg.Agents))...),
		"decisions": {"allow", "deny", "rate_limited", "error"},
	})
}
