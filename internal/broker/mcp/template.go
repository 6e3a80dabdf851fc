package mcp

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"wardgate/internal/api"
	"wardgate/internal/broker/gate"
	"wardgate/internal/conffile"
)

const (
	// maxToolName leaves room for "mcp__wardgate__" in the 60 characters that Cursor takes.
	maxToolName = 45
	digestBytes = 5
)

// templateTools makes a tool of each template, named run_NAME. Conclaves that describe a template
// alike share its tool. Where that name would be ambiguous or too long, it ends in a digest.
func templateTools(offers []gate.Offer) map[string]*tool {
	alike := map[string]*tool{}
	for _, offer := range offers {
		for _, template := range offer.Commands {
			key, _ := json.Marshal(template) // plain data
			t := alike[string(key)]
			if t == nil {
				t = newTemplateTool(template)
				alike[string(key)] = t
			}
			t.conclaves = append(t.conclaves, offer.Name)
		}
	}
	uses := map[string]int{api.ToolRun: 1}
	for _, t := range alike {
		uses[toolName(t.template.Name)]++
	}
	tools := map[string]*tool{}
	for key, t := range alike {
		name := toolName(t.template.Name)
		if uses[name] > 1 || len(name) > maxToolName {
			digest := sha256.Sum256([]byte(key))
			suffix := fmt.Sprintf("_%x", digest[:digestBytes])
			name = name[:min(len(name), maxToolName-len(suffix))] + suffix
		}
		tools[name] = t
	}
	return tools
}

func newTemplateTool(template gate.TemplateOffer) *tool {
	run, _ := api.FindTool(api.ToolRun)
	run.Help = cmp.Or(template.Description, "Run the template "+template.Usage+".")
	run.Params = slices.DeleteFunc(slices.Clone(run.Params), func(p api.Param) bool {
		return p.Name == "command" || p.Name == "args"
	})
	return &tool{Tool: run, template: &template}
}

func toolName(template string) string {
	name := strings.Map(func(r rune) rune {
		if r == '-' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' {
			return r
		}
		return '_'
	}, template)
	return "run_" + name
}

func (t *tool) arguments() []gate.ArgOffer {
	if t.template == nil {
		return nil
	}
	return t.template.Args
}

// spell returns the name of one of our own arguments, which gives way to a template's.
func (t *tool) spell(name string) string {
	for slices.ContainsFunc(t.arguments(), func(arg gate.ArgOffer) bool { return arg.Name == name }) {
		name = "_" + name
	}
	return name
}

func (t *tool) addArguments(input *jsonschema.Schema) {
	for _, arg := range t.arguments() {
		schema := typed("string", arg.Description)
		schema.Enum = oneOf(arg.Enum)
		if len(arg.AllowedPaths) > 0 {
			schema.Description = strings.TrimSpace(schema.Description + " (a path that matches " +
				strings.Join(arg.AllowedPaths, " or ") + ")")
		}
		if arg.Pattern != "" {
			schema.Pattern = "^(?:" + arg.Pattern + ")$"
		}
		// A client's engine rejects, or reads otherwise, these parts of Go's syntax.
		if slices.ContainsFunc([]string{"(?", "[:", `\A`, `\z`, `\Q`, `\p`, `\P`, `\x{`}, func(s string) bool {
			return strings.Contains(arg.Pattern, s)
		}) {
			schema.Pattern, schema.Description = "", strings.TrimSpace(schema.Description+" (must match "+arg.Pattern+")")
		}
		if arg.Default != nil { // strict mode refuses the keyword "default"
			schema.Description = strings.TrimSpace(fmt.Sprintf("%s (by default %q)", schema.Description, *arg.Default))
		}
		addProperty(input, arg.Name, schema, arg.Default == nil)
	}
}

// positional rewrites a call with named arguments as the call of run_template that it stands for.
func (t *tool) positional(data []byte) ([]byte, error) {
	var given map[string]json.RawMessage
	if err := api.Unmarshal(data, &given); err != nil {
		return nil, err
	}
	call, values := map[string]any{"command": t.template.Name}, []string{}
	valid := []string{geminiOrdering}
	for _, name := range []string{"conclave", "cwd", "content", "content_base64", "timeout", "no_wait"} {
		valid = append(valid, t.spell(name))
		if given[t.spell(name)] != nil {
			call[name] = given[t.spell(name)]
		}
	}
	for _, arg := range t.template.Args {
		valid = append(valid, arg.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(valid, name) {
			return nil, api.Usage.Errorf("%v", conffile.Unknown("argument", name, valid))
		}
	}
	for _, arg := range t.template.Args {
		var value *string
		if raw := given[arg.Name]; raw != nil && json.Unmarshal(raw, &value) != nil {
			return nil, api.Usage.Errorf("%s must be a string", arg.Name)
		}
		if value != nil && *value == "" && arg.Default != nil && !slices.Contains(arg.Enum, "") {
			value = nil
		}
		if value = cmp.Or(value, arg.Default); value == nil {
			return nil, api.Usage.Errorf("template %s needs %s", t.template.Name, arg.Name)
		}
		values = append(values, *value)
	}
	call["args"] = values
	return json.Marshal(call)
}
