package term

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line escapes every character that does not print, newlines and tabs included.
func Line(s string) string { return escape(s, "") }

// Text is like [Line], but keeps newlines and tabs.
func Text(s string) string { return escape(s, "\n\t") }

// Short is like [Line], for the first limit bytes of s.
func Short(s string, limit int) string { return Line(Cut(s, limit)) }

// Cut returns s, or its first limit bytes and a mark. It splits no character.
func Cut(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit] + "…"
}

func escape(s, keep string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' }) {
		return s
	}
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case shows(r) || strings.ContainsRune(keep, r):
			b.WriteString(s[:size])
		default:
			b.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		}
		s = s[size:]
	}
	return b.String()
}

func shows(r rune) bool {
	return unicode.IsPrint(r) &&
		(r < utf8.RuneSelf || !unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point))
}
