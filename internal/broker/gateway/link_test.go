package gateway

import (
	"net/url"
	"strings"
	"testing"
)

func TestAddressesInAResponse(t *testing.T) {
	const own = "https://api.example.test/v1"
	e := compile(t, bearer+nowhere+"allowed_upstreams: ['https://*.example.test']")
	for _, tt := range []struct{ upstream, header, want string }{
		{"", "Location: " + own + "/a%2Fb?x=%2f#top", "/api/a%2Fb?x=%2f#top"},
		{"", "Location: HTTPS://API.example.test:443/v1/a", "/api/a"},
		{"", "Location: /v1/a", "/api/a"},
		{"", "Location: ../pulls", "/api/repos/o/pulls"},
		{"", "Content-Location: ?page=2", "/api/repos/o/r/issues?page=2"},
		{"", "Location: /v10/a", own + "0/a"},
		{"", "Location: /v1/../ui/", "https://api.example.test/ui/"},
		{"", "Location: https://api.example.test.example.com/v1/a", "https://api.example.test.example.com/v1/a"},
		{"", "Location: " + own + "/repositories/7/issues", "/api/repositories/7/issues"},
		{"", "Link: <" + own + "/repositories/7/issues?page=2>; rel=next", "</api/repos/o/r/issues?page=2>; rel=next"},
		{"", `Link: </v1/a,b>; title="</v1/c>", <https://example.com/>`,
			`</api/a,b>; title="</v1/c>", <https://example.com/>`},
		{"https://eu.example.test/v2", "Location: /v2/a", "/api/a"},
		{"https://eu.example.test/v2", "Location: " + own + "/a", own + "/a"},
	} {
		var named []string
		if tt.upstream != "" {
			named = []string{UpstreamHeader + ": " + tt.upstream}
		}
		r, err := plan(e, "GET /repos/o/r/issues", named...)
		if err != nil {
			t.Fatal(err)
		}
		sent, _ := url.Parse(r.URL())
		header := headers(tt.header)
		e.rewriteLinks(r, sent, header)
		if name, _, _ := strings.Cut(tt.header, ":"); header.Get(name) != tt.want {
			t.Errorf("%s: got %s, want %s", tt.header, header.Get(name), tt.want)
		}
	}
}
