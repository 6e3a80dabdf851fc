package gateway

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"wardgate/internal/conffile"
	"wardgate/policy"
)

//go:embed presets/*.yaml
var builtIn embed.FS

// Presets finds a preset by name: in custom_presets, then in presets_dir, then among the built-in
// ones, each of which is parsed only when it is first used.
type Presets struct {
	byName map[string]func() (*Preset, error)
	// missingDir is set if presets_dir names a folder that does not exist.
	missingDir bool
}

// LoadPresets reads the files directly in dir, if there is such a directory, and adds custom.
// Its errors lie under "presets_dir" and "custom_presets".
func LoadPresets(dir string, custom map[string]Preset) (*Presets, error) {
	p := builtInPresets()
	if err := p.addDir(dir); err != nil {
		return nil, conffile.At(err, "presets_dir")
	}
	for _, name := range slices.Sorted(maps.Keys(custom)) {
		preset := custom[name]
		if err := preset.check(); err != nil {
			return nil, conffile.At(err, "custom_presets", name)
		}
		p.add(name, &preset)
	}
	return p, nil
}

func builtInPresets() *Presets {
	p := &Presets{byName: map[string]func() (*Preset, error){}}
	entries, _ := builtIn.ReadDir("presets") // the embed line proves that it exists
	for _, entry := range entries {
		path := "presets/" + entry.Name()
		p.byName[strings.TrimSuffix(entry.Name(), ".yaml")] = sync.OnceValues(func() (*Preset, error) {
			text, err := builtIn.ReadFile(path)
			if err != nil {
				return nil, err
			}
			preset := &Preset{standIn: p.missingDir}
			_, err = conffile.Parse(path, text, preset)
			return preset, err
		})
	}
	return p
}

func (p *Presets) add(name string, preset *Preset) {
	p.byName[name] = func() (*Preset, error) { return preset, nil }
}

// addDir reads every file, since a file may give itself any name.
func (p *Presets) addDir(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		p.missingDir = dir != ""
		return nil
	} else if err != nil {
		return err
	}
	origins := map[string]string{}
	for _, entry := range entries {
		ext := filepath.Ext(entry.Name())
		isYAML := strings.EqualFold(ext, ".yaml") || strings.EqualFold(ext, ".yml")
		if !isYAML || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		path, preset := filepath.Join(dir, entry.Name()), &Preset{inFile: true}
		file, err := conffile.Load(path, preset)
		if err != nil {
			return err
		}
		name := cmp.Or(preset.Name, strings.TrimSuffix(entry.Name(), ext))
		if other, taken := origins[name]; taken {
			return fmt.Errorf("%s and %s both define the preset %q", other, path, name)
		}
		origins[name] = path
		p.byName[name] = sync.OnceValues(func() (*Preset, error) { return preset, file.Locate(preset.check()) })
	}
	return nil
}

// find returns the named preset, or an empty one for no name.
func (p *Presets) find(name string) (*Preset, error) {
	if name == "" {
		return &Preset{}, nil
	}
	if p == nil {
		p = builtInPresets()
	}
	if load, ok := p.byName[name]; ok {
		return load()
	}
	return nil, conffile.Unknown("preset", name, slices.Collect(maps.Keys(p.byName)))
}

// check finds a preset's own faults, so that they are reported where the preset is written.
func (p *Preset) check() error {
	if err := checkAdapter(p.Adapter); err != nil {
		return conffile.At(err, "adapter")
	}
	if _, err := p.pathUpstreams(); err != nil {
		return err
	}
	for i, c := range p.Capabilities {
		if c.Name == "" || slices.Index(p.capabilityNames(), c.Name) != i {
			return conffile.At(errors.New("each capability needs a name of its own"), "capabilities", i, "name")
		}
		if _, err := policy.CompileRequestRules(c.withAction(policy.Allow)); err != nil {
			return conffile.At(err, "capabilities", i)
		}
	}
	_, err := policy.CompileRequestRules(p.DefaultRules)
	if at, ok := errors.AsType[*conffile.FieldError](err); ok {
		at.Path[0] = "default_rules"
	}
	return err
}

func (p *Preset) capabilityNames() []string {
	names := make([]string, len(p.Capabilities))
	for i, c := range p.Capabilities {
		names[i] = c.Name
	}
	return names
}

func (p *Preset) pathUpstreams() (map[string]string, error) {
	upstreams := make(map[string]string, len(p.PathUpstreams))
	for path, text := range p.PathUpstreams {
		upstream, err := parseBase(text, false)
		if err != nil {
			return nil, conffile.At(err, "path_upstreams", path)
		}
		upstreams[path] = upstream.String()
	}
	return upstreams, nil
}
