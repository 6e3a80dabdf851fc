package policy

import "wardgate/internal/conffile"

// Tier caps what an agent may do, whatever the rules say. The empty tier is Balanced.
type Tier string

// The tiers, from the widest to the narrowest.
const (
	Dangerous  Tier = "dangerous"
	Permissive Tier = "permissive"
	Balanced   Tier = "balanced"
	Strict     Tier = "strict"
	Paranoid   Tier = "paranoid"
)

// Values lists the tiers.
func (Tier) Values() []string {
	return []string{string(Dangerous), string(Permissive), string(Balanced), string(Strict), string(Paranoid)}
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Tier) UnmarshalText(text []byte) error {
	*t = Tier(text)
	return conffile.OneOf("tier", string(text), t.Values()...)
}

func (t Tier) String() string {
	if t == "" {
		return string(Balanced)
	}
	return string(t)
}

// Exec reports whether the agent may use exec and run.
func (t Tier) Exec() bool { return t.ApprovesAsks() || t == Balanced || t == "" }

// ReadTools reports whether the agent may use the tools that read.
func (t Tier) ReadTools() bool { return t.Exec() || t == Strict }

// DirectWrites reports whether the agent may use the tools that write.
func (t Tier) DirectWrites() bool { return t.Exec() }

// NeedsFolderGrant reports whether a direct write needs a folder grant.
func (t Tier) NeedsFolderGrant() bool { return !t.ApprovesAsks() }

// Endpoints reports whether the agent may send HTTP requests.
func (t Tier) Endpoints() bool { return t.ReadTools() }

// ApprovesAsks reports whether an ask is approved without going to the handlers.
func (t Tier) ApprovesAsks() bool { return t == Dangerous || t == Permissive }

// Guardrails reports whether guardrails, filters and screening are on.
func (t Tier) Guardrails() bool { return t != Dangerous }

// PII reports whether the filters also redact personal data.
func (t Tier) PII() bool { return !t.Exec() }

// Screen gives the score at which output counts as an injection, and whether such output is
// withheld or only flagged. The threshold is 0 where screening is off.
func (t Tier) Screen() (threshold float64, withhold bool) {
	switch t {
	case Dangerous:
		return 0, false
	case Permissive:
		return 0.9, false
	case Balanced, "":
		return 0.7, false
	case Strict:
		return 0.5, true
	default:
		return 0.3, true
	}
}
