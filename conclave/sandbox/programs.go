package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// programs decides which file a command's name stands for.
type programs struct {
	Path    []string // never the PATH that a line sets
	Allowed []string // bare names or absolute paths; empty allows all
}

// LookPath returns the file that [Worker.Start] would run for a bare name. With [ErrNotAllowed]
// the path is still set: the program is installed, but allowed_bins lacks it.
func (p *Pool) LookPath(name string, rights Rights) (string, error) {
	return p.programs(rights).find(name, "/")
}

// ListsPrograms reports whether allowed_bins is set.
func (p *Pool) ListsPrograms() bool { return len(p.config.AllowedBins) > 0 }

func (p *Pool) programs(rights Rights) programs {
	return programs{Path: p.searchPath(rights), Allowed: p.config.AllowedBins}
}

// find returns the file to execute for name, which is looked up on Path unless it has a slash.
func (p programs) find(name, dir string) (string, error) {
	path, info, err := p.locate(name, dir)
	if err != nil || len(p.Allowed) == 0 {
		return path, err
	}
	for _, allowed := range p.Allowed {
		// The name must match as well as the file, since one file may be many programs, as busybox is.
		if filepath.Base(allowed) != filepath.Base(path) {
			continue
		}
		// The listed path is the one to run: the caller's may be a link that is about to change.
		if listed, listedInfo, err := p.locate(allowed, "/"); err == nil && os.SameFile(info, listedInfo) {
			return listed, nil
		}
	}
	return path, fmt.Errorf("%s: %w: it is not in the daemon's allowed_bins", name, ErrNotAllowed)
}

func (p programs) locate(name, dir string) (string, fs.FileInfo, error) {
	if !strings.Contains(name, "/") {
		for _, dir := range p.Path {
			path := dir + "/" + name
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
				return path, info, nil
			}
		}
		return "", nil, fmt.Errorf("%s: %w", name, ErrNotFound)
	}
	path := name
	if !filepath.IsAbs(path) {
		path = dir + "/" + name // not Join, which would take ".." without following links
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s: %w", name, ErrNotFound)
	}
	return path, info, err
}
