package jobs

import (
	"errors"
	"sync"
	"sync/atomic"
	"syscall"
)

const (
	chunkSize = 128 << 10
	// smallSpool is how much a spool holds on Go's heap, before it takes a chunk.
	smallSpool = 16 << 10
	// minChunks is what a spool keeps whatever the limits say. It covers the lookback of the broker's filter.
	minChunks = 2
)

var errDropped = errors.New("that part of the output is no longer kept")

// chunkPool hands out memory from outside Go's heap, which the collector would let grow to twice its size.
type chunkPool struct {
	mu   sync.Mutex
	free [][]byte
}

func (p *chunkPool) get() []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := len(p.free); n > 0 {
		chunk := p.free[n-1]
		p.free = p.free[:n-1]
		return chunk[:0]
	}
	chunk, err := syscall.Mmap(-1, 0, chunkSize, syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		return make([]byte, 0, chunkSize)
	}
	return chunk[:0]
}

func (p *chunkPool) put(chunk []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = append(p.free, chunk[:chunkSize])
}

// trim gives the free chunks back to the system.
func (p *chunkPool) trim() {
	p.mu.Lock()
	free := p.free
	p.free = nil
	p.mu.Unlock()
	for _, chunk := range free {
		_ = syscall.Munmap(chunk) // fails, and does nothing, for a chunk from the heap
	}
}

// spool keeps the end of one output, addressed by offsets from its very start.
type spool struct {
	pool     *chunkPool
	keep     int64           // at least this much is kept, unless dropOldest is called
	accounts []*atomic.Int64 // each counts the memory held

	mu         sync.Mutex
	chunks     [][]byte // all but the last are full; a lone one may be small, and from the heap
	start, end int64
	held       int64
	closed     bool
}

// write appends p, and reports whether the spool holds more memory than before.
func (s *spool) write(p []byte) (grew bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.held
	for len(p) > 0 && !s.closed {
		last := s.roomFor(len(p))
		n := min(len(p), cap(*last)-len(*last))
		*last = append(*last, p[:n]...)
		s.end += int64(n)
		p = p[n:]
	}
	return s.held > before
}

// roomFor returns the last chunk, once it has room for some of n more bytes.
func (s *spool) roomFor(n int) *[]byte {
	if len(s.chunks) == 0 {
		s.chunks = [][]byte{nil}
	}
	last := &s.chunks[len(s.chunks)-1]
	switch needed := len(*last) + n; {
	case len(*last) == chunkSize:
		if s.end-s.start >= s.keep+chunkSize {
			s.dropFirst()
		}
		s.chunks = append(s.chunks, s.pool.get())
		s.count(chunkSize)
		return &s.chunks[len(s.chunks)-1]
	case needed <= cap(*last), cap(*last) == chunkSize:
	case needed <= smallSpool:
		s.move(last, make([]byte, 0, max(needed, min(2*cap(*last), smallSpool))))
	default:
		s.move(last, s.pool.get())
	}
	return last
}

func (s *spool) move(chunk *[]byte, to []byte) {
	s.count(cap(to) - cap(*chunk))
	*chunk = append(to, *chunk...)
}

func (s *spool) count(bytes int) {
	s.held += int64(bytes)
	for _, account := range s.accounts {
		account.Add(int64(bytes))
	}
}

func (s *spool) dropFirst() {
	first := s.chunks[0]
	s.chunks = s.chunks[1:]
	s.start += int64(len(first))
	s.count(-cap(first))
	if cap(first) == chunkSize {
		s.pool.put(first)
	}
}

// dropOldest frees one chunk, if that keeps all from the given offset on. It reports whether it did.
func (s *spool) dropOldest(keepFrom int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.chunks) <= minChunks || s.start+chunkSize > keepFrom {
		return false
	}
	s.dropFirst()
	return true
}

// bounds returns the offsets of the first byte that is kept, and of the end.
func (s *spool) bounds() (start, end int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.start, s.end
}

// readAt copies what is kept at offset, which may be less than would fit. At the end it copies nothing.
func (s *spool) readAt(p []byte, offset int64) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case offset < s.start:
		return 0, errDropped
	case offset >= s.end:
		return 0, nil
	}
	offset -= s.start
	return copy(p, s.chunks[offset/chunkSize][offset%chunkSize:]), nil
}

// close frees all of the spool. Later writes do nothing.
func (s *spool) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for len(s.chunks) > 0 {
		s.dropFirst()
	}
}
