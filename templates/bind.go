package templates

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"wardgate/policy"
	"wardgate/policy/paths"
	"wardgate/shell"
)

// Bound is a template with the values of one run.
type Bound struct {
	Plan *shell.Plan // its Line shows the values, quoted
	Rule policy.Rule // the verdict, its message and where it is written

	// Arguments is set if a value is a path, which the conclave must check again.
	Arguments *policy.Arguments
}

// UsageError is a call with the wrong number of values.
type UsageError struct {
	Usage string
	Given int
}

func (e *UsageError) Error() string {
	return fmt.Sprintf("wrong number of arguments (%d); usage: %s", e.Given, e.Usage)
}

// Bind fills the template with values. ctx gives the workspace and the start directory, which
// place the paths. The error is a [*UsageError] or a [*policy.Refusal].
func (t *Template) Bind(values []string, ctx policy.Context) (*Bound, error) {
	if len(values) > len(t.args) || len(values) < len(t.args) && t.args[len(values)].Default == nil {
		return nil, &UsageError{t.Usage(), len(values)}
	}
	b := binding{Template: t, Arguments: policy.Arguments{Template: t.name, Rules: t.rules}}
	if err := b.accept(values); err != nil {
		return nil, err
	}
	plan := t.plan.Clone()
	for c := range plan.Commands() {
		if err := b.fillCommand(c); err != nil {
			return nil, err
		}
	}
	rule, err := b.Decide(func(name string) (string, error) { return locate(name, ctx), nil })
	if err != nil {
		return nil, err
	}
	plan.Render()
	bound := &Bound{Plan: plan, Rule: rule}
	if slices.ContainsFunc(b.Values, func(v policy.Argument) bool { return v.IsPath }) {
		b.Verdict = rule.Action
		bound.Arguments = &b.Arguments
	}
	return bound, nil
}

// locate returns where name lies from the workspace, by its text alone.
func locate(name string, ctx policy.Context) string {
	name = paths.Join(ctx.Dir, name)
	if relative, err := filepath.Rel(ctx.Workspace, name); err == nil && path.IsAbs(name) {
		return relative
	}
	return name
}

// binding is the work of one Bind.
type binding struct {
	*Template
	policy.Arguments
	bytes int // of the values filled in so far
}

func (b *binding) refuse(arg int, value, problem, hint string) error {
	reason := fmt.Sprintf("template %s: %s %.200q %s", b.name, b.args[arg].Name, value, problem)
	return &policy.Refusal{Reason: reason, Hint: hint}
}

func (b *binding) accept(values []string) error {
	for i := range b.args {
		arg := &b.args[i]
		value := arg.Default
		if i < len(values) {
			value = &values[i]
		}
		accepted, err := arg.accept(*value)
		if err != nil {
			return b.refuse(i, *value, err.Error(), "give another value; usage: "+b.Usage())
		}
		b.Values = append(b.Values, policy.Argument{
			Name:    arg.Name,
			Value:   shell.Text(accepted),
			IsPath:  arg.isPath(),
			Allowed: arg.allowed,
		})
	}
	return nil
}

func (b *binding) fillCommand(c *shell.Command) (err error) {
	unfilled := slices.Clone(c.Words)
	for word := range c.OwnWords {
		if *word, err = b.fill(*word); err != nil {
			return err
		}
	}
	for i := range unfilled {
		if b.operands[slot{c.Index, i}] {
			continue
		}
		if err := b.checkOption(unfilled[i], c.Words[i]); err != nil {
			return err
		}
	}
	return nil
}

// fill returns word with each placeholder replaced by its value, as quoted text.
func (b *binding) fill(word shell.Word) (filled shell.Word, err error) {
	args := b.placeholders(word)
	if len(args) == 0 {
		return word, nil
	}
	for _, part := range word {
		for part.Kind == shell.TextPart {
			before, arg, after := b.cut(string(part.Text))
			if arg < 0 {
				break
			}
			value := string(b.Values[arg].Value)
			b.bytes += len(value)
			if b.bytes > shell.MaxLineBytes {
				hint := fmt.Sprintf("a line holds %d bytes; pass bulk data on stdin", shell.MaxLineBytes)
				return nil, b.refuse(arg, value, "is too long", hint)
			}
			if before != "" {
				filled = filled.With(before, part.Quoted)
			}
			filled = filled.With(value, true)
			part.Text = shell.Text(after)
		}
		if part.Text != "" || part.Kind != shell.TextPart {
			filled = append(filled, part)
		}
	}
	b.noteLongerPaths(filled, args)
	return filled, nil
}

// noteLongerPaths records a word such as notes/{name}.md, so that all of it is checked as a path too.
func (b *binding) noteLongerPaths(word shell.Word, args []int) {
	text, literal := word.Literal()
	if !literal || path.IsAbs(text) || strings.HasPrefix(text, "-") || strings.Contains(text, "\n") {
		return
	}
	for _, arg := range args {
		if v := &b.Values[arg]; v.IsPath && text != string(v.Value) {
			v.Within = append(v.Within, shell.Text(text))
		}
	}
}

// checkOption refuses a word that begins with a dash because of a value.
func (b *binding) checkOption(unfilled, filled shell.Word) error {
	before, arg, _ := b.cut(unfilled.PlainText())
	if arg < 0 || before != "" || !strings.HasPrefix(filled.PlainText(), "-") {
		return nil
	}
	value := string(b.Values[arg].Value)
	if value != "" && b.args[arg].mayBeOption(value) {
		return nil
	}
	hint := "give a value that does not begin with a dash"
	if b.args[arg].isPath() {
		hint = "put ./ before the path"
	}
	return b.refuse(arg, value, "would be read as an option", hint)
}
