// Package jobs holds what outlives a stream from a broker: a [Line] whose link is lost, a [Job], and a session.
// A daemon has one [Table] of them, which bounds their number, their age and their spooled output.
//
// It starts no process and checks no rights: it is given the function that kills. All of it is in memory,
// and ends with the daemon.
package jobs

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"wardgate/internal/wire"
)

const (
	// sweepEvery is how often a Table drops what has grown too old.
	sweepEvery = 5 * time.Second
	// maxUnsettled is how many ends are kept for a broker to record. It settles any other as unknown.
	maxUnsettled = 4096
)

// The two outputs, as indexes.
const (
	stdout = iota
	stderr
)

var outputKinds = [2]wire.Kind{wire.KindStdout, wire.KindStderr}

func indexOf(kind wire.Kind) int { return slices.Index(outputKinds[:], kind) }

// Table is a daemon's lines, jobs and sessions.
type Table struct {
	stopping context.Context // ends when the daemon stops, after which no broker can attach
	memory   *wire.Memory
	chunks   chunkPool

	lineBytes, jobBytes atomic.Int64
	lineAccounts        []*atomic.Int64

	mu        sync.Mutex
	lines     map[string]*Line
	heard     []*Line // lines whose exit has been sent, oldest first
	jobs      map[string]*Job
	agents    map[string]*agent
	running   int                 // jobs
	unsettled map[string]wire.Job // ends that no broker has recorded
	feeds     map[*Feed]bool
}

// NewTable returns an empty Table. The end of ctx ends every line that has no caller.
func NewTable(ctx context.Context, memory *wire.Memory) *Table {
	t := &Table{
		stopping:  ctx,
		memory:    memory,
		lines:     map[string]*Line{},
		jobs:      map[string]*Job{},
		agents:    map[string]*agent{},
		unsettled: map[string]wire.Job{},
		feeds:     map[*Feed]bool{},
	}
	t.lineAccounts = []*atomic.Int64{&t.lineBytes}
	go t.sweepUntil(ctx)
	return t
}

func (t *Table) sweepUntil(ctx context.Context) {
	ticker := time.NewTicker(sweepEvery)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			t.sweep(now)
		case <-ctx.Done():
			return
		}
	}
}

func (t *Table) sweep(now time.Time) {
	t.mu.Lock()
	for len(t.heard) > 0 && now.After(t.heard[0].expires) {
		t.evictHeard()
	}
	for name, a := range t.agents {
		t.expireJobs(a, now)
		a.expireSessions(now)
		if a.running == 0 && len(a.ended) == 0 && len(a.sessions) == 0 {
			delete(t.agents, name)
		}
	}
	t.mu.Unlock()
	t.chunks.trim()
}

// agent is what one agent has in a Table, under its lock.
type agent struct {
	running  int
	ended    []*Job // oldest first
	bytes    atomic.Int64
	sessions map[string]*session
}

func (t *Table) agent(name string) *agent {
	if t.agents[name] == nil {
		t.agents[name] = &agent{sessions: map[string]*session{}}
	}
	return t.agents[name]
}

// Find tells of the agent's job or line of that id.
func (t *Table) Find(agent, id string) (wire.Job, bool) {
	if job := t.Job(agent, id); job != nil {
		return job.Report(), true
	}
	if line := t.Line(agent, id); line != nil {
		return line.report(), true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	report, ok := t.unsettled[id]
	return report, ok && report.Agent == agent
}

// publish tells every link of a job or a line. The caller holds the lock.
func (t *Table) publish(report wire.Job) {
	if !report.Running() && len(t.unsettled) < maxUnsettled {
		t.unsettled[report.ID] = report
	}
	for feed := range t.feeds {
		feed.pending[report.ID] = report
		select {
		case feed.wake <- struct{}{}:
		default:
		}
	}
}

// Settled notes that a broker has recorded an end.
func (t *Table) Settled(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.unsettled, id)
}

// Feed tells one link of the jobs that start and end.
type Feed struct {
	table   *Table
	conn    *wire.Conn
	wake    chan struct{}
	sending sync.Mutex          // keeps the reports in order
	pending map[string]wire.Job // guarded by the Table's lock
}

// Feed tells conn of the running jobs and the unsettled ends, and then of each change until ended is closed.
func (t *Table) Feed(conn *wire.Conn, ended <-chan struct{}) *Feed {
	t.mu.Lock()
	f := &Feed{table: t, conn: conn, wake: make(chan struct{}, 1), pending: maps.Clone(t.unsettled)}
	for id, job := range t.jobs {
		if job.report.Running() {
			f.pending[id] = job.report
		}
	}
	t.feeds[f] = true
	t.mu.Unlock()
	go f.run(ended)
	return f
}

func (f *Feed) run(ended <-chan struct{}) {
	for {
		f.Flush()
		select {
		case <-f.wake:
		case <-ended:
			f.table.mu.Lock()
			defer f.table.mu.Unlock()
			delete(f.table.feeds, f)
			return
		}
	}
}

// Flush returns once all changes so far have been sent.
func (f *Feed) Flush() {
	f.sending.Lock()
	defer f.sending.Unlock()
	f.table.mu.Lock()
	reports := slices.Collect(maps.Values(f.pending))
	clear(f.pending)
	f.table.mu.Unlock()
	for _, report := range reports {
		_ = f.conn.Report(&report) // a failure ends the link, and the next one is told again
	}
}

// event wakes all who wait for a change. Its user guards it with a lock.
type event struct{ c chan struct{} }

// next returns a channel that the next fire closes.
func (e *event) next() <-chan struct{} {
	if e.c == nil {
		e.c = make(chan struct{})
	}
	return e.c
}

func (e *event) fire() {
	if e.c != nil {
		close(e.c)
		e.c = nil
	}
}
