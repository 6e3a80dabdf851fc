package shell

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Expander gives words their final values. It counts what it yields against [MaxWords] and
// [MaxExpandedBytes], so use a new one for each command.
type Expander struct {
	Lookup  func(name string) (value string, set bool)
	NoUnset bool // set -u
	Files   Files

	words, bytes int
}

// Files is the file system that globs see. Paths are as typed: absolute, or relative to the
// current directory. A path that does not exist or may not be read is no error.
type Files interface {
	ReadDir(dir string) (names []string, err error)
	Exists(path string) (bool, error)
}

// UnboundError is an unset variable under set -u.
type UnboundError struct{ Name string }

func (e *UnboundError) Error() string { return e.Name + ": unbound variable" }

// Fields expands words into arguments: variables, then splitting, then globs.
func (e *Expander) Fields(words ...Word) ([]string, error) {
	fields := make([]string, 0, len(words))
	for _, word := range words {
		flat, err := e.substitute(word)
		if err != nil {
			return nil, err
		}
		for field := range flat.split {
			matches, err := e.glob(field)
			if err != nil {
				return nil, err
			}
			if len(matches) == 0 {
				matches = []string{field.PlainText()}
			}
			fields = append(fields, matches...)
			e.words += len(matches)
			if e.words > MaxWords {
				return nil, tooManyWords()
			}
		}
	}
	return fields, nil
}

// Text expands a word that is neither split nor globbed: an assigned value or a document.
func (e *Expander) Text(word Word) (string, error) {
	flat, err := e.substitute(word)
	return flat.PlainText(), err
}

// flatWord is a word whose variables have been replaced by their values.
type flatWord struct {
	Word
	loose map[int]bool // the parts that came from an unquoted variable, and so are split
}

// substitute replaces the variables of word. After an error it returns the parts before it.
func (e *Expander) substitute(word Word) (flatWord, error) {
	if word.isText() {
		return flatWord{Word: word}, nil
	}
	flat := flatWord{loose: map[int]bool{}}
	err := e.appendParts(&flat, word, false)
	return flat, err
}

func (e *Expander) appendParts(flat *flatWord, word Word, loose bool) error {
	for _, part := range word {
		var err error
		switch part.Kind {
		case TextPart:
			err = e.appendText(flat, part, loose)
		case ParamPart:
			err = e.appendParam(flat, part.Param, part.Quoted)
		default:
			err = fmt.Errorf("cannot expand a part of kind %d", part.Kind)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// countBytes counts text against [MaxExpandedBytes].
func (e *Expander) countBytes(n int) error {
	e.bytes += n
	if e.bytes > MaxExpandedBytes {
		return tooMuchText()
	}
	return nil
}

func (e *Expander) appendText(flat *flatWord, part Part, loose bool) error {
	if err := e.countBytes(len(part.Text)); err != nil {
		return err
	}
	if loose && !part.Quoted {
		flat.loose[len(flat.Word)] = true
	}
	flat.Word = append(flat.Word, part)
	return nil
}

func (e *Expander) appendParam(flat *flatWord, p *Param, quoted bool) (err error) {
	value, set := e.Lookup(p.Name)
	switch p.Op {
	case "-", ":-", "+", ":+":
		present := set && (value != "" || p.Op[0] != ':')
		if alternate := strings.HasSuffix(p.Op, "+"); present == alternate {
			if quoted {
				flat.Word = flat.With("", true) // keeps "${X:-}" a word
			}
			return e.appendParts(flat, p.Arg, true)
		}
	default:
		if !set && e.NoUnset {
			return &UnboundError{p.Name}
		}
		if value, err = e.transform(value, p); err != nil {
			return err
		}
	}
	return e.appendText(flat, textPart(value, quoted), true)
}

// transform applies the operators that compute a new text from a value.
func (e *Expander) transform(value string, p *Param) (string, error) {
	if p.Op == "" {
		return value, nil
	}
	if err := e.countBytes(len(value)); err != nil {
		return "", err
	}
	switch p.Op {
	case OpLength:
		return strconv.Itoa(utf8.RuneCountInString(value)), nil
	case OpSlice:
		value = value[runeOffset(value, p.Arg[0]):]
		if len(p.Arg) > 1 {
			value = value[:runeOffset(value, p.Arg[1])]
		}
		return value, nil
	}
	return e.trim(value, p)
}

// runeOffset returns where text is after as many characters as count says.
func runeOffset(text string, count Part) int {
	n, _ := strconv.Atoi(string(count.Text)) // Parse has checked it
	for offset := range text {
		if n <= 0 {
			return offset
		}
		n--
	}
	return len(text)
}

// split yields the fields of the word, cut at the blanks of its loose parts.
func (f flatWord) split(yield func(Word) bool) {
	if len(f.loose) == 0 && len(f.Word) > 0 {
		yield(f.Word)
		return
	}
	var field Word
	for i, part := range f.Word {
		if !f.loose[i] {
			field = append(field, part)
			continue
		}
		for rest := string(part.Text); rest != ""; {
			blank := strings.IndexAny(rest, " \t\n")
			if blank < 0 {
				field = field.With(rest, false)
				break
			}
			field = field.withUnlessEmpty(rest[:blank])
			if len(field) > 0 && !yield(field) {
				return
			}
			field, rest = nil, rest[blank+1:]
		}
	}
	if len(field) > 0 {
		yield(field)
	}
}
