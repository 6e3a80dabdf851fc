package admin

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/store"
	"wardgate/internal/broker/store/storetest"
)

// incident writes the records of an agent whose install reached one host and was refused another.
func (f *fixture) incident() {
	record := func(phase audit.Phase, id, line string) audit.Record {
		r := audit.Record{Phase: phase, ID: id, Agent: "coder", Scope: "conclave:code", Tool: api.ToolExec, Line: line}
		if parent, _, child := strings.Cut(id, "."); child {
			r.Parent = parent
		}
		if strings.HasSuffix(line, ":443") {
			r.Tool, r.OutputBytes = api.ToolConnect, 10
		}
		return r
	}
	failed, outage := record(audit.End, "a", "npm install"), record(audit.Refused, "c", "git push")
	failed.ExitCode, outage.Failure = new(1), string(api.Unavailable)
	f.append(
		record(audit.Waiting, "a", "npm install"), record(audit.Start, "a", "npm install"),
		record(audit.Start, "a.1", "example.com:443"), record(audit.End, "a.1", "example.com:443"),
		record(audit.Waiting, "a.2", "example.org:443"), record(audit.Refused, "a.2", "example.org:443"),
		record(audit.Start, "a.3", "node build.js"), record(audit.End, "a.3", "node build.js"),
		record(audit.Start, "b", `echo '"phase":"end"'`), record(audit.Refused, "b", `echo '"phase":"end"'`),
	)
	f.clock.Advance(time.Hour)
	f.append(failed, outage, audit.Record{Phase: audit.End, ID: "d", Agent: "coder-2", Line: "ls"})
}

func TestSearchFilters(t *testing.T) {
	storetest.Each(t, func(t *testing.T, options store.Options) {
		f := fixtureOn(t, options)
		f.incident()
		for query, want := range map[string]string{
			"current=true":                               "d c a b b:interrupted a.3 a.2 a.1",
			"current=true&phase=start":                   "b:interrupted",
			"outcome=failed,error":                       "c a",
			"q=INSTALL+npm&phase=end":                    "a",
			"q=%22install+npm%22":                        "",
			"q=a+example.org&phase=end":                  "",
			"q=a+example.com&phase=end":                  "a.1",
			"agent=DER-":                                 "d",
			"agent=coder&phase=end":                      "a a.3 a.1",
			"since=2026-01-01T00:30:00Z":                 "d c a",
			"until=2026-01-01T00:30:00Z&outcome=refused": "b a.2",
		} {
			var got []string
			for _, r := range decode[searchPage](f.asAdmin(200, "GET /ui/api/audit?"+query)).Records {
				got = append(got, strings.TrimSuffix(r.ID+":"+string(r.State), ":"))
			}
			if !slices.Equal(got, strings.Fields(want)) {
				t.Errorf("%s: want %s, got %s", query, want, got)
			}
		}
		f.asAdmin(400, "GET /ui/api/audit?outcome=bad").holds("outcome takes any of")
		f.asAdmin(400, "GET /ui/api/audit?since=yesterday").holds("RFC 3339")
		f.asAdmin(400, "GET /ui/api/audit?q="+strings.Repeat("a+", maxSearchWords+1)).holds("words at most")
	})
}

func TestATimelineHasEachActionOnceWithItsChildren(t *testing.T) {
	f := newFixture(t)
	f.incident()
	var got []string
	for before := ""; before != "0"; {
		page := decode[timelinePage](f.asAdmin(200, "GET /ui/api/agents/coder/timeline?limit=2&before="+before))
		for _, s := range page.Steps {
			text := fmt.Sprint(s.ID, " ", s.Outcome, s.State)
			for _, child := range s.Children {
				text += ", " + child.Action
			}
			for _, h := range s.Hosts {
				text += fmt.Sprintf(", %s %d/%d", h.Name, h.Reached, h.Refused)
			}
			got = append(got, text)
		}
		before = fmt.Sprint(page.Next)
	}
	want := []string{"c error", "b refused", "b interrupted", "a failed, node build.js, example.com:443 1/0, example.org:443 0/1"}
	if !slices.Equal(got, want) {
		t.Errorf("want %q, got %q", want, got)
	}
}
