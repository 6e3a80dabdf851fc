// Package llm asks a second model about an action: the [Judge] answers asks, and the [Auditor]
// can veto. Both speak to any OpenAI-compatible server through a [Client].
//
// A model is shown the action as JSON, and nothing that a tool has output. The agent still wrote
// that action and may talk the model round, so neither is a boundary: the rules and the sandbox are.
package llm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"wardgate/internal/api"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/outbound"
	"wardgate/internal/term"
)

const (
	retries   = 2
	maxReason = 500 // bytes of a model's own words that reach the agent, or of a server's that reach the log

	// A prompt within both of these fits a context of 2,048 tokens, the smallest that servers default to.
	// A server that cuts a prompt keeps at least half of its context.
	shortPromptBytes  = 4 << 10
	shortPromptTokens = 1000
	// paddingWords is how many words checkWhole adds to a prompt.
	paddingWords = 128
)

// Client calls the chat completions API. It reads no variable of the environment.
type Client struct {
	model config.Model
	http  outbound.Client
}

// NewClient returns a Client for a model of a loaded config.
func NewClient(model config.Model) *Client { return &Client{model, outbound.New()} }

// object is a JSON object, such as a schema.
type object = map[string]any

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
	Refusal string `json:"refusal,omitempty"`
}

type request struct {
	Model    string    `json:"model"`
	Messages []message `json:"messages"`
	Format   object    `json:"response_format,omitempty"`
}

type completion struct {
	Choices []struct {
		Message      message `json:"message"`
		FinishReason string  `json:"finish_reason"`
	} `json:"choices"`
	Usage struct {
		PromptTokens int `json:"prompt_tokens"`
	} `json:"usage"`
}

var (
	errMalformed = errors.New("the model's answer is not the JSON object that was asked for")
	errNotWhole  = errors.New("the model may not have seen the whole action")
)

// ask gives the model its instructions and an action, and decodes into answer an object with those fields.
func (c *Client) ask(ctx context.Context, instructions string, action action, fields object, answer any) error {
	data, err := action.encode()
	if err != nil {
		return err
	}
	schema := object{
		"type":                 "object",
		"properties":           fields,
		"required":             slices.Sorted(maps.Keys(fields)),
		"additionalProperties": false,
	}
	req := request{
		Model: c.model.Name,
		Messages: []message{
			{Role: "system", Content: instructions + "\n\n" + aboutActions},
			{Role: "user", Content: data},
		},
		Format: object{"type": "json_schema", "json_schema": object{"name": "answer", "strict": true, "schema": schema}},
	}
	got, err := c.complete(ctx, req)
	if hasStatus(err, http.StatusBadRequest, http.StatusUnprocessableEntity) {
		req.Format = nil // not every server takes a schema, and the instructions describe the answer too
		got, err = c.complete(ctx, req)
	}
	if err != nil {
		return err
	}
	if err := c.checkWhole(ctx, req, got.Usage.PromptTokens); err != nil {
		return err
	}
	choice := got.Choices[0]
	switch {
	case choice.Message.Refusal != "":
		return errors.New("the model refused to answer")
	case choice.FinishReason != "stop":
		return fmt.Errorf("the model did not finish its answer (finish_reason %.40q)", choice.FinishReason)
	case json.Unmarshal([]byte(unfence(choice.Message.Content)), answer) != nil:
		return errMalformed
	}
	return nil
}

// checkWhole returns nil if the server, which counted that many tokens in req, did not cut it.
//
// Ollama and others cut a prompt to the model's context and answer 200. The count alone cannot show
// that, since neither the context nor the tokenizer is known. So the prompt is sent again with words
// added: if it was cut, the count does not grow.
func (c *Client) checkWhole(ctx context.Context, req request, tokens int) error {
	system, user := req.Messages[0], req.Messages[1]
	size := len(system.Content) + len(user.Content)
	if size <= shortPromptBytes && tokens <= shortPromptTokens {
		return nil
	}
	if tokens == 0 {
		return fmt.Errorf("%w: the server reports no usage.prompt_tokens for a prompt of %d bytes", errNotWhole, size)
	}
	user.Content += strings.Repeat(" pad", paddingWords)
	req.Messages = []message{system, user}
	padded, err := c.complete(ctx, req)
	if err != nil {
		return err
	}
	if padded.Usage.PromptTokens < tokens+paddingWords/2 {
		return fmt.Errorf("%w: the server cut a prompt of %d bytes to %d tokens; give the model a larger context",
			errNotWhole, size, tokens)
	}
	return nil
}

// complete makes one call, with its retries. The completion that it returns has one choice.
func (c *Client) complete(ctx context.Context, req request) (*completion, error) {
	ctx, cancel := context.WithTimeout(ctx, c.model.Timeout)
	defer cancel()
	body, err := json.Marshal(req)
	if err != nil {
		return nil, err
	}
	address, err := url.JoinPath(c.model.BaseURL, "chat/completions")
	if err != nil {
		return nil, errors.New("base_url is not valid")
	}
	call := outbound.Call{URL: address, Header: http.Header{}, JSON: body, Timeout: c.model.Timeout, Retries: retries}
	if c.model.APIKey != "" {
		call.Header.Set("Authorization", "Bearer "+c.model.APIKey)
	}
	reply, err := c.http.Do(ctx, call)
	if status, ok := errors.AsType[*outbound.StatusError](err); ok && len(status.Body) > 0 {
		return nil, fmt.Errorf("%w: %s", err, c.serverText(status.Body))
	}
	if err != nil {
		return nil, err
	}
	var got completion
	if json.Unmarshal(reply, &got) != nil || len(got.Choices) != 1 {
		return nil, fmt.Errorf("the reply is not a chat completion: %s", c.serverText(reply))
	}
	return &got, nil
}

// serverText returns the start of a reply for the log, without the key, which some servers quote.
func (c *Client) serverText(reply []byte) string {
	text := strings.TrimSpace(string(reply))
	if c.model.APIKey != "" {
		text = strings.ReplaceAll(text, c.model.APIKey, "[REDACTED]")
	}
	return term.Short(text, maxReason)
}

// unfence removes the Markdown fence that some models put around a whole answer.
func unfence(text string) string {
	inner, opened := strings.CutPrefix(strings.TrimSpace(text), "```")
	inner, closed := strings.CutSuffix(inner, "```")
	if opened && closed {
		return strings.TrimPrefix(inner, "json")
	}
	return text
}

func hasStatus(err error, statuses ...int) bool {
	failure, ok := errors.AsType[*outbound.StatusError](err)
	return ok && slices.Contains(statuses, failure.Status)
}

// Check asks the model about a made-up action, as the judge and the auditor do about a real one.
func (c *Client) Check(ctx context.Context) error {
	const instructions = `Give "reason": one sentence that says what this action does.`
	sample := action{Agent: "doctor", Where: "conclave:example", Tool: api.ToolExec, Line: "ls"}
	return c.ask(ctx, instructions, sample, object{"reason": object{"type": "string"}}, new(object))
}
