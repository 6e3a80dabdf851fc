package pattern

import (
	"strings"
	"unicode"

	"wardgate/shell"
)

func (p *Pattern) parse(text string, depth int) (nodes []node) {
	if depth > shell.MaxNesting {
		p.err = &shell.LimitError{What: "levels of nesting", Max: shell.MaxNesting}
	}
	var literal []byte
	flush := func() {
		if len(literal) > 0 {
			nodes = append(nodes, node{text: string(literal)})
			literal = literal[:0]
		}
	}
	for text != "" && p.err == nil {
		if n, length := p.wildcard(text, depth); length > 0 {
			flush()
			nodes = append(nodes, n)
			text = text[length:]
			continue
		}
		if text[0] == '\\' && len(text) > 1 {
			text = text[1:]
		}
		literal = append(literal, text[0])
		text = text[1:]
	}
	flush()
	return nodes
}

// wildcard reads the wildcard that text starts with, or returns a length of 0.
func (p *Pattern) wildcard(text string, depth int) (n node, length int) {
	if p.mode&Extended != 0 && len(text) > 1 && text[1] == '(' && strings.IndexByte("?*+@!", text[0]) >= 0 {
		if n, length = p.extended(text, depth); length > 0 {
			return n, length
		}
	}
	switch text[0] {
	case '*', '?':
		return node{op: text[0]}, 1
	case '[':
		return p.bracket(text)
	}
	return node{}, 0
}

func (p *Pattern) extended(text string, depth int) (n node, length int) {
	var choices []string
	open, start := 0, 2
	for i := start; i < len(text) && p.spend(1); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '[':
			_, length := p.bracket(text[i:])
			i += max(length-1, 0)
		case c == '(':
			open++
		case c == ')' && open > 0:
			open--
		case c == '|' && open == 0:
			choices = append(choices, text[start:i])
			start = i + 1
		case c == ')':
			n = node{op: '(', repeat: text[0]}
			for _, choice := range append(choices, text[start:i]) {
				n.choices = append(n.choices, p.parse(choice, depth+1))
			}
			return n, i + 1
		}
	}
	return node{}, 0
}

func (p *Pattern) bracket(text string) (n node, length int) {
	const stepsPerMember = 16
	n = node{op: '[', negated: strings.HasPrefix(text, "[!") || strings.HasPrefix(text, "[^")}
	rest := text[1:]
	if n.negated {
		rest = rest[1:]
	}
	for rest != "" && p.spend(stepsPerMember) {
		if rest[0] == ']' && len(n.members) > 0 {
			return n, len(text) - len(rest) + 1
		}
		if name, after, ok := enclosed(rest, ":"); ok {
			n.members = append(n.members, class(name))
			rest = after
			continue
		}
		var low, high rune
		low, rest = p.member(rest)
		high = low
		if len(rest) > 1 && rest[0] == '-' && rest[1] != ']' {
			high, rest = p.member(rest[1:])
		}
		n.members = append(n.members, func(r rune) bool { return low <= r && r <= high })
	}
	return node{}, 0
}

// enclosed cuts [:name:], or the same with another mark, from the start of text.
func enclosed(text, mark string) (name, rest string, ok bool) {
	const longest = 32
	if !strings.HasPrefix(text, "["+mark) {
		return "", "", false
	}
	name, _, ok = strings.Cut(text[2:min(len(text), longest)], mark+"]")
	return name, text[min(len(text), len(name)+4):], ok
}

func (p *Pattern) member(text string) (r rune, rest string) {
	for _, mark := range []string{".", "="} {
		if name, rest, ok := enclosed(text, mark); ok {
			r, _ = p.decode(name)
			return r, rest
		}
	}
	if text[0] == '\\' && len(text) > 1 {
		text = text[1:]
	}
	r, size := p.decode(text)
	return r, text[size:]
}

func class(name string) func(rune) bool {
	digit := func(r rune) bool { return '0' <= r && r <= '9' }
	alnum := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	switch name {
	case "alnum":
		return alnum
	case "alpha":
		return unicode.IsLetter
	case "ascii":
		return func(r rune) bool { return r <= unicode.MaxASCII }
	case "blank":
		return func(r rune) bool { return r == ' ' || r == '\t' }
	case "cntrl":
		return unicode.IsControl
	case "digit":
		return digit
	case "graph":
		return func(r rune) bool { return r != ' ' && unicode.IsPrint(r) }
	case "lower":
		return unicode.IsLower
	case "print":
		return unicode.IsPrint
	case "punct":
		return func(r rune) bool { return unicode.IsPunct(r) || unicode.IsSymbol(r) }
	case "space":
		return unicode.IsSpace
	case "upper":
		return unicode.IsUpper
	case "word":
		return func(r rune) bool { return r == '_' || alnum(r) }
	case "xdigit":
		return func(r rune) bool { return digit(r) || 'a' <= r|0x20 && r|0x20 <= 'f' }
	}
	return func(rune) bool { return false }
}
