package broker

import (
	"cmp"
	"net/http"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/gate"
	"wardgate/internal/broker/httpio"
)

// action serves a route whose body describes an action: as frames, or as one JSON reply.
func (b *Broker) action(decode func(*http.Request) (api.Request, error)) agentHandler {
	return func(w http.ResponseWriter, r *http.Request, caller gate.Caller) error {
		req, err := decode(r)
		action := &gate.Action{Request: req, Caller: caller, Malformed: err}
		if !streams(r) {
			out := newJSONReply(b.gate.Room(r.Context(), caller.Agent, time.Duration(req.Timeout)))
			defer out.close()
			return out.send(w, b.gate.Do(r.Context(), action, out))
		}
		out := newStream(w, r)
		if req.StreamInput {
			action.ID = cmp.Or(req.ID, api.NewID()) // the input is posted under it
			action.Input = b.inputs.expect(caller.Agent, action.ID, out)
		}
		var output gate.Output = out
		if req.Reattachable {
			output = reattachable{out}
		}
		out.end(b.gate.Do(r.Context(), action, output))
		return nil
	}
}

func decodeAction(r *http.Request) (req api.Request, err error) {
	if err = httpio.ReadJSON(r, &req); err == nil && req.StreamInput && !streams(r) {
		err = api.Usage.Errorf("stream_input needs the %s header; send content or content_base64", api.StreamHeader)
	}
	return req, err
}

func decodeExec(r *http.Request) (api.Request, error) {
	var body struct {
		api.Request
		Raw string `json:"raw"`
	}
	err := httpio.ReadJSON(r, &body)
	if err == nil && body.Raw == "" {
		err = api.Usage.Errorf("raw is required: the command line")
	}
	body.Tool = api.ToolExec
	body.Conclave = r.PathValue("conclave")
	body.Args = api.Args{Command: body.Raw, Cwd: body.Cwd}
	return body.Request, err
}

func decodeRun(r *http.Request) (req api.Request, err error) {
	if err = httpio.ReadJSON(r, &req); err == nil && req.Command == "" {
		err = api.Usage.Errorf("command is required: the template's name")
	}
	req.Tool, req.Conclave = api.ToolRun, r.PathValue("conclave")
	return req, err
}

func decodeTool(r *http.Request) (api.Request, error) {
	tool, err := api.FindTool(r.PathValue("tool"))
	if err != nil {
		return api.Request{}, err
	}
	data, err := httpio.ReadBody(r)
	if err != nil {
		return api.Request{}, err
	}
	req, err := tool.Decode(data)
	req.Conclave = r.PathValue("conclave")
	return req, err
}
