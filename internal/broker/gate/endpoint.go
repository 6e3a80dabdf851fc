package gate

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/gateway"
	"wardgate/policy"
)

// requestWork is a request to an endpoint.
type requestWork struct {
	endpoint *config.Endpoint
	request  *gateway.Request
}

// splitTarget cuts /NAME/path?query after the name.
func splitTarget(path string) (name, target string) {
	path = strings.TrimPrefix(path, "/")
	if i := strings.IndexAny(path, "/?"); i >= 0 {
		return path[:i], path[i:]
	}
	return path, ""
}

func (p *planner) planRequest(req *api.Request) (*planned, error) {
	name, target := splitTarget(req.Path)
	endpoint, ok := p.config.Endpoints[name]
	if !ok {
		return nil, unknownName(api.NoSuch, "endpoint", name, p.config.Endpoints, func(e *config.Endpoint) bool { return e.Allows(p.agent.ID) })
	}
	if !endpoint.Allows(p.agent.ID) {
		return nil, api.Refused.Errorf("refused: agent %q may not use endpoint %q; wardgate-cli endpoints lists those that you may use", p.agent.ID, name)
	}
	header := make(http.Header, len(req.Headers))
	for key, values := range req.Headers {
		key = http.CanonicalHeaderKey(key)
		header[key] = append(header[key], values...)
	}
	request, err := endpoint.Plan(cmp.Or(req.Method, http.MethodGet), target, header)
	if err != nil {
		return nil, gatewayError(err)
	}
	// From here on the request holds nothing that must not be saved, such as the agent's key.
	req.Headers = request.Header
	if request.Dynamic {
		req.Headers = request.Header.Clone()
		if req.Headers == nil {
			req.Headers = http.Header{}
		}
		req.Headers[gateway.UpstreamHeader] = header[gateway.UpstreamHeader]
	}

	plan := &planned{work: &requestWork{endpoint, request}, scope: "endpoint:" + name, filter: endpoint.Filter,
		handlers: endpoint.Handlers, guarded: endpoint.Guardrails, maxInput: api.MaxBody}
	plan.decision = endpoint.Decide(request, policy.Context{Tier: p.agent.Tier, Now: p.now, Grants: p.grants(plan.scope)})
	if p.flags.SkipPermissions {
		plan.decision.Verdict, plan.decision.Limits = policy.Allow, nil
	}
	return plan, nil
}

func gatewayError(err error) error {
	failure, ok := errors.AsType[*gateway.Error](err)
	if !ok {
		return err
	}
	cause := api.Usage
	switch {
	case failure.Status == http.StatusGatewayTimeout:
		cause = api.TimedOut
	case failure.Status >= http.StatusInternalServerError:
		cause = api.Upstream
	}
	return &api.Error{Cause: cause, Message: failure.Message, Status: failure.Status}
}

func (w *requestWork) describe(view *approval.View) {
	r := w.request
	view.Line, view.Method, view.Path, view.Query, view.Headers = r.Method+" "+r.URL(), r.Method, r.Path, r.Query, r.Header
}

func (w *requestWork) binding() any { return w.request }

// narrow offers no grant where the agent chose the upstream, since a grant does not name one.
func (w *requestWork) narrow() []policy.Grant {
	if w.request.Dynamic {
		return nil
	}
	return []policy.Grant{policy.RequestGrant(w.request.Method, w.request.Path)}
}

func (w *requestWork) outgoing(policy.Decision) io.Reader {
	text := []string{w.request.URL()}
	for name, values := range w.request.Header {
		text = append(text, name+": "+strings.Join(values, ", "))
	}
	return strings.NewReader(strings.Join(text, "\n"))
}

func (w *requestWork) ready() error { return nil }

func (w *requestWork) preview(context.Context, *task, *approval.View) error { return nil }

func (w *requestWork) execute(ctx context.Context, t *task) (err error) {
	defer func() {
		if failure, ok := errors.AsType[*gateway.Error](err); ok && failure.Cause != nil && ctx.Err() == nil {
			t.gate.opts.Log.Warn("an endpoint failed", "id", t.req.ID, "endpoint", w.endpoint.Name, "error", t.mask(failure.Cause.Error()))
		}
		err = gatewayError(err)
	}()
	sendCtx := ctx
	if t.req.Timeout > 0 {
		var cancel context.CancelFunc
		sendCtx, cancel = context.WithTimeout(ctx, time.Duration(t.req.Timeout))
		defer cancel()
	}
	t.record.InputBytes = t.input.size
	resp, err := w.endpoint.Send(sendCtx, w.request, t.input.reader(), t.input.size, t.caller.Agent, t.caller.SourceIP)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	t.record.Status = resp.Status
	if resp.Status >= http.StatusBadRequest {
		t.result.ExitCode = 1
	}
	return t.relay(ctx, resp)
}

// showInput puts the start of the input into a view, unpacked if it is a compressed body.
func (t *task) showInput(view *approval.View) error {
	w, isRequest := t.work.(*requestWork)
	if !isRequest || t.input.whole == nil || w.request.Header.Get("Content-Encoding") == "" {
		return t.input.show(view)
	}
	body, err := w.request.Content(t.input.reader())
	if err != nil {
		return gatewayError(err)
	}
	unpacked := input{stream: io.NopCloser(body), size: t.input.size}
	return unpacked.show(view)
}
