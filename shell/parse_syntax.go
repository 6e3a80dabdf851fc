package shell

import (
	"errors"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// parseStatements runs the parser, and makes up for its one difference from bash over comments.
func parseStatements(source string) ([]*syntax.Stmt, error) {
	suspect := strings.Contains(source, "#") && strings.Contains(source, "\\\n")
	limit := min(maxContinuedComments, MaxLineBytes/(len(source)+1))
	for range limit + 1 {
		file, err := parseGuarded(syntax.NewParser(syntax.KeepComments(suspect)), source)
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
	return nil, &LimitError{"comments that end in a backslash", limit}
}

// maxContinuedComments bounds how often a line is parsed. A long one is parsed less often still.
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

// stricterThanBash are words from mvdan/sh's complaints about text that bash parses, and finds fault with at most
// when it runs.
var stricterThanBash = []string{
	"`$((` must be followed", "`((` must be followed", "`[` must be followed", "arithmetic operator", "ternary operator",
	"must follow a name", "invalid var name", "parameter name", "parameter expansion", "@ expansion",
	"cannot negate", "cannot form a statement alone", "inline variables cannot be arrays", "arrays cannot be nested",
	"`[x]` must be followed", "`a[b]` must be followed",
}

func syntaxError(err error) error {
	at := func(pos syntax.Pos) error {
		problem := strings.TrimPrefix(err.Error(), pos.String()+": ")
		if !syntax.IsIncomplete(err) && slices.ContainsFunc(stricterThanBash, func(words string) bool {
			return strings.Contains(problem, words)
		}) {
			return &UnsupportedError{"this spelling", int(pos.Line()), int(pos.Col()), Shorten(problem, maxProblemBytes),
				"correct it, or put the expression or the name in a variable first"}
		}
		return &SyntaxError{
			Line:       int(pos.Line()),
			Col:        int(pos.Col()),
			Problem:    Shorten(problem, maxProblemBytes),
			Incomplete: syntax.IsIncomplete(err),
		}
	}
	if e, ok := errors.AsType[syntax.ParseError](err); ok {
		return at(e.Pos)
	}
	if e, ok := errors.AsType[syntax.LangError](err); ok {
		return at(e.Pos)
	}
	return err
}
