package files

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"syscall"
)

// MaxEntries is the most entries that list_directory shows.
const MaxEntries = 100_000

// read copies the lines from first to last, counted from 1. A zero leaves that end open.
func (t target) read(out io.Writer, first, last int) error {
	if first < 0 || last < 0 || last != 0 && last < first {
		return fmt.Errorf("lines %d to %d are not a range; lines count from 1", first, last)
	}
	file, _, err := t.open()
	if err != nil {
		return err
	}
	defer file.Close()
	if first <= 1 && last == 0 {
		return copyAll(out, file)
	}
	if last == 0 {
		last = math.MaxInt
	}
	const bufferSize = 64 << 10
	buffered := bufio.NewWriterSize(out, bufferSize)
	if err := copyLines(buffered, bufio.NewReaderSize(file, bufferSize), first, last); err != nil {
		return err
	}
	return buffered.Flush()
}

func copyLines(out io.Writer, in *bufio.Reader, first, last int) error {
	seen := 0 // the number of the last line that had any bytes
	for line := 1; line <= last; {
		piece, err := in.ReadSlice('\n')
		if len(piece) > 0 {
			seen = line
		}
		if line >= first {
			if _, err := out.Write(piece); err != nil {
				return err
			}
		}
		switch {
		case err == nil:
			line++
		case errors.Is(err, io.EOF) && first > max(seen, 1):
			return fmt.Errorf("there is no line %d; the file has %d", first, seen)
		case errors.Is(err, io.EOF):
			return nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return err
		}
	}
	return nil
}

// Entry is one element of the JSON array that list_directory prints.
type Entry struct {
	Name string `json:"name"`
	Type string `json:"type"` // file, directory, symlink or other
	Size int64  `json:"size"` // in bytes, for a file
}

func openFolder(root *os.Root, name string) (*os.File, error) {
	return root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
}

// folderRoot opens a folder as a root, from which an entry takes one system call to reach.
func folderRoot(root *os.Root, name string) (*os.Root, error) {
	return root.OpenRoot(name + "/.") // without the dot, a FIFO of that name would block
}

// list prints the entries by name, one to a line.
func (t target) list(out io.Writer) error {
	dir, err := openFolder(t.root, t.name)
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(MaxEntries + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if len(names) > MaxEntries {
		return fmt.Errorf("it has more than %d entries; use find or ls", MaxEntries)
	}
	slices.Sort(names)
	folder, err := folderRoot(t.root, t.name)
	if err != nil {
		return err
	}
	defer folder.Close()
	buffered := bufio.NewWriter(out)
	separator := "\n"
	fmt.Fprint(buffered, "[")
	for _, name := range names {
		info, err := folder.Lstat(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue // removed since
		}
		if err != nil {
			return err
		}
		text, err := json.Marshal(describe(info))
		if err != nil {
			return err
		}
		fmt.Fprintf(buffered, "%s%s", separator, text)
		separator = ",\n"
	}
	fmt.Fprint(buffered, "\n]\n")
	return buffered.Flush()
}

func describe(info fs.FileInfo) Entry {
	switch info.Mode().Type() {
	case 0:
		return Entry{Name: info.Name(), Type: "file", Size: info.Size()}
	case fs.ModeDir:
		return Entry{Name: info.Name(), Type: "directory"}
	case fs.ModeSymlink:
		return Entry{Name: info.Name(), Type: "symlink"}
	}
	return Entry{Name: info.Name(), Type: "other"}
}
