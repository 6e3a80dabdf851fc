package gateway

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"wardgate/internal/api"
	"wardgate/internal/conffile"
	"wardgate/policy"
)

const (
	token  = "upstream-token-0123"
	bearer = "auth: {type: bearer, credential_env: TOKEN}\n"
	// nowhere is the upstream of endpoints that only plan and decide.
	nowhere = "upstream: https://api.example.test/v1\n"
)

func lookup(name string) (string, bool) {
	value, ok := map[string]string{
		"TOKEN": token + "\n", "LOGIN": "sam@example.test:long-password", "KEY_AS_USER": token + ":X",
		"WITH_SCHEME": "Token " + token, "TWO_LINES": "one\ntwo",
	}[name]
	return value, ok
}

func tryCompile(config string, presets *Presets) (*Endpoint, error) {
	var spec Spec
	if _, err := conffile.Parse("config.yaml", []byte(config), &spec); err != nil {
		return nil, err
	}
	return Compile("api", spec, presets, lookup)
}

func compile(t testing.TB, config string) *Endpoint {
	t.Helper()
	return compileWith(t, config, nil)
}

func compileWith(t testing.TB, config string, presets *Presets) *Endpoint {
	t.Helper()
	e, err := tryCompile(config, presets)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Close)
	return e
}

// serve starts an upstream, and returns the line of config that names it.
func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return "upstream: " + server.URL + "/v1/\n"
}

// headers reads lines of the form "Name: value".
func headers(lines ...string) http.Header {
	header := http.Header{}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		header.Add(name, value)
	}
	return header
}

func plan(e *Endpoint, request string, header ...string) (*Request, error) {
	method, target, _ := strings.Cut(request, " ")
	return e.Plan(method, target, headers(header...))
}

// verdict answers a request such as "GET /tasks" with allow, ask, deny, or "refused" if it has no plan.
func verdict(e *Endpoint, request string) string {
	r, err := plan(e, request)
	if err != nil {
		return "refused"
	}
	return e.Decide(r, policy.Context{}).Verdict.String()
}

func checkVerdicts(t *testing.T, e *Endpoint, want map[string]string) {
	t.Helper()
	for request, want := range want {
		if got := verdict(e, request); got != want {
			t.Errorf("%s: got %s, want %s", request, got, want)
		}
	}
}

func send(t testing.TB, e *Endpoint, request string, header ...string) (*Response, error) {
	t.Helper()
	r, err := plan(e, request, header...)
	if err != nil {
		t.Fatal(err)
	}
	return e.Send(t.Context(), r, nil, 0, "coder", "127.0.0.1")
}

// fetch is send, and then reads the whole body.
func fetch(t testing.TB, e *Endpoint, request string, header ...string) (*Response, string, error) {
	t.Helper()
	response, err := send(t, e, request, header...)
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return response, string(body), err
}

func statusOf(err error) int {
	if known, ok := errors.AsType[*api.Error](err); ok {
		return api.Failure(known).Status
	}
	return 0
}
