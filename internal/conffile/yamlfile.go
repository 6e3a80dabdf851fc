// Package conffile reads the config files of all three programs, and the dotenv files that hold their keys ([OpenEnv]).
//
// [Load] fills a struct strictly: an unknown key, a key given twice or a value
// of the wrong kind is an error with file and line. It does not judge values;
// the caller does, and [File.Locate] finds the line for what it rejects.
//
// A package that validates its part of a config wraps each error with [At], which ties it to its key.
package conffile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// Error is a problem in a file. Line is 0 when it belongs to no one line.
type Error struct {
	File string
	Line int
	Err  error
}

func (e *Error) Error() string { return position(e.File, e.Line) + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

func position(file string, line int) string {
	if line == 0 {
		return file
	}
	return file + ":" + strconv.Itoa(line)
}

// Lookup finds the variable that a key such as key_env names, as [os.LookupEnv] does.
type Lookup = func(name string) (value string, ok bool)

// File is a parsed document. It is several times the size of its text, so drop it after loading.
type File struct {
	Name string
	// Root is the document's top node, or nil if the file holds only comments.
	Root *yaml.Node

	indexes map[*yaml.Node]map[string]entry // of the mappings that Locate has walked
}

// Load reads the file at path into the struct that v points to. Fields whose keys are absent keep their values.
//
// Beside the usual yaml tags, a field may have also:"spelling" for a second name of its key,
// and a string field named Source that is tagged yaml:"-" receives "file:line".
func Load(path string, v any) (*File, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, text, v)
}

// Parse is [Load] for text that is already in memory; name stands for it in messages.
func Parse(name string, text []byte, v any) (*File, error) {
	f := &File{Name: name}
	var first, second yaml.Node
	documents := yaml.NewDecoder(bytes.NewReader(text))
	if err := documents.Decode(&first); errors.Is(err, io.EOF) {
		return f, nil
	} else if err != nil {
		return nil, syntaxError(name, text, err)
	}
	if err := documents.Decode(&second); err != nil && !errors.Is(err, io.EOF) {
		return nil, syntaxError(name, text, err)
	}
	if len(second.Content) > 0 && !isNull(second.Content[0]) {
		return nil, &Error{name, second.Line, errors.New(`a second document starts here; remove the "---" line`)}
	}
	f.Root = first.Content[0]
	d := &decoder{file: name, keys: map[reflect.Type][]Key{}}
	if err := d.value(f.Root, f.Root.Line, reflect.ValueOf(v).Elem()); err != nil {
		return nil, err
	}
	return f, nil
}

// syntaxError rewords an error of the YAML parser, which reads "yaml: line N: problem".
func syntaxError(file string, text []byte, err error) error {
	problem, line := strings.TrimPrefix(err.Error(), "yaml: "), 0
	if _, err := fmt.Sscanf(problem, "line %d:", &line); err == nil {
		_, problem, _ = strings.Cut(problem, ": ")
	}
	before, _, hasNoBreakSpace := bytes.Cut(text, []byte("\u00a0"))
	switch {
	case hasNoBreakSpace:
		problem += fmt.Sprintf("; line %d has a no-break space, which YAML does not count as a space",
			1+bytes.Count(before, []byte("\n")))
	case strings.Contains(problem, "cannot start any token"), strings.Contains(problem, "tab character"):
		problem += "; indent with spaces, not tabs, and quote a value that starts with @, % or `"
	case strings.Contains(problem, "alphabetic or numeric"), strings.Contains(problem, "unknown anchor"):
		problem += "; quote a value that starts with * or &"
	case strings.Contains(problem, "unknown escape"):
		problem += "; put a value that has backslashes in single quotes"
	case strings.Contains(problem, "UTF-8"):
		problem += "; save the file as UTF-8"
	case strings.Contains(problem, "expected key"), strings.Contains(problem, "not allowed in this context"):
		problem += `; check the indentation from here on, and quote a value that has ": " or starts with { or [`
	}
	return &Error{file, line, errors.New("not valid YAML: " + problem)}
}

// Locate adds the file to err, and the line too if err is a [FieldError]. A nil err stays nil.
func (f *File) Locate(err error) error {
	if err == nil {
		return nil
	}
	var at *FieldError
	if !errors.As(err, &at) {
		return &Error{File: f.Name, Err: err}
	}
	line, _ := f.Find(at.Path...)
	return &Error{f.Name, line, err}
}

// Find follows a path of keys and list indexes, and returns the line and the value at its end.
// If the file lacks that path, node is nil and line is that of the last step that exists.
func (f *File) Find(path ...any) (line int, node *yaml.Node) {
	node = f.Root
	for _, step := range path {
		if node == nil {
			break
		}
		node = resolve(node)
		index, isIndex := step.(int)
		if isIndex && node.Kind == yaml.SequenceNode && index < len(node.Content) {
			line, node = node.Content[index].Line, node.Content[index]
		} else if e, ok := f.index(node)[fmt.Sprint(step)]; ok {
			line, node = e.key.Line, e.value
		} else {
			node = nil
		}
	}
	return line, node
}

func (f *File) index(n *yaml.Node) map[string]entry {
	if index, ok := f.indexes[n]; ok || n.Kind != yaml.MappingNode {
		return index
	}
	index := map[string]entry{}
	entries, _ := new(decoder).entries(n, 0) // Parse has reported its errors
	for _, e := range entries {
		index[e.key.Value] = e
	}
	if f.indexes == nil {
		f.indexes = map[*yaml.Node]map[string]entry{}
	}
	f.indexes[n] = index
	return index
}
