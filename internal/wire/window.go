package wire

import (
	"math/bits"
	"sync"
	"time"
)

const (
	// baseWindow is what a stream needs in flight to be fast on a near link. Each has it towards the daemon.
	baseWindow = 1 << 20
	// leastWindow is what each has towards the broker, which cannot afford baseWindow for all the streams that an
	// agent can stall. It lends the difference to those that it starts, up to startWindows, and to those that move.
	leastWindow  = 32 << 10
	startWindows = 16 << 20
	// leastPiece is the smallest frame into which data is cut to fit a window.
	leastPiece = leastWindow / 4
	// sharedWindow is what the bulk streams of a process may borrow between them, also for distant links.
	sharedWindow = 28 << 20
	// targetRate, in bytes a second, is the rate that a window is sized for.
	targetRate = 400 << 20

	minCostBits = 9
	sizeClasses = 10 // from 1<<minCostBits to MaxData
)

// Memory is what all the links of a process share: their buffers, and the room for larger windows.
// The zero value is ready to use.
type Memory struct {
	payloads [sizeClasses]sync.Pool // of *[]byte
	writes   sync.Pool              // the WebSocket's write buffers

	mu   sync.Mutex
	lent int // of sharedWindow
}

// cost is what a data frame of n bytes takes from a window: the size of the buffer that will hold it.
// So a window bounds memory, however small the frames are.
func cost(n int) int { return 1 << (minCostBits + sizeClass(n)) }

func sizeClass(n int) int { return bits.Len(uint(n-1) >> minCostBits) }

// Buffer returns n bytes, from 1 to MaxData, to be given back with [Memory.Recycle].
func (m *Memory) Buffer(n int) *[]byte {
	buf, ok := m.payloads[sizeClass(n)].Get().(*[]byte)
	if !ok {
		buf = new(make([]byte, cost(n)))
	}
	*buf = (*buf)[:n]
	return buf
}

// Recycle takes back a buffer.
func (m *Memory) Recycle(buf *[]byte) { m.payloads[sizeClass(cap(*buf))].Put(buf) }

// borrow returns how much a stream that has borrowed held may add to its window of least to fill a link of
// this round-trip time. A stream takes at most half of what is free, so a stalled one cannot starve the rest.
func (m *Memory) borrow(least, held int, rtt time.Duration) int {
	want := max(baseWindow, int(min(rtt.Seconds()*targetRate, sharedWindow))) - least - held
	if want <= 0 {
		return 0
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	more := max(0, min(want, (sharedWindow-m.lent-held)/2))
	m.lent += more
	return more
}

// borrowToStart returns what a stream that the broker starts may add to leastWindow.
func (m *Memory) borrowToStart() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.lent >= startWindows {
		return 0
	}
	m.lent += baseWindow - leastWindow
	return baseWindow - leastWindow
}

func (m *Memory) repay(held int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lent -= held
}
