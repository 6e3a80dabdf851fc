package gateway

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"wardgate/policy"
)

func inspect(t *testing.T, e *Endpoint, request, contentType, body string, header ...string) (*Request, error) {
	t.Helper()
	r, err := plan(e, request, append(header, "Content-Type: "+contentType)...)
	if err != nil {
		t.Fatal(request, err)
	}
	return r, e.Inspect(r, func() (io.Reader, error) {
		if body == "" {
			return nil, nil
		}
		return strings.NewReader(body), nil
	})
}

func TestOnlyAClearQueryIsOne(t *testing.T) {
	const json, form = "application/json; charset=utf-8", "application/x-www-form-urlencoded"
	e := compile(t, nowhere+bearer)
	for want, cases := range map[policy.Operation][][3]string{
		policy.Query: {
			{"POST /graphql", json, `{"query": "{ viewer { login } }"}`},
			{"POST /graphql", json, `{"query": "query Q($a: Int) { a(x: \"mutation {\") ...F } fragment F on T { mutation }",
				"variables": {"a": 1}, "operationName": null}`},
			{"POST /api/graphql", json, `[{"query": "# mutation\r\n{a}"}, {"query": "{b}"}]`},
			{"POST /graphql", form, `{"query": "{a}"}`},
			{"POST /graphql", "application/graphql", `{a}`},
			{"GET /graphql?query=%7Ba%7D", "", ""},
		},
		policy.Mutation: {
			{"POST /graphql", json, `{"query": "mutation { a }"}`},
			{"POST /graphql", json, `{"query": "\u006dutation{a}"}`},
			{"POST /graphql", json, `{"query": "query A {a} mutation B {b}", "operationName": "A"}`},
			{"POST /graphql", json, `{"query": "subscription { a }"}`},
			{"POST /graphql", json, `{"query": "{a} #\rmutation{b}"}`},
			{"POST /graphql", json, `{"query": "{a}", "query": "mutation{a}"}`},
			{"POST /graphql", json, `{"query": "mutation{a}", "query": "{a}"}`},
			{"POST /graphql", json, `{"query": "{a}", "Query": "mutation{a}"}`},
			{"POST /graphql", json, `{"query": "{a}", "extensions": {"persistedQuery": {}}}`},
			{"POST /graphql", json, `[{"query": "{a}"}, {"query": "mutation{a}"}]`},
			{"POST /graphql", json, `{"query": "{a}"} {"query": "mutation{a}"}`},
			{"POST /graphql", json, `{"query": "` + strings.Repeat("{a", 50_000) + `"}`},
			{"POST /graphql", json, `[]`},
			{"POST /graphql", json, ""},
			{"POST /graphql", "application/json; charset=utf-7", `{"query": "{a}"}`},
			{"POST /graphql?query=mutation%7Ba%7D", json, `{"query": "{a}"}`},
			{"POST /graphql", form, `{"query": "{a}", "variables": "&query=mutation{a}&"}`},
			{"POST /GraphQL", json, `{"query": "{a}"}`},
			{"GET /graphql?query=mutation%7Ba%7D", "", ""},
		},
		"": {{"POST /graphql/other", json, `{"query": "{a}"}`}, {"GET /repos/acme/graphql", "", ""}},
	} {
		for _, c := range cases {
			if r, err := inspect(t, e, c[0], c[1], c[2]); err != nil || r.Operation != want {
				t.Errorf("%.200q: got %q, %v; want %q", c, r.Operation, err, want)
			}
		}
	}
}

func packets(lines ...string) (text string) {
	for _, line := range lines {
		text += fmt.Sprintf("%04x%s", len(line)+4, line)
	}
	return text + flushPacket
}

var (
	oneID  = strings.Repeat("1", 40)
	update = oneID + " " + strings.Repeat("2", 40) + " "
)

func TestAPushShowsAllItsRefs(t *testing.T) {
	e := compile(t, nowhere+bearer)
	plain := packets("shallow "+oneID, update+"refs/heads/main\x00 report-status", update+"refs/tags/v1\n") + "PACK"
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(zipper, plain)
	zipper.Close()
	signed := packets("push-cert\x00report-status", "certificate version 0.1\n", "\n", update+"refs/he", "ads/main\n",
		update+"refs/tags/v1\n", "-----BEGIN PGP SIGNATURE-----\n", "-----END PGP SIGNATURE-----\n", "push-cert-end\n")
	for _, c := range [][4]string{
		{"POST /a/b.git/git-receive-pack", "", plain, "Accept: */*"},
		{"POST /a/b/Git-Receive-Pack/", "", plain, "Accept: */*"},
		{"POST /a/b.git%2Fgit-receive-pack;x", "", plain, "Accept: */*"},
		{"PUT /anything", "application/x-git-receive-pack-request", plain, "Accept: */*"},
		{"POST /a/b.git/git-receive-pack", "", zipped.String(), "Content-Encoding: gzip"},
		{"POST /a/b.git/git-receive-pack", "", signed, "Accept: */*"},
	} {
		r, err := inspect(t, e, c[0], c[1], c[2], c[3])
		if err != nil || r.Operation != policy.Push || len(r.Refs) != 2 || r.Refs[0].String() != update+"refs/heads/main" ||
			r.Refs[1].Name != "refs/tags/v1" || r.IsProbe() {
			t.Errorf("%q: got %+v, %v", c, r.Intent, err)
		}
	}
	for body, want := range map[string]string{
		"PACK":                             "cannot be checked",
		packets("hello"):                   "cannot be checked",
		packets(update + "refs/heads/*"):   "cannot be checked",
		packets(update + "refs/a/../main"): "cannot be checked",
		packets(update + "refs/a")[:90]:    "cannot be checked",
		strings.Repeat(strings.TrimSuffix(packets(update+"refs/a"), flushPacket), MaxPushRefs+1) + flushPacket: "push fewer",
	} {
		if _, err := inspect(t, e, "POST /git-receive-pack", "", body); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.100q: got %v, want %q", body, err, want)
		}
	}
}

func FuzzReadRefs(f *testing.F) {
	f.Add(packets(update + "refs/heads/main\x00caps"))
	f.Add(packets("push-cert\x00", "a\n\n"+update+"refs/x\n-----BEGIN \n", "push-cert-end\n"))
	f.Fuzz(func(t *testing.T, body string) {
		refs, err := readRefs(strings.NewReader(body))
		lines := make([]string, len(refs))
		for i, ref := range refs {
			lines[i] = ref.String()
		}
		if again, _ := readRefs(strings.NewReader(packets(lines...))); err == nil && !slices.Equal(refs, again) {
			t.Errorf("%v, written out, reads as %v", refs, again)
		}
	})
}

func TestFetches(t *testing.T) {
	const pack = "application/x-git-upload-pack-request"
	e := compile(t, nowhere+bearer)
	for c, want := range map[[3]string]policy.Operation{
		{"GET /a.git/info/refs?service=git-upload-pack"}:                                        policy.Fetch,
		{"GET /a.git/info/refs?service=git-receive-pack"}:                                       policy.Fetch,
		{"POST /a.git/git-upload-pack", pack, "0000"}:                                           policy.Fetch,
		{"POST /contents/git-upload-pack", "application/json", "{}"}:                            "",
		{"POST /contents/git-upload-pack?content=x", pack, "0000"}:                              "",
		{"POST /a.git/info/lfs/objects/batch", lfsType, `{"operation": "download"}`}:            policy.Fetch,
		{"POST /a.git/info/lfs/objects/batch", lfsType, `{"operation": "upload"}`}:              policy.Push,
		{"POST /a/info/lfs/objects/batch", lfsType, `{"operation":"download","Operation":"u"}`}: policy.Push,
	} {
		if r, err := inspect(t, e, c[0], c[1], c[2]); err != nil || r.Operation != want {
			t.Errorf("%q: got %q, %v; want %q", c, r.Operation, err, want)
		}
	}
}

func TestWhereACommandsRequestGoes(t *testing.T) {
	const github, own = bearer + "preset: github\n", "upstream: https://git.example.com/api/v3\n"
	for _, c := range []struct{ config, hosts, request, want string }{
		{github, "api.github.com github.com", "api.github.com:443 /user", "https://api.github.com /user"},
		{github, "api.github.com github.com", "github.com:80 /a/b/info/refs", "https://github.com /a/b/info/refs"},
		{github + own, "git.example.com", "git.example.com:443 /api/v3/user", "https://git.example.com/api/v3 /user"},
		{github + own, "git.example.com", "git.example.com:443 /api/graphql", "https://git.example.com/api /graphql"},
		{github + own, "git.example.com", "git.example.com:443 /a/b/info/refs", "https://git.example.com /a/b/info/refs"},
		{github + own, "git.example.com", "git.example.com:443 /api/v3/../v3x", "refused"},
		{bearer + own, "git.example.com", "git.example.com:443 /a/b/info/refs", "refused"},
		{bearer + own + "hosts: [api.example.com]", "api.example.com", "api.example.com:443 /user", "https://git.example.com/api/v3 /user"},
		{bearer + "upstream: http://db.example.com:9200", "db.example.com:9200", "db.example.com:9200 /", "http://db.example.com:9200 /"},
		{bearer + "preset: plausible", "plausible.io", "plausible.io:443 /api/event", "https://plausible.io/api /event"},
	} {
		e := compile(t, c.config)
		target, path, _ := strings.Cut(c.request, " ")
		host, _ := policy.ParseHost(target)
		got := "refused"
		if r, err := e.PlanProxied(host, "GET", path, http.Header{}, false); err == nil {
			got = r.Upstream + " " + r.Path
		}
		if got != c.want || strings.Join(e.Hosts(), " ") != c.hosts || !e.ServesHost(host) {
			t.Errorf("%+v: goes to %s, and the hosts are %q", c, got, e.Hosts())
		}
	}
}

func TestTheReadingCapabilityCoversQueriesOnlyForCommands(t *testing.T) {
	preset, err := builtInPresets().find("github")
	if err != nil {
		t.Fatal(err)
	}
	spec := Spec{Capabilities: map[string]policy.Verdict{"read_data": policy.Allow}}
	if rules := readRules(spec, preset); rules != nil {
		t.Errorf("an endpoint that no conclave lists has gained %v", rules)
	}
	spec.ForCommands = true
	open := readRules(spec, preset)
	spec.Rules = []policy.Rule{{Match: policy.Match{Path: "/repos/acme/secret/*"}}}
	if held := readRules(spec, preset); open[1].Action != policy.Allow || held[0].Action != policy.Ask || held[1].Action != policy.Ask {
		t.Errorf("the rules are %v, and beside a deny rule %v", open, held)
	}
}
