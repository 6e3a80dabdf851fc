package gate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"strings"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/hub"
	"wardgate/internal/wire"
	"wardgate/policy"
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
}

func (p *planner) planConclave(req *api.Request) (*planned, error) {
	conclave, hello := p.conclave(req.Conclave)
	if conclave == nil {
		return nil, unknownName(api.NoSuch, "conclave", req.Conclave, p.config.Conclaves,
			func(c *config.Conclave) bool { return c.Agents.Admits(p.agent.ID) })
	}
	w := &conclaveWork{req: req, conclave: conclave, online: hello != nil}
	plan := &planned{work: w, scope: "conclave:" + conclave.Name, filter: conclave.Filter,
		handlers: conclave.Handlers, guarded: conclave.Guardrails, maxInput: conclave.MaxInputBytes}
	var err error
	if w.context, err = conclave.Context(p.agent, req.Cwd, p.now); err != nil {
		return nil, api.Refused.Errorf("refused: %v; wardgate-cli conclaves lists those that you may use", err)
	}
	if hello != nil {
		w.context.Workspace, w.context.Roots = hello.Place(conclave.Cwd, p.agent.ID)
	}
	w.context.Conclave, w.context.Grants = conclave.Name, p.grants(plan.scope)
	w.context.SkipGuardrails = w.context.SkipGuardrails || p.flags.NoGuardrails || p.flags.SkipCommandSafety
	if w.policy, err = p.flags.policy(conclave.Policy); err != nil {
		return nil, err
	}
	switch req.Tool {
	case api.ToolExec:
		err = w.planLine(plan)
	case api.ToolRun:
		err = w.planTemplate(plan, p.flags)
	default:
		err = w.planTool(plan)
	}
	return plan, err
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
		return unknownName(api.Usage, "template", w.req.Command, w.conclave.Templates, func(config.Template) bool { return true })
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
	view.Dir = resolve(w.context.Workspace, w.req.Cwd)
	switch w.req.Tool {
	case api.ToolExec:
		view.Line = w.plan.Line
	case api.ToolRun:
		view.Line, view.Template, view.Args = w.plan.Line, w.req.Command, w.req.Values
	default:
		w.describeTool(view)
	}
}

func (w *conclaveWork) binding() any { return []any{w.req.Args, w.plan, w.arguments} }

func (w *conclaveWork) narrow() []policy.Grant {
	if w.req.Tool != api.ToolExec {
		return nil
	}
	return w.policy.NarrowGrants(w.plan, w.context)
}

// outgoing is the whole line, since any segment can feed the one that has the network, and each
// word with its quotes removed.
func (w *conclaveWork) outgoing(decision policy.Decision) io.Reader {
	if w.plan == nil || !decision.Network {
		return nil
	}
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
		return api.Unavailable.Errorf("did not start: conclave %q is not connected; try again later, or tell the operator", w.conclave.Name)
	}
	return nil
}

func (w *conclaveWork) execute(ctx context.Context, j *job) error {
	if w.req.Tool == api.ToolRequestAccess {
		return w.grantFolder(ctx, j)
	}
	output := j.scan(ctx, j.agent.Scan)
	stdout, stderr := output.stdout(j.out.Stdout()), output.stderr(j.out.Stderr())
	var err error
	if w.req.Tool == api.ToolCLIs {
		err = w.listCLIs(ctx, j, stdout, stderr)
	} else {
		_, err = w.call(ctx, j, false, stdout, stderr)
	}
	report := output.end(ctx)
	return cmp.Or(output.stopped(report), err, corrupted(report))
}

// call sends the action to the daemon and waits for its end.
func (w *conclaveWork) call(ctx context.Context, j *job, preview bool, stdout, stderr io.Writer) (wire.Exit, error) {
	start := &wire.Start{ID: w.req.ID, Agent: j.caller.Agent, Tool: w.req.Tool, Cwd: w.conclave.Cwd, Arguments: w.arguments,
		Plan: w.plan, Decision: j.decision, Context: w.context, Preview: preview, Trace: j.gate.opts.Observer.Tracing(), Expect: j.expect,
		Timeout: cmp.Or(j.decision.Timeout, policy.DefaultTimeout), MaxInput: w.conclave.MaxInputBytes, MaxOutput: w.conclave.MaxOutputBytes}
	if asked := time.Duration(w.req.Timeout); asked > 0 {
		start.Timeout = min(start.Timeout, asked)
	}
	if w.plan == nil {
		start.Args = w.req.Args
	}
	start.Markers = j.filter.Markers()
	stdin := j.input.reader()
	if stdin != nil {
		metered := &meter{Reader: stdin}
		if w.plan == nil && j.input.whole == nil {
			metered.digest = sha256.New()
		}
		defer metered.report(&j.record)
		stdin = metered
	}
	exit, err := j.gate.hub.Run(ctx, w.conclave.Name, start, w.policy, stdin, stdout, stderr)
	for _, span := range exit.Spans {
		span.Name = j.mask(span.Name)
		j.observed.Conclave = append(j.observed.Conclave, span)
	}
	switch {
	case errors.Is(err, wire.ErrEncoding):
		return exit, api.TooLarge.Errorf("refused: the line expands to more than a conclave accepts; split it")
	case errors.Is(err, hub.ErrNotStarted):
		return exit, api.Unavailable.Errorf("%v; try again in a moment", err)
	case err != nil:
		return exit, api.Unknown.Errorf("%v; look at what the action did before you repeat it", err)
	case exit.Cause != "":
		return exit, exit.Cause.Errorf("%s", cmp.Or(exit.Message, "the conclave reports: "+string(exit.Cause)))
	}
	j.result.ExitCode, j.result.Message = exit.Code, j.mask(exit.Message)
	return exit, nil
}
