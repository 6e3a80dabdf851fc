package policy

import (
	"fmt"
	"slices"
	"strings"

	"wardgate/policy/catalogue"
	"wardgate/shell"
)

// maxScriptBytes bounds the work on the -c texts of one segment. What lies past it may be any program.
const maxScriptBytes = 1 << 20

// Under returns the policy that holds in ctx: without a sandbox and checkpoints, mode workspace
// acts as deny-side-effects.
func (p *Policy) Under(ctx Context) *Policy {
	if p.spec.Mode != Workspace || ctx.NoUndo == "" {
		return p
	}
	narrowed := *p
	narrowed.spec.Mode = DenySideEffects
	return &narrowed
}

// Fallback says why mode workspace does not hold in ctx, or returns "".
func (p *Policy) Fallback(ctx Context) string {
	if p.spec.Mode != Workspace || ctx.NoUndo == "" {
		return ""
	}
	return fmt.Sprintf("approvals.mode %s acts as %s here, since %s", Workspace, DenySideEffects, ctx.NoUndo)
}

// workspacePrograms is [evaluator.programs] for mode workspace. A shell is a program like any other
// there, and a program that cannot be told is one that every deny and ask rule may catch.
func (e *evaluator) workspacePrograms(f *finding, s *segment, calls []call) {
	open := slices.Clone(calls)
	odd := false
	for i := range calls {
		open[i].shell = false
		odd = odd || len(e.oddVariables(calls[i].env)) > 0
		if calls[i].use.Hidden != "" {
			open[i].use.Hidden = ""
			open = append(open, anyProgram(&calls[i]))
		}
	}
	e.programs(f, open)
	if odd {
		// Such a variable can make any program run other code, which no allow rule meant to give the network.
		f.rights.Network = f.rights.Network && (f.verdict == Ask || f.grant != "")
		f.rights.Write = true
		f.rights.HardenGit = f.rights.Network && !e.spec.Network
	}
	scripts := scriptCheck{evaluator: e, finding: f, outer: s}
	scripts.shells(calls, 0)
}

// anyProgram is a call that starter makes, of which nothing is known.
func anyProgram(starter *call) call {
	argv := []catalogue.Arg{{Kind: catalogue.Supplied}, {Kind: catalogue.Supplied, Many: true}}
	c := newCall(argv, starter.env, starter.dir)
	c.starter, c.repeats = starter.base, true
	return c
}

// A scriptCheck holds the text that a segment gives to a real shell to the deny and ask rules, and
// to the guardrail. Words that the shell will expand are not seen, any more than a script file is.
type scriptCheck struct {
	*evaluator
	finding *finding
	outer   *segment
	spent   int
}

func (k *scriptCheck) shells(calls []call, depth int) {
	for i := range calls {
		if text, given := scriptOf(&calls[i]); given {
			k.script(&calls[i], text, depth)
		}
	}
}

func (k *scriptCheck) script(sh *call, text string, depth int) {
	k.spent += commandBytes + len(text)
	var plan *shell.Plan
	if k.spent <= maxScriptBytes && depth < shell.MaxNesting {
		plan, _ = shell.Parse(text)
	}
	if plan == nil { // the shell may run what we cannot read
		k.call(sh, anyProgram(sh))
		return
	}
	trace(plan, sh.dir, false, func(inner *segment) {
		k.spent += commandBytes
		inner.argv = inner.argv[prefixOf(inner.argv):]
		calls := callsOf(inner, k.resolve)
		k.evaluated(sh, calls, depth)
		for i := range calls {
			if calls[i].name != AnyProgram {
				k.call(sh, calls[i])
			}
		}
		k.guard(k.finding, k.outer.text, k.hazard(inner, calls))
		k.shells(calls, depth+1)
	})
}

// evaluated checks the text that a real shell's eval or trap is given, where that is written out.
func (k *scriptCheck) evaluated(sh *call, calls []call, depth int) {
	if len(calls) == 0 || calls[0].name != "eval" && calls[0].name != "trap" {
		return
	}
	if words, known := knownTexts(calls[0].args); known && calls[0].name == "eval" {
		k.script(sh, strings.Join(words, " "), depth+1)
	} else if known && len(words) > 1 {
		k.script(sh, words[0], depth+1)
	}
}

func (k *scriptCheck) call(sh *call, c call) {
	c.shell = false
	r := k.winner(&c)
	if r.withholdsNetwork() && c.name != AnyProgram {
		k.finding.rights.Proxy = false
	}
	if r == nil || r.Action == Allow || shell.ClassOf(c.name) == shell.Builtin && r.Match.Command != c.name {
		return
	}
	a := r.answer()
	if c.name == AnyProgram {
		a.reason = fmt.Sprintf("the text for %s cannot be read, so it may hold what is %s", quote(sh.base), a.reason)
		a.hint = hintShell
	} else {
		a.reason = fmt.Sprintf("%s starts %s: %s", quote(sh.base), quote(c.name), a.reason)
	}
	k.finding.answer = k.finding.stricter(a)
	k.finding.rules = append(k.finding.rules, r)
}

// scriptOf returns the text that a shell is given with -c, if that is known.
func scriptOf(c *call) (text string, given bool) {
	if !c.shell {
		return "", false
	}
	for i := 0; i < len(c.args); i++ {
		arg := c.args[i]
		long := strings.HasPrefix(arg.Text, "--")
		switch {
		case !strings.HasPrefix(arg.Text, "-") && !strings.HasPrefix(arg.Text, "+"):
			return arg.Text, given && arg.Kind == catalogue.Known
		case arg.Text == "--rcfile", arg.Text == "--init-file":
			i++
		case long:
			given = given || arg.Text == "--command"
		default:
			given = given || strings.Contains(arg.Text, "c")
			i += strings.Count(strings.ToLower(arg.Text), "o") // -o and -O take a value
		}
	}
	return "", false
}
