package scan

import (
	"regexp/syntax"
	"unicode/utf8"
)

// MaxMatch is how far, in bytes, a pattern may look ahead before it must decide.
// It bounds what is held back. A match that is certain and keeps growing is not limited by it.
const MaxMatch = 64 << 10

const (
	unset     = -1
	endOfText = -1 // as a rune
)

// matcher runs a pattern over a stream. It is a Pike machine, like the one in package regexp,
// with two things that regexp cannot offer: it pauses at the end of each write, and it tells
// which bytes may yet become part of a finding. It skips text that is too far from an anchor
// for a match to begin there, which changes none of its findings.
type matcher struct {
	*rule
	w     *window
	found *[]span

	pos       int      // the next byte to read
	readUntil int      // no byte before this may be skipped
	threads   []thread // the attempts alive at pos, the most preferred first
	best      thread   // the best match so far, if bestEnd is set
	bestEnd   int

	next    []thread
	visited []uint32 // for each instruction, the step that last reached it
	steps   uint32
}

// thread is an attempt at a match, whose finding so far is [start, end).
type thread struct {
	pc         uint32
	start, end int
}

func (m *matcher) reset() {
	m.pos = 0
	m.readUntil = 0
	m.threads = m.threads[:0]
	m.bestEnd = unset
}

func (m *matcher) busy() bool { return len(m.threads) > 0 || m.bestEnd != unset }

// undecided returns the first position that may be part of a finding not yet reported.
func (m *matcher) undecided() int {
	first := m.pos
	for _, t := range m.threads {
		if t.start != unset {
			first = min(first, t.start)
		}
	}
	first = max(first, m.pos-MaxMatch)
	if m.bestEnd != unset {
		first = min(first, m.bestEnd)
		if m.best.start != unset {
			first = min(first, m.best.start)
		}
	}
	return first
}

// catchUp reads to the end of the window, whose bytes from the given position on are new.
// The literal anchors among them must have been passed to advance.
func (m *matcher) catchUp(from int) {
	switch a := m.anchor; {
	case a == nil:
		m.readUntil = m.w.end()
	case a.run > 0:
		text := m.w.slice(from, m.w.end())
		for last := a.findRun(text, a.run-1); last < len(text); last = a.findRun(text, last+1) {
			m.advance(from + last + 1)
		}
	}
	m.advance(m.w.end())
}

// advance reads up to the given position, where an anchor ends or may be under way.
func (m *matcher) advance(to int) {
	for m.pos < to {
		if !m.busy() {
			if m.pos >= m.readUntil {
				m.pos, m.readUntil = m.earliestStart(to), to
			}
			for stop := min(to, m.readUntil); m.pos < stop && !m.canStart(); {
				m.pos++
			}
			if m.pos >= min(to, m.readUntil) {
				continue
			}
		}
		rest := m.w.slice(m.pos, m.w.end())
		if !utf8.FullRune(rest) {
			return
		}
		m.step(utf8.DecodeRune(rest))
	}
}

// finish reads what is left once the stream has ended.
func (m *matcher) finish() {
	for m.busy() || m.pos < m.w.end() {
		if m.pos < m.w.end() {
			m.step(utf8.DecodeRune(m.w.slice(m.pos, m.w.end())))
		} else {
			m.step(endOfText, 0)
		}
	}
}

// earliestStart returns where a match could have begun whose anchor is not over before end.
func (m *matcher) earliestStart(end int) int {
	start, limit := end, max(m.pos, end-m.anchor.reach)
	for start > limit && m.anchor.lead[m.w.at(start-1)] {
		start--
	}
	return start
}

func (m *matcher) canStart() bool {
	b := m.w.at(m.pos)
	return m.first[b] && (!m.word || startsWord(m.w.before(m.pos), b))
}

// step moves every thread over r, and reports a match once no thread can better it.
func (m *matcher) step(r rune, size int) {
	m.steps++
	if m.steps == 1 || m.steps == 0 {
		m.steps, m.visited = 1, make([]uint32, len(m.prog.Inst))
	}
	m.next = m.next[:0]
	for _, t := range m.threads {
		if m.follow(t, r) {
			break
		}
	}
	if m.bestEnd == unset && r != endOfText && m.canStart() {
		fresh := thread{pc: uint32(m.prog.Start), start: m.pos, end: unset}
		if m.grouped {
			fresh.start = unset
		}
		m.follow(fresh, r)
		m.bestEnd = unset // a match of no bytes is none
	}
	m.threads, m.next = m.next, m.threads
	m.pos += size
	if m.bestEnd != unset && (len(m.threads) == 0 || m.pos-m.bestEnd > MaxMatch) {
		m.report()
		m.readUntil = max(m.readUntil, m.pos)
		m.pos = m.bestEnd
		m.threads = m.threads[:0]
		m.bestEnd = unset
	}
}

// follow takes t along every path to an instruction that consumes r.
// It returns true at a match, which beats all the paths not yet tried.
func (m *matcher) follow(t thread, r rune) bool {
	for m.visited[t.pc] != m.steps {
		m.visited[t.pc] = m.steps
		inst := &m.prog.Inst[t.pc]
		switch inst.Op {
		case syntax.InstFail:
			return false
		case syntax.InstMatch:
			return m.accept(t)
		case syntax.InstAlt, syntax.InstAltMatch:
			if m.follow(thread{inst.Out, t.start, t.end}, r) {
				return true
			}
			t.pc = inst.Arg
			continue
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^m.context(r) != 0 {
				return false
			}
		case syntax.InstCapture:
			switch inst.Arg {
			case 2:
				t.start = m.pos
			case 3:
				t.end = m.pos
			}
		case syntax.InstNop:
		default:
			if r != endOfText && m.takes(t.pc, r) {
				m.next = append(m.next, thread{inst.Out, t.start, t.end})
			}
			return false
		}
		t.pc = inst.Out
	}
	return false
}

// context returns the assertions that hold before r. Beyond what regexp allows,
// \b holds after an escape such as \n, and $ before a carriage return.
func (m *matcher) context(r rune) syntax.EmptyOp {
	previous := rune(m.w.at(m.pos - 1))
	if m.pos == 0 {
		previous = endOfText
	}
	holds := syntax.EmptyOpContext(previous, r)
	if r == '\r' {
		holds |= syntax.EmptyEndLine
	}
	if syntax.IsWordChar(previous) && endsInEscape(m.w.before(m.pos)) {
		holds |= syntax.EmptyWordBoundary
	}
	return holds
}

func (m *matcher) accept(t thread) bool {
	if !m.grouped {
		t.end = m.pos
	}
	if oldest := m.pos - MaxMatch; t.start != unset && t.start < oldest {
		if m.bestEnd != unset {
			m.report() // its bytes cannot be held any longer
		}
		t.start = oldest
	} else if m.check != nil && !m.check(m.w.before(t.start), m.w.slice(t.start, t.end)) {
		return false
	}
	m.best, m.bestEnd = t, m.pos
	return true
}

func (m *matcher) report() {
	if m.best.start != unset && m.best.start < m.best.end {
		*m.found = append(*m.found, span{m.best.start, m.best.end, m.rule})
	}
}
