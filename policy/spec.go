package policy

import "time"

// Spec is the policy of one conclave, as it is configured and as it is sent to the daemon.
type Spec struct {
	Rules          []Rule        `yaml:"rules" json:"rules,omitempty" doc:"Rules, read top down; the first match decides."`
	Use            []string      `yaml:"use" json:"use,omitempty" doc:"Built-in packs, read after the conclave's own rules."`
	Mode           Mode          `yaml:"-" json:"mode,omitempty"` // from approvals.mode
	AllowRedirects bool          `yaml:"allow_redirects" json:"allow_redirects,omitempty" doc:"Let < and > open files inside the roots without asking."`
	Network        bool          `yaml:"network" json:"network,omitempty" doc:"Give commands the network, unless their rule says otherwise."`
	Egress         *Egress       `yaml:"egress" json:"egress,omitempty" doc:"The hosts that commands reach through the proxy. Without it there is no proxy, except in mode workspace, where every host asks."`
	AllowEnv       []string      `yaml:"allow_env" json:"allow_env,omitempty" doc:"Variables that a line may pass to programs; a trailing * matches a prefix."`
	Timeout        time.Duration `yaml:"timeout" json:"timeout,omitempty" doc:"How long a command may run, unless its rule says otherwise. Default 5m."`
	Protect        []string      `yaml:"protect" json:"protect,omitempty" doc:"Further protected files, as globs that match in any folder of a write root. A change to one asks."`
	Tools          ToolRules     `yaml:"tools" json:"tools,omitzero" doc:"Which tools agents may use."`
}

// ToolRules names tools. Deny wins over Ask, and Ask over Allow.
type ToolRules struct {
	Allow []string `yaml:"allow" json:"allow,omitempty" doc:"Tools that are offered. A write tool named here may write in the workspace."`
	Ask   []string `yaml:"ask" json:"ask,omitempty" doc:"Tools that need approval for each call."`
	Deny  []string `yaml:"deny" json:"deny,omitempty" doc:"Tools that are turned off."`
}

// Rule gives a verdict to the commands or requests that it matches.
type Rule struct {
	Match     Match         `yaml:"match,omitempty" json:"match,omitzero" doc:"What the rule covers. Every field given must match."`
	Action    Verdict       `yaml:"action" json:"action" doc:"allow, ask or deny (the default)."`
	Message   string        `yaml:"message,omitempty" json:"message,omitempty" doc:"Shown to the agent when the rule denies, and to the approver when it asks."`
	RateLimit *RateLimit    `yaml:"rate_limit,omitempty" json:"rate_limit,omitempty" doc:"How often each agent may match this rule."`
	TimeRange *TimeRange    `yaml:"time_range,omitempty" json:"time_range,omitempty" doc:"When the rule applies. At other times it is skipped."`
	Timeout   time.Duration `yaml:"timeout,omitempty" json:"timeout,omitempty" doc:"How long a matching command may run."`
	Network   *bool         `yaml:"network,omitempty" json:"network,omitempty" doc:"true gives a matching command the host's whole network; false withholds even the proxy. Default: as its conclave."`
	Examples  *Examples     `yaml:"examples,omitempty" json:"examples,omitempty" doc:"Commands, or requests as METHOD /path, that are tested at load."`

	Name   string `yaml:"-" json:"name,omitempty"`   // of a built-in rule; others are named by their place
	Source string `yaml:"-" json:"source,omitempty"` // file:line
}

// Match selects requests by Method and Path, or commands by the other fields.
type Match struct {
	Method      string    `yaml:"method,omitempty" json:"method,omitempty" doc:"Endpoints: the HTTP method, or *."`
	Path        string    `yaml:"path,omitempty" json:"path,omitempty" doc:"Endpoints: a glob on the path."`
	Operation   Operation `yaml:"operation,omitempty" json:"operation,omitempty" doc:"Endpoints: git's fetch or push, or GraphQL's query or mutation."`
	Ref         string    `yaml:"ref,omitempty" json:"ref,omitempty" doc:"With operation push: a glob on the refs that it moves, as in refs/heads/agent/*."`
	Command     string    `yaml:"command,omitempty" json:"command,omitempty" doc:"A glob on the program's name."`
	Args        []string  `yaml:"args,omitempty,flow" json:"args,omitempty" doc:"The leading arguments, a glob each."`
	ArgsPattern string    `yaml:"args_pattern,omitempty" json:"args_pattern,omitempty" doc:"A regular expression, searched in the arguments joined by spaces."`
	CwdPattern  string    `yaml:"cwd_pattern,omitempty" json:"cwd_pattern,omitempty" doc:"A glob on the directory in which the command runs."`
	ReadOnly    *bool     `yaml:"read_only,omitempty" json:"read_only,omitempty" doc:"Whether the catalogue calls the command read-only."`
}

// RateLimit allows Max matches in any Window.
type RateLimit struct {
	Max    int           `yaml:"max" json:"max,omitempty" doc:"Matches allowed in the window; 0 is unlimited."`
	Window time.Duration `yaml:"window" json:"window,omitempty" doc:"The sliding window. Default 1m."`

	// These are set in a Decision.
	Key  string `yaml:"-" json:"key,omitempty"`  // identifies the rule within its conclave or endpoint
	Rule string `yaml:"-" json:"rule,omitempty"` // its name, and file:line
}

// TimeRange holds when the day is among Days and the time is within any of Hours.
type TimeRange struct {
	Hours    []string `yaml:"hours" json:"hours,omitempty" doc:"Ranges as HH:MM-HH:MM, both ends included; 22:00-06:00 runs overnight."`
	Days     []string `yaml:"days" json:"days,omitempty" doc:"mon to sun. An overnight range belongs to the day on which it starts."`
	Timezone string   `yaml:"timezone" json:"timezone,omitempty" doc:"An IANA zone such as Europe/Amsterdam. Default: the broker's."`
}

// Examples are tested against a rule's match when it is compiled.
type Examples struct {
	Match   []string `yaml:"match,omitempty" json:"match,omitempty" doc:"Examples that the rule must match."`
	NoMatch []string `yaml:"no_match,omitempty" json:"no_match,omitempty" doc:"Examples that it must not match."`
}
