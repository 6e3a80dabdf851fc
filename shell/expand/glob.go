package expand

import (
	"io/fs"
	"slices"
	"strings"

	"wardgate/shell"
	"wardgate/shell/pattern"
)

// maxPathBytes is the longest path that the kernel takes.
const maxPathBytes = 4096

// glob returns the sorted paths that take the place of field, unless it stands for itself.
//
// mvdan/sh's expand package is not used here: it misreads a quoted folder name that holds a glob
// character, as in "app/[id]"/*, and fails the whole glob on one unreadable folder.
func (e *Expander) glob(field shell.Word) (paths []string, globbed bool, err error) {
	if e.Options.Has(NoGlob) || field.GlobStart() < 0 {
		return nil, false, nil
	}
	if field.ParentAfterGlob() {
		return nil, false, shell.ErrParentAfterGlob
	}
	ignored, _ := e.Lookup("GLOBIGNORE")
	g := globber{Expander: e, hidden: ignored != "" || e.Options.Has(DotGlob), paths: []string{""}}
	if err := g.follow(field.Steps()); err != nil || !g.wild {
		return nil, false, err
	}
	if ignored != "" {
		g.ignore(ignored)
	}
	if len(g.paths) == 0 && e.Options.Has(FailGlob) {
		return nil, false, errorf("no match: %s", field.PlainText())
	}
	slices.Sort(g.paths)
	return slices.Compact(g.paths), len(g.paths) > 0 || e.Options.Has(NullGlob), nil
}

// globber is the work on one field.
type globber struct {
	*Expander
	hidden bool // a wildcard matches a leading dot
	wild   bool // some step has a wildcard
	paths  []string
	tail   string // the plain steps since the last wildcard
}

func (g *globber) follow(steps []shell.Word) (err error) {
	slash := false
	for i := 0; i < len(steps) && len(g.paths) > 0 && err == nil; i++ {
		// After a match, bash drops doubled slashes.
		if slash && (!g.wild || !strings.HasSuffix(g.tail, "/")) {
			g.tail += "/"
		}
		slash = true
		var source strings.Builder
		for _, part := range steps[i] {
			source.WriteString(patternOf(nil, piece{text: string(part.Text), quoted: part.Quoted}))
		}
		step := pattern.Compile(source.String(), g.patternMode(NoCaseGlob))
		switch text, literal := step.Literal(); {
		case literal:
			g.tail += text
			if len(g.tail) > maxPathBytes {
				g.paths = nil
			}
		case source.String() == "**" && g.Options.Has(GlobStar):
			err = g.descend(steps[i+1:])
			slash = false
		default:
			err = g.match(step)
		}
	}
	if err != nil || !g.wild {
		return err
	}
	return g.keepExisting()
}

func (g *globber) add(path string) error {
	g.paths = append(g.paths, path)
	if len(g.paths) > MaxFields {
		return tooManyFields()
	}
	return g.count(len(path))
}

func (g *globber) addIfExists(path string) error {
	if exists, err := g.Host.Exists(path); !exists {
		return err
	}
	return g.add(path)
}

// folders returns the paths so far, and starts afresh.
func (g *globber) folders() []string {
	dirs := g.paths
	for i := range dirs {
		dirs[i] += g.tail
	}
	g.paths, g.tail = nil, ""
	g.wild = true
	return dirs
}

func (g *globber) match(step *pattern.Pattern) error {
	hidden := g.hidden || step.StartsWithDot()
	for _, dir := range g.folders() {
		entries, err := g.Host.ReadDir(dir)
		for i := 0; i < len(entries) && err == nil; i++ {
			if name := entries[i].Name(); (hidden || name[0] != '.') && step.Match(name) {
				err = g.add(dir + name)
			}
		}
		if err != nil {
			return err
		}
	}
	return step.Err()
}

// descend follows "**": each folder so far and each below it, with a slash, or as the last step all that they hold.
func (g *globber) descend(rest []shell.Word) error {
	last := len(rest) == 0
	links := len(rest) == 1 && rest[0].PlainText() == "" // "**/" lists a link to a folder, and does not enter it
	pending := g.folders()
	for _, dir := range pending {
		exists, err := g.Host.Exists(dir + ".")
		if err != nil {
			return err
		} else if exists {
			g.paths = append(g.paths, dir)
		}
	}
	for len(pending) > 0 {
		dir := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		entries, err := g.Host.ReadDir(dir)
		for i := 0; i < len(entries) && err == nil; i++ {
			name := entries[i].Name()
			if name[0] == '.' && !g.hidden {
				continue
			}
			if entries[i].IsDir() {
				pending = append(pending, dir+name+"/")
			}
			if last {
				err = g.add(dir + name)
			} else if entries[i].IsDir() {
				err = g.add(dir + name + "/")
			} else if links && entries[i].Type() == fs.ModeSymlink {
				err = g.addIfExists(dir + name + "/")
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// keepExisting adds the tail to each path, and keeps those that then exist.
func (g *globber) keepExisting() (err error) {
	known := g.tail == ""
	for _, path := range g.folders() {
		exists := known
		if !known {
			if exists, err = g.Host.Exists(path); err != nil {
				return err
			}
		}
		if exists && path != "" {
			g.paths = append(g.paths, path)
		}
	}
	return nil
}

// ignore drops the paths that a pattern of GLOBIGNORE matches.
func (g *globber) ignore(patterns string) {
	for source := range strings.SplitSeq(patterns, ":") {
		ignored := pattern.Compile(source, g.patternMode(NoCaseGlob))
		g.paths = slices.DeleteFunc(g.paths, func(path string) bool {
			return strings.Count(path, "/") == strings.Count(source, "/") && ignored.Match(path)
		})
	}
}
