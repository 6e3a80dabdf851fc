package policy_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"wardgate/policy"
)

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
		allow export X=1; echo $X
		deny  export X=1; env echo
		allow X=1 echo
		allow export LD_PRELOAD=./x.so; echo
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
		deny  C=touch; env $C marker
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
		allow ssh-agent -t 5 ls; xvfb-run -a ls; logsave log ls; zip -rT a.zip TT; man ls; sdiff a b
		deny  ssh-agent touch marker
		deny  xvfb-run -a dbus-run-session -- choom -n 1 touch marker
		deny  logsave -a log touch marker
		deny  start-stop-daemon -S -x /usr/bin/touch -- marker
		deny  capsh -- -c 'touch marker'
		deny  zip a.zip a -T -TT 'touch marker'
		deny  sdiff --diff-program=touch a marker
		deny  man -P 'touch marker' ls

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
		deny  git config protocol.allow always
		deny  git -c protocol.ext.allow=always ls-remote 'ext::touch marker'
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
		allow ls | tee -a /dev/stderr /dev/null
		ask   ls | tee /dev/null marker
		ask   FOO=1 ls
		deny  bash -c ls`)
}
