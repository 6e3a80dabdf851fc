package policy

import (
	"errors"
	"io"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Parse turns a line into a Plan. Its errors are a [*SyntaxError], an [*UnsupportedError] or
// a [*LimitError].
func Parse(line string) (*Plan, error) {
	if len(line) > MaxLineBytes {
		return nil, &LimitError{"bytes", MaxLineBytes}
	}
	p := planner{line: line}
	source, err := p.protect()
	if err != nil {
		return nil, err
	}
	stmts, err := parseStatements(source)
	if err != nil {
		return nil, err
	}
	body := p.list(stmts)
	if p.err != nil {
		return nil, p.err
	}
	return &Plan{Line: line, Body: body}, nil
}

// planner turns the parser's tree into a Plan. It keeps the first error, and does little after it.
type planner struct {
	line     string
	returnAs string // what stands for a carriage return in the parser's text, if there is one

	commands, segments, depth, words, bytes int
	err                                     error
}

func (p *planner) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

// protect returns the text to parse. The parser drops NUL and reads a carriage return as a
// blank, even in quotes, where bash keeps it; so an unused control byte stands in for it.
func (p *planner) protect() (string, error) {
	if at := strings.IndexByte(p.line, 0); at >= 0 {
		line, col := p.position(at)
		return "", &SyntaxError{line, col, "a NUL byte cannot be part of a command"}
	}
	if !strings.Contains(p.line, "\r") {
		return p.line, nil
	}
	for standIn := '\x0e'; standIn < ' '; standIn++ {
		if !strings.ContainsRune(p.line, standIn) {
			p.returnAs = string(standIn)
			return strings.ReplaceAll(p.line, "\r", p.returnAs), nil
		}
	}
	return "", &SyntaxError{1, 1, "the line is binary data; pass that on stdin"}
}

// restore undoes protect on a piece of the parser's text.
func (p *planner) restore(text string) string {
	if p.returnAs == "" {
		return text
	}
	return strings.ReplaceAll(text, p.returnAs, "\r")
}

func parseStatements(source string) ([]*syntax.Stmt, error) {
	if crowded(source) {
		return nil, tooManySegments()
	}
	file, err := syntax.NewParser().Parse(&guardedReader{rest: source}, "")
	if err != nil {
		return nil, syntaxError(err)
	}
	return file.Stmts, nil
}

// crowded reports whether the start of a long line already holds too many segments. The parser
// spends some 400 bytes on each and cannot be told to stop, so ever longer starts are tried first.
func crowded(source string) bool {
	const growth = 4
	separators, next := 0, growth*MaxSegments
	for i := 0; len(source) > next && i < len(source); i++ {
		if c := source[i]; c != '\n' && c != ';' && c != '|' && c != '&' || i > 0 && source[i-1] == c {
			continue
		}
		if separators++; separators == next {
			file, err := syntax.NewParser(syntax.RecoverErrors(growth*MaxNesting)).Parse(&guardedReader{rest: source[:i]}, "")
			if err == nil && countSegments(file) > MaxSegments {
				return true
			}
			next *= growth
		}
	}
	return false
}

// countSegments counts the simple commands below node, up to one past the limit.
func countSegments(node syntax.Node) int {
	var simple, joins int
	syntax.Walk(node, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.BinaryCmd:
			joins++
		case *syntax.Stmt:
			switch node.Cmd.(type) {
			case nil, *syntax.CallExpr, *syntax.DeclClause:
				simple++
				return false
			}
		}
		return max(simple, joins) <= MaxSegments
	})
	return max(simple, joins)
}

func syntaxError(err error) error {
	at := func(pos syntax.Pos) error {
		problem := strings.TrimPrefix(err.Error(), pos.String()+": ")
		return &SyntaxError{int(pos.Line()), int(pos.Col()), shorten(problem, maxProblemBytes)}
	}
	if e, ok := errors.AsType[syntax.ParseError](err); ok {
		return at(e.Pos)
	}
	if e, ok := errors.AsType[syntax.LangError](err); ok {
		return at(e.Pos)
	}
	return err
}

// maxParserFrames is far more stack than a line within [MaxNesting] needs.
const maxParserFrames = 64 * MaxNesting

// guardedReader stops the parser on a line that nests too deeply. The parser recurses without
// bound, but comes back for each KiB of text, and the depth of its stack shows then.
type guardedReader struct {
	rest    string
	started bool
}

func (r *guardedReader) Read(buf []byte) (int, error) {
	if r.rest == "" {
		return 0, io.EOF
	}
	var frame [1]uintptr
	if r.started && runtime.Callers(maxParserFrames, frame[:]) > 0 {
		return 0, tooDeep()
	}
	n := copy(buf, r.rest)
	r.rest, r.started = r.rest[n:], true
	return n, nil
}

// enter goes one level deeper, and reports whether planning goes on. The caller defers leave.
func (p *planner) enter() bool {
	if p.depth++; p.depth > MaxNesting {
		p.fail(tooDeep())
	}
	return p.err == nil
}

func (p *planner) leave() { p.depth-- }

// source returns the line between two positions.
func (p *planner) source(from, to syntax.Pos) string {
	end := min(int(to.Offset()), len(p.line))
	return p.line[min(int(from.Offset()), end):end]
}
