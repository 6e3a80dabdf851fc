package sandbox

import (
	"errors"
	"io/fs"
	"syscall"
)

// The kinds of failure that callers tell apart, with errors.Is.
var (
	// ErrNotFound means that there is no such program.
	ErrNotFound = errors.New("command not found")
	// ErrNotAllowed means that a program, a root or a path is outside what the daemon permits.
	ErrNotAllowed = errors.New("not allowed")
	// ErrLost means that the worker was released or died before it answered.
	ErrLost = errors.New("the sandbox worker ended")
	// ErrNoLoopback means that commands have no network of their own, for want of isolation.
	ErrNoLoopback = errors.New("commands have no loopback of their own")
)

// failure is an error as it crosses between processes. It keeps its text and its kind.
type failure struct {
	Text                 string
	Errno                syscall.Errno
	NotFound, NotAllowed bool
}

func newFailure(err error) *failure {
	if err == nil {
		return nil
	}
	f := &failure{Text: err.Error(), NotFound: errors.Is(err, ErrNotFound), NotAllowed: errors.Is(err, ErrNotAllowed)}
	errors.As(err, &f.Errno)
	return f
}

func (f *failure) Error() string { return f.Text }

func (f *failure) Unwrap() error {
	switch {
	case f.NotFound:
		return ErrNotFound
	case f.NotAllowed:
		return ErrNotAllowed
	case f.Errno != 0:
		return f.Errno
	}
	return nil
}

// pathError gives a worker's failure the type that package os would have given it.
func pathError(op, path string, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return &fs.PathError{Op: op, Path: path, Err: errno}
	}
	return err
}
