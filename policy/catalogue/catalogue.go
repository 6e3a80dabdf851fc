// Package catalogue knows what common programs do with their arguments: which uses only read,
// and which start other programs. [Look] is its entry point.
//
// It lists what is known to be safe, so an unknown program or flag is a side effect. It does not
// see into interpreters, build tools or configuration files, which may start anything.
package catalogue

import (
	"cmp"
	"strings"
	"sync"
)

// Arg is an argument, or as much of it as is known.
type Arg struct {
	Text string // the argument or, unless it is Known, how it begins
	Kind Kind
	Many bool // it may stand for any number of arguments

	// These are for the caller. The catalogue copies them, and does not read them.
	Sample string // a text that a Later argument may turn out to have
	Whole  bool   // it is a glob for all that a folder holds
}

// Kind says when an argument's text becomes known.
type Kind uint8

// The kinds of argument.
const (
	Known    Kind = iota
	Later         // a glob or variable, taken to be harmless, since it is checked again once it is expanded
	Supplied      // made by a running program and never checked, so it may be any text
	Found         // like Supplied, but a path that cannot pass for an option
)

// Unchecked reports whether no check will ever see the argument's text.
func (a Arg) Unchecked() bool { return a.Kind >= Supplied }

func (a Arg) is(text string) bool { return a.Kind == Known && a.Text == text }

func (a Arg) mayHideOption() bool { return a.Kind == Supplied && (a.Text == "" || a.Text[0] == '-') }

// Effect ranks what a use may do.
type Effect uint8

// The effects, from the mildest.
const (
	Reads    Effect = iota
	Writes          // changes files
	Runs            // runs code, or does something unknown
	Destroys        // loses data, or acts as another user
)

// Use is what one program does with one list of arguments. It leaves out what the programs in
// Starts go on to do.
type Use struct {
	Effect Effect
	Why    string // why the effect is more than Reads
	Listed bool   // the catalogue has the program

	// Rest is the arguments from the subcommand on, for a program that has subcommands.
	// Harmless says that the options before it change nothing but the directory.
	Rest     []Arg
	Harmless bool
	Alias    bool  // the subcommand is not built in, so it may stand for any other
	Dirs     []Arg // the directories that its options move to, in order

	// Shape is the subcommand and the flags. Plain says that the other arguments are mere data.
	Shape []string
	Plain bool

	Starts     []Start
	NamedLater bool   // Hidden is set only because the name is a Later argument
	Hidden     string // why it cannot be told which program this wrapper starts
}

// Start is a program that another one starts. If Argv[0] is Supplied, it may be any or none.
type Start struct {
	Argv []Arg
	Env  []Arg // NAME=value
	Dirs []Arg
}

// An entry describes a program or a subcommand.
//
// Flags are written as one word of short letters, as for getopt ("n:" takes a value, "i::" may
// have one attached), and then the long names ("lines=" takes a value; any may have one attached).
type entry struct {
	names  string // separated by spaces, as are the other lists
	effect Effect // of any use
	reads  string // flags that add no effect
	writes string // flags that are known to have one
	risky  string // flags, with their dashes, that lose data
	starts string // flags, with their dashes, whose value is a command

	operands int    // how many a read-only use may have; 0 is any number
	lists    string // flags, with their dashes, that lift that limit
	inert    bool   // no flag that it has today adds an effect, so supplied arguments are safe
	plain    bool   // its operands name no code
	oneDash  bool   // its long flags take one dash, and there are no short ones
	ordered  bool   // its options end at the first operand
	// noGetopt marks a program that may not give a flag the value that getopt would. Git reads the
	// flags of log and diff in several passes, and tree takes every value from the next argument.
	noGetopt bool

	wraps bool   // its operands are a command
	skip  int    // operands that come before that command
	chdir string // flags, with their dashes, that name the directory to work in

	subs  []entry
	check func(*Use, *parsed) // checks what the lists of flags cannot describe
	look  func(*Use, []Arg)   // for a program whose arguments are no flags and operands
}

// none is the limit of a program whose every operand has an effect.
const none = -1

func tables() [][]entry {
	return [][]entry{coreutils, textTools, systemTools, writers, toolchains, wrappers, gitProgram}
}

var programs = sync.OnceValue(func() map[string]*entry {
	byName := map[string]*entry{}
	for _, table := range tables() {
		for i := range table {
			for name := range strings.FieldsSeq(table[i].names) {
				byName[name] = &table[i]
			}
		}
	}
	return byName
})

// Look tells what the program of the given base name does with args.
func Look(name string, args []Arg) Use {
	e := programs()[name]
	if isLoader(name) {
		e = &loader
	}
	if e == nil {
		return unlistedUse()
	}
	u := Use{Listed: true}
	e.describe(&u, args)
	u.Plain = u.Plain && len(u.Starts) == 0
	return u
}

const whyUnlisted = "it is not known to be read-only"

func unlistedUse() Use { return Use{Effect: Runs, Why: whyUnlisted} }

// IsShell reports whether the program of the given base name is a shell.
func IsShell(name string) bool {
	const shells = "sh bash rbash dash ash hush zsh rzsh ksh rksh mksh lksh pdksh oksh yash posh sash csh tcsh " +
		"bsd-csh fish nu elvish xonsh osh ysh rc pwsh powershell"
	name = strings.TrimRight(strings.TrimSuffix(name, "-static"), "0123456789.-")
	return has(shells, name)
}

func (e *entry) describe(u *Use, args []Arg) {
	if e.look != nil {
		e.look(u, args)
		return
	}
	p := e.parse(args)
	if p.unknown != "" {
		u.raise(e.effectOfUnknownFlag(), p.unknown)
	}
	for _, f := range p.flags {
		e.apply(u, f)
	}
	if e.check != nil {
		e.check(u, &p)
	}
	if p.open && (e.starts != "" || e.subs != nil) {
		u.mayStartAnything()
	}
	switch {
	case e.wraps:
		e.unwrap(u, &p)
	case e.subs == nil || !e.descend(u, &p):
		e.finish(u, &p)
	}
}

func (e *entry) effectOfUnknownFlag() Effect {
	if e.plain {
		return Writes
	}
	return Runs
}

func (e *entry) apply(u *Use, f flag) {
	switch {
	case f.in(e.risky):
		u.raise(Destroys, f.String()+" can lose data")
	case f.role == startsCommand:
		u.raise(Runs, f.String()+" starts a program")
		u.startCommand(f.value)
	case f.role == hasEffect:
		u.raise(Writes, f.String()+" has side effects")
	case f.in(e.chdir) && !e.wraps:
		u.Dirs = append(u.Dirs, f.value)
	}
}

// descend looks at the subcommand, and reports whether there is a listed one.
func (e *entry) descend(u *Use, p *parsed) bool {
	if len(p.operands) == 0 {
		return false
	}
	name := p.operands[0]
	if u.Rest == nil {
		u.Rest = p.operands
		u.Harmless = u.Effect == Reads
	}
	if p.afterDashes {
		u.raise(cmp.Or(e.effect, Runs), "a word after -- may be no subcommand")
	}
	sub := subcommand(e.subs, name)
	if sub == nil {
		u.raise(cmp.Or(e.effect, Runs), "this subcommand is not known to be read-only")
		return false
	}
	// Shape leaves out the options before the subcommand, so the use is Plain only if they have no effect.
	shaped := u.Effect == Reads
	u.Shape = append(u.Shape, name.Text)
	sub.describe(u, p.operands[1:])
	u.Plain = u.Plain && shaped
	return true
}

func subcommand(subs []entry, name Arg) *entry {
	for i := range subs {
		if name.Kind == Known && has(subs[i].names, name.Text) {
			return &subs[i]
		}
	}
	return nil
}

// finish classifies a use that has no further subcommand.
func (e *entry) finish(u *Use, p *parsed) {
	switch e.effect {
	case Reads:
		if e.operands != 0 && p.exceeds(max(e.operands, 0)) && !p.has(e.lists) {
			u.raise(Writes, "with these operands it has side effects")
		}
	case Runs:
		u.raise(Runs, whyUnlisted)
	default:
		u.raise(e.effect, "it has side effects")
	}
	u.Plain = e.plain
	if u.Plain {
		for _, arg := range p.args {
			if strings.HasPrefix(arg.Text, "-") {
				u.Shape = append(u.Shape, arg.Text)
			}
		}
	}
}

// raise records an effect. The reason kept is the last one given for the highest effect.
func (u *Use) raise(effect Effect, why string) {
	if effect >= u.Effect {
		u.Effect, u.Why = effect, why
	}
}

func (u *Use) start(argv ...Arg) { u.Starts = append(u.Starts, Start{Argv: argv}) }

func (u *Use) startShell() {
	u.raise(Runs, "it hands a command to a shell")
	u.start(Arg{Text: "sh"}, Arg{Text: "-c"}, Arg{Kind: Supplied})
}

func (u *Use) mayStartAnything() {
	u.raise(Runs, "it may start a program")
	u.start(Arg{Kind: Supplied}, Arg{Kind: Supplied, Many: true})
}

// startCommand records a command given as one string, to which the program may add arguments.
// Plain words mean the same with a shell as without one.
func (u *Use) startCommand(command Arg) {
	argv := words(command.Text)
	switch {
	case command.Kind != Known:
		u.mayStartAnything()
	case len(argv) == 0:
	case strings.ContainsAny(command.Text, "|&;<>()$`\\\"'\n*?[#~{!") || strings.Contains(argv[0].Text, "="):
		u.startShell()
	default:
		u.start(append(argv, Arg{Kind: Supplied, Many: true})...)
	}
}

func words(text string) []Arg {
	var args []Arg
	for word := range strings.FieldsSeq(text) {
		args = append(args, Arg{Text: word})
	}
	return args
}

// has reports whether word is in a list separated by spaces.
func has(list, word string) bool {
	_, found := find(list, word)
	return found
}

// find looks for word, or for word followed by "=", in a list separated by spaces.
func find(list, word string) (takesValue, found bool) {
	if word == "" || strings.ContainsAny(word, " =") {
		return false, false
	}
	for from := 0; ; {
		at := strings.Index(list[from:], word)
		if at < 0 {
			return false, false
		}
		at += from
		from = at + len(word)
		takesValue = strings.HasPrefix(list[from:], "=")
		starts := at == 0 || list[at-1] == ' '
		ends := takesValue || from == len(list) || list[from] == ' '
		if starts && ends {
			return takesValue, true
		}
	}
}
