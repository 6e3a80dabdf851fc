package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"
)

// maxDescriptor is the highest descriptor that a command can be given.
const maxDescriptor = 255

// A Worker is the lease of a confined process, which may serve other leases with the same rights.
// It owns the commands that it starts, with all their descendants, and costs no process itself.
// Its methods may be called concurrently, and take absolute paths.
type Worker struct {
	pool    *Pool
	process *process
	rights  Rights
	id      uint64
	tally   tally
	unwatch func() bool // stops the release at the end of the lease's context

	once    sync.Once
	ended   chan struct{} // closed when the release begins
	sending sync.RWMutex  // read-held while a request is sent, so that none follows the release
	calling sync.RWMutex  // read-held during a Call
}

// Cmd is a program to start.
type Cmd struct {
	Argv    []string
	Program string   // the name or path to run, if it is not Argv[0]
	Env     []string // the line's own variables, as NAME=value, laid over the base environment
	Unset   []string // names to drop from the base environment
	Dir     string   // absolute
	Umask   *int     // nil for the daemon's
	Limits  Limits   // those that differ from the worker's

	// Files are descriptors 0, 1, 2... Nil is /dev/null among the first three, and closed after them.
	// The caller still closes them.
	Files []*os.File

	Terminal  bool // the first terminal in Files becomes the controlling one, unless another command has it
	HardenGit bool // keep git from starting programs that a repository's settings or hooks name
}

// A Process is a command that a worker has been asked to start.
type Process struct {
	worker *Worker
	id     uint64 // of the request that started it
	exit   func() (reply, error)
}

func newProcess(w *Worker, id uint64, exit func() (reply, error)) *Process {
	return &Process{worker: w, id: id, exit: sync.OnceValues(exit)}
}

func failedProcess(w *Worker, err error) *Process {
	return &Process{worker: w, exit: func() (reply, error) { return reply{}, err }}
}

// Wait returns the exit code, which is 128+N for a death by signal N, or else why the command did
// not start: [ErrNotFound], [ErrNotAllowed], [ErrLost] or an errno. It does not wait for the
// command's own children.
func (p *Process) Wait() (int, error) {
	r, err := p.exit()
	if errors.Is(err, ErrLost) && p.id != 0 {
		return killedCode, nil
	}
	return r.Code, err
}

// EndedBy waits as Wait does, and returns the signal that ended the process, or 0.
func (p *Process) EndedBy() syscall.Signal {
	r, _ := p.exit() // Wait reports the error
	return r.Signal
}

// Pid returns the process's id as the agent's commands see it, even once it has exited, or why it did not start.
func (p *Process) Pid() (int, error) {
	r, err := p.worker.ask(request{Kind: askPid, Start: p.id})
	if errors.Is(err, syscall.ESRCH) {
		r, err = p.exit()
	}
	if err != nil {
		return 0, err
	}
	return p.worker.process.guest.offset() + r.Pid, nil
}

// Signal signals the process, or the process group that it leads. Once it has exited the error is ESRCH.
func (p *Process) Signal(signal syscall.Signal, group bool) error {
	_, err := p.worker.ask(request{Kind: askSignal, Start: p.id, Signal: signal, Group: group})
	return err
}

// Start asks for a command to be started. The worker answers once, at its end, which spares each
// command a message and both processes a wake-up.
func (w *Worker) Start(cmd Cmd) *Process {
	if len(cmd.Argv) == 0 {
		return failedProcess(w, errors.New("a command needs a name"))
	}
	lag := gitCopyAge
	isGit := func(word string) bool { return filepath.Base(word) == "git" }
	if !w.rights.ReadOnly || slices.ContainsFunc(cmd.Argv, isGit) {
		lag = 0
	}
	w.pool.copyOwnerGitFiles(w.rights, lag)
	sent := &command{
		Argv:      cmd.Argv,
		Program:   cmd.Program,
		Env:       cmd.Env,
		Unset:     cmd.Unset,
		Dir:       cmd.Dir,
		Limits:    cmd.Limits,
		Terminal:  cmd.Terminal,
		HardenGit: cmd.HardenGit,
	}
	if cmd.Umask != nil {
		sent.Umask = []int{*cmd.Umask}
	}
	return w.start(sent, cmd.Files)
}

func (w *Worker) start(cmd *command, given []*os.File) *Process {
	var files []*os.File
	for fd, file := range given {
		if file != nil {
			w.pool.sharePipe(file)
			files = append(files, file)
			cmd.Descriptors = append(cmd.Descriptors, fd)
		}
	}
	if len(files) > maxFiles || len(given) > maxDescriptor+1 {
		return failedProcess(w, fmt.Errorf("a command takes at most %d descriptors, up to number %d: %w",
			maxFiles, maxDescriptor, syscall.EMFILE))
	}
	if w.process.guest != nil {
		return w.startInGuest(cmd, files)
	}
	id, replies := w.send(request{Kind: askStart, Cmd: cmd}, files...)
	return newProcess(w, id, func() (reply, error) { return await(replies) })
}

// Lingers reports whether a process of the lease is running. It asks the worker only if one may be.
func (w *Worker) Lingers() bool {
	if w.process.quiet(&w.tally) {
		return false
	}
	pids, _ := w.Pids() // a lease that is lost has none
	return len(pids) > 0
}

// WaitIdle returns once no process of the lease is left, or the lease is released or lost.
func (w *Worker) WaitIdle() {
	if !w.process.quiet(&w.tally) {
		_, _ = w.ask(request{Kind: askIdle}) // a lease that is lost has no process
	}
}

// Pids lists the lease's processes, as the agent's commands see them.
func (w *Worker) Pids() ([]int, error) {
	r, err := w.ask(request{Kind: askPids})
	for i := range r.Numbers {
		r.Numbers[i] += w.process.guest.offset()
	}
	return r.Numbers, err
}

// Ports lists, in order, the TCP ports on which the lease's processes listen.
func (w *Worker) Ports() ([]int, error) {
	r, err := w.ask(request{Kind: askPorts})
	return r.Numbers, err
}

// Holds reports whether a process of the lease has the TCP connection between these two ports of 127.0.0.1.
func (w *Worker) Holds(from, to int) bool {
	from -= w.process.guest.offset()
	r, err := w.ask(request{Kind: askHolds, FromPort: from, Port: to})
	return err == nil && r.Holds
}

// Done is closed when the release begins.
func (w *Worker) Done() <-chan struct{} { return w.ended }

// Signal signals every process of the lease.
func (w *Worker) Signal(signal syscall.Signal) error {
	_, err := w.ask(request{Kind: askSignalAll, Signal: signal})
	return err
}

// Keep makes the lease outlast its context, until Release. It reports false if the release has begun.
func (w *Worker) Keep() bool {
	w.unwatch()
	return !w.released()
}

// Call runs the [Op] of that name in a worker of its own, and stores its result in the pointer result,
// unless that is nil. If ctx or the lease ends first, that worker is ended.
func (w *Worker) Call(ctx context.Context, op string, args, result any, files ...*os.File) error {
	encoded, err := encode(args)
	if err != nil {
		return err
	}
	r, err := w.call(ctx, request{Kind: askCall, Op: op, Args: encoded}, files)
	if errors.Is(err, ErrLost) && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return err
	}
	return decode(r.Result, result)
}

func (w *Worker) call(ctx context.Context, req request, files []*os.File) (reply, error) {
	w.calling.RLock()
	defer w.calling.RUnlock()
	if w.released() || ctx.Err() != nil {
		return reply{}, ErrLost
	}
	if w.process.guest != nil {
		lent, err := lend(files)
		if err != nil {
			return reply{}, err
		}
		defer closeAll(lent.files)
		files = lent.files
	}
	proc, err := w.pool.acquire(w.rights, forOps)
	if err != nil {
		return reply{}, err
	}
	select {
	case r, received := <-proc.post(req, files...):
		w.pool.takeBack(proc, received)
		return r, r.err(received)
	case <-ctx.Done():
	case <-w.ended:
	}
	w.pool.takeBack(proc, false)
	return reply{}, ErrLost
}

// Release kills every process that the lease started, waits for that, and gives the worker back.
// Calls still under way fail with [ErrLost]. It may be called more than once.
func (w *Worker) Release() {
	w.unwatch()
	w.release()
}

func (w *Worker) release() {
	w.once.Do(func() {
		close(w.ended)
		w.calling.Lock()
		defer w.calling.Unlock()
		w.pool.takeBack(w.process, w.clean())
	})
}

func (w *Worker) released() bool {
	select {
	case <-w.ended:
		return true
	default:
		return false
	}
}

// clean kills whatever the lease still runs, and reports whether the worker is fit for new leases.
func (w *Worker) clean() bool {
	if w.sending.TryLock() {
		quiet := w.process.quiet(&w.tally)
		w.sending.Unlock()
		if quiet {
			return true
		}
	}
	swept := make(chan error, 1)
	go func() {
		w.sending.Lock() // a request may be half sent, to a worker that no longer reads
		replies := w.process.post(request{Kind: askSweep, Lease: w.id})
		w.sending.Unlock()
		_, err := await(replies)
		swept <- err
	}()
	var fit bool
	select {
	case err := <-swept:
		fit = err == nil
		if !fit {
			waitForEnd(w.process.handle) // the keeper kills what a dead worker leaves
		}
	case <-time.After(endTimeout):
	}
	opening := w.process.abandon(&w.tally)
	return fit && !opening
}

// send returns the id 0 if the request was not sent.
func (w *Worker) send(req request, files ...*os.File) (uint64, <-chan reply) {
	w.sending.RLock()
	defer w.sending.RUnlock()
	if w.released() {
		lost := make(chan reply)
		close(lost)
		return 0, lost
	}
	req.Lease = w.id
	return w.process.send(&w.tally, req, files...)
}

func (w *Worker) ask(req request) (reply, error) {
	_, replies := w.send(req)
	return await(replies)
}
