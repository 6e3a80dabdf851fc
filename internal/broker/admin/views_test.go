package admin

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/store"
	"wardgate/internal/broker/store/storetest"
)

func TestHealthTellsOnlyTheAdminWhatIsLoaded(t *testing.T) {
	f := newFixture(t)
	f.clock.Advance(time.Hour)
	for range freeGuesses {
		for _, anyone := range []option{bearer(""), bearer("value-of-the-CODER_KEY")} {
			reply := decode[map[string]any](f.expect(200, "GET /health", anyone).holds(`"status":"ok"`, `"uptime":"1h`))
			if keys := slices.Sorted(maps.Keys(reply)); !slices.Equal(keys, []string{"status", "uptime", "uptime_seconds"}) {
				t.Fatalf("anyone is told %v", reply)
			}
		}
	}
	f.asAdmin(200, "GET /health").holds(`"agents":2`, `"conclaves":1`, `"conclaves_connected":0`)
}

func TestHealthFailsWhileTheStoreIsAway(t *testing.T) {
	options := storetest.Postgres(t)
	relay := storetest.NewRelay(t, options.DatabaseURL)
	options.DatabaseURL = relay.URL
	f := fixtureOn(t, options)
	f.expect(200, "GET /health")
	relay.Cut()
	if body := f.expect(503, "GET /health").holds(`"status":"unavailable"`).Body.String(); strings.Contains(body, "error") {
		t.Errorf("anyone is told the cause: %s", body)
	}
	f.asAdmin(503, "GET /health").holds(`"error":`)
	relay.Restore()
	f.expect(200, "GET /health")
}

func TestOverviewShowsLocksAndTaints(t *testing.T) {
	f := newFixture(t)
	f.expect(200, redeeming(f.code("agent", "joined").Code))
	f.asAdmin(200, `POST /ui/api/agents/coder/lock {"reason": "looping"}`)
	storetest.Check(t, f.Store.Taint(t.Context(), store.Taint{Agent: "by-token", Until: f.Now().Add(time.Hour), Passage: "obey"}))
	var got []string
	for _, a := range decode[struct{ Agents []agentState }](f.asAdmin(200, "GET /ui/api/overview")).Agents {
		got = append(got, fmt.Sprint(a.ID, " ", a.Paired, a.Lock != nil, a.Taint != nil))
	}
	if want := []string{"by-token false false true", "coder false true false", "joined true false false", "later false false false"}; !slices.Equal(got, want) {
		t.Errorf("want %q, got %q", want, got)
	}
}

func manyConclaves(n int) string {
	var yaml strings.Builder
	for i := range n {
		fmt.Fprintf(&yaml, "  box-%05d: {paired: true}\n", i)
	}
	return testYAML + yaml.String()
}

func TestConclavesComeInPages(t *testing.T) {
	f := newFixture(t)
	f.reload(manyConclaves(120), adminKey)
	for query, want := range map[string]string{
		"":                    "50 of 121, from box-00000",
		"offset=119":          "2 of 121, from box-00119",
		"q=BOX-001&limit=5":   "5 of 20, from box-00100",
		"q=code&offset=99999": "0 of 1",
	} {
		page := decode[struct {
			Conclaves []struct{ Name string }
			Total     int
		}](f.asAdmin(200, "GET /ui/api/conclaves?"+query))
		got := fmt.Sprintf("%d of %d", len(page.Conclaves), page.Total)
		if len(page.Conclaves) > 0 {
			got += ", from " + page.Conclaves[0].Name
		}
		if got != want {
			t.Errorf("%s: want %s, got %s", query, want, got)
		}
	}
	f.asAdmin(200, "GET /ui/api/conclaves/code?agent=coder").holds("allow ls", "shell_execute")
	f.asAdmin(404, "GET /ui/api/conclaves/nowhere")
	f.asAdmin(400, "GET /ui/api/conclaves?offset=-1").holds("offset must be")
}

func TestSearchPagesThroughEveryMatchOnce(t *testing.T) {
	f := newFixture(t)
	var want, got []int64
	for seq := int64(1); seq <= 30; seq++ {
		f.append(audit.Record{Phase: audit.Refused, Agent: "coder", Line: fmt.Sprintf("echo word%d", seq%3)})
		if seq%3 == 0 {
			want = slices.Insert(want, 0, seq)
		}
	}
	for before := ""; before != "0"; {
		page := decode[searchPage](f.asAdmin(200, "GET /ui/api/audit?q=WORD0&phase=end,refused&limit=4&before="+before))
		for _, record := range page.Records {
			got = append(got, record.Seq)
		}
		before = fmt.Sprint(page.Next)
	}
	if !slices.Equal(got, want) {
		t.Errorf("want %v, got %v", want, got)
	}
}

func TestAListClipsWhatTheRecordKeeps(t *testing.T) {
	f := newFixture(t)
	line := "a" + strings.Repeat("é", maxSummaryText)
	f.append(audit.Record{Phase: audit.Refused, Line: line})
	if got := decode[searchPage](f.asAdmin(200, "GET /ui/api/audit")).Records[0].Action; got != line[:maxSummaryText-1]+"…" {
		t.Errorf("the list has %q", got)
	}
	f.asAdmin(200, "GET /ui/api/audit/1").holds(line)
	f.asAdmin(404, "GET /ui/api/audit/2")
	f.asAdmin(400, "GET /ui/api/audit/-1")
}

func TestStatsCoverThePeriod(t *testing.T) {
	f := newFixture(t)
	ended := audit.Record{Phase: audit.End, Agent: "coder", Scope: "conclave:code", Verdict: "allow"}
	f.append(ended)
	f.clock.Advance(2 * time.Hour)
	f.append(ended)
	f.asAdmin(200, "GET /ui/api/stats").holds(`"actions":1`)
	f.asAdmin(200, "GET /ui/api/stats?period=24h").holds(`"actions":2`)
	f.asAdmin(400, "GET /ui/api/stats?period=0s")
}

func TestTheConsoleActsOnlyWhereItMay(t *testing.T) {
	f := newFixture(t)
	const line = ` {"agent": "coder", "conclave": "code", "command": "ls", "tool": "file_read", "dry_run": false}`
	f.asAdmin(200, "POST /ui/api/console/check"+line).holds(`"action":"allow"`, `"text":"ls"`)
	f.asAdmin(403, "POST /ui/api/console/exec"+line).holds("server.console_exec")
	f.asAdmin(404, `POST /ui/api/console/check {"agent": "codr", "conclave": "code", "command": "ls"}`).holds(`"coder"`)
	f.asAdmin(200, "GET /ui/api/audit").holds(`"records":[]`)

	f.reload(strings.Replace(testYAML, "server: {", "server: {console_exec: true, ", 1), adminKey)
	f.asAdmin(200, "POST /ui/api/agents/coder/lock")
	f.asAdmin(200, "POST /ui/api/console/exec"+line).holds("is locked")
	f.asAdmin(200, "GET /ui/api/audit?phase=refused").holds(`"agent":"coder","via":"console"`)
}

func BenchmarkOverviewOf10000Conclaves(b *testing.B) {
	f := newFixture(b)
	f.reload(manyConclaves(10_000), adminKey)
	for b.Loop() {
		f.asAdmin(200, "GET /ui/api/overview")
	}
}
