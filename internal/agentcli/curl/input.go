package curl

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"wardgate/internal/api"
)

// maxInMemory is the most of a pipe's content that is kept in memory, not in a temporary file.
const maxInMemory = 1 << 20

// body is content of a known length that can be sent again after a redirect.
type body []*io.SectionReader

func text(s string) *io.SectionReader {
	return io.NewSectionReader(strings.NewReader(s), 0, int64(len(s)))
}

func (b body) size() (n int64) {
	for _, piece := range b {
		n += piece.Size()
	}
	return n
}

func (b body) reader() io.Reader {
	readers := make([]io.Reader, len(b))
	for i, piece := range b {
		readers[i] = io.NewSectionReader(piece, 0, piece.Size())
	}
	return io.MultiReader(readers...)
}

func (b body) text() (string, error) {
	var out strings.Builder
	_, err := io.Copy(&out, b.reader())
	return out.String(), err
}

func checkSize(size int64) error {
	if size > api.MaxBody {
		return fmt.Errorf("a request's body may have %d MiB at most", api.MaxBody>>20)
	}
	return nil
}

// inputs opens the files that flags name, and owns them until close.
type inputs struct {
	stdin io.Reader // nil once it is used
	files []*os.File
}

func (in *inputs) close() {
	for _, f := range in.files {
		f.Close()
	}
}

// open returns the content of the named file, or of stdin for "-".
func (in *inputs) open(name string) (*io.SectionReader, error) {
	source := in.stdin
	if name == "-" {
		in.stdin = nil
		if source == nil {
			return nil, errors.New("only one flag can read stdin")
		}
	} else {
		f, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		in.files, source = append(in.files, f), f
	}
	content, err := in.withLength(source)
	if err != nil {
		return nil, err
	}
	return content, checkSize(content.Size())
}

func (in *inputs) readText(name string) (string, error) {
	content, err := in.open(name)
	if err != nil {
		return "", err
	}
	return body{content}.text()
}

// readJoinedLines is readText without the line breaks and NULs, as curl reads the files of -d and -w.
func (in *inputs) readJoinedLines(name string) (string, error) {
	content, err := in.readText(name)
	return strings.NewReplacer("\r", "", "\n", "", "\x00", "").Replace(content), err
}

// withLength leaves a large regular file where it is. All else is read to its end to learn its
// length, which for a small file also covers those that misstate theirs, as in /proc and /sys.
func (in *inputs) withLength(source io.Reader) (*io.SectionReader, error) {
	if f, ok := source.(*os.File); ok {
		if info, err := f.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > maxInMemory {
			offset, err := f.Seek(0, io.SeekCurrent)
			return io.NewSectionReader(f, offset, info.Size()-offset), err
		}
	}
	start, err := io.ReadAll(io.LimitReader(source, maxInMemory))
	if err != nil || len(start) < maxInMemory {
		return io.NewSectionReader(bytes.NewReader(start), 0, int64(len(start))), err
	}
	spool, err := os.CreateTemp("", "wardgate-cli-")
	if err != nil {
		return nil, fmt.Errorf("a large upload from a pipe needs a temporary file: %w", err)
	}
	in.files = append(in.files, spool)
	if err := os.Remove(spool.Name()); err != nil {
		return nil, err
	}
	size, err := io.Copy(spool, io.LimitReader(io.MultiReader(bytes.NewReader(start), source), api.MaxBody+1))
	return io.NewSectionReader(spool, 0, size), err
}
