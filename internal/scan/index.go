package scan

import (
	"encoding/binary"
	"slices"
)

const (
	minLiteral = 3
	maxLiteral = 16
	foldBit    = 0x20 // set on every byte before comparing, which makes ASCII letters lower case
	foldGram   = 0x20202020
)

// index finds many short literals at once, whatever their case. It is the only code that reads
// every byte of ordinary output: it hashes each four bytes into a table that is nearly all zeros.
// It may report text that differs from a literal in foldBit, so its users check what they get.
type index struct {
	table [1 << 16]byte
	grams map[uint32][]literal
}

type literal struct {
	text   string // folded
	offset int    // of the gram in text
	owner  int
}

// hit says that a literal of owner lies at [start, end).
type hit struct{ start, end, owner int }

func fold(text string) string {
	folded := []byte(text)
	for i := range folded {
		folded[i] |= foldBit
	}
	return string(folded)
}

func slot(gram uint32) uint32 { return (gram | foldGram) * 0x9e3779b1 >> 16 }

// add lists text, of at least minLiteral bytes, under its rarest four.
func (x *index) add(text string, owner int) {
	text = fold(text[:min(len(text), maxLiteral)])
	if len(text) > minLiteral {
		offset := rarestGram(text)
		x.list(text[offset:], literal{text, offset, owner})
		return
	}
	for next := range 256 {
		if next&foldBit != 0 {
			x.list(text+string([]byte{byte(next)}), literal{text, 0, owner})
		}
	}
}

func (x *index) list(at string, l literal) {
	gram := binary.LittleEndian.Uint32([]byte(at))
	if x.grams == nil {
		x.grams = map[uint32][]literal{}
	}
	x.grams[gram] = append(x.grams[gram], l)
	x.table[slot(gram)] = 1
}

func rarestGram(text string) (offset int) {
	const commonFirst = "etrnisao lcdupfmgh"
	best := -1
	for i := 0; i+4 <= len(text); i++ {
		rarity := 0
		for _, b := range []byte(text[i : i+4]) {
			rarity += slices.Index(append([]byte(commonFirst), b), b)
		}
		if rarity > best {
			best, offset = rarity, i
		}
	}
	return offset
}

// find appends the literals that end after from, in the order of their ends.
func (x *index) find(hits []hit, w *window, from int) []hit {
	size, padded := len(w.buf), w.padded()
	for i := from - w.base - maxLiteral; ; i += stride {
		i += x.skip(padded[i : size+2*stride])
		if i >= size {
			break
		}
		for j := i; j < i+stride; j++ {
			if gram := binary.LittleEndian.Uint32(padded[j:]); x.table[slot(gram)] != 0 {
				hits = x.confirm(hits, w, gram, w.base+j, from)
			}
		}
	}
	slices.SortFunc(hits, func(a, b hit) int { return a.end - b.end })
	return hits
}

// stride is how many positions skip tests at a time.
const stride = 8

// skip returns how many bytes at the start of text begin no listed gram.
func (x *index) skip(text []byte) int {
	t, i := &x.table, 0
	for ; i <= len(text)-2*stride; i += stride {
		b := (*[2 * stride]byte)(text[i : i+2*stride])
		if t[slotAt(b, 0)]|t[slotAt(b, 1)]|t[slotAt(b, 2)]|t[slotAt(b, 3)]|
			t[slotAt(b, 4)]|t[slotAt(b, 5)]|t[slotAt(b, 6)]|t[slotAt(b, 7)] != 0 {
			break
		}
	}
	return i
}

func slotAt(b *[2 * stride]byte, i int) uint32 { return slot(binary.LittleEndian.Uint32(b[i:])) }

func (x *index) confirm(hits []hit, w *window, gram uint32, pos, from int) []hit {
	for _, l := range x.grams[gram|foldGram] {
		start := pos - l.offset
		if end := start + len(l.text); from < end && end <= w.end() && equalFolded(w.slice(start, end), l.text) {
			hits = append(hits, hit{start, end, l.owner})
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
