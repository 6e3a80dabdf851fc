package policy

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"

	"wardgate/internal/conffile"
	"wardgate/policy/catalogue"
	"wardgate/shell"
)

// maxReadings bounds the places at which the subcommand of an unlisted program is looked for.
const maxReadings = 32

func compileCommandRules(rules []Rule) ([]*rule, error) {
	return compileRules(rules, ruleKind{prepareCommandRule, matchesCommandExample})
}

func prepareCommandRule(r *rule) error {
	m := r.Match
	r.subject, r.cwd = compileGlob(m.Command, r.Action), compileGlob(m.CwdPattern, r.Action)
	if !r.cwd.open && !r.cwd.all {
		r.cwd.prefix = path.Join("/", m.CwdPattern)
	}
	if folder, base := path.Split(m.Command); folder == "" || !strings.Contains(base, "*") {
		r.program = compileGlob(base, r.Action)
	}
	if r.namesOne() {
		r.onlyName = r.program.prefix
	}
	for _, arg := range m.Args {
		r.args = append(r.args, compileGlob(arg, r.Action))
		r.args[len(r.args)-1].all = arg == "*" // "" is the empty argument
	}
	const wrongKind = "this belongs to an endpoint's rules; " +
		"a conclave's match on command, args, args_pattern, cwd_pattern and read_only"
	return cmp.Or(
		conffile.At(errorIf(m.Method != "", wrongKind), "match", "method"),
		conffile.At(errorIf(m.Operation != "", wrongKind), "match", "operation"),
		conffile.At(errorIf(m.Ref != "", wrongKind), "match", "ref"),
		conffile.At(errorIf(m.Path != "", wrongKind), "match", "path"),
		conffile.At(errorIf(strings.ContainsAny(m.Command, " \t\n") && !strings.Contains(m.Command, "/"),
			"give only the program's name, and put its arguments in args"), "match", "command"),
		conffile.At(errorIf(m.Args != nil && len(m.Args) == 0,
			`an empty list would match any arguments: remove it, or write args_pattern: "^$" for none`), "match", "args"),
		conffile.At(errorIf(strings.HasSuffix(m.Command, "/"),
			"give a program, or end a folder with /*"), "match", "command"),
		conffile.At(errorIf(r.cwd.open && m.CwdPattern[0] != '/' && m.CwdPattern[0] != '*',
			"the directory is matched as an absolute path: start with / or **/"), "match", "cwd_pattern"),
	)
}

// matchesCommandExample reports whether the rule matches any program that a line starts.
// An example may begin with "cd /dir &&" to say where it runs.
func matchesCommandExample(r *rule, example string) (matched bool, err error) {
	plan, err := shell.Parse(example)
	if err != nil {
		return false, err
	}
	programs := 0
	trace(plan, location{path: "/"}, false, func(s *segment) {
		for _, c := range callsOf(s, nil) {
			programs++
			matched = matched || r.matchesCall(&c, &pathContext{})
		}
	})
	if programs == 0 {
		return false, errors.New("the example runs no command")
	}
	return matched, nil
}

// matchesCall reads an allow rule narrowly, and an ask or deny rule so as to catch every spelling.
func (r *rule) matchesCall(c *call, s *pathContext) bool {
	if r.onlyName != "" && r.onlyName != c.name && c.bare {
		return false // a fast path for the usual case
	}
	if r.Action == Allow {
		return r.covers(c, s)
	}
	// An ask rule matches a shell only by its name, since a wildcard would soften the default denial.
	return (!c.shell || r.Action == Deny || r.namesOne()) && r.catches(c, s)
}

func (r *rule) namesOne() bool { return !r.subject.all && !r.subject.open }

// covers reports whether the call is sure to be what the rule describes, as far as can be known yet.
func (r *rule) covers(c *call, s *pathContext) bool {
	if !r.coversName(c) || !r.fitsEffect(c) {
		return false
	}
	if !r.cwd.all && (c.dir.unchecked || c.dir.path != "" && !s.anyName(c.dir.path, r.cwd.match)) {
		return false
	}
	if r.pattern != nil && c.unchecked {
		return false
	}
	return r.coversArgs(c, c.args, 0) || c.use.Harmless && r.coversArgs(c, c.use.Rest, 1)
}

func (r *rule) coversName(c *call) bool {
	switch {
	case c.name == AnyProgram:
		return r.subject.all
	case c.shell && !r.namesOne():
		return false
	case c.name != c.base: // a path, which only a path or a lone * covers
		return r.subject.all || strings.Contains(r.Match.Command, "/") && r.subject.match(c.name)
	}
	if r.subject.match(c.name) {
		return true
	}
	folder, found := strings.CutSuffix(r.Match.Command, c.name)
	return found && systemFolder(folder)
}

func (r *rule) fitsEffect(c *call) bool {
	return r.Match.ReadOnly == nil || *r.Match.ReadOnly == c.readOnly()
}

// coversArgs matches args, which are those of the call's reading of the given index.
func (r *rule) coversArgs(c *call, args []catalogue.Arg, reading int) bool {
	if len(args) < len(r.args) {
		return false
	}
	for i := range r.args {
		if args[i].Unchecked() || !r.args[i].match(text(args[i])) {
			return false
		}
	}
	return r.pattern == nil || r.pattern.MatchString(c.readings()[reading])
}

// catches reports whether the call may be what the rule describes.
func (r *rule) catches(c *call, s *pathContext) bool {
	if c.name != AnyProgram && !r.catchesName(c) || !r.fitsEffect(c) {
		return false
	}
	if !r.cwd.all && !c.dir.unchecked && (c.dir.path == "" || !s.anyName(c.dir.path, r.cwd.match)) {
		return false
	}
	if c.use.Alias {
		return true
	}
	if len(r.args) > 0 && !r.catchesArgs(c.args, c.use.Rest == nil) && !r.catchesArgs(c.use.Rest, false) {
		return false
	}
	return r.pattern == nil || c.unchecked || len(c.readings()) > maxReadings ||
		slices.ContainsFunc(c.readings(), r.pattern.MatchString)
}

func (r *rule) catchesName(c *call) bool {
	if r.program.match(c.base) || r.subject.match(c.name) {
		return true
	}
	if c.name == c.base {
		return r.subject.open && (r.subject.match("/usr/bin/"+c.name) || r.subject.match("/bin/"+c.name))
	}
	clean := path.Clean(c.name)
	return r.subject.match(clean) || !path.IsAbs(clean) && r.subject.match("./"+clean) ||
		r.subject.match(c.dir.enter(catalogue.Arg{Text: c.name}).path)
}

// catchesArgs finds the rule's flags anywhere in args, and its other words in order, with nothing
// but options before and between them. Unless skipFirst is set, args starts with the first word.
func (r *rule) catchesArgs(args []catalogue.Arg, skipFirst bool) bool {
	at := []int{0} // where the next word may stand
	if skipFirst {
		at = pastOptions(args, at)
	}
	for i := range r.args {
		want := &r.args[i]
		if isFlag(r.Match.Args[i]) {
			if !slices.ContainsFunc(args, want.catchesFlag) && !hasLetters(args, r.Match.Args[i]) {
				return false
			}
			at = pastOptions(args, at)
			continue
		}
		var next []int
		for _, j := range at {
			switch {
			case j == len(args):
			case args[j].Unchecked():
				return true
			case want.catchesWord(text(args[j])):
				next = append(next, j+1)
			}
		}
		if at = pastOptions(args, next); len(at) == 0 {
			return false
		}
	}
	return true
}

// pastOptions adds to ascending positions those that can be reached by skipping options, each of
// which may take a value.
func pastOptions(args []catalogue.Arg, from []int) (reached []int) {
	for _, i := range from {
		if len(reached) > 0 && i <= reached[len(reached)-1] {
			continue
		}
		reached = append(reached, i)
		for i < len(args) && (isFlag(args[i].Text) || i > 0 && takesValue(args[i-1].Text)) {
			i++
			reached = append(reached, i)
		}
	}
	return reached
}

func isFlag(word string) bool { return len(word) > 1 && word[0] == '-' }

func takesValue(word string) bool {
	return isFlag(word) && word != "--" && !strings.Contains(word, "=")
}

func (g *glob) catchesWord(word string) bool {
	return g.match(word) ||
		strings.Contains(word, "/") && (g.match(path.Clean(word)) || g.open && g.match(path.Base(word)))
}

// catchesFlag also finds a flag that has a value attached, or is cut short.
func (g *glob) catchesFlag(arg catalogue.Arg) bool {
	name, _, _ := strings.Cut(arg.Text, "=")
	return arg.Kind == catalogue.Supplied || g.match(arg.Text) || g.match(name) || abbreviates(name, g.prefix)
}

func abbreviates(word, long string) bool {
	return len(word) > len("--") && strings.HasPrefix(word, "--") && strings.HasPrefix(long, word)
}

// hasLetters reports whether args hold every letter of a short bundle such as -rf, in any bundles.
// A longer word, such as -delete, is one flag.
func hasLetters(args []catalogue.Arg, bundle string) bool {
	const longest = len("-fdx")
	return len(bundle) <= longest && !strings.ContainsFunc(bundle[1:], func(letter rune) bool {
		return !slices.ContainsFunc(args, func(arg catalogue.Arg) bool { return inBundle(arg.Text, string(letter)) })
	})
}

// inBundle reports whether word is a bundle of short flags with any of the letters.
func inBundle(word, letters string) bool {
	return isFlag(word) && word[1] != '-' && strings.ContainsAny(word[1:], letters)
}

// readings returns the joined arguments: all of them, and then from each place at which the
// subcommand may stand.
func (c *call) readings() []string {
	if c.joined != nil {
		return c.joined
	}
	all := join(c.args)
	c.joined = []string{all}
	if c.use.Listed {
		if c.use.Rest != nil {
			c.joined = append(c.joined, join(c.use.Rest))
		}
		return c.joined
	}
	for _, i := range pastOptions(c.args, []int{0})[1:] {
		all = all[min(len(text(c.args[i-1]))+1, len(all)):]
		if i < len(c.args) && !isFlag(c.args[i].Text) {
			c.joined = append(c.joined, all)
		}
	}
	return c.joined
}
