package runner

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"wardgate/conclave/sandbox"
	"wardgate/policy"
	"wardgate/shell"
	"wardgate/shell/expand"
)

// redirect is a [shell.Redirect] with its word expanded.
type redirect struct {
	shell.Redirect
	text    string // a document, or a file as it was named
	path    string // the file: absolute and, for a write, free of symlinks
	problem error  // why it will fail
}

var (
	errAmbiguous = errors.New("ambiguous redirect")
	errExists    = errors.New("cannot overwrite existing file")
)

func (s *interpreter) expandRedirects(seg *segment) error {
	for _, planned := range seg.Redirects {
		err := s.expandRedirect(seg, planned)
		failure, ok := errors.AsType[*expand.Error](err)
		forks := len(seg.argv) > 0 && s.functions[seg.argv[0]] == nil && shell.ClassOf(seg.argv[0]) == shell.Program
		if ok && forks { // bash meets it after the fork, so the shell goes on
			seg.redirects = append(seg.redirects, redirect{problem: failure})
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *interpreter) expandRedirect(seg *segment, planned shell.Redirect) (err error) {
	r := redirect{Redirect: planned}
	duplicates := r.Op == shell.DuplicateIn || r.Op == shell.DuplicateOut
	if !r.OpensFile() && !duplicates {
		r.text, err = s.Text(r.Target)
		seg.redirects = append(seg.redirects, r)
		return err
	}
	names, err := s.Fields(r.Target)
	switch {
	case err != nil:
		return err
	case len(names) != 1, duplicates && r.Duplicated(names[0]) == nil:
		r.text, r.problem = r.Target.String(), errAmbiguous
	case duplicates:
		for _, step := range r.Duplicated(names[0]) {
			err = errors.Join(err, s.expandRedirect(seg, step))
		}
		return err
	case shell.IsSocket(names[0]):
		return shell.ErrSocket
	default:
		r.text = names[0]
		err = s.locate(&r)
	}
	seg.redirects = append(seg.redirects, r)
	return err
}

// locate finds the file of a redirect whose text is known.
func (s *interpreter) locate(r *redirect) error {
	r.path = s.dir.join(r.text)
	r.Redirect = r.Named(r.text)
	if r.text == "" {
		r.problem = syscall.ENOENT
	} else if r.Writes() {
		w, err := s.leases.get(policy.Rights{Write: true})
		if err != nil {
			return err
		}
		r.path, r.problem = resolve(w, r.path)
	}
	return nil
}

// applyRedirects changes the shell's descriptors, left to right. It returns an exit code if one fails as in bash.
func (s *interpreter) applyRedirects(redirects []redirect) (int, error) {
	for i := range redirects {
		r := &redirects[i]
		f, err := s.open(r)
		if err == nil {
			err = s.place(r, f)
		}
		if err != nil {
			return s.redirectFailed(r, err)
		}
	}
	return 0, nil
}

func (s *interpreter) redirectFailed(r *redirect, err error) (int, error) {
	errno, isErrno := fileProblem(err)
	failure, inExpansion := errors.AsType[*expand.Error](err)
	switch {
	case isErrno && r.Op == shell.Duplicate:
		return s.fail(codeFailed, "%d: %s", r.From, strerror(errno))
	case isErrno:
		s.noteFailure(s.narrow(policy.Rights{Write: r.Writes()}))
		return s.fail(codeFailed, "%.200s: %s", r.text, strerror(errno))
	case inExpansion && failure.Fatal && !s.nested && !s.Options.Has(expand.ErrExit):
		return s.fail(codeNotFound, "%v", err)
	case inExpansion:
		return s.fail(codeFailed, "%v", err)
	case errors.Is(err, errAmbiguous), errors.Is(err, errExists):
		return s.fail(codeFailed, "%.200s: %v", r.text, err)
	}
	return 0, err
}

// firstNamedFD is the lowest descriptor that {name}>file takes.
const firstNamedFD = 10

// place puts an open file where a redirect says.
func (s *interpreter) place(r *redirect, f *file) error {
	if r.Variable == "" {
		if r.FD <= shell.MaxDescriptor {
			s.files.redirect(r.FD, f)
		}
		return nil
	}
	if r.Op == shell.Close {
		value, _ := s.Lookup(r.Variable)
		fd, ok := shell.Descriptor(value)
		if !ok || fd > shell.MaxDescriptor {
			r.text = r.Variable
			return errAmbiguous
		}
		s.files.set(fd, nil)
		return nil
	}
	fd := firstNamedFD
	for s.files.get(fd) != nil {
		fd++
	}
	if fd > shell.MaxDescriptor {
		f.release()
		return syscall.EMFILE
	}
	s.files.set(fd, f)
	return s.Set(r.Variable, strconv.Itoa(fd))
}

// open returns the file of a redirect, or nil for one that closes its descriptor.
func (s *interpreter) open(r *redirect) (*file, error) {
	if r.problem != nil {
		return nil, r.problem
	}
	flag := os.O_CREATE | syscall.O_NOFOLLOW
	switch r.Op {
	case shell.Duplicate:
		if s.files.get(r.From) == nil && r.From != r.FD {
			return nil, syscall.EBADF
		}
		return s.files.get(r.From).retain(), nil
	case shell.Close:
		return nil, nil //nolint:nilnil // see above
	case shell.Null:
		return new(file), nil
	case shell.Document:
		return s.document(r.text)
	case shell.WriteFile, shell.ClobberFile:
		flag |= os.O_WRONLY | os.O_TRUNC
	case shell.AppendFile:
		flag |= os.O_WRONLY | os.O_APPEND
	case shell.UpdateFile:
		flag |= os.O_RDWR
	case shell.ReadFile:
		flag = os.O_RDONLY
	default:
		return nil, fmt.Errorf("this daemon does not know the redirect %q", r.Op)
	}
	return s.openFile(r, flag)
}

func (s *interpreter) openFile(r *redirect, flag int) (*file, error) {
	guarded := r.Op == shell.WriteFile && s.Options.Has(expand.NoClobber)
	created := false
	if guarded || s.umask != nil && r.Writes() {
		info, err := s.stat(r.path, (*sandbox.Worker).Stat)
		if err != nil {
			return nil, err
		} else if guarded && info != nil && info.Mode().IsRegular() {
			return nil, errExists
		}
		created = info == nil && s.umask != nil
	}
	w, err := s.workers.get(policy.Rights{Write: r.Writes()})
	if err != nil {
		return nil, err
	}
	mode := os.FileMode(0o666)
	if created {
		flag, mode = flag|os.O_EXCL, mode&^os.FileMode(*s.umask)
	}
	opened, err := w.Open(r.path, flag, mode)
	if err != nil {
		return nil, err
	}
	if created {
		_ = opened.Chmod(mode) // the worker's own umask has applied too; where this fails the file is only more private
	}
	return s.own(opened)
}

// document returns a pipe from which text can be read. Its writer ends with its last reader.
func (s *interpreter) document(text string) (*file, error) {
	r, w, err := s.pipe()
	if err != nil {
		return nil, err
	}
	memory := &s.memory
	write := func() {
		_, _ = w.WriteString(text) // a program need not read its input
		w.release()
		memory.Add(int64(-len(text)))
	}
	if memory.Add(int64(len(text))) > expand.MaxLineBytes {
		r.release()
		write()
		return nil, &shell.LimitError{What: "bytes in open heredocs", Max: expand.MaxLineBytes}
	}
	if len(text) <= atomicPipeBytes {
		write()
	} else {
		go write()
	}
	return r, nil
}
