package gateway

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"wardgate/internal/broker/gateway/adapter"
	"wardgate/internal/conffile"
	"wardgate/policy"
)

const (
	// DefaultTimeout bounds an exchange unless the endpoint sets its own timeout.
	DefaultTimeout = 30 * time.Second
	// StreamSilence is how long an event stream may send nothing, unless the timeout is longer.
	StreamSilence = 5 * time.Minute
)

// Endpoint is a compiled Spec. It is safe for concurrent use.
type Endpoint struct {
	info       Info
	agents     []string
	upstream   string            // empty if every request must name one
	byPath     map[string]string // other upstreams, for single paths
	allowed    []base
	credential credential
	commands   commandAccess
	names      map[string][]string // see namesIn
	warnings   []string
	ruleList   []policy.Rule
	rules      *policy.RequestRules
	timeout    time.Duration
	silence    time.Duration
	transport  *http.Transport
	seal       *Seal // set if the credential is sealed

	adapterName string
	adapter     adapter.Upstream // nil for HTTP
}

// Compile checks spec and reads its credential through lookupEnv. The caller checks name.
// With nil presets, only the built-in ones are known.
func Compile(name string, spec Spec, presets *Presets, lookupEnv func(string) (string, bool)) (*Endpoint, error) {
	if err := checkAdapter(spec.Adapter); err != nil {
		return nil, conffile.At(err, "adapter")
	}
	spec.Preset = spec.presetName()
	preset, err := presets.find(spec.Preset)
	if err != nil {
		return nil, conffile.At(err, "preset")
	}
	kind := strings.ToLower(cmp.Or(spec.Adapter, preset.Adapter, adapterHTTP))
	if err := spec.checkKeys(kind); err != nil {
		return nil, err
	}
	if spec.Timeout < 0 {
		return nil, conffile.At(errors.New("must not be negative"), "timeout")
	}
	e := &Endpoint{
		info: Info{
			Name:             name,
			Description:      cmp.Or(spec.Description, preset.Description, strings.ToUpper(kind)),
			Upstream:         cmp.Or(spec.Upstream, preset.Upstream),
			AllowedUpstreams: spec.AllowedUpstreams,
			Dynamic:          len(spec.AllowedUpstreams) > 0,
			DocsURL:          cmp.Or(spec.DocsURL, preset.DocsURL),
		},
		adapterName: kind,
		agents:      spec.Agents,
		timeout:     cmp.Or(spec.Timeout, DefaultTimeout),
		silence:     max(spec.Timeout, StreamSilence),
		transport:   newTransport(),
	}
	if kind == adapterHTTP {
		err = e.compileHTTP(spec, preset, lookupEnv)
	} else {
		err = e.compileAdapter(spec, lookupEnv)
	}
	if err != nil {
		return nil, err
	}
	if e.ruleList, err = effectiveRules(spec, preset); err != nil {
		return nil, err
	}
	if e.rules, err = policy.CompileRequestRules(e.ruleList); err != nil {
		return nil, err
	}
	e.names = namesIn(e.ruleList)
	e.warnings = append(e.warnings, preset.dormantWarnings(spec)...)
	return e, nil
}

func (e *Endpoint) compileHTTP(spec Spec, preset *Preset, lookupEnv func(string) (string, bool)) (err error) {
	if err := e.compileUpstreams(spec, preset); err != nil {
		return err
	}
	if e.credential, err = compileAuth(spec.Auth.withDefaults(preset), lookupEnv); err != nil {
		return conffile.At(err, "auth")
	}
	return e.compileCommands(spec, preset)
}

// Info describes the endpoint to agents.
func (e *Endpoint) Info() Info { return e.info }

// Allows reports whether the endpoint's agents list admits agent.
func (e *Endpoint) Allows(agent string) bool {
	return len(e.agents) == 0 || slices.Contains(e.agents, agent)
}

// Secrets lists the credential in each form that must be masked.
func (e *Endpoint) Secrets() []string { return e.credential.secrets }

// MissingCredential names the credential's variable if it is unset or empty. Send then fails.
func (e *Endpoint) MissingCredential() string { return e.credential.missing }

// Rules lists the rules in the order in which they are read, those of the preset included.
func (e *Endpoint) Rules() []policy.Rule { return e.ruleList }

// Warnings lists what loads but is unlikely to be meant.
func (e *Endpoint) Warnings() []string { return slices.Concat(e.warnings, e.rules.Warnings()) }

// Close drops the idle connections. Requests that are under way finish.
func (e *Endpoint) Close() {
	e.transport.CloseIdleConnections()
	if e.adapter != nil {
		e.adapter.Close()
	}
}

// Decide applies the rules to r. Where the agent's upstream supplied the start of the path,
// the rules must pass the path both with and without that start.
func (e *Endpoint) Decide(r *Request, c policy.Context) policy.Decision {
	whole := e.decidePath(r, r.Path, c, e.destinations(r)...)
	if r.GivenPath == "" {
		return whole
	}
	given := e.decidePath(r, r.GivenPath, c)
	limits := addLimits(whole.Limits, given.Limits)
	if given.Verdict < whole.Verdict {
		whole = given
	}
	whole.Limits = limits
	return whole
}

func (e *Endpoint) decidePath(r *Request, path string, c policy.Context, also ...string) policy.Decision {
	readings := append(otherReadings(path), also...)
	named := e.namedReadings(append(readings, path))
	decision := e.rules.Decide(r.Method, path, r.Intent, c, append(readings, named...)...)
	for _, reading := range named {
		decision.Limits = addLimits(decision.Limits, e.rules.Decide(r.Method, reading, r.Intent, c).Limits)
	}
	return decision
}

// addLimits appends those of more that limits lacks.
func addLimits(limits, more []policy.RateLimit) []policy.RateLimit {
	for _, limit := range more {
		if !slices.Contains(limits, limit) {
			limits = append(limits, limit)
		}
	}
	return limits
}
