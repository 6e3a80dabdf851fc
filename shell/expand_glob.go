package shell

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/pattern"
)

// maxPatternBytes bounds one pattern, since matching costs its length times the text's.
const maxPatternBytes = 4096

// ErrParentAfterGlob is a ".." that a variable put after a glob. [Parse] refuses a typed one.
var ErrParentAfterGlob = errors.New(`".." after a glob is not supported: name the folder without ".."`)

// glob returns the sorted paths that field matches, or none if it is no glob.
//
// The expand package is not used here: it misreads a quoted folder name that holds a glob
// character, as in "app/[id]"/*, and fails the whole glob on one unreadable folder.
func (e *Expander) glob(field Word) ([]string, error) {
	if field.globStart() < 0 {
		return nil, nil
	}
	if field.parentAfterGlob() {
		return nil, ErrParentAfterGlob
	}
	paths, tail := []string{""}, "" // tail is the plain steps since the last glob
	for i, step := range field.steps() {
		// After a match, bash drops doubled slashes.
		if i > 0 && (paths[0] == "" || !strings.HasSuffix(tail, "/")) {
			tail += "/"
		}
		if step.globStart() < 0 {
			tail += step.PlainText()
			if len(tail) > maxPatternBytes {
				return nil, nil // longer than any path
			}
			continue
		}
		var err error
		if paths, err = e.matchIn(paths, tail, step); len(paths) == 0 {
			return nil, err
		}
		tail = ""
	}
	paths, err := e.existing(paths, tail)
	slices.Sort(paths)
	return paths, err
}

// matchIn returns the entries that step matches in the folder tail of each of paths.
func (e *Expander) matchIn(paths []string, tail string, step Word) (found []string, err error) {
	re, err := step.compile()
	if re == nil {
		return nil, err
	}
	hidden := strings.HasPrefix(step.PlainText(), ".")
	for _, path := range paths {
		dir := path + tail
		names, err := e.Files.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if (hidden || name[0] != '.') && re.MatchString(name) {
				found = append(found, dir+name)
				e.bytes += len(dir) + len(name)
			}
		}
		if len(found) > MaxWords {
			return nil, tooManyWords()
		} else if e.bytes > MaxExpandedBytes {
			return nil, tooMuchText()
		}
	}
	return found, nil
}

// existing returns those of paths that exist with tail added.
func (e *Expander) existing(paths []string, tail string) (found []string, err error) {
	if tail == "" {
		return paths, nil
	}
	for _, path := range paths {
		exists, err := e.Files.Exists(path + tail)
		if err != nil {
			return nil, err
		}
		if exists {
			found = append(found, path+tail)
		}
	}
	return found, nil
}

// steps cuts a word at its slashes.
func (w Word) steps() []Word {
	steps := []Word{nil}
	for _, part := range w {
		if part.Kind != TextPart {
			steps[len(steps)-1] = append(steps[len(steps)-1], part)
			continue
		}
		for i, text := range strings.Split(string(part.Text), "/") {
			if i > 0 {
				steps = append(steps, nil)
			}
			steps[len(steps)-1] = steps[len(steps)-1].With(text, part.Quoted)
		}
	}
	return steps
}

func (w Word) parentAfterGlob() bool {
	if w.globStart() < 0 || !strings.Contains(w.PlainText(), "/..") {
		return false
	}
	globbed := false
	for _, step := range w.steps() {
		if globbed && step.isText() && step.PlainText() == ".." {
			return true
		}
		globbed = globbed || step.globStart() >= 0
	}
	return false
}

// compile returns the expression that matches what the pattern w matches, or nil if w is malformed.
func (w Word) compile() (*regexp.Regexp, error) {
	var glob strings.Builder
	for _, part := range w {
		for _, r := range string(part.Text) {
			if part.Quoted && strings.ContainsRune(`*?[]\!^-`, r) {
				glob.WriteByte('\\')
			}
			glob.WriteRune(r)
		}
	}
	if glob.Len() > maxPatternBytes {
		return nil, &LimitError{"bytes in a pattern", maxPatternBytes}
	}
	var re *regexp.Regexp
	if source, err := pattern.Regexp(glob.String(), pattern.EntireString); err == nil {
		re, _ = regexp.Compile(source) // as in bash, a malformed pattern matches nothing
	}
	return re, nil
}

func (p *Param) trims() bool { return p.Op != "" && (p.Op[0] == '#' || p.Op[0] == '%') }

// trim removes from value the shortest or longest prefix ("#", "##") or suffix ("%", "%%") that p.Arg matches.
func (e *Expander) trim(value string, p *Param) (string, error) {
	if len(value) > maxPatternBytes {
		return "", &LimitError{"bytes in a trimmed variable", maxPatternBytes}
	}
	arg, err := e.substitute(p.Arg)
	if err != nil {
		return "", err
	}
	re, err := arg.compile()
	if re == nil {
		return value, err
	}
	for i := range len(value) + 1 {
		cut := i
		if p.Op == "##" || p.Op == "%" {
			cut = len(value) - i
		}
		if cut < len(value) && !utf8.RuneStart(value[cut]) {
			continue
		}
		gone, kept := value[:cut], value[cut:]
		if p.Op[0] == '%' {
			gone, kept = kept, gone
		}
		if re.MatchString(gone) {
			return kept, nil
		}
	}
	return value, nil
}
