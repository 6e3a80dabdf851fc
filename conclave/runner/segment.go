package runner

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"time"

	"wardgate/internal/api"
	"wardgate/policy"
	"wardgate/shell"
	"wardgate/shell/expand"
	"wardgate/shell/format"
)

// segment is a command that is being expanded, checked and run.
type segment struct {
	*shell.Command
	argv      []string
	assigned  map[int]*expand.Assignment // the arguments of declare that were typed as assignments, by place in argv
	redirects []redirect
	copies    bool   // it is $(<file)
	alias     string // the text that it stands for, if its first word is an alias

	target
	rights  policy.Rights
	timeout time.Duration // of a rule that a late segment falls under

	mark    int  // of the descriptors, before it changed any
	scoped  bool // its variables are in a scope of their own
	ownMark int  // likewise before its redirects, and after its process substitutions
	status  status
	endedBy syscall.Signal // of its program, or 0
}

// target is what a simple command's name stands for.
type target struct {
	name     int // its place in argv, after any "command", "builtin" or "exec"
	class    shell.Class
	function *function
	replaces bool   // after "exec"
	path     string // the file, if it is not the one that the conclave's PATH gives
	missing  bool
	env      []string
	unset    []string
}

// prepare expands a command, sets the variables that it assigns, and checks what is about to happen.
func (s *interpreter) prepare(seg *segment) error {
	s.current, s.substituted = seg.Command, false
	seg.mark = s.files.mark()
	err := s.step()
	if err == nil && s.traps != nil && isTraced(seg.Kind) {
		err = s.runTrap(onDebug)
	}
	s.Reset()
	if err == nil && seg.ExtGlob && !s.Options.Has(expand.ExtGlob) {
		s.warn("syntax error near unexpected token `(': an extended glob needs shopt -s extglob")
		s.last = status{code: codeMisuse}
		err = errExit
	}
	if err == nil && !s.findAlias(seg) {
		err = s.expansionFailed(s.expand(seg))
		if err == nil {
			err = s.check(seg)
		}
	}
	if err != nil {
		s.tidy(seg)
	}
	return err
}

func isTraced(kind shell.Kind) bool {
	return kind == shell.Simple || kind == shell.Arithmetic || kind == shell.Conditional || kind == shell.Case
}

// tidy puts back the descriptors and the variables that lasted for one command.
func (s *interpreter) tidy(seg *segment) {
	s.files.restore(seg.mark)
	if seg.scoped {
		s.Leave()
	}
}

func (s *interpreter) expand(seg *segment) (err error) {
	if seg.Kind != shell.Simple {
		return s.expandRedirects(seg)
	}
	if err := s.expandWords(seg); err != nil {
		return err
	}
	if len(seg.argv) == 0 {
		if err := s.assign(seg); err != nil {
			return err
		}
		return s.expandRedirects(seg)
	}
	if err := s.expandRedirects(seg); err != nil {
		return err
	}
	if len(seg.Assigns) > 0 {
		seg.scoped = true
		s.Enter(false)
		if err := s.assign(seg); err != nil {
			return err
		}
	}
	if s.Options.Has(expand.XTrace) {
		s.traceCommand(seg)
	}
	return s.identify(seg)
}

func (s *interpreter) expandWords(seg *segment) (err error) {
	seg.argv = make([]string, 0, len(seg.Words))
	for _, word := range seg.Words {
		if len(word) != 1 || word[0].Kind != shell.AssignPart {
			if seg.argv, err = s.AppendFields(seg.argv, word); err != nil {
				return err
			}
			continue
		}
		a, err := s.Expand(word[0].Assign)
		if err != nil {
			return err
		}
		if seg.assigned == nil {
			seg.assigned = map[int]*expand.Assignment{}
		}
		seg.assigned[len(seg.argv)] = &a
		seg.argv = append(seg.argv, a.String())
	}
	return nil
}

func (s *interpreter) assign(seg *segment) error {
	for i := range seg.Assigns {
		a, err := s.Expand(&seg.Assigns[i])
		if err != nil {
			return err
		}
		if s.Options.Has(expand.XTrace) {
			s.trace(a.Quoted(traceWord))
		}
		if seg.scoped {
			_, err = s.recovered("", 0, s.assignForCommand(a))
		} else {
			err = s.Assign(&a)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// assignForCommand sets a variable that stands before a command.
func (s *interpreter) assignForCommand(a expand.Assignment) (err error) {
	if a.Ref, err = s.Resolve(a.Ref); err != nil {
		return err
	} else if a.Element {
		return &expand.Error{Message: "`" + a.Ref.String() + "': not a valid identifier"}
	} else if s.Raw(a.Name).Is(expand.ReadOnly) {
		return expand.ReadOnlyError(a.Name)
	}
	if a.Array {
		_, a.Value, _ = strings.Cut(a.String(), "=")
	} else if a.Append {
		old, _ := s.Lookup(a.Name)
		a.Value = old + a.Value
	}
	return s.Put(a.Name, s.Innermost(), expand.Scalar(a.Value, expand.Exported))
}

// identify finds what the name of a command stands for.
func (s *interpreter) identify(seg *segment) error {
	seg.function = s.functions[seg.argv[0]]
	if seg.function != nil {
		return nil
	}
	for !seg.replaces {
		rest := seg.argv[seg.name:]
		skip := shell.Prefix(len(rest), func(i int) string { return rest[i] })
		if skip == 0 || skip == len(rest) || rest[0] == "builtin" && shell.ClassOf(rest[skip]) == shell.Program {
			seg.class = shell.ClassOf(rest[0])
			break
		}
		seg.name += skip
		seg.replaces = rest[0] == "exec"
	}
	if seg.class != shell.Program {
		return s.findSourced(seg)
	}
	seg.env, seg.unset = s.environment()
	return s.findOnOwnPath(seg)
}

// check has the policy check a command with its final words, and the broker decide one that its line does not cover.
func (s *interpreter) check(seg *segment) error {
	final := policy.Final{Index: seg.Index, Env: seg.env, Dir: s.dir.real}
	for _, r := range seg.redirects {
		if r.OpensFile() && r.problem == nil {
			final.Opens = append(final.Opens, policy.Open{Path: r.path, Write: r.Writes()})
		}
	}
	if seg.function == nil && len(seg.argv) > 0 && (seg.name > 0 || s.Policy.Governs(seg.argv[0])) {
		final.Argv = seg.argv
	}
	if len(final.Argv)+len(final.Opens) == 0 {
		return nil
	}
	if seg.class == shell.Program && seg.path != "" {
		final.Argv = slices.Clone(seg.argv)
		final.Argv[seg.name] = seg.path
	}
	if seg.class == shell.Program || len(final.Opens) > 0 {
		final.Resolve = s.resolveForPolicy
	}
	var err error = &policy.Refusal{Reason: "eval, source or trap brings it", Late: true}
	if !s.script.late {
		final.Run = s.countRun(seg.Index)
		seg.rights, err = s.Policy.Recheck(s.Decision, final, s.Context)
	}
	if err == nil {
		return nil
	} else if refusal, ok := errors.AsType[*policy.Refusal](err); ok && refusal.Late && s.Decide != nil {
		return s.decideLate(seg, final)
	}
	return err
}

func (s *interpreter) resolveForPolicy(name string) (string, error) {
	w, err := s.reader()
	if err != nil {
		return "", err
	}
	return w.Resolve(name)
}

// countRun returns which run of a command this is, where a rate limit makes that matter.
func (l *line) countRun(index int) int {
	if len(l.Decision.Limits) == 0 {
		return 1
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.runs == nil {
		l.runs = map[int]int{}
	}
	l.runs[index]++
	return l.runs[index]
}

// decideLate raises a child action. A builtin such as echo that was simply allowed, and opens no file, raises none
// on its later runs: those get the second check.
func (s *interpreter) decideLate(seg *segment, final policy.Final) (err error) {
	final.Index = 0
	reusable := seg.class != shell.Program && len(final.Opens) == 0 && len(seg.Text) <= maxNotedBytes
	s.mu.Lock()
	earlier := s.decided[seg.Text]
	s.mu.Unlock()
	if reusable && earlier != nil {
		final.Run = 2
		if seg.rights, err = s.Policy.Recheck(earlier, final, s.Context); err == nil {
			return nil
		}
	}
	decision, err := s.Decide(s.task.ctx, final, s.Context)
	if err != nil {
		return errors.Join(s.interrupted(), err)
	}
	final.Run, seg.timeout = 1, decision.Timeout
	seg.rights, err = s.Policy.Recheck(decision, final, s.Context)
	s.mu.Lock()
	defer s.mu.Unlock()
	if reusable && decision.Verdict == policy.Allow && decision.Grant == "" && len(s.decided) < shell.MaxSegments {
		if s.decided == nil {
			s.decided = map[string]*policy.Decision{}
		}
		s.decided[strings.Clone(seg.Text)] = decision
	}
	return err
}

// run runs a prepared command under its redirects.
func (s *interpreter) run(seg *segment) error {
	st, err := s.runRedirected(seg)
	s.tidy(seg)
	if err != nil || st == nil {
		return err
	}
	s.current = seg.Command
	return s.finish(*st)
}

// runRedirected returns the command's status, or nil for a command that has set $? itself.
func (s *interpreter) runRedirected(seg *segment) (*status, error) {
	if err := s.interrupted(); err != nil {
		return nil, err
	}
	if seg.alias != "" {
		return nil, s.runAlias(seg)
	}
	held := s.Expanded()
	defer s.Drop(held)
	if err := s.Hold(held); err != nil {
		return nil, err
	}
	if seg.timeout > 0 {
		timedOut := api.TimedOut.Errorf("%.200q timed out after %s", seg.Text, seg.timeout)
		defer time.AfterFunc(seg.timeout, func() { s.stop(timedOut) }).Stop()
	}
	seg.ownMark = s.files.mark()
	var err error
	if seg.status.code, err = s.applyRedirects(seg.redirects); err != nil || seg.status.code != 0 {
		return &seg.status, err
	}
	if seg.Kind != shell.Simple {
		return nil, s.runCompound(seg.Command)
	}
	seg.status.code, err = s.dispatch(seg)
	s.lastArg = ""
	if len(seg.argv) > 0 {
		s.lastArg = seg.argv[len(seg.argv)-1]
	}
	return &seg.status, err
}

func (s *interpreter) dispatch(seg *segment) (int, error) {
	switch {
	case seg.copies:
		return s.copyInput()
	case len(seg.argv) == 0 && s.substituted:
		return s.last.code, nil
	case len(seg.argv) == 0:
		return 0, nil
	case seg.function != nil:
		return s.callFunction(seg.function, seg.argv[1:])
	case seg.class == shell.Utility:
		defer s.noteRun(seg.Command, time.Now())
		return s.runBuiltin(seg)
	case seg.class == shell.Builtin:
		return s.runBuiltin(seg)
	}
	code, err := s.start(seg)
	if err != nil || !seg.replaces {
		return code, err
	}
	s.traps = nil
	s.last = status{code, seg.status.notFound}
	return code, errExit
}

func traceWord(word string) string { return format.IfNeeded(word, format.Single) }

func (s *interpreter) traceCommand(seg *segment) {
	words := make([]string, len(seg.argv))
	for i, word := range seg.argv {
		words[i] = traceWord(word)
	}
	s.trace(strings.Join(words, " "))
}

// trace writes a line for set -x. PS4 has its variables expanded, and is left as it is if it holds a substitution.
func (s *interpreter) trace(text string) {
	prompt, _ := s.Lookup("PS4")
	if a, err := shell.ParseData(`_="` + prompt + `"`); err == nil {
		if expanded, err := s.Text(a.Value); err == nil {
			prompt = expanded
		}
	}
	_ = s.write(2, strings.Repeat(prompt[:min(1, len(prompt))], s.traceLevel)+prompt+text+"\n") // it cannot be reported
}
