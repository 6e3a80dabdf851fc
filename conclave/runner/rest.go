package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"wardgate/conclave/sandbox"
)

// How long the end of a line waits for what it has left running.
const (
	settleTime = 200 * time.Millisecond // for "&" lists, so that the output of a short one is the line's
	drainTime  = 5 * time.Second        // for a >( ) to finish its input
)

// Rest is what a line has left running.
type Rest struct {
	line *line
	last *task // the last "&" list, or nil
}

// settle ends a line whose main shell has ended, or returns what goes on.
func (l *line) settle() (*Rest, error) {
	left := l.awaitTasks(settleTime, func(t *task) bool { return t.text != "" || t.drains })
	if !slices.ContainsFunc(left, func(t *task) bool { return t.text != "" }) {
		left = l.awaitTasks(drainTime, func(t *task) bool { return t.drains })
	}
	rest := &Rest{line: l}
	if len(left) > 0 {
		rest.last = left[len(left)-1]
	}
	if l.lineCtx.Err() != nil {
		return nil, l.close()
	}
	if l.Detach && (len(left) > 0 || slices.ContainsFunc(rest.Workers(), (*sandbox.Worker).Lingers)) {
		return rest, nil
	}
	if lines := rest.Lines(); len(lines) > 0 && l.Stderr != nil {
		const format = "wardgate-cli: %.80q was killed at the end of the line, since this conclave has no jobs; " +
			"add wait to let it finish\n"
		fmt.Fprintf(l.Stderr, format, lines[0])
	}
	return nil, l.close()
}

// awaitTasks waits for some time for the chosen tasks, and returns those that still run.
func (l *line) awaitTasks(patience time.Duration, chosen func(*task) bool) []*task {
	var timeout <-chan time.Time
	for {
		left := l.unfinished(chosen)
		if len(left) == 0 {
			return nil
		} else if timeout == nil {
			timeout = time.After(patience)
		}
		select {
		case <-left[0].done:
		case <-timeout:
			return l.unfinished(chosen)
		}
	}
}

func (l *line) unfinished(chosen func(*task) bool) []*task {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.running), func(t *task) bool { return t.finished() || !chosen(t) })
}

// close kills all that is left, and returns what ended the line early, if anything did.
func (l *line) close() error {
	err := context.Cause(l.lineCtx)
	if len(l.unfinished(func(*task) bool { return true })) > 0 {
		l.stop(errExit) // first, so that no task goes on after its program is killed
	}
	l.leases.release()
	l.stop(errExit)
	l.background.Wait()
	l.leases.release() // a task may have taken a lease meanwhile
	return err
}

// Lines returns the text of the "&" lists that still run.
func (r *Rest) Lines() (lines []string) {
	for _, t := range r.line.unfinished(func(t *task) bool { return t.text != "" }) {
		lines = append(lines, t.text)
	}
	return lines
}

// Workers returns the leases under which it runs.
func (r *Rest) Workers() []*sandbox.Worker { return r.line.leases.all() }

// Wait returns once all of it has ended, and releases the workers. The code is that of the last "&" list, and the
// error is like that of [Run].
func (r *Rest) Wait() (code int, err error) {
	r.line.background.Wait()
	for _, w := range r.Workers() {
		w.WaitIdle()
	}
	err = r.line.close()
	if death, ok := errors.AsType[*killed](err); ok {
		return codeSignalled + int(death.signal), nil
	} else if r.last != nil {
		code = r.last.code
	}
	return code, err
}

// Kill ends all of it.
func (r *Rest) Kill() { r.line.stop(&killed{syscall.SIGKILL}) }
