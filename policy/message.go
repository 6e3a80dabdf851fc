package policy

import "strings"

// maxQuoted is how much of an agent's text a message repeats.
const maxQuoted = 200

const hintTier = "ask the operator for a wider tier"

// quote sets the start of an agent's text apart in a message.
func quote(text string) string {
	text, _, cut := strings.Cut(text, "\n")
	if len(text) > maxQuoted {
		text, cut = strings.ToValidUTF8(text[:maxQuoted], ""), true
	}
	if cut {
		text += " ..."
	}
	return "`" + text + "`"
}
