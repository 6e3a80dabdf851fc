package mcp

import (
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"wardgate/internal/api"
)

// The tools that are no entry of api.Tools, because they start no action of their own.
const (
	toolConclaves = "list_conclaves"
	toolEndpoints = "list_endpoints"
	toolResume    = "resume_action"
	toolOutput    = "read_output"
)

// maxSpelledOut is how many conclaves a schema names, and list_conclaves describes in full.
const maxSpelledOut = 50

func conclavesTool() api.Tool {
	return api.Tool{Name: toolConclaves, Command: "conclaves", Params: []api.Param{{Name: "name", Flag: "name"}},
		Help: "List your conclaves, each with its workspace and policy."}
}

func endpointsTool() api.Tool {
	return api.Tool{Name: toolEndpoints, Command: "endpoints", Help: "List the endpoints of " + api.ToolHTTP + "."}
}

func resumeTool() api.Tool {
	return api.Tool{Name: toolResume, Command: "resume",
		Params: []api.Param{{Name: "id", Help: "the action's id", Required: true}},
		Help:   "Run an action that no_wait left pending, once it is approved."}
}

func outputTool() api.Tool {
	return api.Tool{Name: toolOutput, Help: "Read what a long result left out.",
		Params: []api.Param{{Name: "id", Help: "as that result gave it", Required: true}, {Name: "offset"}}}
}

func ownTools() []api.Tool {
	return []api.Tool{conclavesTool(), endpointsTool(), resumeTool(), outputTool()}
}

// needsConclave is false for a request, and for our own tools, which have no class.
func needsConclave(tool api.Tool) bool { return tool.Class != 0 && tool.Class != api.ClassRequest }

// selfEvident lists the arguments whose names, with their tool's description, say all. The list of tools is part of
// every request to the model, so they go without a description.
var selfEvident = []string{
	"command", "path", "id", "job", "name", "category", "reason", "old", "new", "write", "end_line", "stderr_offset",
	"ignore_case", "replace_all", "action_id", "diff",
}

// unlisted are the arguments that a call may have and a model has no use for.
var unlisted = []string{"follow"}

func object() *jsonschema.Schema {
	return &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{},
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}}}
}

func typed(kind, help string) *jsonschema.Schema {
	return &jsonschema.Schema{Type: kind, Description: help}
}

func listOf(items *jsonschema.Schema, help string) *jsonschema.Schema {
	return &jsonschema.Schema{Type: "array", Items: items, Description: help}
}

// anyOf is for a value of several types. A list in "type" makes Gemini print a warning at each call.
func anyOf(kinds ...string) (schemas []*jsonschema.Schema) {
	for _, kind := range kinds {
		schemas = append(schemas, typed(kind, ""))
	}
	return schemas
}

func duration(help string) *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: anyOf("number", "string"), Description: help}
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

// requireAll makes a schema one that OpenAI's strict mode takes as it is: an optional argument becomes one that
// may be null. That cannot be the default, since a client that checks calls would refuse those that leave one out.
func requireAll(schema *jsonschema.Schema) {
	for name, property := range schema.Properties {
		if slices.Contains(schema.Required, name) {
			continue
		}
		if property.AnyOf != nil {
			property.AnyOf = append(property.AnyOf, anyOf("null")...)
		} else {
			property.Types, property.Type = []string{property.Type, "null"}, ""
		}
		if property.Enum != nil {
			property.Enum = append(property.Enum, nil)
		}
	}
	schema.Required = slices.Clone(schema.PropertyOrder)
}

// firstTools are those that come before the menu's own.
func (m *menu) firstTools() (tools []*sdk.Tool) {
	for _, spec := range ownTools() {
		if spec.Name == toolConclaves || len(m.tools) > 0 && (spec.Name != toolEndpoints || m.tools[api.ToolHTTP] != nil) {
			tools = append(tools, m.describe(spec.Name, &tool{Tool: spec}))
		}
	}
	return tools
}

// describe gives a tool as a client sees it.
func (m *menu) describe(name string, t *tool) *sdk.Tool {
	input := object()
	if needsConclave(t.Tool) && !t.NamesJob() {
		conclave := typed("string", "")
		if m.only == "" && len(t.conclaves) <= maxSpelledOut {
			conclave.Enum = oneOf(t.conclaves)
		}
		addProperty(input, t.spell("conclave"), conclave, m.only == "")
	}
	t.addArguments(input)
	for _, param := range t.Params {
		if !slices.Contains(unlisted, param.Name) {
			addProperty(input, t.spell(param.Name), t.paramSchema(param), param.Required)
		}
	}
	t.addContent(input)
	t.addControls(input)
	described := &sdk.Tool{Name: name, Description: t.Help, InputSchema: input}
	if t.readsOnly() {
		described.Annotations = &sdk.ToolAnnotations{ReadOnlyHint: true}
	}
	return described
}

func (t *tool) readsOnly() bool {
	switch t.Name {
	case toolConclaves, toolEndpoints, toolOutput, api.ToolJobs, api.ToolJobOutput, api.ToolJobWait:
		return true
	}
	return t.Class == api.ClassRead
}

func (t *tool) paramSchema(param api.Param) *jsonschema.Schema {
	help := param.Help
	if slices.Contains(selfEvident, param.Name) || param.Name == "cwd" && t.Name != api.ToolExec {
		help = ""
	}
	switch new(api.Args).Field(param.Name).(type) {
	case *int, *int64:
		return typed("integer", help)
	case *bool:
		return typed("boolean", help)
	case *api.Duration:
		return duration(help)
	case *[]string:
		return listOf(typed("string", ""), help)
	case *map[string][]string: // strict mode has no object with free keys
		return listOf(typed("string", ""), "each as Name: value")
	}
	return typed("string", help)
}

func (t *tool) addContent(input *jsonschema.Schema) {
	content := t.Content
	if t.Class == api.ClassExec {
		content = "stdin"
	}
	if content != "" {
		addProperty(input, t.spell("content"), typed("string", content), false)
	}
	if t.Name == api.ToolWrite || t.Name == api.ToolHTTP {
		addProperty(input, "content_base64", typed("string", ""), false)
	}
	if t.Name == api.ToolSpreadsheet {
		cell := &jsonschema.Schema{AnyOf: anyOf("string", "number", "boolean", "null")}
		addProperty(input, "rows", listOf(listOf(cell, ""), "in place of content"), false)
	}
}

// addControls lists the arguments that every tool takes, where they are of use.
func (t *tool) addControls(input *jsonschema.Schema) {
	reachesOut := t.Class == api.ClassExec || t.Class == api.ClassRequest
	if reachesOut || t.Name == api.ToolJobWait {
		addProperty(input, t.spell("timeout"), duration("seconds"), false)
	}
	if t.Name == api.ToolExec {
		addProperty(input, "no_wait", typed("boolean", "if it needs approval, return at once with an id"), false)
		addProperty(input, "dry_run", typed("boolean", "only tell whether it would run"), false)
	} else if reachesOut || t.Class == api.ClassAccess || t.Name == toolResume {
		addProperty(input, t.spell("no_wait"), typed("boolean", ""), false)
	}
}
