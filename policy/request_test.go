package policy_test

import (
	"strings"
	"testing"

	"wardgate/policy"
)

func TestRequestRules(t *testing.T) {
	rules, err := policy.CompileRequestRules(specOf(t, `
rules:
  - {match: {path: /tasks/secret}, action: deny, examples: {match: ["GET /tasks/secret?a=b"], no_match: [GET /tasks]}}
  - {match: {method: DELETE}, action: deny}
  - {match: {path: /review/*}, action: ask}
  - {match: {method: GET, path: /tasks/*}, action: allow}
  - {match: {method: "*", path: /projects/*/issues}, action: allow}
  - {match: {path: /my files}, action: allow}
  - {match: {method: GET, path: /tasks/1}, action: deny}`).Rules)
	if err != nil {
		t.Fatal(err)
	}
	if got := rules.Warnings(); len(got) != 1 || !strings.HasPrefix(got[0], "rule 7 can never win: rule 4") {
		t.Errorf("got the warnings %q", got)
	}
	ctx := withGrants(policy.RequestGrant("POST", "/review/a*"), policy.Grant{Method: "PUT", Path: "/*"}, policy.Grant{Command: "git"})
	for request, want := range map[string]policy.Verdict{
		"GET /tasks":                 policy.Allow,
		"GET /t%61sks/1":             policy.Allow,
		"POST /tasks":                policy.Deny,
		"GET /tasks-admin":           policy.Deny,
		"GET /tasks/s%65cret":        policy.Deny,
		"GET /tasks/Secret/":         policy.Deny,
		"GET /tasks//secret":         policy.Deny,
		"GET /tasks/secret%2F":       policy.Deny,
		"GET /tasks/..%2Fadmin":      policy.Deny,
		"GET /projects/a%2Fb/issues": policy.Allow,
		"GET /projects/a/b/issues":   policy.Deny,
		"delete /projects/a/issues":  policy.Deny,
		"GET /my%20files":            policy.Allow,
		"GET /review-old":            policy.Ask,
		"GET /x/../review/a":         policy.Deny, // only another reading asks, and no rule allows this one
		"POST /review/a*":            policy.Allow,
		"POST /review/ab":            policy.Ask,
		"PUT /review/b":              policy.Allow,
		"PUT /tasks/secret":          policy.Deny,
	} {
		method, path, _ := strings.Cut(request, " ")
		if d := rules.Decide(method, path, policy.Intent{}, ctx); d.Verdict != want {
			t.Errorf("%s: got %s, want %s (%s)", request, d.Verdict, want, d.Reason)
		}
	}
	if rules.Decide("GET", "/tasks/secret;v=1", policy.Intent{}, ctx, "/tasks/secret").Verdict != policy.Deny {
		t.Error("a further reading does not count")
	}
	if rules.Decide("GET", "/tasks", policy.Intent{}, policy.Context{Tier: policy.Paranoid}).Verdict != policy.Deny {
		t.Error("the paranoid tier sends requests")
	}
}

func TestBadRequestRulesAreLoadErrors(t *testing.T) {
	for rule, want := range map[string]string{
		`{match: {command: ls}}`:             "rules[0].match.command",
		`{network: true}`:                    "rules[0].network",
		`{match: {method: "GET,POST"}}`:      "rules[0].match.method",
		`{match: {path: tasks}}`:             "starts with /",
		`{match: {path: "/a?b=c"}}`:          "without its query",
		`{examples: {match: [/tasks]}}`:      "is not a request",
		`{examples: {no_match: ["GET /a"]}}`: "the rule matches",
	} {
		if _, err := policy.CompileRequestRules(specOf(t, "rules: ["+rule+"]").Rules); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", rule, err, want)
		}
	}
}
