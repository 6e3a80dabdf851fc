package gateway

import (
	"fmt"
	"slices"
	"strings"

	"wardgate/policy"
)

// MatchedNothing reports whether Wardgate 0.18 read a * of pattern as a letter, so that no real name matched:
// one before a last *, or one inside a segment.
func MatchedNothing(pattern string) bool {
	if prefix, open := strings.CutSuffix(pattern, "*"); open && !strings.HasSuffix(prefix, "*") {
		return strings.Contains(prefix, "*")
	}
	return slices.ContainsFunc(strings.Split(pattern, "/"), func(segment string) bool {
		return strings.Contains(segment, "*") && segment != "*" && segment != "**"
	})
}

// isDormant reports whether a rule had no effect in Wardgate 0.18, and nothing shows that it is meant to have one here.
// That release knew neither examples nor disjoint.
func (p *Preset) isDormant(rule CapabilityRule) bool {
	if p.standIn {
		// Where the built-in presets end a path with */ or **, the files of that release had a *.
		return MatchedNothing(strings.Replace(strings.TrimSuffix(rule.Match.Path, "/"), "**", "*", 1))
	}
	return !p.Disjoint && rule.Examples == nil && MatchedNothing(rule.Match.Path)
}

// rulesOf returns c's rules with the action that an endpoint chose. A dormant rule lets nothing through.
func (p *Preset) rulesOf(c Capability, action policy.Verdict) []policy.Rule {
	var rules []policy.Rule
	for i, rule := range c.withAction(action) {
		if p.isDormant(c.Rules[i]) {
			if action == policy.Allow {
				continue
			}
			rule.Action = policy.Deny // left out, an ask could fall to a broader allow
		}
		rules = append(rules, rule)
	}
	return rules
}

// dormantWarnings names the dormant rules of the capabilities that are allowed or asked for.
func (p *Preset) dormantWarnings(chosen map[string]policy.Verdict) []string {
	step := "give the rule examples in the preset"
	if p.standIn {
		step = "remove presets_dir, whose folder does not exist"
	}
	var warnings []string
	for _, c := range p.Capabilities {
		for _, rule := range c.Rules {
			if chosen[c.Name] != policy.Deny && p.isDormant(rule) {
				warnings = append(warnings, fmt.Sprintf(
					"capability %s does not let %q through, as in Wardgate 0.18 (%s); if it should, %s",
					c.Name, strings.TrimSpace(rule.Match.Method+" "+rule.Match.Path), rule.Source, step))
			}
		}
	}
	return warnings
}
