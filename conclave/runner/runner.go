// Package runner runs a [shell.Plan] as bash would run its line, without a shell.
//
// [Run] walks the plan in the daemon. It expands each command, has the policy check the result again or the broker
// decide it, and leaves every open, glob and start to a sandbox worker with that command's rights. A subshell is a
// copy of the interpreter, in a goroutine if it runs beside others. Builtins run here, and read and write the
// descriptors that workers have opened.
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

// Limits on the interpreter's own work for one line.
const (
	MaxSteps     = 10_000_000 // commands run
	MaxDepth     = 1000       // calls of functions, eval, source and traps, one inside the other
	MaxSubshells = 256        // at one time
	MaxOpenFiles = 1024
)

// Job is a line that the broker has decided to run.
type Job struct {
	Plan      *shell.Plan
	Arguments *policy.Arguments // of a template that takes paths
	Policy    *policy.Policy
	Decision  *policy.Decision
	Context   policy.Context // Workspace and Roots are free of symlinks
	// Decide has the broker decide a late segment. Without it, such a segment is refused.
	Decide func(context.Context, policy.Final, policy.Context) (*policy.Decision, error)

	Pool *sandbox.Pool
	// Rights are the most that any segment gets. Its Read and Write are the roots.
	Rights       sandbox.Rights
	MaxFileBytes uint64                // holds builtins to the sandbox's limit; 0 is none
	Proxy        Proxy                 // nil without egress
	OnWorker     func(*sandbox.Worker) // if set, it is told of each lease

	Stdin, Stdout, Stderr *os.File // nil is /dev/null; Run does not close them
	Terminal              bool     // they are a terminal, which programs get as their controlling one

	Detach  bool   // what the line leaves running goes on, as Outcome.Rest, and is not killed
	Tasks   *Tasks // the agent's; nil keeps the line's subshells to itself
	Session *State // what an earlier line left, or nil outside a session
}

// Proxy gives a segment its way to the broker's proxy.
type Proxy interface {
	// Lookup returns a variable that Prepare would add.
	Lookup(name string) (string, bool)
	Prepare(*sandbox.Worker, *sandbox.Cmd) error
}

// Outcome is how a line ended.
type Outcome struct {
	Code     int
	NotFound bool            // Code is 127 because the last program does not exist
	Exited   bool            // exit, exec or set -e ended the shell
	Ran      []Segment       // the programs that started, each once
	Failed   *sandbox.Rights // of the last program that failed, for [sandbox.Pool.Explain]
	Rest     *Rest           // what still runs, with Job.Detach
	State    *State          // what the line leaves, in a session
}

// Segment is the first run of one program of the line.
type Segment struct {
	Text     string
	Start    time.Time
	Duration time.Duration
}

// Run runs a job. Unless it gives an Outcome.Rest, every process that it started is dead when it returns. Its error
// is a [*policy.Refusal], a [*DirError], the cause of ctx, or a failure of the system.
func Run(ctx context.Context, job Job) (Outcome, error) {
	l := newLine(ctx, job)
	s := l.newShell()
	err := l.checkPrograms()
	if err == nil {
		err = s.begin()
	}
	if err == nil {
		err = s.runLines(job.Plan.Body)
	}
	exited := errors.Is(err, errExit)
	var state *State
	if job.Session != nil && s.dir.real != "" {
		state = s.state()
	}
	s.conclude(err)
	rest, err := l.settle()
	l.mu.Lock()
	defer l.mu.Unlock()
	outcome := l.outcome
	outcome.Ran = slices.SortedFunc(slices.Values(outcome.Ran), func(a, b Segment) int { return a.Start.Compare(b.Start) })
	outcome.Code, outcome.NotFound = s.last.code, s.last.notFound
	outcome.Exited = exited
	outcome.Rest, outcome.State = rest, state
	if refusal, ok := errors.AsType[*policy.Refusal](err); ok {
		err = &policy.Refusal{Reason: refusal.Reason + alreadyRan(outcome.Ran), Hint: refusal.Hint}
	}
	return outcome, err
}

// line is what the shells of one job share.
type line struct {
	Job
	lineCtx context.Context
	stop    context.CancelCauseFunc // ends the line from within any of its shells
	leases  *workers
	base    []string // the environment that the sandbox gives every program
	main    *task
	stdin   *file

	steps, memory        atomic.Int64
	subshells, openFiles atomic.Int32
	background           sync.WaitGroup // the goroutines of tasks

	mu      sync.Mutex
	outcome Outcome
	ran     map[string]bool             // by the text of the command
	runs    map[int]int                 // by the index of the command, if a rate limit applies
	decided map[string]*policy.Decision // late builtins that were allowed, by their text
	running []*task                     // "&" lists and process substitutions
}

func newLine(ctx context.Context, job Job) *line {
	l := &line{Job: job, base: job.Pool.Environ(job.Rights), ran: map[string]bool{}}
	l.lineCtx, l.stop = context.WithCancelCause(ctx)
	l.leases = &workers{line: l}
	if l.Tasks == nil {
		l.Tasks = new(Tasks)
	}
	l.Context.Home, _ = l.inherited("HOME")
	l.Context.TempDir = job.Pool.TempDir(job.Rights)
	return l
}

func (l *line) inherited(name string) (value string, set bool) {
	for _, entry := range l.base {
		if len(entry) > len(name) && entry[len(name)] == '=' && entry[:len(name)] == name {
			return entry[len(name)+1:], true
		}
	}
	return "", false
}

// noteRun notes that a program has run, from began until now.
func (l *line) noteRun(c *shell.Command, began time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	text := shell.Shorten(c.Text, maxNotedBytes)
	if len(l.ran) < shell.MaxSegments && !l.ran[text] {
		text = strings.Clone(text)
		l.ran[text] = true
		l.outcome.Ran = append(l.outcome.Ran, Segment{Text: text, Start: began, Duration: time.Since(began)})
	}
}

// maxNotedBytes is how much of a segment's text the line remembers.
const maxNotedBytes = 1000

func (l *line) noteFailure(rights sandbox.Rights) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.outcome.Failed = &rights
}

// maxNamed is how many of the segments that ran a refusal names.
const maxNamed = 10

func alreadyRan(ran []Segment) string {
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
