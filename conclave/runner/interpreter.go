package runner

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"wardgate/conclave/sandbox"
	"wardgate/shell"
	"wardgate/shell/expand"
)

// Exit codes, as in bash.
const (
	codeFailed        = 1
	codeMisuse        = 2
	codeNotExecutable = 126
	codeNotFound      = 127
	codeSignalled     = 128 // plus the signal's number
	codeBrokenPipe    = codeSignalled + int(syscall.SIGPIPE)
)

// interpreter is one shell: the state that commands change. A subshell gets a copy, and one goroutine at a time uses
// each. Its maps and slices are shared with subshells, so they are replaced and never changed.
type interpreter struct {
	*line
	expand.Expander
	task    *task
	workers *workers
	files   descriptors
	dir     directory
	umask   *int
	limits  sandbox.Limits // what ulimit has set

	functions map[string]*function
	aliases   map[string]string
	traps     map[string]trap
	inert     map[string]bool // the options that were turned and change nothing here

	frame
	last           status // $?
	pipeStatus     []int
	lastArg        string // $_
	substituted    bool   // the current command has run a $( )
	children       []*task
	outerJobs      []*task // what jobs lists in a subshell that has none of its own
	lastChild      *task
	current        *shell.Command
	optionOffset   int // of getopts, inside an argument
	random         randomSource
	started        time.Time // $SECONDS counts from it
	level          int       // $BASH_SUBSHELL
	traceLevel     int       // how many more times set -x repeats the start of PS4
	nested         bool      // a subshell in which an unbound variable gives 1
	inTrap         string    // the condition whose action is running
	codeBeforeTrap int
	trapped        *shell.Command // the one that was running when the trap began
	scriptName     string         // $0
	argsSet        bool           // set has given new arguments
	direct         *shell.Command // the command for which the task's pid should be the program's own
}

// frame is what a call of a function, eval or source changes, and puts back.
type frame struct {
	script   *script
	calls    *call
	depth    int
	argBytes int  // counted for what set has given
	loops    int  // how many loops enclose the current command
	tested   bool // the command's exit code is being tested, so set -e does not apply
	// readAliases are those that held when bash would have read the current command.
	readAliases map[string]string
}

// status is how a command ended.
type status struct {
	code     int
	notFound bool
}

func truth(holds bool) int {
	if holds {
		return 0
	}
	return codeFailed
}

// These unwind a shell, as does a *jump or a *killed. Any other error ends the whole line.
var (
	errExit   = errors.New("exit")
	errReturn = errors.New("return")
	errAbort  = errors.New("the rest of the input line is dropped")
)

// runLines runs a whole text. After an error in an expansion, bash goes on with the next line.
func (s *interpreter) runLines(list shell.List) error {
	for len(list) > 0 {
		end := 1
		for end < len(list) && !list[end].NewLine {
			end++
		}
		s.readAliases = nil
		if s.Options.Has(expand.ExpandAliases) {
			s.readAliases = s.aliases
		}
		if err := s.runList(list[:end]); err != nil && (!errors.Is(err, errAbort) || s.level > 0 && s.depth == 0) {
			return err
		}
		list = list[end:]
	}
	return nil
}

func (s *interpreter) runList(list shell.List) (err error) {
	outer := s.tested
	for i := 0; i < len(list) && err == nil; i++ {
		pipeline := &list[i]
		if pipeline.Join == shell.OnSuccess && s.last.code != 0 || pipeline.Join == shell.OnFailure && s.last.code == 0 {
			continue
		}
		s.tested = outer || pipeline.Negated || i+1 < len(list) && list[i+1].Join != shell.Always
		err = s.runPipeline(pipeline)
	}
	s.tested = outer
	return err
}

// runTested runs the condition of an if or a while.
func (s *interpreter) runTested(list shell.List) error {
	outer := s.tested
	s.tested = true
	err := s.runList(list)
	s.tested = outer
	return err
}

func (s *interpreter) runPipeline(pipeline *shell.Pipeline) (err error) {
	if s.Options.Has(expand.NoExec) {
		return errExit
	}
	if pipeline.Timed {
		defer s.reportTime(pipeline.PosixTime, time.Now())
	}
	if len(pipeline.Commands) > 1 {
		err = s.runStages(pipeline.Commands)
	} else {
		err = s.runCommand(pipeline.Commands[0])
	}
	if err == nil && pipeline.Negated {
		s.last = status{code: truth(s.last.code != 0)}
	}
	if err == nil && s.task.signalled.Load() {
		err = s.handleSignals()
	}
	return err
}

func (s *interpreter) reportTime(posix bool, start time.Time) {
	took := time.Since(start)
	text := fmt.Sprintf("\nreal\t%dm%.3fs\n", took/time.Minute, (took % time.Minute).Seconds())
	if format, set := s.Lookup("TIMEFORMAT"); set {
		text = formatTime(format, took)
	}
	if posix {
		text = fmt.Sprintf("real %.2f\n", took.Seconds())
	}
	_ = s.write(2, text) // a failure to write stderr cannot be reported
}

func (s *interpreter) runCommand(c *shell.Command) error {
	seg := segment{Command: c}
	if err := s.prepare(&seg); err != nil {
		return err
	}
	err := s.run(&seg)
	s.reportCrash(&seg)
	return err
}

// step counts a command, and says whether the shell goes on.
func (s *interpreter) step() error {
	if s.task.ctx.Err() != nil {
		return context.Cause(s.task.ctx)
	}
	if s.steps.Add(1) > MaxSteps {
		return &shell.LimitError{What: "commands run", Max: MaxSteps}
	}
	return nil
}

// finish sets $? and applies the ERR trap and set -e.
func (s *interpreter) finish(st status) error {
	s.pipeStatus = append(s.pipeStatus[:0], st.code)
	return s.finishPipeline(st)
}

func (s *interpreter) finishPipeline(st status) error {
	s.last = st
	if st.code == 0 || s.tested {
		return nil
	}
	if err := s.runTrap(onError); err != nil {
		return err
	}
	if s.Options.Has(expand.ErrExit) {
		return errExit
	}
	return nil
}

// fail tells the command's stderr what went wrong, and returns code.
func (s *interpreter) fail(code int, format string, args ...any) (int, error) {
	s.warn(format, args...)
	return code, nil
}

func (s *interpreter) warn(format string, args ...any) {
	s.Warn(shell.Shorten(fmt.Sprintf(format, args...), maxNotedBytes))
}

// Warn words a message as bash does, since a line may capture it with 2>&1.
func (s *interpreter) Warn(message string) {
	_ = s.write(2, fmt.Sprintf("%s: line %d: %s\n", s.script.name, s.lineNumber(), message)) // it cannot be reported
}

// expansionFailed unwinds the shell as bash does after an [*expand.Error]. It passes any other error on.
func (s *interpreter) expansionFailed(err error) error {
	failure, ok := errors.AsType[*expand.Error](err)
	if !ok {
		return err
	}
	s.Warn(failure.Message)
	s.last = status{code: codeFailed}
	switch {
	case failure.Fatal && !s.nested && !s.Options.Has(expand.ErrExit):
		s.last.code = codeNotFound
	case !failure.Fatal && !s.Options.Has(expand.ErrExit):
		return errAbort
	}
	return errExit
}

// recovered turns an [*expand.Error] that only fails its command into an exit code.
func (s *interpreter) recovered(prefix string, code int, err error) (int, error) {
	if err == nil {
		return code, nil
	}
	if failure, ok := errors.AsType[*expand.Error](err); ok && !failure.Fatal {
		return s.fail(codeFailed, "%s%v", prefix, err)
	}
	return code, s.expansionFailed(err)
}
