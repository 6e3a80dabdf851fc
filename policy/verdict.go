package policy

import (
	"slices"

	"wardgate/internal/conffile"
)

// Verdict is the answer to an action. A lower verdict is stricter, and the zero value denies.
type Verdict int

// The verdicts.
const (
	Deny Verdict = iota
	Ask
	Allow
)

// Values lists the text forms, in the order of the constants.
func (Verdict) Values() []string { return []string{"deny", "ask", "allow"} }

func (v Verdict) String() string {
	if v != Ask && v != Allow {
		v = Deny
	}
	return v.Values()[v]
}

// MarshalText implements encoding.TextMarshaler.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. Empty text denies.
func (v *Verdict) UnmarshalText(text []byte) error {
	i := slices.Index(v.Values(), string(text))
	if i < 0 && len(text) > 0 {
		return conffile.Unknown("action", string(text), v.Values())
	}
	*v = Verdict(max(i, 0))
	return nil
}

// Mode says what becomes of a segment that matches no rule. With no mode it is denied.
type Mode string

// The values of approvals.mode.
const (
	DenySideEffects Mode = "deny-side-effects" // read-only runs, the rest asks
	Workspace       Mode = "workspace"         // everything runs, in the sandbox and after a checkpoint
	Custom          Mode = "custom"            // everything asks
	AutoAll         Mode = "auto-all"          // everything runs, and asks are approved
)

// Values lists the modes.
func (Mode) Values() []string {
	return []string{string(Workspace), string(DenySideEffects), string(Custom), string(AutoAll)}
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *Mode) UnmarshalText(text []byte) error {
	*m = Mode(text)
	return conffile.OneOf("mode", string(text), m.Values()...)
}
