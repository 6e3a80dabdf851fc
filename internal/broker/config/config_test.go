package config

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"wardgate/internal/conffile"
	"wardgate/internal/scan"
	"wardgate/policy"
)

// lookup gives each variable a value of its own, except those whose names say otherwise.
func lookup(name string) (string, bool) {
	switch name {
	case "UNSET", "":
		return "", false
	case "EMPTY":
		return "", true
	case "SPACED":
		return "0123456789abcdef ", true
	case "DATABASE":
		return "postgres://u:database-password@db/x", true
	}
	return "secret-value-of-" + strings.TrimSuffix(name, "_AGAIN"), true
}

func parse(text string) (*Config, error) {
	report, err := InspectText("c.yaml", []byte(text), lookup)
	if err != nil {
		return nil, err
	}
	return report.complete()
}

func mustParse(t testing.TB, text string) *Config {
	t.Helper()
	cfg, err := parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func TestBadConfigsNameLineAndCause(t *testing.T) {
	const conclave = "conclaves:\n  c:\n    key_env: C\n    "
	const endpoint = "endpoints:\n  e:\n    upstream: https://api.example\n    auth: {type: bearer, credential_env: E}\n    "
	for text, want := range map[string]string{
		"# nothing":                                                   `: the file has no settings`,
		"server:\n  listn: x":                                         `:2: server: unknown key "listn"; the nearest is "listen"`,
		"server:\n  listen: 8080":                                     `:2: server.listen: want host:port`,
		"server:\n  base_url: gate.example":                           `:2: server.base_url: want a URL`,
		"server:\n  tls: {cert_file: c}":                              `:2: server.tls: needs both`,
		"server:\n  jwt: {issuer: i}":                                 `:2: server.jwt: needs secret`,
		"server:\n  jwt: {secret_env: EMPTY}":                         `:2: server.jwt.secret_env: EMPTY is empty`,
		"server:\n  admin_key_env: UNSET":                             `:2: server.admin_key_env: UNSET is not set`,
		"server:\n  logging: {format: jsno}":                          `:2: server.logging.format: unknown format "jsno"; the nearest is "json"`,
		"server:\n  seal: {cache_size: 5}":                            `:2: server.seal: needs key_env`,
		"tools:\n  rules: []":                                         `:1: the top-level tools block is not supported`,
		"security:\n  tier: strikt":                                   `:2: security.tier: unknown tier "strikt"; the nearest is "strict"`,
		"security:\n  risk_threshold: 70":                             `:2: security.risk_threshold: want a number from 0 to 1`,
		"security:\n  dual_llm_auditor: true":                         `:2: security.dual_llm_auditor: needs a model`,
		"security:\n  content_classification: true":                   `:2: security.content_classification: needs a model`,
		"security:\n  allowed_topics: [go]":                           `:2: security.allowed_topics: needs a model`,
		"security:\n  taint: true\n  pre_llm_classifier: false":       `:2: security.taint: needs pre_llm_classifier`,
		"security:\n  model: {base_url: http://m}":                    `:2: security.model: needs model`,
		"agents:\n- {id: a, key_env: A, allowed_topics: [go]}":        `:2: agents[0].allowed_topics: needs a model`,
		"agents:\n- {id: a}":                                          `:2: agents[0]: needs key_env`,
		"agents:\n- {key_env: A}":                                     `:2: agents[0].id: an agent needs an id`,
		"agents:\n- {id: a, key_env: EMPTY}":                          `:2: agents[0].key_env: EMPTY is empty`,
		"agents:\n- {id: a, key_env: SPACED}":                         `:2: agents[0].key_env: the key starts or ends with a space`,
		"server:\n  admin_key_env: " + strings.Repeat("a1", 32):       `:2: server.admin_key_env: want the name of an environment variable`,
		"agents:\n- {id: a, key_env: sk-secret-value}":                `:2: agents[0].key_env: want the name of an environment variable`,
		"agents:\n- {id: a, key_env: A}\n- {id: a, key_env: B}":       `:3: agents[1].id: agent "a" is listed twice`,
		"agents:\n- {id: a, key_env: A}\n- {id: b, key_env: A_AGAIN}": `:3: agents[1].key_env: the same key is used on line 2, at agents[0].key_env`,
		"server: {admin_key_env: C}\n" + conclave:                     `:4: conclaves.c.key_env: the same key is used on line 1`,
		"approvals:\n  handlers: [humans]":                            `:2: approvals.handlers[0]: unknown handler "humans"; the nearest is "human"`,
		"approvals:\n  handlers: [llm-judge]":                         `:2: approvals.handlers[0]: llm-judge needs a model`,
		"approvals:\n  webhook: {url: http://h}":                      `:2: approvals.webhook: needs secret_env`,
		"approvals:\n  slack: {channel: C1}":                          `:2: approvals.slack: needs users`,
		"approvals:\n  timeout: -1s":                                  `:2: approvals.timeout: cannot be negative`,
		"notify:\n  timeout: soon":                                    `:2: notify.timeout: want a duration`,
		"conclaves:\n  c:":                                            `:2: conclaves.c: needs key_env`,
		"conclaves:\n  a/b: {key_env: C}":                             `:2: conclaves.a/b: the name "a/b" must be`,
		"pairing:\n  conclave: {key_env: C}":                          `:2: pairing.conclave: unknown key "key_env"`,
		conclave + "paired: true":                                     `:4: conclaves.c.paired: cannot go with key_env`,
		conclave + "cwd: project":                                     `:4: conclaves.c.cwd: want an absolute path`,
		conclave + "cwd: /srv/{user}":                                 `:4: conclaves.c.cwd: the only placeholder is {agent}`,
		conclave + "cwd: /srv/{agent}/..":                             `:4: conclaves.c.cwd: .. after {agent}`,
		conclave + "max_output_bytes: -1":                             `:4: conclaves.c.max_output_bytes: cannot be negative`,
		conclave + "use: [notes, codng]":                              `:4: conclaves.c.use[1]: unknown pack "codng"; the nearest is "coding"`,
		conclave + "approvals: {handlers: [slack]}":                   `:4: conclaves.c.approvals.handlers[0]: slack needs a top-level`,
		conclave + "filter: {patterns: [api_key]}":                    `:4: conclaves.c.filter.patterns[0]: unknown`,
		conclave + "commands: {t: {template: 'ls {x}'}}":              `:4: conclaves.c.commands.t.template: `,
		conclave + "rules:\n    - match: {args_pattern: '('}":         `:5: conclaves.c.rules[0].match.args_pattern: `,
		conclave + "rules:\n    - match: {method: GET}":               `:5: conclaves.c.rules[0].match`,
		conclave + "rules:\n    - match:\n        command: #x":        `:6: match.command has no value`,
		conclave + "rules:\n    - action: alow":                       `:5: conclaves.c.rules[0].action: unknown action "alow"; the nearest is "allow"`,
		endpoint + "rules:\n    - match: {command: ls}":               `:6: endpoints.e.rules[0].match`,
		endpoint + "adapter: exec":                                    `:5: endpoints.e.adapter: `,
		endpoint + "smtp: {known_recipients: [a]}":                    `:5: endpoints.e.smtp: `,
		"endpoints:\n  MCP: {upstream: https://api.example}":          `:2: endpoints.MCP: /MCP is one of the broker's own routes`,
		"filter_defaults:\n  action: blok":                            `:2: filter_defaults.action: unknown`,
	} {
		_, err := parse(text)
		if !errors.As(err, new(*conffile.Error)) || !strings.HasPrefix(err.Error(), "c.yaml"+want) || strings.Contains(err.Error(), "secret-value") {
			t.Errorf("%q:\ngot  %v\nwant c.yaml%s", text, err, want)
		}
	}
}

func TestEveryKeyOfWardgate018Loads(t *testing.T) {
	cfg, err := Load("testdata/wardgate-0.18.yaml", lookup)
	if err != nil {
		t.Fatal(err)
	}
	defer cfg.Close()
	if len(cfg.Warnings) > 0 || len(cfg.Endpoints) != 3 || len(cfg.Conclaves["notes"].Templates) != 2 || cfg.Approvals.Timeout != 10*time.Minute {
		t.Errorf("%+v", cfg)
	}
}

func TestDefaults(t *testing.T) {
	cfg := mustParse(t, "agents:")
	if s := cfg.Server; s.Listen != "127.0.0.1:8080" || s.BaseURL != "http://127.0.0.1:8080" || !s.Loopback() || s.AdminKey != "" {
		t.Errorf("server: %+v", s)
	}
	if a := cfg.Approvals; a.Timeout != 5*time.Minute || !slices.Equal(a.Handlers, []string{"human"}) || !*a.GuardrailOverride || a.LLMJudge != nil {
		t.Errorf("approvals: %+v", a)
	}
	cfg = mustParse(t, "server: {listen: ':9', tls: {cert_file: c, key_file: k}}\nnotify: {timeout: 1h}")
	if cfg.Server.BaseURL != "https://localhost:9" || cfg.Server.Loopback() || cfg.Approvals.Timeout != time.Hour {
		t.Errorf("%+v", cfg)
	}
}

func TestAdminKeyPrefersTheVariable(t *testing.T) {
	for variable, want := range map[string]string{"ADMIN": "secret-value-of-ADMIN", "UNSET": "inline", "''": "inline"} {
		if got := mustParse(t, "server: {admin_key: inline, admin_key_env: "+variable+"}").Server.AdminKey; got != want {
			t.Errorf("%s: got %q, want %q", variable, got, want)
		}
	}
}

func TestSecurityFollowsTheTierUnlessSet(t *testing.T) {
	const model = "model: {model: m}"
	for _, test := range []struct {
		security string
		want     Agent
	}{
		{"", Agent{Tier: policy.Balanced, Scan: scan.PassOptions{Screen: true, Threshold: 0.7}}},
		{model, Agent{Tier: policy.Balanced, Scan: scan.PassOptions{Screen: true, Threshold: 0.7}, Auditor: true, ClassifyContent: true}},
		{"tier: permissive, " + model, Agent{Tier: policy.Permissive, Scan: scan.PassOptions{Screen: true, Threshold: 0.9}}},
		{"tier: dangerous", Agent{Tier: policy.Dangerous, Scan: scan.PassOptions{Off: true, Threshold: 0.9}}},
		{"tier: strict", Agent{Tier: policy.Strict, Scan: scan.PassOptions{PII: true, Screen: true, Threshold: 0.5, Withhold: true}, Taint: true}},
		{"taint: true, risk_threshold: 0", Agent{Tier: policy.Balanced, Scan: scan.PassOptions{Screen: true}, Taint: true}},
	} {
		test.want.ID = "unlisted"
		if got := mustParse(t, "security: {"+test.security+"}").Agent("unlisted"); !reflect.DeepEqual(*got, test.want) {
			t.Errorf("%s:\ngot  %+v\nwant %+v", test.security, *got, test.want)
		}
	}
}

func TestKeysIdentifyOnlyTheirOwner(t *testing.T) {
	report, err := InspectText("c.yaml", []byte(`
agents: [{id: a, key_env: A, tier: strict}, {id: b, key_env: UNSET}, {id: p, paired: true}]
conclaves: {c: {key_env: C}, d: {key_env: UNSET}, p: {paired: true}}`), lookup)
	if err != nil || len(report.Missing) != 2 {
		t.Fatal(report, err)
	}
	cfg := report.Config
	if a, ok := cfg.AgentByKey("secret-value-of-A"); !ok || a.ID != "a" || a.Tier != policy.Strict || !cfg.Conclaves["c"].HasKey("secret-value-of-C") {
		t.Error("a key does not find its owner")
	}
	for _, key := range []string{"", "secret-value-of-C"} {
		if _, ok := cfg.AgentByKey(key); ok || cfg.Conclaves["d"].HasKey(key) || cfg.Conclaves["p"].HasKey(key) {
			t.Errorf("%q is accepted", key)
		}
	}
	if _, ok := cfg.PairedConclave("c"); ok {
		t.Error("pairing can take over a conclave that has a key")
	}
	if c, ok := cfg.PairedConclave("new"); !ok || c.Name != "new" || c.Policy.Spec().Mode != policy.DenySideEffects {
		t.Errorf("an unlisted paired conclave: %+v", c)
	}
}

func TestEverySecretIsMasked(t *testing.T) {
	cfg := mustParse(t, `
server: {admin_key_env: ADMIN, jwt: {secret_env: JWT}, database_url_env: DATABASE}
security: {model: {model: m, api_key_env: MODEL}}
agents: [{id: a, key_env: AGENT}]
conclaves: {c: {key_env: CONCLAVE}}
endpoints: {e: {upstream: https://api.example, auth: {type: bearer, credential_env: ENDPOINT}}}
approvals:
  webhook: {url: http://h, secret_env: HOOK}
  slack: {bot_token_env: BOT, app_token_env: APP, channel: C1, users: [U1]}
  llm-judge: {api_key_env: JUDGE}
notify:
  webhook: {url: http://h, headers: {Authorization: Bearer notify-credential, Accept: application/json}}
  slack: {webhook_url: https://hooks.example/T1/B1}`)
	secrets := []string{"database-password", "notify-credential", "https://hooks.example/T1/B1"}
	for name := range strings.FieldsSeq("ADMIN JWT MODEL AGENT CONCLAVE ENDPOINT HOOK BOT APP JUDGE") {
		secrets = append(secrets, "secret-value-of-"+name)
	}
	for _, secret := range secrets {
		if strings.Contains(cfg.Scanner.Mask("("+secret+")"), secret) {
			t.Errorf("%s is not masked", secret)
		}
	}
	if got := cfg.Scanner.Mask("application/json"); got != "application/json" {
		t.Errorf("an ordinary header is masked: %s", got)
	}
}

func TestJudgeSharesTheModelsKeyOnlyWithItsServer(t *testing.T) {
	const security = "security: {model: {model: big, base_url: http://a, api_key_env: MODEL}}\n"
	for judge, want := range map[string]string{
		"":                               "big http://a secret-value-of-MODEL",
		"{model: small}":                 "small http://a secret-value-of-MODEL",
		"{model: x, base_url: http://b}": "x http://b ",
	} {
		j := mustParse(t, security+"approvals:\n  llm_judge: "+judge).Approvals.LLMJudge
		if got := j.Name + " " + j.BaseURL + " " + j.APIKey; got != want || *j.ConfidenceThreshold != 0.7 {
			t.Errorf("%s: got %q, want %q", judge, got, want)
		}
	}
}

func TestConclavesInheritWhatTheyDoNotSet(t *testing.T) {
	cfg := mustParse(t, `
approvals: {mode: custom, handlers: [auto-reject], guardrail_override: false}
conclaves:
  plain: {key_env: A}
  own:
    key_env: B
    approvals: {mode: auto-all, handlers: [human], guardrail_override: true}
    use: [notes]
    filter: {patterns: [ssn]}
    commands:
      search: {template: ls, filter: {patterns: [emails]}}`)
	plain, own := cfg.Conclaves["plain"], cfg.Conclaves["own"]
	if plain.Policy.Spec().Mode != policy.Custom || plain.Handlers[0] != HandlerAutoReject || plain.Guardrails || plain.Filter != cfg.Filter {
		t.Errorf("plain: %+v", plain)
	}
	if own.Policy.Spec().Mode != policy.AutoAll || own.Handlers[0] != HandlerHuman || !own.Guardrails {
		t.Errorf("own: %+v", own)
	}
	if search := own.Templates["search"]; search.Spec().Template != "ls" || search.Filter == own.Filter {
		t.Error("a conclave's own template must win over a pack's, with its own filter")
	}
	if own.Templates["grep"].Filter != own.Filter {
		t.Error("a pack's template must have the conclave's filter")
	}
}

func TestContextKeepsAgentsApart(t *testing.T) {
	cfg := mustParse(t, "conclaves: {c: {key_env: C, cwd: '/srv/{agent}/'}, d: {key_env: D, agents: [a]}}")
	at, err := cfg.Conclaves["c"].Context(cfg.Agent("me@example.com"), "src", time.Time{})
	if err != nil || at.Workspace != "/srv/me@example.com" || at.Dir != "src" || at.Tier != policy.Balanced || at.SkipGuardrails {
		t.Errorf("%+v, %v", at, err)
	}
	for _, id := range []string{"", ".", "..", "a/b", "a\x00", "*"} {
		if _, err := cfg.Conclaves["c"].Context(cfg.Agent(id), "", time.Time{}); err == nil {
			t.Errorf("agent %q has a workspace", id)
		}
	}
	if _, err := cfg.Conclaves["d"].Context(cfg.Agent("b"), "", time.Time{}); err == nil {
		t.Error("an agent out of scope is admitted")
	}
}

func TestHashFollowsThePolicy(t *testing.T) {
	const text = "server: {admin_key: one}\nconclaves: {c: {key_env: C, rules: [{match: {command: ls}, action: allow}]}}"
	hash := mustParse(t, text).Hash
	if mustParse(t, "# note\n"+strings.Replace(text, "one", "two", 1)).Hash != hash {
		t.Error("the hash depends on a secret or a comment")
	}
	if mustParse(t, strings.Replace(text, "allow", "ask", 1)).Hash == hash {
		t.Error("the hash misses a changed rule")
	}

	dir, hashes := t.TempDir(), map[string]bool{}
	for _, method := range []string{"GET", "PUT"} {
		preset := "upstream: https://api.example\nauth_type: none\ndisjoint: true\n" +
			"default_rules: [{match: {method: " + method + "}, action: allow}]"
		if err := os.WriteFile(dir+"/p.yaml", []byte(preset), 0o600); err != nil {
			t.Fatal(err)
		}
		hashes[mustParse(t, "presets_dir: "+dir+"\nendpoints: {e: {preset: p}}").Hash] = true
	}
	if len(hashes) != 2 {
		t.Error("the hash misses a changed preset")
	}
}

func TestGlobChanged(t *testing.T) {
	for pattern, want := range map[string]bool{
		"": false, "*": false, "/*": false, "/tasks*": false, "/a/*/b": false, "/a/**": false, "/a/**/b": false,
		"/tasks/*": true, "*.md": true, "/repos/*/issues/*": true,
	} {
		if got := globChanged(pattern, policy.Allow); got != want {
			t.Errorf("%q: got %v", pattern, got)
		}
	}
}

func BenchmarkLoad10000Conclaves(b *testing.B) {
	var text strings.Builder
	text.WriteString("conclaves:\n")
	for i := range 10_000 {
		fmt.Fprintf(&text, `  c%d:
    key_env: K%[1]d
    cwd: /srv/%[1]d
    use: [coding, git]
    approvals: {mode: deny-side-effects}
    rules:
      - {match: {command: git, args: [push]}, action: ask, network: true}
      - {match: {command: make, args_pattern: ^deploy}, action: deny}
`, i)
	}
	var cfg *Config
	for b.Loop() {
		cfg = mustParse(b, text.String())
	}
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapAlloc)/float64(len(cfg.Conclaves)), "live-B/conclave")
	runtime.KeepAlive(cfg)
}

func TestDocsNameEveryDifferenceAndRoute(t *testing.T) {
	migrating, err := os.ReadFile("../../../docs/migrating.md")
	reference, err2 := os.ReadFile("../../../docs/configuration.md")
	if err != nil || err2 != nil {
		t.Fatal(err, err2)
	}
	for topic := range topics {
		if name := topic.note().Topic; !strings.Contains(string(migrating), "\n| "+name+" |") {
			t.Errorf("docs/migrating.md has no row for %q", name)
		}
	}
	_, routes, _ := strings.Cut(string(reference), "one of the broker's routes")
	routes, _, _ = strings.Cut(routes, ".")
	for _, name := range ReservedNames() {
		if !strings.Contains(routes, "`"+name+"`") {
			t.Errorf("docs/configuration.md does not list the route %q", name)
		}
	}
}

func TestWarningsHaveAPlace(t *testing.T) {
	for text, want := range map[string]string{
		"server:\n  admin_key: short":                                                  `c.yaml:2: server.admin_key: this key is short`,
		"conclaves:\n  c: {key_env: C, agents: [codr]}":                                `c.yaml:2: conclaves.c.agents[0]: agent "codr" is not listed`,
		"security: {risk_threshold: 0.7}\nagents: [{id: a, key_env: A, tier: strict}]": `c.yaml:2: agents[0].tier: security.risk_threshold replaces`,
		"endpoints:\n  e: {preset: github, auth: {credential_env: UNSET}}":             `c.yaml:2: endpoints.e.auth.credential_env: UNSET has no value`,
	} {
		if got := mustParse(t, text).Warnings; len(got) != 1 || !strings.HasPrefix(got[0], want) {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}
