package shell

import (
	"encoding/base64"
	"slices"
	"strings"
	"unicode/utf8"
)

// Word is one word of a line, with its quotes and escapes resolved.
type Word []Part

// PartKind says what a [Part] stands for. Only a TextPart is known text: a kind that has no case is unknown before
// the line runs, and refused when it is expanded. So it is with the zero value.
type PartKind uint8

// The kinds of part. Their numbers are part of the daemon's protocol.
const (
	TextPart    PartKind = iota + 1 // Text
	ParamPart                       // Param
	TildePart                       // "~" and then Text: nothing, "+", "-" or a user's name
	ArithPart                       // $(( Expr ))
	CommandPart                     // $( Body )
	ReadPart                        // <( Body )
	WritePart                       // >( Body )
	AssignPart                      // Assign, as a whole argument of declare or its like
)

// Part is a piece of a word.
type Part struct {
	Kind   PartKind `json:"kind"`
	Quoted bool     `json:"quoted,omitempty"` // neither split nor globbed
	Text   Text     `json:"text,omitempty"`
	Param  *Param   `json:"param,omitempty"`
	Expr   *Word    `json:"expr,omitempty"`
	Body   *List    `json:"body,omitempty"`
	Assign *Assign  `json:"assign,omitempty"`
}

func textPart(text string, quoted bool) Part {
	return Part{Kind: TextPart, Quoted: quoted, Text: Text(text)}
}

func paramPart(param *Param, quoted bool) Part {
	return Part{Kind: ParamPart, Quoted: quoted, Param: param}
}

// Param is $Name or a form of ${ }. The Name of $? is "?".
type Param struct {
	Name     string `json:"name"`
	Indirect bool   `json:"indirect,omitempty"` // ${!Name}
	Index    Word   `json:"index,omitempty"`    // ${Name[Index]}
	All      string `json:"all,omitempty"`      // "@" or "*": ${Name[@]}, ${!Name@}
	Op       string `json:"op,omitempty"`       // as typed, such as  :-  ##  //  ^^  @Q,  or one of those below
	Args     []Word `json:"args,omitempty"`     // what follows Op; "/" and ":" may have two
}

// The operators of a [Param] that are not typed after its name.
const (
	OpLength = "length" // ${#Name}
	OpKeys   = "keys"   // ${!Name[@]}
	OpNames  = "names"  // ${!Name@}
)

// Defaults reports whether the operator tests if the parameter is set: -, =, ? or +, with or without a colon.
func (p *Param) Defaults() bool {
	return p.Op != "" && strings.IndexByte("-=?+", p.Op[len(p.Op)-1]) >= 0
}

// SubscriptLength measures the [subscript] that text starts with, or returns -1 if it is not closed.
func SubscriptLength(text string) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; c {
		case '\\':
			i++
		case '\'', '"':
			i += 1 + strings.IndexByte(text[i+1:], c)
		case '[':
			depth++
		case ']':
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

// Literal returns the value of a word that is all text, without a glob.
func (w Word) Literal() (text string, ok bool) {
	if !w.IsText() || w.GlobStart() >= 0 {
		return "", false
	}
	return w.PlainText(), true
}

// IsText reports whether the word has no part but text.
func (w Word) IsText() bool {
	return !slices.ContainsFunc(w, func(part Part) bool { return part.Kind != TextPart })
}

// With appends a text part to w.
func (w Word) With(text string, quoted bool) Word { return append(w, textPart(text, quoted)) }

func (w Word) withUnlessEmpty(unquoted string) Word {
	if unquoted == "" {
		return w
	}
	return w.With(unquoted, false)
}

// merged joins, in place, the neighbouring texts that are quoted alike.
func (w Word) merged() Word {
	out := w[:0]
	for len(w) > 0 {
		part, n := w[0], 1
		if part.Kind == TextPart {
			for n < len(w) && w[n].Kind == TextPart && w[n].Quoted == part.Quoted {
				n++
			}
			part.Text = Text(w[:n].PlainText())
		}
		out = append(out, part)
		w = w[n:]
	}
	return out
}

// partBytes is what a part counts against [MaxExpandedBytes] besides its text.
const partBytes = 32

func (w Word) size() (bytes int) {
	for _, part := range w {
		bytes += partBytes + len(part.Text)
		if part.Param != nil {
			bytes += len(part.Param.Name) + part.Param.Index.size()
			for _, arg := range part.Param.Args {
				bytes += arg.size()
			}
		} else if part.Expr != nil {
			bytes += part.Expr.size()
		}
	}
	return bytes
}

// PlainText joins the text of a word, as if its other parts were empty.
func (w Word) PlainText() string {
	if len(w) == 1 && w[0].Kind == TextPart {
		return string(w[0].Text)
	}
	var b strings.Builder
	for _, part := range w {
		if part.Kind == TextPart {
			b.WriteString(string(part.Text))
		}
	}
	return b.String()
}

// GlobStart returns the offset in w.PlainText() at which a glob begins, or -1. A "[" begins one
// only if a "]" follows.
func (w Word) GlobStart() int {
	offset, bracket := 0, -1
	for _, part := range w {
		if part.Kind != TextPart {
			continue
		}
		for i := 0; !part.Quoted && i < len(part.Text); i++ {
			c := part.Text[i]
			extended := (c == '+' || c == '@' || c == '!') && i+1 < len(part.Text) && part.Text[i+1] == '('
			wild := c == '*' || c == '?' || extended
			switch {
			case bracket >= 0 && (c == ']' || wild):
				return bracket
			case wild:
				return offset + i
			case c == '[' && bracket < 0:
				bracket = offset + i
			}
		}
		offset += len(part.Text)
	}
	return -1
}

// Steps cuts a word at its slashes.
func (w Word) Steps() []Word {
	steps := []Word{nil}
	for _, part := range w {
		if part.Kind != TextPart {
			steps[len(steps)-1] = append(steps[len(steps)-1], part)
			continue
		}
		for i, text := range strings.Split(string(part.Text), "/") {
			if i > 0 {
				steps = append(steps, nil)
			}
			steps[len(steps)-1] = steps[len(steps)-1].With(text, part.Quoted)
		}
	}
	return steps
}

// ParentAfterGlob reports whether ".." follows a glob, so that the word's start says nothing of where it leads.
func (w Word) ParentAfterGlob() bool {
	if w.GlobStart() < 0 || !strings.Contains(w.PlainText(), "/..") {
		return false
	}
	globbed := false
	for _, step := range w.Steps() {
		if globbed && step.IsText() && step.PlainText() == ".." {
			return true
		}
		globbed = globbed || step.GlobStart() >= 0
	}
	return false
}

// Text is any bytes but NUL. JSON strings hold only UTF-8, so other text travels as a NUL
// followed by base64.
type Text string

// MarshalText implements [encoding.TextMarshaler].
func (t Text) MarshalText() ([]byte, error) {
	if utf8.ValidString(string(t)) {
		return []byte(t), nil
	}
	return base64.StdEncoding.AppendEncode([]byte{0}, []byte(t)), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *Text) UnmarshalText(data []byte) (err error) {
	if len(data) > 0 && data[0] == 0 {
		data, err = base64.StdEncoding.AppendDecode(nil, data[1:])
	}
	*t = Text(data)
	return err
}
