package policy_test

import (
	"strings"
	"testing"

	"wardgate/internal/api"
	"wardgate/policy"
)

const workspaceRules = `{mode: workspace, rules: [
  {match: {command: git, args: [push]}, action: ask, network: true},
  {match: {command: git, args: [fetch]}, action: allow, network: true},
  {match: {command: shred}, action: deny}]}`

func TestWorkspaceRunsWhatMatchesNoRule(t *testing.T) {
	expect(t, "mode: workspace", inWorkspace, `
allow rm -rf build
allow ./configure && make > build.log 2>&1
allow NODE_OPTIONS=--inspect node app.js
allow bash build.sh
allow sh -c 'rm a; rm b'
allow sh -c 'if'
allow find . -name '*.o' | xargs sh -c 'rm "$@"' _
allow env --no-such-flag make
allow awk '{ system("rm " $1) }' list`)
}

func TestWorkspaceRulesComeFirst(t *testing.T) {
	expect(t, workspaceRules, inWorkspace, `
ask   git push
deny  shred a
deny  bash -c 'shred a'
deny  bash -euo pipefail -c 'ls; shred a'
deny  bash -c -- 'shred a'
deny  /bin/sh -lc 'X=1; timeout 5 shred a'
deny  timeout 5 sh -c "bash -c 'shred a'"
deny  ls | xargs sh -c 'shred "$@"' _
deny  sh -c 'shred a⏎if'
deny  env --no-such-flag shred a
ask   bash -c 'cd sub && git push origin'
allow bash -c 'echo shred; git status'
allow bash script.sh -c 'shred a'`)
	expect(t, `{mode: workspace, rules: [{match: {command: "*"}, action: ask}]}`, inWorkspace, "ask bash build.sh")
	expect(t, "mode: workspace", policy.Context{Workspace: "/srv/ws", Tier: policy.Strict}, "deny touch a")
}

func TestWorkspaceGuardrail(t *testing.T) {
	p := compile(t, "mode: workspace")
	for _, line := range []string{"rm -rf /srv/ws", "bash -c 'rm -rf /'"} {
		if d := p.Decide(parse(t, line), inWorkspace); d.Veto == nil {
			t.Errorf("%s: no veto", line)
		}
	}
}

func TestWorkspaceRights(t *testing.T) {
	for _, c := range []struct{ spec, line, want string }{
		{workspaceRules, "ls", "read-only"},
		{workspaceRules, "make", "write, network by host"},
		{workspaceRules, "GIT_EXTERNAL_DIFF=./tool git diff", "write, network by host"},
		{workspaceRules, "git fetch", "write, network"},
		{workspaceRules, "GIT_SSH_COMMAND=./tool git fetch", "write, network by host"},
		{workspaceRules, "sh -c 'git fetch'", "write, network by host"},
		{"{mode: workspace, network: true}", "make", "write, network by host"},
	} {
		d := compile(t, c.spec).Decide(parse(t, c.line), inWorkspace)
		if got := d.Segments[0].Rights.String(); got != c.want || d.Verdict != policy.Allow {
			t.Errorf("%s: %s with %s, want %s", c.line, d.Verdict, got, c.want)
		}
	}
}

func TestWorkspaceWithoutUndo(t *testing.T) {
	p := compile(t, "mode: workspace")
	if d := p.DecideTool(api.ToolWrite, "a.txt", inWorkspace); d.Verdict != policy.Allow {
		t.Errorf("write: %s", d.Reason)
	}
	ctx := inWorkspace
	ctx.NoUndo = "the disk is full"
	expect(t, "mode: workspace", ctx, "allow ls\nask make\nask ls > a\ndeny bash build.sh")
	if d := p.DecideTool(api.ToolWrite, "a.txt", ctx); d.Verdict == policy.Allow {
		t.Error("a write that cannot be undone runs unasked")
	}
	if why := p.Fallback(ctx); !strings.Contains(why, ctx.NoUndo) {
		t.Errorf("Fallback() = %q", why)
	}
}
