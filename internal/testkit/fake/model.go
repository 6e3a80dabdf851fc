package fake

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
)

// ToolCall is one turn of a [Model].
type ToolCall struct {
	Name string
	Args map[string]any
	Own  bool // Name is one of the client's own tools, and not one of Wardgate's
}

// Model is a scripted model behind the streaming APIs of Anthropic, OpenAI (Responses) and Gemini. It makes
// its calls one to a turn, and then says "done". A request that is not about Wardgate's tools is no turn.
type Model struct {
	Script []ToolCall

	mu    sync.Mutex
	turns []string
}

// Turns returns the body of each turn's request. That after a call holds its result.
func (m *Model) Turns() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return append([]string(nil), m.turns...)
}

// next returns the call with which to answer, if any, and an id for it.
func (m *Model) next(request string) (call *ToolCall, id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !strings.Contains(request, `shell_execute"`) {
		return nil, "aside"
	}
	turn := len(m.turns)
	m.turns = append(m.turns, request)
	if turn < len(m.Script) {
		call = new(m.Script[turn])
	}
	return call, fmt.Sprint("call_", turn)
}

func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var answer func(call *ToolCall, id, request string) []object
	switch path := r.URL.Path; {
	case r.Method != http.MethodPost:
	case strings.HasSuffix(path, "/messages"):
		answer = anthropicEvents
	case strings.HasSuffix(path, "/responses"):
		answer = openAIEvents
	case strings.HasSuffix(path, ":streamGenerateContent"):
		answer = geminiEvents
	}
	if answer == nil {
		http.NotFound(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body) // a client that has left needs no answer
	call, id := m.next(string(body))
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range answer(call, id, string(body)) {
		if kind, typed := event["type"]; typed {
			fmt.Fprintf(w, "event: %s\n", kind)
		}
		fmt.Fprintf(w, "data: %s\n\n", encode(event))
	}
}

func (c *ToolCall) prefixed(prefix string) string {
	if c.Own {
		return c.Name
	}
	return prefix + c.Name
}

func anthropicEvents(call *ToolCall, id, request string) []object {
	block, delta := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": "done"}
	stop := "end_turn"
	if call != nil {
		prefix := "wardgate_" // opencode's
		if strings.Contains(request, "mcp__wardgate__") {
			prefix = "mcp__wardgate__"
		}
		block = object{"type": "tool_use", "id": id, "name": call.prefixed(prefix), "input": object{}}
		delta = object{"type": "input_json_delta", "partial_json": encode(call.Args)}
		stop = "tool_use"
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	return []object{
		{"type": "message_start", "message": object{
			"id": "msg_" + id, "type": "message", "role": "assistant", "model": "scripted", "content": []any{}, "usage": usage,
		}},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": usage},
		{"type": "message_stop"},
	}
}

func openAIEvents(call *ToolCall, id, _ string) []object {
	item := object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": "done"}}}
	if call != nil {
		item = object{"type": "function_call", "call_id": id, "name": call.Name, "arguments": encode(call.Args)}
		if !call.Own {
			item["namespace"] = "mcp__wardgate"
		}
	}
	response := object{"id": "resp_" + id}
	return []object{
		{"type": "response.created", "response": response},
		{"type": "response.output_item.done", "item": item},
		{"type": "response.completed", "response": response},
	}
}

func geminiEvents(call *ToolCall, _, _ string) []object {
	part := object{"text": "done"}
	if call != nil {
		part = object{"functionCall": object{"name": call.prefixed("mcp_wardgate_"), "args": call.Args}}
	}
	content := object{"role": "model", "parts": []object{part}}
	return []object{{"candidates": []object{{"content": content, "finishReason": "STOP"}}}}
}
