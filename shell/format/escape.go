// Package format writes text as bash does: [Printf], the escapes of echo -e and $'...', and the ways to quote.
//
// It does no I/O. mvdan/sh's expand.Format lacks %q, floats and widths from arguments, and reads some escapes
// otherwise than bash.
package format

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Dialect is a place in which bash reads backslash escapes. Each has its own octal numbers and its own \c.
type Dialect int

// The dialects.
const (
	DollarQuote Dialect = iota // $'...'
	Echo                       // echo -e
	argument                   // printf's %b
	template                   // printf's format
)

// Unescape resolves the escapes of text. stopped says that a \c has ended the output.
func Unescape(text string, dialect Dialect) (resolved string, stopped bool) {
	var out []byte
	for {
		before, after, found := strings.Cut(text, `\`)
		out = append(out, before...)
		if !found {
			return string(out), false
		}
		if strings.HasPrefix(after, "c") && (dialect == Echo || dialect == argument) {
			return string(out), true
		}
		out, text = appendEscape(out, after, dialect)
	}
}

const (
	escapeLetters = "abEefnrtv\\"
	escapeBytes   = "\a\b\x1b\x1b\f\n\r\t\v\\"
)

// appendEscape resolves the escape that text, which follows a backslash, starts with.
func appendEscape(out []byte, text string, dialect Dialect) (_ []byte, rest string) {
	if text == "" {
		return append(out, '\\'), ""
	}
	c := text[0]
	if i := strings.IndexByte(escapeLetters, c); i >= 0 {
		return append(out, escapeBytes[i]), text[1:]
	}
	inOutput := dialect == Echo || dialect == argument
	switch {
	case c == '0' && inOutput:
		value, length := digits(text[1:], 8, 3)
		return append(out, byte(value)), text[1+length:]
	case '0' <= c && c <= '7' && dialect != Echo:
		value, length := digits(text, 8, 3)
		return append(out, byte(value)), text[length:]
	case c == 'x', c == 'u', c == 'U':
		value, length := digits(text[1:], 16, 2<<strings.IndexByte("xuU", c))
		if length > 0 && c == 'x' {
			return append(out, byte(value)), text[1+length:]
		} else if length > 0 {
			return utf8.AppendRune(out, rune(value)), text[1+length:]
		}
	case strings.IndexByte(`'"?`, c) >= 0 && !inOutput:
		return append(out, c), text[1:]
	case dialect != DollarQuote:
	case strings.HasPrefix(text, "c?"):
		return append(out, '\x7f'), text[2:]
	case strings.HasPrefix(text, `c\\`):
		return append(out, '\\'&0x1f), text[3:]
	case c == 'c' && len(text) > 1:
		return append(out, text[1]&0x1f), text[2:]
	}
	return append(out, '\\'), text
}

// digits reads up to most digits from the start of text.
func digits(text string, base, most int) (value uint64, length int) {
	for ; length < min(most, len(text)); length++ {
		digit, err := strconv.ParseUint(text[length:length+1], base, 8)
		if err != nil {
			break
		}
		value = value*uint64(base) + digit
	}
	return value, length
}
