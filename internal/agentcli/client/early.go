package client

import (
	"bytes"
	"errors"
	"io"
	"os"

	"wardgate/internal/api"
)

// earlyPieces is how many reads an earlyInput makes before anybody takes them.
const earlyPieces = 256

// earlyInput reads the start of a command's input while the broker is being dialled. Small input that has ended by
// then travels in the request, which saves a second connection. Nothing waits for the end: the input may be
// waiting for the command's output.
type earlyInput struct {
	source io.Reader
	pieces chan []byte // closed once source has failed, ended or given more than fits in a request
	err    error       // of source; read it only after pieces is closed
	taken  []byte      // from pieces, and not read yet
}

// IsDevice reports whether input is a terminal or the null device, or is a closed file.
func IsDevice(input io.Reader) bool {
	file, ok := input.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err != nil || info.Mode()&os.ModeCharDevice != 0
}

func readEarly(source io.Reader) *earlyInput {
	e := &earlyInput{source: source, pieces: make(chan []byte, earlyPieces), taken: []byte{}}
	go func() {
		defer close(e.pieces)
		buffer := make([]byte, api.MaxInlineInput+1)
		for len(buffer) > 0 && e.err == nil {
			var n int
			n, e.err = source.Read(buffer)
			e.pieces <- buffer[:n]
			buffer = buffer[n:]
		}
	}()
	return e
}

// whole returns all of the input if it is small and has ended, or else nil. It must not follow a Read.
func (e *earlyInput) whole() []byte {
	for {
		select {
		case piece, more := <-e.pieces:
			if more {
				e.taken = append(e.taken, piece...)
			} else if errors.Is(e.err, io.EOF) && len(e.taken) <= api.MaxInlineInput {
				return bytes.Clone(e.taken)
			} else {
				return nil
			}
		default:
			return nil
		}
	}
}

// Read gives the input from its start.
func (e *earlyInput) Read(p []byte) (int, error) {
	for len(e.taken) == 0 {
		var more bool
		if e.taken, more = <-e.pieces; more {
			continue
		}
		if e.err != nil {
			return 0, e.err
		}
		return e.source.Read(p)
	}
	n := copy(p, e.taken)
	e.taken = e.taken[n:]
	return n, nil
}
