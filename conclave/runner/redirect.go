package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"wardgate/policy"
	"wardgate/shell"
)

// descriptors are the open files of a shell. Among the first three, nil is /dev/null.
type descriptors [shell.MaxDescriptor + 1]*os.File

const standardDescriptors = 3

// write writes from the daemon. It gives up when the line ends, since the descriptor may be a
// FIFO that nobody reads; closing the line's files then ends the write too.
func (s *interpreter) write(fd int, text string) error {
	file := s.files[fd]
	if file == nil {
		return nil
	}
	written := make(chan error, 1)
	go func() {
		_, err := file.WriteString(text)
		written <- err
	}()
	select {
	case err := <-written:
		return err
	case <-s.ended:
		return syscall.EPIPE
	}
}

// inUse returns the descriptors up to the last open one.
func (d *descriptors) inUse() []*os.File {
	n := len(d)
	for n > standardDescriptors && d[n-1] == nil {
		n--
	}
	return d[:n]
}

// opened is files that are closed together.
type opened []*os.File

func (o *opened) close() {
	for _, file := range *o {
		file.Close()
	}
}

// newPipe returns a pipe whose ends block, as programs expect.
func newPipe() (r, w *os.File, err error) {
	if r, w, err = os.Pipe(); err == nil {
		r.Fd() // each call makes its end blocking
		w.Fd()
	}
	return r, w, err
}

// redirect is a [shell.Redirect] with its word expanded.
type redirect struct {
	shell.Redirect
	text    string // a document, or a file as it was named
	path    string // the file: absolute and, for a write, free of symlinks
	problem error  // why it will fail
}

var errAmbiguous = errors.New("ambiguous redirect")

func (s *interpreter) expandRedirect(ctx context.Context, e *shell.Expander, planned shell.Redirect) (redirect, error) {
	r := redirect{Redirect: planned}
	if !r.OpensFile() {
		var err error
		r.text, err = e.Text(r.Target)
		return r, err
	}
	names, err := e.Fields(r.Target)
	if len(names) != 1 {
		r.problem = errAmbiguous
		return r, err
	}
	r.text = names[0]
	r.path = s.dir.join(r.text)
	r.Redirect = r.Named(r.text)
	if r.text == "" {
		r.problem = syscall.ENOENT
	} else if r.Writes() {
		w, err := s.workers.get(ctx, policy.Rights{Write: true})
		if err != nil {
			return r, err
		}
		r.path, r.problem = resolve(w, r.path)
	}
	return r, nil
}

// applyRedirects changes the shell's descriptors, left to right, and adds what it opens to own.
// problem is a redirect that failed as it would in bash; err ends the line.
func (s *interpreter) applyRedirects(ctx context.Context, redirects []redirect, own *opened) (problem, err error) {
	for _, r := range redirects {
		file, err := s.open(ctx, r)
		if errno, ok := fileProblem(err); ok {
			if r.Op == shell.Duplicate {
				return fmt.Errorf("%d: %w", r.From, errno), nil
			}
			s.noteFailure(s.narrow(policy.Rights{Write: r.Writes()}))
			return fmt.Errorf("%.200s: %w", r.text, errno), nil
		} else if errors.Is(err, errAmbiguous) {
			return err, nil
		} else if err != nil {
			return nil, err
		}
		s.files[r.FD] = file
		if file != nil && r.Op != shell.Duplicate {
			*own = append(*own, file)
		}
	}
	return nil, nil
}

func (s *interpreter) open(ctx context.Context, r redirect) (*os.File, error) {
	if r.problem != nil {
		return nil, r.problem
	}
	flag := os.O_RDONLY
	switch r.Op {
	case shell.Duplicate:
		if r.From >= standardDescriptors && s.files[r.From] == nil {
			return nil, syscall.EBADF
		}
		return s.files[r.From], nil
	case shell.Close:
		return closed(r.FD)
	case shell.Null:
		return os.OpenFile(os.DevNull, os.O_RDWR, 0)
	case shell.Document:
		return document(r.text)
	case shell.WriteFile:
		flag = os.O_WRONLY | os.O_CREATE | os.O_TRUNC | syscall.O_NOFOLLOW
	case shell.AppendFile:
		flag = os.O_WRONLY | os.O_CREATE | os.O_APPEND | syscall.O_NOFOLLOW
	case shell.ReadFile:
	}
	w, err := s.workers.get(ctx, policy.Rights{Write: r.Writes()})
	if err != nil {
		return nil, err
	}
	return w.Open(r.path, flag, 0o666)
}

// closed stands in for a closed descriptor: using it fails in the same way, and no file that
// the program opens can take its number.
func closed(fd int) (*os.File, error) {
	switch {
	case fd >= standardDescriptors:
		return nil, nil //nolint:nilnil // these are closed when nil
	case fd == 0:
		return os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	default:
		return os.Open(os.DevNull)
	}
}

// document returns a pipe from which text can be read. Its writer ends with its last reader.
func document(text string) (*os.File, error) {
	r, w, err := newPipe()
	if err != nil {
		return nil, err
	}
	go func() {
		defer w.Close()
		_, _ = w.WriteString(text) // a program need not read its input
	}()
	return r, nil
}
