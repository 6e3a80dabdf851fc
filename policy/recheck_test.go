package policy_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"wardgate/policy"
)

// sent returns a value as it arrives at the conclave.
func sent[T any](t *testing.T, value T) (received T) {
	t.Helper()
	data, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(data, &received)
	}
	if err != nil {
		t.Fatal(err)
	}
	return received
}

// recheck decides on a line, and then checks its last segment as a conclave would.
func recheck(t *testing.T, spec, line string, final policy.Final, broker, conclave policy.Context) (policy.Rights, error) {
	t.Helper()
	p := compile(t, spec)
	d := sent(t, p.Decide(parse(t, line), broker))
	if d.Verdict == policy.Deny {
		t.Fatalf("the broker refuses %s", d.Reason)
	}
	remote, err := policy.Compile(sent(t, p.Spec()))
	if err != nil || remote.Hash() != p.Hash() {
		t.Fatalf("the spec does not survive JSON: %v", err)
	}
	final.Index = d.Segments[len(d.Segments)-1].Index
	return remote.Recheck(&d, final, sent(t, conclave))
}

func TestRecheckCatchesWhatWordsBecame(t *testing.T) {
	const (
		asksPush   = `{mode: deny-side-effects, rules: [{match: {command: git, args: [push]}, action: ask, network: true}]}`
		limitsPush = `rules: [{match: {args: [push]}, action: allow, rate_limit: {max: 1}}, {action: allow}]`
		onlyMd     = `rules: [{match: {command: cat, args_pattern: '^\w+\.md$'}, action: allow}]`
	)
	for _, c := range []struct{ spec, line, harmless, harmful, why string }{
		{unattended, "sort *", "sort a b", "sort -o a b", "-o has side effects"},
		{unattended, "rg x *", "rg x a", "rg x --pre=./a b", "--pre starts a program"},
		{unattended, "uniq *", "uniq a", "uniq a b", "side effects"},
		{unattended, "sort * > out", "sort a", "sort -o a", "-o has side effects"},
		{unattended, "rm -rf $X/*", "rm -rf a/b", "rm -rf /bin /boot", "code-safety"},
		{anything, "rg x *", "rg x a", "rg x --pre=./a", "starts `./a`"},
		{anything, "find * -name a", "find a -name a", "find -exec sh ; -name a", "a shell is denied"},
		{noTouch, "git t* marker", "git status marker", "git tag marker", "denied by rule 2"},
		{asksPush, "git $X", "git commit", "git push", "falls under rule 1"},
		{limitsPush, "git $X", "git commit", "git push", "falls under rule 1"},
		{onlyMd, "cat *.md", "cat a.md", "cat a.md b.md", "no rule"},
	} {
		check := func(argv string) error {
			_, err := recheck(t, c.spec, c.line, policy.Final{Argv: strings.Fields(argv), Dir: "/srv/ws"}, inWorkspace, inWorkspace)
			return err
		}
		if err := check(c.harmless); err != nil {
			t.Errorf("%s as %s: %v", c.line, c.harmless, err)
		}
		refusal, ok := errors.AsType[*policy.Refusal](check(c.harmful))
		if !ok || !strings.Contains(refusal.Reason, c.why) || !strings.HasPrefix(refusal.Reason, "`"+c.line) || refusal.Hint == "" {
			t.Errorf("%s as %s: got %v, want a refusal with %q", c.line, c.harmful, refusal, c.why)
		}
	}
}

func TestRecheckBlamesNoWordsThatStayedTheSame(t *testing.T) {
	const spec = `rules: [{match: {command: ls, cwd_pattern: /srv/ws/src}, action: allow}]`
	_, err := recheck(t, spec, "cd src; ls", policy.Final{Argv: []string{"ls"}, Dir: "/srv/ws"}, inWorkspace, inWorkspace)
	if want := "`ls` in `/srv/ws`: allowed by no rule; use a command"; err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestRecheckNeverWidensRights(t *testing.T) {
	rights, err := recheck(t, anything, "sort *", policy.Final{Argv: []string{"sort", "-o", "a"}, Dir: "/srv/ws"}, inWorkspace, inWorkspace)
	if refusal, ok := errors.AsType[*policy.Refusal](err); !ok || !refusal.Late || rights.Write {
		t.Errorf("got %#v, %v; want it left to the broker", rights, err)
	}
	if _, err := compile(t, anything).Recheck(&policy.Decision{}, policy.Final{Argv: []string{"ls"}}, inWorkspace); err == nil {
		t.Error("the zero decision let a segment start")
	}
}

func TestRecheckSeesVariablesAndSymlinks(t *testing.T) {
	const spec = `{mode: deny-side-effects, tools: {allow: [file_write]}, rules: [{match: {cwd_pattern: /srv/ws/secret}, action: deny}]}`
	resolve := func(name string) (string, error) {
		return strings.NewReplacer("link", "secret", "hooks", ".git/hooks").Replace(name), nil
	}
	for line, final := range map[string]policy.Final{
		"USER=x; ls":      {Argv: []string{"ls"}, Env: []string{"USER=x"}, Dir: "/srv/ws"},
		"cd link && ls":   {Argv: []string{"ls"}, Dir: "/srv/ws/secret"},
		"git -C link log": {Argv: []string{"git", "-C", "link", "log"}, Dir: "/srv/ws", Resolve: resolve},
		"> $F":            {Opens: []policy.Open{{Path: "/elsewhere/a", Write: true}}, Dir: "/srv/ws"},
		"> hooks/a":       {Opens: []policy.Open{{Path: "hooks/a", Write: true}}, Dir: "/srv/ws", Resolve: resolve},
	} {
		if _, err := recheck(t, spec, line, final, inWorkspace, inWorkspace); err == nil {
			t.Errorf("%s passed", line)
		}
	}
}

func TestRulesAndGrantsKnowAWorkspaceByTheBrokersName(t *testing.T) {
	const spec = `{mode: custom, rules: [{match: {command: ls, cwd_pattern: /srv/ws}, action: allow}]}`
	broker := inWorkspace
	broker.Grants = compile(t, spec).NarrowGrants(parse(t, "make"), broker)
	conclave := broker
	conclave.Workspace = "/mnt/real"
	for _, program := range []string{"ls", "make"} {
		if _, err := recheck(t, spec, program, policy.Final{Argv: []string{program}, Dir: "/mnt/real"}, broker, conclave); err != nil {
			t.Error(err)
		}
	}
}

func TestATemplateIgnoresRulesButNotRightsOrTheGuardrail(t *testing.T) {
	p := compile(t, `rules: [{action: deny}]`)
	d := p.DecideTemplate(parse(t, "X=1 cat a > b; rm -r c"), inWorkspace, policy.Rule{Name: "template t", Action: policy.Ask})
	if d.Verdict != policy.Ask || d.Rule != "template t" || d.Segments[0].Rights.Write || !d.Segments[1].Rights.Write {
		t.Fatalf("got %+v", d)
	}
	for target, passes := range map[string]bool{"c": true, "/srv/ws": false} {
		if _, err := p.Recheck(&d, policy.Final{Index: 1, Argv: []string{"rm", "-r", target}, Dir: "/srv/ws"}, inWorkspace); (err == nil) != passes {
			t.Errorf("rm -r %s: %v", target, err)
		}
	}
}
