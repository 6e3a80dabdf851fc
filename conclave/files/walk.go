package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// maxIgnoreBytes is how much of a .gitignore is read.
const maxIgnoreBytes = 1 << 20

// A walker visits the files below a target, in the order of their names. It follows no link, and leaves out .git.
type walker struct {
	target
	all        bool // .gitignore does not count
	visit      func(name, below string, entry fs.DirEntry) error
	unreadable int // folders and files that could not be opened
}

func (w *walker) walk(ctx context.Context) error {
	info, err := w.root.Stat(w.name)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return w.visit(w.name, "", fs.FileInfoToDirEntry(info))
	}
	var rules []ignoreRule
	folder := "."
	for part := range strings.SplitSeq(w.name, "/") {
		if part == "." {
			break
		}
		rules = w.withRulesOf(folder, rules)
		if folder = path.Join(folder, part); ignored(rules, folder, true) {
			w.all = true // the caller has named an ignored folder, and so wants what is in it
		}
	}
	return w.enter(ctx, w.name, "", rules)
}

// enter walks one folder. below is its path from the target.
func (w *walker) enter(ctx context.Context, folder, below string, rules []ignoreRule) error {
	entries, err := w.entries(folder)
	if err != nil && below != "" {
		w.noteFailure(err)
		return nil
	} else if err != nil {
		return err
	}
	if slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == ".gitignore" }) {
		rules = w.withRulesOf(folder, rules)
	}
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case entry.Name() == ".git" || !w.all && ignored(rules, name, entry.IsDir()):
		case entry.IsDir():
			err = w.enter(ctx, name, path.Join(below, entry.Name()), rules)
		default:
			err = w.visit(name, path.Join(below, entry.Name()), entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) noteFailure(err error) {
	if !errors.Is(err, fs.ErrNotExist) { // else it was removed since
		w.unreadable++
	}
}

func (w *walker) entries(folder string) ([]fs.DirEntry, error) {
	dir, err := openFolder(w.root, folder)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := dir.ReadDir(-1)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}

// ignoreRule is one line of a .gitignore.
type ignoreRule struct {
	folder      string // that holds the file, with a final slash; empty for the root
	glob        string
	anchored    bool // the glob is for the path from that folder, and not for the name alone
	negated     bool
	foldersOnly bool
}

// withRulesOf adds the rules of a folder's .gitignore, if it has one that can be read.
func (w *walker) withRulesOf(folder string, rules []ignoreRule) []ignoreRule {
	file, _, err := target{root: w.root, name: path.Join(folder, ".gitignore")}.open()
	if err != nil {
		return rules
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, maxIgnoreBytes)) // without its rules, more is searched
	rules = slices.Clip(rules)
	literalBraces := strings.NewReplacer(`\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`)
	for line := range strings.Lines(strings.TrimPrefix(string(text), byteOrderMark)) {
		line = strings.TrimRight(line, " \r\n")
		if line == "" || line[0] == '#' {
			continue
		}
		if strings.HasSuffix(line, `\`) {
			line += " "
		}
		rule := ignoreRule{folder: strings.TrimPrefix(folder+"/", "./")}
		line, rule.negated = strings.CutPrefix(line, "!")
		line, rule.foldersOnly = strings.CutSuffix(line, "/")
		rule.anchored = strings.Contains(line, "/")
		if strings.HasSuffix(line, "/**") {
			line += "/*" // in git, it does not match the folder itself
		}
		rule.glob = literalBraces.Replace(strings.TrimPrefix(line, "/"))
		rules = append(rules, rule)
	}
	return rules
}

// ignored applies the last rule that matches.
func ignored(rules []ignoreRule, name string, isDir bool) bool {
	for _, rule := range slices.Backward(rules) {
		subject := path.Base(name)
		if rule.anchored {
			subject = strings.TrimPrefix(name, rule.folder)
		}
		if (isDir || !rule.foldersOnly) && doublestar.MatchUnvalidated(rule.glob, subject) {
			return !rule.negated
		}
	}
	return false
}
