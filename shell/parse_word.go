package shell

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// place is where in a line a piece of a word stands.
type place int

const (
	inArgument   place = iota
	inAssignment       // a "~" may also follow a colon
	inQuotes
	inHeredoc
)

func (at place) quoted() bool { return at >= inQuotes }

// wordList plans the arguments of a command or the items of a loop.
func (p *parser) wordList(nodes []*syntax.Word) []Word {
	if !p.fits(len(nodes)) {
		return nil
	}
	words := make([]Word, 0, len(nodes))
	for _, node := range nodes {
		if !hasBrace(node) {
			words = p.appendWord(words, node, p.argument(node.Parts))
			continue
		}
		for _, parts := range p.braces(node) {
			if len(parts) > 0 {
				words = p.appendWord(words, node, p.word(parts, inArgument))
			} else {
				p.countWord(0) // {,} gives no argument, but still counts against the limit
			}
		}
	}
	return words
}

func (p *parser) appendWord(words []Word, node *syntax.Word, word Word) []Word {
	if word.parentAfterGlob() {
		p.refuse(node, parentAfterGlob)
	}
	p.countWord(word.size())
	return append(words, word)
}

// fits reports whether parsing goes on, with so many more words to come.
func (p *parser) fits(words int) bool {
	if p.words+words > MaxWords {
		p.fail(tooManyWords())
	}
	return p.err == nil
}

func (p *parser) countWord(size int) {
	p.words++
	if p.words > MaxWords {
		p.fail(tooManyWords())
	}
	p.bytes += size
	if p.bytes > MaxExpandedBytes {
		p.fail(tooMuchText())
	}
}

// argument plans a word. As in bash, one that looks like NAME=~/dir has its "~" expanded.
func (p *parser) argument(parts []syntax.WordPart) Word {
	if lit, ok := parts[0].(*syntax.Lit); ok && strings.Contains(lit.Value, "~") {
		if name, value, ok := strings.Cut(lit.Value, "="); ok && syntax.ValidName(name) {
			rest := slices.Concat([]syntax.WordPart{&syntax.Lit{ValuePos: lit.ValuePos, Value: value}}, parts[1:])
			return append(Word{textPart(name+"=", false)}, p.word(rest, inAssignment)...).merged()
		}
	}
	return p.word(parts, inArgument)
}

func (p *parser) word(parts []syntax.WordPart, at place) Word {
	word := p.grow(nil, parts)
	for i, part := range parts {
		if p.err != nil {
			return nil
		}
		if lit, ok := part.(*syntax.Lit); ok && !at.quoted() {
			word = p.appendUnquoted(word, lit, at, i == 0, i == len(parts)-1)
		} else {
			word = p.appendPart(word, part, at)
		}
	}
	return word.merged()
}

// grow makes room in word for parts, unless they alone take the line past its limit.
func (p *parser) grow(word Word, parts []syntax.WordPart) Word {
	if p.bytes+partBytes*(len(word)+len(parts)) > MaxExpandedBytes {
		p.fail(tooMuchText())
		return word
	}
	return slices.Grow(word, len(parts))
}

// appendUnquoted resolves the backslashes and tildes of plain text, which may be first and last in its word.
func (p *parser) appendUnquoted(word Word, lit *syntax.Lit, at place, first, last bool) Word {
	text := lit.Value
	if p.returnAs != "" && strings.Contains(text, p.returnAs) {
		p.refuse(lit, carriageReturn)
	}
	start, tildeAt := 0, -1
	if first {
		tildeAt = 0
	}
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			word = word.withUnlessEmpty(text[start:i])
			i++
			if text[i] != '\n' {
				_, size := utf8.DecodeRuneInString(text[i:])
				word = word.With(text[i:i+size], true)
				i += size - 1
			}
			start = i + 1
		case c == ':' && at == inAssignment:
			tildeAt = i + 1
		case c == '~' && i == tildeAt && p.isHome(lit, text[i+1:], last):
			word = append(word.withUnlessEmpty(text[start:i]), paramPart(&Param{Name: "HOME"}, true))
			start = i + 1
		}
	}
	return word.withUnlessEmpty(text[start:])
}

// isHome reports whether a "~" followed by rest stands for HOME. It refuses another user's home.
func (p *parser) isHome(lit *syntax.Lit, rest string, last bool) bool {
	end := strings.IndexAny(rest, "/:")
	if end < 0 {
		if !last {
			return false
		}
		end = len(rest)
	}
	user := rest[:end]
	if user == "+" || user == "-" || user == "0" || syntax.ValidName(strings.ReplaceAll(user, "-", "_")) {
		p.refuse(lit, otherHome)
	}
	return user == ""
}

func (p *parser) appendPart(word Word, part syntax.WordPart, at place) Word {
	if p.err != nil {
		return word
	}
	switch node := part.(type) {
	case *syntax.Lit:
		return word.With(unescapeOnly(p.restore(node.Value), "$`\\\""), true)
	case *syntax.SglQuoted:
		return word.With(p.singleQuoted(node), true)
	case *syntax.DblQuoted:
		if len(node.Parts) == 0 {
			return word.With("", true)
		}
		word = p.grow(word, node.Parts)
		for _, inner := range node.Parts {
			word = p.appendPart(word, inner, inQuotes)
		}
		return word
	case *syntax.ParamExp:
		return append(word, paramPart(p.param(node, at), at.quoted()))
	case *syntax.CmdSubst:
		if text, ok := p.constant(node); ok && at == inQuotes {
			return word.With(text, true)
		}
	}
	p.refuse(part, refusalOf(part))
	return word
}

func (p *parser) singleQuoted(node *syntax.SglQuoted) string {
	text := p.restore(node.Value)
	if !node.Dollar {
		return text
	}
	if hasOddEscape(text) {
		p.refuse(node, oddEscape)
	}
	// Without arguments Format only reads escapes, and cannot fail.
	text, _, _ = expand.Format(&expand.Config{}, text, nil)
	text, _, _ = strings.Cut(text, "\x00")
	return text
}

// hasOddEscape finds the escapes of $'...' that the expand package reads otherwise than bash:
// \cX, and an octal number that is too large or runs into an 8 or a 9.
func hasOddEscape(text string) bool {
	for {
		_, after, found := strings.Cut(text, `\`)
		if !found || after == "" {
			return false
		}
		head := after[:min(3, len(after))]
		digits := head[:len(head)-len(strings.TrimLeft(head, "0123456789"))]
		octal := digits != "" && digits[0] < '8'
		if after[0] == 'c' || octal && (strings.ContainsAny(digits, "89") || len(digits) == 3 && digits[0] > '3') {
			return true
		}
		text = after[1:]
	}
}

func (p *parser) param(node *syntax.ParamExp, at place) *Param {
	if r, refused := refusalOfParam(node); refused {
		p.refuse(node, r)
		return &Param{}
	}
	param := &Param{Name: node.Param.Value}
	switch {
	case node.Length:
		param.Op = OpLength
	case node.Slice != nil:
		param.Op, param.Arg = OpSlice, Word{p.count(node, node.Slice.Offset)}
		if node.Slice.Length != nil {
			param.Arg = append(param.Arg, p.count(node, node.Slice.Length))
		}
	}
	if node.Exp == nil {
		return param
	}
	param.Op = node.Exp.Op.String()
	defer p.leave()
	if !p.enter() || node.Exp.Word == nil {
		return param
	}
	parts := node.Exp.Word.Parts
	if param.trims() || !at.quoted() {
		param.Arg = p.word(parts, inArgument)
		return param
	}
	if slices.ContainsFunc(parts, quotesAgain) {
		p.refuse(node, quotedDefault)
	}
	param.Arg = p.word(parts, at)
	return param
}

// count returns a bound of a slice. Anything but a plain number would be arithmetic.
func (p *parser) count(node *syntax.ParamExp, bound syntax.ArithmExpr) Part {
	var text string
	if word, ok := bound.(*syntax.Word); ok {
		text = word.Lit()
	}
	if n, err := strconv.Atoi(text); err != nil || strconv.Itoa(n) != text {
		p.refuse(node, arithmetic)
	}
	return textPart(text, false)
}

// quotesAgain finds the quoting whose meaning changes inside "${X:-...}".
func quotesAgain(part syntax.WordPart) bool {
	if lit, ok := part.(*syntax.Lit); ok {
		return strings.ContainsAny(lit.Value, `\'`)
	}
	_, single := part.(*syntax.SglQuoted)
	return single
}

// unescapeOnly drops the backslash before each of special, and a backslash with the newline after it.
func unescapeOnly(text, special string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	out := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] != '\\' || i+1 == len(text):
		case text[i+1] == '\n':
			i++
			continue
		case strings.IndexByte(special, text[i+1]) >= 0:
			i++
		}
		out = append(out, text[i])
	}
	return string(out)
}
