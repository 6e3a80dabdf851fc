package admin

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/store"
	"wardgate/internal/broker/store/storetest"
)

type eventReader struct {
	*bufio.Reader
	t testing.TB
}

func (f *fixture) stream(query string, options ...option) eventReader {
	server := httptest.NewServer(f.mux)
	f.t.Cleanup(server.Close)
	req, err := http.NewRequestWithContext(f.t.Context(), http.MethodGet, server.URL+Prefix+"/events"+query, nil)
	storetest.Check(f.t, err)
	for _, apply := range options {
		apply(req)
	}
	resp, err := (&http.Client{Timeout: time.Minute}).Do(req)
	storetest.Check(f.t, err)
	f.t.Cleanup(func() { resp.Body.Close() })
	if resp.Header.Get("Content-Type") != "text/event-stream" || resp.Header.Get("X-Accel-Buffering") != "no" {
		f.t.Fatalf("%s: %v", resp.Status, resp.Header)
	}
	return eventReader{bufio.NewReader(resp.Body), f.t}
}

// next checks that the next event has that name, and holds the text.
func (r eventReader) next(name, text string) {
	r.t.Helper()
	var event string
	for !strings.HasSuffix(event, "}\n\n") {
		line, err := r.ReadString('\n')
		storetest.Check(r.t, err)
		if !strings.HasPrefix(line, ":") {
			event = strings.TrimPrefix(event+line, "\n")
		}
	}
	if !strings.HasPrefix(event, "event: "+name+"\n") || !strings.Contains(event, text) {
		r.t.Fatalf("want %s with %s, got %s", name, text, event)
	}
}

// ends checks that the stream ends with no further event.
func (r eventReader) ends() {
	r.t.Helper()
	rest, err := io.ReadAll(r)
	// PostgreSQL's listener announces a change of everything whenever it connects. That event carries nothing.
	events := strings.ReplaceAll(string(rest), "event: approval.change\ndata: {}\n", "")
	if err != nil || strings.Contains(events, "event:") {
		r.t.Fatalf("want the end, got %q, %v", rest, err)
	}
}

func TestEvents(t *testing.T) {
	f := newFixture(t)
	f.append(audit.Record{Phase: audit.Start, ID: "earlier"})
	events := f.stream("", bearer(adminKey))

	f.append(
		audit.Record{Phase: audit.Start, ID: "a", Line: "echo\n\nevent: forged\ndata: {}\n\n"},
		audit.Record{Phase: audit.End, ID: "a", ExitCode: new(3)},
		audit.Record{Phase: audit.Refused, ID: "b", Failure: string(api.Refused)},
		audit.Record{Phase: audit.Admin, Line: "lock coder"},
		audit.Record{Phase: audit.Refused, ID: "c", Failure: string(api.Unavailable)},
	)
	events.next(eventInvoke, `\nevent: forged`)
	events.next(eventResult, `"exit_code":3`)
	events.next(eventResult, `"id":"b"`)
	events.next(eventResult, `"id":"c"`)
	events.next(eventError, "id: 6\n")

	f.Presence.Changed("code")
	events.next(eventRegister, `"name":"code","status":"disconnected"`)
	storetest.Check(t, f.Store.CreateApproval(t.Context(), &store.Approval{ID: "d", Agent: "coder", Expires: f.Now().Add(time.Hour), View: []byte("{}")}, nil))
	events.next(eventApprovals, "{}")

	f.Drain()
	events.ends()
}

func TestEventsCatchUpAndFilter(t *testing.T) {
	f := newFixture(t)
	f.append(audit.Record{Phase: audit.End, ID: "seen"}, audit.Record{Phase: audit.Start, ID: "missed"}, audit.Record{Phase: audit.End, ID: "missed"})
	f.stream("?only=tool.result", bearer(adminKey), header("Last-Event-ID", "1")).next(eventResult, `"id":"missed"`)
	f.asAdmin(400, "GET /ui/api/events?only=tool.results").holds("tool.result")
	f.expect(400, "GET /ui/api/events", bearer(adminKey), header("Last-Event-ID", "-1"))
}

func TestEventsEndWithTheirCredential(t *testing.T) {
	f := newFixture(t)
	byKey, bySession := f.stream("", bearer(adminKey)), f.stream("", f.signIn(adminKey).use)
	f.reload(testYAML, "another-admin-key-altogether")
	f.append(audit.Record{Phase: audit.Start, ID: "private"})
	byKey.ends()
	bySession.ends()
}
