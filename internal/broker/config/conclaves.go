package config

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"wardgate/internal/conffile"
	"wardgate/internal/scan"
	"wardgate/internal/wire"
	"wardgate/policy"
)

// DefaultMaxBytes is the default for max_input_bytes and max_output_bytes.
const DefaultMaxBytes = 1 << 30

// DefaultReconnectGrace is the default for reconnect_grace.
const DefaultReconnectGrace = time.Minute

// ConclaveSpec is an entry of `conclaves`.
type ConclaveSpec struct {
	KeyEnv         string `yaml:"key_env" doc:"Variable that holds the daemon's key. Required, unless it is paired."`
	Paired         bool   `yaml:"paired" doc:"It has no key_env, and gets its key by pairing."`
	ConclavePolicy `yaml:",inline"`
}

// ConclavePolicy is all of a conclave but its key.
type ConclavePolicy struct {
	Description    string            `yaml:"description" doc:"Shown to agents."`
	Agents         []string          `yaml:"agents" doc:"The agents that may use it. Default: all."`
	Cwd            string            `yaml:"cwd" doc:"The workspace: an absolute path on the daemon's host. {agent} gives each agent its own. Default: the daemon's working_dir."`
	Approvals      ConclaveApprovals `yaml:"approvals" doc:"What becomes of a command that matches no rule, and who answers asks."`
	policy.Spec    `yaml:",inline"`
	Commands       map[string]TemplateSpec `yaml:"commands" doc:"Templates: fixed commands that agents start with run."`
	Filter         *scan.Spec              `yaml:"filter" doc:"What to look for in output. Default: keys are redacted."`
	MaxInputBytes  int64                   `yaml:"max_input_bytes" doc:"Limit for stdin or a written file. Default 1 GiB."`
	MaxOutputBytes int64                   `yaml:"max_output_bytes" doc:"Output past this is cut, and the command counts as failed. Default 1 GiB."`
	Jobs           *bool                   `yaml:"jobs" doc:"Agents may start jobs, and what a line leaves running becomes one. Default: true in mode workspace."`
	ReconnectGrace *time.Duration          `yaml:"reconnect_grace" doc:"How long the daemon keeps a command whose broker or link is gone. 0s kills it at once. Default 60s."`
}

// ConclaveApprovals is a conclave's `approvals` block.
type ConclaveApprovals struct {
	Mode      policy.Mode `yaml:"mode" doc:"What becomes of a command that matches no rule. Default: the top-level mode, else it is denied."`
	Approvers `yaml:",inline"`
}

// Pairing is the `pairing` block.
type Pairing struct {
	Conclave *ConclavePolicy `yaml:"conclave" doc:"The policy of paired conclaves that are not listed. Default: approvals.mode deny-side-effects, with no rules."`
}

// Conclave is a compiled ConclaveSpec.
type Conclave struct {
	Name        string
	Description string
	Agents      AgentList
	Cwd         string // may hold {agent}; empty leaves the workspace to the daemon
	Policy      *policy.Policy
	Templates   map[string]Template
	Endpoints   []*Endpoint // those that its commands reach through the gateway
	Filter      *scan.Filter
	Handlers    []string
	Guardrails  bool // guardrail_override
	// Paired means that its key is in the store, and not in the config.
	Paired                        bool
	MaxInputBytes, MaxOutputBytes int64
	Jobs                          bool
	ReconnectGrace                time.Duration

	keyDigest [sha256.Size]byte
}

// HasKey reports whether key is the one that the config gives to the conclave.
func (c *Conclave) HasKey(key string) bool { return sha256.Sum256([]byte(key)) == c.keyDigest }

// SetKey replaces the conclave's key. The config must not be in use yet.
func (c *Conclave) SetKey(key string) {
	c.keyDigest = sha256.Sum256([]byte(key))
	c.Paired = false
}

// Context is what the policy needs to decide on the agent's action in dir, the caller's -C. The gate
// adds the grants, and from the daemon the roots and, where Cwd is empty, the workspace.
func (c *Conclave) Context(agent *Agent, dir string, now time.Time) (policy.Context, error) {
	if !c.Agents.Admits(agent.ID) {
		return policy.Context{}, fmt.Errorf("agent %q may not use conclave %q", agent.ID, c.Name)
	}
	if c.PerAgent() {
		if err := CheckAgentID(agent.ID); err != nil {
			return policy.Context{}, fmt.Errorf("conclave %q has a workspace for each agent: %w", c.Name, err)
		}
	}
	workspace := wire.ForAgent(c.Cwd, agent.ID)
	return policy.Context{Tier: agent.Tier, Workspace: workspace, Dir: dir, Now: now, SkipGuardrails: !c.Guardrails}, nil
}

// PerAgent reports whether each agent has a workspace of its own.
func (c *Conclave) PerAgent() bool { return strings.Contains(c.Cwd, wire.AgentPlaceholder) }

// PairedConclave returns the conclave for a daemon that was paired under name: the listed one, or else one
// made from pairing.conclave. It returns false if the config gives that name a key of its own.
func (c *Config) PairedConclave(name string) (*Conclave, bool) {
	if listed, ok := c.Conclaves[name]; ok {
		return listed, listed.Paired
	}
	unlisted := *c.paired
	unlisted.Name = name
	return &unlisted, true
}

func (b *builder) conclaveKeys(specs map[string]ConclaveSpec) map[string]string {
	keys := make(map[string]string, len(specs))
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		keys[name] = b.key(specs[name].KeyEnv, "conclaves", name, "key_env")
	}
	return keys
}

func (b *builder) conclaves(spec *Spec, keys map[string]string) (err error) {
	b.Conclaves = make(map[string]*Conclave, len(spec.Conclaves))
	for _, name := range slices.Sorted(maps.Keys(spec.Conclaves)) {
		own := spec.Conclaves[name]
		if name == "ws" {
			return conffile.At(errors.New("/conclaves/ws is the daemons' route; give the conclave another name"),
				"conclaves", name)
		}
		if err := cmp.Or(CheckName(name), checkKeySource(own.KeyEnv, own.Paired)); err != nil {
			return conffile.At(err, "conclaves", name)
		}
		c, err := b.conclave(own.ConclavePolicy, "conclaves", name)
		if err != nil {
			return conffile.At(err, "conclaves", name)
		}
		c.Name, c.Paired = name, own.Paired
		if key := keys[name]; key != "" {
			c.keyDigest = sha256.Sum256([]byte(key))
		}
		b.Conclaves[name] = c
	}
	unlisted := orDefault(spec.Pairing.Conclave,
		ConclavePolicy{Approvals: ConclaveApprovals{Mode: policy.DenySideEffects}})
	if b.paired, err = b.conclave(unlisted, "pairing", "conclave"); err != nil {
		return conffile.At(err, "pairing", "conclave")
	}
	b.paired.Paired = true
	return nil
}

// conclave compiles spec. at is its place in the file, for warnings.
func (b *builder) conclave(spec ConclavePolicy, at ...any) (_ *Conclave, err error) {
	if err := cmp.Or(
		conffile.At(checkCwd(spec.Cwd), "cwd"),
		conffile.At(conffile.NotNegative(spec.MaxInputBytes), "max_input_bytes"),
		conffile.At(conffile.NotNegative(spec.MaxOutputBytes), "max_output_bytes"),
		conffile.At(conffile.NotNegative(orDefault(spec.ReconnectGrace, 0)), "reconnect_grace"),
	); err != nil {
		return nil, err
	}
	c := &Conclave{
		Description:    spec.Description,
		Agents:         b.agentList(spec.Agents, append(at, "agents")...),
		MaxInputBytes:  cmp.Or(spec.MaxInputBytes, DefaultMaxBytes),
		MaxOutputBytes: cmp.Or(spec.MaxOutputBytes, DefaultMaxBytes),
		ReconnectGrace: orDefault(spec.ReconnectGrace, DefaultReconnectGrace),
	}
	if spec.Cwd != "" {
		c.Cwd = path.Clean(spec.Cwd)
	}
	if c.Handlers, c.Guardrails, err = b.approvers(spec.Approvals.Approvers); err != nil {
		return nil, err
	}
	if c.Filter, err = b.Scanner.Compile(spec.Filter); err != nil {
		return nil, conffile.At(err, "filter")
	}
	if c.Templates, err = b.templates(spec, c.Filter); err != nil {
		return nil, err
	}
	spec.Mode = cmp.Or(spec.Approvals.Mode, b.Approvals.Mode)
	c.Jobs = orDefault(spec.Jobs, spec.Mode == policy.Workspace)
	spec.Use = rulePacks(spec.Use)
	if spec.Egress, c.Endpoints, err = b.egress(spec.Egress); err != nil {
		return nil, conffile.At(err, "egress", "endpoints")
	}
	if c.Policy, err = policy.Compile(spec.Spec); err != nil {
		return nil, err
	}
	for _, warning := range c.Policy.Warnings() {
		b.warn(errors.New(warning), at...)
	}
	return c, nil
}

func checkCwd(cwd string) error {
	switch {
	case cwd != "" && !path.IsAbs(cwd):
		return fmt.Errorf("want an absolute path on the daemon's host, found %q", cwd)
	case strings.ContainsAny(strings.ReplaceAll(cwd, wire.AgentPlaceholder, ""), "{}"):
		return errors.New("the only placeholder is {agent}")
	case strings.Count(cwd, wire.AgentPlaceholder) != strings.Count(path.Clean(cwd), wire.AgentPlaceholder):
		return errors.New(".. after {agent} would give all agents one workspace")
	}
	return nil
}
