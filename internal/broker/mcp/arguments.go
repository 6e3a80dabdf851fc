package mcp

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"wardgate/internal/api"
)

// geminiOrdering is an argument that Gemini adds to every tool for its own scheduler, and then passes on.
const geminiOrdering = "wait_for_previous"

type arguments map[string]json.RawMessage

// decodeCall reads a call as models and their clients really send it.
func decodeCall(tool api.Tool, data []byte) (api.Request, error) {
	var given arguments
	if err := api.Unmarshal(data, &given); err != nil {
		return api.Request{}, err
	}
	delete(given, geminiOrdering)
	given.dropBlanks(tool)
	for name, value := range given {
		given[name] = retyped(name, value)
	}
	data, err := json.Marshal(given)
	if err != nil {
		return api.Request{}, err
	}
	return tool.Decode(data)
}

// dropBlanks removes the optional arguments that are null or empty. A model that must send every argument
// sends those for the ones that it has no use for.
func (a arguments) dropBlanks(tool api.Tool) {
	emptyContent := string(a["content"]) == `""` || string(a["content_base64"]) == `""`
	maps.DeleteFunc(a, func(name string, value json.RawMessage) bool {
		required := slices.ContainsFunc(tool.Params, func(p api.Param) bool { return p.Name == name && p.Required })
		return !required && isBlank(value)
	})
	if emptyContent && tool.Class == api.ClassWrite && tool.Content != "" &&
		a["content"] == nil && a["content_base64"] == nil && a["rows"] == nil {
		a["content"] = json.RawMessage(`""`) // an empty file
	}
}

func isBlank(value json.RawMessage) bool {
	switch value[0] {
	case '[', '{':
		return strings.TrimSpace(string(value[1:len(value)-1])) == ""
	case '"':
		return len(value) == len(`""`)
	}
	return string(value) == "null"
}

// retyped gives a value the type that its argument has, where there is no doubt about what was meant.
// Any other value stays, so that decoding names the fault.
func retyped(name string, value json.RawMessage) json.RawMessage {
	field := new(api.Args).Field(name)
	switch name {
	case "timeout":
		field = new(api.Duration)
	case "no_wait", "dry_run":
		field = new(bool)
	}
	switch field.(type) {
	case *api.Duration:
		const longest = float64(math.MaxInt64 / time.Second / 2)
		if seconds, ok := number(value); ok {
			seconds = max(-longest, min(seconds, longest))
			return json.RawMessage(strconv.Quote(time.Duration(seconds * float64(time.Second)).String()))
		}
	case *int, *int64:
		if n, ok := number(value); ok && n == math.Trunc(n) {
			return strconv.AppendFloat(nil, n, 'f', 0, 64)
		}
	case *bool:
		if word := strings.ToLower(string(value)); word == `"true"` || word == `"false"` {
			return json.RawMessage(strings.Trim(word, `"`))
		}
	case *map[string][]string:
		return retypedHeaders(value)
	}
	return value
}

// number reads a number, in quotes or not.
func number(value json.RawMessage) (float64, bool) {
	var text json.Number
	if json.Unmarshal(value, &text) != nil {
		return 0, false
	}
	n, err := text.Float64()
	return n, err == nil
}

// retypedHeaders takes a list of "Name: value", or an object of single values, for an object of lists.
func retypedHeaders(value json.RawMessage) json.RawMessage {
	var lines []string
	var single map[string]string
	if json.Unmarshal(value, &lines) != nil && json.Unmarshal(value, &single) != nil {
		return value
	}
	headers := map[string][]string{}
	for name, text := range single {
		headers[name] = []string{text}
	}
	for _, line := range lines {
		name, text, ok := strings.Cut(line, ":")
		if !ok {
			return value
		}
		headers[name] = append(headers[name], strings.TrimSpace(text))
	}
	encoded, _ := json.Marshal(headers) // plain data
	return encoded
}
