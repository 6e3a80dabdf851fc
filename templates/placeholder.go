package templates

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"wardgate/internal/conffile"
	"wardgate/shell"
)

// cut splits text around its first placeholder, and gives the index of that argument, or -1.
// Braces around anything but a declared name are text, and so is ${name}.
func (t *Template) cut(text string) (before string, arg int, after string) {
	for open := range len(text) {
		if text[open] != '{' || open > 0 && text[open-1] == '$' {
			continue
		}
		for i := range t.args {
			if rest, ok := strings.CutPrefix(text[open+1:], t.args[i].Name); ok && strings.HasPrefix(rest, "}") {
				return text[:open], i, rest[1:]
			}
		}
	}
	return text, -1, ""
}

// placeholders returns the indexes of the arguments that words use.
func (t *Template) placeholders(words ...shell.Word) (args []int) {
	for _, word := range words {
		for _, part := range word {
			if part.Assign != nil {
				args = append(args, t.placeholders(part.Assign.Value)...)
			}
			for _, arg, rest := t.cut(string(part.Text)); arg >= 0; _, arg, rest = t.cut(rest) {
				args = append(args, arg)
			}
		}
	}
	return args
}

// parse plans the template's line and checks where its placeholders stand.
func (t *Template) parse() (err error) {
	if t.plan, err = shell.Parse(t.spec.Template); err != nil {
		return err
	}
	if len(t.plan.Body) == 0 {
		return errors.New("a command line is required")
	}
	used, moved := make([]bool, len(t.args)), false
	for c := range t.plan.Commands() {
		if err := checkPlain(c); err != nil {
			return err
		}
		for word := range c.OwnWords {
			if name, ok := bareBraces(*word); ok && t.index(name) < 0 {
				return fmt.Errorf("%w; quote {%s} if it is text", conffile.Unknown("argument", name, t.names()), name)
			}
			for _, arg := range t.placeholders(*word) {
				used[arg] = true
				if moved && t.args[arg].isPath() {
					return fmt.Errorf("the path {%s} follows a cd, so it would be checked in one folder and opened in another",
						t.args[arg].Name)
				}
			}
		}
		name, _ := c.Program()
		check := t.checkVariables
		if name != "" && (shell.ClassOf(name) != shell.Builtin || name == "command") {
			check = t.checkProgram
		}
		if err := check(c); err != nil {
			return err
		}
		moved = moved || name == "cd"
	}
	if i := slices.Index(used, false); i >= 0 {
		return fmt.Errorf("{%s} is declared but does not appear", t.args[i].Name)
	}
	return nil
}

// bareBraces returns the name in a word that is just an unquoted {name}.
func bareBraces(word shell.Word) (name string, ok bool) {
	if len(word) != 1 || word[0].Kind != shell.TextPart || word[0].Quoted {
		return "", false
	}
	name, opens := strings.CutPrefix(string(word[0].Text), "{")
	name, closes := strings.CutSuffix(name, "}")
	return name, opens && closes && isName(name)
}
