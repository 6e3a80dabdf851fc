package arith

import "strings"

// binaryOperator returns the operator that text starts with, or a precedence of 0.
func binaryOperator(text string) (op string, precedence int) {
	if _, assigns := assignmentOperator(text); assigns {
		return "", 0
	}
	for length := min(2, len(text)); length > 0; length-- {
		if precedence := precedenceOf(text[:length]); precedence > 0 {
			return text[:length], precedence
		}
	}
	return "", 0
}

func precedenceOf(op string) int {
	switch op {
	case "||":
		return 1
	case "&&":
		return 2
	case "|":
		return 3
	case "^":
		return 4
	case "&":
		return 5
	case "==", "!=":
		return 6
	case "<", ">", "<=", ">=":
		return 7
	case "<<", ">>":
		return 8
	case "+", "-":
		return 9
	case "*", "/", "%":
		return 10
	case "**":
		return 11
	}
	return 0
}

// assignmentOperator reports whether text starts with "=" or one like "+=", and returns what precedes the "=".
func assignmentOperator(text string) (op string, assigns bool) {
	switch {
	case strings.HasPrefix(text, "="):
		return "", !strings.HasPrefix(text, "==")
	case len(text) > 1 && text[1] == '=':
		return text[:1], strings.IndexByte("+-*/%&^|", text[0]) >= 0
	case strings.HasPrefix(text, "<<="), strings.HasPrefix(text, ">>="):
		return text[:2], true
	}
	return "", false
}

// increment returns 1 if text starts with "++", -1 for "--", and else 0.
func increment(text string) int64 {
	return truth(strings.HasPrefix(text, "++")) - truth(strings.HasPrefix(text, "--"))
}

func truth(holds bool) int64 {
	if holds {
		return 1
	}
	return 0
}

func (p *parser) apply(op string, x, y int64) int64 {
	const shiftMask = 63
	switch op {
	case "||":
		return truth(x != 0 || y != 0)
	case "&&":
		return truth(x != 0 && y != 0)
	case "|":
		return x | y
	case "^":
		return x ^ y
	case "&":
		return x & y
	case "==":
		return truth(x == y)
	case "!=":
		return truth(x != y)
	case "<":
		return truth(x < y)
	case ">":
		return truth(x > y)
	case "<=":
		return truth(x <= y)
	case ">=":
		return truth(x >= y)
	case "<<":
		return x << (y & shiftMask)
	case ">>":
		return x >> (y & shiftMask)
	case "+":
		return x + y
	case "-":
		return x - y
	case "*":
		return x * y
	case "**":
		return p.power(x, y)
	}
	switch {
	case y == 0 && !p.skipping:
		p.fail("division by 0")
	case y == 0:
	case op == "/":
		return x / y
	default:
		return x % y
	}
	return 0
}

func (p *parser) power(base, exponent int64) int64 {
	if exponent < 0 {
		p.fail("exponent less than 0")
	}
	result := int64(1)
	for ; exponent > 0; exponent >>= 1 {
		if exponent&1 == 1 {
			result *= base
		}
		base *= base
	}
	return result
}
