package runner

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"wardgate/conclave/sandbox"
	"wardgate/shell"
)

// firstShellPid is above any pid that Linux gives. A shell is no process, so it is numbered from here.
const firstShellPid = 1 << 22

var shellsNumbered atomic.Int64

// Tasks are the shells of one agent that a signal can reach. The zero value is ready.
type Tasks struct{ byPid sync.Map }

// task is what others see of a shell: what a pid, a signal and wait refer to.
type task struct {
	tasks     *Tasks
	text      string       // of an "&" list
	number    atomic.Int32 // its job number, for %1; the lines of a session share it
	drains    bool         // it is a >( ), which ends soon after its writer
	standsFor *task        // the "&" list whose last stage it is

	ctx       context.Context // used by the shell's goroutine alone
	done      chan struct{}
	code      int           // set before done is closed
	started   chan struct{} // if not nil, it is closed once the task is a program
	signalled atomic.Bool   // pending is not empty
	wake      chan struct{} // interrupts wait

	mu      sync.Mutex
	cancel  context.CancelCauseFunc
	pid     int
	ended   bool
	program *sandbox.Process
	caught  map[syscall.Signal]bool // true for a trap's action, false for an ignored signal
	pending []syscall.Signal
}

// killed unwinds a shell that a signal has ended.
type killed struct{ signal syscall.Signal }

func (k *killed) Error() string { return k.signal.String() }

func (l *line) newTask(ctx context.Context) *task {
	t := &task{tasks: l.Tasks, done: make(chan struct{}), wake: make(chan struct{}, 1)}
	t.ctx, t.cancel = context.WithCancelCause(ctx)
	return t
}

// revive lets a shell that was killed run its EXIT trap.
func (t *task) revive(ctx context.Context) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cancel(nil)
	t.ctx, t.cancel = context.WithCancelCause(ctx)
}

func (t *task) end(code int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cancel(errExit)
	t.code, t.ended = code, true
	if t.pid != 0 {
		t.tasks.byPid.CompareAndDelete(t.pid, t)
	}
	close(t.done)
}

func (t *task) finished() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ended
}

// becomes notes that the task is from now on just this program, as after bash's exec.
func (t *task) becomes(program *sandbox.Process) {
	if t.standsFor != nil {
		t = t.standsFor
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.started != nil && t.program == nil {
		t.program = program
		close(t.started)
	}
}

// startPatience is how long $! waits for a program to start. It may be waiting for a FIFO or for an approver.
const startPatience = 2 * time.Second

// id returns the task's pid: that of its program, if it is one.
func (t *task) id() int {
	t.mu.Lock()
	pid := t.pid
	t.mu.Unlock()
	if pid != 0 {
		return pid
	}
	if t.started != nil {
		select {
		case <-t.started:
		case <-t.done:
		case <-time.After(startPatience):
		}
	}
	return t.idNow()
}

func (t *task) idNow() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pid == 0 && t.program != nil {
		t.pid, _ = t.program.Pid() // one that did not start gets a shell's number
	}
	if t.pid == 0 {
		t.pid = firstShellPid + int(shellsNumbered.Add(1))
		if !t.ended {
			t.tasks.byPid.Store(t.pid, t)
		}
	}
	return t.pid
}

// maxPending bounds the signals that wait for their traps.
const maxPending = 64

// signal signals a task. If that is a program, group says whether the rest of its process group gets it too.
func (t *task) signal(signal syscall.Signal, group bool) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	acts, trapped := t.caught[signal]
	switch {
	case t.ended:
		return syscall.ESRCH
	case t.program != nil:
		return t.program.Signal(signal, group)
	case signal == syscall.SIGSTOP || signal == syscall.SIGTSTP && !trapped:
		return shell.Unsupported("stopping a subshell", "stop its program instead")
	case acts && signal != syscall.SIGKILL && len(t.pending) < maxPending:
		t.pending = append(t.pending, signal)
		t.signalled.Store(true)
		select {
		case t.wake <- struct{}{}:
		default:
		}
	case trapped && signal != syscall.SIGKILL:
	case !slices.Contains([]syscall.Signal{0, syscall.SIGCHLD, syscall.SIGCONT, syscall.SIGURG, syscall.SIGWINCH}, signal):
		t.cancel(&killed{signal})
	}
	return nil
}

func (s *interpreter) runInBackground(c *shell.Command) error {
	sub, err := s.fork(s.lineCtx)
	if err != nil {
		return err
	}
	if sub.files.get(0) == s.stdin {
		sub.files.set(0, new(file))
	}
	t := sub.task
	t.text = c.Text
	var highest int32
	for _, earlier := range s.children {
		highest = max(highest, earlier.number.Load())
	}
	t.number.Store(highest + 1)
	if last := c.Body[0].Commands[len(c.Body[0].Commands)-1]; len(c.Body) == 1 && last.Kind == shell.Simple {
		name, _ := last.Program()
		if len(last.Words) > 0 && shell.ClassOf(name) == shell.Program && s.functions[name] == nil {
			sub.direct, t.started = last, make(chan struct{})
		}
	}
	s.spawn(sub, c.Body)
	return s.finish(status{})
}

// maxChildren is how many ended tasks a shell remembers for wait.
const maxChildren = 4 * MaxSubshells

// spawn runs a subshell beside this shell. It may outlive it, so it uses the line's workers.
func (s *interpreter) spawn(sub *interpreter, body shell.List) {
	sub.workers = s.leases
	if len(s.children) >= maxChildren {
		oldest := max(slices.IndexFunc(s.children, (*task).finished), 0) // in a session, all may be running
		s.children = slices.Delete(s.children, oldest, oldest+1)
	}
	s.children, s.lastChild = append(s.children, sub.task), sub.task
	s.mu.Lock()
	s.running = append(slices.DeleteFunc(s.running, (*task).finished), sub.task)
	s.mu.Unlock()
	s.background.Go(func() { sub.conclude(sub.runBody(body)) })
	// A loop that starts tasks faster than they can end is held back, as a fork would hold it back.
	if s.subshells.Load() > MaxSubshells/2 {
		select {
		case <-sub.task.done:
		case <-time.After(pollInterval):
		}
	}
}
