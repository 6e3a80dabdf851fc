package policy

import (
	"strings"

	"wardgate/shell"
	"wardgate/shell/format"
)

// maxQuoted is how much of an agent's text a message repeats.
const maxQuoted = 200

// What to type instead.
const (
	hintTier     = "ask the operator for a wider tier"
	hintWait     = "wait for an approver"
	hintRule     = "use a command that `wardgate-cli conclaves` lists as allowed, or ask the operator for a rule"
	hintShell    = "type the commands themselves: pipes, && and redirects work without a shell"
	hintHidden   = "run the inner command itself, with its name written out"
	hintWriteOut = "write the words out, with ./ before a file name that starts with a dash"
	hintSupplied = "write its script and arguments out, or end its flags with -- before the supplied ones"
	hintVariable = "leave it out, or ask the operator to add it; " +
		"a variable that is not exported, as in X=a; ls $X, needs no permission"
	hintRedirect = "leave the redirect out, and use a pipe, `exec -i` or `wardgate-cli write`"
)

// quote sets the start of an agent's text apart in a message.
func quote(text string) string {
	line, _, cut := strings.Cut(text, "\n")
	if cut {
		line += "..."
	}
	return "`" + shell.Shorten(line, maxQuoted) + "`"
}

// shellWord writes text as one word of a shell line.
func shellWord(text string) string {
	if text != "" && !strings.ContainsAny(text, " \t\n'\"\\`$&|;<>()*?[]{}#~!") {
		return text
	}
	return format.POSIX(text)
}
