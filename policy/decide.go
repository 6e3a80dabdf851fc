package policy

import (
	"cmp"
	"slices"

	"wardgate/internal/api"
	"wardgate/policy/catalogue"
	"wardgate/shell"
)

// Decide answers a line. One denied segment denies all of it.
func (p *Policy) Decide(plan *shell.Plan, ctx Context) Decision {
	e := p.newEvaluator(ctx)
	return e.line(plan, api.ToolExec)
}

// DecideTemplate answers the line of a template, whose own rule gives the verdict. The conclave's
// rules and grants do not apply; the tier, the rights and the guardrail do.
func (p *Policy) DecideTemplate(plan *shell.Plan, ctx Context, verdict Rule) Decision {
	e := p.newEvaluator(ctx)
	e.template = &rule{Rule: verdict}
	e.template.describe()
	return e.line(plan, api.ToolRun)
}

// DecideProgram tells the best verdict that some use of a program on the PATH can get.
func (p *Policy) DecideProgram(name string, ctx Context) Verdict {
	if !p.Offers(api.ToolExec, ctx.Tier) {
		return Deny
	}
	e := p.newEvaluator(ctx)
	best := Deny
	try := func(args ...string) {
		argv := knownArgs(slices.Concat([]string{name}, args))
		best = max(best, e.segment(&segment{argv: argv, dir: e.start()}).verdict)
	}
	try()
	c := newCall([]catalogue.Arg{{Text: name}}, nil, location{})
	for _, r := range p.rules {
		switch {
		case !r.coversName(&c):
		case r.pattern == nil && r.cwd.all:
			try(r.Match.Args...)
		default: // no arguments that fit the pattern can be derived, so take the rule at its word
			best = max(best, r.Action)
		}
	}
	return best
}

func (e *evaluator) line(plan *shell.Plan, tool string) Decision {
	e.lineText = plan.Line
	start := e.start()
	d := e.newDecision(start.path)
	d.Template = e.template != nil
	if !e.Offers(tool, e.Tier) {
		d.settle(quote(plan.Line), e.notOffered(tool))
		return d
	}
	whole := e.inside(start)
	if slices.Contains(e.spec.Tools.Ask, tool) {
		whole = whole.stricter(askedTool(tool))
	}
	subject := plan.Line
	e.trace(plan, func(s *segment, f *finding) {
		d.add(s, f)
		if next := whole.stricter(f.answer); next != whole {
			whole, subject = next, s.text
		}
	})
	d.Timeout = cmp.Or(d.Timeout, e.spec.Timeout, DefaultTimeout)
	d.settle(quote(subject), whole)
	return d
}

func (e *evaluator) newDecision(dir string) Decision {
	return Decision{Dir: dir, Workspace: e.Workspace, AutoApprove: e.approvesAsks(e.Tier)}
}

// settle gives d its verdict, and the grounds for it.
func (d *Decision) settle(subject string, a answer) {
	d.Verdict = a.verdict
	d.Rule = a.rule
	d.Grant = a.grant
	d.Reason = subject + ": " + cmp.Or(a.reason, needsNoRule)
	if a.verdict != Allow {
		d.Hint = a.hint
	}
}

const needsNoRule = "needs no rule"

// find returns the place in d.Segments of the segment with the given index in its plan.
func (d *Decision) find(index int) (int, bool) {
	return slices.BinarySearchFunc(d.Segments, index, func(s SegmentDecision, index int) int { return s.Index - index })
}

// add records one run of a segment. Of several runs, the strictest verdict holds.
func (d *Decision) add(s *segment, f *finding) {
	i, seen := d.find(s.index)
	if !seen {
		d.Segments = slices.Insert(d.Segments, i, SegmentDecision{Index: s.index, Text: s.text, Within: s.within})
	}
	seg := &d.Segments[i]
	if f.late != "" {
		seg.Late = f.late
	}
	d.Late = d.Late || f.late != "" || s.opaque || s.unseen && len(f.programs) > 0 || bringsCode(s.argv)
	if f.late != "" && seen && seg.Verdict == Allow {
		seg.Reason = f.reason
	}
	if !seen || f.verdict < seg.Verdict {
		seg.Verdict = f.verdict
		seg.Reason = cmp.Or(f.reason, needsNoRule)
		seg.Rule = f.rule
		seg.Grant = f.grant
		if f.verdict != Allow {
			seg.Hint = f.hint
		}
	}
	seg.Rights.Write = seg.Rights.Write || f.rights.Write
	seg.Rights.Network = seg.Rights.Network || f.rights.Network
	seg.Rights.Proxy = (seg.Rights.Proxy || f.rights.Proxy) && !seg.Rights.Network
	seg.Rights.HardenGit = seg.Rights.HardenGit || f.rights.HardenGit
	seg.WritesFile = seg.WritesFile || f.writesFile
	seg.Risk = max(seg.Risk, f.risk)
	for _, name := range f.variables {
		seg.Variables = appendNew(seg.Variables, name)
	}
	for _, program := range f.programs {
		seg.Programs = appendNew(seg.Programs, program)
	}
	if slices.ContainsFunc(f.rules, (*rule).limited) {
		seg.Counted++
	}
	for _, r := range f.rules {
		if r.setsTerms() {
			seg.Terms = appendNew(seg.Terms, r.key)
		}
		d.Limits = append(d.Limits, r.limits...)
		if r.Timeout > 0 {
			d.Timeout = min(cmp.Or(d.Timeout, r.Timeout), r.Timeout)
		}
	}
	d.Risk = max(d.Risk, f.risk)
	d.Veto = cmp.Or(d.Veto, f.veto)
	d.SideEffects = d.SideEffects || f.writes
	d.Network = d.Network || f.rights.Network
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// setsTerms reports whether the rule asks, limits a rate or sets a timeout, which only the broker can apply.
func (r *rule) setsTerms() bool { return r.Action == Ask || len(r.limits) > 0 || r.Timeout > 0 }

func (r *rule) limited() bool { return len(r.limits) > 0 }
