package expand

import (
	"errors"
	"strconv"
	"strings"

	"wardgate/shell"
	"wardgate/shell/format"
)

// Assignment is a [shell.Assign] with its words expanded.
type Assignment struct {
	Ref
	Append   bool
	Value    string
	Array    bool
	Elements []Element
}

// Element is a value in the parentheses of an [Assignment].
type Element struct {
	Subscript string
	Keyed     bool
	Value     string
}

// String is the assignment as an argument.
func (a *Assignment) String() string { return a.Quoted(func(value string) string { return value }) }

// Quoted writes the assignment, with quote applied to a scalar.
func (a *Assignment) Quoted(quote func(string) string) string {
	text := a.Ref.String() + "="
	if a.Append {
		text = a.Ref.String() + "+="
	}
	if !a.Array {
		return text + quote(a.Value)
	}
	items := make([]string, len(a.Elements))
	for i, element := range a.Elements {
		items[i] = format.IfNeeded(element.Value, format.Single)
		if element.Keyed {
			items[i] = "[" + element.Subscript + "]=" + items[i]
		}
	}
	return text + "(" + strings.Join(items, " ") + ")"
}

// Expand expands the words of an assignment.
func (e *Expander) Expand(planned *shell.Assign) (a Assignment, err error) {
	a = Assignment{Ref: Ref{Name: planned.Name, Element: planned.Index != nil}, Append: planned.Append}
	a.Array = planned.Array
	if a.Value, err = e.Text(planned.Value); err == nil && a.Element {
		a.Subscript, err = e.Text(planned.Index)
	}
	for i := 0; i < len(planned.Elements) && err == nil; i++ {
		a.Elements, err = e.appendElements(a.Elements, &planned.Elements[i])
	}
	return a, err
}

func (e *Expander) appendElements(elements []Element, planned *shell.Element) ([]Element, error) {
	if planned.Index == nil {
		values, err := e.AppendFields(nil, planned.Value)
		for _, value := range values {
			elements = append(elements, Element{Value: value})
		}
		return elements, err
	}
	subscript, err := e.Text(planned.Index)
	if err != nil {
		return nil, err
	}
	value, err := e.Text(planned.Value)
	return append(elements, Element{subscript, true, value}), err
}

// ParseAssignment reads an argument of declare that was quoted or came from a value. ok is false for a bare name.
func (e *Expander) ParseAssignment(text string) (a Assignment, ok bool, err error) {
	ref, rest, valid := SplitRef(text)
	rest, a.Append = strings.CutPrefix(rest, "+")
	a.Value, ok = strings.CutPrefix(rest, "=")
	if !valid || !ok && (rest != "" || a.Append) {
		return a, false, errorf("`%s': not a valid identifier", text)
	}
	a.Ref = ref
	a.Subscript, err = e.expandSubscript(ref.Subscript)
	return a, ok, err
}

// ReadElements turns a value of the form "(a b)" into elements, as declare does for an array.
func (e *Expander) ReadElements(a *Assignment) error {
	if a.Array || a.Element || !strings.HasPrefix(a.Value, "(") || !strings.HasSuffix(a.Value, ")") {
		return nil
	}
	planned, err := shell.ParseData("_=" + a.Value)
	if _, malformed := errors.AsType[*shell.SyntaxError](err); malformed {
		return errorf("%s: %v", a.Name, err)
	} else if err != nil {
		return err
	}
	parsed, err := e.Expand(planned)
	a.Array, a.Elements = true, parsed.Elements
	return err
}

// Set assigns a value to a name.
func (e *Expander) Set(name, value string) error {
	return e.Assign(&Assignment{Ref: Ref{Name: name}, Value: value})
}

// Assign carries out an assignment, through any nameref.
func (e *Expander) Assign(a *Assignment) error {
	if e.Raw(a.Name).Is(NameRef) {
		ref, err := e.Resolve(a.Ref)
		if err != nil {
			return err
		}
		a = new(*a)
		a.Ref = ref
	}
	return e.AssignAt(a, Visible)
}

// ReadOnlyError is the failure to change a variable.
func ReadOnlyError(name string) error { return errorf("%s: readonly variable", name) }

// AssignAt carries out an assignment to the variable at a level. To a nameref it gives a new target.
func (e *Expander) AssignAt(a *Assignment, level Level) error {
	v := e.At(a.Name, level)
	switch {
	case v.Is(ReadOnly):
		return ReadOnlyError(a.Name)
	case a.Array && a.Element:
		return errorf("%s: cannot assign list to array member", a.Ref)
	case a.Array:
		return e.assignElements(a, level)
	case v.Is(NameRef):
		if _, rest, ok := SplitRef(a.Value); !ok || rest != "" {
			return errorf("`%s': not a valid identifier", a.Value)
		}
	}
	k, ok, err := e.keyIn(v, a.Ref)
	if err != nil {
		return err
	} else if !ok {
		return errorf("%s: bad array subscript", a.Ref)
	}
	value, err := e.converted(v, k, a.Value, a.Append)
	if err != nil {
		return err
	}
	if v.Is(Dynamic) {
		e.Host.Assigned(a.Name, value)
	}
	return e.change(a.Name, level, func(v *Variable) {
		if a.Element {
			v.becomeArray(Indexed)
		} else if e.Options.Has(AllExport) {
			v.Attrs |= Exported
		}
		v.put(k, value)
	})
}

// converted returns what an element of v comes to hold, by its attributes. It shares no memory with a longer text.
func (e *Expander) converted(v *Variable, k key, value string, appends bool) (string, error) {
	old := ""
	if appends {
		old, _ = v.get(k)
	}
	switch {
	case v.Is(Integer):
		x, err := e.Evaluate(old)
		if err != nil {
			return "", err
		}
		y, err := e.Evaluate(value)
		return strconv.FormatInt(x+y, 10), err
	case len(old)+len(value) > shell.MaxExpandedBytes:
		return "", shell.TooMuchText()
	case v.Is(Lower):
		value = strings.ToLower(value)
	case v.Is(Upper):
		value = strings.ToUpper(value)
	}
	if old == "" {
		return strings.Clone(value), nil
	}
	return old + value, nil
}

func (e *Expander) assignElements(a *Assignment, level Level) error {
	err := e.change(a.Name, level, func(v *Variable) {
		v.becomeArray(Indexed)
		v.IsSet = true
		if !a.Append {
			v.clear()
		}
	})
	elements, next := a.Elements, e.At(a.Name, level).end()
	for ; len(elements) > 0 && err == nil; elements = elements[1:] {
		v, element := e.At(a.Name, level), elements[0]
		if v.Is(Associative) && !a.Elements[0].Keyed { // keys and values in turn
			element = Element{Subscript: element.Value, Keyed: true}
			if len(elements) > 1 {
				elements = elements[1:]
				element.Value = elements[0].Value
			}
		}
		k, ok := key{index: next}, !v.Is(Associative) && next >= 0
		if element.Keyed {
			k, ok, err = e.keyIn(v, Ref{a.Name, element.Subscript, true})
		}
		if err == nil && !ok {
			e.Host.Warn(a.Name + ": bad array subscript")
			continue
		} else if err == nil {
			element.Value, err = e.converted(v, k, element.Value, false)
		}
		if err == nil {
			err = e.change(a.Name, level, func(v *Variable) { v.put(k, element.Value) })
		}
		next = k.index + 1
	}
	return err
}

// Remove is unset, for a variable or an element, through any nameref.
func (e *Expander) Remove(ref Ref) error {
	ref, err := e.Resolve(ref)
	v := e.Raw(ref.Name)
	switch {
	case err != nil || v == nil:
		return err
	case v.Is(ReadOnly):
		return errorf("%s: cannot unset: readonly variable", ref.Name)
	case ref.all() && v.Is(Indexed):
		return e.change(ref.Name, Visible, (*Variable).clear)
	}
	k, ok, err := e.keyIn(v, ref)
	switch {
	case err != nil:
		return err
	case !ok:
		return errorf("[%s]: bad array subscript", ref.Subscript)
	case ref.Element && v.Is(Array):
		return e.change(ref.Name, Visible, func(v *Variable) { v.remove(k) })
	case k.index != 0:
		return errorf("%s: not an array variable", ref.Name)
	}
	e.Unset(ref.Name)
	return nil
}
