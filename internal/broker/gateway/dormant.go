package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"wardgate/policy"
)

// MatchedNothing reports whether the AGPL Wardgate read a * of pattern as a letter, so that no real name matched:
// one before a last *, or one inside a segment.
func MatchedNothing(pattern string) bool {
	if prefix, open := strings.CutSuffix(pattern, "*"); open && !strings.HasSuffix(prefix, "*") {
		return strings.Contains(prefix, "*")
	}
	return slices.ContainsFunc(strings.Split(pattern, "/"), func(segment string) bool {
		return strings.Contains(segment, "*") && segment != "*" && segment != "**"
	})
}

// isDormant reports whether a rule had no effect in the AGPL Wardgate, and nothing shows that it should have one.
// That release knew neither examples nor disjoint.
func (p *Preset) isDormant(rule CapabilityRule) bool {
	if p.standIn {
		// Where the built-in presets end a path with */ or **, the files of that release had a *.
		return MatchedNothing(strings.Replace(strings.TrimSuffix(rule.Match.Path, "/"), "**", "*", 1))
	}
	return !p.Disjoint && rule.Examples == nil && MatchedNothing(rule.Match.Path)
}

// isDormantDefault is isDormant for one of default_rules, which the AGPL Wardgate ignored. Those in the
// operator's own config are the operator's word; a file in presets_dir may be anybody's.
func (p *Preset) isDormantDefault(rule policy.Rule) bool {
	return p.inFile && !p.Disjoint && rule.Examples == nil && rule.Action != policy.Deny
}

// appendRule adds a rule to rules. A dormant one lets nothing through.
func appendRule(rules []policy.Rule, rule policy.Rule, dormant bool) []policy.Rule {
	if dormant {
		if rule.Action == policy.Allow {
			return rules
		}
		rule.Action = policy.Deny // left out, an ask could fall to a broader allow
	}
	return append(rules, rule)
}

// rulesOf returns c's rules with the action that an endpoint chose.
func (p *Preset) rulesOf(c Capability, action policy.Verdict) []policy.Rule {
	var rules []policy.Rule
	for i, rule := range c.withAction(action) {
		rules = appendRule(rules, rule, p.isDormant(c.Rules[i]))
	}
	return rules
}

// defaults returns the rules of an endpoint that has neither rules nor capabilities.
func (p *Preset) defaults() []policy.Rule {
	var rules []policy.Rule
	for _, rule := range p.DefaultRules {
		rules = appendRule(rules, rule, p.isDormantDefault(rule))
	}
	return rules
}

// dormantWarnings names the dormant rules that would allow or ask for a request to the endpoint.
func (p *Preset) dormantWarnings(spec Spec) []string {
	step := "give the rule examples in the preset"
	if p.standIn {
		step = "remove presets_dir, whose folder does not exist"
	}
	var warnings []string
	warn := func(owner string, match policy.Match, source string) {
		request := cmp.Or(strings.TrimSpace(match.Method+" "+match.Path), "*")
		warnings = append(warnings, fmt.Sprintf(
			"%s does not let %q through, as in the AGPL Wardgate (%s); if it should, %s",
			owner, request, source, step))
	}
	for _, rule := range p.DefaultRules {
		if spec.usesDefaults() && p.isDormantDefault(rule) {
			warn("default_rules", rule.Match, rule.Source)
		}
	}
	for _, c := range p.Capabilities {
		for _, rule := range c.Rules {
			if spec.Capabilities[c.Name] != policy.Deny && p.isDormant(rule) {
				warn("capability "+c.Name, rule.Match, rule.Source)
			}
		}
	}
	return warnings
}
