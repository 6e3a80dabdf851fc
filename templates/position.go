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

// checkPlain keeps a template to the part of the language in which no value can become code or a variable, and in
// which every program is written out.
func checkPlain(c *shell.Command) error {
	argv := make([]string, len(c.Words))
	for i, word := range c.Words {
		argv[i], _ = word.Literal()
	}
	plain := shell.Renderable(c)
	if c.Kind == shell.Simple && len(argv) > 0 {
		for len(argv) > 1 && argv[0] != "exec" && shell.Prefix(len(argv), func(i int) string { return argv[i] }) > 0 {
			argv = argv[1:]
		}
		simple := []string{":", "break", "cd", "command", "continue", "exit", "export", "pwd", "set"}
		assigns := argv[0] == "printf" && len(argv) > 1 && strings.HasPrefix(argv[1], "-v")
		plain = plain && argv[0] != "" && !assigns &&
			(shell.ClassOf(argv[0]) != shell.Builtin || slices.Contains(simple, argv[0]))
	}
	if plain {
		return nil
	}
	return fmt.Errorf("%.80q is not supported in a template, which may hold programs, pipes, redirects, plain variables, "+
		"if and for; put the rest in a script", c.Text)
}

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
	name, _ := c.Program()
	if c.Kind == shell.For || name == "export" || name == "set" {
		values = c.Words
	}
	values = slices.Clip(values)
	for _, assign := range c.Assigns {
		values = append(values, assign.Value)
	}
	if args := t.placeholders(values...); len(args) > 0 {
		return fmt.Errorf("{%s} would go into a shell variable; "+
			"write it where it is used, or as NAME={%[1]s} before a program", t.args[args[0]].Name)
	}
	return nil
}
