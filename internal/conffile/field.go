package conffile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// FieldError is a bad value at Path, whose elements are map keys (string) and list indexes (int).
type FieldError struct {
	Path []any
	Err  error
}

func (e *FieldError) Error() string {
	var b strings.Builder
	for _, step := range e.Path {
		if index, ok := step.(int); ok {
			fmt.Fprintf(&b, "[%d]", index)
		} else {
			fmt.Fprintf(&b, ".%s", step)
		}
	}
	return strings.TrimPrefix(b.String(), ".") + ": " + e.Err.Error()
}

func (e *FieldError) Unwrap() error { return e.Err }

// At places err below path. Calls nest, each adding the outer keys. A nil err stays nil.
func At(err error, path ...any) error {
	if err == nil {
		return nil
	}
	if inner, ok := err.(*FieldError); ok { //nolint:errorlint // a wrapped FieldError has a message of its own to keep
		return &FieldError{Path: slices.Concat(path, inner.Path), Err: inner.Err}
	}
	return &FieldError{Path: path, Err: err}
}

// Unknown reports that name is none of valid, and suggests the nearest. kind is a noun such as "key".
func Unknown(kind, name string, valid []string) error {
	if len(valid) == 0 {
		return fmt.Errorf("unknown %s %q; there are none", kind, name)
	}
	// Comparing costs the product of the lengths, and name may come from an agent.
	const longest = 64
	name = name[:min(len(name), longest)]
	nearest, least := "", -1
	for _, candidate := range valid {
		d := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate))
		if least < 0 || d < least || d == least && candidate < nearest {
			nearest, least = candidate, d
		}
	}
	return fmt.Errorf("unknown %s %q; the nearest is %q", kind, name, nearest)
}

// OneOf checks that a value, if one is given, is among the valid ones.
func OneOf(kind, value string, valid ...string) error {
	if value == "" || slices.Contains(valid, value) {
		return nil
	}
	return Unknown(kind, value, valid)
}

// NotNegative checks a size or a duration.
func NotNegative[N ~int64](n N) error {
	if n < 0 {
		return errors.New("cannot be negative")
	}
	return nil
}
