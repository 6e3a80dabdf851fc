// Package templates runs fixed command lines with values filled in.
//
// [Compile] parses a template once, at load. [Template.Bind] checks the values of one run and
// puts them into a copy of the plan, as text that is never parsed, split or globbed.
//
// It does not know what a program makes of a value: one that is a script to sed, awk or
// python is still a script there.
package templates

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"wardgate/internal/conffile"
	"wardgate/policy"
	"wardgate/shell"
)

// Spec is one entry of a conclave's commands.
type Spec struct {
	Description string                `yaml:"description" json:"description,omitempty" doc:"Shown to agents."`
	Template    string                `yaml:"template" json:"template" doc:"The command line, with a {name} for each argument. Required."`
	Args        []Arg                 `yaml:"args" json:"args,omitempty" doc:"The arguments, in the order in which an agent gives them."`
	Action      *policy.Verdict       `yaml:"action" json:"action,omitempty" doc:"allow (the default), ask or deny. Ignored if there are rules."`
	Rules       []policy.ArgumentRule `yaml:"rules" json:"rules,omitempty" doc:"Verdicts by value. The first match decides, and no match denies."`

	Source string `yaml:"-" json:"-"` // file:line
}

// Template is a compiled Spec. It is safe for concurrent use.
type Template struct {
	name  string
	spec  Spec
	plan  *shell.Plan // with the placeholders still in its text
	args  []argument
	rules []policy.ArgumentRule

	operands map[slot]bool // the words that follow their program's "--"
}

// Compile checks a Spec and parses its line.
func Compile(name string, spec Spec) (*Template, error) {
	t := &Template{name: name, spec: spec, operands: map[slot]bool{}}
	for i, arg := range spec.Args {
		if err := t.addArgument(arg); err != nil {
			return nil, conffile.At(err, "args", i)
		}
	}
	if err := t.parse(); err != nil {
		return nil, conffile.At(err, "template")
	}
	for i, rule := range spec.Rules {
		if err := t.addRule(rule); err != nil {
			return nil, conffile.At(err, "rules", i)
		}
	}
	if len(t.rules) == 0 {
		always := policy.ArgumentRule{Action: policy.Allow, Name: "template " + name, Source: spec.Source}
		if spec.Action != nil {
			always.Action = *spec.Action
		}
		t.rules = append(t.rules, always)
	}
	return t, nil
}

// Name returns the name under which agents run the template.
func (t *Template) Name() string { return t.name }

// Spec returns what the template was compiled from.
func (t *Template) Spec() Spec { return t.spec }

// Usage returns the name and the arguments, as in "log PATH [COUNT]".
func (t *Template) Usage() string {
	words := []string{t.name}
	for _, arg := range t.args {
		word := strings.ToUpper(arg.Name)
		if arg.Default != nil {
			word = "[" + word + "]"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

// index returns the position of the named argument, or -1.
func (t *Template) index(name string) int {
	return slices.IndexFunc(t.args, func(arg argument) bool { return arg.Name == name })
}

func (t *Template) names() []string {
	names := make([]string, len(t.args))
	for i, arg := range t.args {
		names[i] = arg.Name
	}
	return names
}

func (t *Template) addArgument(spec Arg) error {
	if t.index(spec.Name) >= 0 {
		return conffile.At(fmt.Errorf("%q is declared twice", spec.Name), "name")
	}
	if n := len(t.args); n > 0 && t.args[n-1].Default != nil && spec.Default == nil {
		return errors.New("an argument without a default cannot follow one that has a default")
	}
	arg, err := compileArgument(spec)
	t.args = append(t.args, arg)
	return err
}

func (t *Template) addRule(rule policy.ArgumentRule) error {
	match := make(map[string]string, len(rule.Match))
	for name, glob := range rule.Match {
		i := t.index(name)
		if i < 0 {
			return conffile.At(conffile.Unknown("argument", name, t.names()), "match", name)
		}
		if t.args[i].isPath() {
			var err error
			if glob, err = cleanGlob(glob); err != nil {
				return conffile.At(err, "match", name)
			}
		}
		match[name] = glob
	}
	rule.Match, rule.Name = match, fmt.Sprintf("rule %d of template %s", len(t.rules)+1, t.name)
	t.rules = append(t.rules, rule)
	return nil
}
