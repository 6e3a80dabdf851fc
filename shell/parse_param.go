package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (p *parser) appendParam(word Word, node *syntax.ParamExp, at place) Word {
	defer p.leave()
	if !p.enter() {
		return word
	}
	if node.Param == nil {
		p.refuse(node, otherParam)
		return word
	}
	if !node.Dollar.IsValid() { // name[index] in arithmetic, which is text until it is evaluated
		return append(word.With(node.Param.Value+"[", true), p.expression(node.Index, at)...).With("]", true)
	}
	param := &Param{Name: node.Param.Value, Indirect: node.Excl}
	if index, ok := node.Index.(*syntax.Word); ok && (index.Lit() == "@" || index.Lit() == "*") {
		param.All = index.Lit()
	} else if node.Index != nil {
		param.Index = p.expression(node.Index, inSubscript)
	}
	p.operator(param, node, at)
	return append(word, paramPart(param, at.quoted()))
}

func (p *parser) operator(param *Param, node *syntax.ParamExp, at place) {
	switch {
	case node.Length:
		param.Op = OpLength
	case node.Names != 0:
		param.Op, param.All = OpNames, node.Names.String()
		param.Indirect = false
	case node.Slice != nil:
		param.Op, param.Args = ":", []Word{p.expression(node.Slice.Offset, inArithmetic)}
		emptyLength := strings.HasSuffix(strings.TrimSpace(p.source(node.Pos(), node.Rbrace)), ":")
		if node.Slice.Length != nil || emptyLength {
			param.Args = append(param.Args, p.expression(node.Slice.Length, inArithmetic))
		}
	case node.Repl != nil:
		param.Op, param.Args = "/", []Word{p.operand(node.Repl.Orig, inArgument), p.operand(node.Repl.With, inArgument)}
		if node.Repl.All {
			param.Op = "//"
		}
	case node.Exp != nil && node.Exp.Op == syntax.OtherParamOps:
		param.Op = "@" + p.operand(node.Exp.Word, inArgument).PlainText()
		if param.Op == "@P" {
			p.refuse(node, promptParam)
		}
	case node.Exp != nil:
		param.Op = node.Exp.Op.String()
		place := inArgument
		if param.Defaults() && at.quoted() {
			place = inQuotedDefault
		} else if param.Defaults() {
			place = at
		}
		param.Args = []Word{p.operand(node.Exp.Word, place)}
	case node.Excl && param.All != "":
		param.Op, param.Indirect = OpKeys, false
	}
}

// operand plans a word inside ${ } or [[ ]], where an extended glob is no syntax error.
func (p *parser) operand(node *syntax.Word, at place) Word {
	if node == nil {
		return nil
	}
	defer func(outer bool) { p.extGlob = outer }(p.extGlob)
	return p.word(node.Parts, at)
}

// expression plans arithmetic as bash reads it: a word that is expanded first, and only then parsed.
// It has at least one part.
func (p *parser) expression(node syntax.ArithmExpr, at place) Word {
	word := Word{textPart("", true)}
	defer p.leave()
	if !p.enter() || node == nil {
		return word
	}
	operators := func(from, to syntax.Pos) {
		word = word.With(strings.ReplaceAll(p.source(from, to), "\\\n", ""), true)
	}
	from := node.Pos()
	for pending := []syntax.ArithmExpr{node}; len(pending) > 0 && p.err == nil; {
		next := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		switch next := next.(type) {
		case *syntax.BinaryArithm:
			pending = append(pending, next.Y, next.X)
		case *syntax.UnaryArithm:
			pending = append(pending, next.X)
		case *syntax.ParenArithm:
			pending = append(pending, next.X)
		case *syntax.Word:
			operators(from, next.Pos())
			word = p.grow(word, next.Parts)
			for _, part := range next.Parts {
				word = p.appendPart(word, part, at)
			}
			from = next.End()
		}
	}
	operators(from, node.End())
	return word.merged()
}
