package runner

import (
	"context"
	"errors"
	"strings"
	"sync"
	"syscall"

	"wardgate/conclave/sandbox"
	"wardgate/policy"
	"wardgate/policy/paths"
)

// maxOwnWorkers is how many stages of a line may have workers to themselves at one time.
const maxOwnWorkers = 16

// workers holds at most one lease for each set of rights. What its programs leave running lives
// until release.
type workers struct {
	line *line

	mu     sync.Mutex
	leased map[policy.Rights]*sandbox.Worker
}

// narrow returns the sandbox's rights for a segment.
func (l *line) narrow(granted policy.Rights) sandbox.Rights {
	rights := l.Rights
	rights.ReadOnly = rights.ReadOnly || !granted.Write
	rights.Network = rights.Network && granted.Network
	return rights
}

func (ws *workers) get(ctx context.Context, granted policy.Rights) (*sandbox.Worker, error) {
	key := policy.Rights{Write: granted.Write, Network: granted.Network}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w := ws.leased[key]; w != nil {
		return w, nil
	}
	w, err := ws.line.Pool.Lease(ctx, ws.line.narrow(granted))
	if errors.Is(err, sandbox.ErrNotAllowed) {
		return nil, &policy.Refusal{Reason: err.Error(), Hint: "ask the operator to change the conclave's roots"}
	} else if err != nil {
		return nil, err
	}
	if ws.leased == nil {
		ws.leased = map[policy.Rights]*sandbox.Worker{}
	}
	ws.leased[key] = w
	return w, nil
}

func (ws *workers) reader(ctx context.Context) (*sandbox.Worker, error) {
	return ws.get(ctx, policy.Rights{})
}

func (ws *workers) release() {
	for _, w := range ws.leased {
		w.Release()
	}
}

// detach gives a stage that writes to a pipe its own workers. Releasing them at its end kills
// what it left in the background, which would keep the next stage waiting for more input.
func (s *interpreter) detach() (release func()) {
	if s.ownWorkers.Add(1) > maxOwnWorkers {
		s.ownWorkers.Add(-1)
		return func() {}
	}
	s.workers = &workers{line: s.line}
	return func() {
		s.workers.release()
		s.ownWorkers.Add(-1)
	}
}

// fileProblem returns the reason, such as "permission denied", if err is about a file and not
// about the worker.
func fileProblem(err error) (syscall.Errno, bool) { return errors.AsType[syscall.Errno](err) }

// globFiles lets globs see what a read-only worker sees.
type globFiles struct {
	worker func() (*sandbox.Worker, error)
	dir    directory
}

func (g globFiles) ReadDir(dir string) (names []string, err error) {
	w, err := g.worker()
	if err != nil {
		return nil, err
	}
	entries, err := w.ReadDir(g.dir.join(dir))
	if _, ok := fileProblem(err); ok {
		return nil, nil
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func (g globFiles) Exists(name string) (bool, error) {
	w, err := g.worker()
	if err != nil {
		return false, err
	}
	_, err = w.Lstat(g.dir.join(name))
	if _, ok := fileProblem(err); ok {
		return false, nil
	}
	return err == nil, err
}

// maxPathBytes is the longest path that Linux takes.
const maxPathBytes = 4095

// resolve follows the symlinks of an absolute path whose end need not exist. A dangling symlink is an error, since
// a write would follow it.
func resolve(w *sandbox.Worker, name string) (string, error) {
	if len(name) > maxPathBytes {
		return "", syscall.ENAMETOOLONG
	}
	if strings.HasSuffix(name, "/") || strings.HasSuffix(name, "/.") {
		return w.Resolve(name) // it names a folder, which must exist
	}
	refuseLink := func(name string) (string, error) {
		if _, err := w.Lstat(name); err == nil {
			return "", syscall.ENOENT
		}
		return "", nil
	}
	return paths.Resolver{EvalSymlinks: w.Resolve, Readlink: refuseLink}.Resolve(name)
}
