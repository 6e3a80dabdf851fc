package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"wardgate/internal/broker/gateway"
	"wardgate/internal/conffile"
	"wardgate/internal/scan"
)

// ReservedNames lists the first path segments of the broker's own routes, which no endpoint can have.
func ReservedNames() []string {
	return []string{"conclaves", "endpoints", "actions", "history", "screen", "ui", "hitl", "pairing", "health",
		"metrics", "mcp"}
}

// EndpointSpec is an entry of `endpoints`.
type EndpointSpec struct {
	gateway.Spec `yaml:",inline"`
	Filter       *scan.Spec `yaml:"filter" doc:"What to look for in responses. Default: filter_defaults, else keys are redacted."`
	Approvals    Approvers  `yaml:"approvals" doc:"Who answers this endpoint's asks."`
}

// Endpoint is a compiled EndpointSpec.
type Endpoint struct {
	*gateway.Endpoint
	Name       string
	Filter     *scan.Filter
	Handlers   []string
	Guardrails bool // guardrail_override
}

func (b *builder) endpoints(spec *Spec) error {
	presets, err := gateway.LoadPresets(spec.PresetsDir, spec.CustomPresets)
	if err != nil {
		return err
	}
	seal, err := b.seal(spec.Server.Seal)
	if err != nil {
		return conffile.At(err, "server", "seal")
	}
	b.Endpoints = make(map[string]*Endpoint, len(spec.Endpoints))
	for _, name := range slices.Sorted(maps.Keys(spec.Endpoints)) {
		own := spec.Endpoints[name]
		own.ForCommands = spec.listsInEgress(name)
		if b.Endpoints[name], err = b.endpoint(name, own, presets); err != nil {
			return conffile.At(err, "endpoints", name)
		}
		if spec.Endpoints[name].Auth.Sealed && spec.Server.Seal == nil {
			return conffile.At(errors.New("needs server.seal, which names the key"), "endpoints", name, "auth", "sealed")
		}
		b.Endpoints[name].UseSeal(seal)
	}
	return nil
}

// seal returns nil if there is no key. The keyring then reports the variable as missing.
func (b *builder) seal(spec *gateway.SealSpec) (*gateway.Seal, error) {
	if spec == nil {
		return nil, nil
	}
	key := b.secret(spec.KeyEnv, "server", "seal", "key_env")
	if key == "" {
		return nil, required("key_env", spec.KeyEnv)
	}
	return gateway.NewSeal(*spec, key)
}

func (b *builder) endpoint(name string, spec EndpointSpec, presets *gateway.Presets) (_ *Endpoint, err error) {
	if slices.Contains(ReservedNames(), strings.ToLower(name)) {
		return nil, fmt.Errorf("/%s is one of the broker's own routes; give the endpoint another name", name)
	}
	if err := CheckName(name); err != nil {
		return nil, err
	}
	e := &Endpoint{Name: name}
	if e.Endpoint, err = gateway.Compile(name, spec.Spec, presets, b.lookup); err != nil {
		return nil, err
	}
	if e.Handlers, e.Guardrails, err = b.approvers(spec.Approvals); err != nil {
		return nil, err
	}
	for _, secret := range e.Secrets() {
		b.hold(secret)
	}
	b.agentList(spec.Agents, "endpoints", name, "agents")
	if variable := e.MissingCredential(); variable != "" {
		b.warn(fmt.Errorf("%s has no value, so requests will fail", variable), "endpoints", name, "auth", "credential_env")
	}
	for _, warning := range e.Warnings() {
		b.warn(errors.New(warning), "endpoints", name)
	}
	return e, nil
}

func (b *builder) endpointFilters(spec *Spec) (err error) {
	if _, err := b.Scanner.Compile(spec.FilterDefaults); err != nil {
		return conffile.At(err, "filter_defaults")
	}
	for _, name := range slices.Sorted(maps.Keys(b.Endpoints)) {
		b.Endpoints[name].Filter, err = b.Scanner.Compile(cmp.Or(spec.Endpoints[name].Filter, spec.FilterDefaults))
		if err != nil {
			return conffile.At(err, "endpoints", name, "filter")
		}
	}
	return nil
}
