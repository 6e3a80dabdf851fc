package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (p *parser) list(stmts []*syntax.Stmt) List {
	var list List
	for _, stmt := range stmts {
		if stmt.Background {
			p.refuseAt(stmt.Semicolon, background)
		}
		first, rest := p.chain(stmt, syntax.AndStmt, syntax.OrStmt)
		list = append(list, p.pipeline(first, Always))
		for _, link := range rest {
			list = append(list, p.pipeline(link.Y, Join(link.Op.String())))
		}
	}
	return list
}

// chain flattens statements joined by either operator, which mvdan/sh nests to the left. It returns the first
// statement and the links after it.
func (p *parser) chain(stmt *syntax.Stmt, op1, op2 syntax.BinCmdOperator) (*syntax.Stmt, []*syntax.BinaryCmd) {
	var rest []*syntax.BinaryCmd
	for {
		link, ok := stmt.Cmd.(*syntax.BinaryCmd)
		if !ok || link.Op != op1 && link.Op != op2 {
			slices.Reverse(rest)
			return stmt, rest
		}
		rest = append(rest, link)
		stmt = link.X
		if len(rest) >= MaxSegments {
			p.fail(tooManySegments())
			return stmt, nil
		}
	}
}

func (p *parser) pipeline(stmt *syntax.Stmt, join Join) Pipeline {
	pipeline := Pipeline{Join: join, Negated: stmt.Negated}
	if timed, ok := stmt.Cmd.(*syntax.TimeClause); ok && timed.Stmt != nil {
		pipeline.Timed, stmt = true, timed.Stmt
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

func (p *parser) command(stmt *syntax.Stmt) *Command {
	c := &Command{Index: p.commands}
	p.commands++
	if p.err != nil {
		return c
	}
	switch node := stmt.Cmd.(type) {
	case nil, *syntax.CallExpr, *syntax.DeclClause:
		p.simple(c, stmt)
	case *syntax.Block, *syntax.IfClause, *syntax.ForClause:
		p.compound(c, stmt)
	default:
		p.refuse(node, refusalOf(node))
	}
	for _, r := range stmt.Redirs {
		c.Redirects = p.appendRedirect(c.Redirects, r)
	}
	return c
}

func (p *parser) simple(c *Command, stmt *syntax.Stmt) {
	p.segments++
	if p.segments > MaxSegments {
		p.fail(tooManySegments())
	}
	c.Kind, c.Text = Assigner, p.segmentText(stmt)
	switch node := stmt.Cmd.(type) {
	case *syntax.DeclClause:
		p.export(c, node)
	case *syntax.CallExpr:
		p.call(c, node)
	}
}

// segmentText returns a simple command as typed, without a "!" before it or heredoc bodies.
func (p *parser) segmentText(stmt *syntax.Stmt) string {
	if len(stmt.Redirs) == 0 {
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
		if len(call.Args) == 0 {
			p.checkVariable(assign.Name)
		}
		c.Assigns = append(c.Assigns, p.assign(assign))
	}
	if len(call.Args) == 0 {
		return
	}
	c.Words = p.wordList(call.Args)
	if p.err != nil {
		return
	}
	var name string
	known := len(c.Words) > 0
	if known {
		name, known = c.Words[0].Literal()
	}
	if !known {
		p.refuse(call.Args[0], computedProgram)
	} else if r, refused := refusalOfBuiltin(name); refused {
		p.refuse(call.Args[0], r)
	} else if r, refused := refusalOfUse(name, c.Words[1:]); refused {
		p.refuse(call, r)
	}
	c.Kind = KindOf(name)
	if c.Kind != Program && len(c.Assigns) > 0 {
		p.refuse(call, assignedBuiltin)
	}
	if c.Kind == Set {
		p.set(c, call)
	}
}

// KindOf returns the kind of a command with that first word.
func KindOf(name string) Kind {
	switch kind := Kind(name); kind {
	case Cd, Pwd, Exit, Set, Break, Continue, Nothing:
		return kind
	default:
		return Program
	}
}

// set reads flags such as "-euo pipefail" and "+e".
func (p *parser) set(c *Command, call *syntax.CallExpr) {
	c.Options = map[Option]bool{}
	args := c.Words[1:]
	next := func() (arg string) {
		if len(args) > 0 {
			arg, _ = args[0].Literal()
			args = args[1:]
		}
		return arg
	}
	for first := true; first || len(args) > 0; first = false {
		flags := next()
		if len(flags) < 2 || flags[0] != '-' && flags[0] != '+' {
			p.refuse(call, otherOption)
			return
		}
		for _, flag := range flags[1:] {
			option := map[rune]Option{'e': ErrExit, 'u': NoUnset}[flag]
			if flag == 'o' {
				option = Option(next())
			}
			if option != ErrExit && option != NoUnset && option != PipeFail {
				p.refuse(call, otherOption)
				return
			}
			c.Options[option] = flags[0] == '-'
		}
	}
}

func (p *parser) export(c *Command, decl *syntax.DeclClause) {
	c.Kind = Export
	if decl.Variant.Value != "export" {
		p.refuse(decl, declaration(decl.Variant.Value))
	} else if len(decl.Args) == 0 {
		p.refuse(decl, otherExport)
	}
	if !p.fits(len(decl.Args)) {
		return
	}
	for _, assign := range decl.Args {
		if assign.Name == nil || assign.Value != nil && len(p.braces(assign.Value)) != 1 {
			p.refuse(decl, otherExport)
			return
		}
		p.checkVariable(assign.Name)
		c.Assigns = append(c.Assigns, p.assign(assign))
	}
}

func (p *parser) assign(node *syntax.Assign) Assign {
	if node.Index != nil || node.Array != nil {
		p.refuse(node, array)
	}
	assign := Assign{Name: node.Name.Value, Keep: node.Naked}
	if node.Append {
		assign.Value = Word{paramPart(&Param{Name: assign.Name, Op: "-"}, true)}
	}
	if node.Value != nil {
		at := inAssignment
		if _, ok := node.Value.Parts[0].(*syntax.CmdSubst); ok && len(node.Value.Parts) == 1 {
			at = inQuotes // a value is never split, so a constant needs no quotes
		}
		assign.Value = append(assign.Value, p.word(node.Value.Parts, at)...)
	}
	p.countWord(assign.Value.size())
	return assign
}

// checkVariable refuses to set a variable that would change how bash reads later words.
func (p *parser) checkVariable(name *syntax.Lit) {
	switch name.Value {
	case "IFS", "CDPATH", "GLOBIGNORE":
		p.refuse(name, refusal{"setting " + name.Value, "leave it out, and quote each word instead"})
	}
}

func (p *parser) compound(c *Command, stmt *syntax.Stmt) {
	defer p.leave()
	if !p.enter() {
		return
	}
	switch node := stmt.Cmd.(type) {
	case *syntax.Block:
		c.Kind, c.Text = Group, "{ ...; }"
		c.Body = p.list(node.Stmts)
	case *syntax.IfClause:
		c.Kind, c.Text = If, "if ...; fi"
		for ; node != nil && node.ThenPos.IsValid() && p.err == nil; node = node.Else {
			c.Branches = append(c.Branches, Branch{Cond: p.list(node.Cond), Then: p.list(node.Then)})
		}
		if node != nil {
			c.Body = p.list(node.Then)
		}
	case *syntax.ForClause:
		p.loop(c, node)
	}
	if n := len(stmt.Redirs); n > 0 {
		c.Text += " " + p.source(stmt.Redirs[0].Pos(), stmt.Redirs[n-1].Word.End())
	}
}

func (p *parser) loop(c *Command, node *syntax.ForClause) {
	over, ok := node.Loop.(*syntax.WordIter)
	switch {
	case !ok:
		p.refuse(node, arithmeticLoop)
	case node.Select || !over.InPos.IsValid() || !syntax.ValidName(over.Name.Value):
		p.refuse(node, otherLoop)
	default:
		p.checkVariable(over.Name)
		c.Kind, c.Variable = For, over.Name.Value
		c.Text = strings.TrimSpace(p.source(node.Pos(), over.End())) + "; do ...; done"
		c.Words = p.wordList(over.Items)
		c.Body = p.list(node.Do)
	}
}
