// Package config turns the broker's config file into the compiled form that the gate uses.
//
// [Load] returns a [Config] that never changes, so a reload swaps one pointer.
// [Inspect] is the same for dry runs, which have no use for keys. Neither looks
// beyond the file, its presets and the environment: whether a certificate, a
// database or a handler works shows only when it is used.
package config

import (
	"crypto/sha256"
	"errors"
	"os"

	"wardgate/internal/broker/gateway"
	"wardgate/internal/conffile"
	"wardgate/internal/scan"
)

// Spec is the broker's config file.
type Spec struct {
	Server         Server                    `yaml:"server" json:"-" doc:"The listener, the admin and the broker's state."`
	Security       Security                  `yaml:"security" doc:"The default tier, and the screening and review of what agents read and do."`
	Agents         []AgentSpec               `yaml:"agents" doc:"The agents and their keys."`
	Conclaves      map[string]ConclaveSpec   `yaml:"conclaves" doc:"Where commands run, and what may run there."`
	Pairing        Pairing                   `yaml:"pairing" doc:"What holds for those that join with a pairing code."`
	Endpoints      map[string]EndpointSpec   `yaml:"endpoints" doc:"HTTP APIs that agents call through the broker."`
	FilterDefaults *scan.Spec                `yaml:"filter_defaults" doc:"The filter of endpoints that have none. It is used whole, never merged."`
	PresetsDir     string                    `yaml:"presets_dir" doc:"A folder of *.yaml presets, which win over built-in ones."`
	CustomPresets  map[string]gateway.Preset `yaml:"custom_presets" doc:"Presets written in place, which win over all others."`
	Approvals      Approvals                 `yaml:"approvals" doc:"Who answers when a rule or mode asks."`
	Notify         Notify                    `yaml:"notify" json:"-" doc:"Who is told that a request waits. They cannot approve it."`
}

// Config is a checked and compiled Spec. Nothing in it may be changed.
type Config struct {
	Path      string
	Server    Server
	Security  Security
	Approvals Approvals
	Notify    Notify

	Agents    map[string]*Agent    // the listed ones; see [Config.Agent]
	Conclaves map[string]*Conclave // the listed ones; see [Config.PairedConclave]
	Endpoints map[string]*Endpoint

	// Scanner masks every secret that the broker holds, and Filter is its default filter.
	Scanner *scan.Compiler
	Filter  *scan.Filter
	// Hash is a digest of all that decides an action, and of no secret.
	Hash string
	// Warnings name, with file and line, what loads but is unlikely to be meant.
	Warnings []string

	agentKeys map[[sha256.Size]byte]*Agent
	paired    *Conclave
}

// Load reads and compiles the config at path. Its errors name the file and the line.
func Load(path string, lookup conffile.Lookup, edits ...Edit) (*Config, error) {
	report, err := Inspect(path, lookup, edits...)
	if err != nil {
		return nil, err
	}
	return report.complete()
}

// An Edit changes a config between its reading and its checks, as a flag does.
type Edit func(*Spec) error

// Report is what a dry run needs of a config.
type Report struct {
	// Config decides as the broker would. It must not serve while anything is Missing.
	Config *Config
	// Missing has an error for each variable that is needed and has no value, and for an empty file.
	Missing []error
	// Spec is the file as it was written.
	Spec *Spec

	file      *conffile.File
	variables map[string]bool
}

// Uses reports whether the config reads the named variable.
func (r *Report) Uses(variable string) bool { return r.variables[variable] }

// Inspect is [Load], except that a missing key is reported and is no error.
func Inspect(path string, lookup conffile.Lookup, edits ...Edit) (*Report, error) {
	text, err := conffile.ReadText(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, &conffile.Error{File: path, Err: errNoFile}
	} else if err != nil {
		return nil, err
	}
	return InspectText(path, text, lookup, edits...)
}

// InspectText is [Inspect] for a file's text.
func InspectText(path string, text []byte, lookup conffile.Lookup, edits ...Edit) (*Report, error) {
	spec := new(Spec)
	file, err := conffile.Parse(path, text, spec)
	if err != nil {
		return nil, nameUnbuilt(err)
	}
	if err := refuseBlankMatches(file.Name, file.Root, false); err != nil {
		return nil, err
	}
	for _, edit := range edits {
		if err := edit(spec); err != nil {
			return nil, err
		}
	}
	report, err := build(file, spec, lookup)
	if err == nil && file.Root == nil {
		// A reload must not take a file that is being saved for one with no agents.
		report.Missing = append(report.Missing, file.Locate(errors.New("the file has no settings")))
	}
	return report, err
}

func (r *Report) complete() (*Config, error) {
	if len(r.Missing) > 0 {
		return nil, errors.Join(r.Missing...)
	}
	return r.Config, nil
}

// Close releases the endpoints' idle connections, once another Config has taken over.
func (c *Config) Close() {
	for _, e := range c.Endpoints {
		e.Close()
	}
}
