package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (p *parser) compound(c *Command, stmt *syntax.Stmt) {
	defer p.leave()
	if !p.enter() {
		return
	}
	switch node := stmt.Cmd.(type) {
	case *syntax.Block:
		c.Kind, c.Text = Group, "{ ...; }"
		c.Body = p.list(node.Stmts)
	case *syntax.Subshell:
		c.Kind, c.Text = Subshell, "( ... )"
		c.Body = p.list(node.Stmts)
	case *syntax.IfClause:
		p.branches(c, node)
	case *syntax.WhileClause:
		c.Kind = While
		if node.Until {
			c.Kind = Until
		}
		c.Text = string(c.Kind) + " ...; done"
		c.Branches = []Branch{{Cond: p.list(node.Cond), Then: p.list(node.Do)}}
	case *syntax.ForClause:
		p.loop(c, node)
	case *syntax.CaseClause:
		p.cases(c, node)
	case *syntax.FuncDecl:
		p.function(c, node)
	case *syntax.TimeClause: // alone, or after another "time"
		c.Kind, c.Text = Group, "time ..."
		if node.Stmt != nil {
			c.Body = List{p.pipeline(node.Stmt, Always)}
		}
	case *syntax.CoprocClause:
		p.refuse(node, coprocess)
	default:
		p.refuse(node, otherCommand)
	}
	if n := len(stmt.Redirs); n > 0 {
		c.Text += " " + p.source(stmt.Redirs[0].Pos(), stmt.Redirs[n-1].Word.End())
	}
	p.bytes += len(c.Text)
}

func (p *parser) branches(c *Command, node *syntax.IfClause) {
	c.Kind, c.Text = If, "if ...; fi"
	for ; node != nil && node.ThenPos.IsValid() && p.err == nil; node = node.Else {
		c.Branches = append(c.Branches, Branch{Cond: p.list(node.Cond), Then: p.list(node.Then)})
	}
	if node != nil {
		c.Body = p.list(node.Then)
	}
}

func (p *parser) loop(c *Command, node *syntax.ForClause) {
	if node.Select {
		p.refuse(node, menu)
	}
	c.Text = strings.TrimSpace(p.source(node.Pos(), node.Loop.End())) + "; do ...; done"
	switch over := node.Loop.(type) {
	case *syntax.CStyleLoop:
		c.Kind = CountedFor
		for _, expr := range []syntax.ArithmExpr{over.Init, over.Cond, over.Post} {
			c.Words = append(c.Words, p.counted(p.expression(expr, inArithmetic)))
		}
	case *syntax.WordIter:
		c.Kind, c.Name = For, over.Name.Value
		c.Words = []Word{{paramPart(&Param{Name: "@"}, true)}}
		if over.InPos.IsValid() {
			c.Words = p.wordList(over.Items)
		}
	}
	c.Body = p.list(node.Do)
}

func (p *parser) cases(c *Command, node *syntax.CaseClause) {
	c.Kind, c.Text = Case, p.source(node.Pos(), node.Word.End())+" in ... esac"
	c.Words = []Word{p.counted(p.word(node.Word.Parts, inArgument))}
	for _, item := range node.Items {
		branch := Branch{End: item.Op.String()}
		for _, pattern := range item.Patterns {
			branch.Patterns = append(branch.Patterns, p.counted(p.word(pattern.Parts, inArgument)))
		}
		branch.Then = p.list(item.Stmts)
		c.Branches = append(c.Branches, branch)
	}
}

func (p *parser) function(c *Command, node *syntax.FuncDecl) {
	if node.Name == nil {
		p.refuse(node, otherCommand)
		return
	}
	c.Kind, c.Name = Function, node.Name.Value
	c.Text = c.Name + "() { ...; }"
	if _, chained := node.Body.Cmd.(*syntax.BinaryCmd); chained {
		p.refuse(node, otherCommand)
	}
	c.Source = p.source(node.Body.Pos(), node.Body.End())
	p.countWord(len(c.Source))
	c.Body = List{p.pipeline(node.Body, Always)}
	if c.Body[0].Commands[0].Kind == Simple {
		line, col := p.position(int(node.Body.Pos().Offset()))
		p.fail(&SyntaxError{Line: line, Col: col, Problem: "the body of a function must be in { }"})
	}
}

func (p *parser) test(node syntax.TestExpr) Test {
	defer p.leave()
	if !p.enter() {
		return Test{}
	}
	word := func(node syntax.TestExpr) Word {
		operand, ok := node.(*syntax.Word)
		if !ok {
			p.refuse(node, otherCommand)
		}
		return p.counted(p.operand(operand, inArgument))
	}
	switch node := node.(type) {
	case *syntax.ParenTest:
		return p.test(node.X)
	case *syntax.UnaryTest:
		if node.Op != syntax.TsNot {
			return Test{Op: node.Op.String(), Words: []Word{word(node.X)}}
		}
	case *syntax.BinaryTest:
		if node.Op != syntax.AndTest && node.Op != syntax.OrTest {
			return Test{Op: node.Op.String(), Words: []Word{word(node.X), word(node.Y)}}
		}
	default:
		return Test{Op: "-n", Words: []Word{word(node)}}
	}
	return p.logic(node)
}

// logic plans !, && and || by bash's precedence. mvdan/sh nests them all to the right.
func (p *parser) logic(node syntax.TestExpr) Test {
	either := Test{Op: "||", Tests: []Test{{Op: "&&"}}}
	negated := false
	add := func(operand syntax.TestExpr) {
		test := p.test(operand)
		if negated {
			test = Test{Op: "!", Tests: []Test{test}}
		}
		negated = false
		both := &either.Tests[len(either.Tests)-1]
		both.Tests = append(both.Tests, test)
	}
	for p.err == nil {
		if not, ok := node.(*syntax.UnaryTest); ok && not.Op == syntax.TsNot {
			negated, node = !negated, not.X
			continue
		}
		link, ok := node.(*syntax.BinaryTest)
		if !ok || link.Op != syntax.AndTest && link.Op != syntax.OrTest {
			add(node)
			break
		}
		add(link.X)
		if link.Op == syntax.OrTest {
			either.Tests = append(either.Tests, Test{Op: "&&"})
		}
		node = link.Y
	}
	return either
}
