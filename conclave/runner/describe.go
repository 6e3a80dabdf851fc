package runner

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"wardgate/shell"
	"wardgate/shell/expand"
	"wardgate/shell/format"
)

// meaning is one thing that a command's name stands for.
type meaning struct {
	kind        string // as type -t says it
	short, long string // for command -v, and for type
}

// meanings lists what a name stands for, first what would run. The flags are those of type.
func (s *interpreter) meanings(name string, flags flags) (all []meaning, err error) {
	if value, found := s.aliases[name]; found && s.Options.Has(expand.ExpandAliases) {
		all = append(all, meaning{"alias", "alias " + name + "=" + format.Verbatim(value), "aliased to `" + value + "'"})
	}
	if syntax.IsKeyword(name) || name == "elif" {
		all = append(all, meaning{"keyword", name, "a shell keyword"})
	}
	if s.functions[name] != nil && !flags.has('f') {
		all = append(all, meaning{"function", name, "a function"})
	}
	if shell.ClassOf(name) != shell.Program {
		all = append(all, meaning{"builtin", name, "a shell builtin"})
	}
	if flags.has('P') {
		all = nil
	} else if len(all) > 0 && !flags.has('a') {
		return all[:1], nil
	}
	files, err := s.programsNamed(name, flags.has('a'))
	for _, file := range files {
		all = append(all, meaning{"file", file, file})
	}
	return all, err
}

func (s *interpreter) programsNamed(name string, all bool) ([]string, error) {
	if strings.Contains(name, "/") {
		if ok, err := s.isFile(name, true); !ok {
			return nil, err
		}
		return []string{name}, nil
	}
	if _, changed := s.ownPath(); changed || all {
		return s.search(name, true, all)
	}
	if file, err := s.Pool.LookPath(name, s.Rights); err == nil {
		return []string{file}, nil
	}
	return nil, nil
}

// describe is type.
func (s *interpreter) describe(args []string) (code int, err error) {
	flags, names, err := parseFlags(args, "afptP")
	for i := 0; i < len(names) && err == nil; i++ {
		var found bool
		if found, err = s.describeName("type", names[i], flags); !found {
			code = codeFailed
		}
	}
	return code, err
}

// describeName also takes the flag v, of command.
func (s *interpreter) describeName(builtin, name string, flags flags) (found bool, err error) {
	all, err := s.meanings(name, flags)
	pathOnly := flags.has('p') || flags.has('P')
	if len(all) == 0 && !pathOnly && !flags.has('t') && !flags.has('v') {
		s.warn("%s: %s: not found", builtin, name)
	}
	for i := 0; i < len(all) && err == nil; i++ {
		switch m := all[i]; {
		case flags.has('t'):
			_, err = s.print(m.kind + "\n")
		case flags.has('v'), pathOnly && m.kind == "file":
			_, err = s.print(m.short + "\n")
		case !pathOnly:
			if _, err = s.print(name + " is " + m.long + "\n"); err == nil && m.kind == "function" {
				err = s.printFunction(s.functions[name])
			}
		}
	}
	return len(all) > 0, err
}

// command is the builtin of that name where it runs nothing.
func (s *interpreter) command(args []string) (int, error) {
	flags, names, err := parseFlags(args, "pvV")
	delete(flags, 'p')
	some := len(names) == 0
	for i := 0; i < len(names) && err == nil; i++ {
		var found bool
		found, err = s.describeName("command", names[i], flags)
		some = some || found
	}
	return truth(some), err
}

// notBuiltin is the builtin "builtin" where it runs nothing.
func (s *interpreter) notBuiltin(args []string) (int, error) {
	_, args, err := parseFlags(args, "")
	if len(args) == 0 {
		return 0, err
	}
	return s.fail(codeFailed, "builtin: %s: not a shell builtin", args[0])
}

// hash has nothing to remember, since every start looks its program up.
func (s *interpreter) hash(args []string) (code int, err error) {
	flags, names, err := parseFlags(args, "dlp:rt")
	if err == nil && !flags.has('r') && (len(flags) > 0 || len(names) == 0) {
		return 0, shell.Unsupported("the table of hash", "use command -v")
	}
	for i := 0; i < len(names) && err == nil; i++ {
		var all []meaning
		if all, err = s.meanings(names[i], nil); len(all) == 0 && err == nil {
			code, err = s.fail(codeFailed, "hash: %s: not found", names[i])
		}
	}
	return code, err
}

func (s *interpreter) caller(args []string) (int, error) {
	c := s.calls
	depth, _ := parseNumber(append(args, "0")[0])
	for ; depth > 0 && c != nil; depth-- {
		c = c.outer
	}
	switch {
	case c == nil || c.outer == nil && len(args) > 0:
		return codeFailed, nil
	case c.outer == nil:
		return s.print(strconv.Itoa(c.line) + " NULL\n")
	case len(args) == 0:
		return s.print(strconv.Itoa(c.line) + " " + c.outer.file() + "\n")
	}
	return s.print(strconv.Itoa(c.line) + " " + c.outer.name + " " + c.outer.file() + "\n")
}

func (s *interpreter) alias(args []string) (code int, err error) {
	_, args, err = parseFlags(args, "p")
	if len(args) == 0 {
		args = slices.Sorted(maps.Keys(s.aliases))
	}
	for i := 0; i < len(args) && err == nil; i++ {
		name, value, defines := strings.Cut(args[i], "=")
		switch old, found := s.aliases[name]; {
		case defines && (name == "" || strings.ContainsAny(name, " \t\n/$`'\"\\|&;()<>")):
			code, err = s.fail(codeFailed, "alias: `%s': invalid alias name", name)
		case defines && len(s.aliases) >= maxDefinitions:
			err = &shell.LimitError{What: "aliases", Max: maxDefinitions}
		case defines:
			s.aliases = with(s.aliases, name, value)
			err = s.Hold(len(args[i]))
		case found:
			_, err = s.print("alias " + name + "=" + format.Verbatim(old) + "\n")
		default:
			code, err = s.fail(codeFailed, "alias: %s: not found", name)
		}
	}
	return code, err
}

func (s *interpreter) unalias(args []string) (code int, err error) {
	flags, names, err := parseFlags(args, "a")
	if flags.has('a') {
		s.aliases = nil
		return 0, nil
	} else if len(names) == 0 {
		return 0, usageError("usage: unalias [-a] name [name ...]")
	}
	for _, name := range names {
		if _, found := s.aliases[name]; !found {
			code, err = s.fail(codeFailed, "unalias: %s: not found", name)
		}
		s.aliases = without(s.aliases, name)
	}
	return code, err
}
