package runner

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"syscall"

	"wardgate/conclave/sandbox"
	"wardgate/policy"
	"wardgate/policy/paths"
)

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

func (ws *workers) get(granted policy.Rights) (*sandbox.Worker, error) {
	granted.HardenGit = false
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w := ws.leased[granted]; w != nil {
		return w, nil
	}
	l := ws.line
	w, err := l.Pool.Lease(l.lineCtx, l.narrow(granted))
	if errors.Is(err, sandbox.ErrNotAllowed) {
		return nil, &policy.Refusal{Reason: err.Error(), Hint: "ask the operator to change the conclave's roots"}
	} else if err != nil {
		return nil, err
	}
	if ws.leased == nil {
		ws.leased = map[policy.Rights]*sandbox.Worker{}
	}
	ws.leased[granted] = w
	if l.OnWorker != nil {
		l.OnWorker(w)
	}
	return w, nil
}

func (ws *workers) all() []*sandbox.Worker {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return slices.Collect(maps.Values(ws.leased))
}

func (ws *workers) release() {
	for _, w := range ws.all() {
		w.Release()
	}
}

// reader is the worker through which the shell itself looks at files.
func (l *line) reader() (*sandbox.Worker, error) { return l.leases.get(policy.Rights{}) }

// fileProblem returns the reason, such as "permission denied", if err is about a file and not
// about the worker.
func fileProblem(err error) (syscall.Errno, bool) { return errors.AsType[syscall.Errno](err) }

// strerror is the C library's text for an errno.
func strerror(errno syscall.Errno) string {
	text := errno.Error()
	return strings.ToUpper(text[:1]) + text[1:]
}

// ReadDir lets globs see what a read-only worker sees.
func (s *interpreter) ReadDir(dir string) ([]fs.DirEntry, error) {
	w, err := s.reader()
	if err != nil {
		return nil, err
	}
	entries, err := w.ReadDir(s.dir.join(dir))
	if _, ok := fileProblem(err); ok {
		return nil, nil
	}
	return entries, err
}

// Exists implements [expand.Host].
func (s *interpreter) Exists(name string) (bool, error) {
	info, err := s.stat(name, (*sandbox.Worker).Lstat)
	return info != nil, err
}

// stat returns nil for a file that does not exist or cannot be reached.
func (s *interpreter) stat(name string, how func(*sandbox.Worker, string) (fs.FileInfo, error)) (fs.FileInfo, error) {
	w, err := s.reader()
	if err != nil || name == "" || len(name) > maxPathBytes {
		return nil, err
	}
	info, err := how(w, s.dir.join(name))
	if _, ok := fileProblem(err); ok {
		return nil, nil //nolint:nilnil // see above
	}
	return info, err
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
