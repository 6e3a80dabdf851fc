package conffile

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"
)

// Aliases let a small file stand for a huge one. These limits refuse that.
const (
	maxValues     = 5_000_000
	maxMergeDepth = 32
)

// List is a list of strings that may also be written as one string.
type List []string

// UnknownKeyError is a key that the struct at its place does not have.
type UnknownKeyError struct {
	Key   string
	Valid []string
}

func (e *UnknownKeyError) Error() string { return Unknown("key", e.Key, e.Valid).Error() }

// decoder walks mappings and lists itself and leaves single values to the yaml package, whose own walk
// reports no paths, drops empty list items, and compares each key of a mapping with every other.
type decoder struct {
	file   string
	path   []any
	values int
	keys   map[reflect.Type][]Key
}

type entry struct{ key, value *yaml.Node }

func (d *decoder) fail(line int, err error) error {
	if len(d.path) > 0 {
		err = At(err, slices.Clone(d.path)...)
	}
	return &Error{d.file, line, err}
}

// count adds n to the values seen, and fails past maxValues.
func (d *decoder) count(line, n int) error {
	d.values += n
	if d.values > maxValues {
		return d.fail(line, fmt.Errorf("the file has more than %d values once its aliases are expanded", maxValues))
	}
	return nil
}

// value stores n in out. line is where its key or list item starts.
func (d *decoder) value(n *yaml.Node, line int, out reflect.Value) error {
	n = resolve(n)
	switch {
	case !strings.HasPrefix(n.ShortTag(), "!!"):
		return d.fail(line, errors.New("a value that starts with ! needs quotes"))
	case n.Value == "~" && isNull(n) && out.Kind() == reflect.String:
		return d.fail(line, errors.New(`a bare ~ means "no value" in YAML; quote it or write the path in full`))
	case isNull(n):
		return nil
	case out.Kind() == reflect.Pointer:
		out.Set(reflect.New(out.Type().Elem()))
		return d.value(n, line, out.Elem())
	}
	switch target := out.Addr().Interface().(type) {
	case yaml.Unmarshaler:
		if err := target.UnmarshalYAML(n); err != nil {
			return d.fail(line, err)
		}
		return nil
	case encoding.TextUnmarshaler:
		return d.text(n, line, target)
	case *List:
		if n.Kind == yaml.ScalarNode {
			*target = List{n.Value}
			return nil
		}
	}
	switch out.Kind() {
	case reflect.Struct, reflect.Map:
		return d.mapping(n, line, out)
	case reflect.Slice:
		return d.list(n, line, out)
	case reflect.Interface:
		out.Set(reflect.ValueOf(n)) // anything goes, and the caller gets the node
		return nil
	}
	return d.scalar(n, line, out)
}

// child decodes the value under one key or index, which step adds to the path in errors.
func (d *decoder) child(step any, n *yaml.Node, line int, out reflect.Value) error {
	d.path = append(d.path, step)
	err := d.value(n, line, out)
	d.path = d.path[:len(d.path)-1]
	return err
}

func (d *decoder) text(n *yaml.Node, line int, out encoding.TextUnmarshaler) error {
	if n.Kind != yaml.ScalarNode {
		return d.mismatch(n, line, "text")
	}
	if err := out.UnmarshalText([]byte(n.Value)); err != nil {
		return d.fail(line, err)
	}
	return nil
}

func (d *decoder) scalar(n *yaml.Node, line int, out reflect.Value) error {
	want := describe(out.Type())
	switch {
	case n.Kind != yaml.ScalarNode:
		return d.mismatch(n, line, want)
	case out.Kind() == reflect.String:
		out.SetString(n.Value)
		return nil
	}
	// The yaml package would cut 1.5 down to 1, and no range check catches a NaN.
	cut := n.ShortTag() == "!!float" && !out.CanFloat()
	if cut || n.Decode(out.Addr().Interface()) != nil || out.CanFloat() && math.IsNaN(out.Float()) {
		return d.fail(line, fmt.Errorf("want %s, found %.40q", want, n.Value))
	}
	return nil
}

func (d *decoder) list(n *yaml.Node, line int, out reflect.Value) error {
	if n.Kind != yaml.SequenceNode {
		return d.mismatch(n, line, `a list, such as [a, b] or lines that start with "- "`)
	}
	if err := d.count(line, len(n.Content)); err != nil {
		return err
	}
	out.Set(reflect.MakeSlice(out.Type(), len(n.Content), len(n.Content)))
	for i, item := range n.Content {
		if isNull(resolve(item)) {
			return d.fail(item.Line, errors.New("this list item has no value; remove it, or quote it if it is text"))
		}
		if err := d.child(i, item, item.Line, out.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) mapping(n *yaml.Node, line int, out reflect.Value) error {
	if n.Kind != yaml.MappingNode {
		return d.mismatch(n, line, `"key: value" lines`)
	}
	entries, err := d.entries(n, 0)
	if err != nil {
		return err
	}
	if out.Kind() == reflect.Struct {
		return d.fields(entries, line, out)
	}
	out.Set(reflect.MakeMapWithSize(out.Type(), len(entries)))
	for _, e := range entries {
		item := reflect.New(out.Type().Elem()).Elem()
		if err := d.child(e.key.Value, e.value, e.key.Line, item); err != nil {
			return err
		}
		out.SetMapIndex(reflect.ValueOf(e.key.Value).Convert(out.Type().Key()), item)
	}
	return nil
}

func (d *decoder) fields(entries []entry, line int, out reflect.Value) error {
	keys, ok := d.keys[out.Type()]
	if !ok {
		keys = Keys(out.Type())
		d.keys[out.Type()] = keys
	}
	if source, ok := out.Type().FieldByName("Source"); ok && source.Tag.Get("yaml") == "-" {
		out.FieldByIndex(source.Index).SetString(position(d.file, line))
	}
	given := make([]bool, len(keys))
	for _, e := range entries {
		name := e.key.Value
		i := slices.IndexFunc(keys, func(k Key) bool { return name == k.Name || name != "" && name == k.Also })
		if i < 0 {
			unknown := &UnknownKeyError{Key: name}
			for _, k := range keys {
				unknown.Valid = append(unknown.Valid, k.Name)
			}
			return d.fail(e.key.Line, unknown)
		}
		if given[i] {
			return d.fail(e.key.Line, fmt.Errorf("%q and %q are the same key; keep one", keys[i].Name, keys[i].Also))
		}
		given[i] = true
		if err := d.child(name, e.value, e.key.Line, out.FieldByIndex(keys[i].Field.Index)); err != nil {
			return err
		}
	}
	return nil
}

// entries returns the mapping's own entries, then those that "<<" merges in and that it does not override.
func (d *decoder) entries(n *yaml.Node, depth int) ([]entry, error) {
	if err := d.count(n.Line, 1+len(n.Content)/2); err != nil {
		return nil, err
	}
	var entries, merged []entry
	lines := make(map[string]int, len(n.Content)/2)
	for pair := range slices.Chunk(n.Content, 2) {
		key := resolve(pair[0])
		if key.Kind != yaml.ScalarNode {
			return nil, d.fail(key.Line, errors.New("a key must be text; quote a value that starts with {"))
		}
		if first, ok := lines[key.Value]; ok {
			return nil, d.fail(key.Line, fmt.Errorf("key %q is given twice; the first is on line %d", key.Value, first))
		}
		lines[key.Value] = key.Line
		if key.ShortTag() != "!!merge" {
			entries = append(entries, entry{key, pair[1]})
			continue
		}
		var err error
		if merged, err = d.merge(resolve(pair[1]), key.Line, depth); err != nil {
			return nil, err
		}
	}
	for _, e := range merged {
		if _, overridden := lines[e.key.Value]; !overridden {
			lines[e.key.Value] = e.key.Line
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// merge returns the entries of the mapping, or list of mappings, after a "<<".
func (d *decoder) merge(n *yaml.Node, line, depth int) ([]entry, error) {
	if depth == maxMergeDepth {
		return nil, d.fail(line, fmt.Errorf(`"<<" refers to itself or nests more than %d deep`, maxMergeDepth))
	}
	sources := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		sources = n.Content
	}
	var merged []entry
	for _, source := range sources {
		if source = resolve(source); source.Kind != yaml.MappingNode {
			return nil, d.mismatch(source, line, `a mapping after "<<"`)
		}
		entries, err := d.entries(source, depth+1)
		if err != nil {
			return nil, err
		}
		merged = append(merged, entries...)
	}
	return merged, nil
}

// mismatch does not quote the value, which may be a secret in the wrong place.
func (d *decoder) mismatch(n *yaml.Node, line int, want string) error {
	found := "a single value"
	switch n.Kind {
	case yaml.SequenceNode:
		found = "a list"
	case yaml.MappingNode:
		found = "a mapping"
	}
	if n.Style&yaml.FlowStyle != 0 && want == "text" {
		found += "; quote a value that starts with { or ["
	}
	return d.fail(line, fmt.Errorf("want %s, found %s", want, found))
}

func describe(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[time.Duration]():
		return "a duration such as 30s, 5m or 720h"
	case t.Kind() == reflect.String:
		return "text"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Float64:
		return "a number"
	}
	return "a whole number"
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }
