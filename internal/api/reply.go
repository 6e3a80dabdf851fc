package api

import (
	"io"
	"strings"
	"sync"
	"unicode/utf8"
)

// Reply is a result together with its output, for callers that do not stream.
// Output that is not UTF-8 is exact in the base64 field, and approximate in the text field.
type Reply struct {
	Result
	Head         *Head  `json:"response,omitempty"`
	Stdout       string `json:"stdout,omitempty"`
	Stderr       string `json:"stderr,omitempty"`
	StdoutBase64 []byte `json:"stdout_base64,omitempty"`
	StderrBase64 []byte `json:"stderr_base64,omitempty"`
	Truncated    bool   `json:"truncated,omitempty"`
}

// CutNotice goes with a reply whose output was longer than MaxBuffered.
const CutNotice = "this reply holds only the first 10 MiB of the output; narrow it, or stream it with wardgate-cli"

// Collector gathers the first MaxBuffered bytes of an action's two outputs into a [Reply].
type Collector struct {
	mu             sync.Mutex
	head           *Head
	stdout, stderr []byte
	truncated      bool
}

// WriterFunc is a function that serves as an io.Writer.
type WriterFunc func([]byte) (int, error)

func (f WriterFunc) Write(p []byte) (int, error) { return f(p) }

// Stdout returns the writer for the action's output.
func (c *Collector) Stdout() io.Writer { return c.into(&c.stdout) }

// Stderr returns the writer for the action's error output.
func (c *Collector) Stderr() io.Writer { return c.into(&c.stderr) }

// Buffers marks a Collector, and whatever embeds one, as keeping the output in memory.
func (*Collector) Buffers() {}

// Head keeps the start of an endpoint's response.
func (c *Collector) Head(head Head) { c.head = &head }

func (c *Collector) into(buf *[]byte) io.Writer {
	return WriterFunc(func(p []byte) (int, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		room := MaxBuffered - len(c.stdout) - len(c.stderr)
		c.truncated = c.truncated || len(p) > room
		*buf = append(*buf, p[:min(room, len(p))]...)
		return len(p), nil
	})
}

// Bytes returns what was gathered.
func (c *Collector) Bytes() (stdout, stderr []byte) { return c.stdout, c.stderr }

// Reply joins what was gathered to the result.
func (c *Collector) Reply(result Result) Reply {
	reply := Reply{Result: result, Head: c.head, Truncated: c.truncated}
	reply.Stdout, reply.StdoutBase64 = c.text(c.stdout)
	reply.Stderr, reply.StderrBase64 = c.text(c.stderr)
	if c.truncated {
		reply.Notices = append(reply.Notices, CutNotice)
	}
	return reply
}

func (c *Collector) text(output []byte) (text string, exact []byte) {
	if utf8.Valid(output) {
		return string(output), nil
	}
	// The limit may have fallen inside a character.
	for cut := 1; c.truncated && cut < utf8.UTFMax && cut <= len(output); cut++ {
		if whole := output[:len(output)-cut]; utf8.Valid(whole) {
			return string(whole), nil
		}
	}
	return strings.ToValidUTF8(string(output), "\uFFFD"), output
}
