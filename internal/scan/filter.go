// Package scan filters and screens output in one streaming pass. Filters find keys, passwords and
// personal data; the screen scores instructions that were planted for a model to follow.
//
// Make one [Compiler] for a config, one [Filter] for each conclave or endpoint, and one [Pass]
// for each action. What a pass lets through does not depend on how its input was cut into writes.
//
// It guards against accidents. It does not stop a program that encodes a secret, prints it in
// pieces or never prints it, nor an instruction worded unlike those that the screen was trained on.
package scan

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"wardgate/internal/conffile"
)

// Compiler builds the filters of one config. They share its secrets, and equal Specs share one Filter.
// It is safe for concurrent use.
type Compiler struct {
	secrets  *secrets
	defaults *Filter
	off      *Filter
	masking  func() *ruleset
	leaks    func() *ruleset

	mu      sync.Mutex
	filters map[string]*Filter // by the Spec's JSON
}

// NewCompiler returns a Compiler whose filters always mask the given secrets.
func NewCompiler(secrets []string) *Compiler {
	c := &Compiler{secrets: newSecrets(secrets), filters: map[string]*Filter{}}
	c.defaults = &Filter{compiler: c, action: Redact, replacement: DefaultReplacement, redacted: defaultNames()}
	c.off = &Filter{compiler: c, action: Redact, replacement: DefaultReplacement}
	c.masking = sync.OnceValue(func() *ruleset { return newRuleset(maskRules(), c.secrets, false) })
	c.leaks = sync.OnceValue(func() *ruleset { return newRuleset(leakRules(), c.secrets, false) })
	return c
}

func defaultNames() []string { return []string{apiKeys, privateKeys} }

// Compile checks spec and returns its filter. A nil spec gives the defaults and never fails.
func (c *Compiler) Compile(spec *Spec) (*Filter, error) {
	if spec == nil {
		return c.defaults, nil
	}
	key, err := json.Marshal(spec)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if f := c.filters[string(key)]; f != nil {
		return f, nil
	}
	f, err := c.compile(spec)
	if err != nil {
		return nil, err
	}
	if spec.Enabled != nil && !*spec.Enabled {
		f = c.off
	}
	c.filters[string(key)] = f
	return f, nil
}

func (c *Compiler) compile(spec *Spec) (*Filter, error) {
	if err := spec.check(); err != nil {
		return nil, err
	}
	f := &Filter{
		compiler:    c,
		action:      cmp.Or(spec.Action, Block),
		replacement: cmp.Or(spec.Replacement, DefaultReplacement),
		passthrough: spec.SSEMode == ssePassthrough,
		chosen:      slices.Clone(spec.Patterns),
		// A default pattern is redacted unless the operator names it, and so chooses its action.
		redacted: slices.DeleteFunc(defaultNames(), func(name string) bool { return slices.Contains(spec.Patterns, name) }),
	}
	if slices.Contains(f.chosen, pii) {
		f.chosen = append(f.chosen, piiSet()...)
	}
	if len(spec.Patterns)+len(spec.CustomPatterns) == 0 {
		f.chosen = []string{otpCodes, verificationLinks, apiKeys}
		if f.action == Ask { // or the approver would release nothing
			f.redacted = []string{privateKeys}
		}
	}
	for i, custom := range spec.CustomPatterns {
		if custom.Pattern == "" {
			return nil, conffile.At(errors.New("a custom pattern needs a pattern"), "custom_patterns", i)
		}
		p, err := compilePattern(shape{expr: custom.Pattern})
		if err != nil {
			return nil, conffile.At(err, "custom_patterns", i, "pattern")
		}
		f.custom = append(f.custom, rule{
			pattern: p,
			name:    cmp.Or(custom.Name, fmt.Sprintf("custom_patterns[%d]", i)),
			chosen:  true,
		})
	}
	return f, nil
}

// Filter is a compiled Spec. It is safe for concurrent use.
type Filter struct {
	compiler    *Compiler
	action      Action
	replacement string
	passthrough bool
	chosen      []string // built-in names to which action applies
	redacted    []string // built-in names that are redacted whatever the action
	custom      []rule

	variants [4]struct { // with and without PII and the screen, built on first use
		once sync.Once
		set  *ruleset
	}
}

func (f *Filter) ruleset(withPII, screen bool) *ruleset {
	i := 0
	if withPII {
		i++
	}
	if screen {
		i += 2
	}
	v := &f.variants[i]
	v.once.Do(func() {
		var rules []rule
		for _, name := range builtinNames() {
			r := rule{name: name, chosen: slices.Contains(f.chosen, name)}
			r.redacted = slices.Contains(f.redacted, name) || withPII && slices.Contains(piiSet(), name)
			if name != pii && (r.chosen || r.redacted) {
				rules = append(rules, r.each(builtins()[name]())...)
			}
		}
		if f.HidesKeys(PassOptions{}) {
			// A value from a secret file is treated as a key is.
			r := rule{name: workspaceSecrets, chosen: slices.Contains(f.chosen, apiKeys), redacted: true}
			rules = append(rules, r.each(builtins()[workspaceSecrets]())...)
		}
		v.set = newRuleset(append(rules, f.custom...), f.compiler.secrets, screen)
	})
	return v.set
}

// Markers returns the texts that this filter puts in place of findings.
func (f *Filter) Markers() []string {
	return slices.Compact([]string{DefaultReplacement, f.replacement})
}

// rule is a pattern with the meaning that one filter gives it.
type rule struct {
	*pattern
	name     string
	chosen   bool // the filter's action applies
	redacted bool // it is redacted whatever the action

	replacement string // if set, it is used in place of the filter's
}

// each returns a copy of r for each of the patterns.
func (r rule) each(patterns []*pattern) (rules []rule) {
	for _, r.pattern = range patterns {
		rules = append(rules, r)
	}
	return rules
}

// ruleset is everything that one kind of pass looks for, under one index.
type ruleset struct {
	rules    []rule
	index    *index // a literal's owner is its rule's place in rules, or screenOwner
	secrets  *secrets
	secret   rule
	screen   bool
	numbers  bool      // a finding may be a bare JSON number
	scanners sync.Pool // of *scanner
}

const screenOwner = -1

func newRuleset(rules []rule, s *secrets, screen bool) *ruleset {
	set := &ruleset{
		rules:   rules,
		index:   newIndex(),
		secrets: s,
		secret:  rule{name: brokerSecrets, redacted: true},
		screen:  screen,
	}
	for i, r := range rules {
		set.numbers = set.numbers || !slices.Contains(defaultNames(), r.name) && r.name != workspaceSecrets
		if r.anchor != nil {
			for _, text := range r.anchor.literals {
				set.index.add(text, i)
			}
		}
	}
	if screen {
		for text := range strings.SplitSeq(wakeWords, ";") {
			set.index.add(text, screenOwner)
		}
	}
	return set
}
