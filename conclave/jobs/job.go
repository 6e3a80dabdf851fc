package jobs

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/wire"
)

// The limits on jobs, at one daemon.
const (
	MaxJobs      = 1024 // that run
	MaxAgentJobs = 256

	// MaxJobSpool is how much is kept of the end of each output of a job. Past the two totals,
	// the largest spools lose their oldest output.
	MaxJobSpool       = 16 << 20
	MaxAgentJobSpools = 64 << 20
	MaxJobSpools      = 256 << 20

	// A job that has ended can be read for KeepEnded, while it is among its agent's last MaxEnded.
	KeepEnded = time.Hour
	MaxEnded  = 64
)

// codeKilled is the exit code of a job that was killed, as a shell would give it.
const codeKilled = 128 + int(syscall.SIGKILL)

// endOfFile is what Ctrl-D types.
const endOfFile = "\x04"

// Spec describes a job that starts.
type Spec struct {
	wire.Job
	Kill  func(error) // makes its owner call [Job.End] soon
	Ports func() []int
	Input *os.File // its terminal or the pipe to its stdin, if it takes input; the owner closes it
}

// Job is a line that runs without a caller, or what a line has left running.
type Job struct {
	table *Table
	owner *agent
	tty   bool
	input *os.File
	done  chan struct{} // closed at its end

	// These are guarded by the Table's lock.
	report  wire.Job
	kill    func(error)
	ports   func() []int
	expires time.Time

	outputs [2]spool
	typing  chan struct{} // holds a token while input is written

	mu      sync.Mutex
	changed event // the output has grown, or a reader has moved
	readers map[*reader]bool
}

// Start enters a job, unless a limit refuses it. Its owner must then call [Job.End].
func (t *Table) Start(spec Spec) (*Job, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	owner := t.agent(spec.Agent)
	switch {
	case t.stopping.Err() != nil:
		return nil, api.Refused.Errorf("the daemon is stopping, and starts no job")
	case owner.running >= MaxAgentJobs:
		return nil, api.Refused.Errorf("you have %d jobs running, which is the limit for an agent; "+
			"end one with wardgate-cli job kill ID", MaxAgentJobs)
	case t.running >= MaxJobs:
		return nil, api.Refused.Errorf("the conclave has %d jobs running, which is its limit; try again later", MaxJobs)
	case t.jobs[spec.ID] != nil:
		return nil, api.Usage.Errorf("the id %s is taken; use a new one", spec.ID)
	}
	j := &Job{
		table:  t,
		owner:  owner,
		tty:    spec.TTY,
		input:  spec.Input,
		done:   make(chan struct{}),
		report: spec.Job,
		kill:   spec.Kill,
		ports:  spec.Ports,
		typing: make(chan struct{}, 1),
	}
	j.report.State, j.report.Line = api.JobRunning, wire.Brief(spec.Line)
	j.report.Ports = []int{}
	for i := range j.outputs {
		j.outputs[i] = spool{pool: &t.chunks, keep: MaxJobSpool, accounts: []*atomic.Int64{&t.jobBytes, &owner.bytes}}
	}
	t.jobs[spec.ID] = j
	t.running++
	owner.running++
	t.publish(j.report)
	return j, nil
}

// Job returns the agent's job of that id, or nil.
func (t *Table) Job(agent, id string) *Job {
	t.mu.Lock()
	defer t.mu.Unlock()
	if j := t.jobs[id]; j != nil && j.report.Agent == agent {
		return j
	}
	return nil
}

// List describes the agent's jobs, oldest first, with their ports. Without an agent it gives all.
func (t *Table) List(agent string) []wire.Job {
	var reports []wire.Job
	for _, j := range t.pick(func(j *Job) bool { return agent == "" || j.report.Agent == agent }) {
		t.mu.Lock()
		report, ports := j.report, j.ports
		t.mu.Unlock()
		if ports != nil {
			report.Ports = append(report.Ports, ports()...)
		}
		reports = append(reports, report)
	}
	slices.SortFunc(reports, func(a, b wire.Job) int { return a.StartedAt.Compare(b.StartedAt) })
	return reports
}

func (t *Table) pick(wanted func(*Job) bool) (jobs []*Job) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, j := range t.jobs {
		if wanted(j) {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// KillAll kills every job, and returns once they have ended.
func (t *Table) KillAll(why error) {
	running := t.pick(func(j *Job) bool { return j.report.Running() })
	for _, j := range running {
		j.Kill(why)
	}
	for _, j := range running {
		<-j.done
	}
}

// Report describes the job, without its ports.
func (j *Job) Report() wire.Job {
	j.table.mu.Lock()
	defer j.table.mu.Unlock()
	return j.report
}

// Done is closed once the job has ended.
func (j *Job) Done() <-chan struct{} { return j.done }

// Kill ends the job, unless it has ended.
func (j *Job) Kill(why error) {
	j.table.mu.Lock()
	kill := j.kill
	j.table.mu.Unlock()
	if kill != nil {
		kill(why)
	}
}

// Killed is the reason for which a job was killed. It is no failure of the system, so the job's code is a shell's.
type Killed string

func (k Killed) Error() string { return string(k) }

// End notes how the job ended, after its last Send. If it was [Killed], that is why.
func (j *Job) End(exit wire.Exit, why error) {
	t := j.table
	t.mu.Lock()
	defer t.mu.Unlock()
	if killed, ok := errors.AsType[Killed](why); ok {
		exit = wire.Exit{Code: codeKilled, Message: string(killed), Touched: exit.Touched}
	}
	setEnd(&j.report, exit, time.Since(j.report.StartedAt), &j.outputs[stdout], &j.outputs[stderr])
	if why != nil {
		j.report.State = api.JobKilled
	}
	j.kill, j.ports = nil, nil
	j.expires = time.Now().Add(KeepEnded)
	t.running--
	j.owner.running--
	j.owner.ended = append(j.owner.ended, j)
	t.expireJobs(j.owner, time.Now())
	t.publish(j.report)
	close(j.done)
}

func setEnd(report *wire.Job, exit wire.Exit, took time.Duration, outputs ...*spool) {
	report.State, report.ExitCode = api.JobExited, &exit.Code
	report.Cause, report.Message = exit.Cause, wire.Brief(exit.Message)
	report.Duration, report.Touched = took, wire.BriefChanged(exit.Touched)
	for _, output := range outputs {
		_, end := output.bounds()
		report.OutputBytes += end
	}
}

func (t *Table) expireJobs(a *agent, now time.Time) {
	for len(a.ended) > MaxEnded || len(a.ended) > 0 && now.After(a.ended[0].expires) {
		j := a.ended[0]
		a.ended = slices.Delete(a.ended, 0, 1)
		delete(t.jobs, j.report.ID)
		j.outputs[stdout].close()
		j.outputs[stderr].close()
	}
}

// Send adds to the job's output. It waits only for a reader that keeps reading.
func (j *Job) Send(kind wire.Kind, p []byte) error {
	i := indexOf(kind)
	j.awaitReaders(i)
	if j.outputs[i].write(p) {
		j.table.makeRoomForJobs(j.owner)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.changed.fire()
	return nil
}

// makeRoomForJobs keeps the spools of an agent, and then those of all, within their limit.
func (t *Table) makeRoomForJobs(grown *agent) {
	for grown.bytes.Load() > MaxAgentJobSpools && t.shrinkLargest(func(j *Job) bool { return j.owner == grown }) {
	}
	for t.jobBytes.Load() > MaxJobSpools && t.shrinkLargest(func(*Job) bool { return true }) {
	}
}

func (t *Table) shrinkLargest(among func(*Job) bool) bool {
	var spools []*spool
	for _, j := range t.pick(among) {
		spools = append(spools, &j.outputs[stdout], &j.outputs[stderr])
	}
	size := func(s *spool) int64 {
		start, end := s.bounds()
		return end - start
	}
	if len(spools) == 0 {
		return false
	}
	largest := slices.MaxFunc(spools, func(a, b *spool) int { return cmp.Compare(size(a), size(b)) })
	return largest.dropOldest(math.MaxInt64)
}

// Type copies input to the job, until ctx ends at the latest. With eof it then ends the job's input.
func (j *Job) Type(ctx context.Context, input io.Reader, eof bool) error {
	if j.input == nil {
		return api.Refused.Errorf("refused: a job takes input only if it was started with --tty or -i")
	}
	select {
	case j.typing <- struct{}{}:
		defer func() { <-j.typing }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	_ = j.input.SetWriteDeadline(time.Time{}) // on a closed file, the write says so
	defer context.AfterFunc(ctx, func() { _ = j.input.SetWriteDeadline(time.Now()) })()
	var err error
	if input != nil {
		_, err = io.Copy(api.WriterFunc(j.input.Write), input)
	}
	switch {
	case err != nil || !eof:
	case j.tty:
		_, err = io.WriteString(j.input, endOfFile)
	default:
		j.input.Close()
	}
	if _, write := errors.AsType[*os.PathError](err); write && ctx.Err() == nil {
		return api.Usage.Errorf("the job has ended, or its input has")
	}
	return cmp.Or(context.Cause(ctx), err)
}
