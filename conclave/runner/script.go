package runner

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"wardgate/shell"
	"wardgate/shell/expand"
)

// script is a text whose commands run: the line, or what eval, source or trap brings.
type script struct {
	name      string
	late      bool // the line's decision does not cover its commands
	firstLine int  // what $LINENO adds to a command's line
	size      int
	kept      atomic.Bool // a function keeps its plan alive, and that has been counted
}

// planBytes is about what a plan takes for each byte of its text.
const planBytes = 8

// function is a definition. It never changes.
type function struct {
	*shell.Command
	script             *script
	aliases            map[string]string
	exported, readOnly bool
}

// call is a running function or sourced file.
type call struct {
	name, source string
	line         int // from which it was called
	outer        *call
}

// file is the name that bash gives to the text of a call.
func (c *call) file() string {
	if c.source == shellName {
		return "environment"
	}
	return c.source
}

// with returns a copy of a map that subshells may share, with one entry set.
func with[K comparable, V any](shared map[K]V, key K, value V) map[K]V {
	changed := make(map[K]V, len(shared)+1)
	maps.Copy(changed, shared)
	changed[key] = value
	return changed
}

// without is [with] for an entry that goes.
func without[V any](shared map[string]V, key string) map[string]V {
	changed := maps.Clone(shared)
	delete(changed, key)
	return changed
}

// maxDefinitions bounds the functions of a shell, and its aliases.
const maxDefinitions = 2000

func (s *interpreter) define(c *shell.Command) (int, error) {
	f := &function{Command: c, script: s.script, aliases: s.readAliases}
	if old := s.functions[c.Name]; old != nil && old.readOnly {
		return s.fail(codeFailed, "%s: readonly function", c.Name)
	} else if old != nil {
		f.exported = old.exported
	} else if len(s.functions) >= maxDefinitions {
		return 0, &shell.LimitError{What: "functions", Max: maxDefinitions}
	}
	s.functions = with(s.functions, c.Name, f)
	if s.script.kept.Swap(true) {
		return 0, nil
	}
	return 0, s.Hold(s.script.size * planBytes)
}

// descend runs body in a new frame.
func (s *interpreter) descend(body func() error) error {
	outer, current := s.frame, s.current
	if s.depth >= MaxDepth {
		return &shell.LimitError{What: "nested calls of functions, eval and source", Max: MaxDepth}
	}
	s.depth++
	s.argBytes = 0
	err := body()
	s.Drop(s.argBytes)
	s.frame = outer
	if err == nil {
		s.current = current
	}
	return err
}

func (s *interpreter) callFunction(f *function, args []string) (int, error) {
	outerArgs, hidden := s.Args, s.hideTraps()
	s.Enter(true)
	err := s.descend(func() error {
		s.calls = &call{name: f.Name, source: f.script.name, line: s.lineNumber(), outer: s.calls}
		s.script, s.readAliases = f.script, f.aliases
		s.Args, s.loops = args, 0
		return s.returned(s.runList(f.Body))
	})
	if errors.Is(err, errExit) && s.traps[onExit].active() { // the trap still sees the function's variables
		err = cmp.Or(s.runTrap(onExit), err)
	}
	s.Leave()
	s.Args = outerArgs
	s.restoreTraps(hidden)
	return s.last.code, err
}

// returned ends a function or a sourced file.
func (s *interpreter) returned(err error) error {
	if err != nil && !errors.Is(err, errReturn) {
		return err
	}
	return s.runTrap(onReturn)
}

func (s *interpreter) callStack(variable string) *expand.Variable {
	var values []string
	for c := s.calls; c != nil; c = c.outer {
		switch variable {
		case "FUNCNAME":
			values = append(values, c.name)
		case "BASH_LINENO":
			values = append(values, strconv.Itoa(c.line))
		default:
			values = append(values, c.file())
		}
	}
	if variable == "FUNCNAME" && s.Local() == expand.Global {
		return nil
	}
	return expand.List(values...)
}

// runText runs text that only the running line has. Each of its segments is late.
func (s *interpreter) runText(text, name string, firstLine int) error {
	plan, err := shell.ParseScript(text)
	malformed, _ := errors.AsType[*shell.SyntaxError](err)
	if plan == nil {
		return err
	}
	defer s.Drop(len(text) * planBytes)
	if err := s.Hold(len(text) * planBytes); err != nil {
		return err
	}
	return s.descend(func() error {
		s.script = &script{name: name, late: true, firstLine: firstLine, size: len(text)}
		if len(plan.Body) == 0 {
			s.last = status{}
		}
		err := s.runLines(plan.Body)
		if err == nil && malformed != nil {
			s.warn("%v", malformed)
			s.last = status{code: codeMisuse}
		}
		return err
	})
}

func (s *interpreter) eval(args []string) (int, error) {
	_, args, err := parseFlags(args, "")
	if err != nil {
		return 0, err
	}
	s.traceLevel++
	err = s.runText(strings.Join(args, " "), s.script.name, s.lineNumber()-1)
	s.traceLevel--
	return s.last.code, err
}

// findSourced finds the file that source is to read, which is then checked by its path.
func (s *interpreter) findSourced(seg *segment) error {
	at := seg.name + 1
	if name := seg.argv[seg.name]; name != "source" && name != "." {
		return nil
	} else if at < len(seg.argv) && seg.argv[at] == "--" {
		seg.argv = slices.Delete(seg.argv, at, at+1)
	}
	if at == len(seg.argv) || strings.Contains(seg.argv[at], "/") {
		return nil
	}
	found, err := s.search(seg.argv[at], false, false)
	if len(found) > 0 {
		seg.argv[at] = found[0]
	}
	return err
}

func (s *interpreter) readFile(r *redirect) (string, error) {
	f, err := s.open(r)
	if err != nil {
		return "", err
	}
	defer f.release()
	return s.readAll(f)
}

func (s *interpreter) readScript(name string) (string, error) {
	r := &redirect{Redirect: shell.Redirect{FD: -1, Op: shell.ReadFile}, text: name}
	if err := s.locate(r); err != nil {
		return "", err
	}
	return s.readFile(r)
}

func (s *interpreter) source(args []string) (int, error) {
	if len(args) == 0 {
		return 0, usageError("filename argument required")
	}
	text, err := s.readScript(args[0])
	if errno, ok := fileProblem(err); ok {
		return s.fail(codeFailed, "%s: %s", args[0], strerror(errno))
	} else if err != nil {
		return 0, err
	}
	if given, outer := args[1:], s.Args; len(given) > 0 {
		s.Args = given
		defer func() {
			if s.Local() != expand.Global || !s.argsSet {
				s.Args = outer
			}
		}()
		s.argsSet = false
	}
	s.traceLevel++
	err = s.descend(func() error {
		s.calls = &call{name: "source", source: args[0], line: s.lineNumber(), outer: s.calls}
		return s.returned(s.runText(text, args[0], 0))
	})
	s.traceLevel--
	return s.last.code, err
}

// runScriptFile runs an executable that has no #! line, as bash does: in a shell that starts afresh.
func (s *interpreter) runScriptFile(seg *segment) (int, error) {
	name := cmp.Or(seg.path, seg.argv[seg.name])
	if !strings.Contains(name, "/") {
		name, _ = s.Pool.LookPath(name, s.Rights) // the worker has just found it
	}
	text, err := s.readScript(name)
	if _, unreadable := fileProblem(err); unreadable || strings.Contains(text, "\x00") {
		return s.fail(codeNotExecutable, "%s: cannot execute binary file: Exec format error", name)
	} else if err != nil {
		return 0, err
	}
	sub, err := s.fork(s.task.ctx)
	if err != nil {
		return 0, err
	}
	var env []string
	for name, value := range s.Environment {
		env = append(env, name+"="+value)
	}
	sub.Release()
	sub.Vars, sub.Options = s.newVars(env), expand.PatsubReplacement
	sub.Args, sub.scriptName = seg.argv[seg.name+1:], name
	sub.functions = maps.Clone(s.functions)
	maps.DeleteFunc(sub.functions, func(_ string, f *function) bool { return !f.exported })
	sub.aliases, sub.traps = nil, nil
	sub.frame = frame{script: s.script, depth: s.depth}
	sub.conclude(sub.runText(text, name, 0))
	return sub.last.code, s.interrupted()
}

// findAlias reports whether the first word of a command is an alias, and notes what it then stands for.
func (s *interpreter) findAlias(seg *segment) bool {
	if len(s.readAliases) == 0 {
		return false
	}
	name, _ := seg.Program()
	value, found := s.readAliases[name]
	if !found || slices.ContainsFunc(seg.Words[0], func(part shell.Part) bool { return part.Quoted }) {
		return false
	}
	seg.alias = value + " "
	return true
}

// runAlias runs a command with its alias replaced, as eval would.
func (s *interpreter) runAlias(seg *segment) error {
	name, _ := seg.Program()
	unsupported := shell.Unsupported("this use of an alias", "define a function instead")
	rest, leads := strings.CutPrefix(seg.Text, name)
	if !leads || strings.Contains(rest, "<<") {
		return unsupported
	}
	remaining, text := without(s.readAliases, name), seg.alias
	// After an alias that ends in a blank, the next word may be one too.
	for strings.HasSuffix(text, "  ") {
		word, after, _ := strings.Cut(strings.TrimLeft(rest, " "), " ")
		value, found := s.readAliases[word]
		if !found {
			break
		}
		text, rest = text+value+" ", after
	}
	plan, err := shell.ParseScript(text + rest)
	if err != nil {
		return unsupported
	}
	return s.descend(func() error {
		s.script = &script{name: s.script.name, late: true, firstLine: s.lineNumber() - 1, size: len(text + rest)}
		s.readAliases = remaining
		return s.runList(plan.Body)
	})
}
