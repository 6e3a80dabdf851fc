package gateway

import (
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"wardgate/policy"
)

func TestHeadersThatGoUpstream(t *testing.T) {
	seen := make(chan http.Header, 1)
	e := compile(t, bearer+serve(t, func(_ http.ResponseWriter, r *http.Request) { seen <- r.Header }))
	r, err := plan(e, "GET /",
		"Authorization: Bearer agent-key", "X-Api-Key: agent-key", "Proxy-Authorization: Basic x",
		"Connection: close, X-Private", "X-Private: 1", "Upgrade: websocket", "TE: trailers",
		"Wardgate-Id: 1", "X-Wardgate-Anything: 1", "X-Agent-Id: admin", "X_Agent_Id: admin", "X-Forwarded-For: 10.0.0.1",
		"X-Forwarded-Host: x",
		"Range: bytes=0-3", "If-Range: x", "Accept-Encoding: br", "Accept-Charset: utf-16",
		"Accept: text/csv", "Cookie: a=1", "X-Twice: 1", "X-Twice: 2")
	if err != nil {
		t.Fatal(err)
	}
	stored, _ := json.Marshal(r)
	var loaded Request
	if err := json.Unmarshal(stored, &loaded); err != nil || !reflect.DeepEqual(&loaded, r) {
		t.Fatalf("%s does not load as it was: %v", stored, err)
	}
	if strings.Contains(string(stored), "agent-key") || strings.Contains(string(stored), token) {
		t.Errorf("the plan holds a secret: %s", stored)
	}
	response, err := e.Send(t.Context(), &loaded, nil, 0, "coder", "::1")
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	want := headers("Authorization: Bearer "+token, "X-Agent-Id: coder", "X-Forwarded-For: ::1", "User-Agent: wardgate",
		"Accept-Encoding: gzip", "Accept: text/csv", "Cookie: a=1", "X-Twice: 1", "X-Twice: 2")
	if got := <-seen; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}

func TestRequestsThatAreRefused(t *testing.T) {
	e := compile(t, nowhere+bearer)
	for _, tt := range []struct {
		request, header string
		status          int
	}{
		{"POST /a", "X-HTTP-Method-Override: DELETE", 400},
		{"POST /a", "x_http_method: DELETE", 400},
		{"GET /a", "X-Original-URL: /admin", 400},
		{"POST /a?x=1&_method=DELETE", "A: b", 400},
		{"POST /a?%5Fmethod=DELETE", "A: b", 400},
		{"GET /a", "X-Wardgate-Sealed-Authorization: abc", 400},
		{"GET /a", "X-Wardgate-Upstream: https://api.example.test/v1", 400},
		{"GET /a", "A: b\r\nC: d", 400},
		{"trace /a", "A: b", 405},
		{"CONNECT /a", "A: b", 405},
		{"G(T /a", "A: b", 405},
	} {
		if _, err := plan(e, tt.request, tt.header); statusOf(err) != tt.status {
			t.Errorf("%+v: got %v", tt, err)
		}
	}
	if _, err := plan(e, "GET /a?method=flickr.photos&payment_method=card"); err != nil {
		t.Error(err)
	}
}

func TestDynamicUpstreams(t *testing.T) {
	e := compile(t, bearer+`allowed_upstreams: ["https://*.one.test", "https://**.many.test/api/", "http://[::1]:81"]`)
	for named, want := range map[string]string{
		"https://A.One.test":             "https://a.one.test/x",
		"https://a.one.test:443/":        "https://a.one.test/x",
		"https://a.b.many.test/api":      "https://a.b.many.test/api/x",
		"https://a.many.test/api/v2":     "https://a.many.test/api/v2/x",
		"http://[::1]:81":                "http://[::1]:81/x",
		"https://one.test":               "",
		"https://a.b.one.test":           "",
		"https://a。b.one.test":           "",
		"https://.one.test":              "",
		"https://*.one.test":             "",
		"https://a.one.test.other.test":  "",
		"https://a.one.test:8443":        "",
		"http://a.one.test":              "",
		"https://a.one.test@other.test":  "",
		"https://u@a.one.test":           "",
		"https://a.one.test?":            "",
		"https://a.one.test#":            "",
		"https://many.test/api":          "",
		"https://a.many.test/api-admin":  "",
		"https://a.many.test/api/../x":   "",
		"https://a.many.test/api/..%2Fx": "",
		"":                               "",
	} {
		r, err := plan(e, "GET /x", UpstreamHeader+": "+named)
		if want == "" && statusOf(err) != 400 || want != "" && (err != nil || r.URL() != want || len(r.Header) > 0) {
			t.Errorf("%q: got %+v, %v; want %q", named, r, err, want)
		}
	}
	if _, err := plan(e, "GET /x"); statusOf(err) != 400 {
		t.Errorf("no header: got %v", err)
	}
}

func TestDynamicUpstreamCannotCarryThePathPastTheRules(t *testing.T) {
	e := compile(t, bearer+`allowed_upstreams: ["https://api.test", "https://api.test/v1"]
rules:
  - {match: {path: /public/drafts}, action: deny}
  - {match: {path: /secret}, action: deny}
  - {match: {path: /public/*}, action: allow, rate_limit: {max: 5}}`)
	for _, tt := range [][3]string{
		{"/v1", "/public/a", "allow"},
		{"/public", "/public/a", "allow"},
		{"/admin", "/public/a", "deny"},
		{"/public/drafts", "/", "deny"},
		{"/public", "/secret", "deny"},
	} {
		r, err := plan(e, "GET "+tt[1], UpstreamHeader+": https://api.test"+tt[0])
		if err != nil {
			t.Fatal(err)
		}
		d := e.Decide(r, policy.Context{})
		if d.Verdict.String() != tt[2] || d.Verdict == policy.Allow && len(d.Limits) != 1 {
			t.Errorf("%q: got %+v", tt, d)
		}
	}
}

func TestStoredRequestCannotTakeTheCredentialToAFormerUpstream(t *testing.T) {
	former := compile(t, bearer+serve(t, func(http.ResponseWriter, *http.Request) {
		t.Error("the former upstream was called")
	}))
	r, err := plan(former, "GET /")
	if err != nil {
		t.Fatal(err)
	}
	for _, r.Dynamic = range []bool{false, true} {
		if _, err := compile(t, bearer+nowhere).Send(t.Context(), r, nil, 0, "coder", ""); statusOf(err) != 400 {
			t.Errorf("got %v", err)
		}
	}
}

func BenchmarkPlanAndDecide(b *testing.B) {
	e := compile(b, bearer+
		"preset: github\ncapabilities: {read_data: allow, create_issues: allow, manage_labels: ask, manage_repos: deny}")
	header := headers("Authorization: Bearer agent-key", "Accept: */*", "User-Agent: curl")
	b.ReportAllocs()
	for b.Loop() {
		r, err := e.Plan("GET", "/repos/acme/site/issues?state=open", header)
		if err != nil || e.Decide(r, policy.Context{}).Verdict != policy.Allow {
			b.Fatal(err)
		}
	}
}
