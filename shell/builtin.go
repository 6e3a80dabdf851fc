package shell

import "strings"

// Class says what runs a simple command, unless a function has its name.
type Class uint8

// The classes.
const (
	Program Class = iota
	Utility       // a builtin that rules treat as the program of that name
	Builtin       // a builtin that needs no rule, since it changes only the shell
)

// ClassOf returns the class of a command with that first word.
func ClassOf(name string) Class {
	switch name {
	case "echo", "printf", "test", "[", "true", "false", "kill":
		return Utility
	case ":", ".", "alias", "bg", "bind", "break", "builtin", "caller", "cd", "command", "compgen", "complete",
		"compopt", "continue", "declare", "dirs", "disown", "enable", "eval", "exec", "exit", "export", "fc", "fg",
		"getopts", "hash", "help", "history", "jobs", "let", "local", "logout", "mapfile", "popd", "pushd", "pwd",
		"read", "readarray", "readonly", "return", "set", "shift", "shopt", "source", "suspend", "times", "trap", "type",
		"typeset", "ulimit", "umask", "unalias", "unset", "wait":
		return Builtin
	}
	return Program
}

// Prefix counts the words at the start of an argv that only say how the rest is run: "command", "builtin" or "exec",
// with flags that take no value. It returns 0 if there are none, or if they make the builtin do something else.
func Prefix(length int, word func(int) string) int {
	var flags string
	switch word(0) {
	case "command":
		flags = "p"
	case "builtin", "exec":
	default:
		return 0
	}
	for i := 1; i < length; i++ {
		switch arg := word(i); {
		case arg == "--":
			return i + 1
		case len(arg) < 2 || arg[0] != '-':
			return i
		case strings.Trim(arg[1:], flags) != "":
			return 0
		}
	}
	return length
}
