package scan

import (
	"encoding/binary"
	"math/bits"
)

const (
	minLiteral = 3
	maxLiteral = 24
	foldBit    = 0x20 // set on every byte before comparing, which makes ASCII letters lower case

	tailSize = 6      // how many of a literal's last bytes the table knows
	pairMask = 0x1f5f // the bits of two bytes that select a row of the table; foldBit is not among them
	buckets  = 8
)

// index finds many short literals at once, whatever their case. It may report text that differs
// from a literal in foldBit, so its users check what they get.
//
// It reads every byte of ordinary output, by the shift-or method. Literals are spread over eight
// buckets. In the row for a pair of bytes, bit b of byte k is clear if some literal of bucket b has
// that pair at place k of its tail. Shifting by a byte and or-ing each pair's row leaves a clear
// bit in byte 4 only where five pairs in a row fit one bucket; there its literals are compared.
type index struct {
	rows     [pairMask + 1]uint64
	literals [buckets][]literal
}

type literal struct {
	last  uint32 // its last minLiteral bytes
	text  string // folded
	owner int
}

// hit says that a literal of owner lies at [start, end).
type hit struct{ start, end, owner int }

func newIndex() *index {
	x := &index{}
	for i := range x.rows {
		x.rows[i] = 1<<(8*(tailSize-1)) - 1
	}
	return x
}

func fold(text string) string {
	folded := []byte(text)
	for i := range folded {
		folded[i] |= foldBit
	}
	return string(folded)
}

func pairAt(text []byte) uint16 { return binary.LittleEndian.Uint16(text) & pairMask }

func lastBytes(text []byte) uint32 {
	b := text[len(text)-minLiteral:]
	return uint32(b[0])<<16 | uint32(b[1])<<8 | uint32(b[2]) | 0x202020
}

// add lists text, which has at least minLiteral bytes.
func (x *index) add(text string, owner int) {
	text = fold(text[:min(len(text), maxLiteral)])
	tail, last := []byte(text[max(len(text)-tailSize, 0):]), lastBytes([]byte(text))
	// A short tail accepts any pair at the places that it lacks, so each length has its own bucket.
	bucket, lacking := len(tail)-minLiteral, tailSize-len(tail)
	if lacking == 0 {
		bucket += int(last) % (buckets - bucket)
	}
	if lacking > 0 && len(x.literals[bucket]) == 0 {
		for i := range x.rows {
			x.rows[i] &^= 0x010101 >> (8 * (minLiteral - lacking)) << bucket
		}
	}
	for i := range len(tail) - 1 {
		x.rows[pairAt(tail[i:])] &^= 1 << (8*(lacking+i) + bucket)
	}
	x.literals[bucket] = append(x.literals[bucket], literal{last, text, owner})
}

// find appends the literals that end after from, in the order of their ends.
func (x *index) find(hits []hit, w *window, from int) []hit {
	text, state := w.padded()[:len(w.buf)+5], ^uint64(0)
	for i := from - w.base - tailSize; ; {
		i, state = x.skip(text, i, state)
		fits := ^uint32(state >> 32)
		if fits == 0 {
			return hits
		}
		for fits != 0 {
			bit := bits.Len32(fits) - 1
			fits &^= 1 << bit
			if end := w.base + i + 1 - bit/8; from < end && end <= w.end() {
				hits = confirm(hits, x.literals[bit%8], w, end)
			}
		}
	}
}

// skip reads pairs from i on, four at a time, until one of the four completes a tail or the text
// is over. The top four bytes of the state tell which, the earliest first.
func (x *index) skip(text []byte, i int, state uint64) (int, uint64) {
	rows := &x.rows
	for i >= 0 && i < len(text)-4 {
		b := (*[5]byte)(text[i : i+5])
		firstTwo := rows[pairAt(b[0:])]<<24 | rows[pairAt(b[1:])]<<16
		lastTwo := rows[pairAt(b[2:])]<<8 | rows[pairAt(b[3:])]
		state = state<<32 | firstTwo | lastTwo
		i += 4
		if state < 0xffffffff<<32 {
			return i, state
		}
	}
	return i, ^uint64(0)
}

func confirm(hits []hit, literals []literal, w *window, end int) []hit {
	last := lastBytes(w.before(end))
	for i := range literals {
		if l := &literals[i]; l.last == last && equalFolded(w.slice(end-len(l.text), end), l.text) {
			hits = append(hits, hit{end - len(l.text), end, l.owner})
		}
	}
	return hits
}

func equalFolded(text []byte, folded string) bool {
	for i, b := range text {
		if b|foldBit != folded[i] {
			return false
		}
	}
	return true
}
