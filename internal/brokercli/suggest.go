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
	return "It prints YAML to read and paste, above the rule that asks. What a person also denied is left out."
}

// draft is a rule that would have spared some approvals.
type draft struct {
	scope            api.Scope
	grant            policy.Grant
	approved, denied int
}

func (c *suggestCmd) Run(ctx context.Context, p *program) error {
	drafts := map[string]*draft{}
	err := p.eachAction(ctx, c.Since, func(r *audit.Record) error {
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
	// kind -> name -> "rules" -> rules
	document := map[string]map[string]map[string][]*yaml.Node{}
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
		kind, name := d.scope.Kind(), d.scope.Name()
		if document[kind+"s"] == nil {
			document[kind+"s"] = map[string]map[string][]*yaml.Node{}
		}
		section := document[kind+"s"]
		section[name] = map[string][]*yaml.Node{"rules": append(section[name]["rules"], rule)}
	}
	if len(document) == 0 {
		p.printf("# Nothing was approved %d times or more.\n", c.Min)
		return nil
	}
	encoder := yaml.NewEncoder(p.stdout)
	encoder.SetIndent(2)
	return cmp.Or(encoder.Encode(document), encoder.Close())
}
