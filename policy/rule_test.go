package policy_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"gopkg.in/yaml.v3"

	"wardgate/policy"
)

func yamlOf(t *testing.T, spec policy.Spec) string {
	t.Helper()
	text, err := yaml.Marshal(map[string]any{"rules": spec.Rules})
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestBadValuesAreLoadErrors(t *testing.T) {
	for text, want := range map[string]string{
		`rules: [{}, {match: {method: GET}}]`:                             "rules[1].match.method: this belongs to an endpoint",
		`rules: [{match: {args_pattern: "("}}]`:                           "rules[0].match.args_pattern: error parsing regexp",
		`rules: [{match: {command: git push}}]`:                           "rules[0].match.command: give only the program's name",
		`rules: [{match: {command: ls, args: []}}]`:                       "rules[0].match.args: an empty list",
		`rules: [{match: {cwd_pattern: src/*}}]`:                          "rules[0].match.cwd_pattern",
		`rules: [{time_range: {hours: ["9-17"]}}]`:                        "rules[0].time_range.hours[0]",
		`rules: [{time_range: {days: [mon, tues]}}]`:                      `days[1]: unknown day "tues"; the nearest is "tue"`,
		`rules: [{time_range: {timezone: Mars/Olympus}}]`:                 "rules[0].time_range.timezone",
		`rules: [{rate_limit: {max: 1, window: -1s}}]`:                    "rules[0].rate_limit.window",
		`rules: [{timeout: -1s}]`:                                         "rules[0].timeout",
		`rules: [{match: {command: ls}, examples: {match: [ls, cat]}}]`:   `examples.match[1]: the rule does not match "cat"`,
		`rules: [{match: {command: ls}, examples: {no_match: [env ls]}}]`: `examples.no_match[0]: the rule matches "env ls"`,
		`rules: [{match: {command: ls}, examples: {no_match: ["a 'b"]}}]`: "syntax error",
		`use: [codng]`:               `use[0]: unknown pack "codng"; the nearest is "coding"`,
		`allow_env: [A, "A=1"]`:      "allow_env[1]",
		`tools: {deny: [file_reed]}`: `tools.deny[0]: unknown tool "file_reed"; the nearest is "file_read"`,
	} {
		if _, err := policy.Compile(specOf(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
	compile(t, `rules: [{match: {command: git, args: [log], cwd_pattern: /a}, action: allow,
  examples: {match: ["cd /a && git log", git -C /a log], no_match: [git log, git -C /a -c k=v log]}}]`)
	for _, text := range []string{"action: queue", "mode: auto", "tier: lax"} {
		var values struct {
			Action policy.Verdict
			Mode   policy.Mode
			Tier   policy.Tier
		}
		if err := yaml.Unmarshal([]byte(text), &values); err == nil {
			t.Errorf("%s is accepted", text)
		}
	}
}

func TestRulesThatCanNeverWin(t *testing.T) {
	for _, c := range []struct {
		first, second string
		hidden        bool
	}{
		{`{command: git}`, `{command: git, args: [push], args_pattern: x, read_only: true}`, true},
		{`{command: git, args: [push]}`, `{command: git}`, false},
		{`{command: git, args: [stash]}`, `{command: git, args: [stash, drop]}`, true},
		{`{command: git, args: [st]}`, `{command: git, args: [stash]}`, false},
		{`{command: "py*"}`, `{command: python3}`, true},
		{`{command: "*"}`, `{command: rm}`, true},
		{`{command: "*"}`, `{command: bash}`, false},
		{`{command: "*"}`, `{}`, true},
		{`{args_pattern: x}`, `{command: rm, args_pattern: x}`, true},
		{`{command: rm, cwd_pattern: /a}`, `{command: rm}`, false},
		{`{command: rm}, time_range: {days: [mon]}`, `{command: rm}`, false},
	} {
		got := compile(t, "rules: [{action: allow, match: "+c.first+"}, {action: ask, match: "+c.second+"}]").Warnings()
		if slices.Equal(got, []string{"rule 2 can never win: rule 1 comes first and covers it"}) != c.hidden {
			t.Errorf("%s, then %s: got %q", c.first, c.second, got)
		}
	}
	if got := compile(t, `{use: [git], rules: [{match: {command: "*"}}]}`).Warnings(); len(got) != 1 {
		t.Errorf("hidden packs: got %q", got)
	}
	if got := compile(t, `rules: [{match: {command: git, args: [push --force]}}]`).Warnings(); len(got) != 1 {
		t.Errorf("a missing comma: got %q", got)
	}
}

func TestTimeRanges(t *testing.T) {
	for timeRange, times := range map[string]map[string]string{
		`{hours: ["9:00-17:00"], days: [Mon]}`: {
			"04T09:00:00Z": "allow", "04T17:00:59Z": "allow", "04T17:01:00Z": "deny", "05T12:00:00Z": "deny", "04T08:00:00-05:00": "deny",
		},
		`{hours: ["22:00-06:00"], days: [fri]}`: {
			"01T23:00:00Z": "allow", "02T06:00:00Z": "allow", "01T03:00:00Z": "deny", "02T23:00:00Z": "deny", "01T12:00:00Z": "deny",
		},
		`{days: [sat], timezone: Asia/Tokyo}`: {"01T15:00:00Z": "allow", "01T14:59:00Z": "deny"},
	} {
		for moment, want := range times {
			now, err := time.Parse(time.RFC3339, "2027-01-"+moment) // the 1st is a Friday
			if err != nil {
				t.Fatal(err)
			}
			expect(t, "rules: [{action: allow, time_range: "+timeRange+"}]", sent(t, policy.Context{Now: now}), want+" echo "+moment)
		}
	}
}

func TestSummary(t *testing.T) {
	got := compile(t, `{mode: deny-side-effects, rules: [{match: {command: git, args: [push], cwd_pattern: /a}, action: ask, network: true}]}`).Summary(policy.Balanced, policy.Ask)
	if !slices.Equal(got.Rules, []string{"ask git push in /a, with the network"}) || got.Redirects != "ask" || !strings.Contains(got.Unmatched, "read-only") {
		t.Errorf("got %+v", got)
	}
}

func TestGlob(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		allow, deny   bool
	}{
		{"/tasks/*", "/tasks", true, true},
		{"/tasks/*", "/tasks/1/x", true, true},
		{"/tasks/*", "/tasks-admin", false, true},
		{"/tasks/*", "/tasks/../admin", false, true},
		{"/tasks*", "/tasks-admin", true, true},
		{"/tasks/*/close", "/tasks/1/close", true, true},
		{"/tasks/*/close", "/tasks/1/2/close", false, false},
		{"/tasks/*/close", "/tasks//close", false, false},
		{"/tasks/*/", "/tasks/1", true, true},
		{"/tasks/*/", "/tasks/1/close", false, false},
		{"/repos/*/issues/*", "/repos/a/issues/1/x", true, true},
		{"/api/**/status", "/api/status", true, true},
		{"/api/**/status", "/api/a/b/status", true, true},
		{"/repo/**", "/repo", false, false},
		{"/repo/**", "/repo/a/b", true, true},
		{"*.md", "a.md", true, true},
		{"*.md", "a/b.md", false, false},
		{"**/*.md", "a\n/b.md", true, true},
		{"a?[b]{c}*", "a?[b]{c}d", true, true},
		{"a?", "ab", false, false},
	} {
		allow, deny := policy.MatchGlob(c.pattern, c.text, policy.Allow), policy.MatchGlob(c.pattern, c.text, policy.Deny)
		if allow != c.allow || deny != c.deny {
			t.Errorf("%s on %q: allow %v, deny %v", c.pattern, c.text, allow, deny)
		}
	}
}
