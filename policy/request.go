package policy

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"wardgate/internal/conffile"
)

// RequestRules are the compiled rules of an endpoint.
type RequestRules struct {
	rules     requestRuleList
	forPushes requestRuleList // those that name pushes
}

type requestRuleList []*rule

// CompileRequestRules checks an endpoint's rules and runs their examples. Errors lie under "rules".
func CompileRequestRules(rules []Rule) (*RequestRules, error) {
	compiled, err := compileRules(rules, ruleKind{prepareRequestRule, matchesRequestExample})
	if err != nil {
		return nil, err
	}
	forPushes := slices.DeleteFunc(slices.Clone(compiled), func(r *rule) bool { return !r.Match.namesPushes() })
	return &RequestRules{compiled, forPushes}, nil
}

// Warnings reports the rules that can never win.
func (r *RequestRules) Warnings() []string { return neverWin(r.rules) }

// Decide answers a request. escapedPath is the path as it will be sent, without the endpoint's
// prefix and without the query. readings are further ways, decoded, in which an upstream may read it.
func (r *RequestRules) Decide(method, escapedPath string, intent Intent, ctx Context, readings ...string) Decision {
	req := newRequest(method, escapedPath, readings)
	req.intent = intent
	d := Decision{Risk: intent.risk(method), Network: true, AutoApprove: ctx.Tier.ApprovesAsks()}
	d.SideEffects = d.Risk > riskRead
	subject := quote(method + " " + escapedPath)
	if intent.Operation != "" {
		subject += ", a " + intent.Operation.Describe()
	}
	if !ctx.Tier.Endpoints() {
		d.Reason, d.Hint = fmt.Sprintf("%s: the %s tier allows no requests", subject, ctx.Tier), hintTier
		return d
	}
	d.Reason = subject + ": no rule allows it"
	rule := r.rules.winner(req, ctx.Now)
	// A rule that was not written with pushes in mind lets none through.
	unnamed := rule == nil && intent.Proxied || rule != nil && rule.Action == Allow && !rule.Match.namesPushes()
	if intent.Operation == Push && unnamed {
		d.Verdict, d.Reason = Ask, subject+": a push asks unless a rule names pushes"
		if rule != nil {
			d.Limits = slices.Clone(rule.limits)
		}
		rule = r.forPushes.winner(req, ctx.Now)
	}
	if rule != nil {
		d.Verdict = rule.Action
		d.Reason = subject + ": " + rule.because
		d.Rule = rule.label
		d.Limits = append(d.Limits, rule.limits...)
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

// winner returns the first rule that matches the path as it is sent. An earlier rule that matches
// another reading of the path wins only by being stricter.
func (rules requestRuleList) winner(req request, now time.Time) *rule {
	var asks *rule
	for _, rule := range rules {
		switch sent, read := rule.matchesRequest(req); {
		case !sent && !read, !rule.when.holds(now), !rule.matchesIntent(req.intent):
		case rule.Action == Allow:
			return cmp.Or(asks, rule)
		case rule.Action == Deny, sent:
			return rule
		default:
			asks = cmp.Or(asks, rule)
		}
	}
	return nil
}

// A request holds the ways in which an upstream may read a path.
type request struct {
	method   string
	path     string   // decoded, but for the escapes of / and %
	folded   string   // the same in lower case
	readings []string // wholly decoded, cleaned, in lower case, with and without a last slash
	intent   Intent
	climbs   bool // some reading has a ".."
}

func newRequest(method, escapedPath string, readings []string) request {
	req := request{method: method, path: normalPath(cmp.Or(escapedPath, "/"))}
	req.folded = strings.ToLower(req.path)
	for _, reading := range append(slices.Clip(readings), unescape(escapedPath)) {
		clean := strings.ToLower(path.Clean("/" + reading))
		req.readings = append(req.readings, clean, clean+"/")
		req.climbs = req.climbs || climbs(reading)
	}
	return req
}

// normalPath decodes a path while it keeps an escaped slash apart from a real one.
func normalPath(escaped string) string {
	if !strings.Contains(escaped, "%") {
		return escaped
	}
	elements := strings.Split(escaped, "/")
	for i, element := range elements {
		elements[i] = strings.ReplaceAll(strings.ReplaceAll(unescape(element), "%", "%25"), "/", "%2F")
	}
	return strings.Join(elements, "/")
}

// unescape decodes text. A stray % makes it text that was never encoded.
func unescape(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}

// matchesRequest reports whether the rule matches the path as it is sent, and whether it matches
// another reading of it. An allow rule knows no other reading.
func (r *rule) matchesRequest(req request) (sent, read bool) {
	if method := r.Match.Method; method != "" && method != "*" && method != req.method {
		if r.Action == Allow || !strings.EqualFold(method, req.method) {
			return false, false
		}
	}
	if r.Action == Allow {
		return r.subject.all || !req.climbs && r.subject.match(req.path), false
	}
	return r.subject.match(req.folded), slices.ContainsFunc(req.readings, r.subject.match)
}

func (req request) grantedBy(g Grant) bool {
	switch {
	case g.forCommands() || g.Folder != nil || g.Host != "":
		return false
	case req.intent.Operation == Push && !g.match().namesPushes():
		return false
	case g.Pin != nil && slices.ContainsFunc(req.intent.Refs, Ref.Deletes):
		return false
	}
	r := rule{Rule: Rule{Match: g.match(), Action: Allow}, subject: glob{prefix: normalPath(g.Path)}}
	if g.Pin == nil {
		r.subject = compileGlob(normalPath(g.Path), Allow)
	}
	sent, _ := r.matchesRequest(req)
	return sent && r.matchesIntent(req.intent)
}

func prepareRequestRule(r *rule) error {
	m := r.Match
	pattern := normalPath(m.Path)
	if r.Action != Allow {
		pattern = strings.ToLower(pattern)
	}
	r.subject = compileGlob(pattern, r.Action)
	const wrongKind = "this belongs to a conclave's rules; an endpoint's match on method and path"
	return cmp.Or(
		conffile.At(errorIf(m.Command != "", wrongKind), "match", "command"),
		conffile.At(errorIf(m.Args != nil, wrongKind), "match", "args"),
		conffile.At(errorIf(m.ArgsPattern != "", wrongKind), "match", "args_pattern"),
		conffile.At(errorIf(m.CwdPattern != "", wrongKind), "match", "cwd_pattern"),
		conffile.At(errorIf(m.ReadOnly != nil, wrongKind), "match", "read_only"),
		conffile.At(errorIf(r.Network != nil, wrongKind), "network"),
		conffile.At(errorIf(r.Timeout != 0, "set the timeout on the endpoint, not on its rule"), "timeout"),
		conffile.At(checkRequestMatch(m), "match"),
	)
}

func checkRequestMatch(m Match) error {
	return cmp.Or(
		conffile.At(checkMethod(m.Method), "method"),
		conffile.At(checkPath(m.Path), "path"),
		conffile.At(conffile.OneOf("operation", string(m.Operation), m.Operation.Values()...), "operation"),
		conffile.At(errorIf(m.Ref != "" && m.Operation != Push, "this goes with operation: push"), "ref"),
		conffile.At(errorIf(m.Ref != "" && !strings.HasPrefix(m.Ref, "refs/"), "write refs/heads/NAME in full"), "ref"),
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
	sent, read := r.matchesRequest(newRequest(method, target, nil))
	return sent || read, nil
}
