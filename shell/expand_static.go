package shell

import (
	"slices"
	"strings"
)

// Field is what is known of an argument before the line runs.
type Field struct {
	Text    string // the argument or, if Unknown, what it is sure to begin with
	Unknown bool
	Many    bool // Unknown, and it may stand for any number of arguments, each beginning with Text
}

// Static tells what words are sure to expand to. Use one for a whole line: once the line has
// expanded past the limits, every further variable is unknown.
type Static struct {
	// Lookup gives the variables that are sure to be set, and to a known value.
	Lookup func(name string) (value string, known bool)

	words, bytes int
}

// AppendFields appends the arguments that word gives.
func (s *Static) AppendFields(fields []Field, word Word) []Field {
	if word.isText() {
		return append(fields, staticField(word))
	}
	flat, rest := s.knownStart(word)
	splits := slices.ContainsFunc(rest, Part.maySplit)
	globs := slices.ContainsFunc(rest, Part.mayGlob)
	// The unknown rest goes on in the last field.
	if splits || globs {
		flat.Word = flat.With("*", false)
	} else if len(rest) > 0 {
		flat.Word = flat.With("", true)
	}
	anything := Field{Unknown: true, Many: true}
	for field := range flat.split {
		s.words++
		if s.words > MaxWords {
			return append(fields, anything)
		}
		fields = append(fields, staticField(field))
	}
	if len(rest) > 0 {
		fields[len(fields)-1].Unknown = true
	}
	if splits && fields[len(fields)-1] != anything {
		return append(fields, anything)
	}
	return fields
}

// maySplit reports whether the part may give more than one argument, as any of an unknown kind may.
func (p Part) maySplit() bool { return p.Kind != TextPart && (p.Kind != ParamPart || !p.Quoted) }

func (p Part) mayGlob() bool { return !p.Quoted && strings.ContainsAny(string(p.Text), "*?]") }

// Text returns the value of a word that is neither split nor globbed.
func (s *Static) Text(word Word) Field {
	if word.isText() {
		return Field{Text: word.PlainText()}
	}
	flat, rest := s.knownStart(word)
	return Field{Text: flat.PlainText(), Unknown: len(rest) > 0}
}

// knownStart substitutes the parts of word up to the first whose value is unknown.
func (s *Static) knownStart(word Word) (flat flatWord, rest Word) {
	flat.loose = map[int]bool{}
	e := Expander{Lookup: s.Lookup, bytes: s.bytes}
	defer func() { s.bytes = e.bytes }()
	for i, part := range word {
		before := len(flat.Word)
		if !s.knows(part) || e.appendParts(&flat, word[i:i+1], false) != nil {
			for undone := before; undone < len(flat.Word); undone++ {
				delete(flat.loose, undone)
			}
			flat.Word = flat.Word[:before]
			return flat, word[i:]
		}
	}
	return flat, nil
}

// knows reports whether the value of part is known. Patterns are left to the conclave.
func (s *Static) knows(part Part) bool {
	if part.Kind != ParamPart {
		return part.Kind == TextPart
	}
	_, known := s.Lookup(part.Param.Name)
	unknown := func(inner Part) bool { return !s.knows(inner) }
	return known && !part.Param.trims() && !slices.ContainsFunc(part.Param.Arg, unknown)
}

func staticField(field Word) Field {
	text := field.PlainText()
	if start := field.globStart(); start >= 0 {
		return Field{Text: text[:start], Unknown: true, Many: true}
	}
	return Field{Text: text}
}
