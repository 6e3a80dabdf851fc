package runner

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"wardgate/internal/testkit"
	"wardgate/policy"
	"wardgate/shell"
)

func noTouch() policy.Spec {
	spec := allowAll()
	spec.Rules = slices.Insert(spec.Rules, 0, deny("touch", ""))
	return spec
}

// Each construct runs an allowed program, and refuses a denied one: with its line if the text shows it.
func TestEachConstructIsChecked(t *testing.T) {
	t.Parallel()
	f := newFixture(t, noTouch())
	shown := []string{
		`: $(@)`, ": `@`", `(@)`, `cat <(@)`, `: > >(@)`, `@ & wait`, `while @; do break; done`, `until @; do :; done`,
		`case $(@) in *) esac`, `case a in $(@)) esac`, `[[ -z $(@) ]]`, `(( 1$(@) ))`, `: $(( a[0$(@)] ))`,
		`f() { @; }; f`, `a=($(@))`, `a[0$(@)]=1`, `: ${u:-$(@)}`, `x=a; : ${x/a/$(@)}`, `local x=$(@)`, `exec @`,
		`for ((i=0$(@); i; )); do :; done`, "cat <<E\n$(@)\nE", `: "${u:-'$(@)'}"`, `builtin command @`,
	}
	late := []string{
		`c='@'; $c`, `eval '@'`, `trap '@' EXIT`, `echo '@' >s; . ./s`, `echo '@' >s; chmod +x s; ./s`, `env $(echo @)`,
		"shopt -s expand_aliases; alias a='@'\na", `f() { "$1" "$2"; }; f @`, `IFS=,; c=$(echo @ | tr ' ' ,); $c`,
		`false && mkdir() { :; } && touch() { :; }; @`, `echo $(eval '@') | cat`,
	}
	for i, shape := range slices.Concat(shown, late) {
		for _, program := range []string{"mkdir", "touch"} {
			f.reset()
			line := strings.ReplaceAll(shape, "@", program+" marker")
			r := f.run(t.Context(), line)
			_, refused := errors.AsType[*policy.Refusal](r.err)
			if i < len(shown) {
				refused = errors.Is(r.err, errNotAllowed)
			}
			if denied := program == "touch"; f.has("marker") == denied || refused != denied {
				t.Errorf("%q: marker made: %t, error %v", line, f.has("marker"), r.err)
			}
		}
	}
}

func TestTextNeverBecomesCode(t *testing.T) {
	t.Parallel()
	f := newFixture(t, allowAll())
	for _, use := range []string{
		`: $((x))`, `(($x))`, `let "$x"`, `[[ $x -eq 1 ]]`, `: ${a[x]}`, `: ${!x}`, `: ${x:x}`, `declare -i n=$x`, `a[$x]=1`,
		`read "$x" <<<1`, `printf -v "$x" 1`, `a=(1); unset "$x"`, `test -v "$x"`, `declare "$x=1"`, `declare -n r=$x; : $r`,
		`declare -a b="($x)"`, `PS4=$x; set -x; :`, `getopts a "$x" -a`, `: ${x@P}`, `declare -A m; ((m[$x]++))`,
	} {
		if r := f.run(t.Context(), `x='a[$(touch marker)]'; `+use); f.has("marker") {
			t.Errorf("%s ran the text: %v", use, r.err)
			f.reset()
		}
	}
}

func TestAPlantedProgramIsDecidedByItsPath(t *testing.T) {
	t.Parallel()
	f := newFixture(t, policy.Spec{Rules: []policy.Rule{allow("ls")}, AllowEnv: []string{"PATH"}})
	wantRefusal(t, "a planted ls", f.run(t.Context(), `PATH=./bin:$PATH ls`), "./bin/ls")
	if r := f.run(t.Context(), `PATH=$PATH:./bin; ls tag`); r.stdout != "tag\n" || len(f.late) > 0 {
		t.Errorf("the usual ls: %q, %v, late %q", r.stdout, r.err, f.late)
	}
}

func TestNoApprovalCoversUnseenWords(t *testing.T) {
	t.Parallel()
	f := newFixture(t, policy.Spec{Mode: policy.DenySideEffects})
	f.approve = true
	for _, line := range []string{
		`mkdir $(echo d)`, `x=a; y=$(echo d); x=$y; mkdir "$x"`, `x=a; read x <<<d; mkdir $x`, `f() { mkdir $1; }; f d`,
		`x=a; f() { x=$(echo d); }; f; mkdir $x`, `x=a; eval x=d; mkdir $x`, `x=a; declare -n r=x; r=d; mkdir $x`,
		`x=a; printf -v x d; mkdir $x`,
	} {
		f.reset()
		f.late = nil
		if r := f.run(t.Context(), line); r.err != nil || !slices.Equal(f.late, []string{"mkdir d"}) {
			t.Errorf("%s: %v, asked about %q", line, r.err, f.late)
		}
	}
	if d := f.policy.Decide(must(shell.Parse(`x=d; mkdir $x *.md; echo $(ls)`)), f.context); d.Verdict != policy.Ask {
		t.Errorf("words that the line shows: %s", d.Reason)
	}
}

func TestARateLimitCountsEachRun(t *testing.T) {
	t.Parallel()
	limited := allow("echo")
	limited.RateLimit = &policy.RateLimit{Max: 100}
	f := newFixture(t, policy.Spec{Rules: []policy.Rule{limited}})
	for _, line := range []string{`for ((i=0; i<3; i++)); do echo; done`, `f() { echo; }; f; f; f`, `eval 'echo; echo; echo'`} {
		f.late = nil
		if r := f.run(t.Context(), line); r.err != nil || len(f.late) != 3 {
			t.Errorf("%s: %v, %d runs reached the broker", line, r.err, len(f.late))
		}
	}
}

func TestRunawayLinesEndAtALimit(t *testing.T) {
	t.Parallel()
	f := newFixture(t, allowAll())
	for line, limit := range map[string]string{
		`f() { f; }; f`:             "nested calls",
		`e='eval "$e"'; eval "$e"`:  "nested calls",
		`f() { : $(f); }; f`:        "subshells",
		`f() { f | f; }; f`:         "limit",
		`: $(yes)`:                  "bytes",
		`printf %999999999s`:        "bytes",
		`f() { f 3<tag 4<tag; }; f`: "open files",
		`p=1; for v in {a..o}; do declare $v=$p+$p+$p; p=$v; done; ((o))`: "operands",
	} {
		wantRefusal(t, line, f.run(t.Context(), line), limit)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if r := f.run(ctx, `while :; do :; done & read < <(sleep 100)`); !errors.Is(r.err, context.DeadlineExceeded) {
		t.Errorf("an endless loop ended with %v", r.err)
	}
}

func TestASessionCarriesStateAndNoRights(t *testing.T) {
	t.Parallel()
	f := newFixture(t, policy.Spec{Rules: []policy.Rule{allow("echo"), allow("ls")}})
	f.session = &State{}
	f.session = f.run(t.Context(), `cd notes; a=(x y); eval 'greet() { echo hi $1; }; bad() { touch marker; }'; exit 3`).State
	r := f.run(t.Context(), `echo $? ${a[1]}; greet you; ls a*; export LD_PRELOAD=x`)
	if r.stdout != "3 y\nhi you\na.md\n" {
		t.Errorf("got %q, %v", r.stdout, r.err)
	}
	wantRefusal(t, "a function", f.run(t.Context(), "bad"), "touch")
	f.session = r.State
	wantRefusal(t, "a variable", f.run(t.Context(), "ls"), "LD_PRELOAD")
}

func BenchmarkLoop(b *testing.B) {
	testkit.Need(b, "bash")
	f := newFixture(b, allowAll())
	line := `i=0; while [ $i -lt 10000 ]; do echo $i; i=$((i+1)); done >/dev/null`
	var theirs time.Duration
	for b.Loop() {
		check(f.run(b.Context(), line).err)
		b.StopTimer()
		began := time.Now()
		check(exec.CommandContext(b.Context(), "bash", "-c", line).Run())
		theirs += time.Since(began)
		b.StartTimer()
	}
	b.ReportMetric(float64(b.Elapsed())/float64(theirs), "x-bash")
}
