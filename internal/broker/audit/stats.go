package audit

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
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
	Start    time.Time      `json:"start"`
	Verdicts map[string]int `json:"verdicts"`
	P50      time.Duration  `json:"p50_ns"`
	P95      time.Duration  `json:"p95_ns"`
	Max      time.Duration  `json:"max_ns"`
}

// Traffic counts one agent's actions in one scope.
type Traffic struct {
	Agent   string `json:"agent"`
	Scope   string `json:"scope"`
	Actions int    `json:"actions"`
	Refused int    `json:"refused"`
}

// Stats sums up the period from since until just before until, in equal buckets.
func (r *Reader) Stats(ctx context.Context, since, until time.Time, buckets int) (*Stats, error) {
	if buckets < 1 || buckets > MaxBuckets || since.IsZero() || !since.Before(until) {
		return nil, fmt.Errorf("statistics need a period that starts before it ends, and 1 to %d buckets", MaxBuckets)
	}
	first, last, err := r.store.AuditBounds(ctx)
	if err != nil {
		return nil, err
	}
	t := newTally(since, until, buckets)
	err = r.eachGroup(ctx, &t.filter, first, last, func(g group) (bool, error) {
		for _, block := range g.plain {
			s, err := r.summarise(ctx, block)
			if err != nil {
				return false, err
			}
			t.add(newColumns(s.entries, s.labels.joined))
		}
		return true, r.store.AuditIndex(ctx, partColumns, g.indexed, func(_ int64, part []byte) error {
			c, err := readColumns(part)
			t.add(c)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return t.stats(), nil
}

// tally counts by number, as a map look-up by name for each record would take most of the time.
type tally struct {
	filter       Filter
	start, width int64 // of the buckets, in microseconds
	latencies    []histogram
	names        []string
	numbers      map[string]int
	verdicts     [][]int // by the number of the verdict, then by bucket
	traffic      map[uint64]*Traffic
	offsets      []int
}

func newTally(since, until time.Time, buckets int) *tally {
	t := &tally{
		filter:    Filter{Since: since, Until: until, Phases: []Phase{End, Refused}},
		latencies: make([]histogram, buckets),
		numbers:   map[string]int{},
		traffic:   map[uint64]*Traffic{},
	}
	start, last := t.filter.span()
	t.start, t.width = start, (last-start)/int64(buckets)+1
	return t
}

func (t *tally) number(name string) int {
	n, ok := t.numbers[name]
	if !ok {
		n = len(t.names)
		t.numbers[name], t.names, t.verdicts = n, append(t.names, name), append(t.verdicts, nil)
	}
	return n
}

func (t *tally) add(c columns) {
	numbers := make([]int, len(c.labels))
	for i, label := range c.labels {
		numbers[i] = t.number(label)
	}
	refused := slices.Index(c.labels, string(Refused))
	t.offsets = c.pick(t.offsets[:0], &t.filter)
	for _, offset := range t.offsets {
		e := c.entry(offset)
		bucket, verdict := (e.time()-t.start)/t.width, numbers[c.label(e, byVerdict)]
		if t.verdicts[verdict] == nil {
			t.verdicts[verdict] = make([]int, len(t.latencies))
		}
		t.verdicts[verdict][bucket]++
		traffic := t.between(numbers[c.label(e, byAgent)], numbers[c.label(e, byScope)])
		traffic.Actions++
		if c.label(e, byPhase) == refused {
			traffic.Refused++
		} else {
			t.latencies[bucket].add(e.micros())
		}
	}
}

func (t *tally) between(agent, scope int) *Traffic {
	pair := uint64(agent)<<32 | uint64(scope)
	traffic := t.traffic[pair]
	if traffic == nil {
		traffic = &Traffic{Agent: t.names[agent], Scope: t.names[scope]}
		t.traffic[pair] = traffic
	}
	return traffic
}

func (t *tally) stats() *Stats {
	s := &Stats{Traffic: make([]Traffic, 0, len(t.traffic))}
	for i := range t.latencies {
		h := &t.latencies[i]
		s.Buckets = append(s.Buckets, Bucket{
			Start: time.UnixMicro(t.start + int64(i)*t.width).UTC(), Verdicts: map[string]int{},
			P50: h.percentile(50), P95: h.percentile(95), Max: time.Duration(h.max) * time.Microsecond,
		})
	}
	for verdict, counts := range t.verdicts {
		for bucket, count := range counts {
			if count > 0 {
				s.Buckets[bucket].Verdicts[t.names[verdict]] = count
			}
		}
	}
	for _, traffic := range t.traffic {
		s.Traffic = append(s.Traffic, *traffic)
	}
	slices.SortFunc(s.Traffic, func(a, b Traffic) int {
		if a.Actions != b.Actions {
			return b.Actions - a.Actions
		}
		return cmp.Or(cmp.Compare(a.Agent, b.Agent), cmp.Compare(a.Scope, b.Scope))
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
		if seen += int(n); seen*100 >= h.count*p {
			middle := math.Float32frombits(uint32(bin+firstBin)<<binShift | 1<<(binShift-1))
			return min(time.Duration(middle), time.Duration(h.max)) * time.Microsecond
		}
	}
	return 0
}
