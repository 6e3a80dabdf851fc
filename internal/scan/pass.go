package scan

import (
	"cmp"
	"io"
	"sync/atomic"
)

// PassOptions are what the agent's tier and the kind of output add to a Filter.
type PassOptions struct {
	Off        bool    // no patterns; the broker's secrets stay masked
	PII        bool    // also redact the pii set
	Screen     bool    // score planted instructions
	Threshold  float64 // the score that flags: 0 flags everything, 1 nothing
	Withhold   bool    // flagged output is not shown
	Live       bool    // an event stream, which cannot be held to its end
	Plain      bool    // with Live: the text is not made of events
	CanAsk     bool    // the caller can ask a human and call Release; otherwise ask redacts
	RedactOnly bool    // a finding that would block or ask is redacted instead
	Secrets    *Values // masked as the broker's own secrets are
}

func (o PassOptions) events() bool { return o.Live && !o.Plain }

// Pass is the scan of one action's output. Each of its writers may be used from a goroutine
// of its own; its methods belong to one goroutine.
type Pass struct {
	filter  *Filter
	set     *ruleset
	opts    PassOptions
	action  Action
	streams []*stream

	// Shared by the streams.
	held    atomic.Int64 // bytes offered for holding under block or ask
	blocked atomic.Bool
	flagged atomic.Bool
	passage atomic.Pointer[string] // as far as it had arrived when it was flagged

	waiting bool // for Release
	paused  bool // the output goes on after End
}

// Begin starts a pass.
func (f *Filter) Begin(opts PassOptions) *Pass {
	switch {
	case opts.Off:
		f, opts.PII = f.compiler.off, false
	case opts.events() && f.passthrough:
		f = f.compiler.defaults
	}
	opts.Withhold = opts.Withhold && opts.Screen && opts.Threshold < 1
	p := &Pass{filter: f, set: f.ruleset(opts.PII, opts.Screen), opts: opts, action: f.action}
	if p.action == Ask && (opts.Live || !opts.CanAsk) || opts.RedactOnly && p.holdsAll() {
		p.action = Redact
	}
	p.flagged.Store(opts.Screen && Flags(0, opts.Threshold))
	return p
}

// Writer returns a writer that scans into w. Its Write fails with [ErrStopped] once a Live stream is stopped.
func (p *Pass) Writer(w io.Writer) io.Writer {
	s := &stream{pass: p, w: w}
	p.streams = append(p.streams, s)
	return s
}

// Holds tells whether output is held back, so that a caller should not send a status line yet.
func (p *Pass) Holds() bool { return p.holdsAll() || p.opts.Withhold && !p.opts.Live }

// Flagged returns the passage that flagged the output, from before its last word is written.
// Any goroutine may call it.
func (p *Pass) Flagged() (passage string, flagged bool) {
	if found := p.passage.Load(); found != nil {
		passage = *found
	}
	return passage, p.flagged.Load()
}

func (p *Pass) holdsAll() bool { return !p.opts.Live && (p.action == Block || p.action == Ask) }
func (p *Pass) withheld() bool { return p.opts.Withhold && p.flagged.Load() }
func (p *Pass) stopped() bool  { return p.blocked.Load() || p.withheld() }

// End flushes what may be shown. Call it once, when every Write has returned.
func (p *Pass) End() Report {
	var r Report
	for _, s := range p.streams {
		s.finish(&r)
	}
	r.Blocked, r.Overflow = p.blocked.Load(), p.held.Load() > MaxHeld
	r.Flagged, r.Withheld = p.flagged.Load(), p.withheld()
	if r.Passage != "" {
		r.Passage = p.filter.compiler.Mask(r.Passage)
	}
	r.NeedsApproval = p.action == Ask && len(r.Findings) > 0 && !p.stopped()
	p.waiting = r.NeedsApproval
	if !p.waiting && !p.stopped() {
		r.Err = cmp.Or(r.Err, p.flush())
	}
	return r
}

// Release writes the output that End kept for approval. It writes nothing in any other case.
func (p *Pass) Release() error {
	if !p.waiting {
		return nil
	}
	p.waiting = false
	return p.flush()
}

func (p *Pass) flush() (err error) {
	for _, s := range p.streams {
		s.flush()
		err = cmp.Or(err, s.err)
	}
	return err
}
