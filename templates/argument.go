package templates

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"wardgate/internal/conffile"
)

// Arg declares one argument of a template.
type Arg struct {
	Name         string   `yaml:"name" json:"name" doc:"As in the template's {name}. Required."`
	Description  string   `yaml:"description" json:"description,omitempty" doc:"Shown to agents."`
	Type         string   `yaml:"type" json:"type,omitempty" enum:"string,path" doc:"string (the default), or path: cleaned, and held inside the workspace with symlinks resolved."`
	AllowedPaths []string `yaml:"allowed_paths" json:"allowed_paths,omitempty" doc:"Globs, from the workspace, of which a path must match one."`
	Default      *string  `yaml:"default" json:"default,omitempty" doc:"Makes the argument optional."`
	Pattern      string   `yaml:"pattern" json:"pattern,omitempty" doc:"A regular expression that the whole value must match."`
	Enum         []string `yaml:"enum" json:"enum,omitempty" doc:"The only values allowed."`
	AllowOptions bool     `yaml:"allow_options" json:"allow_options,omitempty" doc:"Lets a value begin with a dash where the program would read it as an option."`
}

const typePath = "path"

// argument is a compiled Arg.
type argument struct {
	Arg
	pattern *regexp.Regexp
	allowed []string
}

func (a *argument) isPath() bool { return a.Type == typePath }

func compileArgument(spec Arg) (arg argument, err error) {
	arg.Arg = spec
	if !isName(spec.Name) {
		return arg, conffile.At(fmt.Errorf("%q is not a name: use letters, digits, _ and -", spec.Name), "name")
	}
	if err := conffile.OneOf("type", spec.Type, "string", typePath); err != nil {
		return arg, conffile.At(err, "type")
	}
	if len(spec.AllowedPaths) > 0 && !arg.isPath() {
		return arg, conffile.At(errors.New("needs type: path"), "allowed_paths")
	}
	for i, glob := range spec.AllowedPaths {
		if glob, err = cleanGlob(glob); err != nil {
			return arg, conffile.At(err, "allowed_paths", i)
		}
		arg.allowed = append(arg.allowed, glob)
	}
	if spec.Pattern != "" {
		if arg.pattern, err = regexp.Compile(spec.Pattern); err != nil {
			return arg, conffile.At(err, "pattern")
		}
		arg.pattern.Longest()
	}
	if spec.Default != nil {
		_, err = arg.accept(*spec.Default)
	}
	return arg, conffile.At(err, "default")
}

func isName(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return r != '_' && r != '-' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	})
}

// cleanGlob spells a glob as the paths that it will see are spelt.
func cleanGlob(glob string) (string, error) {
	if !filepath.IsLocal(glob) {
		return "", fmt.Errorf("%q can match nothing: "+
			"paths are matched from the workspace, so write it relative to that", glob)
	}
	return path.Clean(glob), nil
}

// accept checks a value against the argument's constraints, and cleans a path.
func (a *argument) accept(value string) (string, error) {
	switch {
	case strings.Contains(value, "\x00"):
		return "", errors.New("holds a NUL byte")
	case len(a.Enum) > 0 && !slices.Contains(a.Enum, value):
		return "", fmt.Errorf("is not one of %s", strings.Join(a.Enum, ", "))
	case a.pattern != nil && !slices.Equal(a.pattern.FindStringIndex(value), []int{0, len(value)}):
		return "", fmt.Errorf("does not match the pattern %s", a.Pattern)
	case !a.isPath():
		return value, nil
	case value == "":
		return "", errors.New("is an empty path")
	case path.IsAbs(value) && len(a.allowed) > 0:
		return "", errors.New("is an absolute path, which allowed_paths does not take")
	case !path.IsAbs(value) && !filepath.IsLocal(value):
		return "", errors.New(`climbs out of the directory with ".."`)
	}
	cleaned := path.Clean(value)
	if cleaned[0] == '-' && value[0] != '-' {
		cleaned = "./" + cleaned // cleaning must not make an option of ./-x
	}
	return cleaned, nil
}

// mayBeOption reports whether the template's author has vouched for value as an option.
func (a *argument) mayBeOption(value string) bool {
	return a.AllowOptions || len(a.Enum) > 0 || a.Default != nil && *a.Default == value
}
