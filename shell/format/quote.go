package format

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Backslashed quotes text as printf %q does.
func Backslashed(text string) string {
	if text == "" || !printable(text) {
		return Single(text)
	}
	var out []byte
	for i := range len(text) {
		c := text[i]
		if strings.IndexByte(" !\"$&'()*,;<>?[\\]^`{|}", c) >= 0 || c == '#' && i == 0 || tildeAt(text, i) {
			out = append(out, '\\')
		}
		out = append(out, c)
	}
	return string(out)
}

func tildeAt(text string, i int) bool {
	return text[i] == '~' && (i == 0 || text[i-1] == ':' || text[i-1] == '=')
}

// Single quotes text as ${name@Q} does.
func Single(text string) string {
	if !printable(text) {
		return dollarQuoted(text)
	}
	return Verbatim(text)
}

// Verbatim puts text in single quotes whatever it holds, as trap and alias do.
func Verbatim(text string) string {
	if text == "'" {
		return `\'`
	}
	return POSIX(text)
}

// POSIX puts text in single quotes, as one word for any POSIX shell and for git.
func POSIX(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Double quotes text as declare -p does.
func Double(text string) string {
	if !printable(text) {
		return dollarQuoted(text)
	}
	return `"` + strings.NewReplacer(`"`, `\"`, `\`, `\\`, `$`, `\$`, "`", "\\`").Replace(text) + `"`
}

// IfNeeded quotes text with quote, unless a shell would read it as it is.
func IfNeeded(text string, quote func(string) string) string {
	special := !printable(text) || strings.ContainsAny(text, " !\"$&'()*;<>?[\\]^`{|}") || strings.HasPrefix(text, "#")
	for i := 0; i < len(text) && !special; i++ {
		special = tildeAt(text, i)
	}
	if special || text == "" {
		return quote(text)
	}
	return text
}

func printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) })
}

func dollarQuoted(text string) string {
	out := []byte("$'")
	for text != "" {
		_, size := utf8.DecodeRuneInString(text)
		switch i := strings.IndexByte(escapeBytes, text[0]); {
		case i >= 0:
			out = append(out, '\\', escapeLetters[i])
		case text[0] == '\'':
			out = append(out, `\'`...)
		case printable(text[:size]):
			out = append(out, text[:size]...)
		default:
			size = 1
			out = fmt.Appendf(out, `\%03o`, text[0])
		}
		text = text[size:]
	}
	return string(out) + "'"
}
