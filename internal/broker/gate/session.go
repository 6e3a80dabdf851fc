package gate

import (
	"context"
	"path"

	"wardgate/internal/api"
)

// followSession makes a file tool start in the directory that the request's session has reached. From here on the
// request names that directory itself, so it is what is decided, shown and recorded.
func (t *task) followSession(ctx context.Context) error {
	req := &t.req
	if req.Session == "" || req.Tool == api.ToolExec || !api.FollowsSession(req.Tool) {
		return nil
	}
	session := api.JobArgs{Session: req.Session}
	req.Session = ""
	conclave, hello := t.gate.findConclave(ctx, t.setup.Config, req.Conclave)
	if req.Cwd != "" || path.IsAbs(req.Path) || hello == nil || !conclave.Agents.Admits(t.caller.Agent) {
		return nil
	}
	_, found := t.gate.find(ctx, req.Conclave, t.caller.Agent, session)
	if found.Cause == api.Unavailable {
		return api.Unavailable.Errorf("did not start: the conclave did not tell the directory; try again in a moment")
	}
	req.Cwd, t.result.Dir = found.Dir, t.mask(found.Dir)
	return nil
}

// Admit returns why the caller may not act now, such as a lock.
func (g *Gate) Admit(ctx context.Context, caller Caller) error {
	state, err := g.state(ctx)
	if err != nil {
		return err
	}
	return g.admit(g.Config(), state, caller)
}
