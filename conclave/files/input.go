package files

import (
	"errors"
	"io"
	"os"
	"syscall"
)

var errCutShort = errors.New("the content was cut short")

// A feed carries content to a worker. A pipe also ends when its writer dies, so the true end is
// marked by a byte on a second pipe.
type feed struct {
	content, commit *os.File // the worker's ends

	failed chan struct{} // closed once err is set
	err    error
}

func startFeed(in io.Reader) (*feed, error) {
	content, contentEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	commit, commitEnd, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, content.Close(), contentEnd.Close())
	}
	f := &feed{content: content, commit: commit, failed: make(chan struct{})}
	go func() {
		defer contentEnd.Close()
		defer commitEnd.Close()
		_, err := io.Copy(contentEnd, in)
		if err == nil {
			_, err = commitEnd.Write([]byte{1})
		}
		if err != nil && !errors.Is(err, syscall.EPIPE) {
			f.err = err
			close(f.failed)
		}
	}()
	return f, nil
}

// failure is the error of the feed's source, if it has had one.
func (f *feed) failure() error {
	select {
	case <-f.failed:
		return f.err
	default:
		return nil
	}
}

func (f *feed) close() {
	f.content.Close()
	f.commit.Close()
}

// input is the worker's side of a feed. The zero value is empty.
type input struct{ content, commit *os.File }

// Read returns io.EOF only at an end that the daemon has confirmed.
func (in *input) Read(p []byte) (int, error) {
	if in.content == nil {
		return 0, io.EOF
	}
	n, err := in.content.Read(p)
	if errors.Is(err, io.EOF) {
		if _, err := in.commit.Read(make([]byte, 1)); err != nil {
			return 0, errCutShort
		}
		in.content = nil
	}
	return n, err
}
