package brokercli

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"reflect"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"gopkg.in/yaml.v3"

	"wardgate/internal/conffile"
)

var update = flag.Bool("update", false, "rewrite docs/schemas and the tables of docs/configuration.md")

func checkCurrent(t *testing.T, path, want string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s is out of date (%v); run: go test ./internal/brokercli -update", path, err)
	}
}

func TestCommittedSchemasAreCurrent(t *testing.T) {
	for name := range configTypes() {
		text, err := configSchema(name)
		if err != nil {
			t.Fatal(err)
		}
		checkCurrent(t, "../../docs/schemas/"+name+".json", string(text))
	}
}

func validate(t *testing.T, name, document string) error {
	t.Helper()
	text, err := configSchema(name)
	if err != nil {
		t.Fatal(err)
	}
	var (
		schema jsonschema.Schema
		value  any
	)
	if err := errors.Join(json.Unmarshal(text, &schema), yaml.Unmarshal([]byte(document), &value)); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	return resolved.Validate(value)
}

func TestSchemasAgreeWithTheLoader(t *testing.T) {
	for name, documents := range map[string]map[string]bool{
		"broker": {
			"agents:": true,
			"approvals: {llm-judge: {model: m, timeout: 1m30s}}":                       true,
			"conclaves: {c: {rules: [{match: {args: [push]}, action: ask}]}}":          true,
			"conclaves: {c: {commands: {t: {template: ls, filter: {enabled: true}}}}}": true,
			"conclaves: {c: {rules: [{action: maybe}]}}":                               false,
			"conclaves: {c: {rulez: []}}":                                              false,
			"conclaves: {c: {timeout: 30}}":                                            false,
			"security: {tier: lax}":                                                    false,
		},
		"conclave": {"server: [wss://a, wss://b]": true, "sandbox: {network: false}": true, "sandbox: {network: 3}": false},
		"cli":      {"server: https://a": true, "server: {a: b}": false},
	} {
		for document, valid := range documents {
			_, loadErr := conffile.Parse(name, []byte(document), reflect.New(configTypes()[name]).Interface())
			if err := validate(t, name, document); (err == nil) != valid || (loadErr == nil) != valid {
				t.Errorf("%s: want valid=%v; the schema says %v, the loader %v", document, valid, err, loadErr)
			}
		}
	}
}
