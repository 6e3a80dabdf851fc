package runner

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"wardgate/policy"
	"wardgate/policy/paths"
)

// directory is where a shell is.
type directory struct {
	real     string // free of symlinks, and inside the roots
	logical  string // as it was reached: $PWD
	previous string // $OLDPWD
}

// join makes name absolute, without cleaning it.
func (d directory) join(name string) string { return paths.From(d.real, name) }

// DirError is a start directory that cannot be entered.
type DirError struct {
	Dir string
	Err error
}

func (e *DirError) Error() string { return fmt.Sprintf("cannot start in %q: %v", e.Dir, e.Err) }

// begin enters the start directory and checks the paths of a template.
func (s *interpreter) begin(ctx context.Context) error {
	workspace := s.Context.Workspace
	s.dir = directory{real: workspace, logical: workspace}
	if start := path.Clean(s.dir.join(s.Context.Dir)); start != workspace {
		err := s.enter(ctx, start)
		if problem, ok := fileProblem(err); ok {
			return &DirError{s.Context.Dir, problem}
		} else if err != nil {
			return err
		}
		s.dir.previous = ""
	}
	if s.Arguments == nil {
		return nil
	}
	return s.checkArguments(ctx, s.Arguments)
}

// enter moves to an absolute path, or refuses one that leads out of the roots.
func (s *interpreter) enter(ctx context.Context, dir string) error {
	w, err := s.workers.reader(ctx)
	if err != nil {
		return err
	}
	resolved, err := w.Resolve(dir + "/.")
	if err != nil {
		return err
	}
	if !paths.Within(resolved, slices.Concat(s.Rights.Read, s.Rights.Write)...) {
		return &policy.Refusal{
			Reason: fmt.Sprintf("the directory %.200q leads out of the conclave's roots", dir),
			Hint:   "stay inside " + s.Context.Workspace,
		}
	}
	s.dir = directory{real: resolved, logical: path.Clean(dir), previous: s.dir.logical}
	return nil
}

// checkArguments checks the paths of a template again, now that symlinks can be followed.
func (s *interpreter) checkArguments(ctx context.Context, args *policy.Arguments) error {
	w, err := s.workers.reader(ctx)
	if err != nil {
		return err
	}
	rule, err := args.Decide(func(name string) (string, error) {
		resolved, err := resolve(w, s.dir.join(name))
		if problem, ok := fileProblem(err); ok {
			reason := fmt.Sprintf("template %s: cannot tell where %.200q leads: %v", args.Template, name, problem)
			return "", &policy.Refusal{Reason: reason, Hint: "give the path of a file in the workspace"}
		}
		if err != nil {
			return "", err
		}
		return filepath.Rel(s.Context.Workspace, resolved)
	})
	if err == nil && rule.Action < args.Verdict {
		reason := fmt.Sprintf("with symlinks resolved, %s says %s", rule.Name, rule.Action)
		return &policy.Refusal{Reason: reason, Hint: "give the path of the file itself"}
	}
	return err
}

// cutDirFlags removes the flags of cd and pwd, and reports whether they ask for the real path.
func cutDirFlags(args []string) (rest []string, physical bool, err error) {
	for ; len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-'; args = args[1:] {
		if args[0] == "--" {
			return args[1:], physical, nil
		}
		if strings.Trim(args[0][1:], "LP") != "" {
			return nil, false, errors.New(args[0] + ": invalid option")
		}
		physical = strings.HasSuffix(args[0], "P")
	}
	return args, physical, nil
}

func (s *interpreter) pwd(args []string) error {
	_, physical, err := cutDirFlags(args)
	if err != nil {
		return s.fail(codeMisuse, "pwd: %v", err)
	}
	if physical {
		return s.print(s.dir.real)
	}
	return s.print(s.dir.logical)
}

func (s *interpreter) cd(ctx context.Context, args []string) error {
	args, physical, err := cutDirFlags(args)
	if err != nil {
		return s.fail(codeMisuse, "cd: %v", err)
	}
	target, _ := s.lookup("HOME")
	back := len(args) == 1 && args[0] == "-"
	switch {
	case len(args) > 1:
		return s.fail(codeFailed, "cd: too many arguments")
	case back:
		if target, _ = s.lookup("OLDPWD"); target == "" {
			return s.fail(codeFailed, "cd: OLDPWD not set")
		}
	case len(args) == 1:
		target = args[0]
	}
	err = s.changeDir(ctx, target, physical)
	if problem, ok := fileProblem(err); ok {
		return s.fail(codeFailed, "cd: %s: %v", target, problem)
	} else if err != nil {
		return err
	}
	s.variables.forget("PWD", "OLDPWD")
	if back {
		return s.print(s.dir.logical)
	}
	return s.finish(status{})
}

func (s *interpreter) changeDir(ctx context.Context, target string, physical bool) error {
	if physical {
		err := s.enter(ctx, s.dir.join(target))
		if err == nil {
			s.dir.logical = s.dir.real
		}
		return err
	}
	// ".." undoes the step before it, even through a symlink, but that step must exist.
	typed := paths.From(s.dir.logical, target)
	if last := strings.LastIndex(typed+"/", "/../"); last > 0 {
		w, err := s.workers.reader(ctx)
		if err != nil {
			return err
		}
		if _, err := w.Stat(path.Clean(typed[:last]) + "/."); err != nil {
			return err
		}
	}
	return s.enter(ctx, path.Clean(typed))
}
