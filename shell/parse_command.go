package shell

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

func (p *parser) list(stmts []*syntax.Stmt) List {
	var list List
	for i, stmt := range stmts {
		start := len(list)
		if stmt.Background {
			c := p.newCommand(stmt)
			c.Kind, c.Text = Background, Shorten(p.source(stmt.Pos(), stmt.Semicolon), maxOutlineBytes)+"&"
			c.Body = p.appendChain(nil, stmt)
			list = append(list, Pipeline{Commands: []*Command{c}})
		} else {
			list = p.appendChain(list, stmt)
		}
		list[start].NewLine = p.depth == 0 && i > 0 && stmt.Pos().Line() > stmts[i-1].End().Line()
	}
	return list
}

// maxOutlineBytes is how much of a list in the background names it.
const maxOutlineBytes = 1000

// appendChain appends pipelines joined by && and ||.
func (p *parser) appendChain(list List, stmt *syntax.Stmt) List {
	first, rest := p.chain(stmt, syntax.AndStmt, syntax.OrStmt)
	list = append(list, p.pipeline(first, Always))
	for _, link := range rest {
		list = append(list, p.pipeline(link.Y, Join(link.Op.String())))
	}
	return list
}

// chain flattens statements joined by either operator, which mvdan/sh nests to the left. It returns the first
// statement and the links after it.
func (p *parser) chain(stmt *syntax.Stmt, op1, op2 syntax.BinCmdOperator) (*syntax.Stmt, []syntax.BinaryCmd) {
	var rest []syntax.BinaryCmd
	for {
		link, ok := stmt.Cmd.(*syntax.BinaryCmd)
		if !ok || link.Op != op1 && link.Op != op2 {
			break
		}
		rest = append(rest, *link)
		stmt = link.X
		if len(rest) >= p.maxSegments {
			p.tooManySegments()
			return stmt, nil
		}
	}
	slices.Reverse(rest)
	last := stmt
	if len(rest) > 0 {
		last = rest[len(rest)-1].Y
	}
	// mvdan/sh reads "f() { a; } && b" as if the function's body went on to b.
	decl, ok := last.Cmd.(*syntax.FuncDecl)
	if !ok {
		return stmt, rest
	}
	body, after := p.chain(decl.Body, op1, op2)
	decl = &syntax.FuncDecl{Position: decl.Position, Name: decl.Name, Body: body}
	last = &syntax.Stmt{Position: last.Position, Cmd: decl}
	if len(rest) == 0 {
		return last, after
	}
	rest[len(rest)-1].Y = last
	return stmt, append(rest, after...)
}

func (p *parser) pipeline(stmt *syntax.Stmt, join Join) Pipeline {
	pipeline := Pipeline{Join: join, Negated: stmt.Negated}
	if timed, ok := stmt.Cmd.(*syntax.TimeClause); ok && timed.Stmt != nil {
		pipeline.Timed, pipeline.PosixTime = true, timed.PosixFormat
		stmt = timed.Stmt
		pipeline.Negated = pipeline.Negated != stmt.Negated
	}
	first, rest := p.chain(stmt, syntax.Pipe, syntax.PipeAll)
	last := p.command(first)
	pipeline.Commands = append(make([]*Command, 0, 1+len(rest)), last)
	for _, link := range rest {
		if link.Op == syntax.PipeAll {
			last.Redirects = append(last.Redirects, stderrToStdout())
		}
		last = p.command(link.Y)
		pipeline.Commands = append(pipeline.Commands, last)
	}
	return pipeline
}

func (p *parser) newCommand(stmt *syntax.Stmt) *Command {
	p.commands++
	return &Command{Index: p.commands - 1, Line: int(stmt.Pos().Line())}
}

func (p *parser) command(stmt *syntax.Stmt) *Command {
	c := p.newCommand(stmt)
	if p.err != nil {
		return c
	}
	outer := p.extGlob
	p.extGlob = false
	switch stmt.Cmd.(type) {
	case nil, *syntax.CallExpr, *syntax.DeclClause, *syntax.LetClause, *syntax.ArithmCmd, *syntax.TestClause:
		p.segment(c, stmt)
	default:
		p.compound(c, stmt)
	}
	for _, r := range stmt.Redirs {
		c.Redirects = p.appendRedirect(c.Redirects, r)
	}
	c.ExtGlob, p.extGlob = p.extGlob, outer
	return c
}

func (p *parser) segment(c *Command, stmt *syntax.Stmt) {
	p.segments++
	c.Text = p.segmentText(stmt)
	p.bytes += len(c.Text) // that of a nested segment is repeated in each one around it
	if p.segments > p.maxSegments {
		p.tooManySegments()
	}
	switch node := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		p.call(c, node)
	case *syntax.DeclClause:
		p.declaration(c, node)
	case *syntax.LetClause:
		c.Words = []Word{{textPart("let", false)}}
		for _, expr := range node.Exprs {
			c.Words = append(c.Words, p.counted(p.expression(expr, inSubscript)))
		}
	case *syntax.ArithmCmd:
		c.Kind, c.Words = Arithmetic, []Word{p.counted(p.expression(node.X, inArithmetic))}
	case *syntax.TestClause:
		c.Kind, c.Test = Conditional, new(p.test(node.X))
	}
}

func (p *parser) counted(word Word) Word {
	p.countWord(word.size())
	return word
}

// segmentText returns a simple command as typed, without a "!" before it or heredoc bodies.
func (p *parser) segmentText(stmt *syntax.Stmt) string {
	if len(stmt.Redirs) == 0 && stmt.Cmd == nil {
		return ""
	} else if len(stmt.Redirs) == 0 {
		return p.source(stmt.Cmd.Pos(), stmt.Cmd.End())
	}
	from, to := stmt.Redirs[0].Pos(), stmt.Redirs[len(stmt.Redirs)-1].Word.End()
	if stmt.Cmd != nil && from.After(stmt.Cmd.Pos()) {
		from = stmt.Cmd.Pos()
	}
	if stmt.Cmd != nil && stmt.Cmd.End().After(to) {
		to = stmt.Cmd.End()
	}
	return p.source(from, to)
}

func (p *parser) call(c *Command, call *syntax.CallExpr) {
	if !p.fits(len(call.Assigns)) {
		return
	}
	for _, assign := range call.Assigns {
		c.Assigns = append(c.Assigns, p.assign(assign))
	}
	if len(call.Args) > 0 {
		c.Words = p.wordList(call.Args)
	}
}

// declaration plans declare and its like, whose arguments of the form NAME=value are not split.
func (p *parser) declaration(c *Command, decl *syntax.DeclClause) {
	if !p.fits(len(decl.Args)) {
		return
	}
	c.Words = []Word{{textPart(decl.Variant.Value, false)}}
	for _, arg := range decl.Args {
		switch {
		case arg.Name == nil:
			c.Words = append(c.Words, p.wordList([]*syntax.Word{arg.Value})...)
		case arg.Naked:
			c.Words = append(c.Words, p.counted(Word{textPart(arg.Name.Value, false)}))
		case arg.Value != nil && hasBrace(arg.Value):
			for _, parts := range p.braces(arg.Value) {
				choice := *arg
				choice.Value = &syntax.Word{Parts: parts}
				c.Words = append(c.Words, Word{{Kind: AssignPart, Quoted: true, Assign: new(p.assign(&choice))}})
			}
		default:
			c.Words = append(c.Words, Word{{Kind: AssignPart, Quoted: true, Assign: new(p.assign(arg))}})
		}
	}
}

func (p *parser) assign(node *syntax.Assign) Assign {
	assign := Assign{Name: node.Name.Value, Append: node.Append, Value: p.value(node.Value), Array: node.Array != nil}
	if node.Index != nil {
		assign.Index = p.counted(p.expression(node.Index, inSubscript))
	}
	if node.Array == nil || !p.fits(len(node.Array.Elems)) {
		return assign
	}
	for _, elem := range node.Array.Elems {
		if elem.Index != nil {
			index := p.counted(p.expression(elem.Index, inSubscript))
			assign.Elements = append(assign.Elements, Element{Index: index, Value: p.value(elem.Value)})
			continue
		}
		for _, word := range p.wordList([]*syntax.Word{elem.Value}) {
			assign.Elements = append(assign.Elements, Element{Value: word})
		}
	}
	return assign
}

func (p *parser) value(node *syntax.Word) Word {
	if node == nil || len(node.Parts) == 0 {
		return p.counted(nil)
	}
	at := inAssignment
	if _, ok := node.Parts[0].(*syntax.CmdSubst); ok && len(node.Parts) == 1 {
		at = inQuotes // a value is never split, so a constant needs no quotes
	}
	return p.counted(p.word(node.Parts, at))
}
