package runner

import (
	"maps"
	"slices"
	"strings"

	"wardgate/shell"
)

// variables are those of the line, over the environment that the sandbox gives every program.
type variables struct {
	base     []string // NAME=value
	own      map[string]string
	exported map[string]bool
	bytes    int // in own
}

func (v *variables) clone() variables {
	return variables{v.base, maps.Clone(v.own), maps.Clone(v.exported), v.bytes}
}

func (v *variables) inherited(name string) (value string, set bool) {
	for _, entry := range v.base {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value, true
		}
	}
	return "", false
}

// set assigns a variable. As in bash, one that came from the environment stays exported.
func (v *variables) set(name, value string) error {
	v.bytes += len(value) - len(v.own[name])
	if v.bytes > shell.MaxExpandedBytes {
		return &shell.LimitError{What: "bytes in variables", Max: shell.MaxExpandedBytes}
	}
	if v.own == nil {
		v.own = map[string]string{}
	}
	v.own[name] = value
	if _, ok := v.inherited(name); ok {
		v.export(name)
	}
	return nil
}

func (v *variables) forget(names ...string) {
	for _, name := range names {
		v.bytes -= len(v.own[name])
		delete(v.own, name)
	}
}

func (v *variables) export(name string) {
	if v.exported == nil {
		v.exported = map[string]bool{}
	}
	v.exported[name] = true
}

// environ returns the line's own exported variables that reach a program, sorted.
func (v *variables) environ(reaches func(name string) bool) (env []string) {
	for name := range v.exported {
		if value, set := v.own[name]; set && reaches(name) {
			env = append(env, name+"="+value)
		}
	}
	slices.Sort(env)
	return env
}
