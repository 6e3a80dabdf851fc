package runner

import (
	"cmp"
	"slices"
	"strings"

	"wardgate/shell"
	"wardgate/shell/expand"
	"wardgate/shell/pattern"
)

func (s *interpreter) bracket(args []string) (int, error) {
	if len(args) == 0 || args[len(args)-1] != "]" {
		return 0, usageError("missing `]'")
	}
	return s.test(args[:len(args)-1])
}

func (s *interpreter) test(args []string) (int, error) {
	t := tester{shell: s, args: args}
	holds := t.byCount(len(args))
	if len(t.args) > 0 {
		t.stop(usageError("too many arguments"))
	}
	return truth(holds), t.err
}

// tester evaluates the arguments of test. It keeps the first error, and reads nothing after it.
type tester struct {
	shell *interpreter
	args  []string
	depth int
	err   error
}

func (t *tester) stop(err error) {
	if err != nil {
		t.err, t.args = cmp.Or(t.err, err), nil
	}
}

func (t *tester) take() string {
	if len(t.args) == 0 {
		t.stop(usageError("argument expected"))
		return ""
	}
	arg := t.args[0]
	t.args = t.args[1:]
	return arg
}

func (t *tester) accept(arg string) bool {
	found := len(t.args) > 0 && t.args[0] == arg
	if found {
		t.take()
	}
	return found
}

func isUnary(op string) bool {
	return len(op) == 2 && op[0] == '-' && strings.Contains("abcdefghknoprstuvwxzGLNORS", op[1:])
}

func isBinary(op string) bool {
	return slices.Contains([]string{"=", "==", "!=", "<", ">", "-nt", "-ot", "-ef"}, op) || isNumeric(op)
}

func isNumeric(op string) bool {
	return slices.Contains([]string{"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}, op)
}

// byCount applies POSIX's rules for up to four arguments.
func (t *tester) byCount(n int) bool {
	switch {
	case n == 0:
		return false
	case n == 1:
		return t.take() != ""
	case n == 3 && isBinary(t.args[1]):
		return t.binary()
	case n == 3 && (t.args[1] == "-a" || t.args[1] == "-o"):
		x, y := t.args[0] != "", t.args[2] != ""
		op := t.args[1]
		t.args = t.args[n:]
		return x && y || op == "-o" && (x || y)
	case n <= 4 && t.accept("!"):
		return !t.byCount(n - 1)
	case n == 2 && isUnary(t.args[0]):
		return t.unary()
	case n == 2:
		t.stop(usageError(t.args[0] + ": unary operator expected"))
	case n <= 4 && t.args[n-1] == ")" && t.accept("("):
		holds := t.byCount(n - 2)
		t.take()
		return holds
	case n == 3:
		t.stop(usageError(t.args[1] + ": binary operator expected"))
	default:
		return t.either()
	}
	return false
}

func (t *tester) either() bool {
	holds := t.both()
	for t.accept("-o") {
		holds = t.both() || holds
	}
	return holds
}

func (t *tester) both() bool {
	holds := t.term()
	for t.accept("-a") {
		holds = t.term() && holds
	}
	return holds
}

func (t *tester) term() bool {
	t.depth++
	defer func() { t.depth-- }()
	switch {
	case t.depth > MaxDepth:
		t.stop(&shell.LimitError{What: "levels of nesting in test", Max: MaxDepth})
		return false
	case t.accept("!"):
		return !t.term()
	case t.accept("("):
		holds := t.either()
		if !t.accept(")") {
			t.stop(usageError("`)' expected"))
		}
		return holds
	case len(t.args) >= 3 && isBinary(t.args[1]):
		return t.binary()
	case len(t.args) >= 2 && isUnary(t.args[0]):
		return t.unary()
	}
	return t.take() != ""
}

func (t *tester) unary() bool {
	op := t.take()
	holds, err := t.shell.unary(op, t.take())
	t.stop(err)
	return holds
}

func (t *tester) binary() bool {
	x := t.take()
	op := t.take()
	holds, err := t.shell.binary(x, op, t.take(), func(text string) (int64, error) {
		if n, ok := parseNumber(text); ok {
			return n, nil
		}
		return 0, usageError(text + ": integer expression expected")
	})
	t.stop(err)
	return holds
}

func (s *interpreter) unary(op, operand string) (bool, error) {
	switch op {
	case "-n":
		return operand != "", nil
	case "-z":
		return operand == "", nil
	case "-v":
		return s.IsSet(operand)
	case "-R":
		return s.Raw(operand).Is(expand.NameRef), nil
	case "-o":
		o, known := setOptions[operand]
		return known && s.isOn(operand, o), nil
	case "-t":
		fd, ok := shell.Descriptor(operand)
		return ok && s.files.get(fd).isTerminal(), nil
	}
	return s.testFile(op[1], operand)
}

// binary compares two operands. number reads one of -eq and its like.
func (s *interpreter) binary(x, op, y string, number func(string) (int64, error)) (bool, error) {
	order := strings.Compare(x, y)
	if isNumeric(op) {
		a, err := number(x)
		if err != nil {
			return false, err
		}
		b, err := number(y)
		if err != nil {
			return false, err
		}
		order = cmp.Compare(a, b)
	}
	switch op {
	case "=", "==", "-eq":
		return order == 0, nil
	case "!=", "-ne":
		return order != 0, nil
	case "<", "-lt":
		return order < 0, nil
	case ">", "-gt":
		return order > 0, nil
	case "-le":
		return order <= 0, nil
	case "-ge":
		return order >= 0, nil
	}
	return s.compareFiles(x, op, y)
}

// conditional evaluates [[ ]], and returns its exit code.
func (s *interpreter) conditional(t *shell.Test) (code int, err error) {
	switch t.Op {
	case "!":
		code, err = s.conditional(&t.Tests[0])
		return truth(code != 0), err
	case "&&", "||":
		for i := range t.Tests {
			if code, err = s.conditional(&t.Tests[i]); err != nil || (code == 0) == (t.Op == "||") {
				break
			}
		}
		return code, err
	}
	x, err := s.Text(t.Words[0])
	var holds bool
	switch {
	case err != nil:
	case len(t.Words) == 1:
		holds, err = s.unary(t.Op, x)
	case t.Op == "=~":
		return s.matchRegexp(x, t.Words[1])
	case t.Op == "=", t.Op == "==", t.Op == "!=":
		holds, err = s.Match(t.Words[1], x, true)
		holds = holds != (t.Op == "!=")
	default:
		var y string
		if y, err = s.Text(t.Words[1]); err == nil {
			holds, err = s.binary(x, t.Op, y, s.Evaluate)
			return s.recovered("[[: ", truth(holds), err)
		}
	}
	return truth(holds), err
}

func (s *interpreter) matchRegexp(text string, word shell.Word) (int, error) {
	source, err := s.Regexp(word)
	if err != nil {
		return 0, err
	}
	var mode pattern.Mode
	if s.Options.Has(expand.NoCaseMatch) {
		mode = pattern.IgnoreCase
	}
	re, err := pattern.Regexp(source, mode)
	if re == nil {
		return codeMisuse, err
	} else if len(source)*len(text) > pattern.MaxSteps*10 {
		return 0, &shell.LimitError{What: "steps to match a pattern", Max: pattern.MaxSteps}
	}
	groups := re.FindStringSubmatch(text)
	return truth(groups != nil), s.Put("BASH_REMATCH", expand.Global, expand.List(groups...))
}
