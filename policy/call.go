package policy

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"wardgate/policy/catalogue"
	"wardgate/policy/paths"
	"wardgate/shell"
)

// A call is one program that a segment starts, itself or through a wrapper.
type call struct {
	name string // as typed, or AnyProgram
	base string // the last element of name, or of the file that it links to
	args []catalogue.Arg
	env  []catalogue.Arg
	dir  location
	use  catalogue.Use

	bare      bool // it is named without a folder
	shell     bool
	unchecked bool   // some argument is supplied at run time
	starter   string // the program that starts this one
	repeats   bool   // its starter may run it any number of times

	joined []string // the arguments as rules read them, made on first use
}

// A location is a directory, or as much as is known of it.
type location struct {
	path      string // absolute and clean, or empty if not known
	unchecked bool   // it will never be known
}

// maxPathBytes is the longest path that the kernel takes.
const maxPathBytes = 4096

func (l location) enter(dir catalogue.Arg) location {
	switch {
	case dir.Kind != catalogue.Known:
		return location{unchecked: l.unchecked || dir.Unchecked()}
	case path.IsAbs(dir.Text):
		l = location{path: path.Clean(dir.Text)}
	case l.path != "":
		l.path = path.Join(l.path, dir.Text)
	}
	if len(l.path) > maxPathBytes {
		return location{unchecked: true}
	}
	return l
}

// follow is enter, through symlinks if resolve is not nil.
func (l location) follow(dir catalogue.Arg, resolve func(string) (string, error)) location {
	if resolve != nil && dir.Kind == catalogue.Known && l.path != "" {
		dir.Text = paths.From(l.path, dir.Text)
		if resolved, err := resolve(dir.Text); err == nil {
			dir.Text = resolved
		}
	}
	return l.enter(dir)
}

// IsShell reports whether a program, by name or path, is a shell.
func IsShell(program string) bool { return catalogue.IsShell(path.Base(program)) }

// Invocations returns argv, and then the argv of each program that it starts in turn. A word that
// is not known is empty, in the result as in argv.
func Invocations(argv []string) (all [][]string) {
	args := knownArgs(argv)
	for i := range args {
		if args[i].Text == "" {
			args[i].Kind = catalogue.Later
		}
	}
	for _, c := range callsOf(&segment{argv: args}, nil) {
		words := []string{strings.TrimPrefix(c.name, AnyProgram)}
		for _, arg := range c.args {
			if arg.Kind != catalogue.Known {
				arg.Text = ""
			}
			words = append(words, arg.Text)
		}
		all = append(all, words)
		if c.use.Hidden != "" {
			all = append(all, []string{""})
		}
	}
	return all
}

func knownArgs(words []string) []catalogue.Arg {
	args := make([]catalogue.Arg, len(words))
	for i, word := range words {
		args[i].Text = word
	}
	return args
}

// callsOf lists the programs that a segment starts, outermost first. resolve may be nil.
func callsOf(s *segment, resolve func(string) (string, error)) []call {
	if len(s.argv) == 0 {
		return nil
	}
	calls := []call{newCall(s.argv, s.env, s.dir)}
	for i := 0; i < len(calls); i++ {
		if target, linked := calls[i].linkTarget(resolve); linked {
			calls = append(calls, target)
		}
		calls[i].move(calls[i].use.Dirs, resolve)
		if len(calls)+len(calls[i].use.Starts) > shell.MaxNesting {
			calls[i].use.Hidden = "the segment starts too many programs"
			break
		}
		for _, start := range calls[i].use.Starts {
			outer := &calls[i]
			inner := newCall(start.Argv, slices.Concat(outer.env, start.Env), outer.dir)
			inner.move(start.Dirs, resolve)
			inner.starter = outer.base
			inner.repeats = outer.repeats || inner.unchecked || outer.base == "find" || outer.base == "xargs"
			calls = append(calls, inner)
		}
	}
	return calls
}

func newCall(argv, env []catalogue.Arg, dir location) call {
	c := call{name: argv[0].Text, args: argv[1:], env: env, dir: dir}
	if argv[0].Kind != catalogue.Known {
		c.name = AnyProgram
	}
	folder, base := path.Split(c.name)
	if sub, found := strings.CutPrefix(base, "git-"); found && strings.Contains(folder, "git-core") {
		base, c.args = "git", slices.Concat([]catalogue.Arg{{Text: sub}}, c.args)
	}
	c.bare = folder == "" && base != AnyProgram
	c.unchecked = slices.ContainsFunc(c.args, catalogue.Arg.Unchecked)
	c.readAs(base)
	return c
}

// readAs takes the call to be of the program with that base name.
func (c *call) readAs(base string) {
	c.base = base
	c.shell = catalogue.IsShell(base)
	c.use = catalogue.Look(base, c.args)
	if c.foreign() && c.use.Effect < catalogue.Destroys {
		c.use.Effect, c.use.Why = catalogue.Runs, "it is not a program on the conclave's PATH"
		c.use.Plain, c.use.Harmless = false, false
	}
}

// foreign reports whether the program is named by a path outside the system's folders.
func (c *call) foreign() bool {
	folder, _ := path.Split(c.name)
	return folder != "" && !systemFolder(folder)
}

// linkTarget returns the call read as the system's program that its path is a symlink to, if
// there is one. A program such as busybox goes by the name that it is called with.
func (c *call) linkTarget(resolve func(string) (string, error)) (target call, linked bool) {
	if resolve == nil || !c.foreign() {
		return call{}, false
	}
	folder, base := path.Split(c.dir.follow(catalogue.Arg{Text: c.name}, resolve).path)
	if !systemFolder(folder) || base == c.base || isOneOf("busybox toybox coreutils")(base) {
		return call{}, false
	}
	target = *c
	target.readAs(base)
	return target, true
}

func systemFolder(folder string) bool {
	return folder == "/bin/" || folder == "/usr/bin/" || folder == "/usr/local/bin/"
}

// move follows options such as git -C.
func (c *call) move(dirs []catalogue.Arg, resolve func(string) (string, error)) {
	for _, dir := range dirs {
		c.dir = c.dir.follow(dir, resolve)
	}
}

func (c *call) readOnly() bool { return c.use.Effect == catalogue.Reads }

// transparent reports whether the call only starts other programs, and so needs no rights of its own.
func (c *call) transparent() bool { return c.readOnly() && len(c.use.Starts) > 0 }

// vague reports whether the call may be any use of its program.
func (c *call) vague() bool { return c.unchecked || c.use.Alias || c.dir.unchecked }

// text is an argument as rules read it: one that is not yet known stands for what it may become.
func text(arg catalogue.Arg) string { return cmp.Or(arg.Sample, arg.Text) }

func join(args []catalogue.Arg) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = text(arg)
	}
	return strings.Join(words, " ")
}
