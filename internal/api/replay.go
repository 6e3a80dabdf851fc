package api

import (
	"errors"
	"io"
	"sync"
)

// ErrNotKept means that input is wanted again from further back than a [Replay] keeps.
var ErrNotKept = errors.New("some of the input was lost on its way")

// smallReplay is how much a Replay keeps before it allocates its whole ring.
const smallReplay = 64 << 10

// Replay keeps the last bytes that were read from a command's input, so that they can be sent again
// after a connection has broken. Its readers may be used side by side.
type Replay struct {
	source  io.Reader
	size    int
	reading sync.Mutex // held during a Read of source

	mu   sync.Mutex
	ring []byte // holds byte n of the input at n % size
	end  int64
	err  error // of source
}

// NewReplay returns a Replay that keeps size bytes.
func NewReplay(source io.Reader, size int) *Replay { return &Replay{source: source, size: size} }

// From returns a reader of the input from offset on.
func (r *Replay) From(offset int64) io.Reader { return &replayReader{r, offset} }

type replayReader struct {
	replay *Replay
	offset int64
}

func (rr *replayReader) Read(p []byte) (int, error) {
	n, err := rr.replay.readAt(p, rr.offset)
	rr.offset += int64(n)
	return n, err
}

func (r *Replay) readAt(p []byte, offset int64) (int, error) {
	if n, err := r.kept(p, offset); n > 0 || err != nil {
		return n, err
	}
	r.reading.Lock()
	defer r.reading.Unlock()
	// The reader of a connection that has broken may have been waiting for source.
	if n, err := r.kept(p, offset); n > 0 || err != nil {
		return n, err
	}
	n, err := r.source.Read(p)
	r.keep(p[:n], err)
	return n, err
}

// kept copies what has been read from source before. It returns neither bytes nor an error if offset is the end.
func (r *Replay) kept(p []byte, offset int64) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case offset == r.end:
		return 0, r.err
	case offset > r.end || offset < max(0, r.end-int64(r.size)):
		return 0, ErrNotKept
	}
	p = p[:min(int64(len(p)), r.end-offset)]
	return copy(p, r.ring[offset%int64(r.size):]), nil
}

func (r *Replay) keep(p []byte, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.err = err
	if needed := r.end + int64(len(p)); needed > int64(len(r.ring)) && len(r.ring) < r.size {
		size := r.size
		if needed <= smallReplay {
			size = min(size, 2*int(needed))
		}
		ring := make([]byte, size)
		copy(ring, r.ring)
		r.ring = ring
	}
	for len(p) > 0 {
		n := copy(r.ring[r.end%int64(r.size):], p)
		r.end += int64(n)
		p = p[n:]
	}
}
