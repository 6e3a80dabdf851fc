package shell

import (
	"encoding/base64"
	"slices"
	"strings"
	"unicode/utf8"
)

// Word is one word of a line, with its quotes and escapes resolved.
type Word []Part

// Part is literal text or, if Param is set, a variable. "~" is stored as a quoted $HOME.
type Part struct {
	Text   Text   `json:"text,omitempty"`
	Quoted bool   `json:"quoted,omitempty"` // neither split nor globbed
	Param  *Param `json:"param,omitempty"`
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

// Literal returns the text of a word that has no variable and no glob.
func (w Word) Literal() (text string, ok bool) {
	if w.hasParam() || w.globStart() >= 0 {
		return "", false
	}
	return w.text(), true
}

func (w Word) hasParam() bool {
	return slices.ContainsFunc(w, func(part Part) bool { return part.Param != nil })
}

func (w Word) with(text string, quoted bool) Word {
	return append(w, Part{Text: Text(text), Quoted: quoted})
}

func (w Word) withUnlessEmpty(unquoted string) Word {
	if unquoted == "" {
		return w
	}
	return w.with(unquoted, false)
}

// merged joins, in place, the neighbouring texts that are quoted alike.
func (w Word) merged() Word {
	out := w[:0]
	for start, end := 0, 0; start < len(w); start = end {
		part := w[start]
		for end++; end < len(w) && part.Param == nil && w[end].Param == nil && w[end].Quoted == part.Quoted; {
			end++
		}
		part.Text = Text(w[start:end].text())
		out = append(out, part)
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

// text joins the parts of a word without variables.
func (w Word) text() string {
	if len(w) == 1 {
		return string(w[0].Text)
	}
	var b strings.Builder
	for _, part := range w {
		b.WriteString(string(part.Text))
	}
	return b.String()
}

// globStart returns the offset in w.text() at which a glob begins, or -1. A "[" begins one
// only if a "]" follows.
func (w Word) globStart() int {
	offset, bracket := 0, -1
	for _, part := range w {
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
