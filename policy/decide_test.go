package policy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gopkg.in/yaml.v3"

	"wardgate/policy"
	"wardgate/shell"
)

const (
	readers = `rules: [{match: {command: echo}, action: allow}, {match: {command: cat}, action: allow}, {match: {command: ls}, action: allow},
  {match: {command: find}, action: allow}, {match: {command: xargs}, action: allow}, {match: {command: env}, action: allow},
  {match: {command: timeout}, action: allow}]`
	noTouch = `rules: [{match: {command: touch}, action: deny}, {match: {command: git, args_pattern: ^tag}, action: deny},
  {match: {command: "*"}, action: allow}]`
	unattended = `mode: deny-side-effects`
	anything   = `{allow_redirects: true, rules: [{match: {command: "*"}, action: allow}]}`
)

var inWorkspace = policy.Context{Workspace: "/srv/ws", Conclave: "code"}

func specOf(t testing.TB, text string) policy.Spec {
	t.Helper()
	var conclave struct {
		policy.Spec `yaml:",inline"`
		Mode        policy.Mode
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&conclave); err != nil {
		t.Fatal(err)
	}
	conclave.Spec.Mode = conclave.Mode
	return conclave.Spec
}

func compile(t testing.TB, text string) *policy.Policy {
	t.Helper()
	p, err := policy.Compile(specOf(t, text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func parse(t testing.TB, line string) *shell.Plan {
	t.Helper()
	plan, err := shell.Parse(line)
	if err != nil {
		t.Fatalf("%.200s: %v", line, err)
	}
	return plan
}

// expect checks a table whose rows are a verdict and a line, in which ⏎ is a newline. Every
// refusal must name a segment, a reason and a way out.
func expect(t *testing.T, spec string, ctx policy.Context, table string) {
	t.Helper()
	p := compile(t, spec)
	for row := range strings.Lines(strings.TrimSpace(table)) {
		want, line, _ := strings.Cut(strings.TrimSpace(row), " ")
		if want == "" {
			continue
		}
		line = strings.ReplaceAll(strings.TrimSpace(line), "⏎", "\n")
		d := p.Decide(parse(t, line), ctx)
		if d.Verdict.String() != want {
			t.Errorf("%s: got %s, want %s (%s)", line, d.Verdict, want, d.Reason)
		}
		if d.Verdict == policy.Deny && (!strings.HasPrefix(d.Reason, "`") || strings.HasSuffix(d.Reason, ": ") || d.Hint == "") {
			t.Errorf("%s: poor refusal %q, hint %q", line, d.Reason, d.Hint)
		}
	}
}

func TestModes(t *testing.T) {
	const rules = `rules: [{match: {command: rm}, action: deny}, {match: {command: mv}, action: ask}, {match: {command: cp}, action: allow}]`
	lines := []string{"ls", "touch a", "cp a b < c", "cp a b > c", "X=1 cp a b", "mv a b", "rm a", "sh"}
	for mode, want := range map[string]string{
		`""`:                "deny deny deny deny deny ask deny deny",
		"deny-side-effects": "allow ask allow ask ask ask deny deny",
		"custom":            "ask ask allow ask ask ask deny deny",
		"auto-all":          "allow allow allow allow allow ask deny deny",
	} {
		p := compile(t, "mode: "+mode+"\n"+rules)
		var got []string
		for _, line := range lines {
			d := p.Decide(parse(t, line), inWorkspace)
			if got = append(got, d.Verdict.String()); d.AutoApprove != (mode == "auto-all") {
				t.Errorf("mode %s: AutoApprove is %v", mode, d.AutoApprove)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("mode %s: got %v, want %s", mode, got, want)
		}
	}
}

func TestMatchFields(t *testing.T) {
	expect(t, `
allow_env: [GOFLAGS, "MY_*", "LD*", "P*"]
rules:
  - {match: {command: git, args: [push, --force]}, action: deny}
  - {match: {command: rm, args: [-rf]}, action: deny}
  - {match: {command: kubectl, args: [delete]}, action: deny}
  - {match: {command: npm, args_pattern: ^publish}, action: deny}
  - {match: {command: cat, args: ["*.env"]}, action: deny}
  - {match: {command: /usr/bin/curl}, action: deny}
  - {match: {cwd_pattern: /srv/ws/secret/*}, action: deny}
  - {match: {command: git, args: [push]}, action: ask}
  - {match: {command: git, args: [status]}, action: allow}
  - {match: {command: git, args_pattern: ^log, cwd_pattern: /srv/ws/src/}, action: allow}
  - {match: {command: wc, args_pattern: '^-l notes/\w+\.md$'}, action: allow}
  - {match: {command: head, args: ["src/*"]}, action: allow}
  - {match: {command: sed, read_only: true}, action: allow}
  - {match: {command: "python*"}, action: allow}
  - {match: {command: "ba*"}, action: allow}
  - {match: {command: zsh}, action: allow}
  - {match: {command: ./build.sh}, action: allow}
  - {match: {command: /usr/bin/rg}, action: allow}
  - {match: {command: rm}, action: allow}
  - {match: {command: cat}, action: allow}
  - {match: {command: npm}, action: allow}
  - {match: {command: kubectl}, action: allow}
  - {match: {command: xargs}, action: allow}
  - {match: {command: "cu*"}, action: allow}
`, inWorkspace, `
		ask   git push origin main
		ask   /usr/bin/git -c a=b push
		deny  git push origin --force
		deny  git -C src push --forc
		deny  xargs git push
		allow rm -r a
		deny  rm -fr a
		deny  rm a -r -v -f
		allow kubectl -n x get pod delete
		deny  kubectl -n x --quiet delete pod
		allow npm run publish
		deny  npm --silent --prefix a publish
		deny  xargs npm run
		allow cat *.md
		deny  cat ./conf/a.env
		deny  cat *.env
		allow cut
		deny  curl x
		allow git -C src --no-pager status
		deny  git -c core.x=y status
		deny  git --git-dir=x status
		deny  ./git status
		deny  git -C secret status
		deny  cd secret/a && cat b
		allow cd src && git log
		allow git -C src log
		allow cd src || exit 1; git log
		deny  git log
		deny  cd src | cat; git log
		deny  cd src; cd ..; git log
		allow wc -l notes/*.md; for f in notes/*.md; do wc -l "$f"; done
		deny  wc -l *.go
		deny  xargs wc -l notes/a.md
		allow head src/a/b
		deny  head src/../b
		deny  head src-old/b
		allow sed p a
		deny  sed -i p a
		allow python3 a.py
		deny  python/evil
		allow base64; zsh -c ls; ./build.sh; rg x; /usr/bin/rg x
		deny  bash -c ls
		deny  ./zsh
		deny  src/build.sh
		allow GOFLAGS=-v MY_A=1 PYTHONPATH=. LDFLAGS=x python3
		deny  GOFLAGS2=-v python3
		deny  PATH=. python3
		deny  LD_PRELOAD=x python3`)
}

func TestAGuessNeverSoftensAVerdict(t *testing.T) {
	const rules = `rules: [{match: {command: git, args: [push]}, action: ask}, {match: {command: git, args: [flow]}, action: ask},
  {match: {command: xargs}, action: allow}`
	expect(t, rules+"]", inWorkspace, "ask xargs git push -- \n ask git flow \n deny xargs git \n deny git p")
	expect(t, rules+", {action: deny}]", inWorkspace, "ask xargs git push -- \n ask git flow \n deny xargs git \n deny git p")
	expect(t, rules+", {action: allow}]", inWorkspace, "ask xargs git \n ask git p \n ask xargs rg x \n allow xargs rg x -- \n allow xargs git add")
}

func TestBuiltinsNeedNoRuleButObeyOne(t *testing.T) {
	expect(t, `rules: [{match: {command: cd, args: [private]}, action: deny}, {action: deny}]`, inWorkspace, `
		allow cd src; set -e; X=1; exit
		deny  cd private
		deny  pwd`)
}

func TestTheStartDirectoryStaysInsideTheRoots(t *testing.T) {
	for dir, want := range map[string]string{"src": "allow", "/srv/ws/a": "allow", "/data/a": "allow", "..": "deny", "/srv/ws2": "deny"} {
		expect(t, unattended, policy.Context{Workspace: "/srv/ws", Roots: []string{"/data"}, Dir: dir}, want+" ls")
	}
	expect(t, unattended, inWorkspace, `
		allow for d in a b; do cd $d; ls; cd ..; done
		allow cd a || cd b; cd ..
		allow if ls; then cd a; fi; cd ..
		deny  for d in a b; do cd $d; cd ..; done; cd ..`)
}

func TestTiers(t *testing.T) {
	for tier, want := range map[policy.Tier]string{
		"": "allow", policy.Dangerous: "allow", policy.Permissive: "allow", policy.Balanced: "allow",
		policy.Strict: "deny", policy.Paranoid: "deny", "misspelt": "deny",
	} {
		ctx := policy.Context{Tier: tier}
		expect(t, anything, ctx, want+" ls")
		d := compile(t, "{}").DecideTemplate(parse(t, "ls"), ctx, policy.Rule{Action: policy.Allow})
		if d.Verdict.String() != want || d.AutoApprove != (tier == policy.Dangerous || tier == policy.Permissive) {
			t.Errorf("tier %q: a template gets %s, AutoApprove %v", tier, d.Verdict, d.AutoApprove)
		}
	}
	expect(t, "{mode: auto-all, tools: {deny: [shell_execute]}}", inWorkspace, "deny ls")
	expect(t, "{mode: deny-side-effects, tools: {ask: [shell_execute]}}", inWorkspace, "ask ls")
}

func TestRightsAndRisk(t *testing.T) {
	p := compile(t, `
mode: deny-side-effects
rules:
  - {match: {command: git, args: [push]}, action: ask, network: true}
  - {match: {command: curl}, action: allow, network: true}`)
	read, write := policy.Rights{HardenGit: true}, policy.Rights{Write: true}
	online := policy.Rights{Write: true, Network: true, HardenGit: true}
	for line, want := range map[string]struct {
		rights policy.Rights
		risk   float64
	}{
		"git status":                           {read, 0.1},
		"timeout 5 ls":                         {read, 0.1},
		"ls > out":                             {read, 0.4},
		"LD_PRELOAD=x ls":                      {read, 0.6},
		"touch a":                              {write, 0.4},
		"make":                                 {write, 0.6},
		"rm a":                                 {write, 0.8},
		"git push":                             {online, 0.55},
		"git push --force":                     {online, 0.95},
		"timeout 5 git -C src push":            {online, 0.55},
		"./git push":                           {write, 0.6},
		"env -i git push":                      {write, 0.4},
		"rm -rf /":                             {write, 1},
		`find . -exec curl x \; -exec make \;`: {write, 0.6},
	} {
		d := p.Decide(parse(t, line), inWorkspace)
		if got := d.Segments[0].Rights; got != want.rights || d.Risk != want.risk || d.Network != got.Network || d.SideEffects != (want.risk > 0.1) {
			t.Errorf("%s: got %#v, risk %v, side effects %v; want %+v", line, got, d.Risk, d.SideEffects, want)
		}
	}
	p = compile(t, `{network: true, mode: auto-all, rules: [{match: {command: make}, action: allow, network: false}]}`)
	if d := p.Decide(parse(t, "make; pip"), inWorkspace); d.Segments[0].Rights.Network || d.Segments[1].Rights != (policy.Rights{Write: true, Network: true}) {
		t.Errorf("a rule must narrow the conclave's network, and only for itself: %+v", d.Segments)
	}
}

func TestADecisionNamesItsSegmentAndRule(t *testing.T) {
	spec := specOf(t, `{mode: deny-side-effects, rules: [{match: {command: rm}, message: use trash}]}`)
	spec.Rules[0].Source = "config.yaml:7"
	p, err := policy.Compile(spec)
	if err != nil {
		t.Fatal(err)
	}
	d := p.Decide(parse(t, "ls | xargs rm; touch a"), inWorkspace)
	if want := "`xargs rm`: `xargs` starts `rm`: denied by rule 1 (config.yaml:7): use trash"; d.Reason != want || d.Err() == nil {
		t.Errorf("got %q, want %q", d.Reason, want)
	}
	var got []string
	for _, s := range d.Segments {
		got = append(got, fmt.Sprint(s.Text, " ", s.Verdict, s.Programs, s.Rule))
	}
	if want := []string{"ls allow [ls]", "xargs rm deny [xargs rm]rule 1 (config.yaml:7)", "touch a ask [touch]"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

const limited = `
timeout: 1m
rules:
  - {match: {command: curl}, action: allow, rate_limit: {max: 2}}
  - {match: {command: make}, action: allow, timeout: 1h}
  - {match: {command: sleep}, action: allow, timeout: 1s}
  - {action: allow}`

func TestEveryRunCountsTowardsARateLimit(t *testing.T) {
	p := compile(t, limited)
	key := p.Decide(parse(t, "curl"), inWorkspace).Limits[0].Key
	limit := policy.RateLimit{Key: key, Rule: "rule 1", Max: 2, Window: time.Minute}
	for line, want := range map[string]int{"ls": 0, "curl a | env curl b": 2, "for i in 1 2 3; do curl $i; done": 3} {
		d := p.Decide(parse(t, line), inWorkspace)
		if !slices.Equal(d.Limits, slices.Repeat([]policy.RateLimit{limit}, want)) {
			t.Errorf("%s: got %v, want %d counts", line, d.Limits, want)
		}
	}
	expect(t, limited, inWorkspace, `
		allow for f in *; do curl $f; done
		deny  xargs -n1 curl
		allow for f in *; do cat $f; done; curl a`)
}

func TestTimeouts(t *testing.T) {
	for line, want := range map[string]time.Duration{"ls": time.Minute, "make | tail": time.Hour, "make; sleep 9": time.Second} {
		if got := compile(t, limited).Decide(parse(t, line), inWorkspace).Timeout; got != want {
			t.Errorf("%s: got %v, want %v", line, got, want)
		}
	}
	if got := compile(t, anything).Decide(parse(t, "ls"), inWorkspace).Timeout; got != 5*time.Minute {
		t.Errorf("the default is %v", got)
	}
}

func TestPacks(t *testing.T) {
	expect(t, `use: [read-only]`, inWorkspace, "allow git log | head \n deny git add .")
	expect(t, `use: [git]`, inWorkspace, `
		allow git status; git add -A; git commit -m x; git checkout -b x; git stash
		ask   git push
		ask   git reset --hard
		ask   git stash -q drop
		ask   git checkout -b x -f
		deny  ls`)
	expect(t, `{use: [git, coding], rules: [{match: {command: make}, action: deny}]}`, inWorkspace, `
		allow mkdir a && sed -i s/a/b/ c && timeout 60 go test ./... | tail; rm -f a; git commit -am x
		ask   rm -fr a
		deny  make
		deny  curl x`)
	for _, r := range compile(t, `use: [coding]`).Summary(policy.Balanced, policy.Ask).Rules {
		if strings.Contains(r, "network") {
			t.Errorf("a pack gives the network: %s", r)
		}
	}
}

func TestDecideProgram(t *testing.T) {
	p := compile(t, `rules: [{match: {command: gh, args: [pr, view]}, action: allow}, {match: {command: aws, args_pattern: s3}, action: ask}]`)
	for name, want := range map[string]policy.Verdict{"gh": policy.Allow, "aws": policy.Ask, "jq": policy.Deny} {
		if got := p.DecideProgram(name, inWorkspace); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func manyRules(n int) policy.Spec {
	spec := policy.Spec{Mode: policy.DenySideEffects}
	for i := range n {
		m := policy.Match{Command: fmt.Sprint("tool", i)}
		switch i % 10 {
		case 0:
			m = policy.Match{Command: "git", Args: []string{fmt.Sprint("sub", i)}}
		case 1:
			m = policy.Match{Command: "grep", ArgsPattern: fmt.Sprintf("^--secret%d", i)}
		}
		spec.Rules = append(spec.Rules, policy.Rule{Match: m, Action: policy.Verdict(i % 3)})
	}
	return spec
}

func benchmarkLine(b *testing.B, rules int, line string) {
	p, err := policy.Compile(manyRules(rules))
	if err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	for b.Loop() {
		if d := p.Decide(parse(b, line), inWorkspace); d.Verdict != policy.Allow {
			b.Fatal(d.Reason)
		}
	}
}

func BenchmarkParseAndDecide(b *testing.B) {
	for _, rules := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint(rules, "rules"), func(b *testing.B) {
			benchmarkLine(b, rules, `cd src && grep -rn "func main" . 2>&1 | head -20`)
		})
	}
	for _, size := range []int{1 << 16, 1 << 20} {
		b.Run(fmt.Sprint(size>>10, "KiB"), func(b *testing.B) {
			benchmarkLine(b, 100, "grep"+strings.Repeat(" -e some/long/pattern/to/look/for docs/*.txt", size/45))
		})
	}
}

func BenchmarkCompileAndWarn(b *testing.B) {
	for _, rules := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(rules, "rules"), func(b *testing.B) {
			spec := manyRules(rules)
			for b.Loop() {
				if p, err := policy.Compile(spec); err != nil || p.Warnings() != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
