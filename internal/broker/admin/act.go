package admin

import (
	"context"
	"net/http"
	"slices"

	"wardgate/internal/api"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/gate"
	"wardgate/internal/broker/httpio"
	"wardgate/internal/conffile"
)

// actAs serves a route that takes one kind of action through the gate as an agent of the admin's
// choice. The agent's tier, rules, lock and approvals all hold.
func (a *API) actAs(kind api.Request) httpio.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if kind.Tool == api.ToolExec && !kind.DryRun && !a.Gate.Config().Server.ConsoleExec {
			return api.Refused.Errorf("refused: the console runs commands only where server.console_exec is set")
		}
		var body struct{ Agent, Conclave, Command, Cwd string }
		if err := httpio.ReadJSON(r, &body); err != nil {
			return err
		}
		if err := a.checkAgent(r.Context(), body.Agent); err != nil {
			return err
		}
		req := kind
		req.Conclave = body.Conclave
		if req.Tool == api.ToolExec {
			req.Command, req.Cwd = body.Command, body.Cwd
		}
		return a.Act(w, r, a.caller(r, body.Agent), req)
	}
}

// caller is the request's operator, acting as an agent.
func (*API) caller(r *http.Request, agent string) gate.Caller {
	return gate.Caller{Agent: agent, Via: "console", Operator: operatorOf(r).Name, SourceIP: httpio.SourceIP(r)}
}

// checkAgent refuses an id that no credential could have. A token may have any.
func (a *API) checkAgent(ctx context.Context, id string) error {
	if a.Gate.Config().Server.JWT != nil && gate.IsSubject(id) {
		return nil
	}
	if err := config.CheckAgentID(id); err != nil {
		return api.Usage.Errorf("agent: %v", err)
	}
	agents, err := a.agents(ctx)
	if err != nil {
		return err
	}
	var ids []string
	for _, agent := range agents {
		ids = append(ids, agent.ID)
	}
	if !slices.Contains(ids, id) {
		return api.NoSuch.Errorf("%v", conffile.Unknown("agent", id, ids))
	}
	return nil
}
