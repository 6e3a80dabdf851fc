package policy

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"wardgate/internal/conffile"
)

// Egress says which hosts a conclave's commands may reach through the proxy.
type Egress struct {
	Allow     []string `yaml:"allow" json:"allow,omitempty" doc:"Hosts that commands may reach: NAME, *.NAME or an address, on ports 80 and 443 unless one is given."`
	Deny      []string `yaml:"deny" json:"deny,omitempty" doc:"Hosts that they may not reach, on any port unless one is given. It wins over all else."`
	Unlisted  Unlisted `yaml:"unlisted" json:"unlisted,omitempty" doc:"What becomes of any other host: ask (the default) or deny."`
	Endpoints []string `yaml:"endpoints" json:"endpoints,omitempty" doc:"Endpoints that commands reach through the gateway, by the names in each one's hosts."`

	// The broker fills these in, from those endpoints.
	Placeholders []string `yaml:"-" json:"placeholders,omitempty"` // the variables for their credentials
	GitHosts     []string `yaml:"-" json:"git_hosts,omitempty"`    // whose SSH remotes go through the gateway too
}

// Unlisted is the verdict on a host that no list names.
type Unlisted string

// Values lists the verdicts.
func (Unlisted) Values() []string { return []string{Ask.String(), Deny.String()} }

// UnmarshalText implements encoding.TextUnmarshaler.
func (u *Unlisted) UnmarshalText(text []byte) error {
	*u = Unlisted(text)
	return conffile.OneOf("verdict", string(text), u.Values()...)
}

// hostLists is a compiled Egress.
type hostLists struct {
	Egress
	allow, deny []HostPattern
}

// compileEgress returns nil for a conclave without a proxy.
func compileEgress(spec Spec) (_ *hostLists, err error) {
	if spec.Egress == nil && spec.Mode != Workspace {
		return nil, nil
	}
	lists := &hostLists{Egress: *cmp.Or(spec.Egress, &Egress{})}
	lists.Unlisted = cmp.Or(lists.Unlisted, Unlisted(Ask.String()))
	if lists.allow, err = ParseHostPatterns(lists.Allow); err != nil {
		return nil, conffile.At(err, "egress", "allow")
	}
	if lists.deny, err = ParseHostPatterns(lists.Deny); err != nil {
		return nil, conffile.At(err, "egress", "deny")
	}
	return lists, nil
}

// ParseHostPatterns reads a list of hosts from a config.
func ParseHostPatterns(entries []string) ([]HostPattern, error) {
	patterns := make([]HostPattern, len(entries))
	for i, entry := range entries {
		var err error
		if patterns[i], err = ParseHostPattern(entry); err != nil {
			return nil, conffile.At(err, i)
		}
	}
	return patterns, nil
}

// Egress returns the lists in force, or nil if commands get no proxy. The caller must not change them.
func (p *Policy) Egress() *Egress {
	if p.hosts == nil {
		return nil
	}
	return &p.hosts.Egress
}

// withholdsNetwork reports whether a call's winning rule, which may be nil, says network: false.
func (r *rule) withholdsNetwork() bool { return r != nil && r.Network != nil && !*r.Network }

// DeniesHost reports whether h is closed, even as an endpoint's host.
func (p *Policy) DeniesHost(h Host) bool { return p.hosts == nil || p.hosts.denying(h) != "" }

// denying names the entry of the deny list that covers h, if any does.
func (l *hostLists) denying(h Host) string {
	for i, entry := range l.deny {
		if entry.matchesName(h.Name) && (entry.Port == 0 || entry.Port == h.Port) {
			return "egress.deny " + l.Deny[i]
		}
	}
	return ""
}

const hintHost = "ask the operator to add it to the conclave's egress.allow"

// DecideHost answers a connection by its host's name alone. [Policy.CheckAddress] must pass what that resolves to.
func (p *Policy) DecideHost(h Host, ctx Context) Decision {
	d := Decision{
		Risk:        riskWrite + riskNetwork,
		SideEffects: true,
		Network:     true,
		AutoApprove: p.approvesAsks(ctx.Tier),
	}
	d.settle(h.String(), p.hosts.answer(h, ctx))
	return d
}

func (l *hostLists) answer(h Host, ctx Context) answer {
	switch {
	case l == nil:
		return answer{reason: "this conclave has no egress", hint: hintHost}
	case !ctx.Tier.Exec():
		return answer{reason: fmt.Sprintf("the %s tier allows no connections", ctx.Tier), hint: hintTier}
	}
	if entry := l.denying(h); entry != "" {
		return answer{reason: "denied by " + entry, rule: entry, hint: "use another host"}
	}
	// Nobody is asked about an address that could not be dialled anyway.
	if address, err := netip.ParseAddr(h.Name); err == nil {
		if why := l.whyClosed(h, address, nil); why != "" {
			return answer{reason: "it is " + why, hint: hintHost}
		}
	}
	if i := slices.IndexFunc(l.allow, func(entry HostPattern) bool { return entry.Matches(h) }); i >= 0 {
		entry := "egress.allow " + l.Allow[i]
		return answer{verdict: Allow, reason: "allowed by " + entry, rule: entry}
	}
	unlisted := answer{reason: "the host is not in egress.allow", hint: hintHost}
	if string(l.Unlisted) != Ask.String() {
		return unlisted
	}
	if i := slices.IndexFunc(ctx.Grants, h.grantedBy); i >= 0 {
		id := ctx.Grants[i].ID
		return answer{verdict: Allow, reason: "allowed by grant " + id, grant: id}
	}
	unlisted.verdict = Ask
	return unlisted
}

func (h Host) grantedBy(g Grant) bool {
	if g.Host == "" {
		return false
	}
	pattern, err := ParseHostPattern(g.Host)
	return err == nil && pattern.Matches(h)
}

// CheckAddress refuses an address that an allowed host has resolved to, if the lists do not reach that far.
// own lists the addresses of the broker's host. Its error is a [*Refusal].
func (p *Policy) CheckAddress(h Host, address netip.Addr, own []netip.Addr) error {
	address = address.Unmap().WithZone("")
	if why := p.hosts.whyClosed(h, address, own); why != "" {
		return &Refusal{Reason: fmt.Sprintf("%s: its address, %s, is %s", h, address, why), Hint: hintHost}
	}
	return nil
}

func (l *hostLists) whyClosed(h Host, address netip.Addr, own []netip.Addr) string {
	byAddress := Host{Name: address.String(), Port: h.Port}
	lists := func(h Host) bool {
		return slices.ContainsFunc(l.allow, func(entry HostPattern) bool { return !entry.wild && entry.Matches(h) })
	}
	switch class, entry := classOf(address, own), l.denying(byAddress); {
	case entry != "":
		return "denied by " + entry
	case class == localAddress && !lists(byAddress):
		return "loopback, link-local or the broker's own, which only an entry by address reaches"
	case class == privateAddress && !lists(byAddress) && !lists(h):
		return "private, which only an exact entry reaches"
	}
	return ""
}
