package gateway

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestThePlannedPathIsTheOneSent(t *testing.T) {
	e := compile(t, bearer+serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI) }))
	for target, want := range map[string]string{
		"":                       "/",
		"/a/":                    "/a/",
		"//a///b":                "/a/b",
		"/a/./b/../c/..":         "/a/",
		"/a/%2e%2E/%62":          "/b",
		"/group%2fproject/x":     "/group%2Fproject/x",
		"/queues/%2F/jobs":       "/queues/%2F/jobs",
		`/a%2Fb/é "\[1]#`:        "/a%2Fb/%C3%A9%20%22%5C%5B1%5D%23",
		"/a:run/b%3Ac;v=1/50%25": "/a:run/b%3Ac;v=1/50%25",
		"/main...next":           "/main...next",
		"/a?q=%2f..&b=x y#&c=%":  "/a?q=%2f..&b=x%20y%23&c=%",
	} {
		if _, got, err := fetch(t, e, "GET "+target); got != "/v1"+want {
			t.Errorf("%q was sent as %q, %v; want %q", target, got, err, "/v1"+want)
		}
	}
}

func TestPathsThatCannotBeReadOneWayAreRefused(t *testing.T) {
	e := compile(t, nowhere+bearer)
	for _, target := range []string{
		"a", "/..", "/a/../..", "/a/..%2Fb", "/a/b%2F%2e%2e", `/a/..\b`, "/a/..%5cb", "/a/..;/b", "/a/.;x/b",
		"/a/..%3B/b", "/a/;x/b",
		"/a/%252e%252e/b", "/a/..%20/b", "/a%00", "/a%0d%0a", "/%c0%ae", "/100%", "/%zz",
	} {
		if _, err := plan(e, "GET "+target); statusOf(err) != 400 {
			t.Errorf("%s: got %v", target, err)
		}
	}
	if _, err := plan(e, "GET /"+strings.Repeat("a", MaxTarget)); statusOf(err) != 414 {
		t.Errorf("a long path: got %v", err)
	}
}

func TestNoSpellingDodgesADenyRule(t *testing.T) {
	e := compile(t, nowhere+bearer+`rules:
  - {match: {path: /admin/keys}, action: deny}
  - {match: {path: "/users/me@home"}, action: deny}
  - {match: {method: DELETE}, action: deny}
  - {match: {path: /*}, action: allow}`)
	for _, request := range []string{
		"GET /admin/keys", "GET /admin/keys/", "GET /admin/keys?x", "GET //admin//keys", "GET /x/../admin/./keys",
		"GET /%61dmin/key%73",
		"GET /admin%2Fkeys", "GET /admin%2f%2Fkeys", `GET /admin\keys`, "GET /admin%5Ckeys", "GET /admin;x/keys;y",
		"GET /admin%3Bx/keys",
		"GET /admin;a%2Fb/keys", "GET /%2561dmin/keys", "GET /admin%252Fkeys", "GET /Admin/KEYS", "GET /users/me%40home",
		"delete /x",
	} {
		if got := verdict(e, request); got != "deny" {
			t.Errorf("%s: got %s", request, got)
		}
	}
	checkVerdicts(t, e, map[string]string{"GET /admin/keys2": "allow", "GET /a%2Fb;c": "allow"})
}

func TestNoSpellingWidensAnAllowRule(t *testing.T) {
	checkVerdicts(t, compile(t, nowhere+bearer+`rules:
  - {match: {path: /tasks/*}, action: allow}
  - {match: {path: /projects/*/issues}, action: allow}
  - {match: {path: /*}, action: deny}`), map[string]string{
		"GET /tasks":                 "allow",
		"GET /%74asks/1/x":           "allow",
		"GET /projects/a%2Fb/issues": "allow",
		"GET /tasks-admin":           "deny",
		"GET /tasks%2Fx":             "deny",
		"GET /tasks;x":               "deny",
		"GET /tasks/../admin":        "deny",
		"GET /projects//issues":      "deny",
		"GET /projects/./issues":     "deny",
		"GET /projects/a/b/issues":   "deny",
		"GET /tasks/..%2Fadmin":      "refused",
	})
}

// checkCanonical holds for any text that is accepted as a path.
func checkCanonical(t interface{ Fatalf(string, ...any) }, raw string) {
	canonical, err := canonicalPath(raw)
	if err != nil {
		return
	}
	if again, err := canonicalPath(canonical); again != canonical {
		t.Fatalf("%q gives %q, and that gives %q, %v", raw, canonical, again, err)
	}
	if u, err := url.Parse("http://host" + canonical); err != nil || u.RequestURI() != canonical {
		t.Fatalf("%q would not be sent as it is: %v, %v", canonical, u, err)
	}
	for _, reading := range append(otherReadings(canonical), canonical) {
		if path.Clean(reading) != reading && path.Clean(reading)+"/" != reading {
			t.Fatalf("%q can be read as %q", raw, reading)
		}
	}
}

func TestCanonicalPathIsStable(t *testing.T) {
	pieces := []string{"/", "/", "a", ".", "..", "%2e", "%2F", "%5c", `\`, ";", "%3b", "%25", "2e", "2F", " ",
		"é", "?", "%"}
	rapid.Check(t, func(t *rapid.T) {
		checkCanonical(t, "/"+strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 10).Draw(t, "pieces"), ""))
	})
}

func FuzzCanonicalPath(f *testing.F) {
	for _, seed := range []string{"/a/../b", "/a%2Fb;c/%252e", `/a\b//`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) { checkCanonical(t, raw) })
}
