package policy

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"mvdan.cc/sh/v3/syntax"
)

// FuzzPlan looks for a panic, and for a line that would start a program which its decision does
// not list. It expands lines over made-up variables and files, and starts nothing.
func FuzzPlan(f *testing.F) {
	for _, line := range []string{
		`cd src && grep -rn "TODO" *.go 2>&1 | head -n 20 >out`,
		`A='x y'; export B=$A; for f in a* {1..3}; do env $f "${U:-b}" ${f%a}; done`,
		"git commit -m \"$(cat <<'EOF'\nit's `a`\nEOF\n)\" # note \\\nls",
		"if ! time test -f ~/a; then cat <<-E; else { set -eu; exit 1; } &>>log; fi\n\t$A\n\tE",
		`find . -name $'\xff' -exec timeout 5 t?uch {} \; |& xargs -I{} nice command ${P:0:5} {}`,
		"echo $(a) `b` <(c) $((1)); (d) & while e; do f; done",
	} {
		f.Add(line)
	}
	p, err := Compile(Spec{Mode: AutoAll})
	if err != nil {
		f.Fatal(err)
	}
	ctx := Context{Workspace: "/work"}
	f.Fuzz(func(t *testing.T, line string) {
		plan, err := Parse(line)
		if err != nil {
			checkParseError(t, err)
			return
		}
		checkNothingDropped(t, plan)
		decision := p.Decide(plan, ctx)
		for c := range throughJSON(t, plan).Commands() {
			argv, ok := expandOverMadeUpWorld(t, c)
			if !ok || c.Kind != Program || decision.Verdict == Deny {
				continue
			}
			if _, err := p.Recheck(&decision, Final{Index: c.Index, Argv: argv, Dir: "/work"}, ctx); err == nil {
				checkListed(t, &decision, c, argv)
			}
		}
	})
}

func checkParseError(t *testing.T, err error) {
	_, syntaxErr := errors.AsType[*SyntaxError](err)
	_, limit := errors.AsType[*LimitError](err)
	unsupported, _ := errors.AsType[*UnsupportedError](err)
	if !syntaxErr && !limit && (unsupported == nil || unsupported.Hint == "") {
		t.Fatalf("an error of no known kind: %v", err)
	}
}

// checkNothingDropped holds that each call anywhere in the parser's own tree is a command of the
// plan, or the cat of a constant.
func checkNothingDropped(t *testing.T, plan *Plan) {
	source, _ := (&planner{line: plan.Line}).protect()
	stmts, _ := parseStatements(source)
	calls := 0
	syntax.Walk(&syntax.File{Stmts: stmts}, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CallExpr:
			calls += min(len(node.Args), 1)
		case *syntax.CmdSubst:
			if len(node.Stmts) == 1 && strings.HasPrefix(source[node.Stmts[0].Pos().Offset():], "cat") {
				calls--
			}
		}
		return true
	})
	for c := range plan.Commands() {
		if len(c.Words) > 0 && c.Kind != For {
			calls--
		}
	}
	if calls > 0 {
		t.Fatalf("%d calls are missing from the plan", calls)
	}
}

// expandOverMadeUpWorld returns the final argv of c, and holds it to what Static was sure of.
func expandOverMadeUpWorld(t *testing.T, c *Command) (argv []string, ok bool) {
	known := map[string]string{"A": "x y", "B": "", "G": " t* "}
	all := map[string]string{"P": "touch", "f": "-exec rm ;", "HOME": "/home/a b", "?": "0"}
	for name, value := range known {
		all[name] = value
	}
	e := Expander{Lookup: lookupIn(all), Files: memoryFiles{fstest.MapFS{"touch": {}, "-exec": {}, "a/b c": {}, "a/.d": {}}}}
	argv, err := e.Fields(c.Words...)
	if err != nil || len(argv) > 1000 {
		return nil, false
	}
	s := Static{Lookup: lookupIn(known)}
	var fields []Field
	for _, word := range c.Words {
		fields = s.AppendFields(fields, word)
	}
	if !fits(fields, argv) {
		t.Fatalf("%q was sure to be %s, but is %q", c.Text, showFields(fields), argv)
	}
	return argv, true
}

func checkListed(t *testing.T, decision *Decision, c *Command, argv []string) {
	i := slices.IndexFunc(decision.Segments, func(s SegmentDecision) bool { return s.Index == c.Index })
	if i < 0 {
		t.Fatalf("%q would start, but has no decision", c.Text)
	}
	listed := decision.Segments[i].Programs
	if len(listed) == 0 || listed[0] != argv[0] {
		t.Fatalf("%q would start %q, but its decision lists %q", c.Text, argv[0], listed)
	}
	if slices.Contains(listed, AnyProgram) || slices.Contains(argv, "") { // to Invocations, "" is an unknown word
		return
	}
	for _, started := range Invocations(argv)[1:] {
		if !slices.ContainsFunc(listed, func(program string) bool { return strings.TrimPrefix(program, AnyProgram) == started[0] }) {
			t.Fatalf("%q would start %q, but its decision lists %q", c.Text, started[0], listed)
		}
	}
}
