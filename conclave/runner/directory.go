package runner

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"wardgate/policy"
	"wardgate/policy/paths"
	"wardgate/shell/expand"
)

// directory is where a shell is.
type directory struct {
	real     string   // free of symlinks
	logical  string   // as it was reached: $PWD
	previous string   // $OLDPWD
	stack    []string // of pushd, below the current one; it is replaced, never changed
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
func (s *interpreter) begin() error {
	workspace := s.Context.Workspace
	s.dir = directory{real: workspace, logical: workspace}
	start := path.Clean(s.dir.join(s.Context.Dir))
	var carried directory
	if s.Session != nil {
		carried = s.Session.dir
	}
	// A session whose directory is gone goes on in the workspace.
	if s.Context.Dir == "" && carried.logical != "" && s.enter(carried.logical) != nil {
		s.warn("cannot return to %s, so this line starts in %s", carried.logical, workspace)
	} else if start != workspace {
		err := s.enter(start)
		if problem, ok := fileProblem(err); ok {
			return &DirError{s.Context.Dir, problem}
		} else if err != nil {
			return err
		}
	}
	s.dir.previous, s.dir.stack = carried.previous, carried.stack
	if err := s.Put("PWD", expand.Global, expand.Scalar(s.dir.logical, expand.Exported)); err != nil {
		return err
	}
	if s.Arguments == nil {
		return nil
	}
	return s.checkArguments(s.Arguments)
}

// enter moves to an absolute path. It refuses one that leads out of the roots, unless the mode is workspace and
// commands can list that folder, as they can HOME or /usr/include.
func (s *interpreter) enter(dir string) error {
	w, err := s.reader()
	if err != nil {
		return err
	}
	resolved, err := w.Resolve(dir + "/.")
	if err != nil {
		return err
	}
	roots := slices.Concat(s.Rights.Read, s.Rights.Write)
	if !paths.Within(resolved, roots...) && !s.Context.InTemp(resolved) {
		if s.Policy.Under(s.Context).Spec().Mode != policy.Workspace {
			return &policy.Refusal{
				Reason: fmt.Sprintf("the directory %.200q leads out of the conclave's roots", dir),
				Hint:   "stay inside " + s.Context.Workspace,
			}
		}
		// The way to a root below /tmp can be listed, but does not show what the host has there.
		if slices.ContainsFunc(roots, func(root string) bool { return paths.Within(root, resolved) }) {
			return syscall.EACCES
		}
		if _, err := w.ReadDir(resolved); err != nil {
			return err
		}
	}
	s.dir = directory{real: resolved, logical: path.Clean(dir), previous: s.dir.logical, stack: s.dir.stack}
	return nil
}

// checkArguments checks the paths of a template again, now that symlinks can be followed.
func (s *interpreter) checkArguments(args *policy.Arguments) error {
	w, err := s.reader()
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
