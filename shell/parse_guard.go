package shell

import (
	"io"
	"reflect"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// maxParserFrames is far more stack than a line within [MaxNesting] needs.
	maxParserFrames = 64 * MaxNesting
	// maxOperators is far more than [MaxSegments] need. The parser spends up to 600 bytes on each.
	maxOperators = 50_000
	operators    = "\n;|&(`$<>"
)

// parseGuarded parses source within bounds on stack and memory.
func parseGuarded(parser *syntax.Parser, source string) (*syntax.File, error) {
	return parser.Parse(&guardedReader{parser: parser, rest: source}, "")
}

// A guardedReader stops a parser, which has no limits of its own, when it comes back for the next KiB.
type guardedReader struct {
	parser     *syntax.Parser
	last, rest string // what the parser was given last, and what is still to come
	operators  int
}

func (r *guardedReader) Read(buf []byte) (int, error) {
	if r.rest == "" {
		return 0, io.EOF
	}
	if r.last != "" {
		if err := r.check(); err != nil {
			return 0, err
		}
	}
	n := copy(buf, r.rest)
	r.last, r.rest = r.rest[:n], r.rest[n:]
	return n, nil
}

func (r *guardedReader) check() error {
	var frame [1]uintptr
	if runtime.Callers(maxParserFrames, frame[:]) > 0 {
		return tooDeep()
	}
	for _, c := range r.last[:max(0, len(r.last)-r.openText())] {
		if strings.ContainsRune(operators, c) {
			r.operators++
		}
	}
	if r.operators > maxOperators {
		return &LimitError{"operators and variables in its segments", maxOperators}
	}
	return nil
}

// openText is the length of the literal, such as a heredoc, that the parser is in the middle of.
// Such text is cheap whatever it holds. The parser has no method that tells, and to tell from the
// line would take a second parser.
func (r *guardedReader) openText() int {
	return reflect.ValueOf(r.parser).Elem().FieldByName("litBs").Len()
}
