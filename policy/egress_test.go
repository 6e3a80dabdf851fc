package policy_test

import (
	"net/netip"
	"strings"
	"testing"

	"wardgate/policy"
)

const hostLists = `{egress: {
  allow: [packages.example.com, "*.example.org", "git.example.com:22", "127.0.0.1:5432", "[fd12::1]:80", 203.0.113.9],
  deny: [uploads.example.org, "203.0.113.66", "docs.example.org:80"]}}`

func host(t *testing.T, text string) policy.Host {
	t.Helper()
	h, err := policy.ParseHost(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return h
}

func TestHostVerdicts(t *testing.T) {
	p := compile(t, hostLists)
	granted := policy.Context{Grants: []policy.Grant{
		{ID: "g", Host: "granted.example.com:443"}, {ID: "h", Host: "uploads.example.org"}, {ID: "any command"},
	}}
	for target, want := range map[string]policy.Verdict{
		"packages.example.com:443":  policy.Allow,
		"PACKAGES.example.com.:80":  policy.Allow,
		"packages.example.com:8080": policy.Ask,
		"a.packages.example.com:80": policy.Ask,
		"a.b.example.org:443":       policy.Allow,
		"example.org:443":           policy.Ask,
		"notexample.org:443":        policy.Ask,
		"git.example.com:22":        policy.Allow,
		"git.example.com:443":       policy.Ask,
		"uploads.example.org:443":   policy.Deny,
		"Uploads.example.org.:8443": policy.Deny,
		"docs.example.org:80":       policy.Deny,
		"docs.example.org:443":      policy.Allow,
		"granted.example.com:443":   policy.Allow,
		"granted.example.com:80":    policy.Ask,
		"127.0.0.1:5432":            policy.Allow,
		"[::ffff:127.0.0.1]:5432":   policy.Allow,
		"127.0.0.1:80":              policy.Deny,
		"[fd12:0::1]:80":            policy.Allow,
		"10.0.0.1:80":               policy.Deny,
		"203.0.113.9:443":           policy.Allow,
		"203.0.113.10:443":          policy.Ask,
	} {
		if d := p.DecideHost(host(t, target), granted); d.Verdict != want {
			t.Errorf("%s: %s, want %s (%s)", target, d.Verdict, want, d.Reason)
		}
	}
	h := host(t, "granted.example.com:443")
	for spec, want := range map[string]policy.Verdict{
		"mode: workspace":                   policy.Allow,
		"mode: auto-all":                    policy.Deny,
		"egress: {unlisted: deny}":          policy.Deny,
		`egress: {allow: ["*"], deny: [a]}`: policy.Allow,
	} {
		if d := compile(t, spec).DecideHost(h, granted); d.Verdict != want {
			t.Errorf("%s: %s, want %s", spec, d.Verdict, want)
		}
	}
}

func TestResolvedAddresses(t *testing.T) {
	p, own := compile(t, hostLists), []netip.Addr{netip.MustParseAddr("198.51.100.1"), netip.MustParseAddr("10.0.0.2")}
	reaches := func(target, address string) bool {
		return p.CheckAddress(host(t, target), netip.MustParseAddr(address), own) == nil
	}
	const exact, wild, approved = "packages.example.com:443", "a.example.org:443", "new.example.com:443"
	for addresses, want := range map[string][3]bool{
		"203.0.113.1 2001:db8::1 64:ff9b::203.0.113.1":                        {true, true, true},
		"10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 fd00::1 ::ffff:10.0.0.1":  {true, false, false},
		"127.0.0.1 127.9.9.9 ::1 :: 0.0.0.0 0.1.2.3 ::ffff:127.0.0.1":         {},
		"169.254.7.7 fe80::1%lo 224.0.0.1 255.255.255.255 64:ff9b::127.0.0.1": {},
		"2002:7f00:1:: 198.51.100.1 10.0.0.2 203.0.113.66":                    {},
	} {
		for address := range strings.FieldsSeq(addresses) {
			if got := [3]bool{reaches(exact, address), reaches(wild, address), reaches(approved, address)}; got != want {
				t.Errorf("%s is reached by an exact entry, a wildcard and an approval: %v, want %v", address, got, want)
			}
		}
	}
	if !reaches("db.example.com:5432", "127.0.0.1") {
		t.Error("an address that is listed, with its port, is refused")
	}
}

func TestBadHostEntriesNameTheirCause(t *testing.T) {
	for entry, want := range map[string]string{
		"https://example.com": "no URL",
		"10.0.0.0/8":          "no URL or range",
		"example.com:http":    "a port is a number",
		"example.com:0":       "a port is a number",
		"a.*.example.com":     "only at the start",
		"*example.com":        "only at the start",
		"bücher.example":      "xn--",
		"a..example.com":      "between its dots",
		"user@example.com":    "between its dots",
		"":                    "between its dots",
		"127.1":               "four decimal numbers",
		"2130706433":          "four decimal numbers",
		"0x7f000001":          "four decimal numbers",
		"010.0.0.1":           "four decimal numbers",
	} {
		_, err := policy.Compile(policy.Spec{Egress: &policy.Egress{Allow: []string{entry}}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", entry, err, want)
		}
	}
}

func FuzzParseHost(f *testing.F) {
	for _, seed := range []string{"Example.com.:443", "[::ffff:1.2.3.4]:80", "[::1]:22", "*.example.com:1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if h, err := policy.ParseHost(text); err == nil && (host(t, h.String()) != h || !h.IsNamed(text)) {
			t.Errorf("%q is %q, which reads as another", text, h)
		}
	})
}

func TestWhoGetsTheProxy(t *testing.T) {
	p := compile(t, `{mode: workspace, rules: [
	  {match: {command: make}, action: allow, network: false}, {match: {command: ssh}, action: allow, network: true}]}`)
	for line, want := range map[string]string{
		"npm install":           "write, network by host",
		"timeout 5 npm install": "write, network by host",
		"cat notes > copy":      "read-only",
		"make":                  "write",
		"timeout 5 make":        "write",
		"sh -c 'make; true'":    "write",
		"ssh example.com":       "write, network",
	} {
		if got := p.Decide(parse(t, line), inWorkspace).Segments[0].Rights.String(); got != want {
			t.Errorf("%s has %s, want %s", line, got, want)
		}
	}
	unisolated := inWorkspace
	unisolated.NoProxy = "no isolation"
	if p.Decide(parse(t, "npm install"), unisolated).Segments[0].Rights.Proxy ||
		compile(t, "mode: auto-all").Decide(parse(t, "npm install"), inWorkspace).Segments[0].Rights.Proxy {
		t.Error("there is a proxy without isolation, or without egress")
	}
}

func TestAPushAsksUnlessNamed(t *testing.T) {
	const id, none, path = "1111", "0000", "/a/b.git/git-receive-pack"
	push := func(refs ...policy.Ref) policy.Intent {
		return policy.Intent{Operation: policy.Push, Refs: refs, Proxied: true}
	}
	main, work := policy.Ref{Name: "refs/heads/main", Old: id, New: id}, policy.Ref{Name: "refs/heads/agent/a", Old: id, New: id}
	const own = "{match: {operation: push, ref: refs/heads/agent/*}, action: allow}"
	narrow := push(work).Grants("POST", path)
	for _, c := range []struct {
		rules  string
		intent policy.Intent
		grants []policy.Grant
		want   policy.Verdict
	}{
		{"", push(main), nil, policy.Ask},
		{"", policy.Intent{Operation: policy.Push}, nil, policy.Deny},
		{"{action: allow}", push(main), nil, policy.Ask},
		{"{action: deny}", push(main), nil, policy.Deny},
		{"{action: allow}, {match: {operation: push}, action: deny}", push(main), nil, policy.Deny},
		{"{match: {path: /a/*/git-receive-pack}, action: allow}", push(main), nil, policy.Allow},
		{"{action: allow}, " + own, push(work), nil, policy.Allow},
		{own, push(work, main), nil, policy.Ask},
		{"{match: {operation: push, ref: refs/heads/main}, action: deny}, " + own, push(work, main), nil, policy.Deny},
		{"{match: {operation: fetch}, action: deny}", push(main), nil, policy.Ask},
		{"", push(main), []policy.Grant{{Method: "POST", Path: "/*"}, {Host: "example.com"}}, policy.Ask},
		{"", push(work), narrow, policy.Allow},
		{"", push(main), narrow, policy.Ask},
		{"", push(policy.Ref{Name: work.Name, Old: id, New: none}), narrow, policy.Ask},
	} {
		rules, err := policy.CompileRequestRules(specOf(t, "rules: ["+c.rules+"]").Rules)
		if err != nil {
			t.Fatal(err)
		}
		d := rules.Decide("POST", path, c.intent, policy.Context{Grants: c.grants})
		if d.Verdict != c.want || rules.Warnings() != nil {
			t.Errorf("%+v: %s (%s), with warnings %q", c, d.Verdict, d.Reason, rules.Warnings())
		}
	}
}
