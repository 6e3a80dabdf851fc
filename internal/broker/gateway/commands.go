package gateway

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"wardgate/internal/api"
	"wardgate/internal/conffile"
	"wardgate/policy"
)

// PresetCommands is what a preset knows of the programs that use its service, such as git.
type PresetCommands struct {
	GitUpstream string   `yaml:"git_upstream" json:"git_upstream,omitempty" doc:"Where git is served. Default, and if the endpoint sets its own upstream: at the root of upstream's host."`
	GitUser     string   `yaml:"git_user" json:"git_user,omitempty" doc:"With this user, git's requests carry a token as the password of basic auth."`
	Variables   []string `yaml:"variables" json:"variables,omitempty" doc:"Variables in which programs look for the credential. Commands find a placeholder there."`
	Reads       string   `yaml:"reads" json:"reads,omitempty" doc:"The capability that also covers git's fetches and GraphQL's queries, once a conclave lists the endpoint."`
}

// commandAccess is how commands reach an endpoint, through the proxy.
type commandAccess struct {
	hosts     []policy.HostPattern
	names     []string // hosts, as text
	variables []string
	base      base   // the upstream
	git       string // the base URL of git, if the preset has one
	gitHost   string
	gitAuth   string // the Authorization for git, if it is not the API's
}

func (e *Endpoint) compileCommands(spec Spec, preset *Preset) (err error) {
	c := &e.commands
	if e.upstream == "" || e.credential.sealed {
		if spec.Hosts != nil {
			return conffile.At(errors.New("needs an upstream, and a credential that is not sealed"), "hosts")
		}
		return nil
	}
	c.base, _ = parseBase(e.upstream, false) // it has parsed before
	c.names = []string{c.base.host + c.base.port}
	if known := preset.Commands; known != nil {
		git := base{scheme: c.base.scheme, host: c.base.host, port: c.base.port}
		if known.GitUpstream != "" && (spec.Upstream == "" || e.upstream == preset.Upstream) {
			if git, err = parseBase(known.GitUpstream, false); err != nil {
				return conffile.At(fmt.Errorf("its git_upstream %w", err), "preset")
			}
		}
		c.git, c.gitHost = git.String(), git.host
		c.variables = known.Variables
		c.names = slices.Compact(append(c.names, git.host+git.port))
		if token, bearer := strings.CutPrefix(e.credential.value, "Bearer "); bearer && known.GitUser != "" {
			encoded := base64.StdEncoding.EncodeToString([]byte(known.GitUser + ":" + token))
			c.gitAuth = "Basic " + encoded
			e.credential.secrets = append(e.credential.secrets, strings.TrimRight(encoded, "="))
		}
	}
	if spec.Auth.CredentialEnv != "" {
		c.variables = append(slices.Clip(c.variables), spec.Auth.CredentialEnv)
	}
	if spec.Hosts == nil {
		c.hosts, _ = policy.ParseHostPatterns(c.names) // an upstream that no command can name has no hosts
		return nil
	}
	c.names = spec.Hosts
	if c.hosts, err = policy.ParseHostPatterns(spec.Hosts); err != nil {
		return conffile.At(err, "hosts")
	}
	if i := slices.IndexFunc(c.hosts, policy.HostPattern.IsWild); i >= 0 {
		return conffile.At(errors.New("each name stands for the one upstream, so give it in full"), "hosts", i)
	}
	return nil
}

// Hosts lists the names by which commands reach the endpoint. It is empty if they cannot.
func (e *Endpoint) Hosts() []string { return e.commands.names[:len(e.commands.hosts)] }

// ServesHost reports whether h is among the endpoint's hosts.
func (e *Endpoint) ServesHost(h policy.Host) bool {
	return slices.ContainsFunc(e.commands.hosts, func(p policy.HostPattern) bool { return p.Matches(h) })
}

// SharesHost returns a host that both endpoints serve, or "".
func (e *Endpoint) SharesHost(other *Endpoint) string {
	for i, p := range e.commands.hosts {
		for _, port := range []uint16{80, 443} {
			if other.ServesHost(policy.Host{Name: p.Name, Port: cmp.Or(p.Port, port)}) {
				return e.commands.names[i]
			}
		}
	}
	return ""
}

// GitHost returns the name of the preset's git host if commands reach that by HTTPS on its usual port, or else "".
func (e *Endpoint) GitHost() string {
	c := &e.commands
	if c.git != "https://"+c.gitHost || !e.ServesHost(policy.Host{Name: c.gitHost, Port: 443}) {
		return ""
	}
	return c.gitHost
}

// Variables lists those in which a command finds a placeholder for the credential.
func (e *Endpoint) Variables() []string { return e.commands.variables }

// PlanProxied is [Endpoint.Plan] for a request that a command has sent to one of the endpoint's hosts.
// target starts at that host's root. lfs says that the server has named it in its answer to an LFS batch.
func (e *Endpoint) PlanProxied(h policy.Host, method, target string, header http.Header, lfs bool) (*Request, error) {
	if header.Get(UpstreamHeader) != "" {
		return nil, badRequest("a command names its upstream by the host; leave out %s", UpstreamHeader)
	}
	r, err := e.Plan(method, target, header)
	if err != nil {
		return nil, err
	}
	whole := r.Path
	r.Upstream, r.Path = e.locate(h, whole, lfs || isGitPath(whole))
	if r.Upstream == "" {
		return nil, api.Refused.Errorf("refused: %.200q lies outside %s, the upstream of endpoint %q",
			whole, e.upstream, e.info.Name)
	}
	r.Proxied, r.front = true, r.Upstream
	if !h.IsNamed(e.commands.base.host) && !h.IsNamed(e.commands.gitHost) {
		scheme := "https://"
		if h.Port == 80 {
			scheme = "http://"
		}
		r.front = scheme + h.Entry() + strings.TrimSuffix(whole, r.Path)
	}
	return r, nil
}

// locate splits a path at a host into an upstream and the path that rules see. It gives no upstream for
// a path that the credential is not for.
func (e *Endpoint) locate(h policy.Host, whole string, forGit bool) (upstream, rest string) {
	c := &e.commands
	origin := strings.TrimSuffix(e.upstream, c.base.path)
	onAPIHost := h.IsNamed(c.base.host)
	if c.git != "" && c.git != origin && (h.IsNamed(c.gitHost) || !onAPIHost && forGit) {
		return c.git, whole
	}
	for single, upstream := range e.byPath {
		if upstream+single == origin+whole {
			return upstream, single
		}
	}
	rest, inside := strings.CutPrefix(whole, c.base.path)
	switch {
	case inside && strings.HasPrefix(rest, "/"):
		return e.fixedUpstream(rest), rest
	case inside && rest == "":
		return e.fixedUpstream("/"), "/"
	case c.git != "" && forGit:
		return c.git, whole
	case c.git != "" && whole == path.Join(c.base.path, "../graphql"): // as /api/graphql lies beside /api/v3
		return origin + strings.TrimSuffix(whole, "/graphql"), "/graphql"
	case !onAPIHost:
		return e.fixedUpstream(whole), whole
	}
	return "", ""
}

// IsTransfer reports whether r is git's own traffic from a command. Its body and its response stream,
// whatever their size and however long they take.
func (r *Request) IsTransfer() bool {
	return r.Proxied && (r.Operation == policy.Fetch || r.Operation == policy.Push)
}

// IsGitData reports whether a response is one that git or LFS must get as it is.
func (r *Response) IsGitData() bool {
	kind := mediaType(r.Header)
	return r.Status == http.StatusOK && (strings.HasPrefix(kind, gitTypes) || kind == lfsType)
}

// readRules gives the fetches and queries of an endpoint that commands use the verdict of the capability
// that reads. Neither has the paths of the API, so they ask if one of the endpoint's own rules holds a read back.
func readRules(spec Spec, preset *Preset) []policy.Rule {
	if !spec.ForCommands || preset.Commands == nil {
		return nil
	}
	action, chosen := spec.Capabilities[preset.Commands.Reads]
	if !chosen {
		return nil
	}
	rule := policy.Rule{Action: action, Name: "capability " + preset.Commands.Reads}
	holdsRead := func(r policy.Rule) bool {
		matchesGet := slices.Contains([]string{"", "*", http.MethodGet}, r.Match.Method)
		return r.Action != policy.Allow && r.Match.Operation == "" && matchesGet
	}
	if action == policy.Allow && slices.ContainsFunc(spec.Rules, holdsRead) {
		rule.Action = policy.Ask
		rule.Message = "it could read what the endpoint's own rules hold back; a rule with its operation would decide"
	}
	fetch, query := rule, rule
	fetch.Match = policy.Match{Operation: policy.Fetch}
	query.Match = policy.Match{Operation: policy.Query, Path: "/graphql"}
	return []policy.Rule{fetch, query}
}
