package policy_test

import (
	"testing"

	"wardgate/internal/api"
	"wardgate/policy"
)

func TestADiffIsAReadAndAnUndoAWrite(t *testing.T) {
	for _, c := range []struct {
		spec string
		tier policy.Tier
		want [3]policy.Verdict // of changes, changes --diff and undo
	}{
		{"{}", "", [3]policy.Verdict{policy.Allow, policy.Deny, policy.Deny}},
		{"mode: workspace", "", [3]policy.Verdict{policy.Allow, policy.Allow, policy.Allow}},
		{"mode: workspace", policy.Strict, [3]policy.Verdict{policy.Allow, policy.Allow, policy.Deny}},
		{"mode: workspace", policy.Paranoid, [3]policy.Verdict{policy.Deny, policy.Deny, policy.Deny}},
		{"mode: deny-side-effects", "", [3]policy.Verdict{policy.Allow, policy.Allow, policy.Ask}},
		{"{mode: workspace, tools: {deny: [undo], ask: [changes]}}", "", [3]policy.Verdict{policy.Ask, policy.Ask, policy.Deny}},
		{"tools: {allow: [file_write]}", "", [3]policy.Verdict{policy.Allow, policy.Deny, policy.Allow}},
		{"rules: [{match: {command: '*'}, action: allow}]", "", [3]policy.Verdict{policy.Allow, policy.Allow, policy.Allow}},
		{"rules: [{match: {command: cat, args: [README]}, action: allow}]", "", [3]policy.Verdict{policy.Allow, policy.Deny, policy.Deny}},
	} {
		p, ctx := compile(t, c.spec), policy.Context{Workspace: "/srv/ws", Tier: c.tier}
		got := [3]policy.Verdict{
			p.DecideHistory(api.ToolChanges, "id", false, ctx).Verdict,
			p.DecideHistory(api.ToolChanges, "id", true, ctx).Verdict,
			p.DecideHistory(api.ToolUndo, "id", false, ctx).Verdict,
		}
		if got != c.want {
			t.Errorf("%s, tier %q: got %v, want %v", c.spec, c.tier, got, c.want)
		}
	}
}

func TestTheWriteToolsAskAboutProtectedFilesInEveryMode(t *testing.T) {
	p := compile(t, `{mode: auto-all, tools: {allow: [file_write]}, protect: [/Makefile, "ci/**/*.sh", ./secrets/]}`)
	for path, protected := range map[string]bool{
		".envrc": true, "a/.VSCode/Tasks.json": true, ".husky/_/h": true, "x.code-workspace": true, "Makefile": true,
		"ci/a.sh": true, "b/ci/x/y/a.sh": true, "secrets/key": true,
		".env": false, ".vscode/extensions.json": false, "a/Makefile": false, "ci/a.txt": false,
	} {
		d := p.DecideTool(api.ToolWrite, path, policy.Context{Workspace: "/home/.husky/ws"})
		if asks := d.Verdict == policy.Ask && !d.AutoApprove; asks != protected {
			t.Errorf("%s: got %+v", path, d)
		}
	}
	for _, pattern := range []string{"", "/", "../x", "!a", "~/a", "a[", " a"} {
		if _, err := policy.Compile(policy.Spec{Protect: []string{pattern}}); err == nil {
			t.Errorf("the pattern %q was taken", pattern)
		}
	}
}
