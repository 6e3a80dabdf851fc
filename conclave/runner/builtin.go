package runner

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"syscall"
	"time"

	"wardgate/shell"
	"wardgate/shell/expand"
	"wardgate/shell/format"
)

// A builtin returns its exit code. A [usageError] gives 2, and an [*expand.Error] 1.
type builtin func(s *interpreter, args []string) (int, error)

// builtinNamed returns nil for a builtin that needs its whole segment, or is refused.
func builtinNamed(name string) builtin {
	switch name {
	case ":", "true":
		return func(*interpreter, []string) (int, error) { return 0, nil }
	case "false":
		return func(*interpreter, []string) (int, error) { return codeFailed, nil }
	case ".", "source":
		return (*interpreter).source
	case "[":
		return (*interpreter).bracket
	case "alias":
		return (*interpreter).alias
	case "builtin":
		return (*interpreter).notBuiltin
	case "caller":
		return (*interpreter).caller
	case "cd":
		return (*interpreter).cd
	case "command":
		return (*interpreter).command
	case "dirs":
		return (*interpreter).dirs
	case "disown":
		return (*interpreter).disown
	case "echo":
		return (*interpreter).echo
	case "eval":
		return (*interpreter).eval
	case "exit":
		return (*interpreter).exit
	case "getopts":
		return (*interpreter).getopts
	case "hash":
		return (*interpreter).hash
	case "jobs":
		return (*interpreter).jobs
	case "kill":
		return (*interpreter).kill
	case "let":
		return (*interpreter).let
	case "mapfile", "readarray":
		return (*interpreter).mapfile
	case "popd":
		return (*interpreter).popd
	case "printf":
		return (*interpreter).printf
	case "pushd":
		return (*interpreter).pushd
	case "pwd":
		return (*interpreter).pwd
	case "read":
		return (*interpreter).readLine
	case "return":
		return (*interpreter).leaveFunction
	case "set":
		return (*interpreter).set
	case "shift":
		return (*interpreter).shift
	case "shopt":
		return (*interpreter).shopt
	case "test":
		return (*interpreter).test
	case "trap":
		return (*interpreter).trap
	case "type":
		return (*interpreter).describe
	case "ulimit":
		return (*interpreter).ulimit
	case "umask":
		return (*interpreter).setUmask
	case "unalias":
		return (*interpreter).unalias
	case "unset":
		return (*interpreter).unset
	case "wait":
		return (*interpreter).wait
	}
	return nil
}

func (s *interpreter) runBuiltin(seg *segment) (code int, err error) {
	name, args := seg.argv[seg.name], seg.argv[seg.name+1:]
	switch run := builtinNamed(name); {
	case run != nil:
		code, err = run(s, args)
	case name == "break", name == "continue":
		code, err = s.leaveLoop(name, args)
	case name == "declare", name == "typeset", name == "local", name == "export", name == "readonly":
		code, err = s.declare(seg)
	case name == "exec" && (len(args) == 0 || args[0] == "--"):
		s.files.keep(seg.ownMark)
	case name == "exec":
		err = shell.Unsupported("exec with a flag", "use env")
	default:
		err = shell.Unsupported("the builtin "+name, "leave it out, or use bash -c where a rule allows that")
	}
	if err == nil {
		return code, nil
	} else if problem, ok := errors.AsType[usageError](err); ok {
		return s.fail(codeMisuse, "%s: %s", name, problem)
	}
	return s.recovered(name+": ", code, err)
}

// usageError is a builtin's complaint about its arguments.
type usageError string

func (e usageError) Error() string { return string(e) }

// flags are those that a builtin was given, with their values.
type flags map[byte]string

func (f flags) has(letter byte) bool {
	_, given := f[letter]
	return given
}

// parseFlags reads the flags that spec lists, as getopt(3) does.
func parseFlags(args []string, spec string) (given flags, rest []string, err error) {
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		letters := args[0][1:]
		args = args[1:]
		if letters == "-" {
			break
		} else if given == nil {
			given = flags{}
		}
		for letters != "" {
			letter, at := letters[0], strings.IndexByte(spec, letters[0])
			letters = letters[1:]
			switch {
			case at < 0 || letter == ':':
				return nil, nil, usageError("-" + string(letter) + ": invalid option")
			case !strings.HasPrefix(spec[at+1:], ":"):
				given[letter] = ""
			case letters != "":
				given[letter], letters = letters, ""
			case len(args) == 0:
				return nil, nil, usageError("-" + string(letter) + ": option requires an argument")
			default:
				given[letter], args = args[0], args[1:]
			}
		}
	}
	return given, args, nil
}

func parseNumber(text string) (int64, bool) {
	n, err := strconv.ParseInt(strings.Trim(text, " \t\n"), 10, 64)
	return n, err == nil
}

// print writes a builtin's output, and returns its exit code.
func (s *interpreter) print(text string) (int, error) {
	err := s.write(1, text)
	if err == nil {
		return 0, nil
	}
	errno, ok := fileProblem(err)
	if _, trapped := s.traps["SIGPIPE"]; errno == syscall.EPIPE && !trapped {
		return 0, &killed{syscall.SIGPIPE}
	} else if ok {
		return 0, &expand.Error{Message: "write error: " + strerror(errno)}
	}
	return 0, err
}

// printLines is print for a builtin that has its own exit code.
func (s *interpreter) printLines(code int, lines []string) (int, error) {
	for _, line := range lines {
		if _, err := s.print(line + "\n"); err != nil {
			return 0, err
		}
	}
	return code, nil
}

// copyInput is $(<file).
func (s *interpreter) copyInput() (int, error) {
	text, err := s.readAll(s.files.get(0))
	if _, unreadable := fileProblem(err); unreadable {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return s.print(text)
}

func (s *interpreter) echo(args []string) (int, error) {
	end, escapes := "\n", s.Options.Has(expand.XpgEcho)
	isFlag := func(arg string) bool { return len(arg) > 1 && arg[0] == '-' && strings.Trim(arg[1:], "neE") == "" }
	for ; len(args) > 0 && isFlag(args[0]); args = args[1:] {
		for _, letter := range args[0][1:] {
			if letter == 'n' {
				end = ""
			} else {
				escapes = letter == 'e'
			}
		}
	}
	if !escapes {
		return s.print(strings.Join(args, " ") + end)
	}
	var words []string
	for _, arg := range args {
		word, stopped := format.Unescape(arg, format.Echo)
		words = append(words, word)
		if stopped {
			end = ""
			break
		}
	}
	return s.print(strings.Join(words, " ") + end)
}

func (s *interpreter) printf(args []string) (int, error) {
	flags, args, err := parseFlags(args, "v:")
	if err != nil {
		return 0, err
	} else if len(args) == 0 {
		return 0, usageError("usage: printf [-v var] format [arguments]")
	}
	p := format.Printf{Args: args[1:], MaxBytes: shell.MaxExpandedBytes, Zone: s.zone}
	if err := p.Format(args[0]); errors.Is(err, format.ErrTooLong) {
		return 0, shell.TooMuchText()
	} else if err != nil {
		return 0, shell.Unsupported(err.Error(), "use /usr/bin/printf")
	}
	for _, problem := range p.Problems {
		s.warn("printf: %s", problem)
	}
	if !flags.has('v') {
		_, err = s.print(string(p.Output))
		return truth(!p.Failed), err
	}
	ref, err := s.ParseRef(flags['v'])
	if _, invalid := errors.AsType[*expand.Error](err); invalid {
		return 0, usageError(err.Error())
	} else if err != nil {
		return 0, err
	}
	value, _, _ := strings.Cut(string(p.Output), "\x00")
	return truth(!p.Failed), s.Assign(&expand.Assignment{Ref: ref, Value: value})
}

func (s *interpreter) zone() *time.Location {
	name, _ := s.Lookup("TZ")
	if !s.Exports("TZ") {
		return time.Local
	} else if zone, err := time.LoadLocation(name); err == nil {
		return zone
	}
	return time.UTC
}

func (s *interpreter) let(args []string) (int, error) {
	if len(args) == 0 {
		return s.fail(codeFailed, "let: expression expected")
	}
	var n int64
	var err error
	for i := 0; i < len(args) && err == nil; i++ {
		n, err = s.Evaluate(args[i])
	}
	return truth(n != 0), err
}

// operand reads the optional number after exit, return, shift, break and continue. A second one drops the input line.
func (s *interpreter) operand(name string, args []string, absent int) (n int64, valid bool, err error) {
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	if len(args) == 0 {
		return int64(absent), true, nil
	}
	if n, valid = parseNumber(args[0]); !valid {
		s.warn("%s: %s: numeric argument required", name, args[0])
	} else if len(args) > 1 {
		s.warn("%s: too many arguments", name)
		s.last = status{code: codeFailed}
		return 0, false, errExit
	}
	return n, valid, nil
}

// leave is exit and return.
func (s *interpreter) leave(name string, args []string, absent int, how error) (int, error) {
	code, valid, err := s.operand(name, args, absent)
	if err != nil {
		return 0, err
	} else if !valid {
		code = codeMisuse
	}
	s.last = status{code: int(code & math.MaxUint8)}
	return s.last.code, how
}

func (s *interpreter) exit(args []string) (int, error) {
	if s.inTrap == onExit {
		return s.leave("exit", args, s.codeBeforeTrap, errExit)
	}
	return s.leave("exit", args, s.last.code, errExit)
}

func (s *interpreter) leaveFunction(args []string) (int, error) {
	if s.calls == nil {
		return 0, usageError("can only `return' from a function or sourced script")
	}
	return s.leave("return", args, s.last.code, errReturn)
}

func (s *interpreter) leaveLoop(name string, args []string) (int, error) {
	if s.loops == 0 {
		return s.fail(0, "%s: only meaningful in a `for', `while', or `until' loop", name)
	}
	loops, valid, err := s.operand(name, args, 1)
	switch {
	case err != nil:
		return 0, err
	case !valid:
		s.last.code |= codeSignalled
		return 0, errExit
	case loops < 1:
		s.warn("%s: %d: loop count out of range", name, loops)
		if err := s.finish(status{code: codeFailed}); err != nil {
			return 0, err
		}
		return 0, &jump{loops: s.loops}
	}
	s.last = status{}
	return 0, &jump{loops: int(min(loops, int64(s.loops))), resume: name == "continue"}
}

func (s *interpreter) shift(args []string) (int, error) {
	n, valid, err := s.operand("shift", args, 1)
	if n < 0 {
		s.warn("shift: %d: shift count out of range", n)
	}
	if !valid || n < 0 || n > int64(len(s.Args)) {
		return codeFailed, err
	}
	s.Args = s.Args[n:]
	return 0, nil
}
