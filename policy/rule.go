package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"time"

	"wardgate/internal/conffile"
)

// defaultWindow is the window of a rate limit that gives none.
const defaultWindow = time.Minute

// A rule is a compiled Rule, of a conclave or of an endpoint.
type rule struct {
	Rule
	key      string // its identity, which depends on what it matches and not on where it stands
	label    string // its name and place, for messages
	because  string // what it does, in the operator's own words if there are any
	subject  glob   // Match.Command or Match.Path
	program  glob   // the last element of Match.Command, unless that is about a whole folder
	onlyName string // that element, if Match.Command has no wildcard
	args     []glob
	cwd      glob
	pattern  *regexp.Regexp
	when     *schedule
	limits   []RateLimit // none or one
}

// A ruleKind holds what differs between the rules of conclaves and those of endpoints.
type ruleKind struct {
	// prepare checks the fields that belong to one kind, and compiles the subject.
	prepare func(*rule) error
	// matches reports whether the rule matches an example.
	matches func(r *rule, example string) (bool, error)
}

func compileRules(rules []Rule, kind ruleKind) ([]*rule, error) {
	compiled := make([]*rule, len(rules))
	for i, spec := range rules {
		r := &rule{Rule: spec}
		compiled[i] = r
		if r.Name == "" {
			r.Name = fmt.Sprintf("rule %d", i+1)
		}
		err := cmp.Or(kind.prepare(r), r.compile())
		if err == nil {
			err = r.testExamples(kind)
		}
		if err != nil {
			return nil, conffile.At(err, "rules", i)
		}
	}
	return compiled, nil
}

func (r *rule) describe() {
	r.label = r.Name
	if r.Source != "" {
		r.label += " (" + r.Source + ")"
	}
	verbs := map[Verdict]string{Deny: "denied by ", Ask: "held for approval by ", Allow: "allowed by "}
	r.because = verbs[r.Action] + r.label
	if r.Message != "" {
		r.because += ": " + r.Message
	}
}

func (r *rule) compile() (err error) {
	r.describe()
	matches, err := json.Marshal([]any{r.Match, r.TimeRange})
	if err != nil {
		return err
	}
	sum := sha256.Sum256(matches)
	r.key = hex.EncodeToString(sum[:16])
	if r.Match.ArgsPattern != "" {
		if r.pattern, err = regexp.Compile(r.Match.ArgsPattern); err != nil {
			return conffile.At(err, "match", "args_pattern")
		}
	}
	if r.TimeRange != nil {
		if r.when, err = compileSchedule(r.TimeRange); err != nil {
			return conffile.At(err, "time_range")
		}
	}
	if limit := r.RateLimit; limit != nil {
		if limit.Max > 0 {
			r.limits = []RateLimit{{Key: r.key, Rule: r.label, Max: limit.Max, Window: cmp.Or(limit.Window, defaultWindow)}}
		}
		err = conffile.At(notNegative(limit.Window), "rate_limit", "window")
	}
	return cmp.Or(err, conffile.At(notNegative(r.Timeout), "timeout"))
}

func notNegative(d time.Duration) error {
	return errorIf(d < 0, "a duration cannot be negative")
}

func errorIf(bad bool, message string) error {
	if bad {
		return errors.New(message)
	}
	return nil
}

func (r *rule) testExamples(kind ruleKind) error {
	if r.Examples == nil {
		return nil
	}
	test := func(key string, examples []string, want bool, complaint string) error {
		for i, example := range examples {
			got, err := kind.matches(r, example)
			if err == nil && got != want {
				err = fmt.Errorf("the rule %s %q", complaint, example)
			}
			if err != nil {
				return conffile.At(err, "examples", key, i)
			}
		}
		return nil
	}
	return cmp.Or(
		test("match", r.Examples.Match, true, "does not match"),
		test("no_match", r.Examples.NoMatch, false, "matches"),
	)
}
