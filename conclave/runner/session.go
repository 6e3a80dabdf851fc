package runner

import (
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"wardgate/conclave/sandbox"
	"wardgate/shell"
	"wardgate/shell/expand"
)

// State is what a session carries from one line to the next. It never changes, and the zero value starts a session.
// It gives no rights: its variables and directory get the second check with each segment, and the commands in its
// functions are late segments.
type State struct {
	vars      *expand.Vars
	args      []string
	options   expand.Options
	inert     map[string]bool
	functions map[string]*function
	aliases   map[string]string
	dir       directory
	umask     *int
	limits    sandbox.Limits
	children  []*task // the "&" lists that were still running
	lastChild *task
	code      int
}

// Dir returns the directory, or "" for a new session.
func (st *State) Dir() string { return st.dir.logical }

// Size returns about how many bytes the state holds.
func (st *State) Size() int {
	if st.vars == nil {
		return 0
	}
	return st.vars.Size()
}

func (s *interpreter) state() *State {
	functions := maps.Clone(s.functions)
	for name, f := range functions {
		if !f.script.late {
			carried := *f
			carried.script = &script{name: f.script.name, late: true}
			functions[name] = &carried
		}
	}
	return &State{
		vars:      new(s.Frozen()),
		args:      s.Args,
		options:   s.Options &^ expand.NoExec,
		inert:     s.inert,
		functions: functions,
		aliases:   s.aliases,
		dir:       s.dir,
		umask:     s.umask,
		limits:    s.limits,
		children:  slices.DeleteFunc(s.listed(), (*task).finished),
		lastChild: s.lastChild,
		code:      s.last.code,
	}
}

// newShell returns the line's main shell.
func (l *line) newShell() *interpreter {
	l.main, l.stdin = l.newTask(l.lineCtx), &file{File: l.Stdin}
	s := &interpreter{
		line:       l,
		task:       l.main,
		workers:    l.leases,
		files:      descriptors{open: []*file{l.stdin, {File: l.Stdout}, {File: l.Stderr}}},
		frame:      frame{script: &script{name: shellName, size: len(l.Plan.Line)}},
		current:    &shell.Command{Text: l.Plan.Line},
		started:    time.Now(),
		scriptName: shellName,
	}
	s.Host = s
	st := l.Session
	if st == nil || st.vars == nil {
		s.Vars, s.Options = l.newVars(l.base), expand.PatsubReplacement
		return s
	}
	s.Vars, s.Options = st.vars.Fork(&l.memory), st.options
	s.Args, s.inert = st.args, st.inert
	s.functions, s.aliases = st.functions, st.aliases
	s.umask, s.last.code = st.umask, st.code
	s.limits, s.lastChild = st.limits, st.lastChild
	s.children = slices.DeleteFunc(slices.Clone(st.children), (*task).finished)
	if last := st.lastChild; last != nil && last.finished() { // wait $! still gives its code
		last.number.Store(0)
		s.children = append(s.children, last)
	}
	return s
}

const shellName = "bash"

// newVars returns the variables of a shell that starts with the given environment.
func (l *line) newVars(env []string) expand.Vars {
	vars := make(map[string]*expand.Variable, len(env)+len(predefined()))
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		vars[name] = expand.Scalar(value, expand.Exported)
	}
	for name, v := range predefined() {
		if vars[name] == nil {
			vars[name] = v
		}
	}
	return expand.NewVars(vars, &l.memory)
}

// predefined are the variables that bash sets itself.
var predefined = sync.OnceValue(func() map[string]*expand.Variable {
	host, _ := os.Hostname() // empty will do
	cpu := strings.NewReplacer("amd64", "x86_64", "arm64", "aarch64").Replace(runtime.GOARCH)
	system := strings.Replace(runtime.GOOS, "linux", "linux-gnu", 1)
	version := expand.List("5", "2", "15", "1", "release", cpu+"-pc-"+system)
	version.Attrs |= expand.ReadOnly
	vars := map[string]*expand.Variable{
		"BASH_VERSION":  expand.Scalar("5.2.15(1)-release", 0),
		"BASH_VERSINFO": version,
		"HOSTNAME":      expand.Scalar(host, 0),
		"HOSTTYPE":      expand.Scalar(cpu, 0),
		"IFS":           expand.Scalar(expand.DefaultIFS, 0),
		"MACHTYPE":      expand.Scalar(cpu+"-pc-"+system, 0),
		"OLDPWD":        {Attrs: expand.Exported},
		"OPTERR":        expand.Scalar("1", 0),
		"OPTIND":        expand.Scalar("1", expand.Integer|expand.Dynamic),
		"OSTYPE":        expand.Scalar(system, 0),
		"PPID":          expand.Scalar(strconv.Itoa(firstShellPid), expand.Integer|expand.ReadOnly),
		"PS4":           expand.Scalar("+ ", 0),
		"SHELL":         expand.Scalar("/bin/bash", 0),
		"SHLVL":         expand.Scalar("1", 0),
		"BASH":          expand.Scalar("/bin/bash", 0),
	}
	const dynamic = "_ BASH_COMMAND BASH_LINENO BASH_SOURCE BASH_SUBSHELL BASHPID DIRSTACK EPOCHREALTIME EPOCHSECONDS " +
		"FUNCNAME GROUPS LINENO PIPESTATUS RANDOM SECONDS SRANDOM"
	for name := range strings.FieldsSeq(dynamic) {
		vars[name] = &expand.Variable{Attrs: expand.Dynamic}
	}
	for _, name := range []string{"UID", "EUID", "SHELLOPTS", "BASHOPTS"} {
		vars[name] = &expand.Variable{Attrs: expand.Dynamic | expand.ReadOnly}
	}
	return vars
})
