// Package expand gives the words of a [shell.Plan] their values, and keeps a shell's variables.
//
// An [Expander] does that in the conclave, and [Static] tells the broker what a word is sure to become.
//
// The package does no I/O: substitutions and globs go through its [Host]. A value is never read as a command. Where
// bash would run a substitution that a value brings into a subscript, the expansion is refused.
package expand

import (
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"wardgate/shell"
	"wardgate/shell/arith"
	"wardgate/shell/pattern"
)

// Host is the shell around an [Expander]. Its paths are as typed: absolute, or relative to the current directory.
// One that does not exist or may not be read is no error.
type Host interface {
	// Special returns $?, $$, $!, $- or $0, or the value of a [Dynamic] variable. nil leaves the stored one.
	Special(name string) *Variable
	// Undeclared returns the value of a name that the shell has no variable for, or nil.
	Undeclared(name string) *Variable
	// Assigned tells of an assignment to a [Dynamic] variable.
	Assigned(name, value string)
	// Substitute runs $( ), <( ) or >( ), and returns the text that takes its place.
	Substitute(part *shell.Part) (string, error)
	// Home returns what "~" and then user stands for, or "".
	Home(user string) (string, error)
	ReadDir(dir string) ([]fs.DirEntry, error)
	Exists(path string) (bool, error)
	Warn(message string)
}

// Expander is the variables, arguments and options of one shell. It counts what it yields against
// [shell.MaxWords] and [shell.MaxExpandedBytes], from the last call of [Expander.Reset].
type Expander struct {
	Vars
	Args    []string // $1 and on; the slice is replaced, never changed
	Options Options
	Host    Host

	arithmetic   arith.Evaluator
	words, bytes int
	subscripts   int // how many are being expanded, one inside the other
}

// Error is a failure that bash has too. It ends the command's line of input, unless a builtin meets it.
type Error struct {
	Message string
	Fatal   bool // it ends the shell
}

func (e *Error) Error() string { return e.Message }

func errorf(format string, args ...any) error {
	return &Error{Message: shell.Shorten(fmt.Sprintf(format, args...), maxMessageBytes)}
}

const maxMessageBytes = 1000

// Fork returns the Expander of a subshell.
func (e *Expander) Fork(host Host) Expander {
	return Expander{Vars: e.Vars.Fork(e.total), Args: e.Args, Options: e.Options, Host: host}
}

// Reset starts the count for a new command.
func (e *Expander) Reset() { e.words, e.bytes = 0, 0 }

// Expanded returns about how many bytes have been yielded since [Expander.Reset].
func (e *Expander) Expanded() int { return e.bytes + e.words*elementBytes }

func (e *Expander) count(bytes int) error {
	e.bytes += bytes
	if e.bytes > shell.MaxExpandedBytes {
		return shell.TooMuchText()
	}
	return nil
}

// Fields expands words into arguments: variables and substitutions, then splitting, then globs.
func (e *Expander) Fields(words ...shell.Word) (fields []string, err error) {
	fields = make([]string, 0, len(words))
	for _, word := range words {
		if fields, err = e.AppendFields(fields, word); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

// AppendFields is [Expander.Fields] for one word.
func (e *Expander) AppendFields(fields []string, word shell.Word) ([]string, error) {
	if text, literal := word.Literal(); literal && len(word) > 0 {
		e.words++
		return append(fields, text), e.count(len(text))
	}
	flat := flatWord{splits: true}
	if err := e.appendParts(&flat, word, false); err != nil {
		return nil, err
	}
	for field := range flat.split(e.IFS()) {
		matches, globbed, err := e.glob(field)
		if err != nil {
			return nil, err
		}
		if !globbed {
			matches = []string{field.PlainText()}
		}
		fields = append(fields, matches...)
		e.words += len(matches)
		if e.words > MaxFields {
			return nil, tooManyFields()
		}
	}
	return fields, nil
}

// MaxFields is how many words one command may expand to. It is more than [shell.MaxWords], for the items of a loop.
const MaxFields = 500_000

func tooManyFields() error { return &shell.LimitError{What: "expanded words", Max: MaxFields} }

// Text expands a word that is neither split nor globbed: an assigned value or a document.
func (e *Expander) Text(word shell.Word) (string, error) {
	if word.IsText() {
		text := word.PlainText()
		return text, e.count(len(text))
	}
	return e.joined(word, func(_ []byte, p piece) string { return p.text })
}

// joined expands a word without splitting it. write gives the text for a piece that follows before.
func (e *Expander) joined(word shell.Word, write func(before []byte, p piece) string) (string, error) {
	var flat flatWord
	if err := e.appendParts(&flat, word, false); err != nil {
		return "", err
	}
	if len(flat.pieces) == 1 {
		return write(nil, flat.pieces[0]), nil
	}
	var text []byte
	for _, p := range flat.pieces {
		text = append(text, write(text, p)...)
	}
	return string(text), nil
}

func patternOf(_ []byte, p piece) string {
	if p.quoted {
		return pattern.Quote(p.text)
	}
	return p.text
}

// Match reports whether text matches a pattern of case or, with extended set, of [[ ]].
func (e *Expander) Match(word shell.Word, text string, extended bool) (bool, error) {
	source, err := e.joined(word, patternOf)
	if err != nil {
		return false, err
	}
	mode := e.patternMode(NoCaseMatch)
	if extended {
		mode |= pattern.Extended
	}
	compiled := pattern.Compile(source, mode)
	return compiled.Match(text), compiled.Err()
}

// Regexp expands the right side of =~, in which quoted text stands for itself.
func (e *Expander) Regexp(word shell.Word) (string, error) {
	return e.joined(word, func(before []byte, p piece) string {
		if !p.quoted || len(before) <= pattern.MaxRegexpBytes && pattern.InBracket(string(before)) {
			return p.text
		}
		return pattern.Escape(p.text, `\.+*?()|[]{}^$`)
	})
}

// patternMode is how patterns are read now. ignoreCase is the option that applies.
func (e *Expander) patternMode(ignoreCase Options) (mode pattern.Mode) {
	if e.Options.Has(ExtGlob) {
		mode |= pattern.Extended
	}
	if e.Options.Has(ignoreCase) {
		mode |= pattern.IgnoreCase
	}
	if e.Bytewise() {
		mode |= pattern.Bytes
	}
	return mode
}

// Bytewise reports whether the locale takes each byte for a character.
func (e *Expander) Bytewise() bool {
	for _, name := range []string{"LC_ALL", "LC_CTYPE", "LANG"} {
		if locale, _ := e.Raw(name).Value(); locale != "" {
			return locale == "C" || locale == "POSIX"
		}
	}
	return true
}

// appendParts replaces what the parts of word stand for. loose says that its unquoted text is split too.
func (e *Expander) appendParts(flat *flatWord, word shell.Word, loose bool) error {
	for i := range word {
		part := &word[i]
		var err error
		switch part.Kind {
		case shell.TextPart:
			err = e.appendPiece(flat, piece{text: string(part.Text), quoted: part.Quoted, loose: loose && !part.Quoted})
		case shell.ParamPart:
			err = e.appendParam(flat, part.Param, part.Quoted)
		default:
			var text string
			if text, err = e.compute(part); err == nil {
				err = e.appendValue(flat, text, part.Quoted)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *Expander) compute(part *shell.Part) (string, error) {
	switch part.Kind {
	case shell.TildePart:
		home, set := e.Lookup("HOME")
		if set && part.Text == "" {
			return home, nil
		}
		home, err := e.Host.Home(string(part.Text))
		if home == "" {
			home = "~" + string(part.Text)
		}
		return home, err
	case shell.ArithPart:
		n, err := e.Arithmetic(*part.Expr)
		return strconv.FormatInt(n, 10), err
	case shell.CommandPart, shell.ReadPart, shell.WritePart:
		held := e.Expanded()
		defer e.Drop(held)
		if err := e.Hold(held); err != nil {
			return "", err
		}
		return e.Host.Substitute(part)
	case shell.AssignPart:
		a, err := e.Expand(part.Assign)
		return a.String(), err
	default:
		return "", fmt.Errorf("cannot expand a part of kind %d", part.Kind)
	}
}

func (e *Expander) appendPiece(flat *flatWord, p piece) error {
	flat.pieces = append(flat.pieces, p)
	if len(flat.pieces) > MaxFields {
		return tooManyFields()
	}
	return e.count(len(p.text))
}

func (e *Expander) appendValue(flat *flatWord, text string, quoted bool) error {
	return e.appendPiece(flat, piece{text: text, quoted: quoted, loose: !quoted, expanded: true})
}

// appendList appends the items of $@ or, with star set, of $*.
func (e *Expander) appendList(flat *flatWord, items []string, star, quoted bool) error {
	separator := e.separator()
	switch {
	case !flat.splits && !star:
		return e.appendValue(flat, strings.Join(items, " "), quoted)
	case !flat.splits, quoted && star, !quoted && separator != "":
		return e.appendValue(flat, strings.Join(items, separator), quoted)
	}
	for i, item := range items {
		if err := e.appendPiece(flat, piece{text: item, quoted: quoted, loose: !quoted, apart: i > 0}); err != nil {
			return err
		}
	}
	return nil
}
