package expand

import (
	"slices"
	"strings"

	"wardgate/shell"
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
	// Lookup gives the variables that are sure to be set, and to a known value. IFS is among them while it is.
	Lookup func(name string) (value string, known bool)
	// Sample, if set, gives a text for each part whose value is not known.
	Sample func(part *shell.Part) string

	words, bytes int
}

// AppendFields appends the arguments that word gives.
func (s *Static) AppendFields(fields []Field, word shell.Word) []Field {
	if word.IsText() {
		return append(fields, staticField(word))
	}
	ifs, known := s.Lookup("IFS")
	flat, rest := s.knownStart(word, known)
	splits := slices.ContainsFunc(rest, maySplit)
	// The unknown rest goes on in the last field.
	if splits || slices.ContainsFunc(rest, mayGlob) {
		flat.pieces = append(flat.pieces, piece{text: "*"})
	} else if len(rest) > 0 {
		flat.pieces = append(flat.pieces, piece{quoted: true})
	}
	anything := Field{Unknown: true, Many: true}
	for field := range flat.split(ifs) {
		s.words++
		if s.words > shell.MaxWords {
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

// maySplit reports whether a part may give other than one argument, as any of an unknown kind may.
func maySplit(part shell.Part) bool {
	switch part.Kind {
	case shell.TextPart:
		return false
	case shell.ParamPart:
		p := part.Param
		inner := func(arg shell.Word) bool { return slices.ContainsFunc(arg, maySplit) }
		list := (p.Name == "@" || p.All == "@") && p.Op != shell.OpLength
		return !part.Quoted || list || p.Indirect || p.Defaults() && slices.ContainsFunc(p.Args, inner)
	default:
		return !part.Quoted || part.Kind < shell.TextPart || part.Kind > shell.AssignPart
	}
}

func mayGlob(part shell.Part) bool {
	return !part.Quoted && strings.ContainsAny(string(part.Text), "*?](")
}

// Text returns the value of a word that is neither split nor globbed.
func (s *Static) Text(word shell.Word) Field {
	if word.IsText() {
		return Field{Text: word.PlainText()}
	}
	flat, rest := s.knownStart(word, true)
	var text strings.Builder
	for _, p := range flat.pieces {
		text.WriteString(p.text)
	}
	return Field{Text: text.String(), Unknown: len(rest) > 0}
}

// knownStart substitutes the parts of word up to the first whose value is unknown. Without loose, so is any
// value that would be split.
func (s *Static) knownStart(word shell.Word, loose bool) (flat flatWord, rest shell.Word) {
	for i := range word {
		before := len(flat.pieces)
		known := (loose || word[i].Quoted || word[i].Kind == shell.TextPart) && s.appendPart(&flat, &word[i], false)
		if known {
			continue
		}
		flat.pieces = flat.pieces[:before]
		if s.Sample == nil {
			return flat, word[i:]
		}
		flat.pieces = append(flat.pieces, piece{text: s.Sample(&word[i]), quoted: true})
	}
	return flat, nil
}

// appendPart reports whether the value of part is known. Most operators are left to the conclave.
func (s *Static) appendPart(flat *flatWord, part *shell.Part, loose bool) bool {
	text, known := string(part.Text), part.Kind == shell.TextPart
	switch p := part.Param; {
	case part.Kind == shell.TildePart && text == "":
		text, known = s.Lookup("HOME")
	case part.Kind == shell.ParamPart && !p.Indirect && p.Index == nil && p.All == "":
		text, known = s.Lookup(p.Name)
		loose = true
		if p.Op == "" {
			break
		}
		present := p.Op[0] != ':' || text != ""
		if !known || !p.Defaults() {
			return false
		} else if present == strings.HasSuffix(p.Op, "+") {
			flat.pieces = append(flat.pieces, piece{quoted: part.Quoted})
			return !strings.ContainsAny(p.Op, "=?") &&
				!slices.ContainsFunc(p.Args[0], func(inner shell.Part) bool { return !s.appendPart(flat, &inner, true) })
		}
	}
	s.bytes += len(text)
	flat.pieces = append(flat.pieces, piece{text: text, quoted: part.Quoted, loose: loose && !part.Quoted})
	return known && s.bytes <= shell.MaxExpandedBytes
}

func staticField(field shell.Word) Field {
	text := field.PlainText()
	if start := field.GlobStart(); start >= 0 {
		return Field{Text: text[:start], Unknown: true, Many: true}
	}
	return Field{Text: text}
}
