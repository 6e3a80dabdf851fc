package files

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"

	"wardgate/internal/api"
)

// edit copies old to dst with the text replaced. Where the file has CRLF, an LF in either text stands for CRLF.
func edit(dst io.Writer, old *original, args api.Args, m markers) (notice string, err error) {
	if old == nil {
		return "", syscall.ENOENT
	}
	if args.Old == "" {
		return "", errors.New("the text to replace is empty")
	}
	if err := m.checkEdit(args.Old, args.New); err != nil {
		return "", err
	}
	if args.ReplaceAll {
		var count int
		if count, err = replaceAll(dst, old, args.Old, args.New); err == nil && count == 0 {
			err = errNoMatch
		}
		notice = fmt.Sprintf("places replaced: %d", count)
	} else {
		err = replaceOne(dst, old, args.Old, args.New)
	}
	if errors.Is(err, errNoMatch) && m.count(args.Old) > 0 {
		err = errors.New("the text to replace does not occur: the redaction marker in it may stand for a secret " +
			"that you were not shown; edit the text around it")
	}
	return notice, err
}

func replaceOne(dst io.Writer, old *original, from, to string) error {
	start, end, err := findOnce(old, from)
	if err != nil {
		return err
	}
	// An edit that changes nothing but line ends is taken as typed.
	if withCRLF(from) != withCRLF(to) && hasCRLF(old, start) {
		to = withCRLF(to)
	}
	before := io.NewSectionReader(old.content, 0, start)
	after := io.NewSectionReader(old.content, end, old.info.Size()-end)
	return copyAll(dst, io.MultiReader(before, strings.NewReader(to), after))
}

var errNoMatch = errors.New("the text to replace does not occur; it must match exactly, spaces included")

// findOnce returns where text is in the file, either as typed or with CRLF for each LF.
func findOnce(old *original, text string) (start, end int64, err error) {
	typed, crlf := newCounter(text, 2), newCounter(withCRLF(text), 2)
	if err := copyAll(io.MultiWriter(typed, crlf), old.reader()); err != nil {
		return 0, 0, err
	}
	count := typed.count + crlf.count
	if bytes.HasSuffix(crlf.text, typed.text) { // then typed has counted each match of crlf too
		count = typed.count
	}
	found := typed
	if crlf.count > 0 {
		found = crlf
	}
	switch count {
	case 0:
		return 0, 0, errNoMatch
	case 1:
		return found.last, found.last + int64(len(found.text)), nil
	}
	return 0, 0, errors.New("the text to replace occurs more than once; include more of the text around it, " +
		"or replace each with --all")
}

func withCRLF(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\n", "\r\n")
}

// hasCRLF reports whether the line at offset ends in CRLF. For a last line with no end, the file's
// first line decides. A read error is left for the copy that follows to report.
func hasCRLF(old *original, offset int64) bool {
	for _, from := range []int64{offset, 0} {
		in := bufio.NewReader(io.NewSectionReader(old.content, from, old.info.Size()-from))
		var previous byte
		for next, err := in.ReadByte(); err == nil; next, err = in.ReadByte() {
			if next == '\n' {
				return previous == '\r'
			}
			previous = next
		}
	}
	return false
}

// A counter counts the places, overlapping or not, where a text starts in what is written to it.
type counter struct {
	text   []byte
	enough int // the count at which to stop
	count  int
	last   int64 // the offset of the last match

	window []byte // what may still be the start of the text
	offset int64  // of window in all that was written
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
		c.count++
		c.last = c.offset + int64(from)
	}
	done := max(0, len(c.window)-len(c.text)+1)
	c.window = append(c.window[:0], c.window[done:]...)
	c.offset += int64(done)
	return len(p), nil
}
