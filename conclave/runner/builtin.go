package runner

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"strings"
	"syscall"

	"wardgate/conclave/sandbox"
	"wardgate/shell"
)

// print writes a line to stdout and finishes the builtin.
func (s *interpreter) print(text string) error {
	err := s.write(1, text+"\n")
	if errors.Is(err, syscall.EPIPE) {
		s.last = status{code: codeBrokenPipe}
		return errExit
	} else if err != nil {
		return s.fail(codeFailed, "%v", err)
	}
	return s.finish(status{})
}

func (s *interpreter) set(options map[shell.Option]bool) error {
	if s.options == nil {
		s.options = map[shell.Option]bool{}
	}
	maps.Copy(s.options, options)
	return s.finish(status{})
}

func (s *interpreter) exit(args []string) error {
	code, err := number(args, s.last.code)
	if err != nil {
		s.warn("exit: %v", err)
		code = codeMisuse
		if errors.Is(err, errSurplus) {
			code = codeFailed
		}
	}
	s.last = status{code: int(uint8(code))} //nolint:gosec // exit codes wrap, as in bash
	return errExit
}

func (s *interpreter) leaveLoop(kind shell.Kind, args []string) error {
	if s.loops == 0 {
		return s.fail(0, "%s: only meaningful in a loop", kind)
	}
	loops, err := number(args, 1)
	if err != nil {
		s.warn("%s: %v", kind, err)
		s.last = status{code: codeFailed}
		return errExit
	}
	if loops < 1 {
		if err := s.fail(codeFailed, "%s: %d: loop count out of range", kind, loops); err != nil {
			return err
		}
		return &jump{loops: s.loops}
	}
	s.last = status{}
	return &jump{loops: min(loops, s.loops), resume: kind == shell.Continue}
}

var errSurplus = errors.New("too many arguments")

// number reads the optional argument of exit, break and continue.
func number(args []string, absent int) (int, error) {
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	if len(args) == 0 {
		return absent, nil
	}
	n, err := strconv.Atoi(strings.TrimSpace(args[0]))
	if err != nil {
		return 0, errors.New(args[0] + ": numeric argument required")
	}
	if len(args) > 1 {
		return 0, errSurplus
	}
	return n, nil
}

// command is the builtin of that name. The policy has seen through it, as through any wrapper.
func (s *interpreter) command(ctx context.Context, seg *segment) error {
	args, describe := seg.argv[1:], false
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		flag := args[0]
		args = args[1:]
		if flag == "--" {
			break
		}
		if flag == "-" || strings.Trim(flag[1:], "pvV") != "" {
			return s.fail(codeMisuse, "command: %s: invalid option", flag)
		}
		describe = describe || strings.ContainsAny(flag, "vV")
	}
	switch {
	case len(args) == 0:
		return s.finish(status{})
	case describe:
		return s.describe(ctx, args)
	}
	seg.argv = args
	return s.dispatch(ctx, seg)
}

// describe prints the path of each program, and fails if none is found.
func (s *interpreter) describe(ctx context.Context, names []string) error {
	w, err := s.workers.reader(ctx)
	if err != nil {
		return err
	}
	var found []string
	for _, name := range names {
		if program := s.findProgram(w, name); program != "" {
			found = append(found, program)
		}
	}
	if len(found) == 0 {
		return s.finish(status{code: codeFailed})
	}
	return s.print(strings.Join(found, "\n"))
}

func (s *interpreter) findProgram(w *sandbox.Worker, name string) string {
	if !strings.Contains(name, "/") {
		if program, err := s.Pool.LookPath(name, s.Rights); err == nil {
			return program
		}
	} else if info, err := w.Stat(s.dir.join(name)); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
		return name
	}
	return ""
}
