package templates

import (
	"fmt"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"wardgate/shell"
)

// render writes a filled list as a line, and sets the Text of its commands. People read the
// result; nothing parses it.
func render(list shell.List) string {
	var line strings.Builder
	for i, pipeline := range list {
		if pipeline.Join != shell.Always {
			line.WriteString(" " + string(pipeline.Join) + " ")
		} else if i > 0 {
			line.WriteString("; ")
		}
		if pipeline.Negated {
			line.WriteString("! ")
		}
		if pipeline.Timed {
			line.WriteString("time ")
		}
		for j, c := range pipeline.Commands {
			if j > 0 {
				line.WriteString(" | ")
			}
			words := renderCommand(c)
			for _, r := range c.Redirects {
				words = append(words, renderRedirect(r))
			}
			c.Text = strings.Join(words, " ")
			line.WriteString(c.Text)
		}
	}
	return line.String()
}

func renderCommand(c *shell.Command) (words []string) {
	for _, assign := range c.Assigns {
		if assign.Keep {
			words = append(words, assign.Name)
		} else {
			words = append(words, assign.Name+"="+renderWord(assign.Value))
		}
	}
	for _, word := range c.Words {
		words = append(words, renderWord(word))
	}
	switch c.Kind {
	case shell.Export:
		return append([]string{"export"}, words...)
	case shell.Group:
		return []string{"{ " + render(c.Body) + "; }"}
	case shell.For:
		return []string{fmt.Sprintf("for %s in %s; do %s; done", c.Variable, strings.Join(words, " "), render(c.Body))}
	case shell.If:
		keyword := "if"
		for _, branch := range c.Branches {
			words = append(words, fmt.Sprintf("%s %s; then %s;", keyword, render(branch.Cond), render(branch.Then)))
			keyword = "elif"
		}
		if len(c.Body) > 0 {
			words = append(words, "else "+render(c.Body)+";")
		}
		return append(words, "fi")
	default:
		return words
	}
}

func renderRedirect(r shell.Redirect) string {
	op, operand := string(r.Op), ""
	switch r.Op {
	case shell.Null:
		op, operand = ">", "/dev/null"
	case shell.Duplicate:
		operand = strconv.Itoa(r.From)
	case shell.Document:
		op, operand = "<<<", renderWord(r.Target)
	case shell.ReadFile, shell.WriteFile, shell.AppendFile:
		operand = renderWord(r.Target)
	case shell.Close:
	}
	if usual := strings.IndexByte("<>", op[0]); r.FD != usual {
		op = strconv.Itoa(r.FD) + op
	}
	return op + operand
}

func renderWord(word shell.Word) string {
	var text strings.Builder
	for _, part := range word {
		switch p := part.Param; {
		case p != nil && part.Quoted:
			text.WriteString(`"` + renderParam(p) + `"`)
		case p != nil:
			text.WriteString(renderParam(p))
		case part.Quoted:
			quoted, _ := syntax.Quote(string(part.Text), syntax.LangBash) // fails only on NUL, which no word holds
			text.WriteString(quoted)
		default:
			text.WriteString(string(part.Text))
		}
	}
	return text.String()
}

func renderParam(p *shell.Param) string {
	switch {
	case p.Op == shell.OpLength:
		return "${#" + p.Name + "}"
	case p.Op == shell.OpSlice && len(p.Arg) > 1:
		return fmt.Sprintf("${%s:%s:%s}", p.Name, p.Arg[0].Text, p.Arg[1].Text)
	}
	return "${" + p.Name + p.Op + renderWord(p.Arg) + "}"
}
