package conffile

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

type rule struct {
	Source  string   `yaml:"-"`
	Command string   `yaml:"command"`
	Args    []string `yaml:"args"`
}

type common struct {
	Rules   []rule        `yaml:"rules"`
	Timeout time.Duration `yaml:"timeout"`
}

type sample struct {
	Common  common            `yaml:",inline"`
	Server  List              `yaml:"server"`
	Max     int               `yaml:"max"`
	Risk    float64           `yaml:"risk"`
	Enabled *bool             `yaml:"enabled"`
	Judge   string            `yaml:"llm_judge" also:"llm-judge"`
	Addr    netip.Addr        `yaml:"addr"`
	Groups  map[string]common `yaml:"groups"`
}

func write(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

const good = `server: wss://a
enabled: no
llm-judge: é
addr: 127.0.0.1
rules:
  - command: true
    args: [007, 1.10]
groups:
  a: &base
    timeout: 5s
    rules: [{command: ls}]
  b:
    <<: *base
    timeout: 1m
  c:
`

func TestParseFillsEveryKindOfField(t *testing.T) {
	got := sample{Max: 7}
	if _, err := Parse("f", []byte(good), &got); err != nil {
		t.Fatal(err)
	}
	ls := []rule{{Source: "f:11", Command: "ls"}}
	want := sample{
		Common: common{Rules: []rule{{"f:6", "true", []string{"007", "1.10"}}}},
		Server: List{"wss://a"}, Max: 7, Enabled: new(false), Judge: "é", Addr: netip.MustParseAddr("127.0.0.1"),
		Groups: map[string]common{"a": {ls, 5 * time.Second}, "b": {ls, time.Minute}, "c": {}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestErrorsNameLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"max: 1\nrulez: []":              `f:2: unknown key "rulez"; the nearest is "rules"`,
		"rules:\n- comand: ls":           `f:2: rules[0]: unknown key "comand"; the nearest is "command"`,
		"max: 1\n\nmax: 2":               `f:3: key "max" is given twice; the first is on line 1`,
		"llm_judge: a\nllm-judge: b":     `f:2: "llm_judge" and "llm-judge" are the same key`,
		"timeout: 30":                    `f:1: timeout: want a duration such as 30s, 5m or 720h, found "30"`,
		"max: 1.5":                       `f:1: max: want a whole number, found "1.5"`,
		"risk: .nan":                     `f:1: risk: want a number`,
		"enabled: maybe":                 `f:1: enabled: want true or false, found "maybe"`,
		"rules: ls":                      `f:1: rules: want a list`,
		"groups: [a]":                    `f:1: groups: want "key: value" lines, found a list`,
		"llm_judge: {agent}":             `f:1: llm_judge: want text, found a mapping; quote`,
		"llm_judge: ~":                   `f:1: llm_judge: a bare ~`,
		"llm_judge: !x":                  `f:1: llm_judge: a value that starts with ! needs quotes`,
		"addr: nowhere":                  `f:1: addr: ParseAddr`,
		"rules:\n- command: a\n-\n":      `f:3: rules: this list item has no value`,
		"max: 1\n---\nmax: 2":            `f:2: a second document`,
		"rules:\n\t- command: a":         `f:2: not valid YAML: found character that cannot start any token; indent with spaces`,
		"max: 1\nllm_judge: *.md":        `quote a value that starts with *`,
		"llm_judge: caf\xe9 x":           `save the file as UTF-8`,
		"groups:\n  a: &a\n    <<: *a\n": `f:3: groups.a: "<<" refers to itself`,
		"max:\u00a01\nrisk: 1":           `line 1 has a no-break space`,
		"KEY=hunter2":                    `f:1: want "key: value" lines, found a single value`,
	} {
		_, err := Parse("f", []byte(text), new(sample))
		if !errors.As(err, new(*Error)) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q:\ngot  %v\nwant %s", text, err, want)
		}
	}
}

func TestAliasesCannotGrowWithoutBound(t *testing.T) {
	text := "groups:\n  g0: &g0 {timeout: 1s}\n"
	for i := 1; i < 30; i++ {
		text += fmt.Sprintf("  g%d: &g%[1]d {<<: [*g%d, *g%[2]d, *g%[2]d]}\n", i, i-1)
	}
	if _, err := Parse("f", []byte(text), new(sample)); err == nil ||
		!strings.Contains(err.Error(), "aliases are expanded") {
		t.Errorf("got %v", err)
	}
}

func TestLocate(t *testing.T) {
	f, err := Parse("f", []byte(good), new(sample))
	if err != nil {
		t.Fatal(err)
	}
	bad := errors.New("bad")
	for want, err := range map[string]error{
		"f:7: rules[0].args[1]: bad":   At(bad, "rules", 0, "args", 1),
		"f:11: groups.b.rules[0]: bad": At(bad, "groups", "b", "rules", 0),
		"f:15: groups.c.timeout: bad":  At(bad, "groups", "c", "timeout"),
		"f: max: bad":                  At(bad, "max"),
		"f: bad":                       bad,
	} {
		if got := f.Locate(err); got.Error() != want || !errors.Is(got, bad) {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestFilesAsWindowsSavesThem(t *testing.T) {
	for name, save := range map[string]func(string) string{
		"BOM":  func(s string) string { return "\ufeff" + s },
		"CRLF": func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"CR":   func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
	} {
		var got sample
		if _, err := Load(write(t, "c.yaml", save(good)), &got); err != nil || got.Judge != "é" ||
			got.Server[0] != "wss://a" {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(good)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := Parse("f", []byte(text), new(sample)); err != nil && !errors.As(err, new(*Error)) {
			t.Errorf("an error without a place: %v", err)
		}
	})
}
