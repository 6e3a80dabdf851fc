package audit

import "wardgate/internal/term"

// MaxShortText is how much a short record keeps of each text, and of its arguments together.
const MaxShortText = 8 << 10

// shorten cuts each text that an agent can make long. A line that is cut leaves its size and digest.
func (r *Record) shorten() {
	if len(r.Line) > MaxShortText && r.LineDigest == "" {
		r.LineBytes, r.LineDigest = len(r.Line), digest([]byte(r.Line))
	}
	for _, text := range []*string{
		&r.Line, &r.Tool, (*string)(&r.Scope), &r.Dir, &r.Method, &r.Path, &r.Upstream, &r.Reason, &r.RequestID,
	} {
		*text = term.Cut(*text, MaxShortText)
	}
	r.Args, r.Programs = shortList(r.Args), shortList(r.Programs)
	if len(r.Narrow) > MaxShortText {
		r.Narrow = nil
	}
}

// shortList returns the start of a list, in which the last text ends in the mark of [term.Cut] if more followed.
func shortList(texts []string) []string {
	const eachAlso = len(`"",`)
	room := MaxShortText
	for i, text := range texts {
		if len(text)+eachAlso > room {
			return append(texts[:i:i], term.Cut(text+" ", min(len(text), room)))
		}
		room -= len(text) + eachAlso
	}
	return texts
}

// Shortened reports whether the record may lack some of what was asked for.
func (r *Record) Shortened() bool {
	return r.Phase == Refused && len(r.Dir)+len(r.Action())+2*len(r.Args) >= MaxShortText-len("😀")
}
