package runner

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"wardgate/shell/expand"
	"wardgate/shell/format"
)

// The conditions of trap that are no signals. A signal's is its name, such as SIGTERM.
const (
	onExit   = "EXIT"
	onDebug  = "DEBUG"
	onError  = "ERR"
	onReturn = "RETURN"
)

// lastSignal is the highest number of a signal that has a name.
const lastSignal = 31

type trap struct {
	action    string // empty ignores a signal
	inherited bool   // a subshell lists it, and does not run it
}

func (t trap) active() bool { return t.action != "" && !t.inherited }

// parseSignal reads a signal's number or name. EXIT is 0.
func parseSignal(text string) (syscall.Signal, bool) {
	if n, err := strconv.Atoi(strings.TrimSpace(text)); err == nil {
		return syscall.Signal(n), 0 <= n && n <= lastSignal
	}
	name := strings.TrimPrefix(strings.ToUpper(text), "SIG")
	signal := unix.SignalNum("SIG" + name)
	return signal, signal != 0 || name == onExit
}

func conditionOf(text string) (string, bool) {
	if name := strings.ToUpper(text); name == onDebug || name == onError || name == onReturn {
		return name, true
	}
	signal, ok := parseSignal(text)
	if signal == 0 {
		return onExit, ok
	}
	return unix.SignalName(signal), ok
}

func (s *interpreter) trap(args []string) (int, error) {
	flags, args, err := parseFlags(args, "lp")
	switch {
	case err != nil:
		return 0, err
	case flags.has('l'):
		return s.listSignals(nil)
	case flags.has('p'), len(args) == 0:
		return s.listTraps(args)
	}
	action := args[0]
	_, notNumber := strconv.ParseUint(action, 10, 8)
	if _, isCondition := conditionOf(action); isCondition && (len(args) == 1 || notNumber == nil) {
		action = "-"
	} else if args = args[1:]; len(args) == 0 {
		return 0, usageError("usage: trap [-lp] [[arg] signal_spec ...]")
	}
	code, traps := 0, map[string]trap{}
	maps.Copy(traps, s.traps)
	maps.DeleteFunc(traps, func(_ string, t trap) bool { return t.inherited })
	for _, arg := range args {
		switch condition, ok := conditionOf(arg); {
		case !ok:
			code, _ = s.fail(codeFailed, "trap: %s: invalid signal specification", arg)
		case action == "-":
			delete(traps, condition)
		default:
			traps[condition] = trap{action: action}
		}
	}
	grown := trapBytes(traps) - trapBytes(s.traps)
	s.setTraps(traps)
	return code, s.Hold(grown)
}

func trapBytes(traps map[string]trap) (bytes int) {
	for _, t := range traps {
		bytes += len(t.action)
	}
	return bytes
}

func (s *interpreter) setTraps(traps map[string]trap) {
	s.traps = traps
	caught := map[syscall.Signal]bool{}
	for condition, t := range traps {
		if signal := unix.SignalNum(condition); signal != 0 && !t.inherited {
			caught[signal] = t.active()
		}
	}
	s.task.mu.Lock()
	defer s.task.mu.Unlock()
	s.task.caught = caught
}

func (s *interpreter) listTraps(args []string) (int, error) {
	if len(args) == 0 {
		for n := range lastSignal + 1 {
			args = append(args, strconv.Itoa(n))
		}
		args = append(args, onDebug, onError, onReturn)
	}
	var text strings.Builder
	for _, arg := range args {
		condition, ok := conditionOf(arg)
		if !ok {
			return s.fail(codeFailed, "trap: %s: invalid signal specification", arg)
		} else if t, set := s.traps[condition]; set {
			fmt.Fprintf(&text, "trap -- %s %s\n", format.Verbatim(t.action), condition)
		}
	}
	return s.print(text.String())
}

// passesOn reports whether a function or a subshell has the trap on a condition.
func (s *interpreter) passesOn(condition string) bool {
	return condition == onError && s.Options.Has(expand.ErrTrace) ||
		(condition == onDebug || condition == onReturn) && s.Options.Has(expand.FuncTrace)
}

// inheritTraps resets the traps of a new subshell.
func (s *interpreter) inheritTraps() {
	if len(s.traps) == 0 {
		return
	}
	traps := maps.Clone(s.traps)
	for condition, t := range traps {
		t.inherited = t.inherited || t.action != "" && !s.passesOn(condition)
		traps[condition] = t
	}
	s.setTraps(traps)
}

// hideTraps takes away the traps that a function does not have, and returns them.
func (s *interpreter) hideTraps() (hidden map[string]trap) {
	for condition, t := range s.traps {
		if (condition == onError || condition == onDebug || condition == onReturn) && !s.passesOn(condition) {
			hidden, s.traps = with(hidden, condition, t), without(s.traps, condition)
		}
	}
	return hidden
}

func (s *interpreter) restoreTraps(hidden map[string]trap) {
	for condition, t := range hidden {
		if _, replaced := s.traps[condition]; !replaced {
			s.traps = with(s.traps, condition, t)
		}
	}
}

// runTrap runs the action for a condition, if there is one. $? stays, unless the action exits.
func (s *interpreter) runTrap(condition string) error {
	t := s.traps[condition]
	if !t.active() || s.inTrap == condition || s.inTrap != "" && condition == onDebug {
		return nil
	}
	firstLine := 0
	if condition == onExit {
		s.traps = without(s.traps, onExit)
	} else if !strings.HasPrefix(condition, "SIG") {
		firstLine = s.lineNumber() - 1
	}
	outer, last := s.inTrap, s.last
	pipeStatus := append([]int(nil), s.pipeStatus...)
	s.inTrap, s.trapped = condition, s.current
	s.codeBeforeTrap = last.code
	err := s.runText(t.action, s.script.name, firstLine)
	s.inTrap = outer
	if err == nil {
		s.last, s.pipeStatus = last, pipeStatus
	}
	return err
}

// handleSignals runs the traps of the signals that have come.
func (s *interpreter) handleSignals() error {
	t := s.task
	t.mu.Lock()
	pending := t.pending
	t.pending = nil
	t.signalled.Store(false)
	t.mu.Unlock()
	for _, signal := range pending {
		if err := s.runTrap(unix.SignalName(signal)); err != nil {
			return err
		}
	}
	return nil
}
