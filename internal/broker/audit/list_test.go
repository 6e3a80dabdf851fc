package audit

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"wardgate/internal/broker/store"
	"wardgate/internal/broker/store/storetest"
)

// someFilter draws filters whose parts come from the records, so that they tend to match a few.
func someFilter(t *rapid.T, records []Record) (f Filter) {
	pick := func() *Record { return &records[rapid.IntRange(0, len(records)-1).Draw(t, "record")] }
	for _, set := range []func(){
		func() { f.Agent = pick().Agent },
		func() { f.Scope = pick().Scope },
		func() { f.Tool = pick().Tool },
		func() { f.Verdict = pick().Verdict },
		func() { f.Method = pick().Method },
		func() { f.Phases = []Phase{pick().Phase, Refused} },
		func() { f.Since = pick().Time.Add(time.Duration(rapid.IntRange(-1, 1).Draw(t, "nudge"))) },
		func() { f.Until = pick().Time.Add(time.Duration(rapid.IntRange(-1, 1).Draw(t, "nudge"))) },
		func() { f.Before = pick().Seq },
		func() { f.After = pick().Seq },
		func() { f.AgentPart = strings.ToUpper(pick().Agent[1:]) },
		func() { f.Outcomes = []Outcome{pick().Outcome()} },
		func() { f.Parents = []string{pick().Parent} },
		func() { f.Current = []Phase{Start} },
		func() { f.Words = strings.Fields(strings.ToUpper(pick().Action())) },
		func() { f.Words = []string{pick().ID, pick().Agent} },
		func() { f.Text = rapid.SampledFrom([]string{pick().ID, "needle", "absent", "GRÖ"}).Draw(t, "text") },
		func() {
			text := []rune(pick().Action())
			from := rapid.IntRange(0, len(text)-1).Draw(t, "from")
			f.Text = strings.ToUpper(string(text[from:rapid.IntRange(from+1, len(text)).Draw(t, "to")]))
		},
	} {
		if rapid.IntRange(0, 4).Draw(t, "set") == 4 {
			set()
		}
	}
	f.Limit = rapid.IntRange(1, 300).Draw(t, "limit")
	return f
}

func TestListAgreesWithReadingEveryRecord(t *testing.T) {
	storetest.Each(t, func(t *testing.T, o store.Options) {
		b := newBroker(t, o)
		records := traffic(1, 6*blockSize+20)
		records[10].Line = strings.Repeat("x", maxSummaryText) + "needle"
		records[11].Line = strings.Repeat("y", maxSummaryText)
		ended := map[string]bool{}
		for i := range records {
			if i%7 == 0 {
				records[i].Parent = records[i/2].ID
			}
			if records[i].Phase == End && i%50 == 1 {
				records[i].Phase = Refused // which leaves its start as it stands
			}
			ended[records[i].ID] = ended[records[i].ID] || records[i].Phase == End
		}
		b.fill(records)
		b.tamper("DELETE FROM audit_summaries WHERE block = 3")
		rapid.Check(t, func(t *rapid.T) {
			f := someFilter(t, records)
			var got, want []int64
			for _, r := range slices.Backward(records) {
				movedOn := f.Current != nil && r.Phase == Start && ended[r.ID]
				if len(want) < f.Limit && f.Match(&r) && !movedOn {
					want = append(want, r.Seq)
				}
			}
			found, err := b.List(t.Context(), f)
			for _, r := range found {
				got = append(got, r.Seq)
			}
			if err != nil || !slices.Equal(got, want) {
				t.Fatalf("%+v:\ngot  %v, %v\nwant %v", f, got, err, want)
			}
		})
		for text, want := range map[string]int{"NEEDLE": 1, records[len(records)-3].ID: 2, "%": 0} {
			if found, err := b.List(t.Context(), Filter{Text: text}); err != nil || len(found) != want {
				t.Errorf("%q: found %d, %v; want %d", text, len(found), err, want)
			}
		}
	})
}

func TestFilterMatch(t *testing.T) {
	at := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	r := command(End, "a")
	r.Seq, r.Time, r.Method = 5, at, "GET"
	all := Filter{
		ID: "a", Agent: "coder", Scope: "conclave:code", Tool: r.Tool, Verdict: "allow", Method: "GET",
		Phases: []Phase{Start, End}, Since: at, Until: at.Add(1), Text: "T SMALL", Before: 6,
	}
	if !all.Match(&r) {
		t.Error("a filter that fits in every field does not match")
	}
	for _, f := range []Filter{
		{ID: "b"}, {Agent: "code"}, {Scope: "code"}, {Tool: "x"}, {Verdict: "deny"}, {Method: "PUT"},
		{Phases: []Phase{Start}}, {Since: at.Add(1)}, {Until: at}, {Text: "large"}, {Before: 5},
	} {
		if f.Match(&r) {
			t.Errorf("%+v matches", f)
		}
	}
}

func TestStatsAgreeWithReadingEveryRecord(t *testing.T) {
	storetest.Each(t, func(t *testing.T, o store.Options) {
		b := newBroker(t, o)
		records := traffic(2, 3*blockSize+500)
		b.fill(records)
		const width = 1000 // records, a second apart
		stats, err := b.Stats(t.Context(), records[300].Time, records[300+3*width].Time, 3)
		check(t, err)
		traffic := map[[2]string][2]int{}
		for i, bucket := range stats.Buckets {
			verdicts, took := map[string]int{}, []time.Duration{}
			for _, r := range records[300+i*width:][:width] {
				counts := traffic[[2]string{r.Agent, string(r.Scope)}]
				switch r.Phase {
				case End:
					took = append(took, r.Duration)
				case Refused:
					counts[1]++
				default:
					continue
				}
				counts[0]++
				verdicts[r.Verdict]++
				traffic[[2]string{r.Agent, string(r.Scope)}] = counts
			}
			slices.Sort(took)
			near := func(got time.Duration, percent int) bool {
				want := took[(len(took)*percent+99)/100-1]
				return (got - want).Abs() <= want*7/100
			}
			if !bucket.Start.Equal(records[300+i*width].Time) || !maps.Equal(bucket.Verdicts, verdicts) ||
				bucket.Max != took[len(took)-1] || !near(bucket.P50, 50) || !near(bucket.P95, 95) {
				t.Errorf("bucket %d is %+v; want %v and a median of %v", i, bucket, verdicts, took[len(took)/2])
			}
		}
		got := map[[2]string][2]int{}
		for _, edge := range stats.Traffic {
			got[[2]string{edge.Agent, edge.Scope}] = [2]int{edge.Actions, edge.Refused}
		}
		if len(got) == 0 || !maps.Equal(got, traffic) {
			t.Errorf("traffic is %v, want %v", got, traffic)
		}
	})
}
