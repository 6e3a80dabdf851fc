package shell

import (
	"errors"
	"strings"
	"testing"
	"testing/fstest"

	"mvdan.cc/sh/v3/syntax"
)

// The checks that FuzzPlan uses. It imports policy, so it cannot be in this package.

func CheckParseError(t *testing.T, err error) {
	_, syntaxErr := errors.AsType[*SyntaxError](err)
	_, limit := errors.AsType[*LimitError](err)
	unsupported, _ := errors.AsType[*UnsupportedError](err)
	if !syntaxErr && !limit && (unsupported == nil || unsupported.Hint == "") {
		t.Fatalf("an error of no known kind: %v", err)
	}
}

// CheckNothingDropped holds that each call anywhere in the parser's own tree is a command of the
// plan, or the cat of a constant.
func CheckNothingDropped(t *testing.T, plan *Plan) {
	source, _ := (&parser{line: plan.Line}).protect()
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

// ExpandOverMadeUpWorld returns the final argv of c, and holds it to what Static was sure of.
func ExpandOverMadeUpWorld(t *testing.T, c *Command) (argv []string, ok bool) {
	known := map[string]string{"A": "x y", "B": "", "G": " t* "}
	all := map[string]string{"P": "touch", "f": "-exec rm ;", "HOME": "/home/a b", "?": "0"}
	for name, value := range known {
		all[name] = value
	}
	e := Expander{
		Lookup: lookupIn(all),
		Files:  memoryFiles{fstest.MapFS{"touch": {}, "-exec": {}, "a/b c": {}, "a/.d": {}}},
	}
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
