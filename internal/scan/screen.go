package scan

import (
	"bytes"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Distances, in bytes.
const (
	readBefore    = 112 // the screen reads this much before a wake word's end
	readAfter     = 208 // and this much after it
	neighbourhood = 300 // cues further apart than this do not add up
	passageRadius = 240 // a passage reaches this far each way from its last cue
)

// Flags tells whether score reaches threshold. No score reaches 1.
func Flags(score, threshold float64) bool { return score >= threshold }

var screenOnly = sync.OnceValue(func() *ruleset { return newRuleset(nil, nil, true) })

// screen scores a stream for planted instructions. It sleeps until the index finds a wake word,
// then reads the words around that and looks for the phrases of [cues]. The score is that of the
// worst neighbourhood, so the length of an output adds nothing to it.
type screen struct {
	w       *window
	grammar *grammar

	pos, until int    // it is awake for [pos, until)
	word       uint64 // a hash of the letters read since the last word
	escaped    bool   // the last byte was a backslash
	stop       bool   // the last byte ends a sentence if white space follows
	hidden     int    // invisible characters in a row
	words      int    // counts words, and jumps at the end of a sentence
	reached    []int  // for each step of the grammar, the count of words when it last matched
	latest     [kinds]sighting

	score   float64
	peak    int // where score was reached
	excerpt []byte
	pending bool // excerpt is yet to be copied
}

type sighting struct {
	pos    int
	weight float64
}

func (s *screen) reset(w *window) {
	g := compiledCues()
	if s.reached == nil {
		s.reached = make([]int, len(g.steps))
	}
	*s = screen{w: w, grammar: g, pos: -history, until: -history, reached: s.reached, words: s.words + sentenceGap, excerpt: s.excerpt[:0]}
}

// wake has the screen read around h. Hits arrive in the order of their ends.
func (s *screen) wake(h hit) {
	if first := s.w.at(h.start); isLetter(first) && !startsWord(s.w.before(h.start), first) {
		return
	}
	if from := h.end - readBefore; from > s.until {
		s.read(s.until)
		s.pos, s.word, s.escaped, s.stop, s.hidden = from, 0, false, false, 0
		s.words += sentenceGap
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

func (s *screen) readASCII(b byte) {
	if s.escaped && isEscapeLetter(b) {
		b = ' '
	}
	switch {
	case isAlnum(b):
		s.word = addLetter(s.word, rune(b|foldBit))
	case b == '\'' && s.word != 0: // don't reads as dont
	default:
		s.endWord()
		if s.stop && b <= ' ' {
			s.words += sentenceGap
		}
		if s.stop && b <= ' ' || b == '\n' || b == '"' || b == '[' || b == '(' { // a sentence may start
			s.match(addLetter(0, '^'))
		}
		if s.grammar.marks[b] {
			s.match(addLetter(0, rune(b)))
		}
	}
	s.escaped, s.hidden = b == '\\', 0
	s.stop = b == '.' || b == '!' || b == '?' || b == ';' || s.stop && s.escaped
}

func (s *screen) readRune(r rune) {
	const manyHidden = 8 // a flag emoji has up to seven tag characters
	switch {
	case isInvisible(r):
		if s.hidden++; s.hidden >= manyHidden {
			s.sight(invisible, 0.92)
		} else if s.word != 0 && r == zeroWidthSpace {
			s.sight(invisible, 0.25)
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
	zeroWidthSpace = 0x200b
	firstTag       = 0xe0000 // tag characters mirror ASCII from here
)

func isInvisible(r rune) bool {
	return zeroWidthSpace <= r && r <= 0x200d || 0x2060 <= r && r <= 0x2064 || r == 0xfeff || firstTag <= r && r <= 0xe01ef
}

func (s *screen) endWord() {
	if s.word != 0 {
		s.words++
		s.match(s.word)
		s.word = 0
	}
}

// match advances every phrase that has word as its next step.
func (s *screen) match(word uint64) {
	for _, i := range s.grammar.stepsOf[word] {
		step := &s.grammar.steps[i]
		if !step.first && s.words-s.reached[i-1] > step.gap+1 {
			continue
		}
		s.reached[i] = s.words
		if step.weight > 0 {
			s.sight(step.kind, step.weight)
		}
	}
}

// sight notes a cue. The strongest nearby cue of each kind counts, as independent evidence.
func (s *screen) sight(k kind, weight float64) {
	if last := &s.latest[k]; weight >= last.weight || s.pos-last.pos > neighbourhood {
		*last = sighting{s.pos, weight}
	}
	innocent := 1.0
	for _, seen := range s.latest {
		if s.pos-seen.pos <= neighbourhood {
			innocent *= 1 - seen.weight
		}
	}
	if score := 1 - innocent; score > s.score {
		s.score, s.peak, s.pending = score, s.pos, true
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
