package catalogue

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"wardgate/internal/testkit"
)

// complaint runs a program on arguments that it will reject or that touch no file, and returns what it says.
func complaint(t testing.TB, program string, args ...string) string {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = t.TempDir(), []string{"LC_ALL=C"}
	out, _ := cmd.CombinedOutput() // the text tells more than the exit code
	return string(out)
}

func needGNU(t *testing.T, program string) {
	t.Helper()
	testkit.Need(t, program)
	if !strings.Contains(complaint(t, program, "--version"), "(GNU ") {
		testkit.Skip(t, "needs GNU "+program)
	}
}

func TestNoProgramIsListedTwice(t *testing.T) {
	for _, table := range [][]entry{slices.Concat(tables()...), gitSubcommands} {
		seen := map[string]bool{}
		for _, e := range table {
			for name := range strings.FieldsSeq(e.names) {
				if seen[name] {
					t.Errorf("%s is listed twice", name)
				}
				seen[name] = true
			}
		}
	}
}

// With --sandbox, sed rejects a script that writes or executes before it runs any of it.
func TestSedScriptsAreReadAsSedReadsThem(t *testing.T) {
	needGNU(t, "sed")
	pieces := strings.Split("s/a/b/|s,a,b,|s/|/|/a/|\\,a,|[|]|[/]|[[:alpha:]|\\|\n|;| |{|}|#|:a|b|a|a\\|i x|y/a/b/|1|$|!|p|g|I|w f|W f|e|e x", "|")
	rapid.Check(t, func(rt *rapid.T) {
		script := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 7).Draw(rt, "script"), "")
		said := complaint(t, "sed", "--sandbox", "-n", "-e", script, "/dev/null")
		use := Look("sed", []Arg{{Text: "-e"}, {Text: script}})
		if strings.Contains(said, "sandbox mode") && use.Effect == Reads {
			rt.Fatalf("%q is called read-only, but sed says %s", script, said)
		}
		if said == "" && use.Effect != Reads && !strings.Contains(script, "#") {
			rt.Fatalf("%q is harmless, but %s", script, use.Why)
		}
	})
}

func TestAwkScripts(t *testing.T) {
	for script, want := range map[string]Effect{
		`$1 > 2 && $2 ~ /a|b/ { n++ } END { print n }`: Reads,
		`{ print "a > b | c" } # system("x")`:          Reads,
		"{ print $1\n if ($2 > 1) n++ }":               Reads,
		`{ while ((getline line < "f") > 0) n += 1 }`:  Reads,
		`{ print ($1 + $2) / 2 }`:                      Reads,
		"{ print $1,\n $2 > \"f\" }":                   Writes,
		"{ print $1 \\\n > \"f\" }":                    Writes,
		`{ print /"/ > "f" }`:                          Writes,
		`{ "date" | getline d }`:                       Runs,
		`{ x = a / 2; system("x"); y = b / 2 }`:        Runs,
		`{ x = a++ / 2; system("x"); y = b / 2 }`:      Runs,
		`{ if (a) /"/; system("x"); y = "" }`:          Runs,
		`/[/"]/ { system("x") } /"/`:                   Runs,
		`{ x = 1system("x") }`:                         Runs,
		`{ f = "sys" "tem"; @f("x") }`:                 Runs,
		`{ getline < "/inet/tcp/0/example.com/80" }`:   Runs,
	} {
		if got := Look("awk", []Arg{{Text: script}}); got.Effect != want {
			t.Errorf("%s: got effect %d (%s), want %d", script, got.Effect, got.Why, want)
		}
	}
}

func FuzzLook(f *testing.F) {
	for _, line := range []string{"sed -ne s/[/]/x/w", "awk /a/{print>1}", "git -c alias.a=b config x.editor y", "find . -exec a {} +", "xargs -I{} a {}"} {
		f.Add(line, uint16(0x4100))
	}
	f.Fuzz(func(t *testing.T, line string, kinds uint16) {
		name, rest, _ := strings.Cut(line, " ")
		args := words(rest)
		for i := range args {
			args[i].Kind = Kind(kinds >> (2 * i) & 3)
		}
		use := Look(name, args)
		if (use.Effect == Reads) != (use.Why == "") || slices.ContainsFunc(use.Starts, func(s Start) bool { return len(s.Argv) == 0 }) {
			t.Errorf("%+v", use)
		}
	})
}
