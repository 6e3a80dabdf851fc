package policy

import (
	"cmp"
	"fmt"
	"slices"
)

// Recheck evaluates a segment again, now that its words are final, and returns the rights to start
// it with: never more than were granted. Its error is a [*Refusal], which says if the broker may still allow it.
func (p *Policy) Recheck(granted *Decision, final Final, ctx Context) (Rights, error) {
	if granted.Verdict == Deny {
		return Rights{}, &Refusal{Reason: "the broker did not allow this segment", Hint: "send the line again"}
	}
	i, found := granted.find(final.Index)
	if !found {
		return Rights{}, &Refusal{Reason: "the broker has not seen this segment", Late: !granted.Template}
	}
	was := &granted.Segments[i]
	if was.Late != "" {
		return Rights{}, &Refusal{Reason: quote(was.Text) + ": " + was.Late, Late: !granted.Template}
	}
	e := p.newEvaluator(ctx)
	e.alias = granted.Workspace
	e.final = true
	e.resolve = final.Resolve
	if granted.Template {
		e.template = &rule{Rule: Rule{Action: Allow, Network: &was.Rights.Network}}
		if was.Rights.Proxy {
			e.template.Network = nil
		}
	}
	s := final.segment(was.Text)
	f := e.segment(s)
	if f.veto != nil {
		return Rights{}, f.veto
	}
	if why := f.exceeds(was, final.Run, granted.Template); why != "" {
		subject, hint := quote(was.Text), cmp.Or(f.hint, hintRule)
		if words := join(s.argv); words != "" && words != was.Text {
			subject, hint = subject+" became "+quote(words), hintWriteOut
		}
		late := f.verdict != Deny && !granted.Template
		return Rights{}, &Refusal{Reason: subject + " in " + quote(final.Dir) + ": " + why, Hint: hint, Late: late}
	}
	rights := Rights{Write: f.rights.Write && was.Rights.Write, Network: f.rights.Network && was.Rights.Network}
	rights.Proxy = rights.Write && f.rights.Proxy && (was.Rights.Proxy || was.Rights.Network)
	rights.HardenGit = f.rights.HardenGit || len(f.programs) > 0 && !rights.Write
	return rights, nil
}

// exceeds says how a final segment goes beyond what was granted, or returns "".
func (f *finding) exceeds(was *SegmentDecision, run int, template bool) string {
	if f.verdict < was.Verdict || f.verdict == Ask && f.rights.Write && !was.Rights.Write {
		return f.reason
	}
	for _, name := range f.variables {
		if f.verdict == Ask && !slices.Contains(was.Variables, name) {
			return "the variable " + quote(name) + " was not known beforehand"
		}
	}
	if f.writesFile && !was.WritesFile {
		return "it writes to a file, which was not known beforehand"
	}
	for _, program := range f.programs {
		if !slices.Contains(was.Programs, program) && !slices.Contains(was.Programs, AnyProgram) {
			return fmt.Sprintf("it starts %s, which was not checked beforehand", quote(program))
		}
	}
	for _, r := range f.rules {
		if r.setsTerms() && !slices.Contains(was.Terms, r.key) {
			return "it falls under " + r.label + ", which must be known beforehand"
		} else if r.limited() && run > was.Counted {
			return "the rate limit of " + r.label + " has not counted this run"
		}
	}
	if f.rights.Write && !was.Rights.Write && !template {
		return "it may write, which was not known beforehand"
	}
	return ""
}
