package shell

import (
	"fmt"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Render sets the Line of a plan whose words have been changed, and the Text of its commands. People read the
// result; nothing parses it.
func (p *Plan) Render() { p.Line = render(p.Body) }

func render(list List) string {
	var line strings.Builder
	for i, pipeline := range list {
		if pipeline.Join != Always {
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

func renderCommand(c *Command) (words []string) {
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
	case Export:
		return append([]string{"export"}, words...)
	case Group:
		return []string{"{ " + render(c.Body) + "; }"}
	case For:
		return []string{fmt.Sprintf("for %s in %s; do %s; done", c.Variable, strings.Join(words, " "), render(c.Body))}
	case If:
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

func renderRedirect(r Redirect) string {
	op, operand := string(r.Op), ""
	switch r.Op {
	case Null:
		op, operand = ">", "/dev/null"
	case Duplicate:
		operand = strconv.Itoa(r.From)
	case Document:
		op, operand = "<<<", renderWord(r.Target)
	case ReadFile, WriteFile, AppendFile:
		operand = renderWord(r.Target)
	case Close:
	}
	if usual := strings.IndexByte("<>", op[0]); r.FD != usual {
		op = strconv.Itoa(r.FD) + op
	}
	return op + operand
}

func renderWord(word Word) string {
	var text strings.Builder
	for _, part := range word {
		switch {
		case part.Kind == ParamPart && part.Quoted:
			text.WriteString(`"` + renderParam(part.Param) + `"`)
		case part.Kind == ParamPart:
			text.WriteString(renderParam(part.Param))
		case part.Kind != TextPart:
			fmt.Fprintf(&text, "<a part of kind %d>", part.Kind)
		case part.Quoted:
			quoted, _ := syntax.Quote(string(part.Text), syntax.LangBash) // fails only on NUL, which no word holds
			text.WriteString(quoted)
		default:
			text.WriteString(string(part.Text))
		}
	}
	return text.String()
}

func renderParam(p *Param) string {
	switch {
	case p.Op == OpLength:
		return "${#" + p.Name + "}"
	case p.Op == OpSlice && len(p.Arg) > 1:
		return fmt.Sprintf("${%s:%s:%s}", p.Name, p.Arg[0].Text, p.Arg[1].Text)
	}
	return "${" + p.Name + p.Op + renderWord(p.Arg) + "}"
}
