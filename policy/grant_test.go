package policy_test

import (
	"strings"
	"testing"

	"wardgate/policy"
)

func withGrants(grants ...policy.Grant) policy.Context {
	ctx := inWorkspace
	ctx.Grants = grants
	return ctx
}

// granted returns the grants that an approval of the line yields.
func granted(t *testing.T, line string, anyOperands bool) []policy.Grant {
	return policy.ChooseGrants(sent(t, compile(t, unattended).NarrowGrants(parse(t, line), inWorkspace)), anyOperands)
}

func TestAGrantCoversOneArgvWithItsRedirects(t *testing.T) {
	for approved, others := range map[string]string{
		"rm scratch.txt":               "allow rm 'scratch.txt' \n ask rm thesis.txt \n ask rm scratch.txt thesis.txt \n ask rm *.txt",
		"git push origin feature-x":    "ask git push origin main \n ask git push",
		"git push":                     "ask git push origin main",
		"mv a b":                       "ask mv b a \n ask mv 'a b'",
		"for f in a b; do rm $f; done": "allow rm b \n ask rm c",
		"timeout 5 rm a > log":         "ask timeout 5 rm b > log \n ask timeout 5 rm a > b",
		"make >out 2>>err":             "allow make \n allow make > ./out \n ask make > err \n ask make > other \n ask ls > out",
		"echo a >> notes":              "ask echo a > notes \n ask echo b >> notes \n ask cd src; echo a >> notes",
		"cat *.md &> all":              "ask cat *.go &> all \n ask ls > all",
		"{ ls; pwd; } > out":           "ask { echo other; } > out \n ask > out",
		"pwd > out":                    "ask pwd > other",
		`make > "$TMPDIR/log"`:         `ask make > $TMPDIR/../log` + "\n ask make > $HOME/log \n ask TMPDIR=$X; make > $TMPDIR/log",
	} {
		expect(t, unattended, withGrants(granted(t, approved, false)...), others+"\n allow "+approved)
	}
	for _, line := range []string{"rm *.o", "rm $X", "ls > $X", "ls > .git/hooks/pre-commit"} {
		if grants := granted(t, line, false); len(grants) > 0 {
			t.Errorf("%s: got %v", line, grants)
		}
	}
}

func TestTheSecondCheckHoldsAGrantedRedirectToItsFile(t *testing.T) {
	for _, line := range []string{"cat a >> out", "cat * >> out"} {
		ctx := withGrants(granted(t, line, false)...)
		final := policy.Final{Argv: []string{"cat", "a"}, Dir: "/srv/ws", Opens: []policy.Open{{Path: "out", Write: true}}}
		if _, err := recheck(t, unattended, line, final, ctx, ctx); err != nil {
			t.Errorf("%s: %v", line, err)
		}
		final.Resolve = func(name string) (string, error) { return strings.Replace(name, "/out", "/thesis", 1), nil }
		if _, err := recheck(t, unattended, line, final, ctx, ctx); err == nil {
			t.Errorf("%s: it may write through a symlink", line)
		}
	}
}

func TestAGrantForAnyOperandsPinsTheRest(t *testing.T) {
	for approved, table := range map[string]string{
		"git push origin main": `
			allow git push origin next
			allow git --no-pager -C . push
			ask   git push --force origin main
			ask   git push origin +main
			ask   git push origin :main
			ask   git push https://example.com/x main
			ask   git reset
			ask   git -c a=b push
			ask   cd src && git push
			ask   git -C src push
			ask   ./git push
			ask   GIT_SSH=x git push
			ask   xargs git push
			ask   git push > log`,
		"git commit -m 'fix: one'": "allow git commit -m 'fix: two' \n ask git commit --amend -m x",
		"ls && rm a.o":             "allow rm *.o \n ask rm -r src",
		"git stash pop":            "ask git stash drop",
		"python3 a.py":             "ask python3 b.py \n ask python3 a.py x \n ask python3 a*",
		"sed -i s/a/b/ f":          "ask sed -i 'w x' f",
		"timeout 5 make all":       "allow make all \n ask make clean",
	} {
		grants := granted(t, approved, true)
		if len(grants) != 1 {
			t.Fatalf("%s: got the grants %v", approved, grants)
		}
		table += "\n allow " + approved
		expect(t, unattended, withGrants(grants...), table)

		spec := specOf(t, unattended)
		spec.Rules = []policy.Rule{policy.SuggestRule(grants[0])}
		expect(t, yamlOf(t, spec)+unattended, inWorkspace, table)
	}
}

func TestAGrantPinsOddVariables(t *testing.T) {
	grants := granted(t, "GOOS=js go build; GOOS=js go build; make $X", false)
	if len(grants) != 1 || grants[0].String() != "GOOS=js go build in /srv/ws" {
		t.Fatalf("got %v", grants)
	}
	expect(t, unattended, withGrants(grants...), "allow GOOS=js go build \n ask GOOS=x go build \n ask GOOS=js CC=x go build")
}

func TestAGrantAnswersOnlyAsks(t *testing.T) {
	const spec = `rules: [{match: {args: [reset]}, action: deny}, {match: {command: git}, action: ask, rate_limit: {max: 1}}]`
	ctx := withGrants(policy.Grant{ID: "g1", Command: "git", ArgsPattern: "^(push|reset)", CwdPattern: "/srv/ws"}, policy.Grant{Command: "make"})
	expect(t, spec, ctx, "allow git push \n ask git pull \n ask git -C a push \n deny git reset \n deny make")
	if d := compile(t, spec).Decide(parse(t, "git push"), ctx); d.Grant != "g1" || len(d.Limits) != 1 {
		t.Errorf("got the grant %q and the limits %v", d.Grant, d.Limits)
	}
	ctx.Tier = policy.Strict
	expect(t, spec, ctx, "deny git push")
	expect(t, unattended, withGrants(policy.Grant{Method: "GET"}, policy.Grant{Folder: &policy.Folder{Path: "/"}}), "ask make")
	expect(t, unattended, withGrants(policy.Grant{}), "allow make \n deny sh")
}

func TestFolderGrantsCoverRedirects(t *testing.T) {
	ctx := withGrants(policy.Grant{Folder: &policy.Folder{Path: "/srv/ws/out", Write: true}}, policy.Grant{Folder: &policy.Folder{Path: "/data"}})
	expect(t, unattended, ctx, `
		allow ls > out/a; cd out; ls >> b; cd /data
		ask   ls > out/../a
		ask   ls > output
		ask   ls > /data/a
		ask   ls > out/.git/hooks/pre-commit`)
	expect(t, readers, ctx, "deny ls > out/a")
}

func TestValidateGrant(t *testing.T) {
	for want, g := range map[string]policy.Grant{
		"args_pattern": {Command: "git", ArgsPattern: "("},
		"several":      {Command: "git", Method: "GET"},
		"upper case":   {Method: "get"},
		"absolute":     {Folder: &policy.Folder{Path: "out"}},
	} {
		if err := g.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", g, err, want)
		}
	}
	if err := (policy.Grant{Method: "GET", Path: "/a/*"}).Validate(); err != nil {
		t.Error(err)
	}
}
