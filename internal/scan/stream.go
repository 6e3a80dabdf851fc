package scan

import (
	"bytes"
	"cmp"
	"io"
)

// stream is one writer of a pass: it turns a scanner's findings into output.
type stream struct {
	pass    *Pass
	w       io.Writer
	scanner *scanner // from the first Write to finish
	json    jsonState
	input   binaryCheck

	done        int    // the input before this position has been shown or replaced
	shownFrom   int    // the input before this position is only there to be scanned
	terminal    bool   // see maxEcho
	redactedEnd int    // where the last redacted finding ends
	foundEnd    int    // where the last counted finding ends
	out         []byte // output not yet written
	ended       bool
	err         error

	redactions, findings map[string]int
}

func (s *stream) Write(p []byte) (n int, err error) {
	if s.ended {
		return 0, io.ErrClosedPipe
	}
	if s.scanner == nil {
		s.scanner = s.pass.set.scanner()
		s.scanner.events = s.pass.opts.events()
		if values := s.pass.opts.Secrets; values != nil {
			s.scanner.more = values.secrets
		}
	}
	for n < len(p) && s.failure() == nil {
		block := s.nextBlock(p[n:])
		s.input.read(block)
		s.startWindow()
		s.render(s.scanner.feed(block))
		n += len(block)
	}
	return n, s.failure()
}

func (s *stream) failure() error {
	if s.err == nil && s.pass.opts.Live && s.pass.stopped() {
		return ErrStopped
	}
	return s.err
}

// nextBlock returns how much of p to scan at once. Where output may be withheld, blocks end
// at fixed places, so that what has been shown by then does not depend on the writes.
func (s *stream) nextBlock(p []byte) []byte {
	if !s.pass.opts.Withhold {
		return p[:min(len(p), maxBlock)]
	}
	p = p[:min(len(p), maxBlock-s.scanner.end()%maxBlock)]
	if i := bytes.IndexByte(p, '\n'); i >= 0 && s.pass.opts.Live {
		return p[:i+1]
	}
	return p
}

// startWindow shows the output held for the screen once there is too much of it to hold.
func (s *stream) startWindow() {
	if len(s.out) >= MaxHeld && s.scanner.end()%maxBlock == 0 && !s.pass.holdsAll() && !s.pass.stopped() {
		s.flush()
	}
}

// render deals with the findings and the text that the scanner has settled.
func (s *stream) render(found []span) {
	p, sc := s.pass, s.scanner
	if p.opts.Screen && !p.flagged.Load() && Flags(sc.screen.score, p.opts.Threshold) {
		p.passage.Store(new(p.filter.compiler.Mask(sc.screen.passageSoFar())))
		p.flagged.Store(true)
	}
	for _, f := range found {
		if f.rule.chosen && p.action != Redact {
			s.note(f)
		}
		if f.rule.redacted || p.action == Redact {
			s.redact(f)
		}
	}
	rest := s.textUpTo(s.showable())
	if !p.Holds() && !p.opts.Withhold && len(s.out) == 0 && !p.stopped() {
		s.write(rest)
		return
	}
	s.keep(rest)
	// A live stream that may be withheld is shown a line at a time.
	if !p.Holds() && (!p.opts.Withhold || sc.at(sc.end()-1) == '\n' || sc.end()%maxBlock == 0) {
		s.flush()
	}
}

func (s *stream) note(f span) {
	if s.pass.opts.Live && s.pass.stopped() || f.end <= s.shownFrom {
		return
	}
	if f.start >= s.foundEnd {
		count(&s.findings, f.rule.name, 1)
	}
	s.foundEnd = max(s.foundEnd, f.end)
	if s.pass.action != Block {
		return
	}
	if s.pass.opts.Live && !s.pass.opts.Withhold {
		s.keep(s.textUpTo(f.start))
		s.flush()
	}
	s.pass.blocked.Store(true)
}

// redact replaces f. Findings that overlap share one replacement.
func (s *stream) redact(f span) {
	if s.pass.opts.Live && s.pass.stopped() {
		return
	}
	if f.start >= s.redactedEnd && f.end > s.done {
		s.keep(s.textUpTo(f.start))
		replacement := cmp.Or(f.rule.replacement, s.pass.filter.replacement)
		if s.pass.set.numbers && isNumber(s.scanner.slice(f.start, f.end)) {
			quote := s.json.quoteForNumber(s.scanner.before(f.start))
			replacement = quote + replacement + quote
		}
		s.keep([]byte(replacement))
		count(&s.redactions, f.rule.name, 1)
	}
	if f.end > s.done {
		s.keepLineBreaks(s.scanner.slice(s.done, f.end))
	}
	s.done, s.redactedEnd = max(s.done, f.end), max(s.redactedEnd, f.end)
}

// keepLineBreaks adds the line breaks of replaced text to the output, so that later lines keep their numbers.
func (s *stream) keepLineBreaks(replaced []byte) {
	continues := true // the line began before the replaced text
	for line := range bytes.Lines(replaced) {
		if s.pass.opts.events() && !continues {
			s.keep(emptiedField(line))
		}
		continues = false
		if bytes.HasSuffix(line, []byte("\r\n")) {
			s.keep([]byte("\r\n"))
		} else if bytes.HasSuffix(line, []byte("\n")) {
			s.keep([]byte("\n"))
		}
	}
}

// textUpTo returns the input from where it was last dealt with to pos.
func (s *stream) textUpTo(pos int) []byte {
	if pos <= s.done {
		return nil
	}
	text := s.scanner.slice(s.done, pos)
	s.done = pos
	if s.pass.set.numbers {
		s.json.read(text)
	}
	return text
}

// keep adds text to the output, unless that will never be shown.
func (s *stream) keep(text []byte) {
	if s.pass.holdsAll() && s.pass.held.Add(int64(len(text))) > MaxHeld {
		s.pass.blocked.Store(true)
	}
	if s.pass.stopped() {
		s.out = nil
	} else {
		s.out = append(s.out, text...)
	}
}

func (s *stream) flush() {
	s.write(s.out)
	s.out = s.out[:0]
}

func (s *stream) write(text []byte) {
	if len(text) > 0 && s.err == nil {
		_, s.err = s.w.Write(text)
	}
}

// finish scans to the end and adds what the stream found to r.
func (s *stream) finish(r *Report) {
	s.ended = true
	sc := s.scanner
	if sc == nil {
		return
	}
	if s.pass.paused {
		sc.pause()
		s.render(nil)
	} else {
		s.render(sc.finish())
	}
	if sc.screen.score > r.Score {
		r.Score = sc.screen.score
		if Flags(r.Score, s.pass.opts.Threshold) {
			r.Passage = sc.screen.passage()
		}
	}
	r.Corrupted = r.Corrupted || s.input.binary && len(s.redactions) > 0
	for name, n := range s.redactions {
		count(&r.Redactions, name, n)
	}
	for name, n := range s.findings {
		count(&r.Findings, name, n)
	}
	r.Err = cmp.Or(r.Err, s.err)
	s.scanner = nil
	sc.release()
}

func count(counts *map[string]int, name string, n int) {
	if *counts == nil {
		*counts = map[string]int{}
	}
	(*counts)[name] += n
}
