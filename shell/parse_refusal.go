package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// refusal names a construct that is not supported, and says what to type instead.
type refusal struct{ construct, hint string }

var (
	otherCommand    = refusal{"this construct", "write the commands out in the line"}
	coprocess       = refusal{"coproc", "use a pipe, or & with a FIFO"}
	menu            = refusal{"select", "use read and case"}
	otherParam      = refusal{"this form of ${ }", "bash 5.2 has no such form"}
	promptParam     = refusal{"${NAME@P}", "use eval, whose commands are checked"}
	otherRedirect   = refusal{"this redirect", "use descriptors 0 to 255, and none before &>"}
	severalTargets  = refusal{"braces in the target of a redirect", "name one file, or pipe into tee"}
	socketRedirect  = refusal{"a redirect to a socket", "use a program such as curl"}
	mixedDelimiter  = refusal{"a partly quoted heredoc delimiter", "quote all of it: <<'EOF'"}
	parentAfterGlob = refusal{`".." after a glob`, `name the folder without ".."`}
	carriageReturn  = refusal{"a carriage return outside quotes", `end lines with LF, not CRLF, or write $'\r'`}
	oddQuoting      = refusal{"this quoting inside a pattern or ${ }", "put the text in a variable first"}
)

// ErrParentAfterGlob is a ".." that a variable put after a glob. [Parse] refuses a typed one.
var ErrParentAfterGlob = Unsupported(parentAfterGlob.construct, parentAfterGlob.hint)

// ErrSocket is a redirect to a socket that a variable names. [Parse] refuses a typed one.
var ErrSocket = Unsupported(socketRedirect.construct, socketRedirect.hint)

func (p *parser) refuse(node syntax.Node, r refusal) {
	p.refuseAt(node.Pos(), r)
}

func (p *parser) refuseAt(pos syntax.Pos, r refusal) {
	if p.err != nil {
		return
	}
	at := min(int(pos.Offset()), len(p.line))
	source, _, _ := strings.Cut(p.line[at:], "\n")
	line, col := p.position(at)
	p.fail(&UnsupportedError{r.construct, line, col, Shorten(source, maxSourceBytes), r.hint})
}

// position returns the line and column of an offset, both from 1.
func (p *parser) position(offset int) (line, col int) {
	before := p.line[:offset]
	return 1 + strings.Count(before, "\n"), offset - strings.LastIndexByte(before, '\n')
}
