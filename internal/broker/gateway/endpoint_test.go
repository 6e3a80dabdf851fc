package gateway

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
)

func TestBadSpecsAreRefusedByName(t *testing.T) {
	for config, want := range map[string]string{
		"adapter: IMAP":                "auth.credential_env: is required",
		"adapter: exec":                "adapter: the exec adapter is not supported",
		"adapter: htp":                 `the nearest is "http"`,
		"smtp: {from: a@example.test}": "smtp: belongs to the smtp adapter",
		bearer + "preset: ssh":         "ssh: needs host and username",
		"preset: githib":               `the nearest is "github"`,
		nowhere + "auth: {sealed: true, credential_env: TOKEN}": "auth.sealed: cannot go with credential_env",
		bearer:                           "needs upstream or allowed_upstreams",
		bearer + "preset: gitea":         "needs upstream or allowed_upstreams",
		nowhere:                          "auth.type: is required",
		nowhere + "auth: {type: plain}":  "auth.type: plain belongs to",
		nowhere + "auth: {type: bearer}": "auth.credential_env: is required",
		nowhere + "auth: {type: header, credential_env: TOKEN}":            "auth.header: type header needs",
		nowhere + "auth: {type: bearer, credential_env: TOKEN, prefix: x}": "go with type header alone",
		nowhere + "auth: {type: basic, credential_env: TOKEN}":             "TOKEN must be user:password",
		nowhere + "auth: {type: bearer, credential_env: TWO_LINES}":        "TWO_LINES holds a line break",
		nowhere + bearer + "timeout: -1s":                                  "negative",
		nowhere + bearer + "capabilities: {read_data: allow}":              "capabilities need a preset",
		nowhere + bearer + "rules: [{match: {command: ls}}]":               "rules[0].match.command",
		bearer + "preset: todoist\ncapabilities: {read: allow}":            `capabilities.read: unknown capability "read"`,
		bearer + "upstream: api.example.test":                              "upstream: must start with http",
		bearer + "upstream: https://a:" + token + "@example.test":          "must not hold a user",
		bearer + "upstream: https://example.test/?a=1":                     "must not have a query",
		bearer + "upstream: https://*.example.test":                        "needs a host",
		bearer + "allowed_upstreams: ['https://api-*.example.test']":       "allowed_upstreams[0]: needs a host",
		bearer + "allowed_upstreams: ['https://example.test/*']":           "its path is a prefix",
	} {
		_, err := tryCompile(config, nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), token) {
			t.Errorf("%q: got %v, want %q", config, err, want)
		}
	}
}

func TestCredentials(t *testing.T) {
	encode := func(s string) string { return base64.RawStdEncoding.EncodeToString([]byte(s)) }
	const login = "sam@example.test:long-password"
	for _, tt := range []struct {
		config, header, value string
		secrets               []string
	}{
		{bearer, "Authorization", "Bearer " + token, []string{token}},
		{"auth: {type: basic, credential_env: LOGIN}", "Authorization", "Basic " + encode(login),
			[]string{login, "long-password", encode(login)}},
		{"auth: {type: basic, credential_env: KEY_AS_USER}", "Authorization", "Basic " + encode(token+":X"),
			[]string{token + ":X", encode(token + ":X"), token}},
		{"auth: {type: header, header: x-api-key, prefix: 'Key ', credential_env: TOKEN}", "X-Api-Key", "Key " + token,
			[]string{token}},
		{"auth: {type: header, header: Authorization, credential_env: WITH_SCHEME}", "Authorization", "Token " + token,
			[]string{"Token " + token, token}},
		{"preset: postmark\nauth: {credential_env: TOKEN}", "X-Postmark-Server-Token", token, []string{token}},
		{"auth: {type: none}", "Authorization", "", nil},
	} {
		e := compile(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, strings.Join(r.Header.Values(tt.header), ","))
		})+tt.config)
		if _, got, err := fetch(t, e, "GET /", tt.header+": the agent's own"); got != tt.value || err != nil {
			t.Errorf("%q sent %q, %v; want %q", tt.config, got, err, tt.value)
		}
		if !slices.Equal(e.Secrets(), tt.secrets) {
			t.Errorf("%q masks %q, want %q", tt.config, e.Secrets(), tt.secrets)
		}
	}
}

func TestMissingCredentialSendsNothing(t *testing.T) {
	upstream := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the upstream was called") })
	e := compile(t, upstream+"auth: {type: bearer, credential_env: UNSET}")
	if _, err := send(t, e, "GET /"); statusOf(err) != 500 || e.MissingCredential() != "UNSET" {
		t.Errorf("got %v, and %q as missing", err, e.MissingCredential())
	}
}

func TestInfoAndAgents(t *testing.T) {
	e := compile(t, bearer+"preset: todoist\nagents: [coder]\nallowed_upstreams: ['https://*.example.test']")
	got, _ := json.Marshal(e.Info())
	const want = `{"name":"api","description":"Todoist API","upstream":"https://api.todoist.com/api/v1",` +
		`"allowed_upstreams":["https://*.example.test"],"dynamic":true,"docs_url":"https://developer.todoist.com/api/v1/"}`
	if string(got) != want {
		t.Errorf("got %s", got)
	}
	if !e.Allows("coder") || e.Allows("other") || !compile(t, nowhere+bearer).Allows("other") {
		t.Error("the agents list is misread")
	}
}
