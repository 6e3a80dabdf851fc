package api

import (
	"encoding/json"
	"maps"
	"slices"
	"unicode/utf8"

	"wardgate/internal/conffile"
)

// Unmarshal reads JSON from a caller. Its errors are of type *[Error].
func Unmarshal(data []byte, v any) error {
	// encoding/json would quietly put U+FFFD in the place of such bytes.
	if !utf8.Valid(data) {
		return Usage.Errorf("the request is not UTF-8; send other bytes as content_base64")
	}
	if err := json.Unmarshal(data, v); err != nil {
		return Usage.Errorf("the request is not the JSON that was expected: %v", err)
	}
	return nil
}

// Decode reads a call of the tool from a JSON object of its arguments. A misspelt or missing
// argument is an error, since its default could lose data.
func (t Tool) Decode(data []byte) (Request, error) {
	var given map[string]json.RawMessage
	if err := Unmarshal(data, &given); err != nil {
		return Request{}, err
	}
	valid := []string{"id", "conclave", "timeout", "no_wait", "dry_run", "agent_id"}
	if t.Content != "" || t.Class == ClassExec {
		valid = append(valid, "content", "content_base64")
	}
	if t.Name == ToolSpreadsheet {
		valid = append(valid, "rows")
	}
	for _, param := range t.Params {
		if value, ok := given[param.Name]; param.Required && (!ok || string(value) == "null") {
			return Request{}, Usage.Errorf("%s needs %s: %s", t.Name, param.Name, param.Help)
		}
		valid = append(valid, param.Name)
	}
	contents := 0
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(valid, name) {
			return Request{}, Usage.Errorf("%v", conffile.Unknown("argument", name, valid))
		}
		if name == "content" || name == "content_base64" || name == "rows" {
			contents++
		}
	}
	if contents > 1 {
		return Request{}, Usage.Errorf("%s was given its content twice", t.Name)
	}
	if rows, ok := given["rows"]; ok && rows[0] != '[' {
		return Request{}, Usage.Errorf("rows must be a JSON array of rows; give CSV as content")
	}
	req := Request{Tool: t.Name, Bytes: given["rows"]}
	return req, Unmarshal(data, &req)
}
