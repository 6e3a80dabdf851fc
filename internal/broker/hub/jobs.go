package hub

import (
	"fmt"
	"slices"
	"time"

	"wardgate/internal/wire"
)

const (
	// maxLinkJobs is how many running jobs one daemon may report: twice what it may have.
	maxLinkJobs = 2048
	// maxEndedJobs is how many ends may wait for their record. A daemon repeats any other on its next link.
	maxEndedJobs = 16384
)

// Job is a daemon's report of a job, or of a line that ended without a caller.
type Job struct {
	wire.Job
	Conclave, Daemon string
	Heard            time.Time // when the report came
}

type jobKey struct{ conclave, id string }

// noteJob takes a report from a daemon that has said hello.
func (h *Hub) noteJob(l *link, report wire.Job) error {
	defer h.opts.OnJob()
	h.mu.Lock()
	defer h.mu.Unlock()
	if l.hello == nil || len(l.jobs) > maxLinkJobs {
		return fmt.Errorf("%w: a report of a job before Hello, or of too many", wire.ErrProtocol)
	}
	if l.jobs == nil {
		l.jobs, l.jobsOf = map[string]Job{}, map[string]int{}
	}
	if known, ok := l.jobs[report.ID]; ok {
		delete(l.jobs, report.ID)
		l.jobsOf[known.Agent]--
		if l.jobsOf[known.Agent] == 0 {
			delete(l.jobsOf, known.Agent)
		}
	}
	job := Job{Job: report, Conclave: l.name, Daemon: l.hello.ID, Heard: time.Now()}
	if report.Running() {
		l.jobs[report.ID] = job
		l.jobsOf[report.Agent]++
	} else if len(h.endedJobs) < maxEndedJobs {
		h.endedJobs[jobKey{l.name, report.ID}] = job
	}
	return nil
}

// Jobs returns the jobs that run on the connected daemons, and the ends that have not been [Hub.Settled].
func (h *Hub) Jobs() (jobs []Job) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, job := range h.endedJobs {
		jobs = append(jobs, job)
	}
	for _, links := range h.links {
		for _, l := range links {
			for _, job := range l.jobs {
				jobs = append(jobs, job)
			}
		}
	}
	return jobs
}

// RunningJob returns the job of that id, if it runs on a connected daemon of that name.
func (h *Hub) RunningJob(name, id string) (Job, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, l := range h.links[name] {
		if job, ok := l.jobs[id]; ok {
			return job, true
		}
	}
	return Job{}, false
}

// Settled forgets a job's end, and tells its daemon that it is on record.
func (h *Hub) Settled(job Job) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.endedJobs, jobKey{job.Conclave, job.ID})
	links := h.links[job.Conclave]
	if i := slices.IndexFunc(links, func(l *link) bool { return l.hello != nil && l.hello.ID == job.Daemon }); i >= 0 {
		go links[i].conn.Settled(job.ID) //nolint:errcheck // a daemon that is not told reports the end again
	}
}
