// Package arith evaluates bash's integer arithmetic. [Evaluator.Eval] is its entry point.
//
// It reads text whose variables and substitutions have already been expanded, and starts nothing: what a subscript
// means is up to the [Variables] that it is given.
package arith

import (
	"fmt"
	"strconv"
	"strings"

	"wardgate/shell"
)

// Limits on one expression. A variable's value is an expression too, and counts with it.
const (
	MaxDepth    = 1024
	MaxOperands = 1_000_000
)

// Variables are what an expression reads and assigns.
type Variables interface {
	// Locate evaluates the subscript of name[subscript], which is text that no expansion has seen yet.
	Locate(name, subscript string) (key string, err error)
	Get(place Place) (string, error)
	Set(place Place, value int64) error
}

// Place is a variable, or an element of one.
type Place struct {
	Name    string
	Key     string
	Element bool
}

// Error is an expression that is malformed or has no value.
type Error struct{ Expression, Problem, Token string }

func (e *Error) Error() string {
	return fmt.Sprintf("%.200s: %s (error token is \"%.200s\")", e.Expression, e.Problem, e.Token)
}

// Evaluator evaluates expressions. Its Variables may call it again, for a subscript.
type Evaluator struct {
	Variables Variables

	depth, operands int
}

// Eval returns the value of an expression. An empty one is 0.
func (e *Evaluator) Eval(text string) (int64, error) {
	if n, ok := plainNumber(text); ok {
		return n, nil
	}
	if e.depth == 0 {
		e.operands = 0
	}
	p := parser{Evaluator: e, text: text}
	p.skipBlanks()
	if p.at == len(text) {
		return 0, nil
	}
	value := p.comma()
	if p.at < len(text) {
		if c := text[p.at]; isNameByte(c) || strings.IndexByte("():!~", c) >= 0 {
			p.fail("syntax error in expression")
		}
		p.fail("syntax error: invalid arithmetic operator")
	}
	return value, p.err
}

// plainNumber reads a short decimal number, which is what most variables hold.
func plainNumber(text string) (n int64, ok bool) {
	const safeDigits = 18
	if len(text) > safeDigits || len(text) > 1 && text[0] == '0' {
		return 0, false
	}
	for i := range len(text) {
		if !isDigit(text[i]) {
			return 0, false
		}
		n = n*10 + int64(text[i]-'0')
	}
	return n, true
}

// parser evaluates as it reads. It keeps the first error, and reads nothing after it.
type parser struct {
	*Evaluator
	text     string
	at, last int  // the offsets of the next token, and of the one before it
	skipping bool // in the operand that &&, || or ?: leaves out
	err      error
}

func (p *parser) fail(problem string) {
	token := p.text[p.at:]
	if token == "" {
		token = p.text[p.last:]
	}
	p.stop(&Error{strings.TrimLeft(p.text, blanks), problem, token})
}

func (p *parser) stop(err error) {
	if p.err == nil && err != nil {
		p.err = err
		p.at = len(p.text)
	}
}

const blanks = " \t\n\r"

func (p *parser) skipBlanks() {
	for p.at < len(p.text) && p.text[p.at] <= ' ' && strings.IndexByte(blanks, p.text[p.at]) >= 0 {
		p.at++
	}
}

func (p *parser) advance(bytes int) {
	p.last = p.at
	p.at += bytes
	p.skipBlanks()
}

func (p *parser) take(token string) bool {
	if !strings.HasPrefix(p.text[p.at:], token) {
		return false
	}
	p.advance(len(token))
	return true
}

// enter goes one level deeper, and reports whether reading goes on. The caller calls leave.
func (p *parser) enter() bool {
	p.depth++
	p.operands++
	if p.depth > MaxDepth {
		p.fail("expression recursion level exceeded")
	} else if p.operands > MaxOperands {
		p.stop(&shell.LimitError{What: "operands in an arithmetic expression", Max: MaxOperands})
	}
	return p.err == nil
}

func (p *parser) leave() { p.depth-- }

func (p *parser) comma() int64 {
	value := p.assignment()
	for p.take(",") {
		value = p.assignment()
	}
	return value
}

func (p *parser) assignment() int64 {
	defer p.leave()
	if !p.enter() {
		return 0
	}
	start := p.at
	if ref, ok := p.reference(); ok {
		if op, assigns := assignmentOperator(p.text[p.at:]); assigns {
			p.advance(len(op) + 1)
			return p.assign(p.locate(ref), op)
		}
		p.at = start
	}
	value := p.conditional()
	if _, assigns := assignmentOperator(p.text[p.at:]); assigns {
		p.fail("attempted assignment to non-variable")
	}
	return value
}

func (p *parser) assign(place Place, op string) int64 {
	if op == "" {
		return p.store(place, p.assignment())
	}
	old := p.load(place)
	return p.store(place, p.apply(op, old, p.assignment()))
}

// unless reads an operand, without its effects if skip is set.
func (p *parser) unless(skip bool, operand func() int64) int64 {
	outer := p.skipping
	p.skipping = outer || skip
	value := operand()
	p.skipping = outer
	return value
}

func (p *parser) conditional() int64 {
	condition := p.binary(1)
	if !p.take("?") {
		return condition
	}
	defer p.leave()
	if !p.enter() {
		return 0
	}
	yes := p.unless(condition == 0, p.comma)
	if !p.take(":") {
		p.fail("`:' expected for conditional expression")
	}
	no := p.unless(condition != 0, p.conditional)
	if condition != 0 {
		return yes
	}
	return no
}

// binary reads operators of at least the given precedence.
func (p *parser) binary(least int) int64 {
	defer p.leave()
	if !p.enter() {
		return 0
	}
	left := p.unary()
	for {
		op, precedence := binaryOperator(p.text[p.at:])
		if precedence < least {
			return left
		}
		p.advance(len(op))
		if op != "**" { // which groups to the right
			precedence++
		}
		skip := op == "&&" && left == 0 || op == "||" && left != 0
		left = p.apply(op, left, p.unless(skip, func() int64 { return p.binary(precedence) }))
	}
}

func (p *parser) unary() int64 {
	rest := p.text[p.at:]
	if rest == "" || strings.IndexByte("+-!~", rest[0]) < 0 {
		return p.operand()
	}
	defer p.leave()
	if !p.enter() {
		return 0
	}
	if step := increment(rest); step != 0 && startsName(strings.TrimLeft(rest[2:], blanks)) {
		p.advance(2)
		ref, _ := p.reference()
		place := p.locate(ref)
		return p.store(place, p.load(place)+step)
	}
	p.advance(1)
	value := p.unary()
	switch rest[0] {
	case '-':
		return -value
	case '!':
		return truth(value == 0)
	case '~':
		return ^value
	}
	return value
}

func (p *parser) operand() int64 {
	if p.take("(") {
		value := p.comma()
		if !p.take(")") {
			p.fail("missing `)'")
		}
		return value
	}
	if ref, ok := p.reference(); ok {
		place := p.locate(ref)
		value := p.load(place)
		if step := increment(p.text[p.at:]); step != 0 {
			p.advance(2)
			p.store(place, value+step)
		}
		return value
	}
	end := p.at
	for end < len(p.text) && (isNameByte(p.text[end]) || p.text[end] == '#' || p.text[end] == '@') {
		end++
	}
	if end == p.at || !isDigit(p.text[p.at]) {
		p.fail("syntax error: operand expected")
		return 0
	}
	value, problem := number(p.text[p.at:end])
	if problem != "" {
		p.stop(&Error{strings.TrimLeft(p.text[:end], blanks), problem, p.text[p.at:end]})
		return 0
	}
	p.advance(end - p.at)
	return value
}

// reference reads name or name[subscript]. The Key that it returns is the subscript as written.
func (p *parser) reference() (ref Place, ok bool) {
	rest := p.text[p.at:]
	if !startsName(rest) {
		return Place{}, false
	}
	end := 1
	for end < len(rest) && isNameByte(rest[end]) {
		end++
	}
	ref.Name = rest[:end]
	if strings.HasPrefix(rest[end:], "[") {
		length := shell.SubscriptLength(rest[end:])
		if length <= len("[]") {
			p.fail("bad array subscript")
			return Place{}, false
		}
		ref.Key, ref.Element = rest[end+1:end+length-1], true
		end += length
	}
	p.advance(end)
	return ref, true
}

func (p *parser) locate(ref Place) Place {
	if ref.Element && !p.skipping && p.err == nil {
		var err error
		ref.Key, err = p.Variables.Locate(ref.Name, ref.Key)
		p.stop(err)
	}
	return ref
}

func (p *parser) load(place Place) (value int64) {
	if p.skipping || p.err != nil {
		return 0
	}
	text, err := p.Variables.Get(place)
	if err == nil {
		value, err = p.Eval(text)
	}
	p.stop(err)
	return value
}

func (p *parser) store(place Place, value int64) int64 {
	if !p.skipping && p.err == nil {
		p.stop(p.Variables.Set(place, value))
	}
	return value
}

// number reads a constant: decimal, 0octal, 0xhex or base#digits. It wraps around, as in bash.
func number(text string) (value int64, problem string) {
	const digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ@_"
	base := 10
	switch prefix, rest, based := strings.Cut(text, "#"); {
	case based && text[0] == '0', strings.Contains(rest, "#"):
		return 0, "invalid number"
	case based:
		base, _ = strconv.Atoi(prefix) // 0 is out of range
		if base < 2 || base > len(digits) {
			return 0, "invalid arithmetic base"
		} else if rest == "" {
			return 0, "invalid integer constant"
		}
		text = rest
	case strings.HasPrefix(text, "0x"), strings.HasPrefix(text, "0X"):
		base, text = 16, text[2:]
	case text[0] == '0':
		base = 8
	}
	if base <= strings.IndexByte(digits, 'A') {
		text = strings.ToLower(text)
	}
	for i := range len(text) {
		digit := strings.IndexByte(digits[:base], text[i])
		if digit < 0 {
			return 0, "value too great for base"
		}
		value = value*int64(base) + int64(digit)
	}
	return value, ""
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isNameByte(c byte) bool { return isDigit(c) || c == '_' || 'a' <= c|0x20 && c|0x20 <= 'z' }

func startsName(text string) bool { return text != "" && isNameByte(text[0]) && !isDigit(text[0]) }
