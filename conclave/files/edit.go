package files

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"syscall"
)

// edit copies old to dst with the one occurrence of from replaced by to.
func edit(dst io.Writer, old *original, from, to string, m markers) error {
	if old == nil {
		return syscall.ENOENT
	}
	if from == "" {
		return errors.New("the text to replace is empty")
	}
	if err := m.checkEdit(old, from, to); err != nil {
		return err
	}
	found, err := countIn(old, from, 2)
	switch {
	case err != nil:
		return err
	case found.count == 0:
		return notFound(old, from)
	case found.count > 1:
		return errors.New("the text to replace occurs more than once; include more of the text around it")
	}
	whole, end := old.reader(), found.last+int64(len(from))
	return copyAll(dst, io.MultiReader(
		io.NewSectionReader(whole, 0, found.last), strings.NewReader(to), io.NewSectionReader(whole, end, whole.Size()-end)))
}

// notFound names the cause that cannot be seen in the file's text.
func notFound(old *original, from string) error {
	if found, err := countIn(old, strings.ReplaceAll(from, "\n", "\r\n"), 1); err == nil && found.count > 0 {
		return errors.New(`the text to replace differs only in its line ends: the file has CRLF, so write \r\n or edit within one line`)
	}
	return errors.New("the text to replace does not occur; it must match exactly, spaces and line ends included")
}

func countIn(old *original, text string, enough int) (*counter, error) {
	c := newCounter(text, enough)
	return c, copyAll(c, old.reader())
}

// A counter counts the places, overlapping or not, where a text starts in what is written to it.
type counter struct {
	text   []byte
	enough int // the count at which to stop
	count  int
	last   int64 // the offset of the last

	window []byte // what may still be the start of the text
	offset int64  // of window
}

func newCounter(text string, enough int) *counter {
	return &counter{text: []byte(text), enough: enough}
}

func (c *counter) Write(p []byte) (int, error) {
	c.window = append(c.window, p...)
	for from := 0; c.count < c.enough; from++ {
		i := bytes.Index(c.window[from:], c.text)
		if i < 0 {
			break
		}
		from += i
		c.count, c.last = c.count+1, c.offset+int64(from)
	}
	done := max(0, len(c.window)-len(c.text)+1)
	c.window, c.offset = append(c.window[:0], c.window[done:]...), c.offset+int64(done)
	return len(p), nil
}
