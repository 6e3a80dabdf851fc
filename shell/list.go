package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// ListFunction writes a function as declare -f does. It refuses one with a heredoc or another function in it.
func ListFunction(c *Command) (string, error) {
	l := lister{parser: parser{line: c.Source}}
	stmts, err := parseStatements(c.Source)
	if err != nil || len(stmts) != 1 {
		return "", errListing
	}
	body, after := stmts, ""
	if block, ok := stmts[0].Cmd.(*syntax.Block); ok {
		body, after = block.Stmts, l.redirects(stmts[0])
	}
	return c.Name + " () \n{ \n" + indent + l.list(body, "\n"+indent) + "\n}" + after + "\n", l.err
}

var errListing = Unsupported("listing this function", "use declare -F")

const indent = "    "

// lister lays commands out as bash does. Its methods take the line break and the indentation that they are at.
type lister struct{ parser }

func (l *lister) text(node syntax.Node) string { return l.source(node.Pos(), node.End()) }

func (l *lister) words(words []*syntax.Word, separator string) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = l.text(word)
	}
	return strings.Join(texts, separator)
}

func (l *lister) list(stmts []*syntax.Stmt, newline string) string {
	var text strings.Builder
	for i, stmt := range stmts {
		if i > 0 && stmts[i-1].Background {
			text.WriteString(" ")
		} else if i > 0 {
			text.WriteString(";" + newline)
		}
		text.WriteString(l.statement(stmt, newline))
	}
	return text.String()
}

// closed is a list before a keyword.
func (l *lister) closed(stmts []*syntax.Stmt, newline string) string {
	if len(stmts) > 0 && stmts[len(stmts)-1].Background {
		return l.list(stmts, newline)
	}
	return l.list(stmts, newline) + ";"
}

func (l *lister) block(stmts []*syntax.Stmt, newline string) string {
	return newline + indent + l.closed(stmts, newline+indent) + newline
}

func (l *lister) statement(stmt *syntax.Stmt, newline string) string {
	text := strings.TrimPrefix(l.layOut(stmt.Cmd, newline)+l.redirects(stmt), " ")
	if stmt.Negated {
		text = "! " + text
	}
	if stmt.Background {
		text += " &"
	}
	return text
}

func (l *lister) redirects(stmt *syntax.Stmt) (text string) {
	for _, r := range stmt.Redirs {
		fd, gap := "", " "
		switch r.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			l.fail(errListing)
		case syntax.DplOut:
			fd, gap = "1", ""
		case syntax.DplIn:
			fd, gap = "0", ""
		default:
		}
		if r.N != nil {
			fd = r.N.Value
		}
		text += " " + fd + r.Op.String() + gap + l.text(r.Word)
	}
	return text
}

func (l *lister) layOut(node syntax.Command, newline string) string {
	switch node := node.(type) {
	case nil:
		return ""
	case *syntax.CallExpr:
		var assigns string
		for _, assign := range node.Assigns {
			assigns += l.text(assign) + " "
		}
		return strings.TrimSuffix(assigns+l.words(node.Args, " "), " ")
	case *syntax.DeclClause, *syntax.LetClause, *syntax.ArithmCmd, *syntax.TestClause:
		return l.text(node)
	case *syntax.BinaryCmd:
		return l.statement(node.X, newline) + " " + node.Op.String() + " " + l.statement(node.Y, newline)
	case *syntax.Subshell:
		return "( " + l.list(node.Stmts, newline) + " )"
	case *syntax.Block:
		return "{ " + newline + indent + l.list(node.Stmts, newline+indent) + newline + "}"
	case *syntax.IfClause:
		text := "if " + l.closed(node.Cond, newline) + " then" + l.block(node.Then, newline)
		if node.Else != nil && node.Else.ThenPos.IsValid() {
			text += "else" + l.block([]*syntax.Stmt{{Cmd: node.Else}}, newline)
		} else if node.Else != nil {
			text += "else" + l.block(node.Else.Then, newline)
		}
		return text + "fi"
	case *syntax.WhileClause:
		keyword := l.text(node)[:len("while")]
		return keyword + " " + l.closed(node.Cond, newline) + " do" + l.block(node.Do, newline) + "done"
	case *syntax.ForClause:
		head := l.text(node.Loop)
		if over, ok := node.Loop.(*syntax.WordIter); ok && over.InPos.IsValid() {
			head = over.Name.Value + " in " + l.words(over.Items, " ") + ";"
		} else if ok {
			head += ` in "$@";`
		}
		return "for " + head + newline + "do" + l.block(node.Do, newline) + "done"
	case *syntax.CaseClause:
		text, inner := "case "+l.text(node.Word)+" in ", newline+indent
		for _, item := range node.Items {
			text += inner + l.words(item.Patterns, " | ") + ")" + inner + indent + l.list(item.Stmts, inner+indent) +
				inner + item.Op.String()
		}
		return text + newline + "esac"
	}
	l.fail(errListing)
	return ""
}
