package expand

import (
	"iter"
	"strings"
	"unicode/utf8"

	"wardgate/shell"
)

// DefaultIFS is what splits words unless a line says otherwise.
const DefaultIFS = " \t\n"

// IFS returns the characters at which words are split.
func (e *Expander) IFS() string {
	if ifs, set := e.Lookup("IFS"); set {
		return ifs
	}
	return DefaultIFS
}

// separator is what joins the items of "$*".
func (e *Expander) separator() string {
	ifs := e.IFS()
	_, size := utf8.DecodeRuneInString(ifs)
	return ifs[:size]
}

// flatWord is a word whose variables and substitutions have been replaced by their values.
type flatWord struct {
	pieces []piece
	splits bool // it may become several fields
}

type piece struct {
	text     string
	quoted   bool
	loose    bool // it is split
	apart    bool // it begins a new field, as an item of "$@" does
	expanded bool // it is a value, and was not typed
}

// IsBlank reports whether a character of IFS is one of those that may stand in a run.
func IsBlank(c byte) bool { return c == ' ' || c == '\t' || c == '\n' }

// split yields the fields of the word, cut at the characters of ifs in its loose pieces.
func (f *flatWord) split(ifs string) iter.Seq[shell.Word] {
	return func(yield func(shell.Word) bool) {
		var field shell.Word
		afterBlank := false // blanks ended the last field, so one other delimiter may follow without making a field
		for _, p := range f.pieces {
			if p.apart && len(field) > 0 {
				if !yield(field) {
					return
				}
				field = nil
			}
			for rest := p.text; rest != "" && p.loose; {
				at := strings.IndexAny(rest, ifs)
				if at < 0 {
					field = field.With(rest, false)
					break
				} else if at > 0 {
					field = field.With(rest[:at], false)
				}
				blank, ends := IsBlank(rest[at]), len(field) > 0
				if (ends || !blank && !afterBlank) && !yield(field) {
					return
				}
				afterBlank = blank && (ends || afterBlank)
				_, size := utf8.DecodeRuneInString(rest[at:])
				field, rest = nil, rest[at+size:]
			}
			if !p.loose && (p.quoted || p.text != "") {
				field = field.With(p.text, p.quoted)
			}
		}
		if len(field) > 0 {
			yield(field)
		}
	}
}
