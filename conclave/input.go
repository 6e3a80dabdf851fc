package conclave

import (
	"io"
	"os"
)

// input reads what the broker sends an action. It ends in io.EOF only if the input is whole;
// if it passes its limit, it stops the action.
type input struct {
	source      func() ([]byte, error) // gives the next piece
	stop        func(error)
	limit, read int64
	pending     []byte
	err         error
}

func (in *input) Read(p []byte) (int, error) {
	if len(in.pending) == 0 && in.err == nil {
		in.pending, in.err = in.next()
	}
	n := copy(p, in.pending)
	in.pending = in.pending[n:]
	return n, in.err
}

func (in *input) next() ([]byte, error) {
	data, err := in.source()
	if err != nil {
		return nil, err
	}
	in.read += int64(len(data))
	if in.read > in.limit {
		err := refused("the input passed max_input_bytes (%d), so the action was stopped", in.limit)
		in.stop(err)
		return nil, err
	}
	return data, nil
}

// feed returns a pipe to be a command's stdin, which shows an end of file only if in has one. The caller calls
// done once no process is left that could take the closing of the pipe for the end of the input.
func feed(in io.Reader) (stdin *os.File, done func(), err error) {
	sink, stdin, err := pipe(writeEnd)
	if err != nil {
		return nil, nil, err
	}
	go func() {
		if _, err := io.Copy(sink, in); err == nil {
			sink.Close()
		}
	}()
	return stdin, func() {
		sink.Close()
		stdin.Close()
	}, nil
}
