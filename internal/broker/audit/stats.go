package audit

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// MaxBuckets is the most that Stats divides a period into.
const MaxBuckets = 1000

// Stats sums up the actions that ended or were refused in a period.
type Stats struct {
	Buckets []Bucket  `json:"buckets"`
	Traffic []Traffic `json:"traffic"` // busiest first
}

// Bucket is one slice of the period. Its latencies are of the actions that ran. The
// percentiles are within 7%, and every latency is capped at 71 minutes.
type Bucket struct {
	Start    time.Time       `json:"start"`
	Verdicts map[string]int  `json:"verdicts"`
	Outcomes map[Outcome]int `json:"outcomes"`
	P50      time.Duration   `json:"p50_ns"`
	P95      time.Duration   `json:"p95_ns"`
	Max      time.Duration   `json:"max_ns"`
}

// Traffic counts one agent's actions in one scope.
type Traffic struct {
	Agent   string `json:"agent"`
	Scope   string `json:"scope"`
	Actions int    `json:"actions"`
	Refused int    `json:"refused"` // those whose outcome is Denied
}

// Stats sums up the period from since until just before until, in equal buckets.
func (r *Reader) Stats(ctx context.Context, since, until time.Time, buckets int) (*Stats, error) {
	if buckets < 1 || buckets > MaxBuckets || since.IsZero() || !since.Before(until) {
		return nil, fmt.Errorf("statistics need a period that starts before it ends, and 1 to %d buckets", MaxBuckets)
	}
	filter := &Filter{Since: since, Until: until, Phases: []Phase{End, Refused}}
	t := newTally(filter, buckets)
	if err := r.everyEntry(ctx, filter, t.add); err != nil {
		return nil, err
	}
	return t.stats(), nil
}

// Agents names the agents that have asked for anything since then.
func (r *Reader) Agents(ctx context.Context, since time.Time) (map[string]bool, error) {
	agents := map[string]bool{}
	err := r.everyEntry(ctx, &Filter{Since: since, Phases: []Phase{Waiting, Refused, Start}}, func(_ int64, e entry) {
		if agent := e.labels[byAgent]; !agents[agent] {
			agents[strings.Clone(agent)] = true // see tally.add
		}
	})
	return agents, err
}

// everyEntry visits the entries of the records that pass a filter without text, oldest first.
func (r *Reader) everyEntry(ctx context.Context, filter *Filter, visit func(int64, entry)) error {
	first, last, err := r.store.AuditBounds(ctx)
	if err != nil {
		return err
	}
	for block := blockOf(first); first <= last && block <= blockOf(last); block++ {
		summarised, err := r.eachEntry(ctx, block, bounds{first, last}, filter, visit)
		if err != nil {
			return err
		}
		if summarised {
			continue
		}
		from, to := blockBounds(block)
		for record, err := range r.records(ctx, from, to) {
			if err != nil {
				return err
			}
			if filter.Match(record) {
				visit(record.Seq, record.entry())
			}
		}
	}
	return nil
}

// tally is one Stats under way.
type tally struct {
	start, width int64 // of the buckets, in microseconds
	buckets      []Bucket
	latencies    []histogram
	traffic      map[[2]string]*Traffic // by agent and scope
}

func newTally(filter *Filter, buckets int) *tally {
	start, last := filter.span()
	t := &tally{
		start:     start,
		width:     (last-start)/int64(buckets) + 1,
		latencies: make([]histogram, buckets),
		traffic:   map[[2]string]*Traffic{},
	}
	for i := range int64(buckets) {
		t.buckets = append(t.buckets, Bucket{
			Start:    time.UnixMicro(start + i*t.width).UTC(),
			Verdicts: map[string]int{},
			Outcomes: map[Outcome]int{},
		})
	}
	return t
}

func (t *tally) add(_ int64, e entry) {
	bucket := (e.time - t.start) / t.width
	t.buckets[bucket].Verdicts[e.labels[byVerdict]]++
	outcome := Outcome(e.labels[byOutcome])
	t.buckets[bucket].Outcomes[outcome]++
	traffic := t.traffic[[2]string{e.labels[byAgent], e.labels[byScope]}]
	if traffic == nil {
		// The labels are parts of a whole block's summary, which must not stay in memory.
		traffic = &Traffic{Agent: strings.Clone(e.labels[byAgent]), Scope: strings.Clone(e.labels[byScope])}
		t.traffic[[2]string{traffic.Agent, traffic.Scope}] = traffic
	}
	traffic.Actions++
	if outcome == Denied {
		traffic.Refused++
	}
	if Phase(e.labels[byPhase]) == End {
		t.latencies[bucket].add(uint32(min(max(e.duration, 0), math.MaxUint32)))
	}
}

func (t *tally) stats() *Stats {
	s := &Stats{Buckets: t.buckets, Traffic: make([]Traffic, 0, len(t.traffic))}
	for i := range t.latencies {
		h := &t.latencies[i]
		s.Buckets[i].P50 = h.percentile(50)
		s.Buckets[i].P95 = h.percentile(95)
		s.Buckets[i].Max = time.Duration(h.max) * time.Microsecond
	}
	for _, traffic := range t.traffic {
		s.Traffic = append(s.Traffic, *traffic)
	}
	slices.SortFunc(s.Traffic, func(a, b Traffic) int {
		return cmp.Or(b.Actions-a.Actions, cmp.Compare(a.Agent, b.Agent), cmp.Compare(a.Scope, b.Scope))
	})
	return s
}

// histogram has eight bins for each doubling: the exponent and first three bits of a float32.
type histogram struct {
	bins  [33 * 8]int32
	count int
	max   uint32
}

const (
	binShift = 20
	firstBin = 127 << 3 // of 1.0
)

func (h *histogram) add(micros uint32) {
	h.bins[math.Float32bits(float32(max(micros, 1)))>>binShift-firstBin]++
	h.count++
	h.max = max(h.max, micros)
}

func (h *histogram) percentile(p int) time.Duration {
	seen := 0
	for bin, n := range h.bins {
		seen += int(n)
		if seen*100 >= h.count*p {
			middle := math.Float32frombits(uint32(bin+firstBin)<<binShift | 1<<(binShift-1))
			return min(time.Duration(middle), time.Duration(h.max)) * time.Microsecond
		}
	}
	return 0
}
