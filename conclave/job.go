package conclave

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"wardgate/conclave/jobs"
	"wardgate/conclave/runner"
	"wardgate/conclave/sandbox"
	"wardgate/internal/api"
	"wardgate/internal/wire"
)

// maxJobAge is how long a job may run, unless the config sets a timeout.
const maxJobAge = 24 * time.Hour

// afterlife is the part of an action that can outlive its caller.
type afterlife struct {
	rest       *runner.Rest // what the line left running; only the action's goroutine uses it
	exited     bool         // the line ended its session's shell
	sessionDir string       // for wire.Exit.Dir

	// delivering is read-held while output is written, and held while the action's output or job changes.
	delivering sync.RWMutex
	job        *jobs.Job // once the line, or its rest, has become one
	over       bool      // the line has ended, and can no longer become a job

	leasing sync.Mutex
	leases  []*sandbox.Worker
}

// prepareLifetime gives a line its session, and the right to leave things running. It starts a background job.
func (a *action) prepareLifetime(job *runner.Job, std stdio) error {
	if a.start.Jobs {
		job.Detach, job.Tasks = true, a.tasksOf(a.start.Agent)
		job.OnWorker = a.noteLease
	}
	job.Terminal, job.Stdin = a.start.Args.TTY, cmp.Or(std.jobStdin, job.Stdin)
	if err := a.joinSession(job); err != nil {
		return err
	}
	if !a.start.Background {
		return nil
	}
	spec := a.jobSpec(a.start.ID)
	spec.TTY, spec.Input = a.start.Args.TTY, std.keyboard
	return a.becomeJob(spec, wire.Exit{})
}

func (d *daemon) tasksOf(agent string) *runner.Tasks {
	tasks, ok := d.tasks.Load(agent)
	if !ok {
		tasks, _ = d.tasks.LoadOrStore(agent, new(runner.Tasks))
	}
	return tasks.(*runner.Tasks)
}

func (a *action) joinSession(job *runner.Job) error {
	name := a.start.Args.Session
	if name == "" && a.start.Args.DirSession != "" {
		job.Session = &runner.State{} // so that the outcome tells the directory
	}
	if name == "" {
		return nil
	}
	job.Session = cmp.Or(a.table.Session(a.start.Agent, name), &runner.State{})
	if a.start.Context.Dir != "" {
		return nil
	}
	job.Context.Dir = ""
	if expect := a.start.Expect; expect != "" && expect != cmp.Or(job.Session.Dir(), wire.NewSession) {
		return refused("refused: session %s has changed its directory since the line was approved; send it again", name)
	}
	return nil
}

// keepOutcome takes over what outlives a line.
func (a *action) keepOutcome(outcome runner.Outcome) error {
	a.rest, a.exited = outcome.Rest, outcome.Exited
	if a.start.Args.Session == "" || outcome.State == nil || a.start.Background {
		return nil
	}
	return a.table.SaveSession(a.start.Agent, a.start.Args.Session, outcome.State, "")
}

func (a *action) jobSpec(id string) jobs.Spec {
	return jobs.Spec{
		Job: wire.Job{
			Job:     api.Job{ID: id, Line: a.start.Plan.Line, StartedAt: time.Now()},
			Agent:   a.start.Agent,
			Holder:  a.start.Holder,
			Network: a.start.Decision.Network,
		},
		Kill:  a.kill,
		Ports: a.ports,
	}
}

// becomeJob gives the caller its exit, and the output from now on to a new job. It does nothing if the action
// has a job, or if its line is over and spec is not for the rest.
func (a *action) becomeJob(spec jobs.Spec, exit wire.Exit) error {
	a.delivering.Lock()
	defer a.delivering.Unlock()
	if a.job != nil || a.over && spec.Parent == "" {
		return nil
	}
	job, err := a.table.Start(spec)
	if err != nil {
		return err
	}
	a.job = job
	a.releaseSlot()
	a.feed.Flush() // so that the broker knows of the job before the caller does
	exit.Job = new(job.Report())
	a.exitLine(a.output.end(exit))
	a.output = newOutput(job, a.output.limit)
	a.output.onLimit = func() {
		a.kill(jobs.Killed(fmt.Sprintf("killed, since its output passed max_output_bytes (%d)", a.output.limit)))
	}
	return nil
}

// mayWaitAsJob reports whether the action needs no caller in order to wait for an approver.
func (a *action) mayWaitAsJob() bool { return a.start.Jobs && !a.line.NeedsCaller() }

// waitAsJob lets a line whose caller does not wait for approvers go on as a job.
func (a *action) waitAsJob(w *api.Waiting) {
	exit := wire.Failed(api.Pending, fmt.Sprintf("waiting for approval %s, which expires at %s: %s. "+
		"The line goes on as job %s; to learn how it ends: wardgate-cli job wait %[4]s",
		w.ID, w.ExpiresAt.Format(time.RFC3339), w.Reason, a.start.ID))
	exit.Waiting = w
	if err := a.becomeJob(a.jobSpec(a.start.ID), exit); err != nil {
		a.kill(refused("the line would have waited for approval as a job, and was ended: %v", err))
	}
}

// endLine notes that the line is over, and reports whether it has become a job before.
func (a *action) endLine() (isJob bool) {
	a.delivering.Lock()
	defer a.delivering.Unlock()
	a.over = true
	return a.job != nil
}

// runRest makes a job of what the line has left running, unless the line is one, and waits for its end.
// The line's own exit goes to its caller at once. It returns the exit of whichever is still to be ended.
func (a *action) runRest(ctx context.Context, exit wire.Exit, outputs *outputs) (wire.Exit, error) {
	if !a.endLine() {
		spec := a.jobSpec(api.NewID())
		spec.Parent = a.start.ID
		outputs.pause()
		err := a.becomeJob(spec, a.complete(exit))
		outputs.resume()
		if err != nil {
			a.rest.Kill()
			_, _ = a.rest.Wait() // it was killed
			return exit, refused("the line ran, with exit code %d, and what it left running was ended: %v", exit.Code, err)
		}
		a.timeout = a.jobAge
		a.clock.restart(a.timeout)
		exit = wire.Exit{}
	}
	code, err := a.rest.Wait()
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	exit.Code = cmp.Or(exit.Code, code)
	return exit, err
}

// endJob ends the action's job. failure is the error that exit stands for, if any.
func (a *action) endJob(exit wire.Exit, failure error) {
	_, killed := errors.AsType[jobs.Killed](failure)
	if !killed && exit.Cause != api.TimedOut {
		failure = nil
	}
	a.explain(exit.Code)
	exit.Message = a.secretValues().Mask(exit.Message)
	if exit.Message != "" && !killed {
		_ = a.job.Send(wire.KindStderr, []byte("wardgate-cli: "+exit.Message+"\n")) // a job takes all
	}
	if a.job.Report().Parent == "" { // otherwise the line has told its caller
		a.addTo(&exit)
		for _, notice := range exit.Notices {
			_ = a.job.Send(wire.KindStderr, []byte("wardgate-cli: "+a.secretValues().Mask(notice)+"\n")) // a job takes all
		}
	}
	a.job.End(exit, failure)
}

func (a *action) noteLease(lease *sandbox.Worker) {
	a.leasing.Lock()
	defer a.leasing.Unlock()
	if len(a.leases) == cap(a.leases) { // a long loop takes many
		a.leases = slices.DeleteFunc(a.leases, released)
	}
	a.leases = append(a.leases, lease)
}

// ports returns those on which the action's processes listen.
func (a *action) ports() (ports []int) {
	a.leasing.Lock()
	leases := slices.Clone(a.leases)
	a.leasing.Unlock()
	for _, lease := range leases {
		own, _ := lease.Ports() // a lease that has ended has none
		ports = append(ports, own...)
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

func released(lease *sandbox.Worker) bool {
	select {
	case <-lease.Done():
		return true
	default:
		return false
	}
}
