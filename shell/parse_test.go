package shell

import (
	"encoding/json"
	"errors"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func planOf(t testing.TB, line string) *Plan {
	t.Helper()
	plan, err := Parse(line)
	if err != nil {
		t.Fatalf("Parse(%.200q): %v", line, err)
	}
	return plan
}

func TestParseRefusesByNameAndPosition(t *testing.T) {
	for _, tt := range []struct {
		line, construct string
		row, col        int
	}{
		{`echo ${ id;}`, "construct", 1, 6},
		{`select a in b; do :; done`, "select", 1, 1},
		{"ls\n(coproc ls)", "coproc", 2, 2},
		{`cat */../x`, `".."`, 1, 5},
		{`cat a*/b/'..'/x`, `".."`, 1, 5},
		{`cat */{a,..}`, `".."`, 1, 5},
		{`echo $(echo ${a@P})`, "@P", 1, 13},
		{`echo $((1 2))`, "spelling", 1, 11},
		{`cat 256>a`, "redirect", 1, 5},
		{`cat >{a,b}`, "braces", 1, 5},
		{`cat </dev/tcp/localhost/1`, "socket", 1, 5},
		{"cat <<'E'F\n$a\nEF", "delimiter", 1, 5},
		{"ls -l\r\npwd\r\n", "carriage return", 1, 4},
	} {
		_, err := Parse(tt.line)
		e, ok := errors.AsType[*UnsupportedError](err)
		if !ok || !strings.Contains(e.Construct, tt.construct) || e.Line != tt.row || e.Col != tt.col || e.Hint == "" {
			t.Errorf("Parse(%q): %v; want %s refused at %d:%d", tt.line, err, tt.construct, tt.row, tt.col)
		}
	}
}

func TestParseSyntaxErrors(t *testing.T) {
	for _, line := range []string{`echo 'a`, `ls |`, `&& ls`, `if a; then b`, "cat <<E\nx", "a\x00b",
		"echo \xff", `ls >`} {
		_, err := Parse(line)
		if e, ok := errors.AsType[*SyntaxError](err); !ok || e.Line != 1 || e.Col == 0 {
			t.Errorf("Parse(%q): %v; want a syntax error on line 1", line, err)
		}
	}
}

func TestParseAcceptsLinesAtTheLimits(t *testing.T) {
	for _, line := range []string{
		"echo " + strings.Repeat("a", MaxLineBytes-5),
		strings.Repeat("a;", MaxSegments),
		strings.Repeat("a|", MaxSegments-1) + "a",
		strings.Repeat("a&&", MaxSegments-1) + "a",
		strings.Repeat("{ ", MaxNesting) + "echo " + strings.Repeat("a", 5000) + strings.Repeat("; }", MaxNesting),
		"echo {1..99999}",
		"cat <<-E <<-'F'\n" + strings.Repeat("\t\\$\n\n", 55_000) + "E\n" + strings.Repeat("\t;\n\n", 55_000) + "F",
		"echo " + strings.Repeat(`\;`, 60_000) + " #" + strings.Repeat(";", 60_000),
		"echo " + strings.Repeat("{", MaxNesting),
		"cat <<E\n" + strings.Repeat("a | b; (c) > d\n", 60_000) + "E",
		"echo '" + strings.Repeat("$a;", 150_000) + `' "` + strings.Repeat("a|\n", 150_000) + `"`,
		strings.Repeat("cat >f <<'E'\n"+strings.Repeat("\tif a := f(b, c); a != nil && d {\n", 150)+"E\n", 100),
		"cat <<'E'\n" + strings.Repeat("((({{{ a | b; $(c\n", 50_000) + "E",
	} {
		planOf(t, line)
	}
}

func TestParseRefusesLinesPastTheLimitsCheaply(t *testing.T) {
	filled := func(unit string) string { return strings.Repeat(unit, MaxLineBytes/len(unit)-8) }
	for _, tt := range []struct{ line, limit string }{
		{strings.Repeat("a", MaxLineBytes+1), "bytes"},
		{strings.Repeat("a;", MaxSegments+1), "segments"},
		{strings.Repeat("a|b;", MaxSegments/2+1), "segments"},
		{filled("a;"), "segments"},
		{filled("a|") + "a", "segments"},
		{filled("a \n"), "operators"},
		{filled("a #;\n"), "operators"},
		{filled("a<<E\nE\n"), "operators"},
		{"a <<E\n" + filled("$a") + "\nE", "operators"},
		{"a " + filled("``"), "operators"},
		{filled("a&&") + "a", "segments"},
		{"{ " + filled("a;") + "}", "segments"},
		{"a $(" + filled("a|") + "a)", "segments"},
		{"a `" + filled("a;") + "`", "segments"},
		{"a " + filled("`a`"), "segments"},
		{"a " + filled("<(a)"), "segments"},
		{"a <<E\n$(" + filled("a|") + "a)\nE", "segments"},
		{"[[ $(" + filled("a|") + "a) ]]", "segments"},
		{"a $((b[$(" + filled("a|")[4:] + "a)]))", "segments"},
		{"a '" + strings.Repeat(";|", 130_000) + "';" + strings.Repeat("a|", 380_000) + "a", "segments"},
		{"case a in " + filled("a|")[8:] + "a) esac", "operators"},
		{"a " + filled("$a"), "operators"},
		{"a " + filled(">a"), "operators"},
		{`a "` + filled("$ ") + `"`, "operators"},
		{"a " + filled("''"), "bytes"},
		{"export " + filled("a "), "words"},
		{filled("a= "), "words"},
		{strings.Repeat("{ ", MaxNesting+1) + "a" + strings.Repeat("; }", MaxNesting+1), "nesting"},
		{filled("{ "), "nesting"},
		{filled("( "), "nesting"},
		{filled("if "), "nesting"},
		{filled("time "), "nesting"},
		{filled(`"$(`), "nesting"},
		{filled("${a:-"), "nesting"},
		{"$((" + filled("("), "nesting"},
		{"[[ " + filled("! "), "nesting"},
		{"a " + filled("{"), "nesting"},
		{"echo {1..100000}", "words"},
		{"echo {1..9999999999}", "words"},
		{"echo {1..60000}; echo {1..60000}", "words"},
		{"echo " + strings.Repeat("{a,b}", 1000), "words"},
		{"echo " + filled("a "), "words"},
		{"echo " + filled(strings.Repeat("{,}", 16)+" "), "words"},
		{"echo " + filled("{a,b}"), "brace"},
		{"echo {9223372036854775806..9223372036854775807}", "braces"},
		{"echo {1..9999}" + strings.Repeat("a", 100_000), "bytes"},
		{"echo {1..9999}" + strings.Repeat("$a", 300), "bytes"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Parse(tt.line)
		runtime.ReadMemStats(&after)
		if e, ok := errors.AsType[*LimitError](err); !ok || !strings.Contains(e.What, tt.limit) {
			t.Errorf("Parse(%.30q): %v; want the limit on %s", tt.line, err, tt.limit)
		}
		if used := after.TotalAlloc - before.TotalAlloc; used > 80<<20 {
			t.Errorf("Parse(%.30q) allocated %d MiB", tt.line, used>>20)
		}
	}
}

func TestPlanNumbersAndQuotesItsCommands(t *testing.T) {
	plan := planOf(t,
		"! A=1 a 'b' 2>&1 | cat <<E && for f in *.go; do >x  wc $f; done >>log\nbody\nE\nif cd d; then export B; fi")
	want := []string{"A=1 a 'b' 2>&1", "cat <<E", "for f in *.go; do ...; done >>log", ">x  wc $f", "if ...; fi",
		"cd d", "export B"}
	var got []string
	for c := range plan.Commands() {
		if c.Index != len(got) {
			t.Errorf("%q has index %d, want %d", c.Text, c.Index, len(got))
		}
		got = append(got, c.Text)
	}
	if !slices.Equal(got, want) {
		t.Errorf("commands:\n got %q\nwant %q", got, want)
	}
}

func TestWalkReachesEveryPartOfAClone(t *testing.T) {
	const line = `A=x x ${B:-x${C:-x}} >x | { x; }; if x; then x; else for f in x; do x <<<x; done; fi`
	plan := planOf(t, line)
	clone := plan.Clone()
	for part := range All[*Part](&clone.Body) {
		part.Text = Text(strings.ReplaceAll(string(part.Text), "x", "y"))
	}
	clone.Render()
	if strings.Contains(clone.Line, "x") || strings.Count(clone.Line, "y") != strings.Count(line, "x") {
		t.Errorf("the clone became %s", clone.Line)
	}
	if !reflect.DeepEqual(plan, planOf(t, line)) {
		t.Error("the original changed")
	}
}

func ThroughJSON(t testing.TB, plan *Plan) *Plan {
	t.Helper()
	data, err := json.Marshal(plan)
	if err != nil {
		t.Fatal(err)
	}
	back := new(Plan)
	if err := json.Unmarshal(data, back); err != nil {
		t.Fatal(err)
	}
	return back
}

func TestPlanKeepsAnyBytesThroughJSON(t *testing.T) {
	plan := planOf(t, `set -e; A=$'\xfe' printf $'a\xff\xc3' "${B:-é}" '' <<<$'\x80'`)
	back := ThroughJSON(t, plan)
	if text, _ := back.Body[1].Commands[0].Words[1].Literal(); text != "a\xff\xc3" || !reflect.DeepEqual(plan, back) {
		t.Errorf("the plan changed on its way, and its word is %q", text)
	}
}

func BenchmarkParse(b *testing.B) {
	for name, line := range map[string]string{
		"typical": `cd src && grep -rn "TODO" --include='*.go' . 2>/dev/null | head -20`,
		"1MiB":    "cat > a.txt <<'EOF'\n" + strings.Repeat("a line of a file; (text)\n", 41_000) + "EOF",
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(line)))
			b.ReportAllocs()
			for b.Loop() {
				planOf(b, line)
			}
		})
	}
}
