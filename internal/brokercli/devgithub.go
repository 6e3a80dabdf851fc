package brokercli

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"wardgate/internal/broker/config"
	"wardgate/internal/broker/gateway"
	"wardgate/policy"
)

const (
	devGitHubEndpoint = "github"
	publicGitHub      = "github.com"
)

// enterpriseHost is the GitHub Enterprise Server that gh would use, or "" for GitHub itself.
func enterpriseHost() string {
	if host := strings.ToLower(os.Getenv("GH_HOST")); host != publicGitHub {
		return host
	}
	return ""
}

// addGitHub is `wardgate dev --github`: it gives the commands of the conclave that dev serves the github preset.
// It finds the token where gh does.
func addGitHub(spec *config.Spec) error {
	endpoint := gateway.Spec{Preset: "github"}
	variables := []string{"GH_TOKEN", "GITHUB_TOKEN"}
	if host := enterpriseHost(); host != "" {
		endpoint.Upstream = "https://" + host + "/api/v3"
		variables = []string{"GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"}
	}
	i := slices.IndexFunc(variables, func(name string) bool { return strings.TrimSpace(os.Getenv(name)) != "" })
	if i < 0 {
		return fmt.Errorf("--github needs a token in %s or %s, as in: %[1]s=$(gh auth token) wardgate dev --github",
			variables[0], variables[1])
	}
	if _, taken := spec.Endpoints[devGitHubEndpoint]; taken {
		return fmt.Errorf("the config has an endpoint named %s already; list it in egress.endpoints, and leave out --github",
			devGitHubEndpoint)
	}
	endpoint.Auth.CredentialEnv = variables[i]
	const reads, writes = "--github, for reads", "--github, for writes"
	endpoint.Rules = []policy.Rule{
		{Name: writes, Action: policy.Ask, Match: policy.Match{Operation: policy.Mutation}},
		{Name: reads, Action: policy.Allow, Match: policy.Match{Operation: policy.Query, Path: "/graphql"}},
		{Name: reads, Action: policy.Allow, Match: policy.Match{Operation: policy.Fetch}},
		{Name: reads, Action: policy.Allow, Match: policy.Match{Method: http.MethodGet}},
		{Name: reads, Action: policy.Allow, Match: policy.Match{Method: http.MethodHead}},
		{Name: writes, Action: policy.Ask},
	}
	if spec.Endpoints == nil {
		spec.Endpoints = map[string]config.EndpointSpec{}
	}
	spec.Endpoints[devGitHubEndpoint] = config.EndpointSpec{Spec: endpoint}
	for name, conclave := range spec.Conclaves {
		if name == devConclaveName || len(spec.Conclaves) == 1 {
			conclave.Egress = cmp.Or(conclave.Egress, &policy.Egress{})
			conclave.Egress.Endpoints = append(conclave.Egress.Endpoints, devGitHubEndpoint)
			spec.Conclaves[name] = conclave
		}
	}
	return nil
}
