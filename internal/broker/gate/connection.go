package gate

import (
	"context"
	"errors"
	"fmt"

	"wardgate/internal/api"
	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/tunnel"
	"wardgate/internal/wire"
	"wardgate/policy"
)

// connectionWork is a connection that a command has asked the proxy for.
type connectionWork struct {
	childWork
	host    policy.Host
	gateway bool // the host is an endpoint's, so nothing leaves but through a request of its own
}

func (d *decider) planConnection(plan *planned, child childWork) error {
	base := child.base
	host, err := policy.ParseHost(base.req.Command)
	if err != nil {
		return api.Usage.Errorf("refused: %.300q: %v", base.req.Command, err)
	}
	w := &connectionWork{childWork: child, host: host}
	plan.work, plan.question = w, host.String()
	rules := base.policy
	plan.decision = rules.DecideHost(host, base.context)
	endpoint := base.conclave.EndpointAt(host)
	switch {
	case endpoint == nil || rules.DeniesHost(host):
	case endpoint.Allows(d.agent.ID):
		w.gateway = true
		reason := fmt.Sprintf("%s: endpoint %q serves it, and decides on each request", host, endpoint.Name)
		plan.decision = policy.Decision{Verdict: policy.Allow, Reason: reason}
	default:
		reason := fmt.Sprintf("%s: it is a host of endpoint %q, which agent %q may not use", host, endpoint.Name, d.agent.ID)
		plan.decision = policy.Decision{Reason: reason, Hint: "ask the operator to add you to the endpoint's agents"}
	}
	return nil
}

func (w *connectionWork) describe(view *approval.View) {
	view.Host = w.host.String()
	view.Line = "connect to " + view.Host
}

func (w *connectionWork) coveringGrants() []policy.Grant {
	return []policy.Grant{{Host: w.host.String()}}
}

func (w *connectionWork) start(ctx context.Context, t *task) (attachFunc, error) {
	if w.gateway {
		serve := func(ctx context.Context) error { return t.serveRequests(ctx, w.host) }
		return serve, t.answer(wire.Answer{Gateway: true})
	}
	server, err := t.gate.dialer.Dial(ctx, w.host, w.base.policy)
	if err != nil {
		return nil, err
	}
	t.record.Upstream = server.RemoteAddr().String()
	if err := t.answer(wire.Answer{}); err != nil {
		server.Close()
		return nil, err
	}
	return func(ctx context.Context) error {
		traffic, err := tunnel.Relay(ctx, w.host, t.pipe, server)
		t.record.InputBytes, t.record.OutputBytes = traffic.Sent, traffic.Received
		if ended, ok := errors.AsType[*api.Error](context.Cause(ctx)); ok {
			return ended
		}
		return err
	}, nil
}
