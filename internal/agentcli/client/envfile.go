package client

import (
	"fmt"
	"strings"

	"wardgate/internal/conffile"
)

// readVariable returns the last value that a dotenv file gives to name, and looks at no other line.
// The broker reads such files with godotenv, which wardgate-cli cannot use because it links os/exec.
func readVariable(path, name string) (value string, err error) {
	text, err := conffile.ReadText(path)
	if err != nil {
		return "", err
	}
	for _, line := range strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' }) {
		end := strings.IndexAny(line, "=:")
		if end < 0 {
			continue
		}
		if words := strings.Join(strings.Fields(line[:end]), " "); words != name && words != "export "+name {
			continue
		}
		var ok bool
		if value, ok = literalValue(strings.TrimSpace(line[end+1:])); !ok {
			return "", fmt.Errorf("%s: write the value of %s on one line, in single quotes", path, name)
		}
	}
	return value, nil
}

// literalValue takes off quotes and a comment. It refuses a value that godotenv would expand or unescape.
func literalValue(text string) (value string, ok bool) {
	switch {
	case strings.HasPrefix(text, "'"):
		value, _, ok = strings.Cut(text[1:], "'")
		return value, ok && !strings.HasSuffix(value, `\`)
	case strings.HasPrefix(text, `"`):
		value, _, ok = strings.Cut(text[1:], `"`)
		return value, ok && !strings.ContainsAny(value, `$\`)
	}
	if comment := max(strings.LastIndex(text, " #"), strings.LastIndex(text, "\t#")); comment >= 0 {
		text = strings.TrimSpace(text[:comment])
	}
	return text, !strings.Contains(text, "$")
}
