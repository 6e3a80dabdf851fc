package mcp

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"wardgate/internal/api"
	"wardgate/internal/broker/gate"
)

func offer(conclave string, templates ...gate.TemplateOffer) gate.Offer {
	return gate.Offer{Name: conclave, Tools: []string{api.ToolExec, api.ToolRun}, Commands: templates}
}

func template(name string, args ...gate.ArgOffer) gate.TemplateOffer {
	return gate.TemplateOffer{Name: name, Usage: name, Args: args}
}

func fleet(size int) (offers []gate.Offer) {
	for i := range size {
		offers = append(offers, offer(fmt.Sprintf("c%05d", i), template("status"), template(fmt.Sprint("own", i))))
	}
	return offers
}

func encode(t testing.TB, v any) string {
	t.Helper()
	data, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestEachTemplateGetsAToolOfItsOwn(t *testing.T) {
	long := strings.Repeat("x", 100)
	tools := templateTools([]gate.Offer{
		offer("a", template("status"), template("log", gate.ArgOffer{Name: "path"}), template("template"), template("é.x"), template("ü.x")),
		offer("b", template("status"), template("log", gate.ArgOffer{Name: "count"}), template(long+"1"), template(long+"2")),
	})
	if len(tools) != 8 || tools["run_log"] != nil || tools[api.ToolRun] != nil || !slices.Equal(tools["run_status"].conclaves, []string{"a", "b"}) {
		t.Errorf("the tools are %v", slices.Sorted(maps.Keys(tools)))
	}
	for name := range tools {
		if !regexp.MustCompile(`^[\w-]{1,45}$`).MatchString(name) {
			t.Errorf("no model takes the name %q", name)
		}
	}
}

func TestATemplatesSchemaAndCall(t *testing.T) {
	m := newMenu([]gate.Offer{offer("a", template("t",
		gate.ArgOffer{Name: "conclave", Pattern: "a|b"},
		gate.ArgOffer{Name: "mode", Default: new("fast"), Enum: []string{"fast", "slow"}},
		gate.ArgOffer{Name: "last", Default: new(""), Pattern: "(?i)z*"}))}, false)
	schema := encode(t, m.describe("run_t", m.tools["run_t"]).InputSchema)
	for _, want := range []string{`"required":["conclave"]`, `"pattern":"^(?:a|b)$"`, `(by default \"fast\")","enum":["fast","slow"]`,
		`"description":"(must match (?i)z*)`, `"_conclave"`, `"additionalProperties":false`} {
		if !strings.Contains(schema, want) {
			t.Errorf("%s lacks %s", schema, want)
		}
	}
	for args, want := range map[string]string{
		`{"conclave": "b", "last": "z", "_conclave": "a"}`: `{"args":["b","fast","z"],"command":"t","conclave":"a"}`,
		`{"conclave": "", "mode": null}`:                   `{"args":["","fast",""],"command":"t"}`,
		`{"conclave": null}`:                               "needs conclave",
		`{"conclave": 5}`:                                  "must be a string",
		`{"conclave": "a", "mod": "slow"}`:                 `the nearest is "mode"`,
		`{"conclave": "a", "command": "other"}`:            "unknown argument",
		"{\"conclave\": \"\xff\"}":                         "not UTF-8",
		`[]`:                                               "not the JSON",
	} {
		call, err := m.tools["run_t"].positional([]byte(args))
		if got := fmt.Sprint(string(call), err); !strings.Contains(got, want) {
			t.Errorf("%s gave %s, want %s", args, got, want)
		}
	}
}

func TestALargeMenuComesInPages(t *testing.T) {
	const size = 2*pageSize + 100
	m, seen, pages := newMenu(fleet(size), false), map[string]int{}, 0
	for params := new(sdk.ListToolsParams); pages == 0 || params.Cursor != ""; pages++ {
		page := m.list(params, false)
		for _, tool := range page.Tools {
			seen[tool.Name]++
		}
		params.Cursor = page.NextCursor
	}
	if want := len(m.tools) + len(m.firstTools()); pages != 3 || len(seen) != want || slices.Max(slices.Collect(maps.Values(seen))) != 1 {
		t.Errorf("%d pages held %d tools of %d", pages, len(seen), want)
	}
	if shared := encode(t, m.describe("run_status", m.tools["run_status"])); strings.Contains(shared, "c00000") {
		t.Errorf("a schema names every conclave: %.200s", shared)
	}
}

func TestMenusAreKeptWithinABound(t *testing.T) {
	var kept menus
	builds := 0
	build := func() *menu {
		builds++
		return &menu{tools: map[string]*tool{"half": {conclaves: make([]string, maxRemembered/2)}}}
	}
	for i, step := range []struct {
		agent  string
		builds int
	}{{"a", 1}, {"a", 1}, {"b", 2}, {"a", 2}, {"c", 3}, {"a", 4}} {
		if kept.get(step.agent, build); builds != step.builds {
			t.Fatalf("step %d: %d menus were built, want %d", i, builds, step.builds)
		}
	}
}

// BenchmarkNewMenu is what the first request after a reload pays, with 10,000 conclaves.
func BenchmarkNewMenu(b *testing.B) {
	offers := fleet(10_000)
	for b.Loop() {
		newMenu(offers, true)
	}
}

// BenchmarkTemplateCall is what each later call pays to find its tool and order its arguments.
func BenchmarkTemplateCall(b *testing.B) {
	var kept menus
	m := newMenu(fleet(10_000), true)
	for b.Loop() {
		if _, err := kept.get("agent", func() *menu { return m }).tools["run_status"].positional([]byte(`{"conclave": "c05000"}`)); err != nil {
			b.Fatal(err)
		}
	}
}
