package shell_test

import (
	"slices"
	"strings"
	"testing"

	"wardgate/policy"
	"wardgate/shell"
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
	p, err := policy.Compile(policy.Spec{Mode: policy.AutoAll})
	if err != nil {
		f.Fatal(err)
	}
	ctx := policy.Context{Workspace: "/work"}
	f.Fuzz(func(t *testing.T, line string) {
		plan, err := shell.Parse(line)
		if err != nil {
			shell.CheckParseError(t, err)
			return
		}
		shell.CheckNothingDropped(t, plan)
		decision := p.Decide(plan, ctx)
		for c := range shell.ThroughJSON(t, plan).Commands() {
			argv, ok := shell.ExpandOverMadeUpWorld(t, c)
			if !ok || c.Kind != shell.Program || decision.Verdict == policy.Deny {
				continue
			}
			if _, err := p.Recheck(&decision, policy.Final{Index: c.Index, Argv: argv, Dir: "/work"}, ctx); err == nil {
				checkListed(t, &decision, c, argv)
			}
		}
	})
}

func checkListed(t *testing.T, decision *policy.Decision, c *shell.Command, argv []string) {
	i := slices.IndexFunc(decision.Segments, func(s policy.SegmentDecision) bool { return s.Index == c.Index })
	if i < 0 {
		t.Fatalf("%q would start, but has no decision", c.Text)
	}
	listed := decision.Segments[i].Programs
	if len(listed) == 0 || listed[0] != argv[0] {
		t.Fatalf("%q would start %q, but its decision lists %q", c.Text, argv[0], listed)
	}
	if slices.Contains(listed, policy.AnyProgram) || slices.Contains(argv, "") { // to Invocations, "" is an unknown word
		return
	}
	for _, started := range policy.Invocations(argv)[1:] {
		if !slices.ContainsFunc(listed, func(program string) bool {
			return strings.TrimPrefix(program, policy.AnyProgram) == started[0]
		}) {
			t.Fatalf("%q would start %q, but its decision lists %q", c.Text, started[0], listed)
		}
	}
}
