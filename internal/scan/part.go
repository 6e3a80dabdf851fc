package scan

import "io"

// Lookback is how much of what comes before a [Part] must be written to it, so that a finding which
// straddles its start is found.
const Lookback = MaxMatch + 1<<10

// maxEcho is the longest possible start of a finding that is shown on a terminal, rather than held back.
// Without it, a typed letter with which some key begins would have no echo.
const maxEcho = 3

// Part is a writer of a pass for output that is read from an offset on, or that may be taken up again.
type Part struct {
	stream *stream
	from   int64
}

// Part returns a writer that is given an output from the offset from, and that scans into w what lies at
// show and after. If terminal is set, the output is a terminal's.
func (p *Pass) Part(w io.Writer, from, show int64, terminal bool) *Part {
	s := &stream{pass: p, w: w, done: int(show - from), shownFrom: int(show - from), terminal: terminal}
	p.streams = append(p.streams, s)
	return &Part{stream: s, from: from}
}

func (p *Part) Write(text []byte) (int, error) { return p.stream.Write(text) }

// Reached returns the offset from which another Part would go on. It is exact during a Write
// to w, which it includes, and once the pass has ended.
func (p *Part) Reached() int64 { return p.from + int64(p.stream.done) }

// Pause is like [Pass.End] for output that goes on. What may be the start of a finding is not shown.
func (p *Pass) Pause() Report {
	p.paused = true
	return p.End()
}

// showable returns the position up to which the input may be shown.
func (s *stream) showable() int {
	sc := s.scanner
	if s.terminal && sc.end()-sc.settled <= maxEcho && len(sc.found) == sc.taken {
		return sc.end()
	}
	return sc.settled
}

// pause is like finish for a stream that goes on: it settles no more findings.
func (s *scanner) pause() {
	if s.set.screen {
		s.screen.finish()
	}
}
