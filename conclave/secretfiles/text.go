package secretfiles

import (
	"path/filepath"

	"wardgate/internal/scan"
)

// ValuesIn returns the secrets in versions of the file at path that are no longer on the disk, or not yet.
func ValuesIn(path string, texts ...string) *scan.Values {
	var all content
	for _, text := range texts {
		found := parse(kindOf(filepath.Dir(path), filepath.Base(path)), text)
		all.values = append(all.values, found.values...)
		all.keys = append(all.keys, found.keys...)
	}
	return scan.NewValues(all.values, all.keys)
}
