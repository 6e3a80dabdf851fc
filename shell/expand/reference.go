package expand

import (
	"errors"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"wardgate/shell"
	"wardgate/shell/arith"
	"wardgate/shell/pattern"
)

// Ref names a variable, or an element of one.
type Ref struct {
	Name      string
	Subscript string // already expanded
	Element   bool
}

func (r Ref) String() string {
	if r.Element {
		return r.Name + "[" + r.Subscript + "]"
	}
	return r.Name
}

// all reports whether the subscript stands for every element.
func (r Ref) all() bool { return r.Element && (r.Subscript == "@" || r.Subscript == "*") }

// SplitRef cuts name or name[subscript] from the start of text, without expanding anything.
func SplitRef(text string) (ref Ref, rest string, ok bool) {
	end := strings.IndexAny(text, "[+=")
	if end < 0 {
		end = len(text)
	}
	ref.Name, rest = text[:end], text[end:]
	if strings.HasPrefix(rest, "[") {
		length := shell.SubscriptLength(rest)
		if length <= len("[]") {
			return Ref{}, "", false
		}
		ref.Subscript, ref.Element = rest[1:length-1], true
		rest = rest[length:]
	}
	return ref, rest, syntax.ValidName(ref.Name)
}

// ParseRef reads the name that a builtin is given, and expands its subscript.
func (e *Expander) ParseRef(text string) (Ref, error) {
	ref, rest, ok := SplitRef(text)
	if !ok || rest != "" {
		return Ref{}, errorf("`%s': not a valid identifier", text)
	}
	var err error
	ref.Subscript, err = e.expandSubscript(ref.Subscript)
	return ref, err
}

// expandSubscript expands the variables and removes the quotes in a subscript that came from a value.
func (e *Expander) expandSubscript(text string) (string, error) {
	if !strings.ContainsAny(text, "$`'\"\\") {
		return text, nil
	}
	a, err := shell.ParseData("_=${_-_" + text + "}")
	if _, malformed := errors.AsType[*shell.SyntaxError](err); malformed || err == nil && len(a.Value) != 1 {
		return "", errorf("%s: bad array subscript", text)
	} else if err != nil {
		return "", err
	}
	// A subscript may name the variable that holds it.
	e.subscripts++
	defer func() { e.subscripts-- }()
	if e.subscripts > shell.MaxNesting {
		return "", errorf("%s: expression recursion level exceeded", text)
	}
	expanded, err := e.Text(a.Value[0].Param.Args[0])
	return strings.TrimPrefix(expanded, "_"), err
}

// maxNameRefs is how long a chain of namerefs may be, as in bash.
const maxNameRefs = 8

var errCircular = &Error{Message: "circular name reference"}

// Resolve follows namerefs.
func (e *Expander) Resolve(ref Ref) (Ref, error) {
	for range maxNameRefs + 1 {
		v := e.Raw(ref.Name)
		if !v.Is(NameRef) || v.value == "" {
			return ref, nil
		}
		target, err := e.ParseRef(v.value)
		if err != nil {
			return Ref{}, err
		} else if ref.Element && target.Element {
			return Ref{}, errorf("`%s': not a valid identifier", v.value)
		}
		if ref.Element {
			ref.Name = target.Name
		} else {
			ref = target
		}
	}
	return Ref{}, errCircular
}

// Variable returns the variable of that name with its current value, or nil. It does not follow a nameref.
func (e *Expander) Variable(name string) *Variable {
	v := e.Raw(name)
	if v == nil {
		return e.Host.Undeclared(name)
	} else if v.Is(Dynamic) {
		if current := e.Host.Special(name); current != nil {
			return current
		}
	}
	return v
}

// Lookup returns the value of $name, for the shell's own use. It follows no nameref.
func (e *Expander) Lookup(name string) (value string, set bool) { return e.Variable(name).Value() }

// keyIn evaluates the subscript of ref for v. ok is false for an index that lies before the start.
func (e *Expander) keyIn(v *Variable, ref Ref) (k key, ok bool, err error) {
	switch {
	case !ref.Element:
		return firstKey, true, nil
	case v.Is(Associative):
		return key{text: ref.Subscript}, ref.Subscript != "", nil
	}
	k.index, err = e.Evaluate(ref.Subscript)
	if k.index < 0 && v.Is(Indexed) {
		k.index += v.end()
	}
	return k, k.index >= 0, err
}

// get returns the value that a resolved ref names.
func (e *Expander) get(ref Ref) (value string, set bool, err error) {
	k, ok, err := e.keyIn(e.Variable(ref.Name), ref)
	if err != nil {
		return "", false, err
	} else if !ok {
		e.Host.Warn(ref.Name + ": bad array subscript")
		return "", false, nil
	}
	value, set = e.Variable(ref.Name).get(k) // the subscript may have assigned to it
	return value, set, nil
}

// IsSet is test -v.
func (e *Expander) IsSet(text string) (bool, error) {
	if n, err := strconv.ParseUint(text, 10, 31); err == nil {
		return int(n) <= len(e.Args), nil
	}
	if _, rest, ok := SplitRef(text); !ok || rest != "" {
		return false, nil
	}
	ref, err := e.ParseRef(text)
	if err != nil {
		return false, err
	}
	v, err := e.valueOf(ref)
	if e.Raw(v.ref.Name).Is(Associative) && ref.all() {
		_, v.set = v.variable.get(key{text: ref.Subscript})
	}
	return v.set, err
}

// Arithmetic expands an expression and evaluates it.
func (e *Expander) Arithmetic(expr shell.Word) (int64, error) {
	text, err := e.Expression(expr)
	if err != nil {
		return 0, err
	}
	return e.Evaluate(text)
}

// Expression expands an expression. A value inside a subscript is quoted, so that it is not expanded twice.
func (e *Expander) Expression(expr shell.Word) (string, error) {
	if expr.IsText() {
		return expr.PlainText(), nil
	}
	depth := 0
	return e.joined(expr, func(_ []byte, p piece) string {
		if !p.expanded {
			depth += strings.Count(p.text, "[") - strings.Count(p.text, "]")
		} else if depth > 0 {
			return pattern.Escape(p.text, "\\$`'\"[]{}")
		}
		return p.text
	})
}

// Evaluate returns the value of an expression that has been expanded.
func (e *Expander) Evaluate(text string) (int64, error) {
	e.arithmetic.Variables = operands{e}
	n, err := e.arithmetic.Eval(text)
	if err == nil {
		return n, nil
	} else if malformed, ok := errors.AsType[*arith.Error](err); ok {
		return 0, &Error{Message: malformed.Error()}
	}
	return 0, err
}

// operands are the variables as arithmetic sees them.
type operands struct{ e *Expander }

func (o operands) Locate(name, subscript string) (string, error) {
	ref, err := o.e.Resolve(Ref{Name: name, Element: true})
	if err == nil {
		subscript, err = o.e.expandSubscript(subscript)
	}
	if err != nil || o.e.Raw(ref.Name).Is(Associative) {
		return subscript, err
	}
	index, err := o.e.Evaluate(subscript)
	return strconv.FormatInt(index, 10), err
}

func (o operands) Get(place arith.Place) (string, error) {
	v, err := o.e.valueOf(Ref{place.Name, place.Key, place.Element})
	if err == nil && !v.set && o.e.Options.Has(NoUnset) && (!place.Element || v.variable == nil) {
		err = unbound(place.Name)
	} else if err == nil && len(v.text) > shell.MaxLineBytes {
		err = shell.TooMuchText()
	}
	return v.text, err
}

func (o operands) Set(place arith.Place, value int64) error {
	return o.e.Assign(&Assignment{Ref: Ref{place.Name, place.Key, place.Element}, Value: strconv.FormatInt(value, 10)})
}
