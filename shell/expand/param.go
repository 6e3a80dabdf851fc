package expand

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"wardgate/shell"
)

// value is what a parameter holds, before any operator.
type value struct {
	ref      Ref       // with namerefs followed
	variable *Variable // nil for a positional or special parameter
	set      bool
	text     string
	items    []string
	all      string // "@" or "*" if it is a list of items
}

func unbound(name string) error { return &Error{Message: name + ": unbound variable", Fatal: true} }

func isSpecial(name string) bool {
	return len(name) == 1 && strings.Contains("@*#?$!-", name) || name != "" && strings.Trim(name, "0123456789") == ""
}

func (e *Expander) special(name string) value {
	v := value{ref: Ref{Name: name}}
	switch n, err := strconv.Atoi(name); {
	case name == "@", name == "*":
		v.all, v.items = name, e.Args
		v.set = len(e.Args) > 0
	case name == "#":
		v.text, v.set = strconv.Itoa(len(e.Args)), true
	case err != nil, n == 0:
		v.text, v.set = e.Host.Special(name[:1]).Value()
	case n <= len(e.Args):
		v.text, v.set = e.Args[n-1], true
	}
	return v
}

func (e *Expander) valueOf(ref Ref) (v value, err error) {
	v, err = e.locate(ref)
	if err == nil && v.all != "" {
		v.items = v.variable.Values()
	}
	return v, err
}

// locate is valueOf without the items, which a count or a slice does not need.
func (e *Expander) locate(ref Ref) (v value, err error) {
	v.ref, err = e.Resolve(ref)
	if errors.Is(err, errCircular) {
		e.Host.Warn("warning: " + ref.Name + ": " + err.Error())
		return value{ref: ref}, nil
	} else if err != nil {
		return v, err
	}
	v.variable = e.Variable(v.ref.Name)
	switch {
	case v.ref.all():
		v.all, v.set = v.ref.Subscript, v.variable.length() > 0
	case v.ref.Element:
		v.text, v.set, err = e.get(v.ref)
	default:
		v.text, v.set = v.variable.Value()
	}
	return v, err
}

// parameter looks up what p names.
func (e *Expander) parameter(p *shell.Param) (v value, err error) {
	ref := Ref{Name: p.Name, Subscript: p.All, Element: p.All != "" || p.Index != nil}
	if p.Index != nil {
		if ref.Subscript, err = e.Text(p.Index); err != nil {
			return v, err
		}
	}
	switch {
	case isSpecial(p.Name):
		v = e.special(p.Name)
	case p.Indirect && !ref.Element && e.Raw(p.Name).Is(NameRef):
		v.ref, err = e.Resolve(ref)
		return value{ref: ref, set: true, text: v.ref.String()}, err
	case p.Index != nil && ref.all() && e.Raw(p.Name).Is(Associative): // a key that happens to be "@"
		v = value{ref: ref, variable: e.Raw(p.Name)}
		v.text, v.set, err = e.get(ref)
	case p.Op == shell.OpLength && !p.Indirect:
		v, err = e.locate(ref)
	default:
		v, err = e.valueOf(ref)
	}
	if err != nil || !p.Indirect {
		return v, err
	}
	return e.indirect(v)
}

func (e *Expander) indirect(pointer value) (value, error) {
	name := pointer.text + strings.Join(pointer.items, " ")
	_, rest, valid := SplitRef(name)
	switch {
	case !pointer.set && pointer.variable == nil && !isSpecial(pointer.ref.Name):
		return value{}, errorf("%s: invalid indirect expansion", pointer.ref)
	case !pointer.set:
		return value{ref: Ref{Name: "!" + pointer.ref.Name}}, nil
	case isSpecial(name):
		return e.special(name), nil
	case !valid || rest != "":
		return value{}, errorf("%s: invalid variable name", name)
	}
	ref, err := e.ParseRef(name)
	if err != nil {
		return value{}, err
	}
	return e.valueOf(ref)
}

func (e *Expander) appendParam(flat *flatWord, p *shell.Param, quoted bool) error {
	if p.Op == shell.OpNames {
		names := slices.DeleteFunc(e.Names(), func(name string) bool {
			return !strings.HasPrefix(name, p.Name) || !e.Variable(name).IsSet
		})
		return e.appendList(flat, names, p.All == "*", quoted)
	}
	v, err := e.parameter(p)
	switch {
	case err != nil:
		return err
	case p.Defaults():
		return e.appendDefault(flat, p, v, quoted)
	case !v.set && v.all == "" && e.Options.Has(NoUnset) && (p.Op != "@a" || v.variable == nil):
		if isSpecial(v.ref.Name) {
			return unbound("$" + v.ref.Name)
		}
		return unbound(v.ref.String())
	case p.Op != "":
		if err := e.transform(&v, p); err != nil {
			return err
		}
	}
	return e.appendResult(flat, &v, quoted)
}

func (e *Expander) appendResult(flat *flatWord, v *value, quoted bool) error {
	if v.all != "" {
		return e.appendList(flat, v.items, v.all == "*", quoted)
	}
	return e.appendValue(flat, v.text, quoted)
}

// appendDefault applies -, =, ? or +.
func (e *Expander) appendDefault(flat *flatWord, p *shell.Param, v value, quoted bool) error {
	present := v.set
	if p.Op[0] == ':' {
		separated := len(v.items) > 1 && (v.all == "@" || !quoted || e.separator() != "")
		present = v.text != "" || separated || slices.ContainsFunc(v.items, func(item string) bool { return item != "" })
	}
	op := p.Op[len(p.Op)-1]
	if present != (op == '+') {
		return e.appendResult(flat, &v, quoted)
	}
	if op == '-' || op == '+' {
		if quoted {
			flat.pieces = append(flat.pieces, piece{quoted: true}) // keeps "${X:-}" a word
		}
		return e.appendParts(flat, p.Args[0], true)
	}
	text, err := e.Text(p.Args[0])
	switch {
	case err != nil:
		return err
	case op == '?' && p.Op[0] == ':':
		return &Error{Message: v.ref.String() + ": " + cmp.Or(text, "parameter null or not set"), Fatal: true}
	case op == '?':
		return &Error{Message: v.ref.String() + ": " + cmp.Or(text, "parameter not set"), Fatal: true}
	case isSpecial(v.ref.Name), v.ref.Name[0] == '!':
		return errorf("$%s: cannot assign in this way", v.ref.Name)
	}
	if err := e.Assign(&Assignment{Ref: v.ref, Value: text}); err != nil {
		return err
	}
	if v, err = e.valueOf(v.ref); err != nil {
		return err
	}
	return e.appendResult(flat, &v, quoted)
}
