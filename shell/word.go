package shell

import (
	"encoding/base64"
	"slices"
	"strings"
	"unicode/utf8"
)

// Word is one word of a line, with its quotes and escapes resolved.
type Word []Part

// PartKind says what a [Part] stands for. Only a TextPart is known text: [Static] takes a kind that it has no case
// for as unknown, and an [Expander] refuses it. So it is with the zero value.
type PartKind uint8

// The kinds of part. Their numbers are part of the daemon's protocol.
const (
	TextPart  PartKind = iota + 1 // Text
	ParamPart                     // Param; "~" is stored as a quoted $HOME
)

// Part is a piece of a word.
type Part struct {
	Kind   PartKind `json:"kind"`
	Quoted bool     `json:"quoted,omitempty"` // neither split nor globbed
	Text   Text     `json:"text,omitempty"`
	Param  *Param   `json:"param,omitempty"`
}

func textPart(text string, quoted bool) Part {
	return Part{Kind: TextPart, Quoted: quoted, Text: Text(text)}
}

func paramPart(param *Param, quoted bool) Part {
	return Part{Kind: ParamPart, Quoted: quoted, Param: param}
}

// Param is $Name or ${Name Op Arg}. The Name of $? is "?".
type Param struct {
	Name string `json:"name"`
	Op   string `json:"op,omitempty"` // one of  :-  -  :+  +  #  ##  %  %%  or the two below
	Arg  Word   `json:"arg,omitempty"`
}

// The operators of a [Param] that take no word.
const (
	OpLength = "length" // ${#Name}
	OpSlice  = ":"      // ${Name:2} and ${Name:0:2}; Arg has a part for each number
)

// Literal returns the value of a word that is all text, without a glob.
func (w Word) Literal() (text string, ok bool) {
	if !w.isText() || w.globStart() >= 0 {
		return "", false
	}
	return w.PlainText(), true
}

func (w Word) isText() bool {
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
			bytes += len(part.Param.Name) + part.Param.Arg.size()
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

// globStart returns the offset in w.PlainText() at which a glob begins, or -1. A "[" begins one
// only if a "]" follows.
func (w Word) globStart() int {
	offset, bracket := 0, -1
	for _, part := range w {
		if part.Kind != TextPart {
			continue
		}
		for i := 0; !part.Quoted && i < len(part.Text); i++ {
			switch c := part.Text[i]; {
			case bracket >= 0 && (c == ']' || c == '*' || c == '?'):
				return bracket
			case c == '*' || c == '?':
				return offset + i
			case c == '[' && bracket < 0:
				bracket = offset + i
			}
		}
		offset += len(part.Text)
	}
	return -1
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
