package runner

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"wardgate/internal/testkit"
)

func TestSameAsBash(t *testing.T) {
	testkit.Need(t, "bash", "awk")
	f := newFixture(t, allowAll())
	lines := strings.Split(string(must(os.ReadFile("testdata/same-as-bash.txt"))), "\n\n")
	for _, c := range readCases("same-as-bash.jsonl") {
		lines = append(lines, c.Line)
	}
	lines = append(lines,
		"",
		"cat >f <<'E'\na\r\n\r\nE\nprintf '<%s>' 'a\r\nb' \"c\r\"",
		"true <<E\n"+strings.Repeat("unread\n", 15_000)+"E",
		"wc -c <<E\n"+strings.Repeat("read\n", 15_000)+"E",
	)
	for _, line := range lines {
		if diff := f.difference(t.Context(), line); diff != "" {
			t.Errorf("%.500s\n%s", line, diff)
		}
	}
}

// The flags -rapid.seed and -rapid.checks try other lines.
func TestGeneratedLinesRunAsInBash(t *testing.T) {
	testkit.Need(t, "bash")
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		check(seed.Set("1"))
	}
	f := newFixture(t, allowAll())
	rapid.Check(t, func(rt *rapid.T) {
		line := generator{rt}.line()
		if diff := f.difference(t.Context(), line); diff != "" {
			rt.Fatalf("%s\n%s", line, diff)
		}
	})
}

// generator makes lines of the accepted language, out of programs that only print.
type generator struct{ t *rapid.T }

func (g generator) pick(choices ...string) string { return rapid.SampledFrom(choices).Draw(g.t, "") }

func (g generator) oneOf(choices ...func() string) string {
	return choices[rapid.IntRange(0, len(choices)-1).Draw(g.t, "")]()
}

func (g generator) upToThree(least int, separator string, item func() string) string {
	items := make([]string, rapid.IntRange(least, 3).Draw(g.t, ""))
	for i := range items {
		items[i] = item()
	}
	return strings.Join(items, separator)
}

func (g generator) variable() string {
	return g.pick("${A}", "${B}", "${U}", "$?", "${A:-x y}", "${U:-$B}", `${U-"p q"}`, "${B:+z}", "${A%?}", "${B##*a}",
		"${A:1:2}", "${#B}", "${A//a/x y}", "${B^^}", "${A@Q}", "$((${#A}*2+1))", `$(echo "$A" b)`, "`echo $B`",
		`${L[@]}`, "${L[1]}", "${#L[@]}", "$@", "$*", "$1")
}

func (g generator) piece() string {
	return g.oneOf(
		func() string { return g.pick("a", "-x", "p", "notes/", "s", ".txt", "é", "=", ":", "%", "1", ",") },
		func() string { return g.pick("*", "?", "[a-p]", "[!n]", "*/", "]") },
		func() string { return g.pick("{a,b}", "{,c}", "{1..3}", "{x}", `{"d e",*}`) },
		func() string { return `\` + g.pick(" ", "*", `\`, `"`, "'", "$", "a", ";", "{", "~") },
		func() string { return "'" + g.pick("", "a b", "*", "$A", `\`, `"`, "\n", "|;&", " ", "{a,b}") + "'" },
		func() string { return "$'" + g.pick(`\n`, `\t`, `\xff`, `\'`, `\\ `, `\u00e9`) + "'" },
		func() string {
			text := func() string { return g.pick("a", " ", "*", "'", `\"`, `\\`, `\$`, `\a`, "~", "#", "\\\n") }
			return `"` + g.upToThree(0, "", func() string { return g.oneOf(text, g.variable) }) + `"`
		},
		g.variable,
	)
}

func (g generator) word() string { return g.pick("", "", "", "", "~/") + g.upToThree(1, "", g.piece) }

func (g generator) words() string { return g.upToThree(0, " ", g.word) }

func (g generator) value() string {
	return g.pick("", "a", "'a b'", "' c  a '", "'*.txt'", `"$A$B"`, "$B", "~/x", "n*", `a\ b`)
}

// simple returns a command whose output does not depend on timing. In a pipeline, that rules out files.
func (g generator) simple(piped bool) string {
	files := func(choices ...string) string {
		if piped {
			return ""
		}
		return g.pick(choices...)
	}
	return g.oneOf(
		func() string {
			return "printf '<%s>' " + g.words() + files("", "", " >f", " >>f", " &>g", " >&2", " >/dev/null")
		},
		func() string { return "printf '[%s]' " + g.words() },
		func() string { return g.pick("A", "B", "export A", "export B") + g.pick("=", "+=") + g.value() },
		func() string { return "A=" + g.value() + " printenv A B" },
		func() string { return g.pick("true", "false", ":", "pwd", "test -n \"$A\"", "exit 3", "echo $?") },
		func() string {
			return "cat" + files(" <f", " f 2>/dev/null", " g 2>&1", " <pets.txt") + g.pick("", ` <<<"$A"`)
		},
		func() string { return g.pick("L=(", "L+=(") + g.upToThree(0, " ", g.variable) + ")" },
		func() string { return "set -- " + g.words() },
		func() string {
			return g.pick(`[[ $A == a* ]]`, `[[ $B =~ ^.?c ]]`, "((N++))", `read -r A B <<<"$B"`, "unset A", "shift",
				`eval 'echo "$A"'`, `cat <(echo "$B")`)
		},
		func() string { return g.pick("set -e", "set +e", "set -o pipefail", "cd src", "cd notes", `cd "$C"`) },
	)
}

func (g generator) command(depth int, piped bool) string {
	simple := func() string { return g.simple(piped) }
	if depth == 0 {
		return simple()
	}
	list := func() string { return g.list(depth-1, piped) }
	return g.oneOf(simple, simple, simple,
		func() string { return fmt.Sprintf("{ %s; }", list()) },
		func() string { return fmt.Sprintf("( %s )", list()) },
		func() string { return fmt.Sprintf(`echo "[$( %s )]"`, list()) },
		func() string { return fmt.Sprintf("{ f%d() { local B=l; %s; }; f%[1]d x 'y z'; }", depth, list()) },
		func() string { return fmt.Sprintf("case $A in a*) %s;; *) %s;; esac", list(), list()) },
		func() string { return fmt.Sprintf("for ((i%d=0; i%[1]d<2; i%[1]d++)); do %s; done", depth, list()) },
		func() string { return fmt.Sprintf("while true; do %s; break; done", list()) },
		func() string { return fmt.Sprintf("if %s; then %s; else %s; fi", list(), list(), list()) },
		func() string {
			return fmt.Sprintf("for A in %s; do %s%s; done", g.pick("", "a b", "$B", "*.txt 'c d'"), list(),
				g.pick("", "; break", " || continue"))
		},
	)
}

func (g generator) pipeline(depth int, piped bool) string {
	alone := func() string { return g.command(depth, piped) }
	return g.oneOf(alone, alone,
		func() string { return "! " + g.pick("true", "false", "printenv A") },
		// Each reader takes all its input, so that no writer dies of a closed pipe.
		func() string {
			return g.command(depth, true) + g.pick(" | cat", " | wc -c", " | sort | grep a", " | { cat; false; }")
		},
	)
}

func (g generator) list(depth int, piped bool) string {
	pipeline := func() string { return g.pipeline(depth, piped) }
	return pipeline() + g.upToThree(0, "", func() string {
		return g.pick("; ", "\n", " && ", " || ", " &&\n") + pipeline()
	})
}

func (g generator) line() string {
	return fmt.Sprintf("C=$PWD A=%s; B=%s; %s", g.value(), g.value(), g.list(2, false))
}
