package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Worker is the lease of a confined process. Its methods may be called concurrently, and take
// absolute paths.
type Worker struct {
	pool    *Pool
	process *process
	unwatch func() bool // stops the release at the end of the lease's context

	sending  sync.RWMutex // read-held while a request is sent, so that none follows the release
	released atomic.Bool
	once     sync.Once
}

// Cmd is a program to start.
type Cmd struct {
	Argv      []string
	Env       []string   // the line's own variables, as NAME=value, laid over the base environment
	Dir       string     // absolute
	Files     []*os.File // descriptors 0, 1, 2...; nil or missing is /dev/null. The caller still closes them.
	HardenGit bool       // keep git from starting programs that a repository's settings or hooks name
}

// A Process is a command that a worker has been asked to start.
type Process struct {
	exit <-chan reply
	err  error // why it was not even asked
}

// Wait returns the exit code, which is 128+N for a death by signal N, or else why the command did
// not start: [ErrNotFound], [ErrNotAllowed], [ErrLost] or an errno. It does not wait for the
// command's own children. Call it at most once.
func (p *Process) Wait() (int, error) {
	if p.err != nil {
		return 0, p.err
	}
	r, err := await(p.exit)
	if errors.Is(err, ErrLost) {
		return killedCode, nil
	}
	return r.Code, err
}

// Start asks for a command to be started. The worker answers once, at its end, which spares each
// command a message and both processes a wake-up.
func (w *Worker) Start(cmd Cmd) *Process {
	if len(cmd.Argv) == 0 || len(cmd.Files) > maxFiles {
		return &Process{err: fmt.Errorf("a command needs a name and at most %d descriptors", maxFiles)}
	}
	return w.start(&command{Argv: cmd.Argv, Env: cmd.Env, Dir: cmd.Dir, HardenGit: cmd.HardenGit}, cmd.Files)
}

func (w *Worker) start(cmd *command, given []*os.File) *Process {
	if w.released.Load() || w.process.gone() {
		return &Process{err: ErrLost}
	}
	files := slices.Repeat([]*os.File{w.pool.null}, max(3, len(given)))
	for i, file := range given {
		if file != nil {
			files[i] = file
			w.pool.sharePipe(file)
		}
	}
	return &Process{exit: w.send(request{Kind: askStart, Cmd: cmd}, files...)}
}

// Open is os.OpenFile under the worker's rights.
func (w *Worker) Open(path string, flag int, perm fs.FileMode) (*os.File, error) {
	r, err := await(w.send(request{Kind: askOpen, Path: path, Flag: flag, Perm: perm}))
	if err != nil {
		return nil, pathError("open", path, err)
	}
	return r.files[0], nil
}

// ReadDir is os.ReadDir under the worker's rights. The entries know only their name and type.
func (w *Worker) ReadDir(path string) ([]fs.DirEntry, error) {
	r, err := await(w.send(request{Kind: askReadDir, Path: path}))
	entries := make([]fs.DirEntry, len(r.Entries))
	for i, e := range r.Entries {
		entries[i] = fs.FileInfoToDirEntry(e)
	}
	return entries, pathError("open", path, err)
}

// Stat is os.Stat under the worker's rights.
func (w *Worker) Stat(path string) (fs.FileInfo, error) { return w.stat(askStat, path) }

// Lstat is os.Lstat under the worker's rights.
func (w *Worker) Lstat(path string) (fs.FileInfo, error) { return w.stat(askLstat, path) }

func (w *Worker) stat(kind requestKind, path string) (fs.FileInfo, error) {
	r, err := await(w.send(request{Kind: kind, Path: path}))
	if err != nil {
		return nil, pathError("stat", path, err)
	}
	return r.Entries[0], nil
}

// Resolve is filepath.EvalSymlinks under the worker's rights.
func (w *Worker) Resolve(path string) (string, error) {
	r, err := await(w.send(request{Kind: askResolve, Path: path}))
	return r.Path, pathError("resolve", path, err)
}

// Call runs the [Op] of that name in the worker, and stores its result in the pointer result,
// unless that is nil. If ctx ends first, the worker is released.
func (w *Worker) Call(ctx context.Context, op string, args, result any, files ...*os.File) error {
	encoded, err := encode(args)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, w.release)()
	r, err := await(w.send(request{Kind: askCall, Op: op, Args: encoded}, files...))
	if errors.Is(err, ErrLost) && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return err
	}
	return decode(r.Result, result)
}

// Release kills every process that the lease started, waits for that, and gives the worker back.
// Calls still under way fail with [ErrLost]. It may be called more than once.
func (w *Worker) Release() {
	w.unwatch()
	w.release()
}

func (w *Worker) release() {
	w.once.Do(func() {
		w.released.Store(true)
		if !w.sending.TryLock() { // a request is half sent, perhaps to a worker that no longer reads
			w.pool.discard(w.process)
			return
		}
		defer w.sending.Unlock()
		w.pool.takeBack(w.process)
	})
}

func (w *Worker) send(req request, files ...*os.File) <-chan reply {
	w.sending.RLock()
	defer w.sending.RUnlock()
	if w.released.Load() {
		lost := make(chan reply)
		close(lost)
		return lost
	}
	return w.process.send(req, files...)
}

// entry is an fs.FileInfo that gob can encode.
type entry struct {
	Base     string
	Bits     fs.FileMode
	Bytes    int64
	Modified time.Time
}

func (e entry) Name() string       { return e.Base }
func (e entry) Size() int64        { return e.Bytes }
func (e entry) Mode() fs.FileMode  { return e.Bits }
func (e entry) ModTime() time.Time { return e.Modified }
func (e entry) IsDir() bool        { return e.Bits.IsDir() }
func (e entry) Sys() any           { return nil }
