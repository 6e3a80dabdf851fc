// Package programs is the registry of command-line tools that an agent may ask about. [Load] reads it, and
// [Registry.List] tells which tools a host has. It starts nothing itself, and knows nothing of policy.
package programs

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"wardgate/internal/conffile"
)

//go:embed builtin.json
var builtin []byte

// tool is an entry of a registry file.
type tool struct {
	Name        string   `json:"name"`
	Program     string   `json:"program"`
	Category    string   `json:"category"`
	Description string   `json:"description"`
	Install     string   `json:"install"`
	VersionArgs []string `json:"version_args"` // absent means --version; empty, that it tells no version

	probe *probe
}

// Registry holds the tools, and remembers their versions.
type Registry struct {
	tools []tool
}

// Load returns the built-in tools and those of each *.json file in dir, which may be empty.
// A later entry replaces an earlier one of the same name.
func Load(dir string) (*Registry, error) {
	r := &Registry{}
	if err := r.add(builtin); err != nil || dir == "" {
		return r, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") || !strings.EqualFold(filepath.Ext(entry.Name()), ".json") {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		text, err := conffile.ReadText(path)
		if err != nil {
			return nil, err
		}
		if err := r.add(text); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return r, nil
}

// add reads one tool, or an array of them.
func (r *Registry) add(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	tools := make([]tool, 1)
	var into any = &tools[0]
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")) {
		into = &tools
	}
	if err := decoder.Decode(into); err != nil {
		return fmt.Errorf("expected a tool or an array of tools, in JSON: %w", err)
	}
	if rest := text[decoder.InputOffset():]; len(bytes.TrimSpace(rest)) > 0 {
		return errors.New("more follows the first JSON value; put several tools in one array")
	}
	for i, t := range tools {
		if err := t.complete(); err != nil {
			return fmt.Errorf("tool %d: %w", i+1, err)
		}
		r.tools = append(slices.DeleteFunc(r.tools, func(old tool) bool { return old.Name == t.Name }), t)
	}
	return nil
}

// complete checks t and fills in its defaults.
func (t *tool) complete() error {
	if t.Name == "" || t.Category == "" {
		return errors.New("name and category are required")
	}
	if t.Program == "" {
		t.Program = t.Name
	}
	if strings.ContainsAny(t.Program, "/ ") {
		return fmt.Errorf("%q is not the bare name of a program", t.Program)
	}
	if t.VersionArgs == nil {
		t.VersionArgs = []string{"--version"}
	}
	t.probe = new(probe)
	return nil
}

// narrow keeps the tools whose key is want, as normalized. An empty want keeps all.
func narrow(tools []tool, kind, want string, key func(tool) string, normalize func(string) string) ([]tool, error) {
	if want == "" {
		return tools, nil
	}
	var kept []tool
	var valid []string
	for _, t := range tools {
		valid = append(valid, key(t))
		if normalize(key(t)) == normalize(want) {
			kept = append(kept, t)
		}
	}
	if len(kept) == 0 {
		return nil, conffile.Unknown(kind, want, valid)
	}
	return kept, nil
}

// plainCategory makes "Package Managers" and "package-manager" the same.
func plainCategory(category string) string {
	words := strings.FieldsFunc(category, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return strings.TrimSuffix(strings.ToLower(strings.Join(words, "")), "s")
}
