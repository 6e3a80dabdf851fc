package config

import (
	"maps"
	"slices"

	"wardgate/internal/conffile"
	"wardgate/internal/scan"
	"wardgate/policy"
	"wardgate/templates"
)

// TemplateSpec is an entry of a conclave's `commands`.
type TemplateSpec struct {
	templates.Spec `yaml:",inline"`
	Filter         *scan.Spec `yaml:"filter" doc:"Replaces the conclave's filter for this template."`
}

// Template is a compiled TemplateSpec.
type Template struct {
	*templates.Template
	// Filter is its own, or else its conclave's.
	Filter *scan.Filter
}

// templates compiles a conclave's own templates, and adds those of its packs whose names are still free.
func (b *builder) templates(spec ConclavePolicy, filter *scan.Filter) (map[string]Template, error) {
	compiled := map[string]Template{}
	for _, name := range slices.Sorted(maps.Keys(spec.Commands)) {
		t, err := b.template(name, spec.Commands[name], filter)
		if err != nil {
			return nil, conffile.At(err, "commands", name)
		}
		compiled[name] = t
	}
	for i, use := range spec.Use {
		pack, err := b.pack(use)
		if err != nil {
			return nil, conffile.At(err, "use", i)
		}
		for name, t := range pack {
			if _, taken := compiled[name]; !taken {
				compiled[name] = Template{t, filter}
			}
		}
	}
	return compiled, nil
}

func (b *builder) template(name string, spec TemplateSpec, filter *scan.Filter) (t Template, err error) {
	if t.Template, err = templates.Compile(name, spec.Spec); err != nil {
		return t, err
	}
	t.Filter = filter
	if spec.Filter != nil {
		t.Filter, err = b.Scanner.Compile(spec.Filter)
	}
	return t, conffile.At(err, "filter")
}

// pack returns the templates of a built-in pack, which has none if it is only a pack of rules.
func (b *builder) pack(use string) (map[string]*templates.Template, error) {
	if pack, ok := b.packs[use]; ok {
		return pack, nil
	}
	if all := slices.Concat(policy.Packs(), templates.Packs()); !slices.Contains(all, use) {
		return nil, conffile.Unknown("pack", use, all)
	}
	pack := map[string]*templates.Template{}
	for name, spec := range templates.Pack(use) {
		t, err := templates.Compile(name, spec)
		if err != nil {
			return nil, err
		}
		pack[name] = t
	}
	b.packs[use] = pack
	return pack, nil
}

// rulePacks leaves out the packs that have only templates.
func rulePacks(use []string) []string {
	return slices.DeleteFunc(slices.Clone(use), func(name string) bool { return !slices.Contains(policy.Packs(), name) })
}
