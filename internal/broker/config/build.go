package config

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"

	"gopkg.in/yaml.v3"

	"wardgate/internal/conffile"
	"wardgate/internal/scan"
	"wardgate/templates"
)

var errNoFile = fmt.Errorf("%w; name another with -config, or write one with: wardgate init", fs.ErrNotExist)

// builder holds what is needed only while a Config is made.
type builder struct {
	*Config
	keyring
	file  *conffile.File
	packs map[string]map[string]*templates.Template // compiled once, and shared by the conclaves that use them
}

func build(file *conffile.File, spec *Spec, lookup conffile.Lookup) (*Report, error) {
	variables := map[string]bool{}
	noted := func(name string) (string, bool) {
		variables[name] = true
		return lookup(name)
	}
	b := &builder{
		Config:  &Config{Path: file.Name},
		keyring: keyring{file: file, lookup: noted, owners: map[string][]any{}},
		file:    file,
		packs:   map[string]map[string]*templates.Template{},
	}
	if err := b.compile(spec); err != nil {
		return nil, file.Locate(err)
	}
	return &Report{Config: b.Config, Missing: b.missing, Spec: spec, file: file, variables: variables}, nil
}

// compile takes the blocks in the order in which they depend on each other.
func (b *builder) compile(spec *Spec) (err error) {
	if b.Server, err = b.server(spec.Server); err != nil {
		return err
	}
	if b.Security, err = b.security(spec.Security); err != nil {
		return err
	}
	if b.Notify, err = b.notify(spec.Notify); err != nil {
		return err
	}
	if b.Approvals, err = b.approvals(spec.Approvals); err != nil {
		return err
	}
	if err := b.agents(spec.Agents); err != nil {
		return err
	}
	if err := b.endpoints(spec); err != nil {
		return err
	}
	keys := b.conclaveKeys(spec.Conclaves)
	if b.refused != nil {
		return b.refused
	}
	for _, path := range b.weak {
		b.warn(errors.New("this key is short enough to guess; make one with: openssl rand -hex 32"), path...)
	}

	// Filters come last, since each of them masks every secret.
	b.Scanner = scan.NewCompiler(b.secrets)
	if b.Filter, err = b.Scanner.Compile(nil); err != nil {
		return err
	}
	if err := b.endpointFilters(spec); err != nil {
		return err
	}
	if err := b.conclaves(spec, keys); err != nil {
		return err
	}
	b.Hash, err = b.hash(spec)
	return err
}

// hash leaves out where each rule stands, so that a comment or another path to the file changes nothing.
func (b *builder) hash(spec *Spec) (string, error) {
	fromPresets := map[string][]any{}
	for name, e := range b.Endpoints {
		fromPresets[name] = []any{e.Info(), e.Rules()}
	}
	text, err := json.Marshal([]any{spec, fromPresets})
	file, _ := json.Marshal(b.Path)
	place := regexp.MustCompile(`"source":` + regexp.QuoteMeta(string(file[:len(file)-1])) + `:\d+"`)
	digest := sha256.Sum256(place.ReplaceAllLiteral(text, nil))
	return hex.EncodeToString(digest[:]), err
}

func (b *builder) warn(problem error, path ...any) {
	b.Warnings = append(b.Warnings, b.file.Locate(conffile.At(problem, path...)).Error())
}

// nameUnbuilt rewords the error for a key of the AGPL Wardgate that this one does not have.
func nameUnbuilt(err error) error {
	unknown, isKey := errors.AsType[*conffile.UnknownKeyError](err)
	place, located := errors.AsType[*conffile.Error](err)
	if !isKey || !located {
		return err
	}
	if unknown.Key == "tools" && slices.Contains(unknown.Valid, "conclaves") {
		place.Err = errors.New("the top-level tools block is not supported; move its rules to a conclave, " +
			"where they are enforced")
	}
	return place
}

// refuseBlankMatches finds a match field with no value, such as "args_pattern: #1". Taken
// for an absent field, as blank keys are elsewhere, it would widen its rule in silence.
func refuseBlankMatches(file string, n *yaml.Node, isMatch bool) error {
	if n == nil {
		return nil
	}
	for i, child := range n.Content {
		key := ""
		if n.Kind == yaml.MappingNode && i%2 == 1 {
			key = n.Content[i-1].Value
		}
		if isMatch && key != "" && child.ShortTag() == "!!null" {
			return &conffile.Error{File: file, Line: n.Content[i-1].Line,
				Err: fmt.Errorf("match.%s has no value; remove it to match anything, or quote a value that starts with #", key)}
		}
		if err := refuseBlankMatches(file, child, key == "match"); err != nil {
			return err
		}
	}
	return nil
}
