package gateway

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"wardgate/internal/conffile"
	"wardgate/policy"
)

func TestBuiltInPresetsKeepTheirNames(t *testing.T) {
	want := map[string]string{
		"cloudflare": "read_data manage_dns purge_cache manage_page_rules",
		"gitea": "read_data create_issues update_issues create_comments manage_labels create_pull_requests " +
			"update_pull_requests merge_pull_requests " +
			"manage_reviews manage_releases manage_files manage_branches manage_repos manage_milestones manage_webhooks " +
			"manage_organizations",
		"github": "read_data create_issues update_issues create_comments manage_labels create_pull_requests " +
			"update_pull_requests merge_pull_requests " +
			"manage_releases manage_files manage_branches manage_repos manage_gists manage_reactions",
		"google-calendar": "read_data create_events update_events delete_events",
		"pingping":        "read_data create_monitors update_monitors delete_monitors manage_checks",
		"plausible":       "read_data send_events",
		"postmark":        "read_data send_email send_batch send_templates",
		"sentry":          "read_data resolve_issues manage_projects",
		"todoist":         "read_data create_tasks close_tasks update_tasks delete_tasks manage_projects",
	}
	for name, want := range want {
		preset, err := builtInPresets().find(name)
		if err != nil {
			t.Fatal(err)
		}
		for capability := range strings.FieldsSeq(want) {
			if !slices.Contains(preset.capabilityNames(), capability) {
				t.Errorf("%s lacks %s", name, capability)
			}
		}
	}
}

// Each example must be allowed by its own capability alone, whatever the others say, and by no other.
func TestBuiltInExamples(t *testing.T) {
	presets := builtInPresets()
	for name := range presets.byName {
		preset, err := presets.find(name)
		if err != nil || preset.check() != nil {
			t.Fatal(name, err, preset.check())
		}
		if preset.Adapter != "" {
			continue // see TestIMAPPreset
		}
		choose := func(own, action, others string) *Endpoint {
			config := nowhere + "auth: {credential_env: TOKEN}\npreset: " + name + "\ncapabilities:\n"
			for _, c := range preset.capabilityNames() {
				if chosen := map[bool]string{true: action, false: others}[c == own]; chosen != "" {
					config += fmt.Sprintf("  %s: %s\n", c, chosen)
				}
			}
			return compileWith(t, config, presets)
		}
		for _, c := range preset.Capabilities {
			only := choose(c.Name, "allow", "deny")
			asks := choose(c.Name, "ask", "allow")
			without := choose(c.Name, "", "allow")
			if warnings := append(only.Warnings(), asks.Warnings()...); len(warnings) > 0 {
				t.Errorf("%s %s: %q", name, c.Name, warnings)
			}
			for _, rule := range c.Rules {
				if rule.Examples == nil || len(rule.Examples.Match) == 0 {
					t.Fatalf("%s has no example", rule.Source)
				}
				for _, example := range rule.Examples.Match {
					if got := verdict(only, example) + " " + verdict(asks, example) + " " +
						verdict(without, example); got != "allow ask deny" {
						t.Errorf("%s %s: %s gets %s", name, c.Name, example, got)
					}
				}
			}
		}
	}
}

func TestIMAPPreset(t *testing.T) {
	const mailbox = "preset: imap\nupstream: imaps://example.test\nauth: {credential_env: LOGIN}\n"
	checkVerdicts(t, compile(t, mailbox+`
rules: [{match: {path: /folders/Trash*}, action: ask}, {match: {method: GET, path: /folders/Work/Orders*}, action: allow}]
capabilities: {read_inbox: allow, mark_read: ask, move_messages: allow}`), map[string]string{
		"GET /folders":                                "deny",
		"GET /folders/inbox?limit=5":                  "allow",
		"GET /folders/INBOX/messages/7":               "allow",
		"GET /folders/INBOX-old":                      "deny",
		"GET /folders/INBOX%2FSent":                   "deny",
		"GET /folders/Work%2fOrders/messages/7":       "allow",
		"POST /folders/A/B/messages/7/mark-read":      "ask",
		"POST /folders/INBOX/messages/7/move?to=Done": "allow",
		"POST /folders/A/messages/7/move?to=tr%61sh":  "ask",
	})
}

func TestCapabilityCoversNoMoreThanItsName(t *testing.T) {
	checkVerdicts(t, compile(t, bearer+"preset: github\ncapabilities: {manage_repos: allow, update_issues: allow}"),
		map[string]string{
			"POST /user/repos":                   "allow",
			"DELETE /repos/a/b":                  "deny",
			"PATCH /repos/a/b":                   "deny",
			"POST /repos/a/b/forks":              "deny",
			"PUT /repos/a/b/issues/1/lock":       "deny",
			"PATCH /repos/a/b/issues/1":          "allow",
			"DELETE /repos/a/b/hooks/1":          "deny",
			"PATCH /repos/a/b/issues/comments/1": "deny",
			"GET /user":                          "deny",
		})
	checkVerdicts(t, compile(t, bearer+"preset: todoist\ncapabilities: {update_tasks: allow}"), map[string]string{
		"POST /tasks/1":         "allow",
		"POST /tasks/quick":     "deny",
		"POST /tasks/1%2Fclose": "deny",
	})
	checkVerdicts(t, compile(t, "preset: postmark\nauth: {credential_env: TOKEN}\ncapabilities: {read_data: allow}"),
		map[string]string{"GET /bounces/1": "allow", "GET /server": "deny"})
}

func TestPathOutsideThePresetsUpstream(t *testing.T) {
	for _, tt := range [][3]string{
		{"", "POST /event", "https://plausible.io/api/event"},
		{"", "GET /stats/aggregate", "https://plausible.io/api/v1/stats/aggregate"},
		{nowhere, "POST /event", "https://api.example.test/v1/event"},
	} {
		e := compile(t, bearer+tt[0]+"preset: plausible")
		if r, err := plan(e, tt[1]); err != nil || r.URL() != tt[2] || !e.serves(r) {
			t.Errorf("%q: got %+v, %v", tt, r, err)
		}
	}
}

const notes = `upstream: https://notes.example.test
auth_type: bearer
default_rules: [{match: {method: GET}, action: ask, examples: {match: [GET /x]}}]
capabilities:
  - {name: any, rules: [{match: {path: /*}}]}
  - {name: notes, rules: [{match: {path: /notes/*}}]}
  - {name: write, rules: [{match: {method: POST, path: /notes/*}}]}
  - {name: share, rules: [{match: {path: /notes/*/share}}]}
  - {name: publish, rules: [{match: {path: /notes/*/share}}]}
`

func presetDir(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestMostSpecificWinsThenStrictest(t *testing.T) {
	presets, err := LoadPresets(presetDir(t, map[string]string{"notes.yaml": notes}), nil)
	if err != nil {
		t.Fatal(err)
	}
	base := "preset: notes\nauth: {credential_env: TOKEN}\n"
	checkVerdicts(t, compileWith(t, base+`capabilities: {any: ask, notes: allow, write: deny, share: allow, publish: ask}
rules: [{match: {path: /notes/mine/share}, action: allow}]`, presets), map[string]string{
		"GET /other":             "ask",
		"GET /notes/1":           "allow",
		"POST /notes/1":          "deny",
		"POST /notes/1/share":    "ask",
		"POST /notes/mine/share": "allow",
	})
	checkVerdicts(t, compileWith(t, base, presets), map[string]string{"GET /x": "ask", "POST /x": "deny"})
	checkVerdicts(t, compileWith(t, base+"capabilities: {share: allow}", presets), map[string]string{"GET /x": "deny"})
	checkVerdicts(t, compileWith(t, base+"rules: [{match: {path: /y}, action: allow}]", presets),
		map[string]string{"GET /x": "deny"})
}

func TestWherePresetsComeFrom(t *testing.T) {
	dir := presetDir(t, map[string]string{
		"github.YML": "\uFEFF" + strings.ReplaceAll("description: file\n"+notes, "\n", "\r\n"),
		"x.yaml":     "name: renamed\ndescription: named\n" + notes,
		"both.yaml":  "description: file\n" + notes,
		"mail.yaml":  "adapter: exec\n",
		"README.md":  "not: [yaml",
	})
	presets, err := LoadPresets(dir, map[string]Preset{"both": {Description: "custom"}})
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"github":  "file",
		"renamed": "named",
		"both":    "custom",
		"sentry":  "Sentry API",
	} {
		if preset, err := presets.find(name); err != nil || preset.Description != want {
			t.Errorf("%s: got %+v, %v", name, preset, err)
		}
	}
	if _, err := presets.find("mail"); err == nil ||
		!strings.Contains(err.Error(), "mail.yaml:1: adapter: the exec adapter") {
		t.Errorf("got %v", err)
	}
	if _, err := LoadPresets(filepath.Join(dir, "missing"), nil); err != nil {
		t.Error(err)
	}
}

func TestBadPresets(t *testing.T) {
	for want, files := range map[string]map[string]string{
		`a.yaml:1: unknown key "upstrem"`: {"a.yaml": "upstrem: x"},
		`unknown key "action"`:            {"a.yaml": "capabilities: [{name: a, rules: [{action: deny}]}]"},
		`both define the preset "a"`:      {"a.yaml": notes, "a.yml": notes},
	} {
		if _, err := LoadPresets(presetDir(t, files), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for text, want := range map[string]string{
		"capabilities: [{name: a}, {name: a}]":                   "custom_presets.p.capabilities[1].name",
		"capabilities: [{name: a, rules: [{match: {path: x}}]}]": "custom_presets.p.capabilities[0].rules[0].match.path",
		"default_rules: [{match: {path: x}}]":                    "custom_presets.p.default_rules[0].match.path",
		"path_upstreams: {/a: b}":                                "custom_presets.p.path_upstreams./a",
	} {
		var preset Preset
		if _, err := conffile.Parse("p", []byte(text), &preset); err != nil {
			t.Fatal(err)
		}
		if _, err := LoadPresets("", map[string]Preset{"p": preset}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestMigratedPresetAllowsNoMore(t *testing.T) {
	dir := presetDir(t, map[string]string{"shop.yaml": `capabilities:
  - {name: read, rules: [{match: {method: GET}}]}
  - {name: export, rules: [{match: {method: GET, path: /files/*.csv}}]}
  - name: write
    rules:
      - {match: {method: POST, path: /shops/*/orders}}
      - {match: {method: DELETE, path: /shops/*/*}}
      - {match: {method: PUT, path: /shops/*/*}, examples: {match: [PUT /shops/a/b]}}
default_rules:
  - {match: {method: DELETE, path: /shops}, action: allow}
  - {match: {path: /till}, action: ask}
  - {match: {method: GET}, action: allow, examples: {match: [GET /shops]}}
`})
	for _, tt := range []struct {
		dir, config string
		want        map[string]string
	}{
		{dir, "preset: shop\ncapabilities: {read: allow, export: ask, write: allow}", map[string]string{
			"POST /shops/a/orders": "allow", "DELETE /shops/a/b": "deny", "PUT /shops/a/b": "allow", "GET /files/a.csv": "deny",
		}},
		{dir, "preset: shop", map[string]string{"DELETE /shops": "deny", "GET /till": "deny", "GET /shops": "allow"}},
		{dir + "/missing", "preset: github\ncapabilities: {manage_releases: allow, manage_files: allow}", map[string]string{
			"POST /repos/a/b/releases": "allow", "DELETE /repos/a/b/releases/1": "deny", "PUT /repos/a/b/contents/c": "deny",
		}},
	} {
		presets, err := LoadPresets(tt.dir, nil)
		if err != nil {
			t.Fatal(err)
		}
		e := compileWith(t, bearer+nowhere+tt.config, presets)
		checkVerdicts(t, e, tt.want)
		if warnings := strings.Join(e.Warnings(), "\n"); !strings.Contains(warnings, `does not let "DELETE /`) {
			t.Errorf("%s: the warnings are %q", tt.config, warnings)
		}
	}
}

func TestNumberDoesNotGetPastARuleOnAName(t *testing.T) {
	e := compile(t, bearer+`preset: github
capabilities: {read_data: allow}
rules:
  - {match: {path: /repositories/1/*}, action: allow}
  - {match: {path: /repos/Acme/secret-*/contents/*}, action: deny}
  - {match: {path: /repos/acme/site/hooks}, action: ask}
  - {match: {path: /repos/acme/site/commits}, action: allow, rate_limit: {max: 1, window: 1h}}
  - {match: {path: /orgs/acme/*}, action: deny}`)
	checkVerdicts(t, e, map[string]string{
		"GET /repositories/42/contents/a":     "deny",
		"GET /Repositories/%342%2Fcontents/a": "deny",
		"GET /repositories/42/hooks":          "ask",
		"GET /organizations/42/members":       "deny",
		"GET /repositories/42/issues":         "allow",
		"GET /repositories/1/contents/a":      "allow",
		"GET /repos/acme/site/contents/a":     "allow",
	})
	r, err := plan(e, "GET /repositories/42/commits")
	if err != nil || len(e.Decide(r, policy.Context{}).Limits) != 1 {
		t.Errorf("the name's rate limit is not counted: %v", err)
	}
}
