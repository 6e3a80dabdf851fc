package shell

import (
	"fmt"
	"strings"
)

// How much of the line an error repeats.
const (
	maxSourceBytes  = 60
	maxProblemBytes = 200
)

// Shorten cuts text to limit bytes for a message, and marks the cut.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

// SyntaxError is a line that bash would not accept either.
type SyntaxError struct {
	Line, Col  int
	Problem    string
	Incomplete bool // more lines could mend it
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("syntax error at %d:%d: %s", e.Line, e.Col, e.Problem)
}

// UnsupportedError is a construct of bash that is refused.
type UnsupportedError struct {
	Construct string
	Line, Col int
	Source    string // the start of the construct, as typed
	Hint      string // what to type instead
}

// Unsupported refuses what shows only while a line runs, and so has no position.
func Unsupported(construct, hint string) error {
	return &UnsupportedError{Construct: construct, Hint: hint}
}

func (e *UnsupportedError) Error() string {
	if e.Line == 0 {
		return e.Construct + " is not supported: " + e.Hint
	}
	return fmt.Sprintf("%s is not supported (at %d:%d, %q): %s", e.Construct, e.Line, e.Col, e.Source, e.Hint)
}

// LimitError is a line past one of the limits.
type LimitError struct {
	What string // the unit, such as "segments"
	Max  int
}

func (e *LimitError) Error() string {
	const hint = "split it into smaller lines, and pass bulk data on stdin"
	return fmt.Sprintf("the line is past the limit of %d %s: %s", e.Max, e.What, hint)
}

func tooDeep() error { return &LimitError{"levels of nesting", MaxNesting} }

// TooManyWords is the error past [MaxWords].
func TooManyWords() error { return &LimitError{"expanded words", MaxWords} }

// TooMuchText is the error past [MaxExpandedBytes].
func TooMuchText() error { return &LimitError{"expanded bytes", MaxExpandedBytes} }
