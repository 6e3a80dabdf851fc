package policy

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"wardgate/shell"
)

// Arguments are the values of one run of a template, and the rules on them. The broker checks
// paths by their text, and the conclave checks them again with symlinks resolved.
type Arguments struct {
	Template string         `json:"template"`
	Values   []Argument     `json:"values"`
	Rules    []ArgumentRule `json:"rules"`   // the first match decides, and none denies
	Verdict  Verdict        `json:"verdict"` // what the broker found
}

// Argument is one value.
type Argument struct {
	Name    string       `json:"name"`
	Value   shell.Text   `json:"value"`
	IsPath  bool         `json:"is_path,omitempty"`
	Allowed []string     `json:"allowed,omitempty"` // globs on the path from the workspace
	Within  []shell.Text `json:"within,omitempty"`  // the longer words that hold the path, such as notes/{name}.md
}

// ArgumentRule gives a verdict to the values that it matches.
type ArgumentRule struct {
	Match   map[string]string `yaml:"match" json:"match,omitempty" doc:"A glob for each argument named. All must match. A path is seen cleaned, from the workspace."`
	Action  Verdict           `yaml:"action" json:"action" doc:"allow, ask or deny (the default)."`
	Message string            `yaml:"message" json:"message,omitempty" doc:"Shown to the agent when the rule denies, and to the approver when it asks."`

	Name   string `yaml:"-" json:"name,omitempty"`
	Source string `yaml:"-" json:"source,omitempty"` // file:line
}

// Decide returns the rule that decides on the values, or a [*Refusal] for a path that is out of
// bounds. locate turns a path, as a program would open it, into one from the workspace.
func (a *Arguments) Decide(locate func(path string) (string, error)) (Rule, error) {
	seen := make(map[string]string, len(a.Values))
	for _, arg := range a.Values {
		seen[arg.Name] = string(arg.Value)
		if arg.IsPath {
			located, err := a.locate(arg, locate)
			if err != nil {
				return Rule{}, err
			}
			seen[arg.Name] = located
		}
	}
	for _, r := range a.Rules {
		if r.matches(seen) {
			return Rule{Action: r.Action, Message: r.Message, Name: r.Name, Source: r.Source}, nil
		}
	}
	return Rule{Name: "template " + a.Template, Message: "none of its rules matches these arguments"}, nil
}

func (a *Arguments) locate(arg Argument, locate func(string) (string, error)) (string, error) {
	refuse := func(problem, hint string) (string, error) {
		value := shell.Shorten(string(arg.Value), maxQuoted)
		reason := fmt.Sprintf("template %s: %s %q %s", a.Template, arg.Name, value, problem)
		return "", &Refusal{Reason: reason, Hint: hint}
	}
	located, err := locate(string(arg.Value))
	allows := func(glob string) bool { return MatchGlob(glob, located, Allow) }
	switch {
	case err != nil:
		return "", err
	case !filepath.IsLocal(located):
		return refuse("leads out of the workspace", "give a path inside it")
	case len(arg.Allowed) > 0 && !slices.ContainsFunc(arg.Allowed, allows):
		globs := strings.Join(arg.Allowed, " or ")
		return refuse("is not in allowed_paths", "give a path that, from the workspace, matches "+globs)
	}
	for _, word := range arg.Within {
		dir, err := locate(".")
		if err != nil {
			return "", err
		}
		whole, err := locate(string(word))
		if err != nil {
			return "", err
		}
		// The globs saw the value alone, so they say nothing of where a link in the longer word leads.
		if !filepath.IsLocal(whole) || a.constrains(arg) && whole != path.Join(dir, string(word)) {
			return refuse("leads through a symlink", "give the path of the file itself")
		}
	}
	return located, nil
}

func (a *Arguments) constrains(arg Argument) bool {
	names := func(r ArgumentRule) bool { return r.Match[arg.Name] != "" }
	return len(arg.Allowed) > 0 || slices.ContainsFunc(a.Rules, names)
}

func (r *ArgumentRule) matches(values map[string]string) bool {
	for name, glob := range r.Match {
		value := values[name]
		if MatchGlob(glob, value, r.Action) {
			continue
		}
		// Ask and deny rules also catch other spellings of a path in an argument that has no type.
		if r.Action == Allow || !MatchGlob(strings.Trim(glob, "/"), strings.Trim(path.Clean(value), "/"), r.Action) {
			return false
		}
	}
	return true
}
