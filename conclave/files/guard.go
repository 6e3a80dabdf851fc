package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"wardgate/conclave/sandbox"
	"wardgate/internal/api"
	"wardgate/internal/scan"
)

// The limits of a [Guard].
const (
	MaxGuardedFileBytes = 4 << 20  // of one file
	MaxGuardedBytes     = 32 << 20 // of the copies for one line
	MaxGuardedNames     = 1_000    // words of a line that are tried as paths
	MaxSearchedEntries  = 20_000   // of a root, nearest first
	MaxSearchedBytes    = 64 << 20 // of a root
)

// searchInterval is how long a search of a root serves lines that only may bring a marker, on stdin.
const searchInterval = time.Minute

// A Guard keeps command lines from writing a redaction marker over the secret that it stands for.
// A program can write in any way, so the guard looks at the result: it copies the files at risk
// before the line runs, and afterwards puts back those in which a marker took a secret's place.
//
// At risk are the files that the line names, and those in which a search of the roots found a secret.
// The search is made when a marker comes in. The copies are in the daemon's memory and end with it.
// The zero value is ready for use, from any goroutine.
type Guard struct {
	searches sync.Map // of a root's path to its latest search
}

type search struct {
	at    time.Time
	paths []string // of the files that hold a secret
}

// Line is a command line that may write.
type Line struct {
	Text    string
	Stdin   bool
	Dir     string
	Roots   []string // the write roots
	Markers []string
	Values  *scan.Values // of the secret files
}

// Copies are the files at risk, as they were before a line.
type Copies struct {
	line  Line
	files map[string]savedFile // by resolved path
	size  int
}

type savedFile struct {
	*original
	text string
}

// Before copies the files that the line puts at risk.
func (g *Guard) Before(line Line) *Copies {
	c := &Copies{line: line, files: map[string]savedFile{}}
	marked := markers(line.Markers).count(line.Text) > 0
	for _, name := range namesIn(line.Text) {
		text := c.add(Request{Dir: line.Dir, Args: api.Args{Path: name}}.Path())
		marked = marked || markers(line.Markers).count(text) > 0
	}
	for _, root := range line.Roots {
		if marked || line.Stdin && time.Since(g.latest(root).at) > searchInterval {
			g.Search(root, line.Values)
		}
		for _, path := range g.latest(root).paths {
			c.add(path)
		}
	}
	return c
}

// namesIn returns what may be a path in a line, also inside a script that the line quotes.
func namesIn(line string) []string {
	const quotes, separators = `'"`, "'\"`<>|;&(){}[]=,: \t\r\n"
	var names []string
	for _, set := range []string{separators, quotes} { // a name in quotes may hold spaces
		found := map[string]bool{}
		for name := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(set, r) }) {
			if len(found) == MaxGuardedNames {
				break
			}
			found[name] = true
		}
		names = slices.AppendSeq(names, maps.Keys(found))
	}
	return names
}

// add copies a file, if it is within the roots and the limits, and returns its text.
func (c *Copies) add(path string) string {
	path, err := filepath.EvalSymlinks(path)
	if _, known := c.files[path]; err != nil || known || c.size >= MaxGuardedBytes {
		return ""
	}
	t, err := locateIn(c.line.Roots, path)
	if err != nil {
		return ""
	}
	defer t.root.Close()
	saved, ok := t.save()
	if ok {
		c.files[path] = saved
		c.size += len(saved.text)
	}
	return saved.text
}

func locateIn(roots []string, path string) (target, error) {
	return locate(Request{Tool: api.ToolRead, Roots: roots, Args: api.Args{Path: path}})
}

// save reads the target into memory, if it is a readable file within MaxGuardedFileBytes.
func (t target) save() (savedFile, bool) {
	old, file, err := t.openOriginal()
	if err != nil {
		return savedFile{}, false
	}
	defer file.Close()
	var text strings.Builder
	if old.info.Size() > MaxGuardedFileBytes {
		return savedFile{}, false
	}
	if _, err := io.Copy(&text, old.reader()); err != nil {
		return savedFile{}, false
	}
	old.content = strings.NewReader(text.String())
	return savedFile{original: old, text: text.String()}, true
}

func (g *Guard) latest(root string) search {
	stored, _ := g.searches.Load(root)
	latest, _ := stored.(search)
	return latest
}

// Search notes which files below a root hold a secret. It passes over what it cannot read.
func (g *Guard) Search(path string, values *scan.Values) {
	root, err := openRoot(path)
	if err != nil {
		return
	}
	defer root.Close()
	found := search{at: time.Now()}
	entries, size := 0, 0
	for folders := []string{"."}; len(folders) > 0 && entries < MaxSearchedEntries; folders = folders[1:] {
		listed := listSome(root, folders[0], MaxSearchedEntries-entries)
		entries += len(listed)
		for _, entry := range listed {
			name := filepath.Join(folders[0], entry.Name())
			if entry.IsDir() && entry.Name() != ".git" && entry.Name() != "node_modules" {
				folders = append(folders, name)
			}
			if !entry.Type().IsRegular() || size >= MaxSearchedBytes {
				continue
			}
			saved, _ := target{root: root, name: name}.save()
			size += len(saved.text)
			if holdsSecret(values, saved.text) {
				found.paths = append(found.paths, filepath.Join(path, name))
			}
		}
	}
	g.searches.Store(path, found)
}

func listSome(root *os.Root, name string, most int) []fs.DirEntry {
	dir, err := openFolder(root, name)
	if err != nil {
		return nil
	}
	defer dir.Close()
	entries, _ := dir.ReadDir(most) // those before an error are still of use
	return entries
}

// Restore puts back each file in which the line wrote a marker over a secret. If there was one,
// it returns sandbox.ErrNotAllowed with their names.
func (c *Copies) Restore() error {
	var restored []string
	var failures error
	for _, path := range slices.Sorted(maps.Keys(c.files)) {
		damaged, err := c.restore(path)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf(
				"the line wrote a redaction marker over a secret in %s, which could not be put back: %w", path, err))
		} else if damaged {
			restored = append(restored, path)
		}
	}
	if len(restored) == 0 {
		return failures
	}
	return errors.Join(failures, fmt.Errorf("%w: the line wrote a redaction marker over the real text of %s, "+
		"which was put back as it was; the rest of the line ran. Use edit on the lines around the secret instead",
		sandbox.ErrNotAllowed, strings.Join(restored, ", ")))
}

func (c *Copies) restore(path string) (damaged bool, err error) {
	old := c.files[path]
	t, err := locateIn(c.line.Roots, filepath.Dir(path)) // the file itself may have become a link
	if err != nil {
		return false, nil //nolint:nilerr // its folder is gone, which no marker did
	}
	defer t.root.Close()
	t.name = filepath.Join(t.name, filepath.Base(path))
	if old.is(t.root.Lstat(t.name)) {
		return false, nil
	}
	now, ok := t.save()
	if !ok || !markers(c.line.Markers).overwrite(c.line.Values, old.text, now.text) {
		return false, nil
	}
	render := func(dst io.Writer, old *original) error { return copyAll(dst, old.reader()) }
	return true, t.replace(context.Background(), old.original, render, "")
}
