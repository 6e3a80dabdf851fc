package scan

import "strings"

// Texts scans the separate texts of one response, each whole, and sums up what it found. It belongs to one goroutine.
type Texts struct {
	filter *Filter
	opts   PassOptions
	report Report
	clean  map[string]bool // labels that stayed as they were; a listing repeats its addresses
}

// Texts begins the scan of a response that is made of separate texts.
func (f *Filter) Texts(opts PassOptions) *Texts {
	return &Texts{filter: f, opts: opts, clean: map[string]bool{}}
}

// Text returns text with its findings replaced. It may be shown only if the report of End allows that.
func (t *Texts) Text(text string) string { return t.scan(t.filter.Begin(t.opts), text) }

// Label is like Text, but a finding that would block or ask is redacted instead.
func (t *Texts) Label(text string) string {
	if t.clean[text] {
		return text
	}
	opts := t.opts
	opts.RedactOnly = true
	shown := t.scan(t.filter.Begin(opts), text)
	t.clean[text] = shown == text
	return shown
}

func (t *Texts) scan(pass *Pass, text string) string {
	if text == "" {
		return ""
	}
	shown := &rewritten{original: text}
	w := pass.Writer(shown)
	block := make([]byte, min(len(text), maxBlock))
	for rest := text; rest != ""; {
		n := copy(block, rest)
		_, _ = w.Write(block[:n]) // shown takes all
		rest = rest[n:]
	}
	t.report.add(pass.End())
	_ = pass.Release()
	return shown.String()
}

// rewritten gathers a text, and makes no copy for as long as it is the same as the original.
type rewritten struct {
	original string
	same     int
	changed  strings.Builder
}

func (r *rewritten) Write(p []byte) (int, error) {
	if r.changed.Len() == 0 {
		if rest := r.original[r.same:]; len(p) <= len(rest) && rest[:len(p)] == string(p) {
			r.same += len(p)
			return len(p), nil
		}
		r.changed.Grow(len(r.original))
		r.changed.WriteString(r.original[:r.same])
	}
	return r.changed.Write(p)
}

func (r *rewritten) String() string {
	if r.changed.Len() == 0 {
		return r.original[:r.same]
	}
	return r.changed.String()
}

// End reports on all the texts.
func (t *Texts) End() Report { return t.report }

func (r *Report) add(other Report) {
	for name, n := range other.Redactions {
		count(&r.Redactions, name, n)
	}
	for name, n := range other.Findings {
		count(&r.Findings, name, n)
	}
	if other.Score > r.Score {
		r.Score, r.Passage = other.Score, other.Passage
	}
	r.Blocked = r.Blocked || other.Blocked
	r.NeedsApproval = r.NeedsApproval || other.NeedsApproval
	r.Overflow = r.Overflow || other.Overflow
	r.Flagged = r.Flagged || other.Flagged
	r.Withheld = r.Withheld || other.Withheld
}
