package policy

import (
	"path"
	"slices"
	"strings"

	"wardgate/policy/catalogue"
	"wardgate/shell"
)

// Bounds on what the walk follows. What lies past them is unknown, and left to the second check.
const (
	maxTrackedVariables = 64
	maxExportedBytes    = 1 << 10 // of one value
	maxUnrolledBytes    = 256 << 10
	commandBytes        = 64 // what a command counts for, besides its text
)

// The samples that stand for what only the conclave knows.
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

// A walker follows cd and variables through a plan, taking each cd to succeed.
type walker struct {
	state
	visit          func(*segment)
	known, sampled shell.Static
	spent          int // bytes of commands visited
	repeats        bool
}

// walk calls visit for every command of a plan, in order, and once for each known turn of a loop.
func walk(plan *shell.Plan, start location, visit func(*segment)) {
	w := &walker{state: state{dir: start}, visit: visit}
	w.known.Lookup = func(name string) (string, bool) { v := w.lookup(name); return v.value, v.known }
	w.sampled.Lookup = w.sample
	w.list(plan.Body)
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

func (w *walker) sample(name string) (string, bool) {
	switch v := w.lookup(name); {
	case v.set:
		return v.value, true
	case name == "HOME":
		return sampleHome, true
	case name == "PWD" && w.dir.path != "":
		return w.dir.path, true
	}
	return sampleVariable, true
}

func (w *walker) list(l shell.List) {
	var before, sure state // before the current chain of && and ||, and wherever it may have stopped
	for i, p := range l {
		switch p.Join {
		case shell.OnSuccess:
			w.pipeline(p)
			sure = sure.merge(w.state)
		case shell.OnFailure:
			succeeded := w.state
			if w.state = sure; before.dir != sure.dir {
				w.dir = location{}
			}
			if w.pipeline(p); p.Commands[0].Kind == shell.Exit {
				w.state = succeeded
			}
			w.state = succeeded.merge(w.state)
			sure = w.state
		default:
			if i > 0 {
				w.state = sure
			}
			before = w.state
			w.pipeline(p)
			sure = w.state
		}
	}
	if len(l) > 0 {
		w.state = sure
	}
}

func (w *walker) pipeline(p shell.Pipeline) {
	outer := w.state
	for _, c := range p.Commands {
		if w.command(c); len(p.Commands) > 1 {
			w.state = outer
		}
	}
}

func (w *walker) command(c *shell.Command) {
	s := &segment{index: c.Index, text: c.Text, dir: w.dir, repeats: w.repeats}
	w.spent += commandBytes + len(c.Text)
	for _, r := range c.Redirects {
		if r.OpensFile() {
			for _, target := range w.expand(r.Target) {
				o := opening{target: target, write: r.Writes(), appends: r.Op == shell.AppendFile}
				if target.Kind != catalogue.Known {
					o.inTempDir = w.inTempDir(r.Target)
				}
				s.opens = append(s.opens, o)
			}
		}
	}
	switch c.Kind {
	case shell.Group, shell.If, shell.For:
		if len(s.opens) > 0 {
			w.visit(s)
		}
		w.compound(c)
	case shell.Assigner, shell.Export:
		w.assign(c.Assigns, c.Kind == shell.Export)
		w.visit(s)
	default:
		s.argv = w.expand(c.Words...)
		s.env = w.environ(s.argv[0].Text, c.Assigns)
		if w.visit(s); c.Kind == shell.Cd {
			w.dir = s.cdTarget()
			w.forget("PWD", "OLDPWD")
		}
	}
}

// inTempDir expands a word with tempDirName for TMPDIR. It returns "" unless that gives a path below it.
func (w *walker) inTempDir(word shell.Word) string {
	if w.lookup("TMPDIR").set {
		return ""
	}
	outer := w.state
	w.set("TMPDIR", catalogue.Arg{Text: tempDirName}, false)
	args := w.expand(word)
	w.state = outer
	if len(args) != 1 || args[0].Kind != catalogue.Known || !strings.HasPrefix(path.Clean(args[0].Text), tempDirName+"/") {
		return ""
	}
	return path.Clean(args[0].Text)
}

func (w *walker) compound(c *shell.Command) {
	if c.Kind == shell.For {
		w.loop(c)
		return
	}
	var ends []state
	for _, b := range c.Branches {
		w.list(b.Cond)
		failed := w.state
		w.list(b.Then)
		ends, w.state = append(ends, w.state), failed
	}
	w.list(c.Body)
	for _, end := range ends {
		w.state = w.merge(end)
	}
}

// loop walks the body once for each word. For a word that is not known, one walk stands for any number.
func (w *walker) loop(c *shell.Command) {
	items := w.expand(c.Words...)
	if len(items) == 0 {
		items = []catalogue.Arg{{Kind: catalogue.Later, Sample: sampleVariable}}
	}
	outer := w.repeats
	for i, item := range items {
		last := w.spent > maxUnrolledBytes && i < len(items)-1
		if last {
			item = catalogue.Arg{Kind: catalogue.Later, Sample: text(item), Many: true}
		}
		if w.repeats = outer || item.Many; item.Many {
			w.forgetChanges(c.Body)
		}
		before := w.state
		w.set(c.Variable, item, false)
		w.list(c.Body)
		if w.state = before.merge(w.state); last {
			break
		}
	}
	w.repeats = outer
}

// forgetChanges makes unknown what an earlier turn of a loop may have changed.
func (w *walker) forgetChanges(body shell.List) {
	for c := range shell.All[*shell.Command](&body) {
		if w.forget(c.Variable); c.Kind == shell.Cd {
			w.dir = location{}
		}
		for _, a := range c.Assigns {
			w.forget(a.Name)
		}
	}
}

func (w *walker) forget(names ...string) {
	for _, name := range names {
		if v := w.lookup(name); v.known {
			v.known = false
			w.store(v)
		}
	}
}

func (w *walker) set(name string, value catalogue.Arg, export bool) {
	exported := export || w.lookup(name).exported
	w.store(variable{name: name, value: text(value), known: value.Kind == catalogue.Known, set: true, exported: exported})
}

func (w *walker) assign(assigns []shell.Assign, export bool) {
	for _, a := range assigns {
		if v := w.lookup(a.Name); a.Keep {
			v.exported = true
			w.store(v)
		} else {
			w.set(a.Name, w.value(a.Value), export)
		}
	}
}

// environ returns the variables that reach a program with the given prefix.
func (w *walker) environ(program string, prefix []shell.Assign) (env []catalogue.Arg) {
	add := func(name string, value catalogue.Arg) {
		if value.Kind != catalogue.Known {
			value.Text = ""
		}
		w.spent += len(name) + len(value.Text)
		env = append(env, catalogue.Arg{Text: name + "=" + value.Text, Kind: value.Kind})
	}
	for _, v := range w.vars {
		switch {
		case !v.set || !v.exported || !Inherits(program, v.name):
		case v.known && len(v.value) <= maxExportedBytes:
			add(v.name, catalogue.Arg{Text: v.value})
		default:
			add(v.name, catalogue.Arg{Kind: catalogue.Later})
		}
	}
	for _, a := range prefix {
		add(a.Name, w.value(a.Value))
	}
	return env
}

func (w *walker) value(word shell.Word) catalogue.Arg {
	f := w.known.Text(word)
	if !f.Unknown {
		return catalogue.Arg{Text: f.Text}
	}
	return catalogue.Arg{Text: f.Text, Kind: catalogue.Later, Sample: w.sampled.Text(word).Text}
}

func (w *walker) expand(words ...shell.Word) []catalogue.Arg {
	args := make([]catalogue.Arg, 0, len(words))
	var fields []shell.Field
	for _, word := range words {
		fields = w.known.AppendFields(fields[:0], word)
		for _, f := range fields {
			arg := catalogue.Arg{Text: f.Text, Many: f.Many}
			if w.spent += len(f.Text); f.Unknown {
				shape := f.Text + "*"
				if len(fields) == 1 {
					shape = w.sampled.Text(word).Text
				}
				arg.Kind, arg.Whole = catalogue.Later, f.Many && (shape == "*" || strings.HasSuffix(shape, "/*"))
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
