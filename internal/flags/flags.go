// Package flags lets the flags that every program shares be typed with one dash or two.
package flags

import (
	"slices"
	"strings"
)

// Normalize returns args with -config, -env and -version spelt with two dashes, as kong wants them.
func Normalize(args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		switch name, _, _ := strings.Cut(arg, "="); name {
		case "--":
			return args
		case "-config", "-env", "-version":
			args[i] = "-" + arg
		}
	}
	return args
}
