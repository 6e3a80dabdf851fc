package policy_test

import (
	"strings"
	"testing"

	"wardgate/internal/api"
	"wardgate/policy"
)

func TestDecideTool(t *testing.T) {
	const (
		standing = `tools: {allow: [file_read, file_write]}`
		asks     = `{mode: deny-side-effects, tools: {ask: [file_edit], deny: [create_document]}}`
	)
	granted := withGrants(policy.Grant{Folder: &policy.Folder{Path: "/srv/ws", Write: true}}, policy.Grant{Folder: &policy.Folder{Path: "/data"}})
	tier := func(tier policy.Tier) policy.Context { return policy.Context{Workspace: "/srv/ws", Tier: tier} }
	ceiling := policy.Context{Workspace: "/srv/ws", Roots: []string{"/srv"}}
	for i, c := range []struct {
		spec, tool, path string
		ctx              policy.Context
		want             string // the verdict, and then part of the reason or hint
	}{
		{"{}", api.ToolRead, "a", inWorkspace, "deny not in tools.allow"},
		{"{}", api.ToolCLIs, "", inWorkspace, "allow"},
		{standing, api.ToolRead, "a", inWorkspace, "allow"},
		{standing, api.ToolWrite, "a", inWorkspace, "allow"},
		{standing, api.ToolEdit, "a", inWorkspace, "deny not in tools.allow"},
		{standing, api.ToolWrite, "../a", ceiling, "deny folder grant"},
		{standing, api.ToolWrite, "a", tier(policy.Strict), "deny strict tier"},
		{standing, api.ToolRead, "a", tier(policy.Strict), "allow"},
		{standing, api.ToolRead, "a", tier(policy.Paranoid), "deny paranoid tier"},
		{unattended, "no_such_tool", "a", inWorkspace, "deny"},
		{unattended, api.ToolRead, "../ws2/a", inWorkspace, "deny outside"},
		{unattended, api.ToolRead, "/data/a", granted, "allow"},
		{unattended, api.ToolWrite, "/data/a", granted, "deny folder grant"},
		{unattended, api.ToolWrite, "my dir/a", inWorkspace, "deny `wardgate-cli request-access --write code '/srv/ws/my dir'`"},
		{unattended, api.ToolWrite, "a", granted, "allow"},
		{unattended, api.ToolWrite, "a", tier(policy.Permissive), "allow"},
		{unattended, api.ToolWrite, ".gitignore", granted, "allow"},
		{unattended, api.ToolWrite, "a/../.git/hooks/pre-commit", granted, "ask git"},
		{unattended, api.ToolEdit, "sub/.git/config", granted, "ask git"},
		{unattended, api.ToolRead, ".git/config", granted, "allow"},
		{unattended, api.ToolRequestAccess, "/srv/other", ceiling, "ask"},
		{unattended, api.ToolRequestAccess, "/etc", ceiling, "deny outside"},
		{asks, api.ToolEdit, "a", inWorkspace, "ask tools.ask"},
		{asks, api.ToolDocument, "a", granted, "deny tools.deny"},
	} {
		d := compile(t, c.spec).DecideTool(c.tool, c.path, c.ctx)
		verdict, part, _ := strings.Cut(c.want, " ")
		if d.Verdict.String() != verdict || !strings.Contains(d.Reason+d.Hint, part) {
			t.Errorf("case %d: got %s (%s; %s), want %s", i, d.Verdict, d.Reason, d.Hint, c.want)
		}
	}
}
