package policy

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"wardgate/policy/catalogue"
	"wardgate/policy/paths"
)

// An evaluator applies a policy to the segments of one action: first in the broker, and again in the conclave.
type evaluator struct {
	*Policy
	pathContext
	template *rule                        // set if a template gives the verdict
	lineText string                       // in the first check of a line
	final    bool                         // this is the second check
	resolve  func(string) (string, error) // may be set in the second check
}

func (p *Policy) newEvaluator(ctx Context) *evaluator {
	return &evaluator{Policy: p.Under(ctx), pathContext: pathContext{Context: ctx}}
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
	rights      Rights
	risk        float64
	writes      bool // by its program or by a redirect
	programs    []string
	rules       []*rule // those that won, once for each program
	offers      []Grant // the narrow grants that would answer its asks
	veto        *Refusal
	variables   []string // the names of those that are neither harmless nor in allow_env, where they make it ask
	writesFile  bool
	unnamed     bool   // a wrapper starts a program whose name is a word that will be known
	refusesMore bool   // a redirect, a variable or a builtin is denied, whatever the program
	late        string // why it can only be decided when it is reached
}

func (e *evaluator) segment(s *segment) finding {
	f := finding{answer: answer{verdict: Allow}}
	if e.template != nil {
		f.answer = e.template.answer()
		f.hint = "give values that the template's rules allow"
	}
	calls := e.builtins(&f, s)
	if e.spec.Mode == Workspace && e.template == nil {
		e.workspacePrograms(&f, s, calls)
	} else {
		e.programs(&f, calls)
	}
	f.rights.Proxy = f.rights.Proxy && f.rights.Write && !f.rights.Network
	for _, o := range s.opens {
		a := e.redirect(s.dir, o)
		if a.verdict == Ask {
			a = e.redirectByGrant(&f, s, o, a)
		}
		f.answer = f.stricter(a)
		f.refusesMore = f.refusesMore || a.verdict == Deny
		if o.write {
			f.writes, f.writesFile = true, true
			f.risk = max(f.risk, riskWrite)
		}
	}
	if f.rights.Network && f.risk < riskVeto {
		f.risk = math.Round((f.risk+riskNetwork)*100) / 100
	}
	e.guard(&f, s.text, e.hazard(s, calls))
	return f
}

// guard gives the code-safety guardrail its veto on a segment, unless hazard is empty.
func (e *evaluator) guard(f *finding, text, hazard string) {
	if hazard == "" {
		return
	}
	f.risk = riskVeto
	if e.Tier.Guardrails() && !e.SkipGuardrails {
		f.veto = &Refusal{Reason: quote(text) + ": the code-safety guardrail stops this, as " + hazard, Hint: hintHazard}
	}
}

// programs evaluates each program of a segment. They share its rights, so it has the network only
// if all that do work of their own have it.
func (e *evaluator) programs(f *finding, calls []call) {
	network := len(calls) > 0
	f.rights.Proxy = network && e.hosts != nil && e.NoProxy == ""
	for i := range calls {
		c := &calls[i]
		r := e.template
		if r == nil {
			r = e.winner(c)
			f.answer = f.stricter(e.program(f, c, r))
		}
		if r != nil {
			f.rules = append(f.rules, r)
		}
		if !c.transparent() {
			network = network && e.network(c, r)
			f.rights.Proxy = f.rights.Proxy && !r.withholdsNetwork()
		}
		f.programs = append(f.programs, c.name)
		f.rights.Write = f.rights.Write || !c.readOnly()
		f.risk = max(f.risk, effectRisk(c.use.Effect))
	}
	f.writes = f.writes || f.rights.Write
	f.rights.Network = network
	f.rights.HardenGit = len(calls) > 0 && (!f.rights.Write || network && !e.spec.Network)
}

// network reports whether a call has the network. An ask rule gives it only to the command that
// it describes, not to each spelling that it catches.
func (e *evaluator) network(c *call, r *rule) bool {
	if r == nil {
		return e.spec.Network && e.spec.Mode != Workspace
	}
	if r.Network == nil {
		return e.spec.Network
	}
	return *r.Network && (e.spec.Network || r == e.template || r.covers(c, &e.pathContext))
}

// winner returns the first rule that matches, or nil. An ask rule that matches only because the
// call is vague wins over an allow rule, and never softens a denial.
func (e *evaluator) winner(c *call) *rule {
	var mayAsk *rule
	for _, r := range e.rules {
		switch {
		case !r.matchesCall(c, &e.pathContext) || !r.when.holds(e.Now):
		case r.Action == Allow:
			return cmp.Or(mayAsk, r)
		case r.Action == Deny, !c.vague(), r.covers(c, &e.pathContext):
			return r
		default:
			mayAsk = cmp.Or(mayAsk, r)
		}
	}
	if e.unmatched(false) == Deny {
		return nil
	}
	return mayAsk
}

// program answers for one call, of which r is the winning rule or nil.
func (e *evaluator) program(f *finding, c *call, r *rule) answer {
	a := e.byRule(c, r)
	f.refusesMore = f.refusesMore || c.use.NamedLater && a.verdict == Deny
	odd := e.oddVariables(c.env)
	for i := 0; i < len(odd) && e.unmatched(false) == Ask; i++ {
		name, _, _ := strings.Cut(odd[i].Text, "=")
		f.variables = appendNew(f.variables, name)
	}
	if len(odd) > 0 {
		name, _, _ := strings.Cut(odd[0].Text, "=")
		f.writes = true
		f.risk = max(f.risk, riskUnknown)
		f.refusesMore = f.refusesMore || e.unmatched(false) == Deny
		reason := "the variable " + quote(name) + " is not in allow_env"
		a = a.stricter(answer{verdict: e.unmatched(false), reason: reason, hint: hintVariable})
	}
	switch {
	case c.use.Hidden != "":
		reason := fmt.Sprintf("cannot tell which program %s starts: %s", quote(c.base), c.use.Hidden)
		a = a.stricter(answer{reason: reason, hint: hintHidden})
	case e.spec.Mode == Workspace: // as for cd, the sandbox holds a directory outside the roots
	case len(c.use.Dirs) > 0 || c.starter != "":
		a = a.stricter(e.inside(c.dir))
	}
	if r != nil && len(r.limits) > 0 && c.repeats && !r.subject.all {
		reason := "the rate limit of " + r.label + " cannot count its runs"
		a = a.stricter(answer{rule: r.label, reason: reason, hint: "write each run out"})
	}
	if a.verdict == Ask {
		a = e.byGrant(f, c, odd, a)
	}
	switch {
	case c.name == AnyProgram:
		a.reason = fmt.Sprintf("%s may be made to start any program, and that is %s", quote(c.starter), a.reason)
		a.hint = hintSupplied
	case c.starter != "" && a.verdict != Allow:
		a.reason = fmt.Sprintf("%s starts %s: %s", quote(c.starter), quote(c.name), a.reason)
	}
	return a
}

func (r *rule) answer() answer {
	return answer{verdict: r.Action, reason: r.because, hint: hintRule, rule: r.label}
}

func (e *evaluator) byRule(c *call, r *rule) answer {
	a := answer{verdict: e.unmatched(c.readOnly()), hint: hintRule}
	switch {
	case r != nil:
		a = r.answer()
	case c.shell:
		a = answer{reason: "a shell is denied unless a rule names it"}
	case a.verdict == Deny:
		a.reason = "allowed by no rule"
	case e.spec.Mode == AutoAll, e.spec.Mode == Workspace && (!c.readOnly() || c.transparent()):
		a.reason = "allowed by approvals.mode " + string(e.spec.Mode)
	case c.readOnly():
		a.reason = "read-only, under approvals.mode " + string(e.spec.Mode)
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
	case c.unchecked && (r == nil || r.pattern != nil || r.args != nil || r.Match.ReadOnly != nil):
		a.hint = hintSupplied // under any other rule, no argument matters
	case r == nil && c.name != c.base:
		a.hint = "type a program on the conclave's PATH by its name alone, or ask the operator for a rule"
	}
	return a
}

// inside refuses a directory outside the roots. The conclave leaves that to its sandbox, which
// knows where symlinks lead.
func (e *evaluator) inside(dir location) answer {
	if e.final || !e.outside(dir.path) || e.InTemp(dir.path) {
		return answer{verdict: Allow}
	}
	return e.outsideRoots(dir.path)
}

func (e *evaluator) outsideRoots(name string) answer {
	return answer{
		reason: quote(name) + " is outside the conclave's roots",
		hint:   "stay inside " + cmp.Or(e.Workspace, strings.Join(e.Roots, ", ")),
	}
}

func (e *evaluator) redirect(dir location, o opening) answer {
	a := answer{verdict: e.redirects(o.write)}
	if a.verdict == Allow || e.template != nil {
		return answer{verdict: Allow}
	}
	if a.verdict == Deny {
		a.reason, a.hint = "a redirect to or from a file needs allow_redirects", hintRedirect
		return a
	}
	file := e.locate(dir, text(o.target))
	if (e.mayWrite(file) || e.TempDir != "" && e.InTemp(file)) && !paths.SteersGit(file) {
		return answer{verdict: Allow, reason: "a folder grant covers its redirect"}
	}
	a.reason, a.hint = "it writes to a file", hintRedirect
	if o.target.Kind == catalogue.Known {
		a.reason = "it writes to " + quote(o.target.Text)
	}
	return a
}

// locate returns the path of a file that may not exist yet, through symlinks if they can be followed.
func (e *evaluator) locate(dir location, name string) string {
	if e.resolve != nil {
		folder, base := path.Split(name)
		dir, name = dir.follow(catalogue.Arg{Text: folder}, e.resolve), base
	}
	return dir.follow(catalogue.Arg{Text: name}, e.resolve).path
}

// mayWrite reports whether a folder grant, from an approver or from tools.allow, covers writing a file.
func (e *evaluator) mayWrite(file string) bool {
	return e.granted(file, true) ||
		paths.Within(file, e.Workspace) && slices.ContainsFunc(e.spec.Tools.Allow, isWriteTool)
}
