package gate

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"
	"sync"

	"wardgate/internal/api"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/gateway"
	"wardgate/internal/scan"
	"wardgate/policy"
)

// maxLFSActions is how many of the actions that LFS's batches have named a line remembers.
const maxLFSActions = 10_000

// proxied is a request that a command has sent to an endpoint's host.
type proxied struct {
	conclave string
	host     policy.Host
	target   string // the path and query, from the host's root
	intent   policy.Intent
	lfs      bool // an LFS batch that was allowed for the same line covers it

	// A transfer's body is not the action's input: it is neither spooled nor shown.
	body io.Reader
	size int64 // or -1
}

func (p *proxied) asLFSAction(method string) gateway.LFSAction {
	return gateway.LFSAction{Method: method, Host: p.host.Name, Target: p.target}
}

// endpoint returns the endpoint that serves the request's host under cfg.
func (p *proxied) endpoint(cfg *config.Config) (*config.Endpoint, error) {
	conclave, _ := cfg.PairedConclave(p.conclave) // gives a listed one too
	endpoint := conclave.EndpointAt(p.host)
	if endpoint == nil || conclave.Policy.DeniesHost(p.host) {
		return nil, api.Refused.Errorf("refused: no endpoint serves %s any longer; connect again", p.host)
	}
	return endpoint, nil
}

// plan is [gateway.Endpoint.Plan] for the request, with what its body has shown.
func (p *proxied) plan(cfg *config.Config, endpoint *config.Endpoint, req *api.Request) (*gateway.Request, error) {
	if serving, err := p.endpoint(cfg); err != nil || serving != endpoint {
		return nil, cmp.Or(err, errChanged())
	}
	request, err := endpoint.PlanProxied(p.host, req.Method, p.target, req.Headers, p.lfs)
	if err == nil {
		request.Intent = p.intent
	}
	return request, err
}

// transferWork is a request of git or LFS from a command.
type transferWork struct {
	*requestWork
	from *proxied
}

// planTransfer lets the approval of an LFS batch hold for the objects that it named, and for the
// line's later batches to that repository. git-lfs sends one for each hundred objects.
func planTransfer(plan *planned, work *requestWork, from *proxied) {
	plan.work = &transferWork{requestWork: work, from: from}
	d := &plan.decision
	d.SideEffects = d.SideEffects && !from.lfs
	if from.lfs && d.Verdict == policy.Ask {
		d.Verdict = policy.Allow
		d.Reason = work.line() + ": covered by an LFS batch that was allowed"
	} else if d.Verdict == policy.Ask && work.request.IsLFSBatch() {
		d.Reason += "; the answer holds for this line's other LFS objects there"
	}
}

func (w *transferWork) start(ctx context.Context, t *task) (attachFunc, error) {
	body, size := t.input.reader(), t.input.size
	if w.from.body != nil {
		sent := &meter{Reader: w.from.body}
		defer sent.report(&t.record)
		body, size = sent, w.from.size
	}
	resp, err := w.send(ctx, t, body, size)
	if err != nil {
		return nil, w.failed(ctx, t, err)
	}
	return func(ctx context.Context) error {
		defer resp.Body.Close()
		if w.request.IsLFSBatch() && resp.Status == http.StatusOK {
			return w.failed(ctx, t, w.relayBatch(ctx, t, resp))
		}
		if resp.IsGitData() || w.from.lfs && resp.Status == http.StatusOK {
			return w.failed(ctx, t, t.relayAsItIs(ctx, resp))
		}
		return w.failed(ctx, t, t.relay(ctx, resp))
	}, nil
}

// relayAsItIs passes on a response that no filter may rewrite. One that holds a secret of the broker's breaks off.
func (t *task) relayAsItIs(ctx context.Context, upstream *gateway.Response) error {
	t.out.Head(api.Head{Status: upstream.Status, Header: t.scrub(upstream.Header)})
	output := t.scan(ctx, scan.PassOptions{Off: true})
	_, err := io.CopyBuffer(output.stdout(t.out.Stdout()), upstream.Body, make([]byte, bufferFor(upstream.Size)))
	if report := output.end(ctx); len(report.Redactions) > 0 {
		return api.Refused.Errorf("the transfer was ended: it holds one of the broker's own secrets")
	}
	return err
}

// relayBatch notes the actions in the response to an LFS batch before the client can take them. Their
// addresses are signed, so only the broker's own secrets are masked, which some servers repeat there.
func (w *transferWork) relayBatch(ctx context.Context, t *task, upstream *gateway.Response) error {
	if err := t.awaitOutputRoom(ctx, heldOutput); err != nil {
		return err
	}
	text, err := io.ReadAll(io.LimitReader(upstream.Body, gateway.MaxLFSBatch))
	if err != nil {
		return err
	}
	actions := gateway.LFSActions(text, w.request.Operation)
	lfsActionsOf(t.parent).add(append(actions, w.from.asLFSAction(http.MethodPost)), w.request.Operation)
	if len(actions) == 0 {
		upstream.Body = io.NopCloser(io.MultiReader(bytes.NewReader(text), upstream.Body))
		return t.relay(ctx, upstream)
	}
	r := &response{out: t.out, head: api.Head{Status: upstream.Status, Header: t.scrub(upstream.Header)}}
	r.whole = &bytes.Buffer{}
	output := t.scan(ctx, scan.PassOptions{Off: true})
	_, _ = output.stdout(r).Write(text) // a Buffer takes all
	output.end(ctx)
	t.result.Notices = nil // a masked credential is replaced when the client sends it back
	return t.sendWhole(r, bytes.NewReader(r.whole.Bytes()))
}

// lfsActions are the requests that the batches of one line have named, each with its batch's operation.
type lfsActions struct {
	mu    sync.Mutex
	named map[gateway.LFSAction]policy.Operation
	order []gateway.LFSAction // the oldest first
}

func lfsActionsOf(p *parent) *lfsActions {
	type key struct{}
	actions, _ := p.State.LoadOrStore(key{}, &lfsActions{named: map[gateway.LFSAction]policy.Operation{}})
	return actions.(*lfsActions)
}

func (l *lfsActions) add(actions []gateway.LFSAction, operation policy.Operation) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, action := range actions {
		action.Host = strings.ToLower(action.Host)
		if l.named[action] == "" {
			l.order = append(l.order, action)
		}
		if l.named[action] != policy.Push {
			l.named[action] = operation
		}
	}
	for len(l.order) > maxLFSActions {
		delete(l.named, l.order[0])
		l.order = l.order[1:]
	}
}

// operation returns "" for a request that no batch has named.
func (l *lfsActions) operation(action gateway.LFSAction) policy.Operation {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.named[action]
}
