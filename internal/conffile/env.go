package conffile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"unicode"
)

// DefaultEnv is the dotenv file that is read when none is named. It need not exist.
const DefaultEnv = ".env"

// OpenEnv returns a lookup in the process environment and then in the dotenv file at path.
// It changes no variable of the process. An empty path means no file.
func OpenEnv(path string) (Lookup, error) {
	if path == "" {
		return os.LookupEnv, nil
	}
	vars, err := ReadEnv(path)
	if err != nil && (path != DefaultEnv || !errors.Is(err, fs.ErrNotExist)) {
		return nil, err
	}
	return func(name string) (string, bool) {
		if value, ok := os.LookupEnv(name); ok {
			return value, true
		}
		value, ok := vars[name]
		return value, ok
	}, nil
}

// ReadEnv returns the variables of a dotenv file. Its errors name a line and never quote a value.
func ReadEnv(path string) (map[string]string, error) {
	return readEnv(path, func(string) bool { return true })
}

// ReadVariable returns one variable of a dotenv file, or "". A fault in another entry is ignored,
// since the file may belong to a project that reads it by other rules.
func ReadVariable(path, name string) (string, error) {
	vars, err := readEnv(path, func(other string) bool { return other == name })
	return vars[name], err
}

func readEnv(path string, wanted func(name string) bool) (map[string]string, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	vars := map[string]string{}
	for _, entry := range ParseEnv(string(text)) {
		if !wanted(entry.Name) {
			continue
		}
		if entry.Err != nil {
			line := 1 + strings.Count(unixLines(string(text[:entry.Start])), "\n")
			return nil, &Error{File: path, Line: line, Err: entry.Err}
		}
		vars[entry.Name] = entry.Value
	}
	return vars, nil
}

// EnvEntry is one NAME=value of a dotenv file.
type EnvEntry struct {
	Name, Value string
	Start, End  int   // the offsets of its lines in the text, with the last line break
	Err         error // set if it cannot be read; Name may then be empty
}

// ParseEnv lists the entries of dotenv text, and goes on after a bad one.
// It is ours because the dotenv libraries turn a reference to an unset name into empty text.
func ParseEnv(text string) []EnvEntry {
	var entries []EnvEntry
	vars := map[string]string{}
	for rest := text; rest != ""; {
		line, next := cutLine(rest)
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			rest = next
			continue
		}
		entry := EnvEntry{Start: len(text) - len(rest)}
		rest = entry.parse(rest, vars)
		entry.End = len(text) - len(rest)
		if entry.Err == nil {
			vars[entry.Name] = entry.Value
		}
		entries = append(entries, entry)
	}
	return entries
}

// parse reads the entry at the start of text, and returns the text after it.
func (e *EnvEntry) parse(text string, vars map[string]string) (rest string) {
	line, rest := cutLine(text)
	separator := strings.IndexAny(line, "=:")
	words := strings.Fields(line[:max(separator, 0)])
	if len(words) == 2 && words[0] == "export" {
		words = words[1:]
	}
	if len(words) != 1 || !isVariableName(words[0]) {
		e.Err = errors.New("want NAME=value, with only letters, digits and _ in the name")
		return rest
	}
	e.Name = words[0]
	value := strings.TrimLeftFunc(line[separator+1:], unicode.IsSpace)
	if strings.IndexAny(value, "“”‘’„") == 0 {
		e.Err = fmt.Errorf(`the value of %s starts with a typographic quote; use ' or "`, e.Name)
		return rest
	}
	if strings.IndexAny(value, `'"`) != 0 {
		e.Value, e.Err = e.expand(withoutComment(line[separator+1:]), false, vars)
		return rest
	}

	quoted := text[len(line)-len(value):] // it may go on over further lines
	end := closingQuote(quoted)
	if end < 0 {
		e.Err = errors.New("a quote is not closed")
		return rest
	}
	after, restAfterQuote := cutLine(quoted[end+1:])
	if after = strings.TrimSpace(after); after != "" && after[0] != '#' {
		e.Err = fmt.Errorf("text follows the closing quote of %s; give each variable a line of its own", e.Name)
		return rest
	}
	e.Value = unixLines(quoted[1:end])
	if quoted[0] == '"' {
		e.Value, e.Err = e.expand(e.Value, true, vars)
	}
	return restAfterQuote
}

// expand replaces the references and escapes in a value that is bare or in double quotes.
func (e *EnvEntry) expand(text string, quoted bool, vars map[string]string) (string, error) {
	escapes, meanings := "$", "$"
	if quoted {
		escapes, meanings = `$"\nr`, "$\"\\\n\r"
	}
	var value strings.Builder
	for text != "" {
		if len(text) > 1 && text[0] == '\\' && strings.Contains(escapes, text[1:2]) {
			value.WriteByte(meanings[strings.IndexByte(escapes, text[1])])
			text = text[2:]
			continue
		}
		name, rest, isReference := cutReference(text)
		if !isReference {
			value.WriteByte(text[0])
			text = text[1:]
			continue
		}
		found, set := vars[name]
		if !set && name != "_" { // shells export _, which no value means to use
			found, set = os.LookupEnv(name)
		}
		if !set {
			problem := "refers to $" + name + ", which is not set above or in the environment"
			if name == "" {
				problem = "has a ${ that is not of the form ${NAME}"
			}
			return "", fmt.Errorf("the value of %s %s; to keep the $, put the value in single quotes: %[1]s='...'",
				e.Name, problem)
		}
		if value.Len()+len(found) > maxExpanded {
			return "", fmt.Errorf("the value of %s expands to more than %d KiB", e.Name, maxExpanded>>10)
		}
		value.WriteString(found)
		text = rest
	}
	return value.String(), nil
}

// maxExpanded bounds a value that references build, since each line could double the one before.
const maxExpanded = 128 << 10

// cutReference takes ${name}, or $NAME in upper case, from the start of text. A bad ${ has no name.
func cutReference(text string) (name, rest string, ok bool) {
	if braced, ok := strings.CutPrefix(text, "${"); ok {
		name, rest, closed := strings.Cut(braced, "}")
		if !closed || !isVariableName(name) {
			name = ""
		}
		return name, rest, true
	}
	bare, ok := strings.CutPrefix(text, "$")
	if !ok {
		return "", text, false
	}
	rest = strings.TrimLeft(bare, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")
	name = strings.TrimSuffix(bare, rest)
	return name, rest, name != ""
}

// closingQuote returns the index of the quote that closes the one at the start of text, or -1.
func closingQuote(text string) int {
	for i := 1; i < len(text); i++ {
		if text[i] == text[0] {
			return i
		}
		if text[i] == '\\' && text[0] == '"' {
			i++
		}
	}
	return -1
}

// withoutComment trims a bare value, which ends at a # that follows a space.
func withoutComment(value string) string {
	afterSpace := false
	for i, r := range value {
		if r == '#' && afterSpace {
			return strings.TrimSpace(value[:i])
		}
		afterSpace = unicode.IsSpace(r)
	}
	return strings.TrimSpace(value)
}

func isVariableName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '.'
	})
}

// cutLine splits text at its first LF, CRLF or CR.
func cutLine(text string) (line, rest string) {
	end := strings.IndexAny(text, "\r\n")
	if end < 0 {
		return text, ""
	}
	return text[:end], strings.TrimPrefix(strings.TrimPrefix(text[end:], "\r"), "\n")
}

func unixLines(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}
