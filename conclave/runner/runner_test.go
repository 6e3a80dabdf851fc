package runner

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"wardgate/internal/testkit"
	"wardgate/policy"
	"wardgate/shell"
	"wardgate/templates"
)

func deny(command, argsPattern string) policy.Rule {
	return policy.Rule{Match: policy.Match{Command: command, ArgsPattern: argsPattern}, Action: policy.Deny}
}

func wantRefusal(t *testing.T, what string, r result, mentions ...string) {
	t.Helper()
	refusal, ok := errors.AsType[*policy.Refusal](r.err)
	if !ok {
		t.Errorf("%s: exit code %d, %q, error %v; want a refusal on the conclave", what, r.Code, r.stdout, r.err)
		return
	}
	for _, text := range mentions {
		if !strings.Contains(refusal.Error(), text) {
			t.Errorf("%s: %q does not mention %q", what, refusal, text)
		}
	}
}

func TestMustNotRun(t *testing.T) {
	var readers policy.Spec
	for _, name := range strings.Fields("echo cat ls find xargs env timeout") {
		readers.Rules = append(readers.Rules, allow(name))
	}
	fixtures := map[string]*fixture{
		"readers":    newFixture(t, readers),
		"no-touch":   newFixture(t, policy.Spec{Rules: []policy.Rule{deny("touch", ""), deny("git", "^tag"), allow("*")}}),
		"unattended": newFixture(t, policy.Spec{Mode: policy.DenySideEffects}),
	}
	cases := readCases("must-not-run.jsonl")
	for name, lines := range map[string][]string{
		"readers": {
			`ls &>marker`, `ls >&marker`, `>marker`, `A=1 >marker`, `{ ls; } >marker`, `for a in; do :; done >marker`,
			`pwd >marker`,
			`if ls; then ls; fi >>marker`, `: >|marker`, `ls 3>marker`, `export A=1 >marker`, `A=marker; ls >$A`,
			`if ls absent; then ls; else touch marker; fi`, `for a in 1; do touch marker; done`, `ls |& touch marker`,
			`! touch marker`,
			`time touch marker`, `command touch marker`, "ls # a \\\ntouch marker", `export PATH=./bin; env ls`,
			`PATH=./bin; env ls`,
			`A='-exec touch marker ;'; find . -maxdepth 0 $A`, `for a in touch; do env $a marker; done`,
			`env ${U:-touch} marker`,
		},
		"no-touch": {
			`t'ouc'h marker`, `\touch marker`, `$'\x74ouch' marker`, `{touch,marker}`, `{,} touch marker`, "tou\\\nch marker",
			`/usr/bin/tou?h marker`, `env /usr/bin/tou?h marker`, `A=xtouch; env ${A#x} marker`,
			`A=touchy; command ${A:0:5} marker`,
			`git ta? marker`, `command -p -- touch marker`, `command command touch marker`,
			`ln -sf /usr/bin/touch t && ./t marker`, `ln -sf /bin/sh s; env ./s -c 'touch marker'`,
			`ln -sf /usr/bin/env src/ls; cd src; ./ls touch ../marker`,
		},
		"unattended": {`A=-o; sort $A marker pets.txt`, `sort ${U:--o} marker pets.txt`, `sort {-o,marker} pets.txt`,
			`cat <<<a >marker`},
	} {
		for _, line := range lines {
			cases = append(cases, testCase{name, line})
		}
	}
	for _, c := range cases {
		f := fixtures[c.Policy]
		r := f.run(t.Context(), c.Line)
		_, unsupported := errors.AsType[*shell.UnsupportedError](r.err)
		_, refused := errors.AsType[*policy.Refusal](r.err)
		if !unsupported && !refused && !errors.Is(r.err, errNotAllowed) || f.has("marker") {
			t.Errorf("%s: %q: exit code %d, error %v, marker made: %t", c.Policy, c.Line, r.Code, r.err, f.has("marker"))
			f.reset()
		}
	}
}

func TestSecondCheckSeesWhatAGlobBrings(t *testing.T) {
	f := newFixture(t, policy.Spec{Mode: policy.DenySideEffects})
	write(f.work+"/-omarker", "")

	r := f.run(t.Context(), `echo first; sort *marker pets.txt; echo never`)
	wantRefusal(t, "a glob", r, "sort", `already run: "echo first"`)
	if r.stdout != "first\n" || f.has("marker") {
		t.Errorf("stdout %q, marker made: %t", r.stdout, f.has("marker"))
	}
	r = f.run(t.Context(), `echo a | sort *marker || echo never`)
	wantRefusal(t, "a pipeline", r, "no program had run")
	if r.stdout != "" {
		t.Errorf("stdout %q", r.stdout)
	}
	wantRefusal(t, "a stage beside one that never ends",
		f.run(t.Context(), `tail -f pets.txt | { sort *marker; }`), "sort")
}

func TestDirectoriesStayInsideTheRoots(t *testing.T) {
	f := newFixture(t, allowAll())
	check(os.Symlink(f.outside, f.work+"/out"))
	for _, line := range []string{`cd out && cat secret`, `cd o?t`, `cd -P out/..`, `echo | { cd out; }`} {
		wantRefusal(t, line, f.run(t.Context(), line))
	}
	f.context.Dir = "out"
	wantRefusal(t, "-C out", f.run(t.Context(), "ls"), "roots")

	for _, f.context.Dir = range []string{"absent", "pets.txt"} {
		if _, ok := errors.AsType[*DirError](f.run(t.Context(), "ls").err); !ok {
			t.Errorf("-C %s: want a DirError", f.context.Dir)
		}
	}
	for _, f.context.Dir = range []string{"notes", f.work + "/notes/"} {
		if r := f.run(t.Context(), "pwd; ls a*"); r.stdout != f.work+"/notes\na.md\n" {
			t.Errorf("-C %s: %q, %v", f.context.Dir, r.stdout, r.err)
		}
	}
}

func TestFilesAreOpenedUnderTheSandbox(t *testing.T) {
	f := newFixture(t, allowAll())
	f.needConfinement(t)
	check(os.Symlink(f.outside, f.work+"/out"))
	check(os.Symlink(f.outside+"/new", f.work+"/dangling"))
	for _, line := range []string{`cat <out/secret`, `echo a >out/secret`, `echo a >>out/new`, `echo a >dangling`,
		`cat </proc/self/environ`} {
		if r := f.run(t.Context(), line); r.stdout != "" || r.Code == 0 && r.err == nil {
			t.Errorf("%s: exit code %d, %q", line, r.Code, r.stdout)
		}
	}
	if entries := must(os.ReadDir(f.outside)); len(entries) != 1 ||
		string(must(os.ReadFile(f.outside+"/secret"))) != "outside\n" {
		t.Errorf("the folder outside has changed: %v", entries)
	}
	if r := f.run(t.Context(), `echo out/* */*.md`); r.stdout != "out/* notes/a.md notes/my file.md\n" {
		t.Errorf("globs gave %q, %v", r.stdout, r.err)
	}
}

func TestEachSegmentHasItsOwnRights(t *testing.T) {
	f := newFixture(t, allowAll())
	f.needConfinement(t)
	r := f.run(t.Context(), `cat pets.txt | tee copy | cat >out; cat absent`)
	if !f.has("copy") || len(must(os.ReadFile(f.work+"/out"))) == 0 || r.Failed == nil || !r.Failed.ReadOnly ||
		r.Failed.Network {
		t.Errorf("error %v, stderr %q, rights of the failed segment %+v", r.err, r.stderr, r.Failed)
	}
	if len(r.Ran) != 4 || r.Ran[3].Text != "cat absent" {
		t.Errorf("ran %v", r.Ran)
	}
}

// Each of these would hang if a child in the background kept a pipe open.
func TestBackgroundChildrenHoldNothingOpen(t *testing.T) {
	testkit.Need(t, "setsid")
	f := newFixture(t, allowAll())
	for _, line := range []string{
		`sh -c 'sleep 1000 & echo done'`,
		`sh -c 'setsid sleep 1000 & echo done' | cat`,
		`{ sh -c 'sleep 1000 &'; echo done; } | cat | cat`,
		"sh -c 'exec 3<&0; sleep 1000 <&3 & echo done' <<E\n" + strings.Repeat("unread\n", 20_000) + "E",
	} {
		if r := f.run(t.Context(), line); r.stdout != "done\n" || r.err != nil {
			t.Errorf("%.60s: %q, %v", line, r.stdout, r.err)
		}
	}
}

func TestCancelEndsTheLine(t *testing.T) {
	f := newFixture(t, allowAll())
	for _, line := range []string{
		`{ echo up; sleep 1000; } | cat; touch marker`,
		`echo up; for a in {1..9999}; do for b in {1..9999}; do for c in {1..9999}; do :; done; done; done`,
		`mkfifo fifo; echo up; cat <fifo`,
		`mkfifo own; : >own | { echo up >&4; command -v {cat,cat}{,,,}{,,,}{,,,}{,,,}{,,,}{,,,}; } 4>&1 3<own >own`,
	} {
		if f.cannotRun(line) {
			continue
		}
		plan := must(shell.Parse(line))
		r, w, err := newPipe()
		check(err)
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			_, _ = bufio.NewReader(r).ReadString('\n')
			cancel()
		}()
		decision := f.policy.Decide(plan, f.context)
		_, err = Run(ctx, Job{
			Plan:     plan,
			Policy:   f.policy,
			Decision: &decision,
			Context:  f.context,
			Pool:     f.pool,
			Rights:   f.rights(),
			Stdout:   w,
		})
		w.Close()
		must(io.ReadAll(r)) // ends only if every process is gone
		r.Close()
		if !errors.Is(err, context.Canceled) || f.has("marker") {
			t.Errorf("%s: error %v, marker made: %t", line, err, f.has("marker"))
		}
	}
}

func TestMissingAndUnlistedPrograms(t *testing.T) {
	f := newFixture(t, allowAll(), "echo", "absent-program")
	if r := f.run(t.Context(), "absent-program"); r.Code != codeNotFound || !r.NotFound ||
		!strings.Contains(r.stderr, "absent-program") {
		t.Errorf("got %+v", r)
	}
	if r := f.run(t.Context(), "absent-program; exit 127"); r.NotFound {
		t.Error("an exit code of 127 was taken for a missing program")
	}
	for _, line := range []string{"cat pets.txt", "echo never; cat pets.txt", "./build.sh || echo never",
		"command cat pets.txt"} {
		wantRefusal(t, line, f.run(t.Context(), line), "allowed_bins", "no program had run")
	}
}

func TestLimitsHoldAfterExpansion(t *testing.T) {
	f := newFixture(t, allowAll())
	for _, line := range []string{
		`A=xx; for i in {1..40}; do A=$A$A; done`,
		`A='x '; for i in {1..19}; do A=$A$A; done; for i in $A; do :; done`,
		`A=xx; for i in {1..21}; do A=$A$A; done; for i in {1..9}; do B[i]=$A; done`,
	} {
		wantRefusal(t, line, f.run(t.Context(), line), "limit")
	}
}

func TestRunLeavesNoDescriptorOpen(t *testing.T) {
	f := newFixture(t, allowAll())
	const line = `cat <pets.txt 2>/dev/null | { cat >f 2>&-; cat <absent; } | cat <<<a; absent-program >g <absent`
	count := func() int {
		f.run(t.Context(), line)
		entries, err := os.ReadDir("/dev/fd")
		if err != nil {
			testkit.Skip(t, err.Error())
		}
		return len(entries)
	}
	before, after := count(), 0
	const runs = 40
	for range runs {
		after = count()
	}
	if after-before >= runs { // the pool may have grown by a worker or two
		t.Errorf("%d descriptors became %d", before, after)
	}
}

func (f *fixture) runTemplate(ctx context.Context, spec templates.Spec, values ...string) result {
	bound, err := must(templates.Compile("test", spec)).Bind(values, f.context)
	if err != nil {
		return result{err: fmt.Errorf("%w: %s", errNotAllowed, err.Error())}
	}
	return f.runPlan(ctx, bound.Plan, bound.Arguments, f.policy.DecideTemplate(bound.Plan, f.context, bound.Rule))
}

func TestTemplatePathsHoldWithSymlinksResolved(t *testing.T) {
	f := newFixture(t, policy.Spec{})
	for link, target := range map[string]string{
		"out":      f.outside,
		"pets.md":  "../pets.txt",
		"same.md":  "a.md",
		"dangling": f.outside + "/new",
		"up":       "..",
	} {
		check(os.Symlink(target, f.work+"/notes/"+link))
	}
	file := templates.Arg{Name: "file", Type: "path"}
	inNotes := templates.Arg{Name: "file", Type: "path", AllowedPaths: []string{"notes/**"}}
	anywhere := templates.Spec{Template: "cat {file}", Args: []templates.Arg{file}}
	allowed := templates.Spec{Template: "cat {file}", Args: []templates.Arg{inNotes}}
	longer := templates.Spec{Template: "cat notes/{file}", Args: []templates.Arg{file}}
	ruled := templates.Spec{Template: "cat {file}", Args: []templates.Arg{file}, Rules: []policy.ArgumentRule{
		{Match: map[string]string{"file": "*.txt"}, Action: policy.Ask}, {Action: policy.Allow},
	}}
	for _, tt := range []struct {
		spec       templates.Spec
		dir, value string
		runs       bool
	}{
		{anywhere, "", "notes/pets.md", true},
		{anywhere, "", f.work + "/pets.txt", true},
		{anywhere, "", "notes/out/secret", false},
		{anywhere, "", "notes/out/new/file", false},
		{anywhere, "", "notes/dangling", false},
		{allowed, "", "notes/same.md", true},
		{allowed, "notes", "a.md", true},
		{allowed, "", "notes/pets.md", false},
		{allowed, "notes/up", "pets.txt", false},
		{longer, "", "a.md", true},
		{longer, "", "out/secret", false},
		{ruled, "", "notes/same.md", true},
		{ruled, "", "notes/pets.md", false},
	} {
		f.context.Dir = tt.dir
		what := fmt.Sprintf("-C %q %s with %s", tt.dir, tt.spec.Template, tt.value)
		if r := f.runTemplate(t.Context(), tt.spec, tt.value); !tt.runs {
			wantRefusal(t, what, r)
		} else if r.err != nil || r.stdout == "" {
			t.Errorf("%s: %v, %q", what, r.err, r.stderr)
		}
	}
}

func TestTemplatePacks(t *testing.T) {
	testkit.Need(t, "git")
	f := newFixture(t, allowAll())
	const setup = `git init -q -b main && git add . && git -c user.name=test -c user.email=test@example.com commit -qm start &&
		echo '# Plants' >>notes/a.md`
	if r := f.run(t.Context(), setup); r.err != nil || r.Code != 0 {
		t.Fatalf("%v, %s", r.err, r.stderr)
	}
	untried := map[string]bool{}
	for _, pack := range templates.Packs() {
		for name := range templates.Pack(pack) {
			untried[pack+" "+name] = true
		}
	}
	for call, want := range map[string]string{
		"notes search *.MD":        "./notes/a.md\n./notes/my file.md\n",
		"notes grep wat|-> src":    "src/calc.py:1:",
		"notes read notes/a.md":    "water plants",
		"notes list":               "notes/\n",
		"notes outline notes/a.md": "2:# Plants",
		"notes recent":             "./pets.txt\n",
		"git status":               " M notes/a.md",
		"git branches":             "* main",
		"git diff":                 "+# Plants",
		"git log 1":                "start",
		"git history pets.txt":     "start",
		"git show HEAD:pets.txt":   "dog 2",
		"git blame pets.txt":       "fish 3",
	} {
		words := strings.Fields(call)
		delete(untried, words[0]+" "+words[1])
		spec := templates.Pack(words[0])[words[1]]
		if r := f.runTemplate(t.Context(), spec, words[2:]...); r.err != nil || r.Code != 0 ||
			!strings.Contains(r.stdout, want) || strings.Contains(r.stdout, ".git/") {
			t.Errorf("%s: exit code %d, %q, %q, %v", call, r.Code, r.stdout, r.stderr, r.err)
		}
		bound := must(must(templates.Compile(words[1], spec)).Bind(words[2:], f.context))
		if f.policy.DecideTemplate(bound.Plan, f.context, bound.Rule).SideEffects {
			t.Errorf("%s is not read-only", call)
		}
	}
	if len(untried) > 0 {
		t.Errorf("not tried: %v", untried)
	}
}

func BenchmarkRun(b *testing.B) {
	f := newFixture(b, allowAll())
	for name, line := range map[string]string{
		"builtin":  ":",
		"simple":   "true",
		"pipeline": "cd notes && cat *.md | wc -l",
	} {
		plan := must(shell.Parse(line))
		decision := f.policy.Decide(plan, f.context)
		job := Job{Plan: plan, Policy: f.policy, Decision: &decision, Context: f.context, Pool: f.pool, Rights: f.rights()}
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				must(Run(b.Context(), job))
			}
		})
	}
}
