package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"wardgate/internal/conffile"
	"wardgate/internal/scan"
	"wardgate/policy"
)

// Security is the `security` block. What it leaves out follows each agent's tier.
type Security struct {
	Tier                  policy.Tier `yaml:"tier" doc:"The tier of agents that name none. Default balanced."`
	PreLLMClassifier      *bool       `yaml:"pre_llm_classifier" doc:"Screen output for planted instructions. Default: on, except in the dangerous tier."`
	RiskThreshold         *float64    `yaml:"risk_threshold" doc:"The score at which output is flagged or withheld: 0 stops everything, 1 nothing. Default: by tier."`
	Taint                 *bool       `yaml:"taint" doc:"After flagged output, the agent needs a human for 15 minutes to use the network or change an endpoint. Default: on from strict."`
	DualLLMAuditor        *bool       `yaml:"dual_llm_auditor" doc:"Let the model review approved side effects and veto them. Default: on from balanced, once there is a model."`
	ContentClassification *bool       `yaml:"content_classification" doc:"Let the model refuse toxic or harmful content. Default: as dual_llm_auditor."`
	AllowedTopics         []string    `yaml:"allowed_topics" doc:"Topics to which the model keeps agents that list none of their own. Default: any."`
	Model                 *Model      `yaml:"model" doc:"An OpenAI-compatible server for the auditor, the content and topic checks and, by default, the judge."`
}

// AgentSpec is an item of `agents`.
type AgentSpec struct {
	ID            string      `yaml:"id" doc:"The agent's name in scopes, grants and records. Required."`
	KeyEnv        string      `yaml:"key_env" doc:"Variable that holds its key. Required, unless it is paired or uses a JWT."`
	Paired        bool        `yaml:"paired" doc:"It has no key_env, and gets its key by pairing."`
	Tier          policy.Tier `yaml:"tier" doc:"Caps what it may do. Default: security.tier."`
	AllowedTopics []string    `yaml:"allowed_topics" doc:"Topics to which the model keeps it. Default: security.allowed_topics."`
}

// Agent is an agent with the security settings that hold for it.
type Agent struct {
	ID   string
	Tier policy.Tier
	// Keyed means that the config gives it a key, so that pairing must not hand out its name.
	Keyed bool
	// Scan is what its tier and the settings add to a filter. The caller sets Live and CanAsk.
	Scan            scan.PassOptions
	Taint           bool
	Auditor         bool
	ClassifyContent bool
	AllowedTopics   []string
}

// Agent returns the agent of that id. One that is not listed, as a JWT or paired agent need not be, has the defaults.
func (c *Config) Agent(id string) *Agent {
	if a, ok := c.Agents[id]; ok {
		return a
	}
	return c.Security.agent(AgentSpec{ID: id})
}

// SetTier gives every agent that tier, and the settings that follow from it.
func (c *Config) SetTier(tier policy.Tier) {
	c.Security.Tier = tier
	for _, a := range c.Agents {
		changed := c.Security.agent(AgentSpec{ID: a.ID, AllowedTopics: a.AllowedTopics})
		changed.Keyed = a.Keyed
		*a = *changed
	}
}

// AgentByKey returns the listed agent whose key this is. Only digests are compared, so timing tells nothing of a key.
func (c *Config) AgentByKey(key string) (*Agent, bool) {
	a, ok := c.agentKeys[sha256.Sum256([]byte(key))]
	return a, ok
}

// KeyHashes returns the SHA-256, in hex, of each key that the config gives to an agent.
func (c *Config) KeyHashes(id string) (hashes []string) {
	for digest, agent := range c.agentKeys {
		if agent.ID == id {
			hashes = append(hashes, hex.EncodeToString(digest[:]))
		}
	}
	return hashes
}

func (s *Security) agent(spec AgentSpec) *Agent {
	tier := cmp.Or(spec.Tier, s.Tier)
	threshold, withhold := tier.Screen()
	if !tier.Guardrails() {
		threshold, _ = policy.Permissive.Screen() // in case pre_llm_classifier turns the screen on
	}
	auditor := orDefault(s.DualLLMAuditor, s.Model != nil && !tier.ApprovesAsks())
	a := &Agent{
		ID: spec.ID, Tier: tier, Keyed: spec.KeyEnv != "",
		Scan: scan.PassOptions{
			Off: !tier.Guardrails(), PII: tier.PII(), Withhold: withhold,
			Screen: orDefault(s.PreLLMClassifier, tier.Guardrails()), Threshold: orDefault(s.RiskThreshold, threshold),
		},
		Taint:           orDefault(s.Taint, tier == policy.Strict || tier == policy.Paranoid),
		Auditor:         auditor,
		ClassifyContent: orDefault(s.ContentClassification, auditor),
		AllowedTopics:   spec.AllowedTopics,
	}
	if len(a.AllowedTopics) == 0 {
		a.AllowedTopics = s.AllowedTopics
	}
	return a
}

var errNeedsModel = errors.New("needs a model; add security.model, or remove this setting")

func (b *builder) security(s Security) (Security, error) {
	s.Tier = cmp.Or(s.Tier, policy.Balanced)
	if err := checkFraction(s.RiskThreshold); err != nil {
		return s, conffile.At(err, "security", "risk_threshold")
	}
	switch {
	case orDefault(s.Taint, false) && !orDefault(s.PreLLMClassifier, true):
		return s, conffile.At(errors.New("needs pre_llm_classifier, whose flags cause it"), "security", "taint")
	case s.Model != nil:
		return s, b.model(s.Model, "security", "model")
	case orDefault(s.DualLLMAuditor, false):
		return s, conffile.At(errNeedsModel, "security", "dual_llm_auditor")
	case orDefault(s.ContentClassification, false):
		return s, conffile.At(errNeedsModel, "security", "content_classification")
	case len(s.AllowedTopics) > 0:
		return s, conffile.At(errNeedsModel, "security", "allowed_topics")
	}
	return s, nil
}

func (b *builder) agents(specs []AgentSpec) error {
	b.Agents, b.agentKeys = map[string]*Agent{}, map[[sha256.Size]byte]*Agent{}
	for i, spec := range specs {
		if err := b.checkAgent(spec); err != nil {
			return conffile.At(err, "agents", i)
		}
		a := b.Security.agent(spec)
		b.Agents[a.ID] = a
		if key := b.key(spec.KeyEnv, "agents", i, "key_env"); key != "" {
			b.agentKeys[sha256.Sum256([]byte(key))] = a
		}
		if own, _ := spec.Tier.Screen(); spec.Tier != "" && spec.Tier != b.Security.Tier && own > 0 &&
			own < a.Scan.Threshold {
			b.warn(fmt.Errorf("security.risk_threshold replaces this tier's stricter %v", own), "agents", i, "tier")
		}
	}
	return nil
}

func (b *builder) checkAgent(spec AgentSpec) error {
	switch err := CheckAgentID(spec.ID); {
	case err != nil:
		return conffile.At(err, "id")
	case b.Agents[spec.ID] != nil:
		return conffile.At(fmt.Errorf("agent %q is listed twice", spec.ID), "id")
	case len(spec.AllowedTopics) > 0 && b.Security.Model == nil:
		return conffile.At(errNeedsModel, "allowed_topics")
	case b.Server.JWT != nil && !spec.Paired:
		return nil
	}
	return checkKeySource(spec.KeyEnv, spec.Paired)
}

// AgentList lists the agents that may use a conclave or endpoint. An empty one admits all.
type AgentList []string

// Admits reports whether the agent is on the list, or the list is empty.
func (s AgentList) Admits(id string) bool { return len(s) == 0 || slices.Contains(s, id) }

// agentList warns of names that are not listed. They are no error, since they may be JWT or paired agents.
func (b *builder) agentList(ids []string, path ...any) AgentList {
	for i, id := range ids {
		if b.Agents[id] == nil && b.Server.JWT == nil {
			b.warn(conffile.At(fmt.Errorf("agent %q is not listed, so only a paired agent can have this name", id), i), path...)
		}
	}
	return ids
}
