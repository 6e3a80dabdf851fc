package brokercli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"gopkg.in/yaml.v3"

	"wardgate/internal/api"
	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/audit"
	"wardgate/internal/term"
	"wardgate/policy"
)

type suggestCmd struct {
	Min   int           `default:"2" help:"How often a person must have approved the like. Default ${default}."`
	Since time.Duration `default:"720h" help:"How far back to look. Default ${default}."`
}

func (*suggestCmd) Help() string {
	return "It prints YAML to read and paste: hosts for egress.allow, and rules to put above the one that asks. " +
		"What a person also denied is left out."
}

// draft is a rule that would have spared some approvals.
type draft struct {
	scope            api.Scope
	grant            policy.Grant
	approved, denied int
}

// suggestions is a part of a config: by "conclaves" or "endpoints", and then by name.
type suggestions map[string]map[string]*suggested

type suggested struct {
	Rules  []*yaml.Node            `yaml:"rules,omitempty"`
	Egress map[string][]*yaml.Node `yaml:"egress,omitempty"`
}

func (s suggestions) on(scope api.Scope) *suggested {
	kind, name := scope.Kind()+"s", scope.Name()
	if s[kind] == nil {
		s[kind] = map[string]*suggested{}
	}
	s[kind][name] = cmp.Or(s[kind][name], &suggested{})
	return s[kind][name]
}

func (c *suggestCmd) Run(ctx context.Context, p *program) error {
	drafts := map[string]*draft{}
	hosts := hostDrafts{}
	err := p.eachAction(ctx, c.Since, func(r *audit.Record) error {
		if r.Tool == api.ToolConnect {
			hosts.note(r)
			return nil
		}
		if r.Narrow == nil || !approval.ByPerson(r.Approver) {
			return nil
		}
		var offers []policy.Grant
		if err := json.Unmarshal(r.Narrow, &offers); err != nil {
			return fmt.Errorf("record %d: %w", r.Seq, err)
		}
		for _, offer := range offers {
			if offer.Pin != nil && offer.Pin.Writes != nil {
				continue // no rule answers the ask of a redirect
			}
			wide := policy.ChooseGrants([]policy.Grant{offer}, true)[0]
			key := string(r.Scope) + " " + wide.String()
			drafts[key] = cmp.Or(drafts[key], &draft{scope: r.Scope, grant: offer})
			if drafts[key].grant.String() != offer.String() {
				drafts[key].grant = wide // the approvals differ in their operands
			}
			if r.Phase == audit.End {
				drafts[key].approved++
			} else {
				drafts[key].denied++
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	document := suggestions{}
	for conclave := range hosts {
		if entries := hosts.entries(conclave, c.Min); entries != nil {
			document.on(api.ConclaveScope(conclave)).Egress = map[string][]*yaml.Node{"allow": entries}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(drafts)) {
		d := drafts[key]
		if d.approved < c.Min || d.denied > 0 {
			continue
		}
		rule := &yaml.Node{}
		if err := rule.Encode(policy.SuggestRule(d.grant)); err != nil {
			return err
		}
		rule.HeadComment = fmt.Sprintf("approved %d times: %s", d.approved, term.Line(d.grant.String()))
		section := document.on(d.scope)
		section.Rules = append(section.Rules, rule)
	}
	if len(document) == 0 {
		p.printf("# Nothing was approved %d times or more.\n", c.Min)
		return nil
	}
	encoder := yaml.NewEncoder(p.stdout)
	encoder.SetIndent(2)
	return cmp.Or(encoder.Encode(document), encoder.Close())
}
