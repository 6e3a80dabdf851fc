package policy

import (
	"slices"

	"wardgate/policy/catalogue"
	"wardgate/shell"
)

// Governs reports whether a command of that name is the policy's concern. Most builtins are so only if a rule
// names them.
func (p *Policy) Governs(name string) bool {
	return shell.ClassOf(name) != shell.Builtin || name == "pwd" || isSource(name) ||
		slices.ContainsFunc(p.rules, func(r *rule) bool { return r.Match.Command == name })
}

func isSource(name string) bool { return name == "source" || name == "." }

func runsText(name string) bool { return name == "eval" || name == "trap" || isSource(name) }

// onePrefix is [shell.Prefix], where a command follows.
func onePrefix(argv []catalogue.Arg) int {
	if len(argv) < 2 {
		return 0
	}
	return shell.Prefix(len(argv), func(i int) string {
		if argv[i].Kind != catalogue.Known {
			return ""
		}
		return argv[i].Text
	}) % len(argv)
}

// prefixOf returns the place in argv of the command that any "command", "builtin" and "exec" lead to.
func prefixOf(argv []catalogue.Arg) (at int) {
	for skip := onePrefix(argv); skip > 0; skip = onePrefix(argv[at:]) {
		at += skip
		if argv[at-skip].Text == "exec" {
			break
		}
	}
	return at
}

// builtins answers for the builtins of a segment, and returns the calls that need a rule.
func (e *evaluator) builtins(f *finding, s *segment) []call {
	argv, replaces := s.argv, false
	for len(argv) > 0 && !replaces && argv[0].Kind == catalogue.Known && shell.ClassOf(argv[0].Text) == shell.Builtin {
		c := call{name: argv[0].Text, base: argv[0].Text, args: argv[1:], dir: s.dir, bare: true}
		a := e.builtin(f, &c)
		f.answer, f.refusesMore = f.stricter(a), f.refusesMore || a.verdict == Deny
		skip := onePrefix(argv)
		if skip == 0 {
			return nil
		}
		argv, replaces = argv[skip:], c.name == "exec"
	}
	inner := *s
	inner.argv = argv
	if len(argv) > 0 && !replaces && shell.ClassOf(argv[0].Text) == shell.Utility {
		inner.env = nil
	}
	calls := callsOf(&inner, e.resolve)
	f.unnamed = slices.ContainsFunc(calls, func(c call) bool { return c.use.NamedLater })
	return calls
}

// builtin answers for cd and its like. They need no rule, but one that names them holds, and so
// does any that catches pwd. source reads a file, so it needs a rule or what "<" needs.
func (e *evaluator) builtin(f *finding, c *call) answer {
	a := answer{verdict: Allow}
	if c.name == "cd" && e.spec.Mode != Workspace { // there, it fails as for any folder that the sandbox closes
		a = e.inside(cdTarget(c.dir, c.args))
	}
	if e.template != nil {
		return a
	}
	covered := !isSource(c.name) || e.redirects(false) == Allow
	for _, r := range e.rules {
		named := *c
		if isSource(c.name) && isSource(r.Match.Command) {
			named.name, named.base = r.Match.Command, r.Match.Command
		}
		applies := r.Match.Command == named.name || c.name == "pwd" || !covered && r.Action == Allow
		if applies && r.matchesCall(&named, &e.pathContext) && r.when.holds(e.Now) {
			f.rules = append(f.rules, r)
			return a.stricter(r.answer())
		}
	}
	if !covered {
		return answer{reason: "it reads a file, which needs allow_redirects or a rule for source", hint: hintRule}
	}
	return a
}
