package gateway

import (
	"time"

	"wardgate/internal/broker/gateway/adapter"
	"wardgate/policy"
)

// Spec is one endpoint, as it is configured.
type Spec struct {
	Adapter          string                    `yaml:"adapter" json:"adapter,omitempty" doc:"http, imap, smtp or ssh. Default: the preset's, else http."`
	Preset           string                    `yaml:"preset" json:"preset,omitempty" doc:"A preset that supplies the upstream, the kind of auth and the capabilities."`
	Description      string                    `yaml:"description" json:"description,omitempty" doc:"Shown to agents. Default: the preset's."`
	DocsURL          string                    `yaml:"docs_url" json:"docs_url,omitempty" doc:"Where agents can read about the API. Default: the preset's."`
	Agents           []string                  `yaml:"agents" json:"agents,omitempty" doc:"The agents that may use the endpoint. Default: all."`
	Upstream         string                    `yaml:"upstream" json:"upstream,omitempty" doc:"The base URL to which a request's path is added, or the mail server."`
	AllowedUpstreams []string                  `yaml:"allowed_upstreams" json:"allowed_upstreams,omitempty" doc:"Patterns of the base URLs that X-Wardgate-Upstream may name."`
	Hosts            []string                  `yaml:"hosts" json:"hosts,omitempty" doc:"The names by which commands reach it, on a conclave whose egress lists it. Default: the upstream's, and the preset's git host."`
	Timeout          time.Duration             `yaml:"timeout" json:"timeout,omitempty" doc:"How long the whole exchange may take, event streams apart, and how long a transfer of git may be idle. Default 30s."`
	Auth             Auth                      `yaml:"auth" json:"auth,omitzero" doc:"The credential that the broker adds."`
	Capabilities     map[string]policy.Verdict `yaml:"capabilities" json:"capabilities,omitempty" doc:"allow, ask or deny for each chosen capability of the preset."`
	Rules            []policy.Rule             `yaml:"rules" json:"rules,omitempty" doc:"Rules, read top down and before the capabilities; the first match decides."`

	IMAP *adapter.IMAPSpec `yaml:"imap" json:"imap,omitempty" doc:"For the imap adapter."`
	SMTP *adapter.SMTPSpec `yaml:"smtp" json:"smtp,omitempty" doc:"For the smtp adapter."`
	SSH  *adapter.SSHSpec  `yaml:"ssh" json:"ssh,omitempty" doc:"For the ssh adapter."`

	Source      string `yaml:"-" json:"-"` // file:line
	ForCommands bool   `yaml:"-" json:"-"` // some conclave's egress lists the endpoint
}

// Auth says how the credential is sent.
type Auth struct {
	Type          string `yaml:"type" json:"type,omitempty" doc:"bearer, basic, header or none. Default: the preset's. Mail and SSH do not read it."`
	CredentialEnv string `yaml:"credential_env" json:"credential_env,omitempty" doc:"The variable that holds the credential; user:password for basic and mail, a private key for SSH."`
	Header        string `yaml:"header" json:"header,omitempty" doc:"For type header: the header's name."`
	Prefix        string `yaml:"prefix" json:"prefix,omitempty" doc:"For type header: text put directly before the credential."`
	Sealed        bool   `yaml:"sealed" json:"sealed,omitempty" doc:"The agent sends the credential, sealed with the key of server.seal."`
}

// Preset describes an API as named capabilities, which an endpoint turns on.
type Preset struct {
	Name          string            `yaml:"name" json:"name,omitempty" doc:"In presets_dir: the preset's name. Default: the file's."`
	Description   string            `yaml:"description" json:"description,omitempty" doc:"What the API is."`
	Upstream      string            `yaml:"upstream" json:"upstream,omitempty" doc:"The API's base URL."`
	PathUpstreams map[string]string `yaml:"path_upstreams" json:"path_upstreams,omitempty" doc:"Another base URL for each exact path that lies outside upstream. Not used if the endpoint sets its own upstream."`
	DocsURL       string            `yaml:"docs_url" json:"docs_url,omitempty" doc:"The API's documentation."`
	Adapter       string            `yaml:"adapter" json:"adapter,omitempty" doc:"The default for adapter."`
	AuthType      string            `yaml:"auth_type" json:"auth_type,omitempty" doc:"The default for auth.type."`
	AuthHeader    string            `yaml:"auth_header" json:"auth_header,omitempty" doc:"The default for auth.header."`
	AuthPrefix    string            `yaml:"auth_prefix" json:"auth_prefix,omitempty" doc:"The default for auth.prefix."`
	Capabilities  []Capability      `yaml:"capabilities" json:"capabilities,omitempty" doc:"What an endpoint can turn on."`
	Disjoint      bool              `yaml:"disjoint" json:"disjoint,omitempty" doc:"No capability includes another, so one that is not chosen counts as deny."`
	DefaultRules  []policy.Rule     `yaml:"default_rules" json:"default_rules,omitempty" doc:"The rules of an endpoint that has neither rules nor capabilities."`
	Commands      *PresetCommands   `yaml:"commands" json:"commands,omitempty" doc:"For a service that also serves git."`

	standIn bool // a built-in preset, used because presets_dir names a folder that does not exist
	inFile  bool // it comes from presets_dir
}

// Capability is a named set of requests.
type Capability struct {
	Name        string           `yaml:"name" json:"name" doc:"The name that endpoints use."`
	Description string           `yaml:"description" json:"description,omitempty" doc:"What it lets an agent do."`
	Rules       []CapabilityRule `yaml:"rules" json:"rules,omitempty" doc:"The requests that it covers."`
}

// CapabilityRule is a rule whose action the endpoint chooses.
type CapabilityRule struct {
	Match    policy.Match     `yaml:"match" json:"match,omitzero" doc:"The method and path that the rule covers."`
	Message  string           `yaml:"message" json:"message,omitempty" doc:"Shown to the agent when the rule denies, and to the approver when it asks."`
	Examples *policy.Examples `yaml:"examples" json:"examples,omitempty" doc:"Requests as METHOD /path, which are tested at load."`

	Source string `yaml:"-" json:"-"` // file:line
}

// Info is what GET /endpoints says of an endpoint.
type Info struct {
	Name             string   `json:"name"`
	Description      string   `json:"description"`
	Upstream         string   `json:"upstream,omitempty"`
	AllowedUpstreams []string `json:"allowed_upstreams,omitempty"`
	Dynamic          bool     `json:"dynamic,omitempty"`
	DocsURL          string   `json:"docs_url"`
}
