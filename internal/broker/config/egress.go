package config

import (
	"fmt"
	"maps"
	"slices"

	"wardgate/internal/conffile"
	"wardgate/policy"
)

// listsInEgress reports whether the commands of some conclave reach the endpoint.
func (s *Spec) listsInEgress(endpoint string) bool {
	lists := func(c *ConclavePolicy) bool {
		return c != nil && c.Egress != nil && slices.Contains(c.Egress.Endpoints, endpoint)
	}
	for _, conclave := range s.Conclaves {
		if lists(&conclave.ConclavePolicy) {
			return true
		}
	}
	return lists(s.Pairing.Conclave)
}

// egress finds the endpoints that a conclave lists, and returns its block with their placeholders.
func (b *builder) egress(given *policy.Egress) (*policy.Egress, []*Endpoint, error) {
	if given == nil {
		return nil, nil, nil
	}
	egress := *given
	var endpoints []*Endpoint
	for i, name := range egress.Endpoints {
		endpoint := b.Endpoints[name]
		if endpoint == nil {
			return nil, nil, conffile.At(conffile.Unknown("endpoint", name, slices.Collect(maps.Keys(b.Endpoints))), i)
		}
		if len(endpoint.Hosts()) == 0 {
			const format = "commands cannot reach endpoint %q: that takes HTTP, an upstream with a host's name, " +
				"and a credential that is not sealed"
			return nil, nil, conffile.At(fmt.Errorf(format, name), i)
		}
		for _, earlier := range endpoints {
			if host := earlier.SharesHost(endpoint.Endpoint); host != "" && earlier != endpoint {
				const format = "endpoints %q and %q both have the host %s; list one, or give one other hosts"
				return nil, nil, conffile.At(fmt.Errorf(format, earlier.Name, name, host), i)
			}
		}
		endpoints = append(endpoints, endpoint)
		egress.Placeholders = append(egress.Placeholders, endpoint.Variables()...)
		if host := endpoint.GitHost(); host != "" && !allowsSSH(egress.Allow, host) {
			egress.GitHosts = append(egress.GitHosts, host)
		}
	}
	return &egress, endpoints, nil
}

func allowsSSH(entries []string, name string) bool {
	allow, _ := policy.ParseHostPatterns(entries) // the policy reports a bad entry
	ssh := policy.Host{Name: name, Port: 22}
	return slices.ContainsFunc(allow, func(p policy.HostPattern) bool { return p.Matches(ssh) })
}

// EndpointAt returns the endpoint that serves a host to the conclave's commands, or nil.
func (c *Conclave) EndpointAt(h policy.Host) *Endpoint {
	if i := slices.IndexFunc(c.Endpoints, func(e *Endpoint) bool { return e.ServesHost(h) }); i >= 0 {
		return c.Endpoints[i]
	}
	return nil
}
