package catalogue

import (
	"slices"
	"strings"
)

// A flag is one option of a use.
type flag struct {
	dashes, name string
	role         role
	value        Arg
	attached     bool // the value of this short flag is in the same argument
}

type role uint8

const (
	unlisted role = iota
	harmless
	hasEffect
	startsCommand
)

func (f flag) String() string {
	const longest = 64
	return f.dashes + f.name[:min(len(f.name), longest)]
}

func (f flag) in(list string) bool { return list != "" && has(list, f.dashes+f.name) }

// parsed is a list of arguments, read as its program reads it.
type parsed struct {
	args     []Arg
	flags    []flag
	operands []Arg
	env      []Arg // what a wrapper passes to its command
	// unknown says why the reading may be wrong. From there on, an argument may be a flag or the
	// value of one, and is read as both.
	unknown string
	open    bool // a supplied argument may be any flag

	afterDashes bool // "--" ended the options
}

func (p *parsed) has(list string) bool {
	return slices.ContainsFunc(p.flags, func(f flag) bool { return f.in(list) })
}

// exceeds reports whether there may be more operands than limit.
func (p *parsed) exceeds(limit int) bool {
	anyNumber := slices.ContainsFunc(p.operands, func(a Arg) bool { return a.Unchecked() && a.Many })
	return anyNumber || len(p.operands) > limit
}

// doubt records the first reason why the arguments may not mean what they were read as.
func (p *parsed) doubt(why string) {
	if p.unknown == "" {
		p.unknown = why
	}
}

func (e *entry) parse(args []Arg) parsed {
	p := parsed{args: args}
	for i := 0; i < len(args); i++ {
		arg := args[i]
		e.noteSupplied(&p, arg)
		switch {
		case arg.is("--") && p.unknown == "":
			p.operands = append(p.operands, args[i+1:]...)
			p.afterDashes = true
			return p
		case len(arg.Text) > 1 && arg.Text[0] == '-' || arg.Text == "-" && arg.Kind != Known:
			if e.option(&p, arg, args[i+1:]) {
				i++
				if args[i].Many {
					e.noteSupplied(&p, args[i])
				}
			}
		case e.ordered || e.wraps || e.subs != nil:
			p.operands = args[i:]
			return p
		default:
			p.operands = append(p.operands, arg)
		}
	}
	return p
}

func (e *entry) noteSupplied(p *parsed, arg Arg) {
	if arg.mayHideOption() && !e.inert {
		p.open = true
		p.doubt("the arguments that it is supplied with may be flags")
	}
}

// option reads one argument that starts with a dash, and reports whether it takes the next as its value.
func (e *entry) option(p *parsed, arg Arg, following []Arg) bool {
	var f flag
	var wantsValue bool
	if e.oneDash || strings.HasPrefix(arg.Text, "--") {
		f, wantsValue = e.longOption(arg)
	} else {
		f, wantsValue = e.shortOptions(p, arg)
	}
	wantsValue = wantsValue && len(following) > 0
	if wantsValue {
		f.value = following[0]
	}
	if e.noGetopt && wantsValue && mayBeFlag(f.value) {
		p.doubt("the value of " + f.String() + " may be read as a flag")
	}
	p.add(f)
	return wantsValue && p.unknown == ""
}

// mayBeFlag reports whether arg starts with a dash and is no negative number.
func mayBeFlag(arg Arg) bool {
	rest, dashed := strings.CutPrefix(arg.Text, "-")
	return dashed && strings.Trim(rest, digits) != ""
}

func (p *parsed) add(f flag) {
	p.flags = append(p.flags, f)
	if f.role == unlisted || f.role == startsCommand {
		p.doubt("the flag " + f.String() + " is not known to be read-only")
	}
}

func (e *entry) longOption(arg Arg) (f flag, wantsValue bool) {
	name, value, attached := strings.Cut(strings.TrimPrefix(arg.Text[1:], "-"), "=")
	f = flag{dashes: "--", name: name, value: Arg{Text: value, Kind: arg.Kind}}
	if e.oneDash {
		f.dashes = "-"
	}
	if arg.Kind != Known && !attached {
		return f, false
	}
	for i, table := range [...]string{e.reads, e.writes} {
		_, long, _ := strings.Cut(table, " ")
		if takesValue, found := find(long, name); found {
			f.role = harmless + role(i)
			return f, takesValue && !attached
		}
	}
	// A flag with two dashes may be cut short.
	if f.in(e.starts) || !e.oneDash && name != "" && strings.Contains(" "+e.starts, " --"+name) {
		f.role = startsCommand
	}
	return f, f.role == startsCommand && !attached
}

// shortOptions reads a bundle such as -rn. It adds every flag to p but the last, which it returns.
func (e *entry) shortOptions(p *parsed, arg Arg) (f flag, wantsValue bool) {
	for rest := arg.Text[1:]; rest != ""; {
		var colons int
		f, colons = e.shortOption(rest[:1])
		rest = rest[1:]
		if colons > 0 || rest == "" && arg.Kind == Known {
			f.value = Arg{Text: rest, Kind: arg.Kind}
			f.attached = !f.value.is("")
			return f, colons == 1 && !f.attached
		}
		p.add(f)
	}
	return flag{dashes: arg.Text}, false // the bundle goes on with unknown letters
}

func (e *entry) shortOption(letter string) (f flag, colons int) {
	f = flag{dashes: "-", name: letter}
	if f.in(e.starts) {
		f.role = startsCommand
		return f, 1
	}
	for i, table := range [...]string{e.reads, e.writes} {
		short, _, _ := strings.Cut(table, " ")
		if _, after, found := strings.Cut(short, letter); found && letter != ":" {
			f.role = harmless + role(i)
			return f, len(after) - len(strings.TrimLeft(after, ":"))
		}
	}
	return f, 0
}
