package runner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"wardgate/shell"
	"wardgate/shell/expand"
	"wardgate/shell/format"
)

// option is an option of set or shopt. One without a bit stays as it starts, unless it is inert.
type option struct {
	bit    expand.Options
	letter byte
	starts bool
	inert  bool // it matters only at a prompt, so it may be turned either way
}

var setOptions = withPlain(map[string]option{
	"allexport":            {bit: expand.AllExport, letter: 'a'},
	"braceexpand":          {letter: 'B', starts: true},
	"errexit":              {bit: expand.ErrExit, letter: 'e'},
	"errtrace":             {bit: expand.ErrTrace, letter: 'E'},
	"functrace":            {bit: expand.FuncTrace, letter: 'T'},
	"hashall":              {letter: 'h', starts: true, inert: true},
	"histexpand":           {letter: 'H', inert: true},
	"interactive-comments": {starts: true, inert: true},
	"keyword":              {letter: 'k'},
	"monitor":              {letter: 'm'},
	"noclobber":            {bit: expand.NoClobber, letter: 'C'},
	"noexec":               {bit: expand.NoExec, letter: 'n'},
	"noglob":               {bit: expand.NoGlob, letter: 'f'},
	"notify":               {letter: 'b', inert: true},
	"nounset":              {bit: expand.NoUnset, letter: 'u'},
	"onecmd":               {letter: 't'},
	"physical":             {bit: expand.Physical, letter: 'P'},
	"pipefail":             {bit: expand.PipeFail},
	"privileged":           {letter: 'p', inert: true},
	"verbose":              {letter: 'v'},
	"xtrace":               {bit: expand.XTrace, letter: 'x'},
}, map[option]string{
	{}:            "posix",
	{inert: true}: "emacs history ignoreeof nolog vi",
})

var shoptOptions = withPlain(map[string]option{
	"dotglob":            {bit: expand.DotGlob},
	"expand_aliases":     {bit: expand.ExpandAliases},
	"extglob":            {bit: expand.ExtGlob},
	"failglob":           {bit: expand.FailGlob},
	"globstar":           {bit: expand.GlobStar},
	"inherit_errexit":    {bit: expand.InheritErrExit},
	"lastpipe":           {bit: expand.LastPipe},
	"nocaseglob":         {bit: expand.NoCaseGlob},
	"nocasematch":        {bit: expand.NoCaseMatch},
	"nullglob":           {bit: expand.NullGlob},
	"patsub_replacement": {bit: expand.PatsubReplacement},
	"xpg_echo":           {bit: expand.XpgEcho},
}, map[option]string{
	{}: "assoc_expand_once cdable_vars compat31 compat32 compat40 compat41 compat42 compat43 compat44 execfail " +
		"extdebug localvar_inherit localvar_unset login_shell restricted_shell varredir_close",
	{starts: true}: "extquote globskipdots sourcepath",
	{inert: true}: "autocd cdspell checkhash checkjobs direxpand dirspell gnu_errfmt histappend histreedit histverify " +
		"huponexit lithist mailwarn no_empty_cmd_completion noexpand_translation progcomp_alias shift_verbose",
	{inert: true, starts: true}: "checkwinsize cmdhist complete_fullquote force_fignore globasciiranges hostcomplete " +
		"interactive_comments progcomp promptvars",
})

func withPlain(options map[string]option, plain map[option]string) map[string]option {
	for o, names := range plain {
		for name := range strings.FieldsSeq(names) {
			options[name] = o
		}
	}
	return options
}

func (s *interpreter) isOn(name string, o option) bool {
	return s.Options.Has(o.bit) || o.starts != s.inert[name]
}

func (s *interpreter) turn(name string, o option, on bool) error {
	switch {
	case o.bit != 0:
		s.Options.Turn(o.bit, on)
	case o.inert:
		s.inert = with(s.inert, name, on != o.starts)
	case on != o.starts:
		return shell.Unsupported("changing the option "+name, "leave it out")
	}
	return nil
}

func (s *interpreter) optionsOn(table map[string]option) string {
	names := slices.Sorted(maps.Keys(table))
	return strings.Join(slices.DeleteFunc(names, func(name string) bool { return !s.isOn(name, table[name]) }), ":")
}

func optionByLetter(letter byte) string {
	for name, o := range setOptions {
		if o.letter == letter {
			return name
		}
	}
	return ""
}

// optionLetters is $-.
func (s *interpreter) optionLetters() string {
	return strings.Map(func(letter rune) rune {
		if name := optionByLetter(byte(letter)); name != "" && !s.isOn(name, setOptions[name]) {
			return -1
		}
		return letter
	}, "abefhkmnptuvxBCEHPTc")
}

func (s *interpreter) set(args []string) (code int, err error) {
	if len(args) == 0 {
		return s.listValues()
	}
	for len(args) > 0 && args[0] != "" && (args[0][0] == '-' || args[0][0] == '+') {
		arg := args[0]
		args = args[1:]
		if arg == "--" {
			return 0, s.setArgs(args)
		} else if arg == "-" {
			s.Options.Turn(expand.XTrace, false)
			break
		}
		for i := 1; i < len(arg) && err == nil; i++ {
			name := optionByLetter(arg[i])
			switch {
			case arg[i] == 'o' && (len(args) == 0 || strings.HasPrefix(args[0], "-") || strings.HasPrefix(args[0], "+")):
				_, err = s.listOptions(true, nil, arg[0] == '+')
				continue
			case arg[i] == 'o':
				name, args = args[0], args[1:]
			case name == "":
				return 0, usageError(arg[:1] + arg[i:i+1] + ": invalid option")
			}
			o, known := setOptions[name]
			if !known {
				return 0, usageError(name + ": invalid option name")
			}
			err = s.turn(name, o, arg[0] == '-')
		}
		if err != nil {
			return 0, err
		}
	}
	if len(args) == 0 {
		return 0, nil
	}
	return 0, s.setArgs(args)
}

// setArgs counts the longest list that the frame has had against the shell's memory.
func (s *interpreter) setArgs(args []string) error {
	s.Args, s.argsSet = args, true
	grown := max(s.Expanded()-s.argBytes, 0)
	s.argBytes += grown
	return s.Hold(grown)
}

func (s *interpreter) listValues() (int, error) {
	quote := func(value string) string {
		if value == "" {
			return ""
		}
		return format.IfNeeded(value, format.Single)
	}
	for _, name := range s.Names() {
		if v := s.Variable(name); v.IsSet {
			if _, err := s.print(name + "=" + v.Quoted(quote) + "\n"); err != nil {
				return 0, err
			}
		}
	}
	return 0, nil
}

func tableOf(ofSet bool) map[string]option {
	if ofSet {
		return setOptions
	}
	return shoptOptions
}

// listOptions prints the named options, or all, as a table or as the commands that would set them.
func (s *interpreter) listOptions(ofSet bool, names []string, asCommands bool) (int, error) {
	if names == nil {
		names = slices.Sorted(maps.Keys(tableOf(ofSet)))
	}
	var lines []string
	for _, name := range names {
		state, setFlag := "off", "+o"
		shoptFlag := "-u"
		if s.isOn(name, tableOf(ofSet)[name]) {
			state, setFlag = "on", "-o"
			shoptFlag = "-s"
		}
		switch {
		case !asCommands:
			lines = append(lines, fmt.Sprintf("%-15s\t%s", name, state))
		case ofSet:
			lines = append(lines, "set "+setFlag+" "+name)
		default:
			lines = append(lines, "shopt "+shoptFlag+" "+name)
		}
	}
	return s.printLines(0, lines)
}

func (s *interpreter) shopt(args []string) (code int, err error) {
	flags, names, err := parseFlags(args, "opqsu")
	if err != nil {
		return 0, err
	} else if flags.has('s') && flags.has('u') {
		return s.fail(codeFailed, "shopt: cannot set and unset shell options simultaneously")
	}
	table, turns := tableOf(flags.has('o')), flags.has('s') || flags.has('u')
	listed := []string{}
	if len(names) == 0 {
		listed = slices.DeleteFunc(slices.Sorted(maps.Keys(table)), func(name string) bool {
			return turns && s.isOn(name, table[name]) != flags.has('s')
		})
	}
	for i := 0; i < len(names) && err == nil; i++ {
		switch o, known := table[names[i]]; {
		case !known:
			code, err = s.fail(codeFailed, "shopt: %s: invalid shell option name", names[i])
		case turns:
			err = s.turn(names[i], o, flags.has('s'))
		default:
			listed = append(listed, names[i])
			code = max(code, truth(s.isOn(names[i], o)))
		}
	}
	if err == nil && !flags.has('q') {
		_, err = s.listOptions(flags.has('o'), listed, flags.has('p'))
	}
	return code, err
}
