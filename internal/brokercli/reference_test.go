package brokercli

import (
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"wardgate/internal/broker/config"
	"wardgate/internal/broker/gateway"
	"wardgate/internal/conffile"
	"wardgate/internal/scan"
	"wardgate/policy"
)

const referencePath = "../../docs/configuration.md"

// sections gives the heading of each type that has a table of its own. Other types are listed in their parent's.
var sections = map[reflect.Type]string{
	configTypes()["broker"]:                  "Top level",
	configTypes()["conclave"]:                "The daemon's config",
	configTypes()["cli"]:                     "The agent's config",
	reflect.TypeFor[config.Server]():         "Server",
	reflect.TypeFor[config.Security]():       "Security",
	reflect.TypeFor[config.AgentSpec]():      "Agent",
	reflect.TypeFor[config.ConclaveSpec]():   "Conclave",
	reflect.TypeFor[config.ConclavePolicy](): "Conclave",
	reflect.TypeFor[policy.Match]():          "Match",
	reflect.TypeFor[policy.Rule]():           "Rule",
	reflect.TypeFor[config.TemplateSpec]():   "Template",
	reflect.TypeFor[config.EndpointSpec]():   "Endpoint",
	reflect.TypeFor[gateway.Preset]():        "Preset",
	reflect.TypeFor[scan.Spec]():             "Filter",
	reflect.TypeFor[config.Approvals]():      "Approvals",
	reflect.TypeFor[config.Notify]():         "Notify",
}

// TestReferenceHasEveryKey makes the table under each heading from the doc tags.
func TestReferenceHasEveryKey(t *testing.T) {
	page := readReference(t)
	for typ, heading := range sections {
		if typ == reflect.TypeFor[config.ConclavePolicy]() {
			continue // it is inlined in ConclaveSpec
		}
		place := regexp.MustCompile(`(?m)^#+ ` + heading + `\n(?:[^|#\n].*\n|\n)*(\| Key .*\n(?:\|.*\n)*)`).FindStringSubmatchIndex(page)
		if place == nil {
			t.Fatalf("%s has no table under the heading %q", referencePath, heading)
		}
		page = page[:place[2]] + "| Key | Type | Meaning |\n|---|---|---|\n" + referenceRows(t, typ, "") + page[place[3]:]
	}
	checkCurrent(t, referencePath, page)
}

func TestReferenceExamplesLoad(t *testing.T) {
	examples := regexp.MustCompile("(?s)```yaml\n# (broker|conclave|cli)\\b(.*?)```").FindAllStringSubmatch(readReference(t), -1)
	if len(examples) < len(configTypes()) {
		t.Fatalf("found %d examples", len(examples))
	}
	for _, example := range examples {
		name, text := example[1], "#"+example[2]
		if err := validate(t, name, text); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if name == "broker" {
			if _, err := config.InspectText(name, []byte(text), func(string) (string, bool) { return "", false }); err != nil {
				t.Error(err)
			}
		}
	}
}

func readReference(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile(referencePath)
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func referenceRows(t *testing.T, typ reflect.Type, prefix string) string {
	escape := strings.NewReplacer("|", `\|`, "*", `\*`, "<", "&lt;")
	var table strings.Builder
	for _, key := range documentedKeys(typ) {
		doc := strings.TrimSuffix(key.Field.Tag.Get("doc"), ".")
		if doc == "" {
			t.Errorf("%s.%s has no doc tag", typ, key.Field.Name)
		}
		if key.Also != "" {
			doc += ". Also spelt `" + key.Also + "`"
		}
		kind, inner, step := describeKey(key.Field.Type, key.Field.Tag)
		fmt.Fprintf(&table, "| `%s%s` | %s | %s. |\n", prefix, key.Name, kind, escape.Replace(doc))
		if inner != nil {
			table.WriteString(referenceRows(t, inner, prefix+key.Name+step+"."))
		}
	}
	return table.String()
}

// describeKey names a type. If its keys belong in this table, it also returns their struct and the way to it.
func describeKey(t reflect.Type, tag reflect.StructTag) (kind string, inner reflect.Type, step string) {
	switch heading := sections[t]; {
	case heading != "":
		return fmt.Sprintf("[%s](#%[1]s)", strings.ToLower(heading)), nil, ""
	case t == reflect.TypeFor[time.Duration]():
		return "duration", nil, ""
	case t == reflect.TypeFor[conffile.List]():
		return "text or list", nil, ""
	case isText(t) && len(fixedChoices(t, tag)) > 0:
		return "`" + strings.Join(fixedChoices(t, tag), "`, `") + "`", nil, ""
	case isText(t):
		return "text", nil, ""
	}
	switch t.Kind() {
	case reflect.Pointer:
		return describeKey(t.Elem(), tag)
	case reflect.Slice:
		kind, inner, _ = describeKey(t.Elem(), tag)
		return "list of " + kind, inner, "[]"
	case reflect.Map:
		kind, inner, _ = describeKey(t.Elem(), tag)
		return "name: " + kind, inner, ".NAME"
	case reflect.Struct:
		return "block", t, ""
	case reflect.Bool:
		return "bool", nil, ""
	}
	return "number", nil, ""
}
