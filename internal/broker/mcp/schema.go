package mcp

import (
	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"wardgate/internal/api"
)

// The tools that are no entry of api.Tools, because they start no action of their own.
const (
	toolConclaves = "list_conclaves"
	toolEndpoints = "list_endpoints"
	toolResume    = "resume_action"
)

// maxSpelledOut is how many conclaves a schema names, and list_conclaves describes in full.
const maxSpelledOut = 50

func object() *jsonschema.Schema {
	return &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{},
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}}}
}

func typed(kind, help string) *jsonschema.Schema {
	return &jsonschema.Schema{Type: kind, Description: help}
}

func oneOf(values []string) (enum []any) {
	for _, value := range values {
		enum = append(enum, value)
	}
	return enum
}

func addProperty(to *jsonschema.Schema, name string, property *jsonschema.Schema, required bool) {
	to.Properties[name], to.PropertyOrder = property, append(to.PropertyOrder, name)
	if required {
		to.Required = append(to.Required, name)
	}
}

func noWait() *jsonschema.Schema {
	return typed("boolean", "if it needs approval, return at once with an id for "+toolResume)
}

func (m *menu) ownTools() []*sdk.Tool {
	readOnly := &sdk.ToolAnnotations{ReadOnlyHint: true}
	conclaves, resume := object(), object()
	addProperty(conclaves, "name", typed("string", "only this conclave"), false)
	addProperty(resume, "id", typed("string", "the action's id"), true)
	addProperty(resume, "no_wait", noWait(), false)
	tools := []*sdk.Tool{{Name: toolConclaves, InputSchema: conclaves, Annotations: readOnly,
		Description: "List the conclaves that you may use, each with its workspace, tools, templates and policy."}}
	if m.tools[api.ToolHTTP] != nil {
		tools = append(tools, &sdk.Tool{Name: toolEndpoints, InputSchema: object(), Annotations: readOnly,
			Description: "List the API endpoints that you may call with " + api.ToolHTTP + "."})
	}
	if len(m.tools) > 0 {
		tools = append(tools, &sdk.Tool{Name: toolResume, InputSchema: resume,
			Description: "Run an action that no_wait left waiting for approval, once it is approved."})
	}
	return tools
}

// describe gives a tool as a client sees it.
func (m *menu) describe(name string) *sdk.Tool {
	t, input := m.tools[name], object()
	if t.Class != api.ClassRequest {
		conclave := typed("string", "the conclave, from "+toolConclaves)
		if len(t.conclaves) <= maxSpelledOut {
			conclave.Enum = oneOf(t.conclaves)
		}
		addProperty(input, t.spell("conclave"), conclave, m.only == "" && !t.NamesJob())
	}
	t.addArguments(input)
	for _, param := range t.Params {
		addProperty(input, t.spell(param.Name), paramSchema(param), param.Required)
	}
	t.addContent(input)
	addProperty(input, t.spell("timeout"), typed("string", "end it sooner than the configured limit, such as 30s"), false)
	addProperty(input, t.spell("no_wait"), noWait(), false)
	if t.Name == api.ToolExec {
		addProperty(input, "dry_run",
			typed("boolean", "tell whether it would run, ask or be refused, and run nothing"), false)
	}
	readOnly := t.Class == api.ClassRead ||
		t.Class == api.ClassJob && t.Name != api.ToolJobInput && t.Name != api.ToolJobKill
	return &sdk.Tool{
		Name:        name,
		Description: t.Help,
		InputSchema: input,
		Annotations: &sdk.ToolAnnotations{ReadOnlyHint: readOnly},
	}
}

func paramSchema(param api.Param) *jsonschema.Schema {
	schema := typed("string", param.Help)
	switch new(api.Args).Field(param.Name).(type) {
	case *int, *int64:
		schema.Type = "integer"
	case *bool:
		schema.Type = "boolean"
	case *[]string:
		schema.Type, schema.Items = "array", typed("string", "")
	case *map[string][]string:
		schema.Type, schema.AdditionalProperties = "object", &jsonschema.Schema{Type: "array", Items: typed("string", "")}
	}
	return schema
}

func (t *tool) addContent(input *jsonschema.Schema) {
	content := t.Content
	if t.Class == api.ClassExec {
		content = "the command's stdin"
	}
	if content != "" {
		addProperty(input, t.spell("content"), typed("string", content), false)
		addProperty(input, t.spell("content_base64"),
			typed("string", "in place of "+t.spell("content")+", for bytes that are not text"), false)
	}
	if t.Name == api.ToolSpreadsheet {
		rows := typed("array", "in place of content: the rows, each an array or an object")
		rows.Items = &jsonschema.Schema{Types: []string{"array", "object"}}
		addProperty(input, "rows", rows, false)
	}
}
