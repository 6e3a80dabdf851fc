package gate

import (
	"cmp"
	"errors"
	"io"
	"strings"

	"wardgate/internal/api"
	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/config"
	"wardgate/internal/wire"
	"wardgate/policy"
	"wardgate/policy/paths"
	"wardgate/shell"
	"wardgate/templates"
)

// conclaveWork is an action that a conclave's daemon carries out: a line, a template or a tool.
type conclaveWork struct {
	req       *api.Request
	conclave  *config.Conclave
	policy    *policy.Policy
	context   policy.Context
	plan      *shell.Plan       // of a line or a template
	arguments *policy.Arguments // of a template that takes paths
	online    bool

	history wire.History // of changes and undo
	daemon  string       // that has the checkpoint which they name, if there are several
}

func (d *decider) planConclave(req *api.Request) (*planned, error) {
	w, plan, err := d.onConclave(req)
	if err != nil {
		return nil, err
	}
	if err := w.checkLifetime(); err != nil {
		return nil, err
	}
	switch {
	case req.Tool == api.ToolExec:
		w.context.Session = req.Session != ""
		err = w.planLine(plan)
	case req.Tool == api.ToolRun:
		err = w.planTemplate(plan, d.flags)
	case req.Tool == api.ToolChanges, req.Tool == api.ToolUndo:
		err = w.planHistory(plan)
	case api.ClassOf(req.Tool) == api.ClassJob:
		err = w.planJob(plan, d.job)
	default:
		err = w.planTool(plan)
	}
	w.explainFallback(&plan.decision)
	return plan, err
}

// onConclave begins the plan of an action on a conclave: all but its decision.
func (d *decider) onConclave(req *api.Request) (*conclaveWork, *planned, error) {
	conclave, hello := d.conclave(req.Conclave)
	if conclave == nil {
		return nil, nil, unknownName(api.NoSuch, "conclave", req.Conclave, d.config.Conclaves,
			func(c *config.Conclave) bool { return c.Agents.Admits(d.agent.ID) })
	}
	w := &conclaveWork{req: req, conclave: conclave, online: hello != nil}
	plan := &planned{
		work:      w,
		scope:     api.ConclaveScope(conclave.Name),
		filter:    conclave.Filter,
		approvers: conclave.Handlers,
		guarded:   conclave.Guardrails,
		maxInput:  conclave.MaxInputBytes,
	}
	var err error
	if w.context, err = conclave.Context(d.agent, req.Cwd, d.now); err != nil {
		return nil, nil, api.Refused.Errorf("refused: %v; wardgate-cli conclaves lists those that you may use", err)
	}
	if hello != nil {
		w.context.Workspace, w.context.Roots = hello.Place(conclave.Cwd, d.agent.ID)
		w.context.NoUndo, w.context.NoProxy = hello.NoUndo(), hello.NoProxy
	}
	w.context.Conclave, w.context.Grants = conclave.Name, d.grants(plan.scope)
	w.context.SkipGuardrails = w.context.SkipGuardrails || d.flags.NoGuardrails || d.flags.SkipCommandSafety
	if w.policy, err = d.flags.policy(conclave.Policy); err != nil {
		return nil, nil, err
	}
	return w, plan, nil
}

// explainFallback says why mode workspace did not allow an action that no rule covers.
func (w *conclaveWork) explainFallback(d *policy.Decision) {
	if why := w.policy.Fallback(w.context); why != "" && d.Verdict != policy.Allow && d.Rule == "" {
		d.Reason += " (" + why + ")"
	}
}

func (w *conclaveWork) planLine(plan *planned) (err error) {
	if strings.TrimSpace(w.req.Command) == "" {
		return api.Usage.Errorf("the command line is empty")
	}
	if w.plan, err = shell.Parse(w.req.Command); err != nil {
		return lineError(err)
	}
	plan.decision = w.policy.Decide(w.plan, w.context)
	return nil
}

func (w *conclaveWork) planTemplate(plan *planned, flags Flags) error {
	template, ok := w.conclave.Templates[w.req.Command]
	if !ok {
		return unknownName(api.Usage, "template", w.req.Command, w.conclave.Templates,
			func(config.Template) bool { return true })
	}
	bound, err := template.Bind(w.req.Values, w.context)
	if _, usage := errors.AsType[*templates.UsageError](err); usage {
		return api.Usage.Errorf("%v", err)
	} else if err != nil {
		return api.Refused.Errorf("refused: %v", err)
	}
	rule := bound.Rule
	if flags.SkipPermissions {
		rule.Action = policy.Allow
	}
	w.plan, plan.filter = bound.Plan, template.Filter
	w.arguments = bound.Arguments
	plan.decision = w.policy.DecideTemplate(w.plan, w.context, rule)
	return nil
}

func (w *conclaveWork) describe(view *approval.View) {
	view.Dir = paths.Join(w.context.Workspace, w.req.Cwd)
	switch w.req.Tool {
	case api.ToolExec:
		view.Line = w.plan.Line
		w.describeLifetime(view)
	case api.ToolRun:
		view.Line = w.plan.Line
		view.Template, view.Args = w.req.Command, w.req.Values
	default:
		w.describeTool(view)
	}
}

func (w *conclaveWork) describeRecord(t *task) {
	r := &t.record
	r.Marks = append(r.Marks, w.lifetimeMarks()...)
	r.Marks = append(r.Marks, w.holdsMarks(t)...)
	if w.plan != nil {
		r.Dir = cmp.Or(t.mask(t.decision.Dir), r.Dir)
	}
	if r.Line != w.req.Command && r.Verdict == policy.Allow.String() {
		r.Programs = t.programs()
	}
}

// matches has only a template's line to compare: the config shapes no other plan.
func (w *conclaveWork) matches(shown approval.View) bool {
	return w.req.Tool != api.ToolRun || w.plan.Line == shown.Line
}

func (w *conclaveWork) sendsOut(d policy.Decision) bool { return d.Network }

func (w *conclaveWork) content(in *input) (*input, error) { return in, nil }

func (w *conclaveWork) checkInput(*task) error { return nil }

func (w *conclaveWork) coveringGrants() []policy.Grant {
	if w.req.Tool != api.ToolExec {
		return nil
	}
	return w.policy.NarrowGrants(w.plan, w.context)
}

// outgoing is the whole line, since any segment can feed the one that has the network, and each
// word with its quotes removed.
func (w *conclaveWork) outgoing(decision policy.Decision, _ *input) (io.Reader, error) {
	if w.plan == nil || !decision.Network {
		return nil, nil
	}
	return w.lineText(), nil
}

// lineText is the line as it was typed, and then its words without their quotes.
func (w *conclaveWork) lineText() io.Reader {
	text := []string{w.plan.Line}
	for command := range w.plan.Commands() {
		for _, word := range command.Words {
			literal, _ := word.Literal()
			text = append(text, literal)
		}
	}
	return strings.NewReader(strings.Join(text, "\n"))
}

func (w *conclaveWork) ready() error {
	if !w.online {
		return api.Unavailable.Errorf("did not start: the daemon of %q is not connected to this broker; "+
			"try again later, or tell the operator", w.conclave.Name)
	}
	return nil
}
