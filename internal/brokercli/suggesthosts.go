package brokercli

import (
	"fmt"
	"maps"
	"slices"

	"gopkg.in/yaml.v3"

	"wardgate/internal/api"
	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/audit"
	"wardgate/policy"
)

// hostDrafts has, for each conclave, the entries of egress.allow that would have spared some approvals.
type hostDrafts map[string]map[string]*hostDraft

type hostDraft struct {
	lines  map[string]bool // that reached it on a person's word; one answer holds for all of a line's connections
	denied bool
}

func (drafts hostDrafts) note(r *audit.Record) {
	host, err := policy.ParseHost(r.Line)
	if err != nil || r.Ruled != policy.Ask.String() || r.Grant == "" && !approval.ByPerson(r.Approver) {
		return
	}
	conclave, entry := r.Scope.Name(), host.Entry()
	if drafts[conclave] == nil {
		drafts[conclave] = map[string]*hostDraft{}
	}
	d := drafts[conclave][entry]
	if d == nil {
		d = &hostDraft{lines: map[string]bool{}}
		drafts[conclave][entry] = d
	}
	// An exact entry would open a private address that the approval did not.
	if r.Phase != audit.End || r.Failure == string(api.Refused) && r.Upstream == "" {
		d.denied = true
	}
	d.lines[r.Parent] = true
}

// entries lists a conclave's hosts that were approved at least so often, and never denied.
func (drafts hostDrafts) entries(conclave string, least int) (entries []*yaml.Node) {
	for _, entry := range slices.Sorted(maps.Keys(drafts[conclave])) {
		if d := drafts[conclave][entry]; len(d.lines) >= least && !d.denied {
			node := &yaml.Node{LineComment: fmt.Sprintf("approved or granted for %d lines", len(d.lines))}
			node.SetString(entry)
			entries = append(entries, node)
		}
	}
	return entries
}
