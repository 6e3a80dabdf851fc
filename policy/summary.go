package policy

import (
	"fmt"
	"slices"

	"wardgate/internal/api"
)

// Summary tells an agent what a conclave lets it do.
type Summary struct {
	Rules     []string `json:"rules,omitempty"` // such as "allow git status", top down
	Unmatched string   `json:"unmatched"`       // what becomes of any other command
	Redirects string   `json:"redirects"`       // the verdict on writing a file with >
	Network   bool     `json:"network,omitempty"`
	Egress    *Egress  `json:"egress,omitempty"`   // the hosts that commands reach unless they are read-only
	NoProxy   string   `json:"no_proxy,omitempty"` // why they reach none on this daemon
	Mode      Mode     `json:"mode,omitempty"`
	Fallback  string   `json:"fallback,omitempty"` // why Mode is not the configured one
}

// Summary describes in a few lines what becomes of the commands of an agent of that tier. answered is
// what the handlers make of an ask at once, which is Ask unless they answer without asking anyone.
func (p *Policy) Summary(tier Tier, answered Verdict) Summary {
	outcome := func(v Verdict) Verdict { return p.Outcome(v, tier, answered) }
	s := Summary{
		Unmatched: outcome(p.unmatched(false)).String(),
		Redirects: outcome(p.redirects(true)).String(),
		Network:   p.spec.Network && p.spec.Mode != Workspace,
		Egress:    p.Egress(),
		Mode:      p.spec.Mode,
	}
	if readOnly := outcome(p.unmatched(true)).String(); readOnly != s.Unmatched {
		s.Unmatched = readOnly + " if read-only, else " + s.Unmatched
	} else if p.spec.Mode == Workspace && outcome(Allow) == Allow {
		s.Unmatched += ", in the sandbox; its changes can be undone"
	}
	for _, r := range p.rules {
		text := outcome(r.Action).String() + " " + r.Match.String()
		if r.Network != nil && *r.Network {
			text += ", with the network"
		} else if r.withholdsNetwork() && p.hosts != nil {
			text += ", with no network"
		}
		if r.TimeRange != nil {
			text += ", at set times"
		}
		for _, limit := range r.limits {
			text += fmt.Sprintf(", at most %d in %s", limit.Max, limit.Window)
		}
		s.Rules = append(s.Rules, text)
	}
	return s
}

// Outcome is what becomes of a command that the rules give the verdict v. For the rest, see Summary.
func (p *Policy) Outcome(v Verdict, tier Tier, answered Verdict) Verdict {
	if !p.Offers(api.ToolExec, tier) {
		return Deny
	}
	if slices.Contains(p.spec.Tools.Ask, api.ToolExec) {
		v = min(v, Ask)
	}
	switch {
	case v != Ask:
		return v
	case p.approvesAsks(tier):
		return Allow
	}
	return answered
}

func (p *Policy) approvesAsks(tier Tier) bool { return tier.ApprovesAsks() || p.spec.Mode == AutoAll }

// May says in words what the segment may do: its rights, and a redirect that writes although they do not.
func (s SegmentDecision) May() string {
	if s.Late != "" {
		return "decided late, when it is reached"
	}
	if s.WritesFile && !s.Rights.Write {
		return "writes a file by its redirect, else " + s.Rights.String()
	}
	return s.Rights.String()
}

// Placed is the segment's text, and what holds it if that is not the line itself.
func (s SegmentDecision) Placed() string {
	if s.Within == "" {
		return s.Text
	}
	return "[in " + s.Within + "] " + s.Text
}

// Answer is the segment's verdict, or "late".
func (s SegmentDecision) Answer() string {
	if s.Late != "" && s.Verdict == Allow {
		return "late"
	}
	return s.Verdict.String()
}
