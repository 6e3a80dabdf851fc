// Package runner runs a [shell.Plan] as bash would run its line, without a shell.
//
// [Run] walks the plan in the daemon. It expands each command, has the policy check the result
// again, and leaves every open, glob and start to a sandbox worker with that command's rights.
//
// It does not undo what ran before a refusal, and a path can change between its check and its
// use: the sandbox holds then.
package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"wardgate/conclave/sandbox"
	"wardgate/policy"
	"wardgate/shell"
)

// Job is a line that the broker has decided to run.
type Job struct {
	Plan      *shell.Plan
	Arguments *policy.Arguments // of a template that takes paths
	Policy    *policy.Policy
	Decision  *policy.Decision
	Context   policy.Context // Workspace and Roots are free of symlinks

	Pool *sandbox.Pool
	// Rights are the most that any segment gets. Its Read and Write are the roots.
	Rights sandbox.Rights

	Stdin, Stdout, Stderr *os.File // nil is /dev/null; Run does not close them

	Detach  bool
	Tasks   *Tasks
	Session *State
	Decide  func(context.Context, policy.Final, policy.Context) (*policy.Decision, error)
}

// Outcome is how a line ended.
type Outcome struct {
	Code     int
	NotFound bool            // Code is 127 because the last program does not exist
	Ran      []Segment       // the programs that started, each once
	Failed   *sandbox.Rights // of the last program that failed, for [sandbox.Pool.Explain]
	Rest     *Rest
	State    *State
}

// Segment is the first run of one program of the line.
type Segment struct {
	Text     string
	Start    time.Time
	Duration time.Duration
}

// Run runs a job, and returns once every process that it started is dead. Its error is a
// [*policy.Refusal], a [*DirError], the cause of ctx, or a failure of the system.
func Run(ctx context.Context, job Job) (Outcome, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	l := &line{Job: job, stop: stop, ended: ctx.Done(), ran: map[int]bool{}}
	s := &interpreter{
		line:      l,
		workers:   &workers{line: l},
		variables: variables{base: job.Pool.Environ(job.Rights)},
		files:     descriptors{job.Stdin, job.Stdout, job.Stderr},
	}
	l.Context.Home, _ = s.variables.inherited("HOME")
	l.Context.TempDir, _ = s.variables.inherited("TMPDIR")
	err := l.checkPrograms()
	if err == nil {
		err = s.begin(ctx)
	}
	if err == nil {
		err = unwound(s.runList(ctx, job.Plan.Body))
	}
	s.workers.release()
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	}
	slices.SortFunc(l.outcome.Ran, func(a, b Segment) int { return a.Start.Compare(b.Start) })
	l.outcome.Code, l.outcome.NotFound = s.last.code, s.last.notFound
	if refusal, ok := errors.AsType[*policy.Refusal](err); ok {
		err = &policy.Refusal{Reason: refusal.Reason + l.alreadyRan(), Hint: refusal.Hint}
	}
	return l.outcome, err
}

// line is what the shells of one job share.
type line struct {
	Job
	stop       context.CancelCauseFunc // ends the line from within a pipeline
	ended      <-chan struct{}
	ownWorkers atomic.Int32 // stages that have workers to themselves

	mu      sync.Mutex
	outcome Outcome
	ran     map[int]bool // by the index of the command
}

// noteRun notes that a program has run, from began until now.
func (l *line) noteRun(c *shell.Command, began time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.ran[c.Index] {
		l.ran[c.Index] = true
		l.outcome.Ran = append(l.outcome.Ran, Segment{Text: c.Text, Start: began, Duration: time.Since(began)})
	}
}

func (l *line) noteFailure(rights sandbox.Rights) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.outcome.Failed = &rights
}

// maxNamed is how many of the segments that ran a refusal names.
const maxNamed = 10

func (l *line) alreadyRan() string {
	ran := l.outcome.Ran
	if len(ran) == 0 {
		return " (no program had run)"
	}
	var names []string
	for _, segment := range ran[:min(len(ran), maxNamed)] {
		names = append(names, fmt.Sprintf("%.80q", segment.Text))
	}
	if len(ran) > maxNamed {
		names = append(names, fmt.Sprintf("and %d more", len(ran)-maxNamed))
	}
	return " (already run: " + strings.Join(names, ", ") + ")"
}

// refuse ends the line at a command.
func refuse(c *shell.Command, problem error, hint string) error {
	return &policy.Refusal{Reason: fmt.Sprintf("%.200q: %v", c.Text, problem), Hint: hint}
}
