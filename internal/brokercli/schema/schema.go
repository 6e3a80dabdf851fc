// Package schema describes the three config files as JSON Schemas, made from the types that load them.
//
// A schema knows keys, kinds and fixed choices. It does not catch what only
// loading does, such as a bad regular expression or a key that two agents share.
package schema

import (
	"encoding"
	"encoding/json"
	"maps"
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

// refused is the doc tag of a key that a type has only to refuse it by name.
const refused = "Not supported."

const durationPattern = `^(\d+(\.\d+)?(ns|us|µs|ms|s|m|h))+$`

// files returns the type of each config file by name.
func files() map[string]reflect.Type {
	return map[string]reflect.Type{
		"broker":   reflect.TypeFor[config.Spec](),
		"conclave": reflect.TypeFor[conclave.Config](),
		"cli":      reflect.TypeFor[client.Config](),
	}
}

// JSON returns the schema of the file called name: broker, conclave or cli.
func JSON(name string) ([]byte, error) {
	t, ok := files()[name]
	if !ok {
		return nil, conffile.Unknown("config file", name, slices.Collect(maps.Keys(files())))
	}
	defs := definitions{}
	root := defs.object(t)
	root.Schema, root.Title, root.Defs = "https://json-schema.org/draft/2020-12/schema", "Wardgate "+name+" config", defs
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
		for _, choice := range choices(t, tag) {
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
	for _, key := range keys(t) {
		for _, name := range strings.Fields(key.Name + " " + key.Also) {
			s.Properties[name] = defs.of(key.Field.Type, key.Field.Tag)
			s.Properties[name].Description = key.Field.Tag.Get("doc")
			s.PropertyOrder = append(s.PropertyOrder, name)
		}
	}
	return s
}

func keys(t reflect.Type) []conffile.Key {
	return slices.DeleteFunc(conffile.Keys(t), func(k conffile.Key) bool { return k.Field.Tag.Get("doc") == refused })
}

func isText(t reflect.Type) bool {
	return t.Kind() == reflect.String || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// choices returns the only values that a text may have: those of its type's Values method, or of its enum tag.
func choices(t reflect.Type, tag reflect.StructTag) []string {
	if enum, ok := reflect.TypeAssert[interface{ Values() []string }](reflect.Zero(t)); ok {
		return enum.Values()
	}
	return strings.FieldsFunc(tag.Get("enum"), func(r rune) bool { return r == ',' })
}
