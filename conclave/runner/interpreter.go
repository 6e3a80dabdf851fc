package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"syscall"
	"time"

	"wardgate/shell"
)

// Exit codes, as in bash.
const (
	codeFailed        = 1
	codeMisuse        = 2
	codeNotExecutable = 126
	codeNotFound      = 127
	codeBrokenPipe    = 128 + int(syscall.SIGPIPE)
)

// interpreter is one shell: the state that commands change. A stage of a pipeline gets a copy, and one goroutine
// at a time uses each.
type interpreter struct {
	*line
	workers   *workers
	variables variables
	options   map[shell.Option]bool
	dir       directory
	files     descriptors
	last      status // $?
	loops     int    // how many loops enclose the current command
	tested    bool   // the command's exit code is being tested, so set -e does not apply
	nested    bool   // inside a compound command that is a stage of a pipeline
}

// status is how a command ended.
type status struct {
	code     int
	notFound bool
}

func (st status) negated() status {
	if st.code == 0 {
		return status{code: codeFailed}
	}
	return status{}
}

// errExit unwinds a shell on "exit", or on a failure under set -e. Any error but this and a
// *jump ends the whole line.
var errExit = errors.New("exit")

// jump unwinds the loops of a shell on "break" and "continue".
type jump struct {
	loops  int
	resume bool // go on with the outermost of them
}

func (*jump) Error() string { return "break or continue" }

// unwound drops the error that ends one shell and not the line.
func unwound(err error) error {
	if errors.Is(err, errExit) {
		return nil
	}
	return err
}

func (s *interpreter) runList(ctx context.Context, list shell.List) error {
	outer := s.tested
	defer func() { s.tested = outer }()
	for i, pipeline := range list {
		if pipeline.Join == shell.OnSuccess && s.last.code != 0 || pipeline.Join == shell.OnFailure && s.last.code == 0 {
			continue
		}
		s.tested = outer || pipeline.Negated || i+1 < len(list) && list[i+1].Join != shell.Always
		if err := s.runPipeline(ctx, pipeline); err != nil {
			return err
		}
	}
	return nil
}

func (s *interpreter) runPipeline(ctx context.Context, pipeline shell.Pipeline) (err error) {
	if pipeline.Timed {
		defer s.reportTime(time.Now())
	}
	if len(pipeline.Commands) > 1 {
		err = s.runStages(ctx, pipeline.Commands)
	} else {
		var seg *segment
		if seg, err = s.prepare(ctx, pipeline.Commands[0]); err == nil {
			err = s.run(ctx, seg)
		}
	}
	if err == nil && pipeline.Negated {
		s.last = s.last.negated()
	}
	return err
}

func (s *interpreter) reportTime(start time.Time) {
	took := time.Since(start)
	_ = s.write(2, fmt.Sprintf("\nreal\t%dm%.3fs\n", took/time.Minute, (took%time.Minute).Seconds()))
}

// finish sets $? and applies set -e.
func (s *interpreter) finish(st status) error {
	s.last = st
	if st.code != 0 && s.options[shell.ErrExit] && !s.tested {
		return errExit
	}
	return nil
}

// fail tells the command's stderr what went wrong, and finishes with code.
func (s *interpreter) fail(code int, format string, args ...any) error {
	s.warn(format, args...)
	return s.finish(status{code: code})
}

func (s *interpreter) warn(format string, args ...any) {
	_ = s.write(2, "wardgate-cli: "+fmt.Sprintf(format, args...)+"\n") // a failure to write stderr cannot be reported
}

// stage is one command of a pipeline.
type stage struct {
	shell   *interpreter
	segment *segment
	pipes   opened // the ends that this stage uses
}

// runStages runs the commands of a pipeline side by side. All are checked before any starts.
func (s *interpreter) runStages(ctx context.Context, commands []*shell.Command) error {
	stages := make([]stage, len(commands))
	err := s.connect(stages)
	for i := 0; err == nil && i < len(stages); i++ {
		stages[i].segment, err = stages[i].shell.prepare(ctx, commands[i])
		err = unwound(err)
	}
	if err != nil {
		s.stop(err)
	}
	var running sync.WaitGroup
	for i := range stages[1:] {
		running.Go(func() {
			release := stages[i].shell.detach()
			defer release()
			stages[i].run(ctx)
		})
	}
	stages[len(stages)-1].run(ctx)
	running.Wait()
	if err := context.Cause(ctx); err != nil {
		return err
	}
	result := stages[len(stages)-1].shell.last
	for _, st := range slices.Backward(stages) {
		if result.code == 0 && s.options[shell.PipeFail] {
			result = st.shell.last
		}
	}
	return s.finish(result)
}

// connect gives each stage its subshell and its pipes.
func (s *interpreter) connect(stages []stage) error {
	for i := range stages {
		sub := *s
		sub.variables = s.variables.clone()
		sub.options = maps.Clone(s.options)
		sub.loops = 0
		stages[i].shell = &sub
	}
	for i := range stages[1:] {
		r, w, err := newPipe()
		if err != nil {
			return err
		}
		from, to := &stages[i], &stages[i+1]
		from.shell.files[1] = w
		from.pipes = append(from.pipes, w)
		to.shell.files[0] = r
		to.pipes = append(to.pipes, r)
	}
	return nil
}

func (st *stage) run(ctx context.Context) {
	defer st.pipes.close()
	if st.segment == nil {
		return
	}
	st.shell.nested = st.shell.nested || st.segment.Kind != shell.Program
	if err := unwound(st.shell.run(ctx, st.segment)); err != nil {
		st.shell.stop(err)
	}
}

func (s *interpreter) runIf(ctx context.Context, c *shell.Command) error {
	for _, branch := range c.Branches {
		outer := s.tested
		s.tested = true
		err := s.runList(ctx, branch.Cond)
		s.tested = outer
		if err != nil {
			return err
		}
		if s.last.code == 0 {
			return s.runList(ctx, branch.Then)
		}
	}
	if len(c.Body) == 0 {
		s.last = status{}
	}
	return s.runList(ctx, c.Body)
}

func (s *interpreter) runFor(ctx context.Context, c *shell.Command) error {
	items, err := s.expander(ctx).Fields(c.Words...)
	if err != nil {
		return s.expansionFailed(c, err)
	}
	if len(items) == 0 {
		s.last = status{}
	}
	s.loops++
	defer func() { s.loops-- }()
	for _, item := range items {
		if err := s.variables.set(c.Variable, item); err != nil {
			return s.expansionFailed(c, err)
		}
		err := s.runList(ctx, c.Body)
		if j, ok := errors.AsType[*jump](err); ok {
			j.loops--
			switch {
			case j.loops > 0:
				return j
			case !j.resume:
				return nil
			}
		} else if err != nil {
			return err
		}
	}
	return nil
}
