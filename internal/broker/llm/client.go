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

	"wardgate/internal/broker/config"
	"wardgate/internal/broker/outbound"
)

const (
	retries   = 2
	maxReason = 500 // bytes of a model's own words that reach the agent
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
}

var errMalformed = errors.New("the model's answer is not the JSON object that was asked for")

// ask gives the model its instructions and an action, and decodes into answer an object with those fields.
func (c *Client) ask(ctx context.Context, instructions string, action action, fields object, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, c.model.Timeout)
	defer cancel()
	data, err := action.encode()
	if err != nil {
		return err
	}
	schema := object{"type": "object", "properties": fields, "required": slices.Sorted(maps.Keys(fields)), "additionalProperties": false}
	req := request{
		Model:    c.model.Name,
		Messages: []message{{Role: "system", Content: instructions + "\n\n" + aboutActions}, {Role: "user", Content: data}},
		Format:   object{"type": "json_schema", "json_schema": object{"name": "answer", "strict": true, "schema": schema}},
	}
	text, err := c.complete(ctx, req)
	if hasStatus(err, http.StatusBadRequest, http.StatusUnprocessableEntity) {
		req.Format = nil // not every server takes a schema, and the instructions describe the answer too
		text, err = c.complete(ctx, req)
	}
	if err != nil {
		return err
	}
	if json.Unmarshal([]byte(unfence(text)), answer) != nil {
		return errMalformed
	}
	return nil
}

// complete returns the text of an answer that the model gave willingly and in full.
func (c *Client) complete(ctx context.Context, req request) (string, error) {
	body, err := json.Marshal(req)
	if err != nil {
		return "", err
	}
	reply, err := c.call(ctx, "chat/completions", body)
	if err != nil {
		return "", err
	}
	var got completion
	if json.Unmarshal(reply, &got) != nil || len(got.Choices) != 1 {
		return "", errors.New("the reply is not a chat completion")
	}
	switch choice := got.Choices[0]; {
	case choice.Message.Refusal != "":
		return "", errors.New("the model refused to answer")
	case choice.FinishReason != "stop":
		return "", fmt.Errorf("the model did not finish its answer (finish_reason %.40q)", choice.FinishReason)
	default:
		return choice.Message.Content, nil
	}
}

func (c *Client) call(ctx context.Context, path string, body []byte) ([]byte, error) {
	address, err := url.JoinPath(c.model.BaseURL, path)
	if err != nil {
		return nil, errors.New("base_url is not valid")
	}
	header := http.Header{}
	if c.model.APIKey != "" {
		header.Set("Authorization", "Bearer "+c.model.APIKey)
	}
	return c.http.Do(ctx, outbound.Call{URL: address, Header: header, JSON: body, Timeout: c.model.Timeout, Retries: retries})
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

// ErrNoList means that the server answers but lists no models, so it may or may not be the right one.
var ErrNoList = errors.New("the server has no list of models")

// Check asks for the list of models, which tries the server and the key and costs nothing.
func (c *Client) Check(ctx context.Context) error {
	_, err := c.call(ctx, "models", nil)
	if hasStatus(err, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented) {
		return ErrNoList
	}
	return err
}
