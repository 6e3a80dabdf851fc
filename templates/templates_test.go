package templates

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"wardgate/policy"
	"wardgate/shell"
)

func compile(t testing.TB, source string) (*Template, error) {
	t.Helper()
	var spec Spec
	if err := yaml.Unmarshal([]byte(source), &spec); err != nil {
		t.Fatal(err)
	}
	return Compile("t", spec)
}

func mustCompile(t testing.TB, source string) *Template {
	t.Helper()
	template, err := compile(t, source)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return template
}

// withX is a template with one argument, x, that has the given further keys.
func withX(line, keys string) string {
	return "template: |\n  " + strings.ReplaceAll(line, "\n", "\n  ") + "\nargs: [{name: x, " + keys + "}]\n"
}

// argvs returns the arguments of each command of a plan that has no variables or globs.
func argvs(t testing.TB, plan *shell.Plan) (all [][]string) {
	t.Helper()
	for c := range plan.Commands() {
		var argv []string
		for _, word := range c.Words {
			text, ok := word.Literal()
			if !ok {
				t.Fatalf("%s has a word that is not text", c.Text)
			}
			argv = append(argv, text)
		}
		all = append(all, argv)
	}
	return all
}

func TestCompileNamesTheFault(t *testing.T) {
	for source, want := range map[string]string{
		`description: none`:                            "template: a command line is required",
		withX(`ls $(id) {x}`, ""):                      "not supported in a template",
		withX(`ls`, ""):                                "{x} is declared but does not appear",
		withX(`ls # {x}`, ""):                          "{x} is declared but does not appear",
		withX(`echo ${x} '${x}'`, ""):                  "{x} is declared but does not appear",
		withX(`ls {x} {y}`, ""):                        `unknown argument "y"`,
		withX(`{x} -l`, ""):                            "could choose the program",
		withX(`ls | ./bin/{x}`, ""):                    "could choose the program",
		withX(`env A=1 {x}`, ""):                       "could choose the program",
		withX(`find . -exec {x} {} +`, ""):             "could choose the program",
		withX(`ls | xargs timeout 5 "{x}"`, ""):        "could choose the program",
		withX(`rg --pre={x} a`, ""):                    "script",
		withX(`env -S {x}`, ""):                        "could choose the program",
		withX(`watch {x}`, ""):                         "script",
		withX(`sh -c {x}`, ""):                         "script",
		withX(`/bin/bash -o errexit -ec "ls {x}"`, ""): "script",
		withX(`bash {x}`, ""):                          "script",
		withX(`timeout 5 sh -c 'ls {x}'`, ""):          "script",
		withX(`find . -exec sh -c 'ls {x}' \;`, ""):    "script",
		withX(`echo {x} | sh`, ""):                     "script",
		withX("bash -s a <<E\nls {x}\nE", ""):          "script",
		withX(`A={x}; ls $A`, ""):                      "variable",
		withX(`for a in {x}; do ls $a; done`, ""):      "variable",
		withX(`cd a && cat {x}`, "type: path"):         "follows a cd",
		withX(`ls {x}`, "type: pth"):                   `args[0].type: unknown type "pth"; the nearest is "path"`,
		withX(`ls {x}`, "allowed_paths: [a]"):          "args[0].allowed_paths: needs type: path",
		withX(`ls {x}`, "pattern: '('"):                "args[0].pattern: error parsing",
		withX(`ls {x}`, "enum: [a], default: b"):       "args[0].default: is not one of a",

		withX(`ls {x}`, "type: path, allowed_paths: [a, /etc/*]"):      "args[0].allowed_paths[1]",
		withX(`ls {x}`, "type: path") + "rules: [{match: {x: /a/**}}]": "rules[0].match.x",
		withX(`ls {x}`, "") + "rules: [{match: {y: a}}]":               `rules[0].match.y: unknown argument "y"`,
		withX(`ls {x} {y}`, "default: a}, {name: y"):                   "args[1]: an argument without a default",
		withX(`ls {x}`, "}, {name: x"):                                 "declared twice",
		withX(`ls {x}`, "}, {name: a b"):                               "args[1].name",
	} {
		if _, err := compile(t, source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}

func TestBindFillsSlots(t *testing.T) {
	for _, tt := range []struct{ line, keys, value, want string }{
		{`find . -iname {x}`, "", "*.md", `find . -iname '*.md'`},
		{`rg {x} | grep -v X`, "", "a; rm b", `rg 'a; rm b' | grep -v X`},
		{`echo "a {x}" '{x}' b{x}c {x}{x}`, "", "$A", `echo 'a ''$A' '$A' b'$A'c '$A''$A'`},
		{`echo {x}`, "", "{x}", `echo '{x}'`},
		{`echo {x}`, "", "", `echo ''`},
		{`echo {x}`, "", "a\n\xff", `echo $'a\n\xff'`},
		{`find . -name {x} -exec awk '{print}' {} + 2>&1`, "", "a", `find . -name a -exec awk '{print}' {} + 2>&1`},
		{`ls {x}/*.md "${HOME}"`, "", "*", `ls '*'/*.md "${HOME}"`},
		{`sh -c 'ls "$1"' sh {x}`, "", "a b", `sh -c 'ls "$1"' sh 'a b'`},
		{`echo {x} | bash script.sh`, "", "a", `echo a | bash script.sh`},
		{`if ! test -f {x}; then TZ={x} date >{x}; else ls; fi`, "", "a", `if ! test -f a; then TZ=a date >a; else ls; fi`},
		{`sed -n {x}p a`, "", "1,5", `sed -n 1,5p a`},
		{`grep -- {x}`, "", "-v", `grep -- -v`},
		{`timeout 5 grep -- a {x}`, "", "-v", `timeout 5 grep -- a -v`},
		{`grep --regexp={x}`, "", "-v", `grep --regexp=-v`},
		{`ls {x}`, "allow_options: true", "-l", `ls -l`},
		{`ls {x}`, "enum: [-l, -a]", "-a", `ls -a`},
		{`ls {x}`, "pattern: 'a|ab'", "ab", `ls ab`},
		{`cat {x}`, "type: path", "a//b/../c/", `cat a/c`},
		{`cat {x}`, "type: path", "./-n", `cat ./-n`},
		{`find -- {x}`, "type: path", "./-delete", `find -- ./-delete`},
		{`cat {x}`, "type: path", "/work/a", `cat /work/a`},
	} {
		bound, err := mustCompile(t, withX(tt.line, tt.keys)).Bind([]string{tt.value}, policy.Context{Workspace: "/work"})
		if err != nil {
			t.Errorf("%s with %q: %v", tt.line, tt.value, err)
		} else if bound.Plan.Line != tt.want || bound.Rule.Action != policy.Allow {
			t.Errorf("%s with %q: %v %s, want %s", tt.line, tt.value, bound.Rule.Action, bound.Plan.Line, tt.want)
		}
	}
}

func TestBindRefuses(t *testing.T) {
	const inNotes = "type: path, allowed_paths: [./notes/**]"
	for _, tt := range []struct{ line, keys, dir, value, want string }{
		{`rg {x}`, "", "", "--pre=sh", "option"},
		{`rg "{x}" -- a`, "", "", "-v", "option"},
		{`rg ""{x}.md`, "", "", "-v", "option"},
		{`rg $U{x}`, "", "", "-v", "option"},
		{`rg {x}-v`, "", "", "", "option"},
		{`rg -- a | rg {x}`, "", "", "-v", "option"},
		{`env -- rg {x}`, "", "", "-v", "option"},
		{`find -- {x}`, "", "", "-delete", "option"},
		{`cat {x}`, "type: path", "", "-n", "put ./ before"},
		{`ls {x}`, "", "", "a\x00b", "NUL"},
		{`ls {x} {x}`, "", "", strings.Repeat("a", shell.MaxLineBytes/2+1), "too long"},
		{`ls {x}`, "enum: [a, b]", "", "c", "not one of a, b"},
		{`ls {x}`, "pattern: '[0-9]+'", "", "1\n", "pattern"},
		{`ls {x}`, "pattern: '[0-9]+'", "", "a1", "pattern"},
		{`cat {x}`, "type: path", "", "", "empty"},
		{`cat {x}`, "type: path", "", "a/../../b", "climbs"},
		{`cat {x}`, "type: path", "", "/work-other/a", "out of the workspace"},
		{`cat {x}`, "type: path", "/other", "a", "out of the workspace"},
		{`cat {x}`, "type: path", "..", "a", "out of the workspace"},
		{`cat {x}`, inNotes, "", "notes/../a", "allowed_paths"},
		{`cat {x}`, inNotes, "", "/work/notes/a", "absolute"},
		{`cat {x}`, inNotes, "private", "notes/a", "allowed_paths"},
		{`cat {x}`, inNotes, "/work/private", "notes/a", "allowed_paths"},
	} {
		_, err := mustCompile(t, withX(tt.line, tt.keys)).Bind([]string{tt.value},
			policy.Context{Workspace: "/work", Dir: tt.dir})
		if refusal, ok := errors.AsType[*policy.Refusal](err); !ok || !strings.Contains(refusal.Error(), tt.want) {
			t.Errorf("%s with %.40q: got %v, want a refusal that says %q", tt.line, tt.value, err, tt.want)
		}
	}
}

func TestBindCountsValues(t *testing.T) {
	template := mustCompile(t, withX(`head -n {n} {x}`, "}, {name: n, default: 10"))
	for values, want := range map[string]string{"a": "head -n 10 a", "a 3": "head -n 3 a", "": "", "a 3 b": ""} {
		bound, err := template.Bind(strings.Fields(values), policy.Context{})
		if usage, ok := errors.AsType[*UsageError](err); want == "" && (!ok || usage.Usage != "t X [N]") {
			t.Errorf("%q: got %v, want the usage", values, err)
		} else if want != "" && (err != nil || bound.Plan.Line != want) {
			t.Errorf("%q: got %v, %v; want %s", values, bound, err, want)
		}
	}
}

func TestVerdicts(t *testing.T) {
	const rules = `
action: allow
rules:
  - {match: {x: notes/private/**}, action: deny, message: private}
  - {match: {x: notes/**, mode: fast}, action: allow}
  - {match: {x: notes/**}, action: ask}
`
	typed := mustCompile(t, withX(`tool {x} {mode}`, "type: path}, {name: mode")+rules)
	untyped := mustCompile(t, withX(`tool {x} {mode}`, "}, {name: mode")+rules)
	for _, tt := range []struct {
		template     *Template
		dir, values  string
		want         policy.Verdict
		wantsMessage string
	}{
		{typed, "", "notes/a fast", policy.Allow, ""},
		{typed, "", "./notes//a slow", policy.Ask, ""},
		{typed, "", "notes/a/../private/b fast", policy.Deny, "private"},
		{typed, "notes/private", "b fast", policy.Deny, "private"},
		{typed, "", "/work/notes/private/b fast", policy.Deny, "private"},
		{typed, "", "notes/../a fast", policy.Deny, "none of its rules"},
		{untyped, "", "notes/./private/b fast", policy.Deny, "private"},
		{untyped, "", "notes/../a fast", policy.Ask, ""},
		{mustCompile(t, "{template: ls, action: ask}"), "", "", policy.Ask, ""},
		{mustCompile(t, "{template: ls, action: deny}"), "", "", policy.Deny, ""},
	} {
		bound, err := tt.template.Bind(strings.Fields(tt.values), policy.Context{Workspace: "/work", Dir: tt.dir})
		if err != nil || bound.Rule.Action != tt.want || !strings.Contains(bound.Rule.Message, tt.wantsMessage) {
			t.Errorf("-C %q %s: got %+v, %v; want %v", tt.dir, tt.values, bound, err, tt.want)
		}
	}
}

// FuzzBind holds that any values stay in their slots, that the line shown is the line that
// runs, and that no template makes Compile or Bind panic.
func FuzzBind(f *testing.F) {
	f.Add(`cat {x} | wc`, "a b", "c")
	f.Add(`for a in 1; do sh -c : {x} >{y}; done`, `'; $(id) "`, "{x}\xff*")
	fixed := mustCompile(f, withX(`grep -e "<{x}>" -- {y} | tr {x} a{y}`, "allow_options: true}, {name: y"))
	f.Fuzz(func(t *testing.T, line, x, y string) {
		if other, err := Compile("other", Spec{
			Template: line,
			Args:     []Arg{{Name: "x"}, {Name: "y", Type: typePath}},
		}); err == nil {
			_, _ = other.Bind([]string{x, y}, policy.Context{Workspace: "/work"})
		}
		bound, err := fixed.Bind([]string{x, y}, policy.Context{})
		if err != nil {
			if !strings.Contains(x+y, "\x00") && len(x+y) < shell.MaxLineBytes/2 {
				t.Fatal(err)
			}
			return
		}
		shown, err := shell.Parse(bound.Plan.Line)
		if err != nil {
			t.Fatal(err)
		}
		want := [][]string{{"grep", "-e", "<" + x + ">", "--", y}, {"tr", x, "a" + y}}
		for _, plan := range []*shell.Plan{bound.Plan, shown} {
			if got := argvs(t, plan); !slices.EqualFunc(got, want, slices.Equal) {
				t.Fatalf("%s: got %q, want %q", bound.Plan.Line, got, want)
			}
		}
	})
}

func BenchmarkBind(b *testing.B) {
	template := mustCompile(b, withX(`rg -n TODO {x} | grep -v vendor`, "type: path, allowed_paths: [src/*]"))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := template.Bind([]string{"src/a.go"}, policy.Context{Workspace: "/work"}); err != nil {
			b.Fatal(err)
		}
	}
}
