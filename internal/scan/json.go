package scan

import "bytes"

// jsonState follows a stream just far enough to tell whether a number in it is a JSON value,
// whose replacement needs quotes to keep the document valid.
type jsonState struct {
	opening  byte // the stream's first byte that is not white space
	last     byte // and its latest
	inString bool
	escaped  bool
}

func (j *jsonState) read(text []byte) {
	if trimmed := bytes.Trim(text, " \t\r\n"); len(trimmed) > 0 {
		if j.opening == 0 {
			j.opening = trimmed[0]
		}
		j.last = trimmed[len(trimmed)-1]
	}
	if j.opening != '{' && j.opening != '[' {
		return
	}
	if i := bytes.LastIndexByte(text, '\n'); i >= 0 { // no string spans lines
		text = text[i:]
		j.inString = false
		j.escaped = false
	}
	for len(text) > 0 {
		if j.escaped {
			text = text[1:]
		}
		var plain []byte
		plain, text, j.escaped = bytes.Cut(text, []byte(`\`))
		j.inString = j.inString != (bytes.Count(plain, []byte(`"`))%2 == 1)
	}
}

// quoteForNumber returns the quote that the replacement of a number needs, if any.
func (j *jsonState) quoteForNumber(before []byte) string {
	isDocument := j.opening == '{' || j.opening == '['
	switch before = bytes.TrimRight(before, " \t"); {
	case bytes.HasSuffix(before, []byte(`\":`)): // JSON within a JSON string
		return `\"`
	case j.inString:
		return ""
	case bytes.HasSuffix(before, []byte(`":`)), isDocument && (j.last == '[' || j.last == ','):
		return `"`
	}
	return ""
}

func isNumber(text []byte) bool { return len(bytes.TrimLeft(text, "0123456789")) == 0 }
