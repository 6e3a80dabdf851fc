package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"wardgate/conclave/sandbox"
	"wardgate/policy"
	"wardgate/shell"
)

// segment is a command that has been expanded and checked.
type segment struct {
	*shell.Command
	argv, env []string
	redirects []redirect
	rights    policy.Rights
}

func (s *interpreter) lookup(name string) (value string, set bool) {
	if value, set = s.variables.own[name]; set {
		return value, true
	}
	switch name {
	case "?":
		return strconv.Itoa(s.last.code), true
	case "PWD":
		return s.dir.logical, true
	case "OLDPWD":
		return s.dir.previous, s.dir.previous != ""
	}
	return s.variables.inherited(name)
}

func (s *interpreter) expander(ctx context.Context) *shell.Expander {
	reader := func() (*sandbox.Worker, error) { return s.workers.reader(ctx) }
	return &shell.Expander{Lookup: s.lookup, NoUnset: s.options[shell.NoUnset], Files: globFiles{reader, s.dir}}
}

// prepare expands a command, sets the variables that it assigns, and checks what is about to happen.
func (s *interpreter) prepare(ctx context.Context, c *shell.Command) (*segment, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	seg := &segment{Command: c}
	if err := s.expand(ctx, seg); err != nil {
		return nil, s.expansionFailed(c, err)
	}
	final := policy.Final{Index: c.Index, Argv: seg.argv, Env: seg.env, Dir: s.dir.real}
	final.Resolve = func(name string) (string, error) {
		w, err := s.workers.reader(ctx)
		if err != nil {
			return "", err
		}
		return w.Resolve(name)
	}
	for _, r := range seg.redirects {
		if r.OpensFile() && r.problem == nil {
			final.Opens = append(final.Opens, policy.Open{Path: r.path, Write: r.Writes()})
		}
	}
	if len(final.Argv)+len(final.Opens) == 0 {
		return seg, nil
	}
	var err error
	if seg.rights, err = s.Policy.Recheck(s.Decision, final, s.Context); err != nil {
		return nil, err
	}
	return seg, nil
}

func (s *interpreter) expand(ctx context.Context, seg *segment) (err error) {
	e := s.expander(ctx)
	if seg.Kind != shell.For {
		if seg.argv, err = e.Fields(seg.Words...); err != nil {
			return err
		}
	}
	switch seg.Kind {
	case shell.Program:
		seg.env, err = s.environ(e, seg.argv[0], seg.Assigns)
	case shell.Export:
		err = s.export(e, seg.Assigns)
	default:
		err = s.assign(e, seg.Assigns)
	}
	for i := 0; err == nil && i < len(seg.Redirects); i++ {
		var r redirect
		r, err = s.expandRedirect(ctx, e, seg.Redirects[i])
		if _, unbound := errors.AsType[*shell.UnboundError](err); unbound && seg.Kind == shell.Program {
			r.problem, err = err, nil // bash meets it after the fork, so the shell goes on
		}
		seg.redirects = append(seg.redirects, r)
	}
	return err
}

func (s *interpreter) assign(e *shell.Expander, assigns []shell.Assign) error {
	for _, a := range assigns {
		value, err := e.Text(a.Value)
		if err != nil {
			return err
		}
		if err := s.variables.set(a.Name, value); err != nil {
			return err
		}
	}
	return nil
}

// environ returns the variables for a program that has assigns before it.
func (s *interpreter) environ(e *shell.Expander, program string, assigns []shell.Assign) ([]string, error) {
	if len(assigns) > 0 {
		defer func(outer variables) { s.variables = outer }(s.variables)
		s.variables = s.variables.clone()
	}
	for _, a := range assigns {
		s.variables.export(a.Name)
	}
	err := s.assign(e, assigns)
	return s.variables.environ(func(name string) bool {
		assigned := slices.ContainsFunc(assigns, func(a shell.Assign) bool { return a.Name == name })
		return assigned || policy.Inherits(program, name)
	}), err
}

// export expands all the values before it sets any, since they are arguments.
func (s *interpreter) export(e *shell.Expander, assigns []shell.Assign) (err error) {
	values := make([]string, len(assigns))
	for i, a := range assigns {
		if values[i], err = e.Text(a.Value); err != nil {
			return err
		}
	}
	for i, a := range assigns {
		s.variables.export(a.Name)
		if a.Keep {
			continue
		}
		if err := s.variables.set(a.Name, values[i]); err != nil {
			return err
		}
	}
	return nil
}

// expansionFailed ends the shell on an unbound variable, and the line on anything else.
func (s *interpreter) expansionFailed(c *shell.Command, err error) error {
	if _, ok := errors.AsType[*shell.UnboundError](err); ok {
		s.warn("%v", err)
		s.last = status{code: s.unboundCode()}
		return errExit
	}
	if _, limit := errors.AsType[*shell.LimitError](err); limit || errors.Is(err, shell.ErrParentAfterGlob) {
		return refuse(c, err, "")
	}
	return err
}

// unboundCode is the exit code that "bash -c" gives for an unbound variable.
func (s *interpreter) unboundCode() int {
	if s.options[shell.ErrExit] || s.nested {
		return codeFailed
	}
	return codeNotFound
}

// run runs a prepared command under its redirects.
func (s *interpreter) run(ctx context.Context, seg *segment) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	var own opened
	defer own.close()
	defer func(outer descriptors) { s.files = outer }(s.files)
	problem, err := s.applyRedirects(ctx, seg.redirects, &own)
	if _, unbound := errors.AsType[*shell.UnboundError](err); unbound {
		return s.fail(s.unboundCode(), "%v", err)
	} else if problem != nil {
		return s.fail(codeFailed, "%v", problem)
	} else if err != nil {
		return err
	}
	return s.dispatch(ctx, seg)
}

func (s *interpreter) dispatch(ctx context.Context, seg *segment) error {
	switch seg.Kind {
	case shell.Program:
		if seg.argv[0] == "command" {
			return s.command(ctx, seg)
		}
		return s.start(ctx, seg)
	case shell.Group:
		return s.runList(ctx, seg.Body)
	case shell.If:
		return s.runIf(ctx, seg.Command)
	case shell.For:
		return s.runFor(ctx, seg.Command)
	case shell.Cd:
		return s.cd(ctx, seg.argv[1:])
	case shell.Pwd:
		return s.pwd(seg.argv[1:])
	case shell.Exit:
		return s.exit(seg.argv[1:])
	case shell.Break, shell.Continue:
		return s.leaveLoop(seg.Kind, seg.argv[1:])
	case shell.Set:
		return s.set(seg.Options)
	case shell.Assigner, shell.Export, shell.Nothing:
		return s.finish(status{})
	}
	return fmt.Errorf("this daemon does not know commands of kind %q", seg.Kind)
}

const hintPrograms = "wardgate-cli clis lists the programs that may run"

// checkPrograms checks a line of several segments against allowed_bins before any of it starts.
func (l *line) checkPrograms() error {
	if len(l.Decision.Segments) <= 1 {
		return nil
	}
	for c := range l.Plan.Commands() {
		if c.Kind != shell.Program {
			continue
		}
		if name, _ := c.Words[0].Literal(); !strings.Contains(name, "/") {
			if _, err := l.Pool.LookPath(name, l.Rights); errors.Is(err, sandbox.ErrNotAllowed) {
				return refuse(c, err, hintPrograms)
			}
		}
	}
	return nil
}

// start runs a program in a worker that has the segment's rights.
func (s *interpreter) start(ctx context.Context, seg *segment) error {
	w, err := s.workers.get(ctx, seg.rights)
	if err != nil {
		return err
	}
	cmd := sandbox.Cmd{
		Argv:      seg.argv,
		Env:       seg.env,
		Dir:       s.dir.real,
		Files:     s.files.inUse(),
		HardenGit: seg.rights.HardenGit,
	}
	began := time.Now()
	code, err := w.Start(cmd).Wait()
	if err != nil {
		return s.startFailed(seg, err)
	}
	s.noteRun(seg.Command, began)
	if code != 0 && code != codeBrokenPipe {
		s.noteFailure(s.narrow(seg.rights))
	}
	return s.finish(status{code: code})
}

func (s *interpreter) startFailed(seg *segment, err error) error {
	name := seg.argv[0]
	errno, isErrno := fileProblem(err)
	switch {
	case errors.Is(err, sandbox.ErrNotFound):
		s.warn("%s: command not found", name)
		return s.finish(status{code: codeNotFound, notFound: true})
	case errors.Is(err, sandbox.ErrNotAllowed):
		return refuse(seg.Command, err, hintPrograms)
	case !isErrno:
		return err
	case errno == syscall.ENOENT:
		return s.fail(codeNotFound, "%s: its interpreter or the current directory does not exist", name)
	case errno == syscall.ENOEXEC:
		return s.fail(codeNotExecutable, "%s: %v; a script needs a #! line", name, errno)
	}
	s.noteFailure(s.narrow(seg.rights))
	return s.fail(codeNotExecutable, "%s: %v", name, errno)
}
