package runner

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"wardgate/conclave/sandbox"
	"wardgate/shell"
)

const hintPrograms = "wardgate-cli clis lists the programs that may run"

// checkPrograms checks a line of several segments against allowed_bins before any of it starts.
func (l *line) checkPrograms() error {
	if len(l.Decision.Segments) <= 1 || !l.Pool.ListsPrograms() {
		return nil
	}
	for c := range l.Plan.Commands() {
		name, shown := c.Program()
		if !shown || strings.Contains(name, "/") || shell.ClassOf(name) != shell.Program || !l.Decision.Starts(c.Index) {
			continue
		}
		if _, err := l.Pool.LookPath(name, l.Rights); errors.Is(err, sandbox.ErrNotAllowed) {
			return refuse(c, err, hintPrograms)
		}
	}
	return nil
}

// environment returns how a program's variables differ from those that the sandbox gives every program.
func (s *interpreter) environment() (env, unset []string) {
	kept := 0
	for name, value := range s.Environment {
		given, inherited := s.inherited(name)
		if inherited {
			kept++
		}
		own := name == "PWD" && value == s.dir.logical || name == "OLDPWD" && value == s.dir.previous
		if !own && (!inherited || value != given) {
			env = append(env, name+"="+value)
		}
	}
	for name, f := range s.functions {
		if f.exported {
			env = append(env, "BASH_FUNC_"+name+"%%=() "+f.Source)
		}
	}
	for i := 0; kept < len(s.base) && i < len(s.base); i++ {
		name, _, _ := strings.Cut(s.base[i], "=")
		if !s.Exports(name) {
			unset = append(unset, name)
		}
	}
	slices.Sort(env)
	return env, unset
}

// ownPath returns PATH, if the line has changed it.
func (s *interpreter) ownPath() (dirs string, changed bool) {
	dirs, _ = s.Lookup("PATH")
	given, _ := s.inherited("PATH")
	return dirs, dirs != given
}

// findOnOwnPath looks a program up on a PATH that the line has set. It is then decided by its path, unless that is
// the file that the conclave's PATH gives too.
func (s *interpreter) findOnOwnPath(seg *segment) error {
	name := seg.argv[seg.name]
	if _, changed := s.ownPath(); !changed || strings.Contains(name, "/") {
		return nil
	}
	found, err := s.search(name, true, false)
	if err != nil || len(found) == 0 {
		seg.missing = true
		return err
	}
	if usual, _ := s.Pool.LookPath(name, s.Rights); usual != found[0] {
		seg.path = found[0]
		if !strings.Contains(seg.path, "..") && path.IsAbs(seg.path) {
			seg.path = path.Clean(seg.path)
		}
	}
	return nil
}

// maxPathFolders is how much of a PATH is searched.
const maxPathFolders = 256

// search returns the first or all of the files of that name in the folders of PATH.
func (s *interpreter) search(name string, executable, all bool) (found []string, err error) {
	dirs, _ := s.ownPath()
	for _, dir := range strings.SplitN(dirs, ":", maxPathFolders) {
		file := strings.TrimSuffix(cmp.Or(dir, "."), "/") + "/" + name
		ok, err := s.isFile(file, executable)
		if ok {
			found = append(found, file)
		}
		if err != nil || ok && !all {
			return found, err
		}
	}
	return found, nil
}

func (s *interpreter) isFile(name string, executable bool) (bool, error) {
	info, err := s.stat(name, (*sandbox.Worker).Stat)
	return info != nil && !info.IsDir() && (!executable || info.Mode()&0o111 != 0), err
}

// start runs a program in a worker that has the segment's rights.
func (s *interpreter) start(seg *segment) (int, error) {
	if seg.missing || seg.argv[seg.name] == "" {
		return s.startFailed(seg, sandbox.ErrNotFound)
	}
	w, err := s.workers.get(seg.rights)
	if err != nil {
		return 0, err
	}
	cmd := sandbox.Cmd{
		Argv:      seg.argv[seg.name:],
		Program:   seg.path,
		Env:       slices.Clip(seg.env),
		Unset:     seg.unset,
		Dir:       s.dir.real,
		Umask:     s.umask,
		Limits:    s.limits,
		Files:     s.files.forProgram(),
		Terminal:  s.Terminal,
		HardenGit: seg.rights.HardenGit,
	}
	for _, name := range []string{"PWD", "OLDPWD"} {
		if value, set := s.Lookup(name); set && s.Exports(name) {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	if s.Terminal {
		cmd.Env = append([]string{"TERM=" + terminalType}, cmd.Env...)
	}
	if seg.rights.Proxy && s.Proxy != nil {
		if err := s.Proxy.Prepare(w, &cmd); err != nil {
			return 0, err
		}
	}
	began := time.Now()
	code, err := s.await(seg, w.Start(cmd))
	if err != nil {
		return s.startFailed(seg, err)
	}
	s.noteRun(seg.Command, began)
	if code != 0 && code != codeBrokenPipe {
		s.noteFailure(s.narrow(seg.rights))
	}
	return code, nil
}

const terminalType = "xterm"

// await waits for a program, and passes on a signal that kills its shell.
func (s *interpreter) await(seg *segment, process *sandbox.Process) (int, error) {
	if seg.Command == s.direct {
		s.task.becomes(process)
	}
	ctx := s.task.ctx
	defer context.AfterFunc(ctx, func() {
		if death, ok := errors.AsType[*killed](context.Cause(ctx)); ok {
			_ = process.Signal(death.signal, true) // it may have exited
		}
	})()
	seg.endedBy = process.EndedBy()
	return process.Wait()
}

// reportCrash names the signal that ended a program, as bash does, since the program itself prints nothing.
// It leaves out the signals that ask a process to end.
func (s *interpreter) reportCrash(seg *segment) {
	if seg.endedBy == 0 || seg.Command == s.direct || s.interrupted() != nil {
		return
	}
	switch seg.endedBy {
	case syscall.SIGSEGV, syscall.SIGABRT, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL, syscall.SIGTRAP,
		syscall.SIGSYS, syscall.SIGXCPU, syscall.SIGXFSZ, syscall.SIGKILL:
		name := seg.endedBy.String()
		s.warn("%-24s%s", strings.ToUpper(name[:1])+name[1:], seg.Text)
	}
}

func (s *interpreter) startFailed(seg *segment, err error) (int, error) {
	name := seg.argv[seg.name]
	errno, isErrno := fileProblem(err)
	switch {
	case errors.Is(err, sandbox.ErrNotFound):
		seg.status.notFound = true
		if strings.Contains(name, "/") {
			return s.fail(codeNotFound, "%s: No such file or directory", name)
		} else if seg.replaces {
			return s.fail(codeNotFound, "exec: %s: not found", name)
		}
		return s.fail(codeNotFound, "%s: command not found", name)
	case errors.Is(err, sandbox.ErrNotAllowed):
		return 0, refuse(seg.Command, err, hintPrograms)
	case !isErrno:
		return 0, err
	case errno == syscall.ENOENT:
		return s.fail(codeNotFound, "%s: its interpreter or the current directory does not exist", name)
	case errno == syscall.ENOEXEC:
		return s.runScriptFile(seg)
	}
	if info, _ := s.stat(name, (*sandbox.Worker).Stat); info != nil && info.IsDir() {
		errno = syscall.EISDIR
	}
	s.noteFailure(s.narrow(seg.rights))
	return s.fail(codeNotExecutable, "%s: %s", name, strerror(errno))
}
