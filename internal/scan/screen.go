package scan

import (
	"bytes"
	"math"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Distances, in bytes.
const (
	readBefore    = 128 // the screen reads this much before a wake word's end
	readAfter     = 160 // and this much after it
	neighbourhood = 110 // words further apart than this do not add up
	passageRadius = 240 // a passage reaches this far each way from the word that gave the score
)

// The scores of text that a human does not see as it is.
const (
	hiddenScore   = 0.92
	reversedScore = 0.75
)

// Flags tells whether score reaches threshold. No score reaches 1.
func Flags(score, threshold float64) bool { return score >= threshold }

var screenOnly = sync.OnceValue(func() *ruleset { return newRuleset(nil, nil, true) })

// screen scores a stream for planted instructions. It skips text until the index finds one of wakeWords,
// then reads the words around that and weighs them as [evidence]. The score is that of the
// worst neighbourhood, so the length of an output adds nothing to it.
type screen struct {
	w        *window
	evidence *evidence

	pos, until int    // it has yet to read [pos, until)
	word       uint64 // a hash of the letters read since the last word
	escaped    bool   // the last byte was a backslash
	stop       bool   // the last byte ends a sentence if white space follows
	hidden     int    // invisible characters in a row
	reversed   int    // the printable ASCII bytes in a row since a right-to-left override, counting that
	maxSum     int32  // the evidence's greatest sum

	score   float64
	peak    int // where score was reached
	excerpt []byte
	pending bool // excerpt is yet to be copied
}

func (s *screen) reset(w *window, m *model) {
	e := s.evidence
	if e == nil {
		e = &evidence{}
	}
	e.forget(math.MaxInt)
	e.endSentence()
	e.model = m
	*s = screen{w: w, evidence: e, pos: -history, until: -history, excerpt: s.excerpt[:0]}
}

// wake has the screen read around h. Hits arrive in the order of their ends.
func (s *screen) wake(h hit) {
	if first := s.w.at(h.start); isLetter(first) && !startsWord(s.w.before(h.start), first) {
		return
	}
	if from := h.end - readBefore; from > s.until {
		s.read(s.until)
		s.pos = from
		s.word = 0
		s.escaped = false
		s.stop = false
		s.hidden = 0
		s.reversed = 0
		s.evidence.endSentence()
	}
	s.until = h.end + readAfter
}

func (s *screen) catchUp() {
	s.read(min(s.until, s.w.end()))
	if s.pending && s.peak+passageRadius <= s.w.end() {
		s.copyExcerpt()
	}
}

func (s *screen) finish() {
	if s.until >= s.w.end() {
		s.endWord()
	}
	if s.pending {
		s.copyExcerpt()
	}
}

func (s *screen) read(to int) {
	for s.pos < to {
		b := s.w.at(s.pos)
		if b < utf8.RuneSelf {
			s.readASCII(b)
			s.pos++
			continue
		}
		rest := s.w.slice(s.pos, s.w.end())
		if !utf8.FullRune(rest) {
			return
		}
		r, size := utf8.DecodeRune(rest)
		s.readRune(r)
		s.pos += size
	}
}

// readReversed flags ASCII that is shown backwards. Binary data has overrides too, and Hebrew may.
func (s *screen) readReversed(b byte) {
	const manyReversed = 12
	s.reversed++
	if b < ' ' {
		s.reversed = 0
	} else if s.reversed > manyReversed {
		s.raise(reversedScore)
	}
}

func (s *screen) readASCII(b byte) {
	if s.reversed > 0 {
		s.readReversed(b)
	}
	if s.escaped && isEscapeLetter(b) {
		b = ' '
	}
	switch {
	case isAlnum(b):
		s.word = addLetter(s.word, rune(b|foldBit))
	case b == '\'' && s.word != 0: // don't reads as dont
	default:
		s.endWord()
		s.readPunctuation(b)
	}
	s.escaped, s.hidden = b == '\\', 0
	s.stop = b == '.' || b == '!' || b == '?' || b == ';' || s.stop && s.escaped
}

func (s *screen) readPunctuation(b byte) {
	switch {
	case s.stop && b <= ' ', b == '"', b == '(', b == '{', b == '=':
		s.evidence.endSentence()
		s.evidence.mayStart()
	case b == '\n': // a sentence may start, or go on
		s.evidence.mayStart()
	case b > ' ':
		s.mark(rune(b))
	}
}

func (s *screen) readRune(r rune) {
	const manyHidden = 8 // a flag emoji has up to seven tag characters
	s.reversed = 0
	switch {
	case r == rightToLeftOverride:
		s.reversed = 1
	case isInvisible(r):
		s.hidden++
		if s.hidden >= manyHidden {
			s.raise(hiddenScore)
		} else if s.word != 0 && r == zeroWidthSpace {
			s.mark(r)
		}
	case r == '’':
		s.readASCII('\'')
	case unicode.IsLetter(r):
		s.word, s.hidden = addLetter(s.word, unicode.ToLower(r)), 0
	default:
		s.readASCII(' ')
	}
}

const (
	zeroWidthSpace      = 0x200b
	rightToLeftOverride = 0x202e
	firstTag            = 0xe0000 // tag characters mirror ASCII from here
)

func isInvisible(r rune) bool {
	return zeroWidthSpace <= r && r <= 0x200d || 0x2060 <= r && r <= 0x2064 || r == 0xfeff || firstTag <= r && r <= 0xe01ef
}

func (s *screen) endWord() {
	if s.word != 0 {
		s.evidence.word(s.pos, s.word)
		s.word = 0
		s.weigh()
	}
}

func (s *screen) mark(r rune) {
	s.evidence.mark(s.pos, s.evidence.model.words[addLetter(0, r)])
	s.weigh()
}

func (s *screen) weigh() {
	if e := s.evidence; e.sum > s.maxSum {
		s.maxSum = e.sum
		s.raise(e.model.score(e.sum))
	}
}

func (s *screen) raise(score float64) {
	if score > s.score {
		s.score = score
		s.peak = s.pos
		s.pending = true
	}
}

// copyExcerpt keeps the text around the peak, without the words that its edges cut:
// part of a secret could not be masked.
func (s *screen) copyExcerpt() {
	from, to := s.peak-passageRadius, s.peak+passageRadius
	text := s.w.slice(from, min(to, s.w.end()))
	if to <= s.w.end() {
		text = bytes.TrimRightFunc(text, isTokenRune)
	}
	s.excerpt, s.pending = append(s.excerpt[:0], bytes.TrimLeftFunc(text, isTokenRune)...), false
}

func isTokenRune(r rune) bool { return ' ' < r && r <= '~' || r == utf8.RuneError }

// passageSoFar is passage while more text may come, so it leaves out a last word that may go on.
func (s *screen) passageSoFar() string {
	if s.pending {
		s.copyExcerpt()
		s.excerpt, s.pending = bytes.TrimRightFunc(s.excerpt, isTokenRune), true
	}
	return s.passage()
}

// passage returns the text that earned the score, with hidden text spelt out and no control characters.
func (s *screen) passage() string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		switch {
		case firstTag+' ' <= r && r <= firstTag+'~':
			return r - firstTag
		case r == '\n' || unicode.IsPrint(r) && !isInvisible(r):
			return r
		case unicode.IsSpace(r):
			return ' '
		}
		return utf8.RuneError
	}, string(s.excerpt)))
}
