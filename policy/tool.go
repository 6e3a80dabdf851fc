package policy

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"wardgate/internal/api"
	"wardgate/internal/conffile"
	"wardgate/policy/catalogue"
)

func isWriteTool(tool string) bool { return api.ClassOf(tool) == api.ClassWrite }

// conclaveTools lists the tools that act on a conclave.
func conclaveTools() (names []string) {
	for _, tool := range api.Tools() {
		if tool.Class != api.ClassRequest {
			names = append(names, tool.Name)
		}
	}
	return names
}

func (t ToolRules) check() error {
	check := func(key string, tools []string) error {
		for i, tool := range tools {
			if !slices.Contains(conclaveTools(), tool) {
				return conffile.At(conffile.Unknown("tool", tool, conclaveTools()), key, i)
			}
		}
		return nil
	}
	return cmp.Or(check("allow", t.Allow), check("ask", t.Ask), check("deny", t.Deny))
}

// listsTool reports whether a list of tools has that one, or the one whose output it is drawn from.
func listsTool(list []string, tool string) bool {
	return slices.Contains(list, tool) || slices.Contains(list, api.BaseTool(tool))
}

// Offers reports whether an agent of the given tier may use a tool here at all.
func (p *Policy) Offers(tool string, tier Tier) bool {
	tools := &p.spec.Tools
	switch {
	case !tier.permits(tool) || listsTool(tools.Deny, tool):
		return false
	case tool == api.ToolChanges, tool == api.ToolUndo:
		return p.DecideHistory(tool, "", true, Context{Tier: tier, Workspace: "/"}).Verdict != Deny
	case api.ClassOf(tool) == api.ClassJob:
		return true
	case api.ClassOf(tool) == api.ClassExec, api.ClassOf(tool) == api.ClassRequest, tool == api.ToolCLIs:
		return true
	}
	return p.spec.Mode != "" || listsTool(tools.Allow, tool) || listsTool(tools.Ask, tool)
}

func (t Tier) permits(tool string) bool {
	switch api.ClassOf(tool) {
	case api.ClassExec, api.ClassJob:
		return t.Exec()
	case api.ClassRead, api.ClassAccess:
		return t.ReadTools()
	case api.ClassWrite, api.ClassUndo:
		return t.DirectWrites()
	case api.ClassRequest:
		return t.Endpoints()
	}
	return false
}

func (e *evaluator) notOffered(tool string) answer {
	const hint = "use a tool that `wardgate-cli conclaves` lists, or ask the operator for this one"
	switch {
	case !e.Tier.permits(tool):
		return answer{reason: fmt.Sprintf("the %s tier does not allow %s", e.Tier, tool), hint: hintTier}
	case listsTool(e.spec.Tools.Deny, tool):
		return answer{reason: tool + " is in tools.deny", hint: hint, rule: "tools.deny"}
	}
	return answer{reason: tool + " is not in tools.allow", hint: hint}
}

func askedTool(tool string) answer {
	return answer{verdict: Ask, reason: tool + " is in tools.ask", hint: hintWait, rule: "tools.ask"}
}

// DecideTool answers a call of a tool other than exec and run. name is the file or folder, if the
// tool takes one; a relative one starts from the caller's directory.
func (p *Policy) DecideTool(tool, name string, ctx Context) Decision {
	e := p.newEvaluator(ctx)
	file := e.start().enter(catalogue.Arg{Text: name}).path
	d := e.newDecision(file)
	d.Timeout, d.Risk = cmp.Or(p.spec.Timeout, DefaultTimeout), riskRead
	d.SideEffects = isWriteTool(tool) || tool == api.ToolRequestAccess
	if d.SideEffects {
		d.Risk = riskWrite
	}
	if isWriteTool(tool) && e.protects(cmp.Or(file, path.Join("/", name))) {
		d.Risk, d.AutoApprove = riskDestructive, e.Tier.ApprovesAsks() // protected files hold in every mode
	}
	d.settle(quote(strings.TrimSpace(tool+" "+name)), e.tool(tool, file, d.Risk == riskDestructive))
	return d
}

func (e *evaluator) tool(tool, file string, protected bool) answer {
	switch {
	case !e.Offers(tool, e.Tier):
		return e.notOffered(tool)
	case e.outside(file) && (tool == api.ToolRequestAccess || !e.InTemp(file)):
		return e.outsideRoots(file)
	case tool == api.ToolRequestAccess:
		return answer{verdict: Ask, reason: "an approver opens a folder", hint: hintWait}
	case listsTool(e.spec.Tools.Ask, tool):
		return askedTool(tool)
	case isWriteTool(tool) && e.Tier.NeedsFolderGrant() && e.spec.Mode != Workspace &&
		!e.mayWrite(file) && !e.InTemp(file):
		folder := shellWord(path.Dir(file))
		return answer{
			reason: fmt.Sprintf("under the %s tier, a write needs a folder grant", e.Tier),
			hint:   fmt.Sprintf("type `wardgate-cli request-access --write %s %s`", cmp.Or(e.Conclave, "CONCLAVE"), folder),
		}
	case protected:
		return answer{verdict: Ask, reason: protectedReason, hint: hintWait}
	}
	return answer{verdict: Allow, reason: "the conclave offers " + tool}
}
