package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Parse turns a line into a Plan. Its errors are a [*SyntaxError], an [*UnsupportedError] or
// a [*LimitError].
func Parse(line string) (*Plan, error) {
	if len(line) > MaxLineBytes {
		return nil, &LimitError{"bytes", MaxLineBytes}
	}
	p := parser{line: line}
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

// parser turns mvdan/sh's syntax tree into a Plan. It keeps the first error, and does little after it.
type parser struct {
	line     string
	returnAs string // what stands for a carriage return in the text that mvdan/sh reads, if there is one

	commands, segments, depth, words, bytes int
	err                                     error
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

// protect returns the text to parse. mvdan/sh drops NUL and reads a carriage return as a
// blank, even in quotes, where bash keeps it; so an unused control byte stands in for it.
func (p *parser) protect() (string, error) {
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

// restore undoes protect on a text from the syntax tree.
func (p *parser) restore(text string) string {
	if p.returnAs == "" {
		return text
	}
	return strings.ReplaceAll(text, p.returnAs, "\r")
}

// enter goes one level deeper, and reports whether parsing goes on. The caller defers leave.
func (p *parser) enter() bool {
	p.depth++
	if p.depth > MaxNesting {
		p.fail(tooDeep())
	}
	return p.err == nil
}

func (p *parser) leave() { p.depth-- }

// source returns the line between two positions.
func (p *parser) source(from, to syntax.Pos) string {
	end := min(int(to.Offset()), len(p.line))
	return p.line[min(int(from.Offset()), end):end]
}
