package scan

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

const (
	history = 512 // bytes that a window keeps before the first one that is still undecided
	padding = 32  // bytes that may be read past its end
)

// window is the part of a stream that is in memory. Positions count from the stream's start;
// those before it read as newlines, so that looking back needs no special case.
type window struct {
	buf  []byte
	base int // the position of buf[0]
}

func (w *window) reset() {
	w.buf, w.base = append(w.buf[:0], make([]byte, history)...), -history
	for i := range w.buf {
		w.buf[i] = '\n'
	}
}

func (w *window) end() int                  { return w.base + len(w.buf) }
func (w *window) at(pos int) byte           { return w.buf[pos-w.base] }
func (w *window) slice(from, to int) []byte { return w.buf[from-w.base : to-w.base] }

// before returns the few bytes that precede pos.
func (w *window) before(pos int) []byte { return w.slice(pos-24, pos) }

// push appends p, and may forget what lies more than history before keep.
func (w *window) push(p []byte, keep int) {
	if dead := keep - history - w.base; dead > len(w.buf)/2 {
		w.buf = w.buf[:copy(w.buf, w.buf[dead:])]
		w.base += dead
	}
	w.buf = append(slices.Grow(w.buf, len(p)+padding), p...)
}

// padded returns buf followed by bytes of no meaning, so that wide loads may cross its end.
func (w *window) padded() []byte { return w.buf[:len(w.buf)+padding] }

// span is a finding at [start, end).
type span struct {
	start, end int
	rule       *rule
}

type byteSet [256]bool

// addRunes adds every byte that may be part of a rune from lo to hi.
func (s *byteSet) addRunes(lo, hi rune) {
	if hi >= utf8.RuneSelf {
		lo, hi = min(lo, utf8.RuneSelf), 0xff
	}
	for b := lo; b <= hi; b++ {
		s[b] = true
	}
}

func isDigit(b byte) bool  { return b-'0' < 10 }
func isLower(b byte) bool  { return b-'a' < 26 }
func isUpper(b byte) bool  { return b-'A' < 26 }
func isLetter(b byte) bool { return isLower(b | 0x20) }
func isAlnum(b byte) bool  { return isDigit(b) || isLetter(b) }
func isHex(b byte) bool    { return isDigit(b) || (b|0x20)-'a' < 6 }

func isEscapeLetter(b byte) bool {
	return b == 'n' || b == 'r' || b == 't' || b == 'b' || b == 'f'
}

// endsInEscape tells whether the letter or digit that ends text closes a JSON escape,
// a URL escape or a terminal colour, and so is no part of a word that follows.
func endsInEscape(text []byte) bool {
	n := len(text)
	switch last := text[n-1]; {
	case text[n-2] == '\\':
		return isEscapeLetter(last)
	case last == 'm' || last == 'K':
		code := bytes.TrimRight(text[:n-1], "0123456789;")
		return bytes.HasSuffix(code, []byte("\x1b[")) || bytes.HasSuffix(code, []byte(`\u001b[`))
	default:
		return isHex(last) && isHex(text[n-2]) && (text[n-3] == '%' || text[n-5] == 'u' && text[n-6] == '\\')
	}
}

// startsWord tells whether b, after the given text, begins a word.
func startsWord(before []byte, b byte) bool {
	n := len(before)
	switch last := before[n-1]; {
	case last == '\\':
		return !isEscapeLetter(b) && b != 'u'
	case last == 'u' && before[n-2] == '\\':
		return !isHex(b)
	default:
		return !isAlnum(last) || endsInEscape(before)
	}
}
