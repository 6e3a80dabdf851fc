package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// refusal names a construct that is not supported, and says what to type instead.
type refusal struct{ construct, hint string }

const (
	hintTwoSteps = "run that command first, then put its output in the next line"
	hintProgram  = "write the program's name or path out"
	hintScript   = "write the commands out in the line"
)

var (
	background      = refusal{"a background job (&)", "drop the &; to run things side by side, send separate lines"}
	computedProgram = refusal{"a program name that comes from a variable, ~ or a glob", hintProgram}
	assignedBuiltin = refusal{"a variable before a builtin", "set the variable in a command of its own"}
	otherOption     = refusal{"this use of set", "use only set -e, set -u and set -o pipefail"}
	otherExport     = refusal{"this use of export", `write export NAME="value"; env lists the variables`}
	array           = refusal{"an array", "list the words in a for loop; for PIPESTATUS, use set -o pipefail and $?"}
	arithmetic      = refusal{"arithmetic", "write the number out, or use expr"}
	arithmeticLoop  = refusal{"an arithmetic for loop", "write for i in {1..10}"}
	otherLoop       = refusal{"this kind of loop", "write for NAME in WORDS; do ...; done"}
	otherRedirect   = refusal{"this redirect", "use <, >, >>, &>, 2>&1, a heredoc or <<<, on descriptors 0 to 9"}
	severalTargets  = refusal{"braces in the target of a redirect", "name one file, or pipe into tee"}
	socketRedirect  = refusal{"a redirect to a socket", "use a program such as curl"}
	mixedDelimiter  = refusal{"a partly quoted heredoc delimiter", "quote all of it: <<'EOF'"}
	parentAfterGlob = refusal{`".." after a glob`, `name the folder without ".."`}
	carriageReturn  = refusal{"a carriage return outside quotes", `end lines with LF, not CRLF, or write $'\r'`}
	otherHome       = refusal{"~ with a name", "write the path out, or quote the ~"}
	oddEscape       = refusal{"this escape in $'...'", `write the byte as \xHH`}
	quotedDefault   = refusal{`a backslash or single quote inside "${X:-...}"`, "put the default in a variable first"}

	nameBeforeBraces = refusal{"a variable directly before braces", "write ${NAME}{a,b}"}
)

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

// refusalOf explains a kind of node that the parser does not accept.
func refusalOf(node syntax.Node) refusal {
	switch node := node.(type) {
	case *syntax.CmdSubst:
		if node.Backquotes {
			const hint = hintTwoSteps + "; for a literal backtick, use single quotes or <<'EOF'"
			return refusal{"command substitution in backticks", hint}
		}
		const hint = hintTwoSteps + `, or pipe into xargs; only "$(cat <<'EOF' ...)" is read as text`
		return refusal{"command substitution $( )", hint}
	case *syntax.ProcSubst:
		return refusal{"process substitution " + node.Op.String() + " )", "use a pipe, or a file in $TMPDIR"}
	case *syntax.Subshell:
		return refusal{"a subshell ( )", "group with { ...; }; a cd lasts only until the line ends"}
	case *syntax.FuncDecl:
		return refusal{"a function", hintScript}
	case *syntax.WhileClause:
		if node.Until {
			return refusal{"an until loop", "use for i in {1..10}; do ... && break; done"}
		}
		return refusal{"a while loop", "use for NAME in WORDS, or pipe into xargs"}
	case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause:
		return arithmetic
	case *syntax.CaseClause:
		return refusal{"case", "use if and elif"}
	case *syntax.TestClause:
		return refusal{"[[ ]]", "use [ ] or test"}
	case *syntax.CoprocClause:
		return refusal{"coproc", "use a pipe"}
	case *syntax.ExtGlob:
		return refusal{"an extended glob", "use find, or braces"}
	case *syntax.TimeClause:
		return refusal{"this use of time", "put one time before the whole pipeline"}
	default:
		return refusal{"this construct", hintScript}
	}
}

func declaration(name string) refusal { return refusal{name, "write NAME=value or export NAME=value"} }

// refusalOfBuiltin explains the builtins of bash that have no program to stand in for them.
func refusalOfBuiltin(name string) (r refusal, refused bool) {
	switch name {
	case "eval", "builtin", "exec":
		return refusal{name, "write the command itself, without " + name}, true
	case "source", ".":
		return refusal{"source", "run programs by their path, as in .venv/bin/python, and set variables with export"}, true
	case "trap":
		return refusal{name, "put the clean-up after a ; at the end of the line"}, true
	case "alias", "unalias":
		return refusal{name, hintScript}, true
	case "export", "declare", "typeset", "local", "readonly", "let":
		return declaration(name), true
	case "unset":
		return refusal{name, "write NAME= to empty it, or env -u NAME before a program"}, true
	case "read", "mapfile", "readarray":
		return refusal{name, "pipe into xargs, cut or head"}, true
	case "pushd", "popd", "dirs":
		return refusal{name, "use cd and cd -"}, true
	case "type", "hash":
		return refusal{name, "use command -v or which"}, true
	case "wait", "jobs", "fg", "bg", "disown":
		return refusal{name, "leave it out: there are no background jobs"}, true
	case "shopt", "shift", "return", "getopts", "ulimit", "umask", "enable", "history":
		return refusal{name, "leave it out: no shell runs the line"}, true
	}
	return refusal{}, false
}

// refusalOfUse explains the uses in which the program that stands in for a builtin would
// silently do something else.
func refusalOfUse(name string, args []Word) (r refusal, refused bool) {
	for _, word := range args {
		switch arg, _ := word.Literal(); {
		case name == "printf":
			return refusal{"printf -v", `write NAME="value"`}, strings.HasPrefix(arg, "-v")
		case name != "command":
			return refusal{}, false
		case arg != "-p" && arg != "--" && arg != "command":
			_, absent := refusalOfBuiltin(arg)
			builtin := absent || KindOf(arg) != Program && KindOf(arg) != Pwd
			return refusal{"command before a builtin", "leave the word command out"}, builtin
		}
	}
	return refusal{}, false
}

func refusalOfParam(node *syntax.ParamExp) (r refusal, refused bool) {
	const hint = "use $X, ${X:-default}, ${X:+other}, ${X#prefix}, ${X%suffix}, ${X:0:2} or ${#X}"
	other := refusal{"this form of ${ }", hint}
	switch {
	case node.Index != nil:
		return array, true
	case node.Param == nil || node.Excl || node.Repl != nil:
		return other, true
	case node.Exp != nil && strings.Trim(node.Exp.Op.String(), ":-+#%") != "":
		return other, true
	}
	switch name := node.Param.Value; name {
	case "$", "!", "#", "@", "*", "-", "0", "_", "RANDOM", "SRANDOM", "LINENO", "SECONDS",
		"EPOCHSECONDS", "EPOCHREALTIME", "BASHPID", "PPID", "UID", "EUID", "HOSTNAME", "OSTYPE", "PIPESTATUS", "IFS":
		return refusal{"the shell's own $" + name, `write the value out, or \$ for a dollar sign`}, true
	}
	return refusal{}, false
}
