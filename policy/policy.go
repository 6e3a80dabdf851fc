package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"wardgate/internal/conffile"
)

// DefaultTimeout is how long a command may run if neither its rule nor its conclave says.
const DefaultTimeout = 5 * time.Minute

// Policy is a compiled [Spec]. It never changes, and is safe for concurrent use.
type Policy struct {
	spec  Spec
	rules []*rule    // the conclave's own, then those of its packs
	hosts *hostLists // nil if commands get no proxy
	hash  string
}

// Compile checks a conclave's policy and runs the examples of its rules.
func Compile(spec Spec) (*Policy, error) {
	packed, err := packRules(spec.Use)
	err = cmp.Or(err,
		conffile.At(conffile.OneOf("mode", string(spec.Mode), spec.Mode.Values()...), "approvals", "mode"),
		conffile.At(notNegative(spec.Timeout), "timeout"),
		conffile.At(checkAllowEnv(spec.AllowEnv), "allow_env"),
		conffile.At(checkProtect(spec.Protect), "protect"),
		conffile.At(spec.Tools.check(), "tools"),
	)
	if err != nil {
		return nil, err
	}
	rules, err := compileCommandRules(spec.Rules)
	if err != nil {
		return nil, err
	}
	hosts, err := compileEgress(spec)
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(spec)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(encoded)
	return &Policy{spec: spec, rules: slices.Concat(rules, packed), hosts: hosts, hash: hex.EncodeToString(sum[:])}, nil
}

// Spec returns what p was compiled from. The caller must not change it.
func (p *Policy) Spec() Spec { return p.spec }

// Hash identifies the Spec.
func (p *Policy) Hash() string { return p.hash }

// Warnings reports the rules that can never win, or hardly. To override one rule of a pack is no
// mistake, but to hide every pack is.
func (p *Policy) Warnings() []string {
	own := p.rules[:len(p.spec.Rules)]
	warnings := neverWin(own)
	catchAll := slices.IndexFunc(own, func(r *rule) bool { return shapeOf(r.Match) == shape{} && r.TimeRange == nil })
	if catchAll >= 0 && len(p.spec.Use) > 0 {
		const format = "the rules of the packs in use can never win: %s comes first and covers them"
		warnings = append(warnings, fmt.Sprintf(format, own[catchAll].label))
	}
	if p.spec.Mode == Workspace && p.spec.Network {
		warnings = append(warnings, "in mode workspace, network: true holds only for commands that match a rule")
	}
	for _, r := range own {
		if len(r.Match.Args) > 0 && strings.Contains(r.Match.Args[0], " ") {
			const format = "%s matches %q only as one argument: list the words one by one, as in [push, --force]"
			warnings = append(warnings, fmt.Sprintf(format, r.label, r.Match.Args[0]))
		}
	}
	return warnings
}

// String describes what m matches.
func (m Match) String() string {
	words := slices.Concat([]string{m.Method, cmp.Or(m.Command+m.Path, "*")}, m.Args)
	if m.Operation != "" {
		words = append(words, "as a", m.Operation.Describe())
	}
	if m.Ref != "" {
		words = append(words, "of", m.Ref)
	}
	if m.ArgsPattern != "" {
		words = append(words, "with arguments matching", m.ArgsPattern)
	}
	if m.CwdPattern != "" {
		words = append(words, "in", m.CwdPattern)
	}
	if m.ReadOnly != nil && *m.ReadOnly {
		words = append(words, "if read-only")
	} else if m.ReadOnly != nil {
		words = append(words, "unless read-only")
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

// unmatched is the verdict on what no rule covers.
func (p *Policy) unmatched(readOnly bool) Verdict {
	switch {
	case p.spec.Mode == "":
		return Deny
	case p.spec.Mode == AutoAll, p.spec.Mode == Workspace, p.spec.Mode == DenySideEffects && readOnly:
		return Allow
	default:
		return Ask
	}
}

// redirects is the verdict on a redirect to or from a file, before folder grants.
func (p *Policy) redirects(write bool) Verdict {
	if p.spec.AllowRedirects || !write && p.spec.Mode != "" {
		return Allow
	}
	return p.unmatched(false)
}
