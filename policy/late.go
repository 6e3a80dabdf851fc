package policy

import (
	"slices"
	"strings"

	"wardgate/internal/api"
	"wardgate/policy/catalogue"
	"wardgate/shell"
)

// Why a segment is late.
const (
	lateProgram = "the line does not show its program"
	lateWords   = "it needs approval, and the line does not show its words"
	latePath    = "the line may have changed what its name stands for"
	lateCount   = "a rate limit counts each of its runs"
)

// trace calls visit with the finding on each run of each segment of a line.
func (e *evaluator) trace(plan *shell.Plan, visit func(*segment, *finding)) {
	start := e.start()
	if e.Session && e.Dir == "" {
		start = location{}
	}
	trace(plan, start, e.Session, func(s *segment) {
		if s.function {
			s.argv = nil
		}
		f := e.segment(s)
		if s.function && f.reason == "" {
			f.reason = "calls a function, whose commands are segments of their own"
		} else if bringsCode(s.argv) && f.reason == "" {
			f.reason = "needs no rule; each command that it brings is decided late, when it is reached"
		}
		if why := e.lateness(s, &f); why != "" {
			f = finding{answer: answer{verdict: Allow, reason: "decided late, when it is reached: " + why}, late: why}
		}
		visit(s, &f)
	})
}

// lateness says why a segment must wait for its final words, or returns "".
func (e *evaluator) lateness(s *segment, f *finding) string {
	if e.template != nil || f.veto != nil {
		return ""
	}
	name := catalogue.Arg{Text: ":"}
	if at := prefixOf(s.argv); at < len(s.argv) {
		name = s.argv[at]
	}
	searched := shell.ClassOf(name.Text) == shell.Program && !strings.Contains(name.Text, "/")
	unmatched := f.verdict == Deny && len(f.rules) == 0 && !f.refusesMore
	switch {
	case f.verdict == Deny && f.refusesMore:
		return ""
	case name.Kind != catalogue.Known, f.unnamed:
		return lateProgram
	case f.verdict == Ask && s.unseen:
		return lateWords
	case searched && f.verdict == Ask && (s.ownPath || s.opaque),
		searched && unmatched && (s.ownPath || (s.opaque || e.Session) && !catalogue.Look(name.Text, nil).Listed):
		return latePath
	case f.verdict == Allow && s.repeats && slices.ContainsFunc(f.rules, (*rule).limited):
		return lateCount
	}
	return ""
}

// bringsCode reports whether argv is a builtin that runs text.
func bringsCode(argv []catalogue.Arg) bool {
	at := prefixOf(argv)
	return at < len(argv) && runsText(argv[at].Text)
}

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
