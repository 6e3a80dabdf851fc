package policy

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"wardgate/policy/catalogue"
	"wardgate/shell"
)

// A judge decides on the segments of one action. The broker and the conclave use the same.
type judge struct {
	*Policy
	scope
	template *rule                        // set if a template gives the verdict
	lineText string                       // in the first check of a line
	final    bool                         // this is the second check
	resolve  func(string) (string, error) // may be set in the second check
}

// An answer is a verdict and its grounds.
type answer struct {
	verdict      Verdict
	reason, hint string
	rule, grant  string
}

// stricter returns b only if it is stricter than a, or as strict and better explained.
func (a answer) stricter(b answer) answer {
	if b.verdict < a.verdict || b.verdict == a.verdict && (a.reason == "" || b.verdict == Allow && b.grant != "") {
		return b
	}
	return a
}

// A finding is all that is concluded about one run of a segment.
type finding struct {
	answer
	rights   Rights
	risk     float64
	writes   bool // by its program or by a redirect
	programs []string
	rules    []*rule // those that won, once for each program
	offers   []Grant // the narrow grants that would answer its asks
	veto     *Refusal
}

func (j *judge) segment(s *segment) finding {
	f := finding{answer: answer{verdict: Allow}}
	if j.template != nil {
		f.answer = j.template.answer()
		f.hint = "give values that the template's rules allow"
	}
	calls := callsOf(s, j.resolve)
	if len(calls) > 0 && shell.KindOf(calls[0].name) != shell.Program {
		f.answer, calls = f.stricter(j.builtin(s, &calls[0])), nil
	}
	j.programs(&f, calls)
	for _, o := range s.opens {
		a := j.redirect(s.dir, o)
		if a.verdict == Ask {
			a = j.redirectByGrant(&f, s, o, a)
		}
		f.answer = f.stricter(a)
		if o.write {
			f.writes, f.risk = true, max(f.risk, riskWrite)
		}
	}
	if f.rights.Network {
		f.risk = math.Round((f.risk+riskNetwork)*100) / 100
	}
	if why := j.hazard(s, calls); why != "" {
		f.risk = riskVeto
		if j.Tier.Guardrails() && !j.SkipGuardrails {
			f.veto = &Refusal{Reason: quote(s.text) + ": the code-safety guardrail stops this, as " + why, Hint: hintHazard}
		}
	}
	return f
}

// programs judges each program of a segment. They share its rights, so it has the network only
// if all that do work of their own have it.
func (j *judge) programs(f *finding, calls []call) {
	network := len(calls) > 0
	for i := range calls {
		c := &calls[i]
		r := j.template
		if r == nil {
			r = j.winner(c)
			f.answer = f.stricter(j.program(f, c, r))
		}
		if r != nil {
			f.rules = append(f.rules, r)
		}
		if !c.transparent() {
			network = network && j.network(c, r)
		}
		f.programs = append(f.programs, c.name)
		f.rights.Write = f.rights.Write || !c.readOnly()
		f.risk = max(f.risk, effectRisk(c.use.Effect))
	}
	f.writes, f.rights.Network = f.writes || f.rights.Write, network
	f.rights.HardenGit = len(calls) > 0 && (!f.rights.Write || network && !j.spec.Network)
}

// network reports whether a call has the network. An ask rule gives it only to the command that
// it describes, not to each spelling that it catches.
func (j *judge) network(c *call, r *rule) bool {
	if r == nil || r.Network == nil {
		return j.spec.Network
	}
	return *r.Network && (j.spec.Network || r == j.template || r.covers(c, &j.scope))
}

// winner returns the first rule that matches, or nil. An ask rule that matches only because the
// call is vague wins over an allow rule, and never softens a denial.
func (j *judge) winner(c *call) *rule {
	var mayAsk *rule
	for _, r := range j.rules {
		switch {
		case !r.matchesCall(c, &j.scope) || !r.when.holds(j.Now):
		case r.Action == Allow:
			return cmp.Or(mayAsk, r)
		case r.Action == Deny, !c.vague(), r.covers(c, &j.scope):
			return r
		default:
			mayAsk = cmp.Or(mayAsk, r)
		}
	}
	if j.unmatched(false) == Deny {
		return nil
	}
	return mayAsk
}

// program answers for one call, of which r is the winning rule or nil.
func (j *judge) program(f *finding, c *call, r *rule) answer {
	a := j.byRule(c, r)
	odd := j.oddVariables(c.env)
	if len(odd) > 0 {
		name, _, _ := strings.Cut(odd[0].Text, "=")
		name, f.writes, f.risk = quote(name), true, max(f.risk, riskUnknown)
		a = a.stricter(answer{verdict: j.unmatched(false), reason: "the variable " + name + " is not in allow_env", hint: hintVariable})
	}
	switch {
	case c.use.Hidden != "":
		a = a.stricter(answer{reason: fmt.Sprintf("cannot tell which program %s starts: %s", quote(c.base), c.use.Hidden), hint: hintHidden})
	case len(c.use.Dirs) > 0 || c.starter != "":
		a = a.stricter(j.inside(c.dir))
	}
	if r != nil && len(r.limits) > 0 && c.repeats && !r.subject.all {
		a = a.stricter(answer{rule: r.label, reason: "the rate limit of " + r.label + " cannot count its runs", hint: "write each run out"})
	}
	if a.verdict == Ask {
		a = j.byGrant(f, c, odd, a)
	}
	switch {
	case c.name == AnyProgram:
		a.reason, a.hint = fmt.Sprintf("%s may be made to start any program, and that is %s", quote(c.starter), a.reason), hintSupplied
	case c.starter != "" && a.verdict != Allow:
		a.reason = fmt.Sprintf("%s starts %s: %s", quote(c.starter), quote(c.name), a.reason)
	}
	return a
}

func (r *rule) answer() answer {
	return answer{verdict: r.Action, reason: r.because, hint: hintRule, rule: r.label}
}

func (j *judge) byRule(c *call, r *rule) answer {
	a := answer{verdict: j.unmatched(c.readOnly()), hint: hintRule}
	switch {
	case r != nil:
		a = r.answer()
	case c.shell:
		a = answer{reason: "a shell is denied unless a rule names it"}
	case a.verdict == Deny:
		a.reason = "allowed by no rule"
	case j.spec.Mode == AutoAll:
		a.reason = "allowed by approvals.mode auto-all"
	case c.readOnly():
		a.reason = "read-only, under approvals.mode " + string(j.spec.Mode)
	case c.name == AnyProgram:
		a.reason = "not read-only"
	default:
		a.reason = c.use.Why
	}
	switch {
	case c.shell:
		a.hint = hintShell
	case r != nil && r.Action != Allow && c.use.Alias && (r.pattern != nil || r.args != nil):
		a.reason, a.hint = "this subcommand may be an alias for one that is "+a.reason, "use a built-in subcommand"
	case c.unchecked && (r == nil || r.pattern != nil || r.args != nil || r.Match.ReadOnly != nil): // else no argument matters
		a.hint = hintSupplied
	case r == nil && c.name != c.base:
		a.hint = "type a program on the conclave's PATH by its name alone, or ask the operator for a rule"
	}
	return a
}

// builtin answers for cd and its like. They need no rule, but one that names them holds, and so
// does any that catches pwd.
func (j *judge) builtin(s *segment, c *call) answer {
	a := answer{verdict: Allow}
	if shell.Kind(c.name) == shell.Cd {
		a = j.inside(s.cdTarget())
	}
	if j.template != nil {
		return a
	}
	for _, r := range j.rules {
		if (r.Match.Command == c.name || shell.Kind(c.name) == shell.Pwd) && r.matchesCall(c, &j.scope) && r.when.holds(j.Now) {
			return a.stricter(r.answer())
		}
	}
	return a
}

// inside refuses a directory outside the roots. The conclave leaves that to its sandbox, which
// knows where symlinks lead.
func (j *judge) inside(dir location) answer {
	if j.final || !j.outside(dir.path) {
		return answer{verdict: Allow}
	}
	return answer{
		reason: quote(dir.path) + " is outside the conclave's roots",
		hint:   "stay inside " + cmp.Or(j.Workspace, strings.Join(j.Roots, ", ")),
	}
}

func (j *judge) redirect(dir location, o opening) answer {
	a := answer{verdict: j.redirects(o.write)}
	if a.verdict == Allow || j.template != nil {
		return answer{verdict: Allow}
	}
	if a.verdict == Deny {
		a.reason, a.hint = "a redirect to or from a file needs allow_redirects", hintRedirect
		return a
	}
	file := j.locate(dir, text(o.target))
	if (j.mayWrite(file) || within(file, j.TempDir)) && !steersGit(file) {
		return answer{verdict: Allow, reason: "a folder grant covers its redirect"}
	}
	a.reason, a.hint = "it writes to a file", hintRedirect
	if o.target.Kind == catalogue.Known {
		a.reason = "it writes to " + quote(o.target.Text)
	}
	return a
}

// locate returns the path of a file that may not exist yet, through symlinks if they can be followed.
func (j *judge) locate(dir location, name string) string {
	if j.resolve != nil {
		folder, base := path.Split(name)
		dir, name = dir.follow(catalogue.Arg{Text: folder}, j.resolve), base
	}
	return dir.follow(catalogue.Arg{Text: name}, j.resolve).path
}

// mayWrite reports whether a folder grant, from an approver or from tools.allow, covers writing a file.
func (j *judge) mayWrite(file string) bool {
	return j.granted(file, true) || within(file, j.Workspace) && slices.ContainsFunc(j.spec.Tools.Allow, isWriteTool)
}
