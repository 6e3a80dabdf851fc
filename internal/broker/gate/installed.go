package gate

import (
	"bytes"
	"context"
	"encoding/json"
	"io"

	"wardgate/internal/api"
)

// Installed tells an operator what the tool for listing programs would tell an agent, as a list of api.CLI.
// It is a look at the conclave and no action of the agent's, so it is neither counted nor recorded.
func (g *Gate) Installed(ctx context.Context, caller Caller, conclave string) (json.RawMessage, error) {
	request := api.Request{Tool: api.ToolCLIs, Conclave: conclave}
	t := g.newTask(ctx, &Action{Request: request, Caller: caller}, new(Buffer))
	defer t.input.close()
	if err := t.decide(ctx); err != nil {
		return nil, err
	}
	if err := t.refusal(); err != nil {
		return nil, err
	}
	if err := t.ready(); err != nil {
		return nil, err
	}
	w := t.work.(*conclaveWork)
	call, err := w.send(ctx, t, false)
	if err != nil {
		return nil, err
	}
	var list bytes.Buffer
	if err := w.listCLIs(t, call, &list, io.Discard); err != nil {
		return nil, err
	}
	if t.result.ExitCode != 0 {
		return nil, api.Failed.Errorf("the conclave cannot list its programs: %s", t.result.Message)
	}
	return list.Bytes(), nil
}
