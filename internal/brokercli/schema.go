package brokercli

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"wardgate/conclave"
	"wardgate/internal/agentcli/client"
	"wardgate/internal/broker/config"
	"wardgate/internal/conffile"
)

// notSupported is the doc tag of a key that a type has only to refuse it by name.
const notSupported = "Not supported."

const durationPattern = `^(\d+(\.\d+)?(ns|us|µs|ms|s|m|h))+$`

type schemaCmd struct {
	File string `arg:"" enum:"broker,conclave,cli" help:"broker, conclave or cli."`
}

func (c *schemaCmd) Run(p *program) error {
	text, err := configSchema(c.File)
	if err != nil {
		return err
	}
	_, err = p.stdout.Write(text)
	return err
}

// configTypes returns the type of each config file by name.
func configTypes() map[string]reflect.Type {
	return map[string]reflect.Type{
		"broker":   reflect.TypeFor[config.Spec](),
		"conclave": reflect.TypeFor[conclave.Config](),
		"cli":      reflect.TypeFor[client.Config](),
	}
}

// configSchema returns the JSON Schema of one of the configTypes. It knows keys, kinds and fixed choices,
// and does not catch what only loading does, such as a bad regular expression.
func configSchema(name string) ([]byte, error) {
	defs := definitions{}
	root := defs.object(configTypes()[name])
	root.Schema = "https://json-schema.org/draft/2020-12/schema"
	root.Title = "Wardgate " + name + " config"
	root.Defs = defs
	text, err := json.MarshalIndent(root, "", "  ")
	return append(text, '\n'), err
}

// definitions holds the schema of each struct type that has been met.
type definitions map[string]*jsonschema.Schema

// of returns the schema of a value of type t. A list or mapping may be left blank, which is null.
func (defs definitions) of(t reflect.Type, tag reflect.StructTag) *jsonschema.Schema {
	switch {
	case t.Kind() == reflect.Pointer:
		return defs.of(t.Elem(), tag)
	case t == reflect.TypeFor[time.Duration]():
		return &jsonschema.Schema{Type: "string", Pattern: durationPattern}
	case t == reflect.TypeFor[conffile.List]():
		return &jsonschema.Schema{Types: []string{"string", "array"}, Items: &jsonschema.Schema{Type: "string"}}
	case isText(t):
		s := &jsonschema.Schema{Type: "string"}
		for _, choice := range fixedChoices(t, tag) {
			s.Enum = append(s.Enum, choice)
		}
		return s
	}
	switch t.Kind() {
	case reflect.Struct:
		if defs[t.String()] == nil {
			defs[t.String()] = defs.object(t)
		}
		return &jsonschema.Schema{Ref: "#/$defs/" + t.String()}
	case reflect.Map:
		return &jsonschema.Schema{Types: []string{"object", "null"}, AdditionalProperties: defs.of(t.Elem(), tag)}
	case reflect.Slice:
		return &jsonschema.Schema{Types: []string{"array", "null"}, Items: defs.of(t.Elem(), tag)}
	case reflect.Bool:
		return &jsonschema.Schema{Type: "boolean"}
	case reflect.Float64:
		return &jsonschema.Schema{Type: "number"}
	}
	return &jsonschema.Schema{Type: "integer"}
}

func (defs definitions) object(t reflect.Type) *jsonschema.Schema {
	s := &jsonschema.Schema{
		Types:                []string{"object", "null"},
		Properties:           map[string]*jsonschema.Schema{},
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
	}
	for _, key := range documentedKeys(t) {
		for _, name := range strings.Fields(key.Name + " " + key.Also) {
			s.Properties[name] = defs.of(key.Field.Type, key.Field.Tag)
			s.Properties[name].Description = key.Field.Tag.Get("doc")
			s.PropertyOrder = append(s.PropertyOrder, name)
		}
	}
	return s
}

func documentedKeys(t reflect.Type) []conffile.Key {
	return slices.DeleteFunc(conffile.Keys(t), func(k conffile.Key) bool { return k.Field.Tag.Get("doc") == notSupported })
}

func isText(t reflect.Type) bool {
	return t.Kind() == reflect.String || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// fixedChoices returns the only values that a text may have: those of its type's Values method, or of its enum tag.
func fixedChoices(t reflect.Type, tag reflect.StructTag) []string {
	if enum, ok := reflect.TypeAssert[interface{ Values() []string }](reflect.Zero(t)); ok {
		return enum.Values()
	}
	return enumValues(tag.Get("enum"))
}
