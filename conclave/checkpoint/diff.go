package checkpoint

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/sys/unix"

	"wardgate/internal/api"
	"wardgate/policy/paths"
)

// Change is how a path was changed.
type Change struct {
	Path          string   // absolute
	Before, After *Version // nil where there was or is no file
}

// Version is a file, folder or link.
type Version struct {
	Mode   uint32 // st_mode
	Size   int64
	Text   string // a file's content, or a link's target
	IsText bool   // it was read, and is text
	TooBig bool   // it was not read because of a limit
	id     string
}

// describe reads the texts of the changes while budget lasts.
func (t *tree) describe(changes []change, budget *int64) []Change {
	var described []Change
	for _, c := range changes {
		remaining := budget
		if t.inObjectStore(c.Path) {
			remaining = new(int64)
		}
		described = append(described, Change{
			Path:   paths.Join(t.root, c.Path),
			Before: t.version(c.Before, remaining),
			After:  t.version(c.After, remaining),
		})
	}
	return described
}

func (t *tree) version(e *entry, budget *int64) *Version {
	if e == nil {
		return nil
	}
	v := &Version{Mode: e.Mode, Size: e.Size, IsText: !e.isFile(), id: e.Content}
	switch {
	case e.isLink():
		v.Text = e.Content + "\n"
	case e.isFile() && e.Size > min(*budget, MaxDiffBytes):
		v.TooBig = true
	case e.isFile():
		*budget -= e.Size
		v.Text, v.IsText = t.pack.text(e, MaxDiffBytes)
	}
	// A script runs whatever its encoding is, so an approver must see one that is not UTF-8.
	binary := !utf8.ValidString(v.Text) || strings.Contains(v.Text, "\x00")
	v.IsText = v.IsText && (!binary || strings.HasPrefix(v.Text, "#!"))
	return v
}

// Kind says whether the path was added, modified or deleted.
func (c Change) Kind() string {
	switch {
	case c.Before == nil:
		return api.Added
	case c.After == nil:
		return api.Deleted
	}
	return api.Modified
}

// Diff returns the change as git shows one, under that name.
func (c Change) Diff(name string) string {
	from, to := quoted("a/"+name), quoted("b/"+name)
	header := fmt.Sprintf("diff --git %s %s\n", from, to)
	before, after := c.Before, c.After
	switch {
	case before == nil:
		header += fmt.Sprintf("new file mode %06o\n", after.Mode)
		before, from = &Version{IsText: true}, "/dev/null"
	case after == nil:
		header += fmt.Sprintf("deleted file mode %06o\n", before.Mode)
		after, to = &Version{IsText: true}, "/dev/null"
	case before.Mode != after.Mode:
		header += fmt.Sprintf("old mode %06o\nnew mode %06o\n", before.Mode, after.Mode)
	}
	switch {
	case before.IsText && after.IsText:
		return header + udiff.Unified(from, to, before.Text, after.Text)
	case before.id != "" && before.id == after.id && before.Mode&unix.S_IFMT == after.Mode&unix.S_IFMT:
		return header
	}
	return header + fmt.Sprintf("Binary or too large to show: %d bytes become %d bytes.\n", before.Size, after.Size)
}

// quoted keeps a name from passing for lines of a diff.
func quoted(name string) string {
	if text := strconv.Quote(name); text != `"`+name+`"` {
		return text
	}
	return name
}
