package files

import (
	"fmt"
	"io"
	"strings"

	"wardgate/conclave/sandbox"
)

// markers are the texts that an agent is shown in place of secrets. Writing one back would destroy
// the secret, and only the broker knows where a file has any.
type markers []string

// guard renders content with format, and fails if it holds a marker and is to replace a file.
func (m markers) guard(content io.Reader, format func(dst io.Writer, src io.Reader) error) renderFunc {
	return func(dst io.Writer, old *original) error {
		src := content
		var counters []*counter
		for _, marker := range m {
			if old != nil && marker != "" {
				c := newCounter(marker, 1)
				counters, src = append(counters, c), io.TeeReader(src, c)
			}
		}
		if err := format(dst, src); err != nil {
			return err
		}
		for _, c := range counters {
			if c.count > 0 {
				return overSecret(string(c.text))
			}
		}
		return nil
	}
}

// checkEdit refuses an edit that adds a marker, and explains one that looks for a marker in vain.
func (m markers) checkEdit(old *original, from, to string) error {
	for _, marker := range m {
		if marker == "" {
			continue
		}
		if strings.Count(to, marker) > strings.Count(from, marker) {
			return overSecret(marker)
		}
		if strings.Contains(from, marker) {
			if found, err := countIn(old, from, 1); err == nil && found.count == 0 {
				return fmt.Errorf("the text to replace does not occur: %q may stand for a secret that you were not shown; edit the text around it", marker)
			}
		}
	}
	return nil
}

func overSecret(marker string) error {
	return fmt.Errorf("%w: this could write the redaction marker %q over the real text; "+
		"use edit on the lines around it instead", sandbox.ErrNotAllowed, marker)
}
