package runner

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"wardgate/shell"
	"wardgate/shell/expand"
)

// fork returns a subshell that ends with ctx. The caller calls its conclude, unless there is an error.
func (s *interpreter) fork(ctx context.Context) (*interpreter, error) {
	sub := new(*s)
	sub.Expander = s.Fork(sub)
	sub.task = s.newTask(ctx)
	sub.files = s.files.fork()
	sub.pipeStatus = slices.Clone(s.pipeStatus)
	sub.children = nil
	if len(s.children) > 0 {
		sub.outerJobs = s.listed()
	}
	sub.random = randomSource{}
	sub.level++
	sub.loops = 0
	sub.nested = true
	sub.inheritTraps()
	err := sub.Hold(0)
	if s.subshells.Add(1) > MaxSubshells {
		err = &shell.LimitError{What: "subshells at one time", Max: MaxSubshells}
	}
	if err != nil {
		sub.conclude(err)
		return nil, context.Cause(s.lineCtx)
	}
	return sub, nil
}

// conclude ends a shell whose commands have returned err: it runs the EXIT trap and gives back what the shell holds.
// An error that does not just unwind the shell ends the line.
func (s *interpreter) conclude(err error) {
	if s.unwound(err) && s.traps[onExit].active() {
		s.task.revive(s.lineCtx)
		s.tested = false
		s.unwound(s.runTrap(onExit))
	}
	s.files.close()
	s.Release()
	if s.level > 0 {
		s.subshells.Add(-1)
	}
	s.task.end(s.last.code)
}

// unwound deals with the error that ended a shell, and reports whether the shell may still clean up.
func (s *interpreter) unwound(err error) bool {
	if err == nil && s.task.ctx.Err() != nil {
		err = context.Cause(s.task.ctx)
	}
	if err == nil || errors.Is(err, errExit) || errors.Is(err, errReturn) || errors.Is(err, errAbort) {
		return true
	}
	if death, ok := errors.AsType[*killed](err); ok {
		s.last = status{code: codeSignalled + int(death.signal)}
		return death.signal != syscall.SIGKILL
	}
	if _, ok := errors.AsType[*jump](err); ok {
		return true
	}
	_, limit := errors.AsType[*shell.LimitError](err)
	if _, unsupported := errors.AsType[*shell.UnsupportedError](err); limit || unsupported {
		err = refuse(s.current, err, "")
	}
	s.stop(err)
	return false
}

// interrupted returns why the shell must not go on after a subshell, if it must not.
func (s *interpreter) interrupted() error { return context.Cause(s.task.ctx) }

func (s *interpreter) runSubshell(body shell.List) error {
	sub, err := s.fork(s.task.ctx)
	if err != nil {
		return err
	}
	sub.conclude(sub.runBody(body))
	if err := s.interrupted(); err != nil {
		return err
	}
	return s.finish(sub.last)
}

// stage is one command of a pipeline.
type stage struct {
	shell    *interpreter
	segment  segment
	prepared bool
	err      error // from preparing it
}

// runStages runs the commands of a pipeline side by side. All that need no substitution are checked before any starts.
func (s *interpreter) runStages(commands []*shell.Command) error {
	inPlace := s.Options.Has(expand.LastPipe)
	mark := s.files.mark()
	stages, err := s.connect(commands, inPlace)
	for i := range stages {
		if st := &stages[i]; err == nil && st.shell != s && isPlain(st.segment.Command) {
			st.prepared, st.err = true, st.shell.prepare(&st.segment)
			st.shell.unwound(st.err)
		}
	}
	var running sync.WaitGroup
	for i := range stages {
		st := &stages[i]
		if i < len(commands)-1 {
			running.Go(st.runApart)
		} else if st.shell != s {
			st.shell.conclude(st.run())
		} else if err == nil {
			outer := s.tested
			s.tested = s.tested || st.segment.Kind == shell.Simple
			err = st.run()
			s.tested = outer
		}
	}
	s.files.restore(mark)
	running.Wait()
	if err == nil {
		err = s.interrupted()
	}
	if err != nil {
		return err
	}
	var result status
	s.pipeStatus = s.pipeStatus[:0]
	for i := range stages {
		last := stages[i].shell.last
		s.pipeStatus = append(s.pipeStatus, last.code)
		if last.code != 0 || !s.Options.Has(expand.PipeFail) {
			result = last
		}
	}
	return s.finishPipeline(result)
}

// isPlain reports whether expanding a command runs no other.
func isPlain(c *shell.Command) bool {
	for word := range c.OwnWords {
		if word.IsText() {
			continue
		}
		for part := range shell.All[*shell.Part](word) {
			if part.Body != nil {
				return false
			}
		}
	}
	return true
}

// connect gives each stage its shell and its pipes. After an error the line has been stopped, and the stages so far
// must still be run, which ends them.
func (s *interpreter) connect(commands []*shell.Command, lastInPlace bool) (stages []stage, err error) {
	stages = make([]stage, 0, len(commands))
	for i, c := range commands {
		sub := s
		if !lastInPlace || i < len(commands)-1 {
			if sub, err = s.fork(s.task.ctx); err != nil {
				return stages, err
			}
			sub.nested = s.nested || c.Kind != shell.Simple
		}
		if c == s.direct {
			sub.task.standsFor = s.task
		}
		stages = append(stages, stage{shell: sub, segment: segment{Command: c}})
		if i == 0 {
			continue
		}
		r, w, err := s.pipe()
		if err != nil {
			s.unwound(err)
			return stages, err
		}
		stages[i-1].shell.files.set(1, w)
		sub.files.redirect(0, r)
	}
	return stages, nil
}

func (st *stage) run() error {
	switch {
	case !st.prepared:
		return st.shell.runCommand(st.segment.Command)
	case st.err != nil:
		return st.err
	}
	return st.shell.run(&st.segment)
}

// runApart runs a stage that writes to a pipe. Unless the line may leave things running, the stage has its own
// workers: releasing them kills what its programs left behind, which would keep the next stage waiting.
func (st *stage) runApart() {
	if !st.shell.Detach {
		st.shell.workers = &workers{line: st.shell.line}
		defer st.shell.workers.release()
	}
	st.shell.conclude(st.run())
}

// Substitute implements [expand.Host].
func (s *interpreter) Substitute(part *shell.Part) (string, error) {
	if part.Kind != shell.CommandPart {
		return s.substituteProcess(part)
	}
	sub, err := s.fork(s.task.ctx)
	if err != nil {
		return "", err
	}
	sub.traceLevel++
	sub.Options.Turn(expand.ErrExit, s.Options.Has(expand.ErrExit) && s.Options.Has(expand.InheritErrExit))
	r, w, err := s.pipe()
	if err != nil {
		sub.conclude(err)
		return "", err
	}
	sub.files.set(1, w)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		sub.conclude(sub.runSubstitution(*part.Body))
	}()
	output, err := s.readAll(r)
	r.release()
	if err != nil {
		s.unwound(err)
	}
	<-ended
	if err == nil {
		err = s.interrupted()
	}
	s.last, s.substituted = status{code: sub.last.code}, true
	if strings.Contains(output, "\x00") {
		s.warn("warning: command substitution: ignored null byte in input")
	}
	return strings.TrimRight(strings.ReplaceAll(output, "\x00", ""), "\n"), err
}

// runSubstitution runs the inside of $( ). A lone "<file" copies that file.
func (s *interpreter) runSubstitution(body shell.List) error {
	if len(body) == 1 && len(body[0].Commands) == 1 {
		c := body[0].Commands[0]
		lone := c.Kind == shell.Simple && len(c.Words)+len(c.Assigns) == 0 && len(c.Redirects) == 1
		if lone && c.Redirects[0].FD == 0 && c.Redirects[0].Op != shell.Document {
			seg := segment{Command: c, copies: true}
			if err := s.prepare(&seg); err != nil {
				return err
			}
			return s.run(&seg)
		}
	}
	return s.runBody(body)
}

// firstProcessFD is where bash puts the first pipe of <( ) or >( ). Later ones go below it.
const firstProcessFD = 63

// substituteProcess starts <( ) or >( ), and keeps the other end of its pipe open until the command ends.
func (s *interpreter) substituteProcess(part *shell.Part) (string, error) {
	fd := firstProcessFD
	for fd >= standardDescriptors && s.files.get(fd) != nil {
		fd--
	}
	if fd < standardDescriptors {
		return "", &shell.LimitError{What: "process substitutions at one time", Max: firstProcessFD - standardDescriptors}
	}
	sub, err := s.fork(s.lineCtx)
	if err != nil {
		return "", err
	}
	r, w, err := s.pipe()
	if err != nil {
		sub.conclude(err)
		return "", err
	}
	if part.Kind == shell.ReadPart {
		sub.files.set(1, w)
		s.files.redirect(fd, r)
	} else {
		sub.files.set(0, r)
		s.files.redirect(fd, w)
		sub.task.drains = true
	}
	s.spawn(sub, *part.Body)
	return "/dev/fd/" + strconv.Itoa(fd), nil
}
