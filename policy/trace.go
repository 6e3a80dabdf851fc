package policy

import (
	"path"
	"slices"
	"strings"

	"wardgate/policy/catalogue"
	"wardgate/shell"
)

// Bounds on what a trace follows. What lies past them is unknown, and left to the second check.
const (
	maxTrackedVariables = 64
	maxExportedBytes    = 1 << 10 // of one value
	maxUnrolledBytes    = 256 << 10
	commandBytes        = 64 // what a command counts for, besides its text
)

// Rules see these samples in place of what only the conclave knows.
const (
	sampleMatch    = "x"
	sampleVariable = "value"
	sampleHome     = "/home/~"
)

// A segment is one command with its words expanded as far as they are known.
type segment struct {
	index   int
	text    string
	argv    []catalogue.Arg
	env     []catalogue.Arg // NAME=value
	dir     location
	opens   []opening
	repeats bool // it is in a loop whose turns cannot be counted
}

// An opening is a file that a redirect opens.
type opening struct {
	target  catalogue.Arg
	write   bool
	appends bool
	// inTempDir is the target as a path below tempDirName, if that is all that is unknown about it.
	inTempDir string
}

// A state is what is known of the shell at one point of a line. It is a value: vars is copied on write.
type state struct {
	dir  location
	vars []variable
}

type variable struct {
	name, value string // the value is a sample unless it is known
	known       bool
	set         bool // on some path through the line
	exported    bool // likewise
}

// A tracer follows cd and variables through a plan, taking each cd to succeed.
type tracer struct {
	state
	visit          func(*segment)
	known, sampled shell.Static
	spent          int // bytes of commands visited
	repeats        bool
}

// trace calls visit for every command of a plan, in order, and once for each known turn of a loop.
func trace(plan *shell.Plan, start location, visit func(*segment)) {
	t := &tracer{state: state{dir: start}, visit: visit}
	t.known.Lookup = func(name string) (string, bool) {
		v := t.lookup(name)
		return v.value, v.known
	}
	t.sampled.Lookup = t.sample
	t.list(plan.Body)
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
	merged := state{vars: slices.Clone(later.vars)}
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
	case name == "HOME":
		return sampleHome, true
	case name == "PWD" && t.dir.path != "":
		return t.dir.path, true
	}
	return sampleVariable, true
}

func (t *tracer) list(l shell.List) {
	var before, sure state // before the current chain of && and ||, and wherever it may have stopped
	for i, p := range l {
		switch p.Join {
		case shell.OnSuccess:
			t.pipeline(p)
			sure = sure.merge(t.state)
		case shell.OnFailure:
			succeeded := t.state
			t.state = sure
			if before.dir != sure.dir {
				t.dir = location{}
			}
			t.pipeline(p)
			if p.Commands[0].Kind == shell.Exit {
				t.state = succeeded
			}
			t.state = succeeded.merge(t.state)
			sure = t.state
		default:
			if i > 0 {
				t.state = sure
			}
			before = t.state
			t.pipeline(p)
			sure = t.state
		}
	}
	if len(l) > 0 {
		t.state = sure
	}
}

func (t *tracer) pipeline(p shell.Pipeline) {
	outer := t.state
	for _, c := range p.Commands {
		t.command(c)
		if len(p.Commands) > 1 {
			t.state = outer
		}
	}
}

func (t *tracer) command(c *shell.Command) {
	s := &segment{index: c.Index, text: c.Text, dir: t.dir, repeats: t.repeats}
	t.spent += commandBytes + len(c.Text)
	for _, r := range c.Redirects {
		if r.OpensFile() {
			for _, target := range t.expand(r.Target) {
				o := opening{target: target, write: r.Writes(), appends: r.Op == shell.AppendFile}
				if target.Kind != catalogue.Known {
					o.inTempDir = t.inTempDir(r.Target)
				}
				s.opens = append(s.opens, o)
			}
		}
	}
	switch c.Kind {
	case shell.Group, shell.If, shell.For:
		if len(s.opens) > 0 {
			t.visit(s)
		}
		t.compound(c)
	case shell.Assigner, shell.Export:
		t.assign(c.Assigns, c.Kind == shell.Export)
		t.visit(s)
	default:
		s.argv = t.expand(c.Words...)
		s.env = t.environ(s.argv[0].Text, c.Assigns)
		t.visit(s)
		if c.Kind == shell.Cd {
			t.dir = s.cdTarget()
			t.forget("PWD", "OLDPWD")
		}
	}
}

// inTempDir expands a word with tempDirName for TMPDIR. It returns "" unless that gives a path below it.
func (t *tracer) inTempDir(word shell.Word) string {
	if t.lookup("TMPDIR").set {
		return ""
	}
	outer := t.state
	t.set("TMPDIR", catalogue.Arg{Text: tempDirName}, false)
	args := t.expand(word)
	t.state = outer
	if len(args) != 1 || args[0].Kind != catalogue.Known ||
		!strings.HasPrefix(path.Clean(args[0].Text), tempDirName+"/") {
		return ""
	}
	return path.Clean(args[0].Text)
}

func (t *tracer) compound(c *shell.Command) {
	if c.Kind == shell.For {
		t.loop(c)
		return
	}
	var ends []state
	for _, b := range c.Branches {
		t.list(b.Cond)
		failed := t.state
		t.list(b.Then)
		ends = append(ends, t.state)
		t.state = failed
	}
	t.list(c.Body)
	for _, end := range ends {
		t.state = t.merge(end)
	}
}

// loop traces the body once for each word. For a word that is not known, one pass stands for any number.
func (t *tracer) loop(c *shell.Command) {
	items := t.expand(c.Words...)
	if len(items) == 0 {
		items = []catalogue.Arg{{Kind: catalogue.Later, Sample: sampleVariable}}
	}
	outer := t.repeats
	for i, item := range items {
		last := t.spent > maxUnrolledBytes && i < len(items)-1
		if last {
			item = catalogue.Arg{Kind: catalogue.Later, Sample: text(item), Many: true}
		}
		t.repeats = outer || item.Many
		if item.Many {
			t.forgetChanges(c.Body)
		}
		before := t.state
		t.set(c.Variable, item, false)
		t.list(c.Body)
		t.state = before.merge(t.state)
		if last {
			break
		}
	}
	t.repeats = outer
}

// forgetChanges makes unknown what an earlier turn of a loop may have changed.
func (t *tracer) forgetChanges(body shell.List) {
	for c := range shell.All[*shell.Command](&body) {
		t.forget(c.Variable)
		if c.Kind == shell.Cd {
			t.dir = location{}
		}
		for _, a := range c.Assigns {
			t.forget(a.Name)
		}
	}
}

func (t *tracer) forget(names ...string) {
	for _, name := range names {
		if v := t.lookup(name); v.known {
			v.known = false
			t.store(v)
		}
	}
}

func (t *tracer) set(name string, value catalogue.Arg, export bool) {
	exported := export || t.lookup(name).exported
	t.store(variable{name: name, value: text(value), known: value.Kind == catalogue.Known, set: true, exported: exported})
}

func (t *tracer) assign(assigns []shell.Assign, export bool) {
	for _, a := range assigns {
		if a.Keep {
			v := t.lookup(a.Name)
			v.exported = true
			t.store(v)
		} else {
			t.set(a.Name, t.value(a.Value), export)
		}
	}
}

// environ returns the variables that reach a program with the given prefix.
func (t *tracer) environ(program string, prefix []shell.Assign) (env []catalogue.Arg) {
	add := func(name string, value catalogue.Arg) {
		if value.Kind != catalogue.Known {
			value.Text = ""
		}
		t.spent += len(name) + len(value.Text)
		env = append(env, catalogue.Arg{Text: name + "=" + value.Text, Kind: value.Kind})
	}
	for _, v := range t.vars {
		switch {
		case !v.set || !v.exported || !Inherits(program, v.name):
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
	var fields []shell.Field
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

// cdTarget is where a segment that runs cd leads.
func (s *segment) cdTarget() location {
	args := s.argv[1:]
	for len(args) > 0 && (args[0].Text == "-L" || args[0].Text == "--") {
		args = args[1:]
	}
	if len(args) != 1 || strings.HasPrefix(args[0].Text, "-") {
		return location{}
	}
	return s.dir.enter(args[0])
}
