package shell

import (
	"slices"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"wardgate/shell/format"
)

// place is where in a line a piece of a word stands.
type place int

const (
	inArgument   place = iota
	inAssignment       // a "~" may also follow a colon
	inQuotes
	inHeredoc
	inQuotedDefault // in "${X:-here}"
	inArithmetic
	inSubscript // which may be arithmetic or a key
)

func (at place) quoted() bool { return at >= inQuotes }

// escapes lists the characters that a backslash quotes at a quoted place.
func (at place) escapes() string {
	switch at {
	case inQuotedDefault:
		return "$`\\\"}"
	case inSubscript:
		return "$`\\\"'[] *"
	default:
		return "$`\\\""
	}
}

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
	if word.ParentAfterGlob() {
		p.refuse(node, parentAfterGlob)
	}
	p.countWord(word.size())
	return append(words, word)
}

// fits reports whether parsing goes on, with so many more words to come.
func (p *parser) fits(words int) bool {
	if p.words+words > MaxWords {
		p.fail(TooManyWords())
	}
	return p.err == nil
}

func (p *parser) countWord(size int) {
	p.words++
	if p.words > MaxWords {
		p.fail(TooManyWords())
	}
	p.bytes += size
	if p.bytes > MaxExpandedBytes {
		p.fail(TooMuchText())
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
		p.fail(TooMuchText())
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
		case c == '~' && i == tildeAt:
			if user, ok := tildePrefix(text[i+1:], last); ok {
				word = append(word.withUnlessEmpty(text[start:i]), Part{Kind: TildePart, Quoted: true, Text: Text(user)})
				i += len(user)
				start = i + 1
			}
		}
	}
	return word.withUnlessEmpty(text[start:])
}

// tildePrefix returns whose home a "~" followed by rest stands for, if anyone's.
func tildePrefix(rest string, last bool) (user string, ok bool) {
	end := strings.IndexAny(rest, "/:")
	if end < 0 && !last {
		return "", false
	} else if end >= 0 {
		rest = rest[:end]
	}
	return rest, !strings.ContainsAny(rest, `\*?[`)
}

func (p *parser) appendPart(word Word, part syntax.WordPart, at place) Word {
	if p.err != nil {
		return word
	}
	switch node := part.(type) {
	case *syntax.Lit:
		return word.With(unescapeOnly(p.restore(node.Value), at.escapes()), true)
	case *syntax.SglQuoted:
		return p.appendSingleQuoted(word, node, at)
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
		return p.appendParam(word, node, at)
	case *syntax.ArithmExp:
		return append(word, Part{Kind: ArithPart, Quoted: at.quoted(), Expr: new(p.expression(node.X, inArithmetic))})
	case *syntax.CmdSubst:
		if text, ok := p.constant(node); ok && at == inQuotes {
			return word.With(text, true)
		} else if !node.TempFile && !node.ReplyVar {
			return append(word, Part{Kind: CommandPart, Quoted: at.quoted(), Body: p.substitution(node.Stmts)})
		}
	case *syntax.ProcSubst:
		kind := ReadPart
		if node.Op == syntax.CmdOut {
			kind = WritePart
		}
		return append(word, Part{Kind: kind, Quoted: true, Body: p.substitution(node.Stmts)})
	case *syntax.ExtGlob:
		p.extGlob = true
		inside := p.reread(node, "${_#_", node.Pattern.Value, "}")
		return append(word.With(node.Op.String(), false), inside...).With(")", false)
	}
	p.refuse(part, otherCommand)
	return word
}

func (p *parser) substitution(stmts []*syntax.Stmt) *List {
	body := List{}
	defer p.leave()
	if p.enter() {
		p.substituted = true
		body = append(body, p.list(stmts)...)
	}
	return &body
}

func (p *parser) appendSingleQuoted(word Word, node *syntax.SglQuoted, at place) Word {
	text := p.restore(node.Value)
	switch {
	case node.Dollar:
		text, _ = format.Unescape(text, format.DollarQuote)
		text, _, _ = strings.Cut(text, "\x00")
	case at == inQuotedDefault, at == inArithmetic: // the quotes are text, and what is inside them is expanded
		return append(word.With("'", true), p.reread(node, `"${_-_`, node.Value, `}"`)...).With("'", true)
	}
	return word.With(text, true)
}

// reread plans text that mvdan/sh leaves unparsed, as the operand of the ${ } that before and after make up.
// before ends in a "_", which keeps the operand from being empty or part of the operator.
func (p *parser) reread(node syntax.Node, before, text, after string) Word {
	quoted := before[0] == '"'
	if !strings.ContainsAny(text, "$`'\"\\") {
		return Word{textPart(p.restore(text), quoted)}
	}
	outer := p.line
	source := before + text + after
	p.countWord(len(source))
	stmts, _ := parseStatements(source)
	var word Word
	if len(stmts) == 1 && p.err == nil {
		if call, ok := stmts[0].Cmd.(*syntax.CallExpr); ok && len(call.Args) == 1 {
			p.line = source
			word = p.word(call.Args[0].Parts, inArgument)
			p.line = outer
		}
	}
	if len(word) != 1 || word[0].Param == nil || int(stmts[0].Cmd.End().Offset()) != len(source) {
		p.refuse(node, oddQuoting)
		return nil
	}
	operand := word[0].Param.Args[0]
	operand[0].Text = operand[0].Text[len("_"):]
	return operand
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
