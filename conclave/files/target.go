package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"wardgate/conclave/sandbox"
	"wardgate/policy/paths"
)

// target is the file that a tool acts on.
type target struct {
	root  *os.Root
	name  string // below root
	asked string // as the caller wrote it
}

// locate finds the root that holds the path. Links are followed here only to choose the root and
// the name: if they change afterwards, os.Root still holds.
func locate(req Request) (target, error) {
	t := target{asked: req.Args.Path}
	if t.asked == "" && req.Writes() {
		return t, errors.New("the path is empty")
	}
	if strings.HasSuffix(t.asked, "/") && req.Writes() {
		return t, t.explain(syscall.EISDIR)
	}
	path := req.Path()
	real, err := paths.Resolve(path)
	if err != nil {
		real = filepath.Clean(path) // outside the roots, say only that
	}
	root := outermost(req.Roots, real)
	if root == "" {
		return t, fmt.Errorf("%s: %w: it is outside the roots (%s)",
			t.asked, sandbox.ErrNotAllowed, strings.Join(req.Roots, ", "))
	}
	// A write that steers git needs an approval of its own, which the broker can tell only from the text.
	if err == nil && req.Writes() && paths.SteersGit(real) && !paths.SteersGit(filepath.Clean(path)) {
		return t, fmt.Errorf("%s: %w: it is a link to %s; name that path itself", t.asked, sandbox.ErrNotAllowed, real)
	}
	if err == nil {
		t.name, err = filepath.Rel(root, real)
	}
	if err == nil {
		t.root, err = openRoot(root)
	}
	return t, t.explain(err)
}

// outermost returns the widest root that holds path, or "". An inner one could be swapped for a link.
func outermost(roots []string, path string) string {
	widest := ""
	for _, root := range roots {
		if paths.Within(path, root) && (widest == "" || len(root) < len(widest)) {
			widest = root
		}
	}
	return widest
}

// openRoot refuses a root that has itself become a link.
func openRoot(path string) (*os.Root, error) {
	root, err := paths.OpenRoot(path)
	if errors.Is(err, paths.ErrReplaced) {
		return nil, fmt.Errorf("%w: the root %s was replaced", sandbox.ErrNotAllowed, path)
	}
	return root, err
}

// open opens a regular file. O_NONBLOCK keeps a FIFO from holding it up.
func (t target) open() (*os.File, fs.FileInfo, error) {
	file, err := t.root.OpenFile(t.name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = syscall.EISDIR
	case !info.Mode().IsRegular():
		err = errors.New("not a regular file")
	default:
		return file, info, nil
	}
	file.Close()
	return nil, nil, err
}

// explain words err with the path as the caller knows it.
func (t target) explain(err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fmt.Errorf("%s: %w", t.asked, err)
}
