package templates

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"wardgate/policy"
	"wardgate/shell"
)

// slot is a word of a command, by their indexes.
type slot struct{ command, word int }

// mark follows a word that holds a placeholder, with that word's index after it, so that the
// word can be found again in the argv of a program behind a wrapper. No word holds a NUL.
const mark = "\x00"

func marked(arg string) bool { return strings.Contains(arg, mark) }

// checkProgram refuses a placeholder whose value would be code, and notes in t.operands those
// that no program would read as an option.
func (t *Template) checkProgram(c *shell.Command) error {
	argv := make([]string, len(c.Words))
	for i, word := range c.Words {
		argv[i] = word.PlainText()
		if len(t.placeholders(word)) > 0 {
			argv[i] += mark + strconv.Itoa(i)
		}
	}
	// A sed script that is a value counts as an unknown program too, but is an ordinary use.
	mayHideProgram := slices.ContainsFunc(argv, marked) && path.Base(argv[0]) != "sed"
	// The outermost program comes first, so the entry of the one that finally gets a word overwrites the others.
	for _, argv := range policy.Invocations(argv) {
		if marked(argv[0]) || argv[0] == "" && mayHideProgram {
			return errors.New("a placeholder could choose the program; write a template for each program")
		}
		if policy.IsShell(argv[0]) && len(t.args) > 0 && takesScriptFromValues(argv[1:]) {
			return fmt.Errorf(`a value could become part of the script of %s; `+
				`pass it after the script, as in sh -c 'ls "$1"' sh {name}`, argv[0])
		}
		dashes := slices.Index(argv, "--")
		for i, arg := range argv {
			_, index, _ := strings.Cut(arg, mark)
			if word, err := strconv.Atoi(index); err == nil {
				// find reads tests after "--" too.
				t.operands[slot{c.Index, word}] = dashes >= 0 && i > dashes && path.Base(argv[0]) != "find"
			}
		}
	}
	return nil
}

// takesScriptFromValues reports whether a shell with these arguments has a placeholder or an unknown word in its
// options or its script, or reads its script from stdin, where a pipe or a heredoc could put one.
func takesScriptFromValues(args []string) bool {
	optionValue := false
	for _, arg := range args {
		short := len(arg) > 1 && (arg[0] == '-' || arg[0] == '+') && arg[1] != '-'
		switch {
		case marked(arg), arg == "", short && strings.Contains(arg, "s"), strings.HasPrefix(arg, "/dev/"):
			return true
		case !optionValue && !short && !strings.HasPrefix(arg, "-"):
			return false
		}
		optionValue = short && strings.ContainsAny(arg, "oO") || arg == "--rcfile" || arg == "--init-file"
	}
	return true
}

// checkVariables refuses a placeholder in a shell variable. From there its value could be
// split, globbed or read as an option.
func (t *Template) checkVariables(c *shell.Command) error {
	var values []shell.Word
	switch c.Kind {
	case shell.For:
		values = c.Words
	case shell.Assigner, shell.Export:
		for _, assign := range c.Assigns {
			values = append(values, assign.Value)
		}
	default:
	}
	if args := t.placeholders(values...); len(args) > 0 {
		return fmt.Errorf("{%s} would go into a shell variable; "+
			"write it where it is used, or as NAME={%[1]s} before a program", t.args[args[0]].Name)
	}
	return nil
}
