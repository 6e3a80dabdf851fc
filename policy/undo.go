package policy

import (
	"cmp"
	"slices"
	"strings"

	"wardgate/internal/api"
	"wardgate/internal/conffile"
	"wardgate/policy/catalogue"
	"wardgate/policy/paths"
)

const protectedReason = "the file is protected, since git, a shell, an editor or an agent outside the sandbox obeys it"

func checkProtect(patterns []string) error {
	for i, pattern := range patterns {
		if err := paths.CheckPattern(pattern); err != nil {
			return conffile.At(err, i)
		}
	}
	return nil
}

// protects reports whether something outside the sandbox obeys the file at an absolute path.
func (e *evaluator) protects(file string) bool {
	root := "/"
	if paths.Within(file, e.Workspace) {
		root = e.Workspace
	}
	name := strings.TrimLeft(strings.TrimPrefix(file, root), "/")
	return paths.SteersGit(file) || paths.Protects(root, name, e.spec.Protect) == paths.Protected
}

// DecideHistory answers a call of changes or undo on the action of that id. A diff is allowed as far as reading any
// file is, and an undo as far as writing any is, by a tool or by a command.
func (p *Policy) DecideHistory(tool, id string, diff bool, ctx Context) Decision {
	e := p.newEvaluator(ctx)
	d := e.newDecision(e.Workspace)
	d.Timeout, d.Risk = cmp.Or(p.spec.Timeout, DefaultTimeout), riskRead
	if tool == api.ToolUndo {
		d.Risk, d.SideEffects = riskWrite, true
	}
	d.settle(quote(tool+" "+id), e.history(tool, diff))
	return d
}

func (e *evaluator) history(tool string, diff bool) answer {
	allowed := answer{verdict: Allow, reason: "the conclave offers " + tool}
	switch {
	case !e.Tier.permits(tool) || slices.Contains(e.spec.Tools.Deny, tool):
		return e.notOffered(tool)
	case slices.Contains(e.spec.Tools.Ask, tool):
		return askedTool(tool)
	case slices.Contains(e.spec.Tools.Allow, tool) || tool == api.ToolChanges && !diff:
		return allowed
	}
	like, program := api.ToolRead, "cat"
	if tool == api.ToolUndo {
		like, program = api.ToolWrite, "cp"
	}
	verdict := e.tool(like, e.Workspace, false).verdict
	if e.Offers(api.ToolExec, e.Tier) {
		anyFile := catalogue.Arg{Kind: catalogue.Supplied}
		verdict = max(verdict, e.segment(&segment{argv: []catalogue.Arg{{Text: program}, anyFile}, dir: e.start()}).verdict)
	}
	switch verdict {
	case Allow:
		return allowed
	case Ask:
		return answer{verdict: Ask, reason: "it needs approval here, as " + program + " of any file does", hint: hintWait}
	}
	return e.notOffered(tool)
}

// DecideProtected is the decision on a change that a program has made to protected files. No mode answers it.
func (p *Policy) DecideProtected(change string, ctx Context) Decision {
	return p.alwaysAsk(quote(change), protectedReason, ctx)
}

// DecideWithoutUndo is the decision on an action that mode workspace allowed, and that has found, for that reason,
// that it can have no checkpoint.
func (p *Policy) DecideWithoutUndo(why string, ctx Context) Decision {
	ctx.NoUndo = why
	return p.alwaysAsk("no checkpoint can be taken", cmp.Or(p.Fallback(ctx), why), ctx)
}

func (p *Policy) alwaysAsk(subject, reason string, ctx Context) Decision {
	d := p.newEvaluator(ctx).newDecision(ctx.Workspace)
	d.Risk, d.SideEffects = riskDestructive, true
	d.AutoApprove = ctx.Tier.ApprovesAsks()
	d.settle(subject, answer{verdict: Ask, reason: reason, hint: hintWait})
	return d
}
