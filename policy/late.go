package policy

import (
	"slices"
	"strings"

	"wardgate/internal/api"
	"wardgate/policy/catalogue"
)

// Line writes the segment as a line that would do the same.
func (f Final) Line() string {
	var words []string
	for _, variable := range f.Env {
		name, value, _ := strings.Cut(variable, "=")
		words = append(words, shellWord(name)+"="+shellWord(value))
	}
	for i, word := range f.Argv {
		quoted := shellWord(word)
		if i == 0 && quoted == word && strings.Contains(word, "=") {
			quoted = "'" + word + "'"
		}
		words = append(words, quoted)
	}
	for _, o := range f.Opens {
		operator := "<"
		if o.Write {
			operator = ">"
		}
		words = append(words, operator, shellWord(o.Path))
	}
	return strings.Join(words, " ")
}

func (f Final) segment(text string) *segment {
	s := &segment{text: text, argv: knownArgs(f.Argv), env: knownArgs(f.Env), dir: location{path: f.Dir}}
	for _, o := range f.Opens {
		s.opens = append(s.opens, opening{target: catalogue.Arg{Text: o.Path}, write: o.Write})
	}
	return s
}

// DecideLate answers a segment that could not be decided with its line, now that its words are final.
// Messages name it as text. The decision has one segment, of index 0, and a Timeout only if a rule sets one.
func (p *Policy) DecideLate(final Final, text string, ctx Context) Decision {
	e := p.newEvaluator(ctx)
	e.final = true
	d := e.newDecision(final.Dir)
	if !e.Offers(api.ToolExec, e.Tier) {
		d.settle(quote(text), e.notOffered(api.ToolExec))
		return d
	}
	s := final.segment(text)
	f := e.segment(s)
	d.add(s, &f)
	if slices.Contains(e.spec.Tools.Ask, api.ToolExec) {
		f.answer = f.stricter(askedTool(api.ToolExec))
	}
	d.settle(quote(text), f.answer)
	return d
}

// LateGrants is [Policy.NarrowGrants] for a late segment.
func (p *Policy) LateGrants(final Final, ctx Context) []Grant {
	e := p.newEvaluator(ctx)
	e.lineText = final.Line()
	return e.segment(final.segment(e.lineText)).offers
}
