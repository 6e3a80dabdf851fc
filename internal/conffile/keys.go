package conffile

import (
	"reflect"
	"strings"
)

// Key is a key that a struct accepts.
type Key struct {
	Name string
	// Also is a second spelling of Name, or empty.
	Also string
	// Field has the index path from the outer struct, through any that are inlined.
	Field reflect.StructField
}

// Keys lists the keys of the struct type t in order, with those of inline structs.
func Keys(t reflect.Type) []Key {
	var keys []Key
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("yaml"), ",")
		switch {
		case strings.Contains(options, "inline"):
			for _, inner := range Keys(f.Type) {
				inner.Field.Index = append([]int{f.Index[0]}, inner.Field.Index...)
				keys = append(keys, inner)
			}
		case name == "-" || !f.IsExported():
		case name == "":
			keys = append(keys, Key{Name: strings.ToLower(f.Name), Field: f})
		default:
			keys = append(keys, Key{Name: name, Also: f.Tag.Get("also"), Field: f})
		}
	}
	return keys
}
