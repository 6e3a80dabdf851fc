package mcp

import (
	"fmt"
	"io"

	"wardgate/internal/api"
)

// capture is the gate.Output of a call. It keeps the first api.MaxBuffered bytes, and the end of each stream.
type capture struct {
	head           *api.Head
	stdout, stderr captured
}

type captured struct {
	start, end []byte
	beyond     int // how many bytes came after start
}

func (c *capture) Stdout() io.Writer  { return c.into(&c.stdout) }
func (c *capture) Stderr() io.Writer  { return c.into(&c.stderr) }
func (c *capture) Head(head api.Head) { c.head = &head }
func (*capture) Waiting(api.Waiting)  {}
func (*capture) Approved()            {}

// Buffers tells the gate that the output gathers in memory.
func (*capture) Buffers() {}

func (c *capture) into(s *captured) io.Writer {
	return api.WriterFunc(func(p []byte) (int, error) {
		fits := min(len(p), api.MaxBuffered-len(c.stdout.start)-len(c.stderr.start))
		s.start = append(s.start, p[:fits]...)
		s.beyond += len(p) - fits
		s.end = append(s.end, p[max(fits, len(p)-maxShown):]...)
		s.end = s.end[max(0, len(s.end)-maxShown):]
		return len(p), nil
	})
}

// text is the stream, with a line in the place of what was not kept.
func (s *captured) text() string {
	if lost := s.beyond - len(s.end); lost > 0 {
		return fmt.Sprintf("%s\n[wardgate: %d bytes past the first %d MiB were not kept]\n%s",
			s.start, lost, api.MaxBuffered>>20, s.end)
	}
	return string(s.start) + string(s.end)
}
