package runner

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"wardgate/shell"
)

// listed returns the shell's "&" lists.
func (s *interpreter) listed() []*task {
	return slices.DeleteFunc(slices.Clone(s.children), func(t *task) bool { return t.number.Load() == 0 })
}

// child returns the task that a pid, or a name such as %1, stands for, or nil.
func (s *interpreter) child(arg string) *task {
	name, isJob := strings.CutPrefix(arg, "%")
	number, err := strconv.Atoi(name)
	candidates := s.children
	if isJob {
		candidates = s.listed()
	}
	if name == "-" && len(candidates) > 1 {
		candidates = candidates[:len(candidates)-1]
	}
	for _, t := range slices.Backward(candidates) {
		switch {
		case !isJob && err == nil && t.knownAs(number),
			isJob && err == nil && int(t.number.Load()) == number,
			isJob && err != nil && (strings.Contains("%+-", name) || strings.HasPrefix(t.text, name)):
			return t
		}
	}
	return nil
}

func (t *task) knownAs(pid int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.pid == pid && pid != 0
}

func (s *interpreter) wait(args []string) (code int, err error) {
	flags, args, err := parseFlags(args, "fnp:")
	if err != nil {
		return 0, err
	}
	if len(args) == 0 && !flags.has('n') {
		for _, t := range slices.Clone(s.children) {
			if t.number.Load() == 0 && t != s.lastChild {
				continue
			} else if ended, code, err := s.awaitAny([]*task{t}); ended == nil {
				return code, err
			}
		}
		return 0, nil
	}
	var chosen []*task
	for _, arg := range args {
		t := s.child(arg)
		switch _, isNumber := parseNumber(arg); {
		case t == nil && !isNumber && !strings.HasPrefix(arg, "%"):
			code, err = s.fail(codeFailed, "wait: `%s': not a pid or valid job spec", arg)
		case t == nil:
			code, err = s.fail(codeNotFound, "wait: %s is not a child of this shell", arg)
		case flags.has('n'):
			chosen = append(chosen, t)
		default:
			if t, code, err = s.awaitAny([]*task{t}); t == nil {
				return code, err
			}
		}
	}
	if len(args) == 0 {
		chosen, code = s.listed(), codeNotFound
	}
	if len(chosen) == 0 {
		return code, err
	}
	t, code, err := s.awaitAny(chosen)
	if t != nil && flags.has('p') {
		err = s.assignTo(flags['p'], strconv.Itoa(t.id()))
	}
	return code, err
}

// awaitAny returns the first of tasks to end, which is then no job any more, or nil if a signal comes first.
func (s *interpreter) awaitAny(tasks []*task) (ended *task, code int, err error) {
	var cases []reflect.SelectCase
	add := func(channel <-chan struct{}) {
		cases = append(cases, reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(channel)})
	}
	for _, t := range tasks {
		add(t.done)
	}
	add(s.task.wake)
	add(s.task.ctx.Done())
	for {
		if err := s.interrupted(); err != nil {
			return nil, 0, err
		} else if signal, pending := s.task.firstPending(); pending {
			return nil, codeSignalled + int(signal), nil
		} else if at := slices.IndexFunc(tasks, (*task).finished); at >= 0 {
			tasks[at].number.Store(0)
			return tasks[at], tasks[at].code, nil
		}
		reflect.Select(cases)
	}
}

func (t *task) firstPending() (signal syscall.Signal, pending bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.pending) == 0 {
		return 0, false
	}
	return t.pending[0], true
}

func (s *interpreter) jobs(args []string) (int, error) {
	flags, _, err := parseFlags(args, "lprs")
	if err != nil || flags.has('s') {
		return 0, err
	}
	var lines []string
	all := s.listed()
	if len(all) == 0 {
		all = s.outerJobs
	}
	for i, t := range all {
		mark, state := "+- "[min(len(all)-1-i, 2)], "Running"
		pid := " "
		if flags.has('l') {
			pid = fmt.Sprintf("%5d ", t.id())
		}
		switch {
		case t.finished():
		case flags.has('p'):
			lines = append(lines, strconv.Itoa(t.id()))
		default:
			lines = append(lines, fmt.Sprintf("[%d]%c %s%-24s%s", i+1, mark, pid, state, t.text))
		}
	}
	return s.printLines(0, lines)
}

func (s *interpreter) disown(args []string) (code int, err error) {
	flags, args, err := parseFlags(args, "ahr")
	if flags.has('a') {
		s.children = nil
	} else if len(args) == 0 && err == nil {
		args = []string{"%+"}
	}
	for _, arg := range args {
		if t := s.child(arg); t == nil {
			code, err = s.fail(codeFailed, "disown: %s: no such job", arg)
		} else if !flags.has('h') {
			s.children = slices.DeleteFunc(s.children, func(other *task) bool { return other == t })
		}
	}
	return code, err
}

func (s *interpreter) kill(args []string) (code int, err error) {
	name := "TERM"
	switch {
	case len(args) > 0 && (args[0] == "-l" || args[0] == "-L"):
		return s.listSignals(args[1:])
	case len(args) > 1 && (args[0] == "-s" || args[0] == "-n"):
		name, args = args[1], args[2:]
	case len(args) > 0 && args[0] != "--" && strings.HasPrefix(args[0], "-"):
		name, args = args[0][1:], args[1:]
	}
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	signal, ok := parseSignal(name)
	if !ok {
		return s.fail(codeFailed, "kill: %s: invalid signal specification", name)
	} else if len(args) == 0 {
		return 0, usageError("usage: kill [-s sigspec | -n signum | -sigspec] pid | jobspec ... or kill -l [sigspec]")
	}
	code = codeFailed
	for _, arg := range args {
		err := s.signal(arg, signal)
		if errno, ok := fileProblem(err); ok {
			s.warn("kill: (%s) - %s", arg, strerror(errno))
		} else if err != nil {
			return 0, err
		} else {
			code = 0
		}
	}
	return code, nil
}

func (s *interpreter) signal(target string, signal syscall.Signal) error {
	pid, err := strconv.Atoi(target)
	if t := s.child(target); t != nil {
		t.id() // waits for its program to start
		// As with job control, %1 is the whole job: npm does not pass a signal on to the server that it has started.
		return t.signal(signal, strings.HasPrefix(target, "%"))
	} else if err != nil {
		return syscall.ESRCH
	} else if pid == 0 {
		return shell.Unsupported("kill 0", "name the processes, as in kill $(jobs -p)")
	}
	if t, ok := s.Tasks.byPid.Load(max(pid, -pid)); ok {
		return t.(*task).signal(signal, false)
	}
	return s.Pool.Signal(s.Rights.Agent, pid, signal)
}

// listSignals is kill -l: it turns numbers into names, and names into numbers.
func (s *interpreter) listSignals(args []string) (code int, err error) {
	var lines []string
	for n := 1; n <= lastSignal && len(args) == 0; n++ {
		const columns = 5
		entry := fmt.Sprintf("%2d) %s", n, unix.SignalName(syscall.Signal(n)))
		if n%columns == 1 {
			lines = append(lines, entry)
		} else {
			lines[len(lines)-1] += "\t" + entry
		}
	}
	for _, arg := range args {
		n, isNumber := parseNumber(arg)
		if n > codeSignalled {
			arg = strconv.FormatInt(n-codeSignalled, 10)
		}
		switch signal, ok := parseSignal(arg); {
		case !ok:
			code, _ = s.fail(codeFailed, "kill: %s: invalid signal specification", arg)
		case isNumber:
			condition, _ := conditionOf(arg)
			lines = append(lines, strings.TrimPrefix(condition, "SIG"))
		default:
			lines = append(lines, strconv.Itoa(int(signal)))
		}
	}
	return s.printLines(code, lines)
}
