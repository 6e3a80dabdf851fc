package files

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"wardgate/conclave/sandbox"
	"wardgate/internal/scan"
)

// markers are the texts that an agent is shown in place of secrets. Writing one back would destroy
// the secret.
type markers []string

// count returns how many markers text holds.
func (m markers) count(text string) (n int) {
	for _, marker := range m {
		if marker != "" {
			n += strings.Count(text, marker)
		}
	}
	return n
}

// guard renders content with format, and fails if it holds a marker and is to replace a file.
// A new file may hold one.
func (m markers) guard(content io.Reader, format formatFunc) renderFunc {
	return func(dst io.Writer, old *original) error {
		src := content
		var counters []*counter
		for _, marker := range m {
			if marker != "" {
				c := newCounter(marker, 1)
				counters = append(counters, c)
				src = io.TeeReader(src, c)
			}
		}
		if err := format(dst, src); err != nil {
			return err
		}
		for _, c := range counters {
			if c.count > 0 && old != nil {
				return overSecret(string(c.text))
			}
		}
		return nil
	}
}

// checkEdit refuses an edit that adds a marker.
func (m markers) checkEdit(from, to string) error {
	for _, marker := range m {
		if marker != "" && strings.Count(to, marker) > strings.Count(from, marker) {
			return overSecret(marker)
		}
	}
	return nil
}

func overSecret(marker string) error {
	return fmt.Errorf("%w: this could write the redaction marker %q over the real text; "+
		"use edit on the lines around it instead", sandbox.ErrNotAllowed, marker)
}

// MarkerCheck returns the test of whether a change to a file has put one of these markers in the place of a
// secret, or nil if there are none. values are those of the secret files before the change.
func MarkerCheck(list []string, values *scan.Values) func(before, after string) bool {
	if len(list) == 0 {
		return nil
	}
	m := markers(list)
	return func(before, after string) bool { return m.count(after) > 0 && m.overwrite(values, before, after) }
}

// overwrite reports whether a change to a file put a marker in the place of a secret. A change that
// only adds lines, or that rewords a line which mentions a marker, does not.
func (m markers) overwrite(values *scan.Values, before, after string) bool {
	gained := slices.DeleteFunc(linesOnlyIn(after, before), func(line string) bool { return m.count(line) == 0 })
	if len(gained) == 0 {
		return false
	}
	lost := linesOnlyIn(before, after)
	lostText := strings.Join(lost, "\n")
	if m.count(strings.Join(gained, "\n")) > m.count(lostText) && holdsSecret(values, lostText) {
		return true
	}
	// The broker also redacts what the daemon does not know: its own secrets, and custom patterns.
	return slices.ContainsFunc(gained, func(line string) bool { return m.isRedactionOf(line, lost) })
}

// isRedactionOf reports whether line is one of the others with a marker in place of some text.
func (m markers) isRedactionOf(line string, others []string) bool {
	for _, marker := range m {
		if marker == "" || !strings.Contains(line, marker) {
			continue
		}
		pieces := strings.Split(line, marker)
		for _, other := range others {
			rest, startsAlike := strings.CutPrefix(other, pieces[0])
			hidden, endsAlike := strings.CutSuffix(rest, pieces[len(pieces)-1])
			if startsAlike && endsAlike && hidden != "" && m.count(other) < m.count(line) {
				return true
			}
		}
	}
	return false
}

// linesOnlyIn returns the lines of text that other lacks, without the white space around them.
func linesOnlyIn(text, other string) (lines []string) {
	shared := map[string]bool{"": true}
	for line := range strings.Lines(other) {
		shared[strings.TrimSpace(line)] = true
	}
	for line := range strings.Lines(text) {
		if trimmed := strings.TrimSpace(line); !shared[trimmed] {
			lines = append(lines, trimmed)
		}
	}
	return lines
}

// masker is built on first use, since every sandbox worker links this package.
var masker = sync.OnceValue(func() *scan.Compiler { return scan.NewCompiler(nil) })

// holdsSecret reports whether text has something that an agent is not shown: one of the values
// of the secret files, or a secret by its shape.
func holdsSecret(values *scan.Values, text string) bool {
	return text != "" && (values.Mask(text) != text || masker().Mask(text) != text)
}
