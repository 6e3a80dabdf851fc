package shell

import (
	"fmt"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Renderable reports whether [Plan.Render] can write the command: a simple one, a group, an if or a for, without
// substitutions, arithmetic or arrays.
func Renderable(c *Command) bool {
	plain := c.Kind == Simple || c.Kind == Group || c.Kind == If || c.Kind == For
	plainAssign := func(a *Assign) bool { return a == nil || a.Index == nil && !a.Array }
	for i := range c.Assigns {
		plain = plain && plainAssign(&c.Assigns[i])
	}
	for _, r := range c.Redirects {
		plain = plain && r.Variable == "" && r.Op != DuplicateIn && r.Op != DuplicateOut
	}
	for word := range c.OwnWords {
		for part := range All[*Part](word) {
			p := part.Param
			plain = plain && part.Body == nil && part.Expr == nil && plainAssign(part.Assign) &&
				(p == nil || !p.Indirect && p.Index == nil && p.All == "")
		}
	}
	return plain
}

// Render sets the Line of a [Renderable] plan whose words have been changed, and the Text of its commands. People
// read the result; nothing parses it.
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
		words = append(words, renderAssign(&assign))
	}
	for _, word := range c.Words {
		words = append(words, renderWord(word))
	}
	switch c.Kind {
	case Group:
		return []string{"{ " + render(c.Body) + "; }"}
	case For:
		return []string{fmt.Sprintf("for %s in %s; do %s; done", c.Name, strings.Join(words, " "), render(c.Body))}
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

func renderAssign(a *Assign) string {
	if a.Append {
		return a.Name + "+=" + renderWord(a.Value)
	}
	return a.Name + "=" + renderWord(a.Value)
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
	default:
		operand = renderWord(r.Target)
	}
	if usual := strings.IndexByte("<>", op[0]); r.FD != usual {
		op = strconv.Itoa(r.FD) + op
	}
	return op + operand
}

// String writes the word as it might have been typed.
func (w Word) String() string { return renderWord(w) }

func renderWord(word Word) string {
	var text strings.Builder
	for _, part := range word {
		switch {
		case part.Kind == ParamPart && part.Quoted:
			text.WriteString(`"` + renderParam(part.Param) + `"`)
		case part.Kind == ParamPart:
			text.WriteString(renderParam(part.Param))
		case part.Kind == TildePart:
			text.WriteString("~" + string(part.Text))
		case part.Kind == AssignPart:
			text.WriteString(renderAssign(part.Assign))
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
	if p.Op == OpLength {
		return "${#" + p.Name + "}"
	}
	text := "${" + p.Name + p.Op
	for i, arg := range p.Args {
		if i > 0 {
			text += p.Op[:1]
		}
		text += renderWord(arg)
	}
	return text + "}"
}
