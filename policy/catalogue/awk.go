package catalogue

import "strings"

func checkAwk(u *Use, p *parsed) {
	if script, ok := u.script(p, p.operands[:min(len(p.operands), 1)]); ok {
		readAwk(u, script)
	}
}

// What a slash means after the token before it.
type slash uint8

const (
	opensRegex slash = iota
	divides
	ambiguous // awks differ, or it takes a parser to tell
)

const awkWordBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_." + digits

// An awkScript reads just enough of a script to find system, pipes and the redirects of print.
type awkScript struct {
	use      *Use
	slash    slash
	printing bool // inside a print statement
	depth    int  // of parentheses, since that statement began
}

func readAwk(u *Use, script string) {
	if strings.Contains(script, "/inet") {
		u.raise(Runs, "its script may open a connection")
	}
	s := awkScript{use: u}
	for script != "" {
		size := s.token(script)
		if size == 0 {
			s.assumeAllIsCode(script)
			return
		}
		script = script[size:]
	}
}

// token reads the token that starts text and returns its size, or 0 if it cannot be sure of it.
func (s *awkScript) token(text string) int {
	before := s.slash
	s.slash = opensRegex
	rest := strings.TrimLeft(text, awkWordBytes)
	if word := strings.TrimSuffix(text, rest); word != "" {
		if strings.Trim(word, digits+".") != "" && (strings.Contains(word, ".") || strings.Contains(digits, word[:1])) {
			return 0 // a number that may run straight into a keyword
		}
		s.word(word)
		return len(word)
	}
	switch c := text[0]; {
	case c == '"', c == '/' && before == opensRegex:
		s.slash = divides
		return awkLiteral(text)
	case c == '/' && before == ambiguous, c == '@', c == '\\':
		return 0
	case c == '#':
		s.slash = before
		comment, _, _ := strings.Cut(text, "\n")
		return len(comment)
	case strings.HasPrefix(text, "||"):
		return 2
	case strings.HasPrefix(text, "++"), strings.HasPrefix(text, "--"):
		s.slash = ambiguous
		return 2
	}
	s.punctuation(text[0], before)
	return 1
}

func (s *awkScript) word(word string) {
	switch {
	case word == "system":
		s.use.startShell()
	case word == "print" || word == "printf":
		s.printing, s.depth = true, 0
	case has("length getline else do return exit in case", word):
		s.slash = ambiguous
	default:
		s.slash = divides
	}
}

func (s *awkScript) punctuation(c byte, before slash) {
	switch c {
	case ' ', '\t', '\r':
		s.slash = before
	case '|':
		s.use.startShell()
	case '>':
		if s.printing && s.depth <= 0 {
			s.use.raise(Writes, "its script writes a file")
		}
	case '(':
		s.depth++
	case ')':
		s.depth--
		s.slash = ambiguous
	case ']':
		s.slash = divides
	case '$':
		s.slash = ambiguous
	case ';', '}':
		s.printing = false
	case '\n':
		s.printing = s.printing && (before != divides || s.depth > 0)
	}
}

// awkLiteral returns the size of the string or regular expression that starts text. It gives 0
// for one with a slash inside brackets, where awks differ on its end.
func awkLiteral(text string) int {
	for i := 1; i < len(text); i++ {
		switch {
		case text[i] == text[0]:
			return i + 1
		case text[i] == '\\':
			i++
		case text[i] == '[' && text[0] == '/':
			bracket := text[i : len(text)-len(afterBracket(text[i+1:]))]
			if strings.Contains(bracket, "/") || strings.Contains(bracket, `\]`) {
				return 0
			}
			i += len(bracket) - 1
		}
	}
	return 0
}

// assumeAllIsCode classifies the rest of a script as if none of it were quoted.
func (s *awkScript) assumeAllIsCode(rest string) {
	switch {
	case strings.Contains(rest, "system"), strings.ContainsAny(strings.ReplaceAll(rest, "||", ""), "|@"):
		s.use.mayStartAnything()
	case strings.Contains(rest, ">"):
		s.use.raise(Writes, "its script may write a file")
	}
}
