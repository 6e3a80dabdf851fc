package policy

import (
	"errors"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"wardgate/internal/conffile"
	"wardgate/policy/catalogue"
)

// harmlessVariable reports whether a variable cannot change which code a program runs or where it writes.
func harmlessVariable(v catalogue.Arg) bool {
	name, value, _ := strings.Cut(v.Text, "=")
	switch name {
	case "TZ", "LANG", "LANGUAGE", "CI", "TERM", "COLUMNS", "LINES", "NO_COLOR", "FORCE_COLOR",
		"CLICOLOR", "CLICOLOR_FORCE", "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE":
		return true
	case "PAGER", "GIT_PAGER":
		return v.Kind == catalogue.Known && (value == "cat" || value == "")
	case "EDITOR", "GIT_EDITOR":
		return v.Kind == catalogue.Known && value == "true"
	}
	return strings.HasPrefix(name, "LC_")
}

// neverByWildcard reports whether allow_env must name a variable in full.
func neverByWildcard(name string) bool {
	return name == "PATH" || name == "IFS" || strings.HasPrefix(name, "LD_")
}

// inherited reports whether every program gets a variable, so that to assign it is to export it.
func inherited(name string) bool { return name == "PATH" || name == "HOME" || name == "TMPDIR" }

// oddVariables returns those of env, each NAME=value, that are neither harmless nor in allow_env.
func (p *Policy) oddVariables(env []catalogue.Arg) (odd []catalogue.Arg) {
	for _, v := range env {
		name, _, _ := strings.Cut(v.Text, "=")
		allowed := slices.ContainsFunc(p.spec.AllowEnv, func(pattern string) bool {
			prefix, wild := strings.CutSuffix(pattern, "*")
			return pattern == name || wild && strings.HasPrefix(name, prefix) && !neverByWildcard(name)
		})
		if !allowed && !harmlessVariable(v) {
			odd = append(odd, v)
		}
	}
	return odd
}

func checkAllowEnv(patterns []string) error {
	for i, pattern := range patterns {
		if pattern != "*" && !syntax.ValidName(strings.TrimSuffix(pattern, "*")) {
			return conffile.At(errors.New("give a variable's name, or the start of one and then *"), i)
		}
	}
	return nil
}
