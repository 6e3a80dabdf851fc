package runner

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"wardgate/shell"
	"wardgate/shell/expand"
)

// declaration is one run of declare, typeset, local, export or readonly.
type declaration struct {
	name    string
	on, off expand.Attrs
	others  string // the flags that are no attributes
	level   expand.Level
}

func (d *declaration) has(letters string) bool { return strings.ContainsAny(d.others, letters) }

// marks reports whether the builtin only marks the variable that a name leads to, and makes no local one.
func (d *declaration) marks() bool { return d.name == "export" || d.name == "readonly" }

// readFlags returns how many arguments are flags.
func (d *declaration) readFlags(args []string) (int, error) {
	allowed := expand.AttrLetters + "fFgpI"
	if d.marks() {
		allowed = "aAfnp"
	}
	for i, arg := range args {
		if arg == "--" {
			return i + 1, nil
		} else if len(arg) < 2 || arg[0] != '-' && (arg[0] != '+' || d.marks()) {
			return i, nil
		}
		for _, letter := range arg[1:] {
			switch at := strings.IndexRune(expand.AttrLetters, letter); {
			case !strings.ContainsRune(allowed, letter):
				return 0, usageError(arg[:1] + string(letter) + ": invalid option")
			case at < 0, letter == 'n' && d.marks():
				d.others += string(letter)
			case arg[0] == '-':
				d.on |= 1 << at
			default:
				d.off |= 1 << at
			}
		}
	}
	return len(args), nil
}

func (s *interpreter) declare(seg *segment) (code int, err error) {
	d := declaration{name: seg.argv[seg.name], level: s.Local()}
	first, err := d.readFlags(seg.argv[seg.name+1:])
	first += seg.name + 1
	switch {
	case err != nil:
		return 0, err
	case d.name == "local" && d.level == expand.Global:
		return s.fail(codeFailed, "local: can only be used in a function")
	case d.name == "export" && d.has("n"):
		d.off |= expand.Exported
	case d.name == "export":
		d.on |= expand.Exported
	case d.name == "readonly":
		d.on |= expand.ReadOnly
	}
	if d.has("g") {
		d.level = expand.Global
	} else if d.marks() || d.level == expand.Global {
		d.level = expand.Visible
	}
	names := seg.argv[first:]
	if d.has("fF") {
		return s.declareFunctions(&d, names)
	} else if len(names) == 0 || d.has("p") && !d.marks() {
		return s.listVariables(&d, names)
	}
	for i := first; i < len(seg.argv); i++ {
		failed, err := s.recovered(d.name+": ", 0, s.declareOne(d, seg.argv[i], seg.assigned[i]))
		if err != nil {
			return 0, err
		}
		code = max(code, failed)
	}
	return code, nil
}

// declareOne handles one argument. typed is set if that was typed as an assignment.
func (s *interpreter) declareOne(d declaration, arg string, typed *expand.Assignment) (err error) {
	var a expand.Assignment
	assigns := typed != nil
	if assigns {
		a = *typed
	} else if a, assigns, err = s.ParseAssignment(arg); err != nil {
		return err
	}
	if a.Element && d.marks() {
		return &expand.Error{Message: "`" + a.Ref.String() + "': not a valid identifier"}
	}
	if s.At(a.Name, d.level).Is(expand.NameRef) && !d.on.Has(expand.NameRef) && (assigns || !d.off.Has(expand.NameRef)) {
		name := a.Name
		if a.Ref, err = s.Resolve(a.Ref); err != nil {
			return err
		} else if a.Name != name {
			d.level = expand.Visible
		}
	}
	if d.marks() && !assigns {
		d.on &^= expand.Array
	} else if (a.Element || a.Array) && !d.on.Has(expand.Array) && !s.At(a.Name, d.level).Is(expand.Array) {
		d.on |= expand.Indexed
	}
	if err := s.checkDeclaration(&d, &a, assigns); err != nil {
		return err
	}
	if d.name == "export" && d.has("n") && !assigns && s.Raw(a.Name) == nil {
		return nil
	}
	if err := s.declareAttributes(&d, a.Name); err != nil {
		return err
	}
	if assigns && s.At(a.Name, d.level).Is(expand.Array) && (d.on.Has(expand.Array) || !d.marks()) {
		err = s.ReadElements(&a)
	}
	if assigns && err == nil {
		err = s.AssignAt(&a, d.level)
	}
	if err != nil {
		return err
	}
	return s.Declare(a.Name, d.level, d.on&expand.ReadOnly, 0)
}

func (s *interpreter) declareAttributes(d *declaration, name string) error {
	outer := s.Raw(name)
	if d.has("I") && d.level > expand.Global && s.At(name, d.level) == nil && outer != nil {
		if err := s.Put(name, d.level, outer); err != nil {
			return err
		}
	} else if name == "OPTIND" && d.level > expand.Global { // a local one starts getopts afresh
		d.on |= expand.Dynamic
		s.Assigned(name, "")
	}
	return s.Declare(name, d.level, d.on&^expand.ReadOnly, d.off)
}

func (s *interpreter) checkDeclaration(d *declaration, a *expand.Assignment, assigns bool) error {
	v := s.At(a.Name, d.level)
	var problem string
	switch {
	case v.Is(expand.ReadOnly) && (assigns || d.off.Has(expand.ReadOnly)),
		v == nil && s.At(a.Name, expand.Global).Is(expand.ReadOnly):
		return expand.ReadOnlyError(a.Name)
	case v.Is(expand.Indexed) && d.on.Has(expand.Associative):
		problem = "cannot convert indexed to associative array"
	case v.Is(expand.Associative) && d.on.Has(expand.Indexed), d.on&expand.Array == expand.Array:
		problem = "cannot convert associative to indexed array"
	case v.Is(d.off & expand.Array):
		problem = "cannot destroy array variables in this way"
	case !d.on.Has(expand.NameRef):
		return nil
	case v.Is(expand.Array) || d.on.Has(expand.Array):
		problem = "reference variable cannot be an array"
	case a.Value == a.Name && s.Local() == expand.Global:
		problem = "nameref variable self references not allowed"
	default:
		target, set := a.Value, assigns
		if !assigns {
			target, set = v.Value()
		}
		if _, rest, ok := expand.SplitRef(target); !set || ok && rest == "" {
			return nil
		}
		return &expand.Error{Message: "`" + target + "': invalid variable name for name reference"}
	}
	return &expand.Error{Message: a.Name + ": " + problem}
}

func (s *interpreter) listVariables(d *declaration, names []string) (code int, err error) {
	if len(names) == 0 && d.on == 0 && d.others == "" && d.name != "local" {
		return s.set(nil)
	}
	if len(names) == 0 {
		names = slices.DeleteFunc(s.Names(), func(name string) bool {
			return d.on != 0 && !s.Raw(name).Is(d.on) || d.name == "local" && s.At(name, s.Local()) == nil
		})
	}
	for i := 0; i < len(names) && err == nil; i++ {
		if v := s.Variable(names[i]); v != nil {
			_, err = s.print(v.Declaration(names[i]) + "\n")
		} else {
			code, err = s.fail(codeFailed, "%s: %s: not found", d.name, names[i])
		}
	}
	return code, err
}

func (s *interpreter) declareFunctions(d *declaration, names []string) (code int, err error) {
	all := len(names) == 0
	if all {
		names = slices.Sorted(maps.Keys(s.functions))
	}
	for i := 0; i < len(names) && err == nil; i++ {
		f := s.functions[names[i]]
		switch {
		case f == nil && d.marks():
			code, err = s.fail(codeFailed, "%s: %s: not a function", d.name, names[i])
		case f == nil:
			code = codeFailed
		case !all && d.on|d.off != 0:
			f = new(*f)
			f.exported = (f.exported || d.on.Has(expand.Exported)) && !d.off.Has(expand.Exported)
			f.readOnly = f.readOnly || d.on.Has(expand.ReadOnly)
			s.functions = with(s.functions, f.Name, f)
		case d.on&^f.attrs() != 0:
		case d.has("F") && (all || d.has("p")):
			_, err = s.print("declare -f" + f.attrs().String() + " " + f.Name + "\n")
		case d.has("F"):
			_, err = s.print(f.Name + "\n")
		default:
			err = s.printFunction(f)
		}
	}
	return code, err
}

func (f *function) attrs() (attrs expand.Attrs) {
	if f.exported {
		attrs |= expand.Exported
	}
	if f.readOnly {
		attrs |= expand.ReadOnly
	}
	return attrs
}

func (s *interpreter) printFunction(f *function) error {
	if out := s.files.get(1); out != nil && out.File == nil {
		return nil
	}
	listing, err := shell.ListFunction(f.Command)
	if err == nil {
		_, err = s.print(listing)
	}
	return err
}

func (s *interpreter) unset(args []string) (code int, err error) {
	flags, args, err := parseFlags(args, "fvn")
	if flags.has('f') && flags.has('v') {
		return s.fail(codeFailed, "unset: cannot simultaneously unset a function and a variable")
	}
	for i := 0; i < len(args) && err == nil; i++ {
		var failed int
		failed, err = s.recovered("unset: ", 0, s.unsetOne(flags, args[i]))
		code = max(code, failed)
	}
	return code, err
}

func (s *interpreter) unsetOne(flags flags, name string) error {
	f := s.functions[name]
	if flags.has('f') || f != nil && len(flags) == 0 && s.Raw(name) == nil {
		if f != nil && f.readOnly {
			return &expand.Error{Message: name + ": cannot unset: readonly function"}
		}
		s.functions = without(s.functions, name)
		return nil
	}
	if flags.has('n') && syntax.ValidName(name) && !s.Raw(name).Is(expand.ReadOnly) {
		if s.Raw(name).Is(expand.NameRef) {
			s.Unset(name)
		}
		return nil
	}
	ref, err := s.ParseRef(name)
	if _, invalid := errors.AsType[*expand.Error](err); invalid && !flags.has('v') {
		return nil // it could be a function's name
	} else if err != nil {
		return err
	}
	return s.Remove(ref)
}
