package shell

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func stderrToStdout() Redirect { return Redirect{FD: 2, Op: Duplicate, From: 1} }

func (p *parser) appendRedirect(list []Redirect, node *syntax.Redirect) []Redirect {
	if p.err != nil {
		return list
	}
	r := p.redirected(node)
	switch node.Op {
	case syntax.RdrIn, syntax.RdrOut, syntax.RdrClob, syntax.AppOut, syntax.RdrInOut:
		return append(list, r.toFile(RedirectOp(node.Op.String()), p.target(node)))
	case syntax.RdrAll:
		return append(list, r.toFile(WriteFile, p.target(node)), stderrToStdout())
	case syntax.AppAll:
		return append(list, r.toFile(AppendFile, p.target(node)), stderrToStdout())
	case syntax.DplIn, syntax.DplOut:
		r.Op, r.Target = RedirectOp(node.Op.String()+"$"), p.target(node)
		if text, literal := r.Target.Literal(); literal && r.Duplicated(text) != nil {
			return append(list, r.Duplicated(text)...)
		}
		return append(list, r)
	case syntax.Hdoc, syntax.DashHdoc:
		r.Op, r.Target = Document, p.heredoc(node)
	case syntax.WordHdoc:
		r.Op, r.Target = Document, p.word(node.Word.Parts, inAssignment).With("\n", true)
	default:
		p.refuse(node, otherRedirect)
	}
	p.countWord(r.Target.size())
	return append(list, r)
}

// redirected returns a redirect that says only which descriptor it changes.
func (p *parser) redirected(node *syntax.Redirect) Redirect {
	if node.N == nil {
		if node.Op.String()[0] == '<' {
			return Redirect{FD: 0}
		}
		return Redirect{FD: 1}
	}
	fd, ok := Descriptor(node.N.Value)
	variable := strings.Trim(node.N.Value, "{}")
	if syntax.ValidName(variable) {
		return Redirect{Variable: variable}
	}
	if !ok || fd > MaxDescriptor || node.Op == syntax.RdrAll || node.Op == syntax.AppAll {
		p.refuse(node, otherRedirect)
	}
	return Redirect{FD: fd}
}

// Descriptor reads the number of a descriptor.
func Descriptor(text string) (fd int, ok bool) {
	n, err := strconv.ParseUint(text, 10, 31)
	return int(n), err == nil
}

// IsSocket reports whether bash would take the target of a redirect for a socket.
func IsSocket(name string) bool {
	return strings.HasPrefix(name, "/dev/tcp/") || strings.HasPrefix(name, "/dev/udp/")
}

func (p *parser) target(node *syntax.Redirect) Word {
	words := p.wordList([]*syntax.Word{node.Word})
	if len(words) != 1 {
		p.refuse(node, severalTargets)
		return nil
	}
	if name, _ := words[0].Literal(); IsSocket(name) {
		p.refuse(node, socketRedirect)
	}
	return words[0]
}

// Duplicated returns what a DuplicateIn or a DuplicateOut comes to when its target is text: 2>&1, >&-, 4>&3- or
// >&file. It returns nil for what bash calls an ambiguous redirect.
func (r Redirect) Duplicated(text string) []Redirect {
	number, moves := strings.CutSuffix(text, "-")
	from, isDescriptor := Descriptor(number)
	duplicate := Redirect{FD: r.FD, Variable: r.Variable, Op: Duplicate, From: from}
	switch {
	case text == "-":
		return []Redirect{{FD: r.FD, Variable: r.Variable, Op: Close}}
	case isDescriptor && moves && from != r.FD:
		return []Redirect{duplicate, {FD: from, Op: Close}}
	case isDescriptor:
		return []Redirect{duplicate}
	case r.FD == 1 && r.Op == DuplicateOut:
		return []Redirect{r.toFile(WriteFile, Word{textPart(text, true)}), stderrToStdout()}
	}
	return nil
}

func (r Redirect) toFile(op RedirectOp, target Word) Redirect {
	r.Op, r.Target = op, target
	name, _ := target.Literal()
	return r.Named(name)
}

// Named returns what a file redirect comes to when its target is name: a Null or a Duplicate
// for the devices that stand for one, and else itself.
func (r Redirect) Named(name string) Redirect {
	if name == "/dev/null" {
		return Redirect{FD: r.FD, Variable: r.Variable, Op: Null}
	}
	if from, ok := DeviceDescriptor(name); ok {
		return Redirect{FD: r.FD, Variable: r.Variable, Op: Duplicate, From: from}
	}
	return r
}

// DeviceDescriptor returns the descriptor that a path such as /dev/stdin or /dev/fd/3 stands for.
func DeviceDescriptor(name string) (fd int, ok bool) {
	if number, ok := strings.CutPrefix(name, "/dev/fd/"); ok {
		return Descriptor(number)
	}
	fd = slices.Index([]string{"/dev/stdin", "/dev/stdout", "/dev/stderr"}, name)
	return fd, fd >= 0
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
