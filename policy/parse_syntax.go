package policy

import (
	"errors"
	"io"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// parseStatements runs the parser, and guards against its appetite and its one difference over comments.
func parseStatements(source string) ([]*syntax.Stmt, error) {
	if crowded(source) {
		return nil, tooManySegments()
	}
	suspect := strings.Contains(source, "#") && strings.Contains(source, "\\\n")
	for range maxContinuedComments + 1 {
		file, err := syntax.NewParser(syntax.KeepComments(suspect)).Parse(&guardedReader{rest: source}, "")
		if err != nil {
			return nil, syntaxError(err)
		}
		if !suspect {
			return file.Stmts, nil
		}
		backslash := continuedComment(file, source)
		if backslash == len(source) {
			return file.Stmts, nil
		}
		source = source[:backslash] + " " + source[backslash+1:]
	}
	return nil, &LimitError{"comments that end in a backslash", maxContinuedComments}
}

// maxContinuedComments bounds how often a line is parsed.
const maxContinuedComments = 8

// continuedComment finds the first backslash that ends a comment after a command, or returns
// len(source). The parser adds the next line to that command, and bash does not.
func continuedComment(file *syntax.File, source string) int {
	first := len(source)
	inspect(file, func(node syntax.Node) bool {
		comment, ok := node.(*syntax.Comment)
		if !ok || !strings.HasSuffix(comment.Text, "\\\n") {
			return true
		}
		hash := int(comment.Hash.Offset())
		before := strings.TrimRight(source[:hash], " \t")
		if before != "" && !strings.HasSuffix(before, "\n") || strings.HasSuffix(before, "\\\n") && !onCommentLine(before) {
			first = min(first, hash+strings.IndexByte(source[hash:], '\n')-1)
		}
		return true
	})
	return first
}

// onCommentLine reports whether the last line of text, which ends in a newline, is a comment.
func onCommentLine(text string) bool {
	last := text[strings.LastIndexByte(text[:len(text)-1], '\n')+1:]
	return strings.HasPrefix(strings.TrimLeft(last, " \t"), "#")
}

// inspect is syntax.Walk, but goes no deeper than a line within the limits does.
func inspect(node syntax.Node, visit func(syntax.Node) bool) {
	depth := 0
	syntax.Walk(node, func(node syntax.Node) bool {
		if node == nil {
			depth--
			return true
		}
		if depth > 4*MaxSegments || !visit(node) {
			return false
		}
		depth++
		return true
	})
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
	inspect(node, func(node syntax.Node) bool {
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
