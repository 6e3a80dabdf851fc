package policy

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"wardgate/internal/field"
)

// RequestRules are the compiled rules of an endpoint.
type RequestRules struct{ rules []rule }

// CompileRequestRules checks an endpoint's rules and runs their examples. Errors lie under "rules".
func CompileRequestRules(rules []Rule) (*RequestRules, error) {
	compiled, err := compileRules(rules, ruleKind{prepareRequestRule, matchesRequestExample})
	if err != nil {
		return nil, err
	}
	return &RequestRules{compiled}, nil
}

// Warnings reports the rules that can never win.
func (r *RequestRules) Warnings() []string { return neverWin(r.rules) }

// Decide answers a request. escapedPath is the path as it will be sent, without the endpoint's
// prefix and without the query.
func (r *RequestRules) Decide(method, escapedPath string, ctx Context) Decision {
	req := newRequest(method, escapedPath)
	d := Decision{Risk: methodRisk(method), Network: true, AutoApprove: ctx.Tier.ApprovesAsks()}
	d.SideEffects = d.Risk > riskRead
	subject := quote(method + " " + escapedPath)
	if !ctx.Tier.Endpoints() {
		d.Reason, d.Hint = fmt.Sprintf("%s: the %s tier allows no requests", subject, ctx.Tier), hintTier
		return d
	}
	d.Reason = subject + ": no rule allows it"
	for i := range r.rules {
		if rule := &r.rules[i]; rule.matchesRequest(req) && rule.when.holds(ctx.Now) {
			d.Verdict, d.Reason, d.Rule, d.Limits = rule.Action, subject+": "+rule.reason(), rule.label, slices.Clone(rule.limits)
			break
		}
	}
	switch d.Verdict {
	case Deny:
		d.Hint = "use a method and path that the endpoint allows, or ask its operator for a rule"
	case Ask:
		if i := slices.IndexFunc(ctx.Grants, req.grantedBy); i >= 0 {
			d.Verdict, d.Grant = Allow, ctx.Grants[i].ID
			d.Reason = subject + ": allowed by grant " + d.Grant
		}
	}
	return d
}

// A request holds the two ways in which an upstream may read a path.
type request struct {
	method string
	path   string // decoded, but for the escapes of / and %
	loose  string // wholly decoded
}

func newRequest(method, escapedPath string) request {
	escapedPath = cmp.Or(escapedPath, "/")
	return request{method, normalPath(escapedPath), unescape(escapedPath)}
}

// normalPath decodes a path while it keeps an escaped slash apart from a real one.
func normalPath(escaped string) string {
	if !strings.Contains(escaped, "%") {
		return escaped
	}
	segments := strings.Split(escaped, "/")
	for i, segment := range segments {
		segments[i] = strings.ReplaceAll(strings.ReplaceAll(unescape(segment), "%", "%25"), "/", "%2F")
	}
	return strings.Join(segments, "/")
}

// unescape decodes text. A stray % makes it text that was never encoded.
func unescape(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}

// matchesRequest lets an allow rule match only the path as it is sent, and the others any reading of it.
func (r *rule) matchesRequest(req request) bool {
	anyMethod := r.Match.Method == "" || r.Match.Method == "*"
	if r.Action == Allow {
		return (anyMethod || r.Match.Method == req.method) && r.subject.match(req.path) && (r.subject.all || !climbs(req.loose))
	}
	if !anyMethod && !strings.EqualFold(r.Match.Method, req.method) {
		return false
	}
	clean := path.Clean(req.loose)
	return r.subject.match(req.path) || r.subject.match(clean) || !r.subject.open && r.subject.match(clean+"/")
}

func (req request) grantedBy(g Grant) bool {
	if g.forCommands() || g.Folder != nil {
		return false
	}
	r := rule{Rule: Rule{Match: Match{Method: g.Method}, Action: Allow}, subject: compileGlob(normalPath(g.Path), Allow)}
	if g.Pin != nil {
		r.subject = glob{prefix: normalPath(g.Path)}
	}
	return r.matchesRequest(req)
}

func prepareRequestRule(r *rule) error {
	m := r.Match
	r.subject = compileGlob(normalPath(m.Path), r.Action)
	const wrongKind = "this belongs to a conclave's rules; an endpoint's match on method and path"
	return cmp.Or(
		field.At(errorIf(m.Command != "", wrongKind), "match", "command"),
		field.At(errorIf(m.Args != nil, wrongKind), "match", "args"),
		field.At(errorIf(m.ArgsPattern != "", wrongKind), "match", "args_pattern"),
		field.At(errorIf(m.CwdPattern != "", wrongKind), "match", "cwd_pattern"),
		field.At(errorIf(m.ReadOnly != nil, wrongKind), "match", "read_only"),
		field.At(errorIf(r.Network != nil, wrongKind), "network"),
		field.At(errorIf(r.Timeout != 0, "set the timeout on the endpoint, not on its rule"), "timeout"),
		field.At(checkMethod(m.Method), "match", "method"),
		field.At(checkPath(m.Path), "match", "path"),
	)
}

func checkMethod(method string) error {
	return errorIf(method != "*" && strings.Trim(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-") != "",
		"give one method in upper case, such as GET, or *")
}

func checkPath(pattern string) error {
	return cmp.Or(
		errorIf(pattern != "" && pattern[0] != '/' && pattern[0] != '*', "a path starts with /"),
		errorIf(strings.Contains(pattern, "?"), "a path is matched without its query, and ? is no wildcard"),
	)
}

func matchesRequestExample(r *rule, example string) (bool, error) {
	method, target, ok := strings.Cut(example, " ")
	if !ok || !strings.HasPrefix(target, "/") {
		return false, fmt.Errorf("%q is not a request such as \"GET /tasks/1\"", example)
	}
	target, _, _ = strings.Cut(target, "?")
	return r.matchesRequest(newRequest(method, target)), nil
}
