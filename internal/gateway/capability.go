package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"wardgate/internal/field"
	"wardgate/policy"
)

// compileRules compiles the endpoint's own rules, then those of its capabilities, the most
// specific first and among equals the strictest.
func compileRules(spec Spec, preset *Preset) (*policy.RequestRules, error) {
	if len(spec.Rules) == 0 && len(spec.Capabilities) == 0 {
		return policy.CompileRequestRules(preset.DefaultRules)
	}
	var chosen []policy.Rule
	names := preset.capabilityNames()
	for _, name := range slices.Sorted(maps.Keys(spec.Capabilities)) {
		i := slices.Index(names, name)
		switch {
		case spec.Preset == "":
			return nil, field.At(errors.New("capabilities need a preset"), "capabilities")
		case i < 0:
			return nil, field.At(field.Unknown("capability", name, names), "capabilities", name)
		}
		chosen = append(chosen, preset.Capabilities[i].withAction(spec.Capabilities[name])...)
	}
	slices.SortStableFunc(chosen, func(a, b policy.Rule) int {
		return cmp.Or(slices.Compare(specificity(b.Match), specificity(a.Match)), cmp.Compare(a.Action, b.Action))
	})
	return policy.CompileRequestRules(slices.Concat(spec.Rules, chosen))
}

// withAction returns c's rules with the action that an endpoint chose.
func (c Capability) withAction(action policy.Verdict) []policy.Rule {
	rules := slices.Clone(c.Rules)
	for i := range rules {
		rule := &rules[i]
		rule.Action, rule.Name = action, "capability "+c.Name
		if rule.RateLimit != nil {
			rule.Name += fmt.Sprintf(", rule %d", i+1) // the name is the key of the count
		}
		if action != policy.Allow && rule.Examples != nil {
			// Deny and ask rules match more, so an example of what to leave out may not hold for them.
			rule.Examples = &policy.Examples{Match: rule.Examples.Match}
		}
	}
	return rules
}

// specificity ranks a match; the greater list is the narrower match. It compares the literal
// segments of the path, then its fixed length, then its other text, then the method.
func specificity(m policy.Match) []int {
	var literals, singles int
	closed := m.Path != "" && !strings.HasSuffix(m.Path, "*") && !strings.Contains(m.Path, "**")
	for segment := range strings.SplitSeq(strings.TrimRight(m.Path, "*"), "/") {
		switch strings.Trim(segment, "*") {
		case "":
			singles += min(len(segment), 1)
		default:
			literals++
		}
	}
	text := len(strings.NewReplacer("*", "", "/", "").Replace(m.Path))
	return []int{literals, singles, rank(closed), text, rank(m.Method != "" && m.Method != "*")}
}

func rank(b bool) int {
	if b {
		return 1
	}
	return 0
}
