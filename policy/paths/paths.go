// Package paths holds what the broker and the daemon must agree on about a file's path: how it is joined, what
// it lies in, where its symlinks lead, and whether git acts on it.
//
// Only [Resolve] and [OpenRoot] look at the file system. A path can change between a check and its use: the sandbox
// holds then.
package paths

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// From returns name as a program in dir reads it. The result is not cleaned, since ".." may follow a symlink.
func From(dir, name string) string {
	if path.IsAbs(name) || dir == "" {
		return name
	}
	return strings.TrimSuffix(dir, "/") + "/" + name
}

// Join is [From], cleaned by its text alone.
func Join(dir, name string) string { return path.Join(From(dir, name)) }

// Within reports whether name is one of dirs or lies below one, going by their text. An empty path is in nothing
// and holds nothing.
func Within(name string, dirs ...string) bool {
	return name != "" && slices.ContainsFunc(dirs, func(dir string) bool {
		rest, found := strings.CutPrefix(path.Clean(name), strings.TrimSuffix(path.Clean(dir), "/"))
		return dir != "" && found && (rest == "" || rest[0] == '/')
	})
}

// InTemp reports whether name lies in the agent's own folder for temporary files. Where roots lie below
// that folder, its entries that lead to them are the host's, and do not count.
func InTemp(name, tempDir string, roots []string) bool {
	entry := func(name string) string {
		first, _, _ := strings.Cut(strings.TrimPrefix(path.Clean(name), tempDir+"/"), "/")
		return first
	}
	return Within(name, tempDir) && !slices.ContainsFunc(roots, func(root string) bool {
		return root == tempDir || Within(root, tempDir) && entry(root) == entry(name)
	})
}

// SteersGit reports whether writing an absolute path can make git start a program.
func SteersGit(name string) bool {
	_, inside, found := strings.Cut(strings.ToLower(name)+"/", "/.git/")
	isHook := strings.Contains("/"+inside, "/hooks/")
	return found && (inside == "" || isHook || strings.HasPrefix(path.Base(inside), "config"))
}

// maxLinks bounds the chain of dangling symlinks that a path is followed through.
const maxLinks = 40

// Resolve is [filepath.EvalSymlinks] for an absolute path whose last elements need not exist. It follows a
// dangling symlink, as a write would.
func Resolve(name string) (string, error) {
	return Resolver{filepath.EvalSymlinks, func(name string) (string, error) {
		target, _ := os.Readlink(name) // fails unless name is a symlink
		return target, nil
	}}.Resolve(name)
}

// Resolver is [Resolve] on another view of the file system, such as a confined worker's.
type Resolver struct {
	EvalSymlinks func(name string) (string, error)
	Readlink     func(name string) (target string, err error) // "" and no error if name is not a symlink
}

// Resolve follows the symlinks of an absolute path whose last elements need not exist.
func (r Resolver) Resolve(name string) (string, error) { return r.resolve(name, maxLinks) }

func (r Resolver) resolve(name string, links int) (string, error) {
	resolved, err := r.EvalSymlinks(name)
	dir, base := path.Split(strings.TrimRight(name, "/"))
	if !errors.Is(err, fs.ErrNotExist) || dir == "" || base == ".." {
		return resolved, err
	}
	if dir, err = r.resolve(dir, links); err != nil {
		return "", err
	}
	name = path.Join(dir, base)
	target, err := r.Readlink(name)
	switch {
	case err != nil:
		return "", err
	case target == "":
		return name, nil
	case links == 0:
		return "", syscall.ELOOP
	}
	return r.resolve(From(dir, target), links-1)
}

// ErrReplaced means that a root's path has come to pass through a symlink.
var ErrReplaced = errors.New("the root was replaced")

// OpenRoot opens a root whose path was free of symlinks, if it still is. Whatever is opened through
// the result lies inside the root, wherever links lead.
func OpenRoot(name string) (*os.Root, error) {
	root, err := os.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	resolved, _ := filepath.EvalSymlinks(name)
	opened, _ := root.Stat(".")
	named, _ := os.Lstat(name)
	if resolved != name || !os.SameFile(opened, named) { // after an error too
		root.Close()
		return nil, ErrReplaced
	}
	return root, nil
}
