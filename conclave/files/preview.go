package files

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
)

// MaxDiffBytes is the largest file, old or new, for which a preview shows lines rather than sizes.
const MaxDiffBytes = 4 << 20

// preview prints a unified diff from the old content to the new.
func preview(out io.Writer, path string, old *original, render renderFunc) error {
	var before, after sample
	if err := render(&after, old); err != nil {
		return err
	}
	if err := copyAll(&before, old.reader()); err != nil {
		return err
	}
	if quoted := strconv.Quote(path); quoted != `"`+path+`"` {
		path = quoted // a name must not pass for lines of the diff
	}
	oldPath := path
	if old == nil {
		oldPath = "/dev/null"
	}
	var text string
	if before.isText() && after.isText() {
		text = udiff.Unified(oldPath, path, string(before.start), string(after.start))
	}
	if text == "" {
		text = fmt.Sprintf("--- %s\n+++ %s\n%s\n", oldPath, path, summary(&before, &after))
	}
	_, err := io.WriteString(out, text)
	return err
}

func summary(before, after *sample) string {
	if before.isText() && after.isText() {
		return "No lines change."
	}
	return fmt.Sprintf("Binary or too large to show: %d bytes become %d bytes.", before.size, after.size)
}

// A sample keeps the size of what is written to it, and as much as a diff can use.
type sample struct {
	start []byte
	size  int64
}

func (s *sample) Write(p []byte) (int, error) {
	s.size += int64(len(p))
	if s.size <= MaxDiffBytes {
		s.start = append(s.start, p...)
	}
	return len(p), nil
}

func (s *sample) isText() bool {
	return s.size <= MaxDiffBytes && utf8.Valid(s.start) && bytes.IndexByte(s.start, 0) < 0
}
