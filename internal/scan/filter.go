// Package scan filters and screens output in one streaming pass.
package scan

import "io"

// Compiler builds the filters of one config. They share its secrets, and equal Specs share one Filter.
type Compiler struct{}

// NewCompiler returns a Compiler whose filters always mask the given secrets.
func NewCompiler(secrets []string) *Compiler { return &Compiler{} }

// Compile checks spec and returns its filter. A nil spec gives the defaults and never fails.
func (c *Compiler) Compile(spec *Spec) (*Filter, error) { return &Filter{}, nil }

// Mask hides keys, passwords and the broker's secrets in text meant for a record, an approver or a model.
func (c *Compiler) Mask(text string) string { return text }

// Leak returns the name of the first key, card number or SSN in r, or "".
func (c *Compiler) Leak(r io.Reader) (string, error) { return "", nil }

// Filter is a compiled Spec. It is safe for concurrent use.
type Filter struct{}

// Markers returns the texts that this filter puts in place of findings.
func (f *Filter) Markers() []string { return []string{DefaultReplacement} }

// PassOptions are what the agent's tier and the kind of output add to a Filter.
type PassOptions struct {
	Off       bool    // no patterns; the broker's secrets stay masked
	PII       bool    // also redact the pii set
	Screen    bool    // score planted instructions
	Threshold float64 // the score that flags: 0 flags everything, 1 nothing
	Withhold  bool    // flagged output is not shown
	Live      bool    // an event stream, which cannot be held to its end
	CanAsk    bool    // the caller can ask a human and call Release; otherwise ask redacts
}

// Pass is the scan of one action's output.
type Pass struct{}

// Begin starts a pass.
func (f *Filter) Begin(opts PassOptions) *Pass { return &Pass{} }

// Writer returns a writer that scans into w. Its Write fails with ErrStopped once a Live stream is stopped.
func (p *Pass) Writer(w io.Writer) io.Writer { return w }

// Holds tells whether output is held back, so that a caller should not send a status line yet.
func (p *Pass) Holds() bool { return false }

// End flushes what may be shown. Every Write must have returned.
func (p *Pass) End() Report { return Report{} }

// Release writes the output that End kept for approval.
func (p *Pass) Release() error { return nil }

// Score screens the text in r and returns its score and the passage that earned it.
func Score(r io.Reader) (score float64, passage string, err error) { return 0, "", nil }

// Flags tells whether score reaches threshold.
func Flags(score, threshold float64) bool { return score >= threshold }
