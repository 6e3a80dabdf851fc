package policy

import (
	"path"
	"slices"
	"strings"

	"wardgate/policy/catalogue"
	"wardgate/shell"
	"wardgate/shell/expand"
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
	sampleNumber   = "1"
	samplePipe     = "/dev/fd/63"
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
	repeats bool   // its runs cannot be counted: it is in a function, or in a loop of unknown length
	within  string // what holds it, if that is not the line itself

	unseen   bool // it holds a word that the line does not show to an approver
	function bool // the line defines a function of its name
	ownPath  bool // the line may have set PATH
	opaque   bool // code that the line does not show may have run before it
}

// An opening is a file that a redirect opens.
type opening struct {
	target  catalogue.Arg
	write   bool
	appends bool
	// inTempDir is the target as a path below tempDirName, if that is all that is unknown about it.
	inTempDir string
}

// A tracer follows cd and variables through a plan, taking each cd to succeed. It need not be right: whatever runs
// gets the second check, and what an approval covers is told by its [survey].
type tracer struct {
	state
	survey
	visit          func(*segment)
	known, sampled expand.Static
	spent          int // bytes of commands visited
	repeats        bool
	within         string

	functions            []string // all that the line defines, once it has defined one
	lineMoves, callMoves bool     // the line, or one of its functions, changes the directory
}

// trace calls visit for every command of a plan, in order, and once for each known turn of a loop.
// carried says that the line starts with what an earlier one left.
func trace(plan *shell.Plan, start location, carried bool, visit func(*segment)) {
	t := &tracer{state: state{dir: start}, survey: survey{plan: plan, carried: carried}, visit: visit}
	t.known.Lookup = func(name string) (string, bool) {
		v := t.lookup(name)
		if name == "IFS" && !v.set && !t.opaque && !carried {
			return expand.DefaultIFS, true
		}
		return v.value, v.known
	}
	t.sampled.Lookup, t.sampled.Sample = t.sample, t.samplePart
	t.list(plan.Body)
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
			if name, _ := p.Commands[0].Program(); name == "exit" {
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

// subshell traces a list whose changes do not last.
func (t *tracer) subshell(within string, body shell.List) {
	outer, outerWithin := t.state, t.within
	t.within = strings.TrimSuffix(within+" in "+outerWithin, " in ")
	t.list(body)
	t.state, t.within = outer, outerWithin
}

// inside traces the substitutions in a word, and forgets what its expansion may assign.
func (t *tracer) inside(word *shell.Word) {
	if word.IsText() {
		return
	}
	shell.Walk(word, func(node shell.Node) bool {
		part, ok := node.(*shell.Part)
		switch {
		case !ok:
		case part.Body != nil:
			t.subshell(substitutions[part.Kind], *part.Body)
			return false
		case part.Expr != nil:
			t.forgetNames(*part.Expr)
		case part.Param != nil && strings.HasSuffix(part.Param.Op, "="):
			t.forget(part.Param.Name)
		}
		return true
	})
}

var substitutions = map[shell.PartKind]string{
	shell.CommandPart: "$( )",
	shell.ReadPart:    "<( )",
	shell.WritePart:   ">( )",
}

func (t *tracer) command(c *shell.Command) {
	t.spent += commandBytes + len(c.Text)
	for word := range c.OwnWords {
		t.inside(word)
	}
	s := &segment{index: c.Index, text: c.Text, dir: t.dir, repeats: t.repeats, within: t.within, opaque: t.opaque}
	t.redirects(s, c)
	switch c.Kind {
	case shell.Simple:
		t.simple(s, c)
	case shell.Arithmetic, shell.Conditional:
		t.visit(s)
		t.forgetNames(c.Words...)
	default:
		if len(s.opens) > 0 {
			t.visit(s)
		}
		t.compound(c)
	}
}

func (t *tracer) redirects(s *segment, c *shell.Command) {
	for _, r := range c.Redirects {
		t.forget(r.Variable)
		if !r.OpensFile() || len(r.Target) == 1 && r.Target[0].Kind != shell.CommandPart && r.Target[0].Body != nil {
			continue
		}
		s.unseen = s.unseen || r.Writes() && t.hides(r.Target)
		for _, target := range t.expand(r.Target) {
			o := opening{target: target, write: r.Writes(), appends: r.Op == shell.AppendFile}
			if target.Kind != catalogue.Known {
				o.inTempDir = t.inTempDir(r.Target)
			}
			s.opens = append(s.opens, o)
		}
	}
}

func (t *tracer) simple(s *segment, c *shell.Command) {
	if len(c.Words) == 0 {
		for i := range c.Assigns {
			t.assign(&c.Assigns[i], false)
		}
		t.visit(s)
		return
	}
	name, shown := c.Program()
	if shown {
		s.argv = t.expand(c.Words...)
		s.function = slices.Contains(t.functions, name)
	} else {
		s.argv = []catalogue.Arg{{Kind: catalogue.Later, Many: true}}
	}
	s.env = t.environ(c.Assigns)
	s.ownPath = t.lookup("PATH").set ||
		slices.ContainsFunc(c.Assigns, func(a shell.Assign) bool { return a.Name == "PATH" })
	s.unseen = s.unseen || slices.ContainsFunc(c.Words, t.hides) || t.hidesVariables(c.Assigns)
	t.visit(s)
	switch {
	case s.function:
		t.afterCall()
	case !shown:
		t.becomeOpaque()
	case shell.ClassOf(name) != shell.Program:
		t.builtin(s, c)
	}
}

// builtin follows what a builtin does to the shell.
func (t *tracer) builtin(s *segment, c *shell.Command) {
	switch effect := effectOf(c); {
	case effect.opaque:
		t.becomeOpaque()
	case s.argv[0].Text == "cd":
		t.dir = cdTarget(s.dir, s.argv[1:])
		t.forget("PWD", "OLDPWD")
	case effect.moves:
		t.dir = location{}
	case effect.declares:
		t.declare(s.argv[0].Text, c.Words[1:])
	default:
		t.forget(effect.sets...)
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
	switch c.Kind {
	case shell.Subshell:
		t.subshell("( )", c.Body)
	case shell.Background:
		t.subshell("the background", c.Body)
	case shell.For:
		t.loop(c)
	case shell.Function:
		t.function(c)
	case shell.While, shell.Until, shell.CountedFor:
		outer := t.repeats
		t.repeats = true
		t.forgetChanges(c)
		before := t.state
		t.branches(c)
		t.state, t.repeats = before.merge(t.state), outer
	default:
		t.branches(c)
	}
}

// branches traces each way through a command.
func (t *tracer) branches(c *shell.Command) {
	var ends []state
	for _, b := range c.Branches {
		for i := range b.Patterns {
			t.inside(&b.Patterns[i])
		}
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

// function traces a body once, for any call: from any directory, and with any variables.
func (t *tracer) function(c *shell.Command) {
	if t.functions == nil {
		t.lineMoves = changesOf(&shell.Command{Body: t.plan.Body}).moves
		for other := range t.plan.Commands() {
			if other.Kind == shell.Function {
				t.functions = append(t.functions, other.Name)
				t.callMoves = t.callMoves || changesOf(other).moves
			}
		}
	}
	outer, outerRepeats := t.state, t.repeats
	t.forgetAll()
	if t.lineMoves {
		t.dir = location{}
	}
	t.repeats = true
	t.subshell("the function "+c.Name, c.Body)
	t.state, t.repeats = outer, outerRepeats
}

func (t *tracer) afterCall() {
	t.forgetAll()
	if t.callMoves {
		t.dir = location{}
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
			t.forgetChanges(c)
		}
		before := t.state
		t.set(c.Name, item, false)
		t.list(c.Body)
		t.state = before.merge(t.state)
		if last {
			break
		}
	}
	t.repeats = outer
}

// forgetChanges makes unknown what an earlier turn of a loop may have changed.
func (t *tracer) forgetChanges(loop *shell.Command) {
	changes := changesOf(loop)
	t.spent += changes.commands * commandBytes
	if changes.moves {
		t.dir = location{}
	}
	if changes.opaque || changes.calculates || len(t.functions) > 0 {
		t.afterCall()
	}
	t.forget(changes.sets...)
}

// cdTarget is where cd leads from a directory.
func cdTarget(from location, args []catalogue.Arg) location {
	for len(args) > 0 && (args[0].Text == "-L" || args[0].Text == "--") {
		args = args[1:]
	}
	if len(args) != 1 || strings.HasPrefix(args[0].Text, "-") {
		return location{}
	}
	return from.enter(args[0])
}
