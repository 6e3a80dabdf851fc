package policy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gopkg.in/yaml.v3"
	"pgregory.net/rapid"

	"wardgate/policy"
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

func parse(t testing.TB, line string) *policy.Plan {
	t.Helper()
	plan, err := policy.Parse(line)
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

func TestOnlyTheAllowedProgramsStart(t *testing.T) {
	expect(t, readers, inWorkspace, `
		allow ls⏎cat a
		deny  ls⏎touch marker
		allow echo 'a; touch marker'
		deny  ls; touch marker
		deny  if ls; then echo; else touch marker; fi
		deny  for f in; do touch marker; done
		allow ls 2>&1 >/dev/null
		deny  echo hi > marker
		deny  cat < a
		deny  > marker
		deny  { ls; } > marker
		allow cat <<EOF⏎touch marker⏎EOF
		allow find . -name -exec -exec cat {} +
		deny  find . -maxdepth 0 -exec touch marker \;
		deny  find . -exec cat {} \; -execdir touch marker \;
		deny  find . -exec cat {} + -ok touch marker \;
		deny  find . -fprintf f -exec -exec touch marker \;
		deny  find . -exec {} \;
		deny  find . -exec env {} \;
		deny  find . -exec timeout {} +
		allow TZ=UTC LC_ALL=C ls
		deny  PATH=./bin:/usr/bin:/bin ls
		deny  PATH=./bin; ls
		deny  export LD_PRELOAD=./x.so; ls
		deny  env LD_PRELOAD=./x.so ls
		deny  X=1; if ls; then export X; fi; ls
		allow X=1; ls $X
		allow export X=1 | cat; ls
		deny  ./bin/ls
		deny  /usr/bin/../../srv/ws/bin/ls
		allow echo a | xargs
		allow echo a | xargs -n1 -I{} cat {}
		deny  echo marker | xargs touch
		deny  echo touch marker | xargs env
		deny  echo 5 touch marker | xargs timeout
		deny  echo touch marker | xargs timeout 5
		deny  echo touch | xargs -I% % marker
		deny  echo -exec touch marker ';' | xargs find .
		allow timeout -s KILL 5 env -u X ls
		deny  timeout 5 env timeout 5 touch marker
		deny  env -S 'touch marker'
		deny  env --split 'touch marker'
		deny  env $C marker
		deny  C=touch; env $C marker
		deny  env tou* marker
		allow cd src && pwd && exit 0
		deny  cd /etc && cat passwd
		deny  cd src/../.. && ls
		deny  env -C .. ls`)
}

func TestDenyRulesCatchEverySpelling(t *testing.T) {
	expect(t, noTouch, inWorkspace, `
		allow echo touch; which touch; command -v touch; ./build.sh
		deny  'tou'"ch" marker
		deny  t\ouch marker
		deny  {touch,marker}
		deny  /usr/bin/touch marker
		deny  ../../usr/bin/./touch marker
		deny  CI=1 touch marker
		deny  cd src && touch ../marker
		deny  mkdir marker; touch x
		allow env nice -5 nohup stdbuf -oL setsid time ls
		deny  env nice -5 nohup stdbuf -oL setsid time touch marker
		deny  /usr/bin/env -i - A=1 touch marker
		deny  time touch marker
		deny  command -p touch marker
		deny  sudo -u root touch marker
		deny  busybox touch marker
		deny  coreutils --coreutils-prog=touch marker
		deny  flock lock touch marker
		deny  flock lock -c 'touch marker'
		deny  taskset 1 ionice -c3 chrt -o 0 touch marker
		deny  /lib64/ld-linux-x86-64.so.2 /usr/bin/touch marker
		allow rg -e --pre x; rg --pre-glob '*.z' --pre cat x
		deny  rg --pre touch x marker
		deny  rg --new-flag -e --pre=touch x marker
		deny  sort --compress-prog=touch a
		deny  split --filter='touch marker' a
		allow tar -czf Index.tgz src
		deny  tar -xI touch -f a
		deny  tar cIf touch a
		deny  fd -x touch
		allow go test -v -vet=off -run X ./...
		deny  go test -exec touch ./...
		allow sed -i 's/e/w/;/e/d' a
		deny  sed '1e touch marker' a
		deny  sed -n -e p -e 's/.*/touch marker/e' a
		deny  echo 'e touch marker' | sed -f - a
		allow awk '/a|b/ || filesystem {print "system|"}' a
		deny  awk 'BEGIN{system("touch marker")}'
		deny  awk 'BEGIN{print | "touch marker"}'
		deny  sh -c 'touch marker'
		deny  /bin/bash build.sh
		deny  echo ls | dash
		deny  xargs busybox sh
		deny  watch ls

		allow git log tag; git --no-pager log tag; git -C tag status; git commit -m tag
		deny  git tag marker
		deny  git -C . tag marker
		deny  git -c user.name=x --no-pager --git-dir .git tag marker
		deny  G=tag; git $G marker
		deny  for g in status tag; do git $g marker; done
		deny  echo tag marker | xargs git
		deny  /usr/lib/git-core/git-tag marker
		deny  git -c alias.t=tag t marker
		deny  git config alias.t '!touch marker'
		deny  git t marker
		allow git -c core.editor=true rebase --continue; git config user.name me
		deny  git -c core.fsmonitor='touch marker' status
		deny  git rebase -x 'touch marker' HEAD~
		deny  git bisect run touch marker
		deny  git submodule foreach 'touch marker'
		deny  git grep -Otouch x
		deny  git fetch --upload-pack='touch marker' .
		allow GIT_PAGER=cat git log
		deny  GIT_PAGER='touch marker' git log`)
}

func TestNoStackOfWrappersHidesAProgram(t *testing.T) {
	wrappers := []string{"env %s", "env -u X CI=1 %s", "timeout -k1 5 %s", "nice -n 5 %s", "nohup %s", "/usr/bin/time -p %s", "command %s",
		"stdbuf -o L %s", "sudo -n %s", "busybox %s", "setsid -w %s", "flock -n lock %s"}
	outermost := []string{"%s", "xargs -0 -n 1 %s", `find . -exec %s \;`, "for f in *; do %s; done", "ls | { %s; }", "git bisect run %s"}
	p := compile(t, noTouch)
	rapid.Check(t, func(rt *rapid.T) {
		line := "%s a"
		for _, wrapper := range rapid.SliceOfN(rapid.SampledFrom(wrappers), 0, 6).Draw(rt, "wrappers") {
			line = fmt.Sprintf(wrapper, line)
		}
		line = fmt.Sprintf(rapid.SampledFrom(outermost).Draw(rt, "outermost"), line)
		for program, want := range map[string]policy.Verdict{"wc": policy.Allow, "touch": policy.Deny, "./sh": policy.Deny} {
			d := p.Decide(parse(t, fmt.Sprintf(line, program)), inWorkspace)
			if d.Verdict != want || !slices.Contains(d.Segments[len(d.Segments)-1].Programs, program) {
				rt.Fatalf("%s with %s: %+v", line, program, d)
			}
		}
	})
}

func TestOnlyReadOnlyUsesRunUnasked(t *testing.T) {
	expect(t, unattended, inWorkspace, `
		allow cat *.md; for f in a b; do wc -l $f; done; for f in src/*; do head -3 "$f"; done
		allow grep -rn --include=*.go TODO . | sort -k2 -t: | uniq -c | head -20
		allow /usr/bin/grep x a
		ask   ./grep x a
		ask   cat --frobnicate a
		ask   sort -o marker a
		ask   sort -ro marker a
		ask   sort a --out=marker
		allow sort -t -o a; sort -- -o
		allow uniq a
		ask   uniq a marker
		ask   xxd a marker
		allow date -d @0 +%s
		ask   date 010100002030
		ask   date -s now
		allow sed -n '1,5p;/a/,/b/{s|x|y|g;p}' a
		ask   sed -n 'w marker' a
		ask   sed 's/a/b/w marker' a
		ask   sed -ni p a
		ask   sed p a --in-place=.bak
		ask   sed "$SCRIPT" a
		allow awk -F: '$2 > 1 {print $1, ($2 > 3)} END {print NR/2}' a
		ask   awk '{print > "marker"}' a
		ask   awk '{printf("%s", $1) >> "marker"}' a
		ask   awk -f script a
		allow find . -name '*.go' -exec sed -n 1p {} + | xargs grep -l x
		ask   find . -name a -delete
		ask   find . -fprint marker
		ask   ls | xargs sort
		allow ls | xargs sort --
		ask   ls | xargs uniq --
		allow git -C src --no-pager log --oneline -5; git diff --stat HEAD~; git branch -a; git tag -l 'v*'; git stash list
		allow git config --get user.name; git config user.name; git remote -v; git reflog -3
		ask   git -c color.ui=never status
		ask   git log --output=marker
		ask   git diff --ext-diff
		ask   git branch marker
		ask   git branch -v marker
		ask   git branch --list -D main
		ask   git tag marker
		ask   git stash
		ask   git stash -m list
		ask   git config user.name x
		ask   git config edit
		ask   git remote add x y
		ask   git reflog expire --all
		ask   git symbolic-ref HEAD refs/heads/marker
		ask   git hash-object -w a
		deny  git -C /etc status
		allow go version; go env GOPATH; gofmt -l .; python3 --version
		ask   go env -w A=b
		ask   gofmt -w .
		ask   echo 'print(1)' | python3
		allow wc -l < a
		ask   ls > marker
		ask   ls | tee marker
		ask   FOO=1 ls
		deny  bash -c ls`)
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
	for line, want := range map[string]int{"ls": 0, "curl a | env curl b": 2, "for i in 1 2 3; do curl $i; done": 3} {
		d := p.Decide(parse(t, line), inWorkspace)
		if !slices.Equal(d.Limits, slices.Repeat([]policy.RateLimit{{Key: "rule 1", Max: 2, Window: time.Minute}}, want)) {
			t.Errorf("%s: got %v, want %d counts", line, d.Limits, want)
		}
	}
	expect(t, limited, inWorkspace, `
		deny  for f in *; do curl $f; done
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
	for _, r := range compile(t, `use: [coding]`).Summary().Rules {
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
