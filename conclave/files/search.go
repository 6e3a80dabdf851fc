package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"wardgate/internal/api"
)

const (
	// MaxResults is the most lines that search_files or find_files prints.
	MaxResults = 20_000

	byteOrderMark = "\uFEFF"
	// binaryProbe is how far into a file a NUL makes it binary, as in git.
	binaryProbe = 8000
)

var errEnough = errors.New("enough results")

// A finder is one call of search_files or find_files.
type finder struct {
	walker
	out        *bufio.Writer
	glob       string
	expression *regexp.Regexp // nil for find_files
	buffer     []byte
	results    int
	overlong   int // files with a line past api.MaxSearchedLine

	folder     *os.Root // of the file that was opened last, so that its neighbours' paths are not walked again
	folderName string
}

// find prints the names of the files, or for search_files the lines in them, that match.
// The notice tells what it could not cover.
func (t target) find(ctx context.Context, req Request, out io.Writer) (notice string, err error) {
	f := &finder{out: bufio.NewWriterSize(out, 64<<10), glob: req.Args.Pattern}
	f.walker = walker{target: t, all: req.Args.Ignored, visit: f.visitFile}
	defer f.leaveFolder()
	if req.Tool == api.ToolSearch {
		f.glob, f.buffer = req.Args.Glob, make([]byte, api.MaxSearchedLine)
		if f.expression, err = regexp.Compile(req.Args.Expression()); err != nil {
			return "", err
		}
	}
	f.glob = strings.TrimPrefix(f.glob, "./")
	if !doublestar.ValidatePattern(f.glob) {
		return "", fmt.Errorf("the glob %q has a [ or a { that is not closed", f.glob)
	}
	if path.IsAbs(f.glob) || strings.HasPrefix(f.glob, "../") {
		return "", fmt.Errorf("the glob %q must start below the folder; give that folder as the path", f.glob)
	}
	var notices []string
	if err := f.walk(ctx); errors.Is(err, errEnough) {
		notices = append(notices, fmt.Sprintf("these are the first %d results; narrow the pattern or the path", MaxResults))
	} else if err != nil {
		return "", err
	}
	if f.unreadable > 0 {
		notices = append(notices, fmt.Sprintf("%d files or folders could not be read", f.unreadable))
	}
	if f.overlong > 0 {
		notices = append(notices, fmt.Sprintf("%d files were searched only up to a line of more than %d MiB",
			f.overlong, api.MaxSearchedLine>>20))
	}
	if f.results == 0 && req.Tool == api.ToolFind {
		notices = append(notices, "no file matches")
	}
	return strings.Join(notices, "; "), f.out.Flush()
}

func (f *finder) visitFile(name, below string, entry fs.DirEntry) error {
	subject := below
	if !strings.Contains(f.glob, "/") {
		subject = entry.Name()
	}
	if f.glob != "" && !doublestar.MatchUnvalidated(f.glob, subject) {
		return nil
	}
	shown := printable(path.Join(f.asked, below))
	if f.expression == nil {
		return f.print("%s\n", shown)
	}
	if !entry.Type().IsRegular() {
		return nil
	}
	file, err := f.openFile(name)
	if err != nil {
		f.noteFailure(err)
		return nil
	}
	defer file.Close()
	return f.searchFile(shown, file)
}

func (f *finder) openFile(name string) (file *os.File, err error) {
	if name == f.name { // the caller has named it, and it may be a link to another folder
		file, _, err = f.open()
		return file, err
	}
	if f.folder == nil || f.folderName != path.Dir(name) {
		f.leaveFolder()
		f.folderName = path.Dir(name)
		if f.folder, err = folderRoot(f.root, f.folderName); err != nil {
			return nil, err
		}
	}
	file, _, err = target{root: f.folder, name: path.Base(name)}.open()
	return file, err
}

func (f *finder) leaveFolder() {
	if f.folder != nil {
		f.folder.Close()
	}
}

// searchFile prints whole lines: a secret that was cut in two would pass the filters. The broker shortens them.
func (f *finder) searchFile(shown string, file io.Reader) error {
	lines := bufio.NewScanner(file)
	lines.Buffer(f.buffer, len(f.buffer))
	binary, probed := false, false
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if !probed {
			binary, probed = bytes.IndexByte(data[:min(len(data), binaryProbe)], 0) >= 0, true
		}
		if binary {
			return 0, nil, bufio.ErrFinalToken
		}
		return bufio.ScanLines(data, atEOF)
	})
	for number := 1; lines.Scan(); number++ {
		line := lines.Bytes()
		if number == 1 {
			line = bytes.TrimPrefix(line, []byte(byteOrderMark))
		}
		if !f.expression.Match(line) {
			continue
		}
		// One line that is not text would make a redaction in any other an error.
		line = bytes.ReplaceAll(bytes.ToValidUTF8(line, []byte("\uFFFD")), []byte{0}, []byte("\uFFFD"))
		if err := f.print("%s:%d:%s\n", shown, number, line); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		f.overlong++
	} else if lines.Err() != nil {
		f.unreadable++
	}
	return nil
}

func (f *finder) print(format string, args ...any) error {
	f.results++
	if f.results > MaxResults {
		return errEnough
	}
	_, err := fmt.Fprintf(f.out, format, args...)
	return err
}

// printable quotes a path that could pass for another line, or for a line's number.
func printable(name string) string {
	if quoted := strconv.Quote(name); quoted != `"`+name+`"` || strings.Contains(name, ":") {
		return strings.ReplaceAll(quoted, ":", `\x3a`)
	}
	return name
}
