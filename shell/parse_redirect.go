package shell

import (
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func stderrToStdout() Redirect { return Redirect{FD: 2, Op: Duplicate, From: 1} }

func (p *parser) appendRedirect(list []Redirect, node *syntax.Redirect) []Redirect {
	if p.err != nil {
		return list
	}
	r := Redirect{FD: p.redirected(node)}
	switch node.Op {
	case syntax.RdrIn:
		return append(list, r.toFile(ReadFile, p.target(node)))
	case syntax.RdrOut, syntax.RdrClob:
		return append(list, r.toFile(WriteFile, p.target(node)))
	case syntax.AppOut:
		return append(list, r.toFile(AppendFile, p.target(node)))
	case syntax.RdrAll:
		return append(list, r.toFile(WriteFile, p.target(node)), stderrToStdout())
	case syntax.AppAll:
		return append(list, r.toFile(AppendFile, p.target(node)), stderrToStdout())
	case syntax.DplIn, syntax.DplOut:
		return append(list, p.duplicate(r, node)...)
	case syntax.Hdoc, syntax.DashHdoc:
		r.Op, r.Target = Document, p.heredoc(node)
	case syntax.WordHdoc:
		r.Op, r.Target = Document, p.word(node.Word.Parts, inArgument).With("\n", true)
	default:
		p.refuse(node, otherRedirect)
	}
	p.countWord(r.Target.size())
	return append(list, r)
}

// redirected returns the descriptor that a redirect changes.
func (p *parser) redirected(node *syntax.Redirect) int {
	if node.N == nil {
		if node.Op.String()[0] == '<' {
			return 0
		}
		return 1
	}
	fd, ok := descriptor(node.N.Value)
	if !ok || node.Op == syntax.RdrAll || node.Op == syntax.AppAll {
		p.refuse(node, otherRedirect)
	}
	return fd
}

func descriptor(text string) (fd int, ok bool) {
	if len(text) != 1 {
		return 0, false
	}
	fd, err := strconv.Atoi(text)
	return fd, err == nil
}

func (p *parser) target(node *syntax.Redirect) Word {
	words := p.wordList([]*syntax.Word{node.Word})
	if len(words) != 1 {
		p.refuse(node, severalTargets)
		return nil
	}
	if name, _ := words[0].Literal(); strings.HasPrefix(name, "/dev/tcp/") || strings.HasPrefix(name, "/dev/udp/") {
		p.refuse(node, socketRedirect)
	}
	return words[0]
}

// duplicate plans 2>&1, >&- and >&file.
func (p *parser) duplicate(r Redirect, node *syntax.Redirect) []Redirect {
	target := p.target(node)
	text, literal := target.Literal()
	from, isDescriptor := descriptor(text)
	switch {
	case isDescriptor:
		r.Op, r.From = Duplicate, from
	case text == "-":
		r.Op = Close
	case literal && r.FD == 1 && node.Op == syntax.DplOut && strings.Trim(text, "0123456789-") != "":
		return []Redirect{r.toFile(WriteFile, target), stderrToStdout()}
	default:
		p.refuse(node, otherRedirect)
	}
	return []Redirect{r}
}

func (r Redirect) toFile(op RedirectOp, target Word) Redirect {
	r.Op, r.Target = op, target
	name, _ := target.Literal()
	return r.Named(name)
}

// Named returns what a file redirect comes to when its target is name: a Null or a Duplicate
// for the devices that stand for one, and else itself.
func (r Redirect) Named(name string) Redirect {
	switch name {
	case "/dev/null":
		return Redirect{FD: r.FD, Op: Null}
	case "/dev/stdin":
		name = "/dev/fd/0"
	case "/dev/stdout":
		name = "/dev/fd/1"
	case "/dev/stderr":
		name = "/dev/fd/2"
	}
	if number, ok := strings.CutPrefix(name, "/dev/fd/"); ok {
		if from, ok := descriptor(number); ok {
			return Redirect{FD: r.FD, Op: Duplicate, From: from}
		}
	}
	return r
}

// heredoc returns the body of a heredoc.
func (p *parser) heredoc(node *syntax.Redirect) Word {
	quoted := p.quotedDelimiter(node)
	if node.Hdoc == nil {
		return nil
	}
	body := p.grow(nil, node.Hdoc.Parts)
	for i, part := range node.Hdoc.Parts {
		if p.err != nil {
			return nil
		}
		lit, ok := part.(*syntax.Lit)
		if !ok {
			body = p.appendPart(body, part, inHeredoc)
			continue
		}
		text := p.restore(lit.Value)
		if node.Op == syntax.DashHdoc {
			text = stripTabs(text, i == 0)
		}
		if !quoted {
			text = unescapeOnly(text, "$`\\")
		}
		body = body.With(text, true)
	}
	return body.merged()
}

func (p *parser) quotedDelimiter(node *syntax.Redirect) bool {
	if plain := node.Word.Lit(); plain != "" {
		return strings.Contains(plain, `\`)
	}
	if len(node.Word.Parts) > 1 {
		p.refuse(node, mixedDelimiter)
	}
	return true
}

// stripTabs removes the tabs that begin the lines of text, as "<<-" does.
func stripTabs(text string, firstToo bool) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		if firstToo || b.Len() > 0 {
			line = strings.TrimLeft(line, "\t")
		}
		b.WriteString(line)
	}
	return b.String()
}

// constant returns the text of $(cat <<'EOF' ...), the one substitution that starts nothing.
func (p *parser) constant(subst *syntax.CmdSubst) (text string, ok bool) {
	if subst.Backquotes || subst.TempFile || subst.ReplyVar || len(subst.Stmts) != 1 {
		return "", false
	}
	stmt := subst.Stmts[0]
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok || stmt.Negated || stmt.Background || len(stmt.Redirs) != 1 ||
		len(call.Assigns) > 0 || len(call.Args) != 1 || call.Args[0].Lit() != "cat" {
		return "", false
	}
	r := stmt.Redirs[0]
	if r.N != nil || r.Op != syntax.Hdoc && r.Op != syntax.DashHdoc || !p.quotedDelimiter(r) {
		return "", false
	}
	return strings.TrimRight(p.heredoc(r).PlainText(), "\n"), true
}
