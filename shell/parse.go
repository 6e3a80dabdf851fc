package shell

import (
	"errors"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Parse turns a line into a Plan. Its errors are a [*SyntaxError], an [*UnsupportedError] or
// a [*LimitError].
func Parse(line string) (*Plan, error) {
	p := parser{line: line, maxSegments: MaxSegments}
	return p.plan()
}

// ParseScript is [Parse] for the text that eval, source or trap brings. Beside a [*SyntaxError] it returns the plan
// of the lines before the error, which bash runs first.
func ParseScript(text string) (*Plan, error) {
	p := parser{line: text, maxSegments: MaxScriptSegments}
	plan, err := p.plan()
	bad, ok := errors.AsType[*SyntaxError](err)
	if !ok {
		return plan, err
	}
	ends := []int{0}
	for line := range strings.Lines(text) {
		if len(ends) < bad.Line {
			ends = append(ends, ends[len(ends)-1]+len(line))
		}
	}
	// The error may lie in a command that began some lines earlier.
	for budget := 4 * MaxLineBytes; budget > 0 && len(ends) > 1; ends = ends[:len(ends)-1] {
		p = parser{line: text[:ends[len(ends)-1]], maxSegments: MaxScriptSegments}
		if plan, _ = p.plan(); plan != nil {
			return plan, err
		}
		budget -= len(p.line)
	}
	return &Plan{}, err
}

// ParseData reads text that a value brings where bash expands it once more: a subscript, or the "(a b)" that
// declare is given. The text is one assignment, and a substitution in it is refused.
func ParseData(assignment string) (*Assign, error) {
	plan, err := Parse(assignment)
	if err != nil {
		return nil, err
	}
	commands := slices.Collect(plan.Commands())
	for part := range All[*Part](&plan.Body) {
		if part.Body != nil {
			return nil, Unsupported("a substitution that a value brings into a subscript or an array",
				"run that command first, and keep its output in a variable")
		}
	}
	if len(commands) != 1 || len(commands[0].Assigns) != 1 || len(commands[0].Words)+len(commands[0].Redirects) > 0 {
		return nil, &SyntaxError{Line: 1, Col: 1, Problem: "not an assignment"}
	}
	return &commands[0].Assigns[0], nil
}

// parser turns mvdan/sh's syntax tree into a Plan. It keeps the first error, and does little after it.
type parser struct {
	line        string
	returnAs    string // what stands for a carriage return in the text that mvdan/sh reads, if there is one
	maxSegments int

	commands, segments, depth, words, bytes int
	substituted                             bool // some word holds commands
	extGlob                                 bool // the current command has an extended glob
	err                                     error
}

func (p *parser) plan() (*Plan, error) {
	if len(p.line) > MaxLineBytes {
		return nil, &LimitError{"bytes", MaxLineBytes}
	}
	source, err := p.protect()
	if err != nil {
		return nil, err
	}
	stmts, err := parseStatements(source)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Line: p.line, Body: p.list(stmts)}
	if p.err != nil {
		return nil, p.err
	}
	if p.substituted {
		index := 0
		for c := range plan.Commands() {
			c.Index = index
			index++
		}
	}
	return plan, nil
}

func (p *parser) tooManySegments() { p.fail(&LimitError{"segments", p.maxSegments}) }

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
		return "", &SyntaxError{Line: line, Col: col, Problem: "a NUL byte cannot be part of a command"}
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
	return "", &SyntaxError{Line: 1, Col: 1, Problem: "the line is binary data; pass that on stdin"}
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
