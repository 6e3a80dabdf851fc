package gate

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"wardgate/internal/api"
	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/gateway"
	"wardgate/internal/broker/gateway/adapter"
	"wardgate/internal/scan"
	"wardgate/policy"
)

// requestWork is a request to an endpoint.
type requestWork struct {
	endpoint *config.Endpoint
	request  *gateway.Request
	resumed  bool // the request was read back from an approval
}

// splitTarget cuts /NAME/path?query after the name.
func splitTarget(path string) (name, target string) {
	path = strings.TrimPrefix(path, "/")
	if i := strings.IndexAny(path, "/?"); i >= 0 {
		return path[:i], path[i:]
	}
	return path, ""
}

func (d *decider) planRequest(req *api.Request) (*planned, error) {
	name, target := splitTarget(req.Path)
	endpoint, ok := d.config.Endpoints[name]
	if !ok {
		return nil, unknownName(api.NoSuch, "endpoint", name, d.config.Endpoints,
			func(e *config.Endpoint) bool { return e.Allows(d.agent.ID) })
	}
	if !endpoint.Allows(d.agent.ID) {
		return nil, api.Refused.Errorf("refused: agent %q may not use endpoint %q; "+
			"wardgate-cli endpoints lists those that you may use", d.agent.ID, name)
	}
	header := make(http.Header, len(req.Headers))
	for key, values := range req.Headers {
		key = http.CanonicalHeaderKey(key)
		header[key] = append(header[key], values...)
	}
	var request *gateway.Request
	var err error
	if d.proxied != nil {
		request, err = d.proxied.plan(d.config, endpoint, req)
	} else if request, err = endpoint.Plan(cmp.Or(req.Method, http.MethodGet), target, header); err == nil {
		err = d.inspect(endpoint, request)
	}
	if err != nil {
		return nil, err
	}
	// From here on the request holds nothing that must not be saved, such as the agent's key.
	req.Headers = request.Header
	if request.Dynamic || request.Sealed != nil {
		req.Headers = request.Header.Clone()
		maps.Copy(req.Headers, request.Sealed)
	}
	if request.Dynamic {
		req.Headers[gateway.UpstreamHeader] = header[gateway.UpstreamHeader]
	}

	work := &requestWork{endpoint: endpoint, request: request, resumed: req.Resume}
	plan := &planned{
		work:      work,
		scope:     api.EndpointScope(name),
		filter:    endpoint.Filter,
		approvers: endpoint.Handlers,
		guarded:   endpoint.Guardrails,
		maxInput:  api.MaxBody,
	}
	if !endpoint.IsHTTP() {
		plan.work, plan.maxInput = &adapterWork{requestWork: work}, adapter.MaxRequest
	}
	at := policy.Context{Tier: d.agent.Tier, Now: d.now, Grants: d.grants(plan.scope)}
	plan.decision = endpoint.Decide(request, at)
	if d.flags.SkipPermissions {
		plan.decision.Verdict, plan.decision.Limits = policy.Allow, nil
	}
	if request.IsTransfer() {
		planTransfer(plan, work, d.proxied)
	}
	return plan, nil
}

// inspectRequest finds out what a request does. It reads the body first, if that is what tells.
func (t *task) inspectRequest(endpoint *config.Endpoint, request *gateway.Request) error {
	defer t.holds.plan.Release()
	return endpoint.Inspect(request, func() (io.Reader, error) {
		if t.req.DryRun && t.input.whole == nil {
			return nil, nil
		}
		err := t.input.spool(t.room(), api.MaxBody)
		if err == nil {
			err = t.reserve(t.request, &t.holds.plan, inspectionSize(request, t.input.size))
		}
		return t.input.reader(), err
	})
}

// inspectionSize is the memory that it takes to inspect a body of that size, which is -1 if it is not known.
func inspectionSize(request *gateway.Request, size int64) int64 {
	if size < 0 || size > gateway.MaxLFSBatch || request.Header.Get("Content-Encoding") != "" {
		size = gateway.MaxLFSBatch // no inspection reads more
	}
	return counted(decodedSize * size)
}

func (w *requestWork) describe(view *approval.View) {
	r := w.request
	view.Line = w.line()
	view.Method, view.Headers = r.Method, r.Header
	view.Path, view.Query = r.Path, r.Query
	view.Operation, view.Refs = r.Operation.Describe(), r.Refs
}

func (w *requestWork) line() string { return w.request.Method + " " + w.request.URL() }

func (w *requestWork) describeRecord(t *task) {
	t.record.Method, t.record.Operation = w.request.Method, string(w.request.Operation)
	for _, ref := range w.request.Refs {
		t.record.Args = append(t.record.Args, t.mask(ref.String()))
	}
	if w.request.Dynamic {
		t.record.Upstream = t.mask(w.request.Upstream)
	}
}

func (w *requestWork) matches(shown approval.View) bool {
	// An approval is stored as JSON, which puts U+FFFD in the place of bytes that are not UTF-8.
	if w.resumed && strings.ContainsRune(w.head(), utf8.RuneError) {
		return false
	}
	return shown.Line == w.line() && maps.EqualFunc(shown.Headers, w.request.Header, slices.Equal)
}

// coveringGrants offers no grant where the agent chose the upstream, since a grant does not name one.
func (w *requestWork) coveringGrants() []policy.Grant {
	if w.request.Dynamic {
		return nil
	}
	return w.request.Grants(w.request.Method, w.request.Path)
}

func (w *requestWork) sendsOut(d policy.Decision) bool { return d.SideEffects }

// head is the request's URL and headers, as text.
func (w *requestWork) head() string {
	text := []string{w.request.URL()}
	for name, values := range w.request.Header {
		text = append(text, name+": "+strings.Join(values, ", "))
	}
	return strings.Join(text, "\n")
}

func (w *requestWork) outgoing(_ policy.Decision, in *input) (io.Reader, error) {
	if !in.present() {
		return strings.NewReader(w.head()), nil
	}
	body, err := w.request.Content(in.reader())
	if err != nil {
		return nil, err
	}
	return io.MultiReader(strings.NewReader(w.head()+"\n"), body), nil
}

// content unpacks a compressed body.
func (w *requestWork) content(in *input) (*input, error) {
	if in.whole == nil || w.request.Header.Get("Content-Encoding") == "" {
		return in, nil
	}
	body, err := w.request.Content(in.reader())
	return &input{stream: io.NopCloser(body), size: in.size}, err
}

// inspect refuses a sealed value that does not open, before an approver is troubled.
func (w *requestWork) inspect(*task) error {
	_, err := w.endpoint.SealedSecrets(w.request)
	return err
}

func (w *requestWork) checkInput(t *task) error {
	if !t.input.present() {
		return nil
	}
	if err := t.input.spool(t.room(), t.maxInput); err != nil {
		return err
	}
	return w.request.CheckBody(t.input.reader())
}

func (w *requestWork) ready() error { return nil }

func (w *requestWork) preview(context.Context, *task, *approval.View) error { return nil }

// start sends the request, and returns once the response's head has come.
func (w *requestWork) start(ctx context.Context, t *task) (attachFunc, error) {
	secrets, err := w.endpoint.SealedSecrets(w.request)
	if err != nil {
		return nil, err
	}
	t.opened = scan.NewValues(secrets, nil)
	sendCtx, cancel := ctx, context.CancelFunc(func() {})
	if t.req.Timeout > 0 {
		sendCtx, cancel = context.WithTimeout(ctx, time.Duration(t.req.Timeout))
	}
	resp, err := w.send(sendCtx, t, t.input.reader(), t.input.size)
	if err != nil {
		cancel()
		return nil, w.failed(ctx, t, err)
	}
	return func(ctx context.Context) error {
		defer cancel()
		defer resp.Body.Close()
		return w.failed(ctx, t, t.relay(ctx, resp))
	}, nil
}

func (w *requestWork) send(ctx context.Context, t *task, body io.Reader, size int64) (*gateway.Response, error) {
	t.record.InputBytes = max(size, 0)
	resp, err := w.endpoint.Send(ctx, w.request, body, size, t.caller.Agent, t.caller.SourceIP)
	if err != nil {
		return nil, err
	}
	t.record.Status = resp.Status
	if resp.Status >= http.StatusBadRequest {
		t.result.ExitCode = 1
	}
	return resp, nil
}

// failed logs the part of an upstream's failure that the agent is not told, and returns the failure.
func (w *requestWork) failed(ctx context.Context, t *task, err error) error {
	if failure, ok := errors.AsType[*api.Error](err); ok && failure.Err != nil && ctx.Err() == nil {
		cause := t.mask(t.opened.Mask(failure.Err.Error()))
		t.gate.opts.Log.Warn("an endpoint failed", "id", t.req.ID, "endpoint", w.endpoint.Name, "error", cause)
	}
	if failure, ok := errors.AsType[*api.Error](err); ok {
		failure.Message = t.opened.Mask(failure.Message) // it may quote a response's header
	}
	return err
}
