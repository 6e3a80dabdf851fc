package policy

import (
	"slices"
	"strings"

	"wardgate/policy/catalogue"
	"wardgate/shell"
	"wardgate/shell/expand"
)

// A state is what is known of the shell at one point of a line. It is a value: vars is copied on write.
type state struct {
	dir    location
	vars   []variable
	opaque bool // code that the line does not show may have run
}

type variable struct {
	name, value string // the value is a sample unless it is known
	known       bool
	set         bool // on some path through the line
	exported    bool // likewise
}

func (s state) lookup(name string) variable {
	for _, v := range s.vars {
		if v.name == name {
			return v
		}
	}
	return variable{name: name, exported: inherited(name)}
}

func (s *state) store(v variable) {
	if i := slices.IndexFunc(s.vars, func(old variable) bool { return old.name == v.name }); i >= 0 {
		s.vars = slices.Clone(s.vars)
		s.vars[i] = v
	} else if len(s.vars) < maxTrackedVariables {
		s.vars = append(slices.Clip(s.vars), v)
	}
}

// merge returns what holds whichever of two paths was taken. later is the one that went on from s.
func (s state) merge(later state) state {
	merged := state{vars: slices.Clone(later.vars), opaque: s.opaque || later.opaque}
	if s.dir == later.dir {
		merged.dir = s.dir
	}
	for i, v := range merged.vars {
		other := s.lookup(v.name)
		merged.vars[i].known = v.known && other.known && v.value == other.value
		merged.vars[i].exported = v.exported || other.exported
	}
	for _, v := range s.vars {
		if !merged.lookup(v.name).set {
			v.known = false
			merged.store(v)
		}
	}
	return merged
}

func (t *tracer) sample(name string) (string, bool) {
	switch v := t.lookup(name); {
	case v.set:
		return v.value, true
	case name == "!", name == "$", name == "?", name == "#":
		return sampleNumber, true
	case name == "HOME":
		return sampleHome, true
	case name == "PWD" && t.dir.path != "":
		return t.dir.path, true
	}
	return sampleVariable, true
}

func (t *tracer) forget(names ...string) {
	for _, name := range names {
		if v := t.lookup(name); v.known || name == "IFS" || name == "PATH" {
			v.known, v.set = false, true
			t.store(v)
		}
	}
}

func (t *tracer) forgetAll() {
	t.vars = slices.Clone(t.vars)
	for i := range t.vars {
		t.vars[i].known = false
	}
}

// forgetNames forgets the variables that arithmetic may assign.
func (t *tracer) forgetNames(expressions ...shell.Word) {
	for _, expr := range expressions {
		for _, v := range t.vars {
			if strings.Contains(expr.PlainText(), v.name) {
				t.forget(v.name)
			}
		}
	}
}

func (t *tracer) becomeOpaque() {
	t.forgetAll()
	t.dir, t.opaque = location{}, true
}

// samplePart stands in for a part whose value only the conclave knows.
func (t *tracer) samplePart(part *shell.Part) string {
	switch {
	case part.Kind == shell.ReadPart, part.Kind == shell.WritePart:
		return samplePipe
	case part.Kind == shell.ArithPart:
		return sampleNumber
	case part.Assign != nil:
		return part.Assign.Name + "=" + t.sampled.Text(part.Assign.Value).Text
	}
	return sampleVariable
}

func (t *tracer) set(name string, value catalogue.Arg, export bool) {
	exported := export || t.lookup(name).exported
	t.store(variable{name: name, value: text(value), known: value.Kind == catalogue.Known, set: true, exported: exported})
}

func (t *tracer) assign(a *shell.Assign, export bool) {
	value := t.value(a.Value)
	if old := t.lookup(a.Name); a.Append && old.known {
		value.Text = old.value + value.Text
	} else if a.Append {
		value = catalogue.Arg{Kind: catalogue.Later, Sample: old.value + text(value)}
	}
	if a.Array || a.Index != nil || len(value.Text) > shell.MaxLineBytes {
		value = catalogue.Arg{Kind: catalogue.Later, Sample: sampleVariable}
	}
	t.set(a.Name, value, export)
}

// declare follows export and its like. With any flag but -x, the values are left to the second check.
func (t *tracer) declare(builtin string, args []shell.Word) {
	export, plain := builtin == "export", true
	for _, word := range args {
		name, _ := word.Literal()
		switch {
		case len(word) == 1 && word[0].Assign != nil:
			t.assign(word[0].Assign, export)
			if !plain {
				t.forget(word[0].Assign.Name)
			}
		case strings.HasPrefix(name, "-") || strings.HasPrefix(name, "+"):
			export = strings.HasPrefix(name, "-") && strings.Contains(name, "x")
			plain = plain && name == "-x"
		case export:
			v := t.lookup(name)
			v.exported = true
			t.store(v)
		default:
			t.forget(name)
		}
	}
}

// hidesVariables reports whether a program with the given prefix gets a value that the line does not show.
func (t *tracer) hidesVariables(prefix []shell.Assign) bool {
	return slices.ContainsFunc(prefix, func(a shell.Assign) bool { return t.hides(a.Value) }) ||
		slices.ContainsFunc(t.vars, func(v variable) bool { return v.exported && t.hidesVariable(v.name) })
}

// environ returns the variables that reach a program with the given prefix.
func (t *tracer) environ(prefix []shell.Assign) (env []catalogue.Arg) {
	add := func(name string, value catalogue.Arg) {
		if value.Kind != catalogue.Known {
			value.Text = ""
		}
		t.spent += len(name) + len(value.Text)
		env = append(env, catalogue.Arg{Text: name + "=" + value.Text, Kind: value.Kind})
	}
	for _, v := range t.vars {
		switch {
		case !v.set || !v.exported:
		case v.known && len(v.value) <= maxExportedBytes:
			add(v.name, catalogue.Arg{Text: v.value})
		default:
			add(v.name, catalogue.Arg{Kind: catalogue.Later})
		}
	}
	for _, a := range prefix {
		add(a.Name, t.value(a.Value))
	}
	return env
}

func (t *tracer) value(word shell.Word) catalogue.Arg {
	f := t.known.Text(word)
	if !f.Unknown {
		return catalogue.Arg{Text: f.Text}
	}
	return catalogue.Arg{Text: f.Text, Kind: catalogue.Later, Sample: t.sampled.Text(word).Text}
}

func (t *tracer) expand(words ...shell.Word) []catalogue.Arg {
	args := make([]catalogue.Arg, 0, len(words))
	var fields []expand.Field
	for _, word := range words {
		fields = t.known.AppendFields(fields[:0], word)
		for _, f := range fields {
			arg := catalogue.Arg{Text: f.Text, Many: f.Many}
			t.spent += len(f.Text)
			if f.Unknown {
				shape := f.Text + "*"
				if len(fields) == 1 {
					shape = t.sampled.Text(word).Text
				}
				arg.Kind = catalogue.Later
				arg.Whole = f.Many && (shape == "*" || strings.HasSuffix(shape, "/*"))
				arg.Sample = strings.ReplaceAll(strings.ReplaceAll(shape, "*", sampleMatch), "?", sampleMatch)
			}
			args = append(args, arg)
		}
	}
	return args
}
