package catalogue

import "strings"

func checkSed(u *Use, p *parsed) {
	var scripts []Arg
	for _, f := range p.flags {
		if f.in("-e --expression") {
			scripts = append(scripts, f.value)
		}
	}
	if len(scripts) == 0 && len(p.operands) > 0 {
		scripts = p.operands[:1]
	}
	if script, ok := u.script(p, scripts); ok {
		s := sedScript{rest: script, use: u}
		if !s.read() {
			u.mayStartAnything()
		}
	}
}

// script joins the parts of a program's script. If they cannot all be read, it records what that
// means. The flag that reads a script from a file is unlisted, since that script may start anything.
func (u *Use) script(p *parsed, parts []Arg) (script string, ok bool) {
	texts := make([]string, len(parts))
	ok = true
	for i, part := range parts {
		texts[i] = part.Text
		ok = ok && part.Kind == Known
		if part.Unchecked() {
			p.doubt("its script is supplied")
		}
	}
	switch {
	case p.unknown != "":
		u.mayStartAnything()
		return "", false
	case !ok:
		u.raise(Runs, "its script is not written out")
	}
	return strings.Join(texts, "\n"), ok
}

// A sedScript reads a script as GNU sed does, to find the commands that write or execute.
type sedScript struct {
	rest string
	use  *Use
}

const blanks = " \t\r\v\f"

// read reports whether the whole script was understood.
func (s *sedScript) read() bool {
	for s.skip(blanks + "\n;"); s.rest != ""; s.skip(blanks + "\n;") {
		if !s.addresses() || !s.command() {
			return false
		}
	}
	return true
}

func (s *sedScript) addresses() bool {
	for {
		s.skip(blanks + digits + "$,~+!")
		if !strings.HasPrefix(s.rest, "/") && !strings.HasPrefix(s.rest, `\`) {
			return true
		}
		s.rest = strings.TrimPrefix(s.rest, `\`)
		if !s.delimited(s.next(), true) {
			return false
		}
		s.skip(blanks + "IM")
	}
}

func (s *sedScript) command() bool {
	switch s.next() {
	case '{', '}', '=', 'd', 'D', 'g', 'G', 'h', 'H', 'n', 'N', 'p', 'P', 'x', 'z', 'F':
	case 'q', 'Q', 'l':
		s.skip(blanks + digits)
	case ':', 'b', 't', 'T':
		s.skip(blanks)
		return !strings.Contains(s.skipTo(blanks+"\n;}"), "#") // versions differ on whether # ends a label
	case '#', 'r', 'R':
		s.skipTo("\n")
	case 'a', 'i', 'c':
		s.text()
	case 'w', 'W':
		s.write()
	case 'e':
		s.use.startShell()
		s.skipTo("\n")
	case 'y':
		return s.pair(false)
	case 's':
		return s.substitution()
	default:
		return false
	}
	return true
}

// pair skips the /from/to/ of s or y.
func (s *sedScript) pair(regex bool) bool {
	delimiter := s.next()
	return s.delimited(delimiter, regex) && s.delimited(delimiter, false)
}

func (s *sedScript) substitution() bool {
	if !s.pair(true) {
		return false
	}
	// The flags e and w read as the commands of those names do.
	s.skip(blanks + digits + "gpiImM")
	return s.rest == "" || strings.Contains("ew;\n}#", s.rest[:1])
}

func (s *sedScript) write() {
	s.skip(blanks)
	if file := s.skipTo("\n"); file != "/dev/stdout" && file != "/dev/stderr" {
		s.use.raise(Writes, "its script writes a file")
	}
}

// text skips the text of a, i or c, which ends at a newline that is not escaped.
func (s *sedScript) text() {
	s.skip(blanks)
	if strings.HasPrefix(s.rest, `\`) {
		s.next() // this backslash only opens the text
		s.next()
	}
	for s.skipTo("\\\n"); s.next() == '\\'; s.skipTo("\\\n") {
		s.next()
	}
}

// delimited skips past the closing delimiter. In a regular expression, a bracket hides it.
func (s *sedScript) delimited(delimiter byte, regex bool) bool {
	if delimiter >= 0x80 || strings.IndexByte("\\\n[]", delimiter) >= 0 {
		return false
	}
	for s.rest != "" {
		switch c := s.next(); {
		case c == delimiter:
			return true
		case c == '\\':
			s.next()
		case c == '[' && regex:
			s.rest = afterBracket(s.rest)
		}
	}
	return false
}

// afterBracket returns what follows the bracket expression whose "[" came just before text.
func afterBracket(text string) string {
	text = strings.TrimPrefix(strings.TrimPrefix(text, "^"), "]")
	for text != "" && text[0] != ']' {
		if len(text) > 1 && text[0] == '[' && strings.Contains(":.=", text[1:2]) {
			_, text, _ = strings.Cut(text[2:], text[1:2]+"]")
		} else {
			text = text[1:]
		}
	}
	return strings.TrimPrefix(text, "]")
}

func (s *sedScript) next() (c byte) {
	if s.rest != "" {
		c, s.rest = s.rest[0], s.rest[1:]
	}
	return c
}

func (s *sedScript) skip(set string) { s.rest = strings.TrimLeft(s.rest, set) }

func (s *sedScript) skipTo(set string) (skipped string) {
	end := strings.IndexAny(s.rest, set)
	if end < 0 {
		end = len(s.rest)
	}
	skipped, s.rest = s.rest[:end], s.rest[end:]
	return skipped
}
