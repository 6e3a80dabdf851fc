package term

import (
	"slices"
	"strings"
)

// NormalizeFlags returns args with -config, -env and -version spelt with two dashes, as kong wants them.
func NormalizeFlags(args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		switch name, _, _ := strings.Cut(arg, "="); name {
		case "--":
			return args
		case "-config", "-env", "-version", "-key-env":
			args[i] = "-" + arg
		}
	}
	return args
}

// CutEnv takes -env FILE, in any spelling, from the start of args.
func CutEnv(args []string) (file string, rest []string, ok bool) {
	if len(args) == 0 {
		return "", args, false
	}
	switch name, value, joined := strings.Cut(args[0], "="); {
	case name != "-env" && name != "--env":
	case joined:
		return value, args[1:], true
	case len(args) > 1:
		return args[1], args[2:], true
	}
	return "", args, false
}
