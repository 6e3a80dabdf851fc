package mcp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"wardgate/internal/api"
	"wardgate/internal/broker/gate"
)

// call answers tools/call. ctx routes messages to the client; it is x that ends the action.
func (s *Server) call(ctx context.Context, call *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	x := ctx.Value(exchangeKey{}).(*exchange) // route has checked it
	result, err := s.answer(ctx, x, call)
	if err == nil && !x.structured {
		result.StructuredContent = nil
	}
	return result, err
}

func (s *Server) answer(ctx context.Context, x *exchange, call *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	name, args := x.tool, []byte(call.Params.Arguments)
	if len(args) == 0 || string(args) == "null" {
		args = []byte("{}")
	}
	switch name {
	case toolConclaves:
		return s.listConclaves(x, args), nil
	case toolEndpoints:
		return s.listing(x, "endpoints", s.gate.Endpoints(x.caller.Agent)), nil
	case toolOutput:
		return s.readOutput(x, args), nil
	}
	decode := s.decoder(x.caller.Agent, name)
	if decode == nil {
		return nil, &jsonrpc.Error{
			Code:    jsonrpc.CodeInvalidParams,
			Message: fmt.Sprintf("unknown tool %.100q; list the tools again", name),
		}
	}
	req, err := decode(args)
	if req.Session == "" && api.FollowsSession(req.Tool) {
		req.DirSession = dirSession(x.shell)
	}
	x.events.keepAlive()
	action := &gate.Action{Request: req, Caller: x.caller, Malformed: err}
	if call.Params.GetProgressToken() == nil {
		var out capture
		return s.present(x.caller.Agent, name, s.gate.Do(x.ctx, action, &out), &out), nil
	}
	out := newProgress(ctx, call)
	result := s.gate.Do(x.ctx, action, out)
	out.end()
	return s.present(x.caller.Agent, name, result, &out.capture), nil
}

// dirSession names the session that carries a client's directory from call to call.
func dirSession(client string) string {
	return fmt.Sprintf("mcp-%.6x", sha256.Sum256([]byte(client)))
}

// decoder returns what reads the arguments of the tool of that name, or nil. It reads those of a
// hidden tool too, so that the gate gives the refusal its reason and its record.
func (s *Server) decoder(agent, name string) func([]byte) (api.Request, error) {
	if name == toolResume {
		return decodeResume
	}
	if spec, err := api.FindTool(name); err == nil {
		return func(args []byte) (api.Request, error) { return s.decode(agent, spec, args) }
	}
	t := s.menu(agent).tools[name]
	if t == nil {
		return nil
	}
	return func(args []byte) (req api.Request, err error) {
		if args, err = t.positional(args); err != nil {
			return req, err
		}
		run, _ := api.FindTool(api.ToolRun)
		req, err = s.decode(agent, run, args)
		// Another conclave's template of this name could give the values another meaning.
		if _, there := slices.BinarySearch(t.conclaves, req.Conclave); err == nil && !there {
			err = api.Usage.Errorf("%s is not offered on conclave %.100q", name, req.Conclave)
		}
		return req, err
	}
}

func (s *Server) decode(agent string, spec api.Tool, args []byte) (api.Request, error) {
	req, err := decodeCall(spec, args)
	if err == nil && req.Conclave == "" && needsConclave(spec) && !spec.NamesJob() {
		req.Conclave = s.menu(agent).only
		if req.Conclave == "" {
			err = api.Usage.Errorf("conclave is required: one of those that %s gives", toolConclaves)
		}
	}
	return req, err
}

func decodeResume(args []byte) (api.Request, error) {
	req, err := decodeCall(resumeTool(), args)
	return api.Request{ID: req.ID, NoWait: req.NoWait, DryRun: req.DryRun, Resume: true}, err
}

func (s *Server) listConclaves(x *exchange, args []byte) *sdk.CallToolResult {
	req, err := decodeCall(conclavesTool(), args)
	if err != nil {
		return failure(err)
	}
	offers := s.gate.Offers(x.ctx, x.caller.Agent)
	if name := cmp.Or(req.Name, req.Conclave); name != "" {
		if offers = slices.DeleteFunc(offers, func(o gate.Offer) bool { return o.Name != name }); len(offers) == 0 {
			return failure(api.NoSuch.Errorf("none of your conclaves is named %.100q", name))
		}
	}
	if len(offers) <= maxSpelledOut {
		return s.listing(x, "conclaves", offers)
	}
	brief := make([]map[string]string, len(offers))
	for i, offer := range offers {
		brief[i] = map[string]string{"name": offer.Name, "description": offer.Description, "status": offer.Status}
	}
	return s.listing(x, "conclaves", brief)
}

func (s *Server) listing(x *exchange, key string, list any) *sdk.CallToolResult {
	text, err := json.Marshal(map[string]any{key: list})
	if err != nil {
		return failure(err)
	}
	out := &capture{stdout: captured{start: text}}
	result := s.present(x.caller.Agent, x.tool, api.Result{ID: api.NewID(), Action: allowed}, out)
	result.StructuredContent = json.RawMessage(text)
	return result
}
