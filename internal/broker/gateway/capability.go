package gateway

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"wardgate/internal/conffile"
	"wardgate/policy"
)

// effectiveRules lists the endpoint's own rules, then those of its capabilities, the most
// specific first and among equals the strictest.
func effectiveRules(spec Spec, preset *Preset) ([]policy.Rule, error) {
	if spec.usesDefaults() {
		return preset.defaults(), nil
	}
	names := preset.capabilityNames()
	for _, name := range slices.Sorted(maps.Keys(spec.Capabilities)) {
		if spec.Preset == "" {
			return nil, conffile.At(errors.New("capabilities need a preset"), "capabilities")
		}
		if !slices.Contains(names, name) {
			return nil, conffile.At(conffile.Unknown("capability", name, names), "capabilities", name)
		}
	}
	var rules []policy.Rule
	for _, c := range preset.Capabilities {
		action, chosen := spec.Capabilities[c.Name]
		if chosen || preset.Disjoint && len(spec.Capabilities) > 0 {
			rules = append(rules, preset.rulesOf(c, action)...) // the zero action denies
		}
	}
	slices.SortStableFunc(rules, func(a, b policy.Rule) int {
		return cmp.Or(slices.Compare(specificity(b.Match), specificity(a.Match)), cmp.Compare(a.Action, b.Action))
	})
	return slices.Concat(spec.Rules, readRules(spec, preset), rules), nil
}

func (s *Spec) usesDefaults() bool { return len(s.Rules) == 0 && len(s.Capabilities) == 0 }

// withAction returns c's rules with the action that an endpoint chose.
func (c Capability) withAction(action policy.Verdict) []policy.Rule {
	rules := make([]policy.Rule, len(c.Rules))
	for i, rule := range c.Rules {
		if action != policy.Allow && rule.Examples != nil {
			// Deny and ask rules match more, so an example of what to leave out may not hold for them.
			rule.Examples = &policy.Examples{Match: rule.Examples.Match}
		}
		rules[i] = policy.Rule{
			Match: rule.Match, Action: action, Message: rule.Message, Examples: rule.Examples,
			Name: "capability " + c.Name, Source: rule.Source,
		}
	}
	return rules
}

// specificity ranks a match; the greater list is the narrower match. It compares the literal
// segments of the path, then its single * segments, whether its end is closed, its text, and the method.
func specificity(m policy.Match) []int {
	var literals, singles int
	closed := m.Path != "" && !strings.HasSuffix(m.Path, "*") && !strings.Contains(m.Path, "**")
	for segment := range strings.SplitSeq(strings.TrimRight(m.Path, "*"), "/") {
		singles += oneIf(segment == "*")
		literals += oneIf(strings.Trim(segment, "*") != "")
	}
	text := len(strings.NewReplacer("*", "", "/", "").Replace(m.Path))
	return []int{literals, singles, oneIf(closed), text, oneIf(m.Method != "" && m.Method != "*")}
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}
