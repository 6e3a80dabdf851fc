package pattern

import (
	"regexp"
	"strings"

	"wardgate/shell"
)

// MaxRegexpBytes bounds the right side of =~, since a match costs its length times the text's.
const MaxRegexpBytes = 4096

// Regexp compiles a POSIX extended regular expression, with glibc's escapes. It returns nil for a malformed one.
func Regexp(text string, mode Mode) (*regexp.Regexp, error) {
	if len(text) > MaxRegexpBytes {
		return nil, &shell.LimitError{What: "bytes in a regular expression", Max: MaxRegexpBytes}
	}
	source := []byte("(?s)")
	if mode&IgnoreCase != 0 {
		source = []byte("(?si)")
	}
	repeated := false
	for i := 0; i < len(text); i++ {
		afterRepeat := repeated
		repeated = strings.IndexByte("*+?", text[i]) >= 0
		switch c := text[i]; {
		case c == '[':
			length := bracketLength(text[i:])
			source = append(source, strings.ReplaceAll(text[i:i+length], `\`, `\\`)...)
			i += length - 1
		case strings.HasPrefix(text[i:], "(?"), c == '{' && i == 0:
			return nil, nil //nolint:nilnil // malformed
		case repeated && afterRepeat: // a+? repeats a+, and is not a lazy a+
			if source[len(source)-1] != c {
				source[len(source)-1] = '*'
			}
		case strings.HasPrefix(text[i:], "{,"):
			source = append(source, "{0"...)
		case c != '\\' || i+1 == len(text):
			source = append(source, c)
		case '1' <= text[i+1] && text[i+1] <= '9':
			return nil, shell.Unsupported("a back-reference in =~", "use grep -E")
		default:
			i++
			source = append(source, escapeOf(text[i:i+1])...)
		}
	}
	re, _ := regexp.Compile(string(source))
	if re != nil {
		re.Longest()
	}
	return re, nil
}

func escapeOf(c string) string {
	switch c {
	case "w", "W", "s", "S", "b", "B":
		return `\` + c
	case "<", ">":
		return `\b`
	}
	return regexp.QuoteMeta(c)
}

// bracketLength measures the bracket expression that text starts with. One that is not closed takes all of text.
func bracketLength(text string) int {
	rest := strings.TrimPrefix(strings.TrimPrefix(text[1:], "^"), "]")
	for rest != "" && rest[0] != ']' {
		if _, after, ok := enclosed(rest, ":"); ok {
			rest = after
		} else {
			rest = rest[1:]
		}
	}
	return min(len(text), len(text)-len(rest)+1)
}

// InBracket reports whether a regular expression ends inside a bracket expression, where nothing needs quoting.
func InBracket(text string) bool {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '[':
			i += bracketLength(text[i:]+"  ") - 1
			if i >= len(text) {
				return true
			}
		}
	}
	return false
}
