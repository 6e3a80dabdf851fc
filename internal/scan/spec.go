package scan

import (
	"cmp"
	"slices"

	"wardgate/internal/conffile"
)

// Spec is a `filter` block of the broker's config.
type Spec struct {
	Enabled        *bool           `yaml:"enabled" json:"enabled,omitempty" doc:"false turns every pattern off, the default ones too; the broker's own secrets stay masked"`
	Patterns       []string        `yaml:"patterns" json:"patterns,omitempty" doc:"Built-in patterns; with neither list given: otp_codes, verification_links and api_keys"`
	CustomPatterns []CustomPattern `yaml:"custom_patterns" json:"custom_patterns,omitempty" doc:"Regular expressions of your own"`
	Action         Action          `yaml:"action" json:"action,omitempty" doc:"What a finding causes: block (default), redact, ask or log"`
	Replacement    string          `yaml:"replacement" json:"replacement,omitempty" doc:"The text that stands for a finding; default [SENSITIVE DATA REDACTED]"`
	SSEMode        string          `yaml:"sse_mode" json:"sse_mode,omitempty" doc:"filter (default), or passthrough to leave event streams to the default redaction alone"`
}

// CustomPattern is a pattern that the operator wrote.
type CustomPattern struct {
	Name        string `yaml:"name" json:"name,omitempty" doc:"The name that notices and audit records give"`
	Pattern     string `yaml:"pattern" json:"pattern,omitempty" doc:"A Go regular expression; if it has a capture group, only group 1 is replaced"`
	Description string `yaml:"description" json:"description,omitempty" doc:"A note for readers of the config"`
}

// Action is what a finding causes.
type Action string

// The actions of a [Spec].
const (
	Block  Action = "block"  // show nothing
	Redact Action = "redact" // replace the finding
	Ask    Action = "ask"    // show nothing until a human approves
	Log    Action = "log"    // count the finding and leave it
)

// DefaultReplacement stands for a finding unless the Spec gives another text.
const DefaultReplacement = "[SENSITIVE DATA REDACTED]"

const (
	sseFilter      = "filter"
	ssePassthrough = "passthrough"
)

func (s *Spec) check() error {
	for i, name := range s.Patterns {
		if err := oneOf("pattern", name, builtinNames()...); err != nil {
			return conffile.At(err, "patterns", i)
		}
	}
	action := string(cmp.Or(s.Action, Block))
	if err := oneOf("action", action, string(Block), string(Redact), string(Ask), string(Log)); err != nil {
		return conffile.At(err, "action")
	}
	return conffile.At(oneOf("mode", cmp.Or(s.SSEMode, sseFilter), sseFilter, ssePassthrough), "sse_mode")
}

func oneOf(kind, name string, valid ...string) error {
	if slices.Contains(valid, name) {
		return nil
	}
	return conffile.Unknown(kind, name, valid)
}
