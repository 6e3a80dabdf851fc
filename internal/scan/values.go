package scan

import (
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
)

// standIn returns the word that a daemon sends in place of a finding of that name. The broker's filter
// finds the word as it would have found the secret, so the action, the replacement and the counts are
// the broker's alone. It is computed, so that this file does not hold it, and it looks like a token,
// so that a pattern for the text around a secret still matches.
func standIn(name string) string {
	sum := sha256.Sum256([]byte("wardgate stand-in for " + name))
	return fmt.Sprintf("Wq0Zx%x", sum[:12])
}

// Values are what a workspace's secret files hold. A nil *Values holds nothing.
type Values struct{ secrets *secrets }

// NewValues compiles values, and the private keys whose lines of base64 are given. It returns nil if there are none.
func NewValues(values []string, keys [][]string) *Values {
	values = slices.Clone(values)
	keyLines := map[string]bool{}
	var keyParts []string
	for _, lines := range keys {
		for _, line := range lines {
			keyParts = append(keyParts, startsAndEnds(line)...)
			if len(line) >= minValue {
				values = append(values, line)
				keyLines[line] = true
			}
		}
		values = append(values, strings.Join(lines, ""))
	}
	s := newSecrets(values, keyParts...)
	if s == nil {
		return nil
	}
	s.keyLines = keyLines
	s.numbers = slices.ContainsFunc(values, func(value string) bool { return isNumber([]byte(value)) })
	return &Values{s}
}

// startsAndEnds returns what head -c, tail -c and cut -c can leave of a line of a key.
func startsAndEnds(line string) (parts []string) {
	const longestLine = 76 // of wrapped base64
	for n := minGenerated; n < min(len(line), longestLine); n++ {
		parts = append(parts, line[:n], line[len(line)-n:])
	}
	return parts
}

// daemonRules returns the rulesets of a [Masker].
var daemonRules = sync.OnceValue(func() (sets struct{ standIns, numbers, markers *ruleset }) {
	// The default patterns run too, so that a key is replaced whole and under its own name.
	var rules []rule
	for _, name := range defaultNames() {
		rules = append(rules, rule{name: name, redacted: true, replacement: standIn(name)}.each(builtins()[name]())...)
	}
	build := func(rules []rule, replacement string) *ruleset {
		set := newRuleset(rules, nil, false)
		set.secret = rule{name: workspaceSecrets, redacted: true, replacement: replacement}
		return set
	}
	sets.standIns = build(rules, standIn(workspaceSecrets))
	sets.numbers = build(rules, standIn(workspaceSecrets))
	sets.numbers.numbers = true
	sets.markers = build(nil, DefaultReplacement)
	return sets
})

// Masker is the daemon's writer, which keeps [Values] out of one stream. While there are none it scans nothing.
type Masker struct {
	To io.Writer
	// Values is called before each write, since a command may make a secret file and then print it.
	Values func() *Values
	// Final is for text that no filter will see. It gets DefaultReplacement in place of stand-ins.
	Final bool
	// Terminal is for a terminal's output, where a typed letter must have its echo.
	Terminal bool

	stream *stream
}

func (m *Masker) Write(p []byte) (int, error) {
	if values := m.Values(); values != nil {
		if m.stream == nil {
			m.begin(values)
		}
		m.stream.scanner.secrets = values.secrets
	}
	if m.stream == nil {
		return m.To.Write(p)
	}
	return m.stream.Write(p)
}

func (m *Masker) begin(values *Values) {
	set := daemonRules().standIns
	if m.Final {
		set = daemonRules().markers
	} else if values.secrets.numbers {
		set = daemonRules().numbers
	}
	pass := &Pass{filter: &Filter{}, set: set, action: Redact}
	m.stream = &stream{pass: pass, w: m.To, scanner: set.scanner(), terminal: m.Terminal}
}

// Close writes what was held back as the possible start of a secret.
func (m *Masker) Close() error {
	var report Report
	if m.stream != nil {
		m.stream.finish(&report)
	}
	return report.Err
}

// Mask returns text with DefaultReplacement in place of each value.
func (v *Values) Mask(text string) string {
	if v == nil || text == "" {
		return text
	}
	sc := daemonRules().markers.scanner()
	defer sc.release()
	sc.secrets = v.secrets
	return sc.mask(text)
}

// HidesKeys tells whether a pass with these options keeps keys from the agent. Only then may a daemon send stand-ins.
func (f *Filter) HidesKeys(opts PassOptions) bool {
	shown := func(name string) bool {
		return !slices.Contains(f.redacted, name) && (f.action == Log || !slices.Contains(f.chosen, name))
	}
	return !opts.Off && !slices.ContainsFunc(defaultNames(), shown)
}
