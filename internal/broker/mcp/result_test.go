package mcp

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"pgregory.net/rapid"

	"wardgate/internal/api"
	"wardgate/internal/broker/gate"
)

func TestExcerptsFitWhateverTheOutput(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a", "\n", "\x00", "\xff", "é", "😀", `"`, "a line of text\n"})
	output := rapid.Custom(func(t *rapid.T) string {
		return strings.Repeat(strings.Join(rapid.SliceOfN(piece, 0, 4).Draw(t, "unit"), ""), rapid.IntRange(0, 20000).Draw(t, "n"))
	})
	rapid.Check(t, func(rt *rapid.T) {
		stdout, stderr := output.Draw(rt, "stdout"), output.Draw(rt, "stderr")
		shownOut, shownErr, cut := excerpts("id", stdout, stderr)
		if size := len(encode(t, shownOut+shownErr)); size > maxShown+400 || cut == (shownOut == stdout && shownErr == stderr) {
			rt.Fatalf("%d bytes, cut=%v", size, cut)
		}
		for whole, shown := range map[string]string{stdout: shownOut, stderr: shownErr} {
			if head, rest, split := strings.Cut(shown, "\n[wardgate: "); split {
				if _, tail, _ := strings.Cut(rest, "]\n"); !strings.HasPrefix(whole, head) || !strings.HasSuffix(whole, tail) || tail == "" {
					rt.Fatalf("%.40q and %.40q are not the ends", head, tail)
				}
			}
		}
	})
}

// countedText counts how many such texts are open.
type countedText struct {
	*strings.Reader
	open *int
}

func (c countedText) Close() { *c.open-- }

func TestAnAgentCannotEmptyAnothersShelf(t *testing.T) {
	var s shelf
	now, large := time.Now(), strings.Repeat("x", api.MaxBuffered)
	open := 0
	put := func(agent, id, text string) {
		open++
		s.put(keptOutput{agent, id, countedText{strings.NewReader(text), &open}, now})
	}
	put("modest", "kept", "text")
	for i := range 100 {
		put(fmt.Sprint("agent", i/5), fmt.Sprint(i), large)
	}
	modest, _ := s.read("modest", "kept", -3, now)
	_, err := s.read("agent19", "99", 0, now)
	if modest.text != "ext" || err != nil || open > maxKeptBytes/len(large)+1 {
		t.Errorf("modest=%v latest=%v, of %d", modest, err, open)
	}
	if _, err := s.read("modest", "kept", 0, now.Add(2*maxKeptAge)); err == nil || open != 0 {
		t.Errorf("%d old outputs are still there", open)
	}
}

func TestAdviceNamesTools(t *testing.T) {
	for message, want := range map[string]string{
		"type `wardgate-cli request-access --write code 'my dir'`": `call request_folder_access {"conclave":"code","path":"my dir","write":true}`,
		"once it is approved: wardgate-cli resume 45e1abcd":        `once it is approved: resume_action {"id":"45e1abcd"}`,
		"wardgate-cli jobs CONCLAVE lists yours":                   "job_list lists yours",
		"end one with wardgate-cli job kill ID":                    "end one with job_kill",
		"`wardgate-cli clis CONCLAVE` lists common tools":          "list_clis lists common tools",
		"use a pipe, `exec -i` or `wardgate-cli write`":            "use a pipe, the argument content or file_write",
		"wardgate-cli conclaves lists those":                       "list_conclaves lists those",
		"cannot build cmd/wardgate-cli today":                      "cannot build cmd/wardgate-cli today",
	} {
		if got := inToolTerms(message); got != want {
			t.Errorf("%s\nbecame %s", message, got)
		}
	}
}

// TestSchemasSuitStrictMode holds each schema to the rules of OpenAI's guide to structured outputs.
func TestSchemasSuitStrictMode(t *testing.T) {
	all := offer("a", template("t", gate.ArgOffer{Name: "mode", Default: new("x"), Enum: []string{"x", "y"}}))
	for _, tool := range api.Tools() {
		all.Tools = append(all.Tools, tool.Name)
	}
	for _, strict := range []bool{false, true} {
		for _, tool := range newMenu([]gate.Offer{all}, true).list(nil, strict).Tools {
			var visit func(*jsonschema.Schema)
			visit = func(s *jsonschema.Schema) {
				is := func(kind string) bool { return s.Type == kind || slices.Contains(s.Types, kind) }
				if s.Type == "" && s.Types == nil && s.AnyOf == nil || s.Default != nil || is("array") && s.Items == nil ||
					is("object") && (encode(t, s.AdditionalProperties) != "false" || strict && len(s.Required) != len(s.Properties)) {
					t.Errorf("%s has %s", tool.Name, encode(t, s))
				}
				for _, inner := range s.Properties {
					visit(inner)
				}
				for _, inner := range s.AnyOf {
					visit(inner)
				}
				if s.Items != nil {
					visit(s.Items)
				}
			}
			visit(tool.InputSchema.(*jsonschema.Schema))
		}
	}
}

func FuzzDecodeCall(f *testing.F) {
	f.Add(`{"path": "/a", "headers": ["A: b"], "timeout": "1e3", "content": ""}`)
	f.Add(`{"path": "a", "rows": [ ], "content": null}`)
	f.Add(`null`)
	f.Fuzz(func(t *testing.T, args string) {
		for _, tool := range api.Tools() {
			if req, err := decodeCall(tool, []byte(args)); err == nil && req.Tool != tool.Name {
				t.Errorf("a call of %s became one of %s", tool.Name, req.Tool)
			}
		}
	})
}
