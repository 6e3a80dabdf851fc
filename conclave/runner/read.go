package runner

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
	"mvdan.cc/sh/v3/syntax"

	"wardgate/shell"
	"wardgate/shell/expand"
)

// input reads a file for read and mapfile, and takes no more of it than they use: the rest is for the next command.
type input struct {
	shell    *interpreter
	file     *file
	deadline time.Time
	space    []byte // one byte long, unless the file can seek or will be read to its end
	unread   []byte
	taken    int
}

func (s *interpreter) openInput(flags flags, whole bool) (*input, error) {
	fd, ok := shell.Descriptor(cmp.Or(flags['u'], "0"))
	in := &input{shell: s, file: s.files.get(fd)}
	if !ok || in.file == nil {
		return nil, &expand.Error{Message: cmp.Or(flags['u'], "0") + ": invalid file descriptor: Bad file descriptor"}
	}
	size := 1
	if whole {
		size = 32 << 10
	} else if info, err := in.file.Stat(); err == nil && info.Mode().IsRegular() {
		size = 256
	}
	in.space = make([]byte, size)
	return in, nil
}

func (in *input) next() (byte, error) {
	if len(in.unread) == 0 {
		n, err := in.shell.read(in.file, in.space, in.deadline)
		if n == 0 {
			return 0, err
		}
		in.unread = in.space[:n]
	}
	in.taken++
	if in.taken > shell.MaxExpandedBytes {
		return 0, &shell.LimitError{What: "bytes that a substitution or a builtin reads", Max: shell.MaxExpandedBytes}
	}
	c := in.unread[0]
	in.unread = in.unread[1:]
	return c, nil
}

func (in *input) close() {
	if len(in.unread) > 0 {
		_, _ = in.file.Seek(int64(-len(in.unread)), io.SeekCurrent) // only a regular file has any
	}
}

// readFailed turns the end of input, a timeout or an unreadable file into an exit code.
func (s *interpreter) readFailed(err error) (int, error) {
	switch errno, isErrno := fileProblem(err); {
	case errors.Is(err, io.EOF):
		return codeFailed, nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return codeSignalled + int(syscall.SIGALRM), nil
	case isErrno:
		return 0, &expand.Error{Message: "read error: 0: " + strerror(errno)}
	}
	return 0, err
}

// count reads the value of a flag that is a number from 0 up.
func (f flags) count(letter byte, absent int) (int, error) {
	if !f.has(letter) {
		return absent, nil
	}
	n, ok := parseNumber(f[letter])
	if !ok || n < 0 || n > math.MaxInt32 {
		return 0, &expand.Error{Message: f[letter] + ": invalid number"}
	}
	return int(n), nil
}

func (f flags) delimiter() byte {
	if !f.has('d') {
		return '\n'
	}
	return (f['d'] + "\x00")[0]
}

// record is what read has read. A byte after a backslash is not split at.
type record struct {
	text    []byte
	escaped []bool
}

func (s *interpreter) readLine(args []string) (int, error) {
	flags, names, err := parseFlags(args, "a:d:ei:n:N:p:rst:u:")
	if err != nil {
		return 0, err
	}
	in, err := s.openInput(flags, false)
	if err != nil {
		return 0, err
	}
	defer in.close()
	if flags.has('t') {
		seconds, err := strconv.ParseFloat(flags['t'], 32)
		if err != nil || seconds < 0 || seconds > math.MaxInt32 {
			return s.fail(codeFailed, "read: %s: invalid timeout specification", flags['t'])
		} else if seconds == 0 {
			return truth(in.file.File == nil || in.file.ready(unix.POLLIN, 0)), nil
		}
		in.deadline = time.Now().Add(time.Duration(seconds * float64(time.Second)))
	}
	if flags.has('p') && in.file.isTerminal() {
		_ = s.write(2, flags['p']) // a failure to write stderr cannot be reported
	}
	r, err := in.record(flags)
	code, err := s.readFailed(err)
	if err != nil {
		return 0, err
	}
	ifs := s.IFS()
	if flags.has('N') {
		ifs = ""
	}
	switch {
	case flags.has('a'):
		return code, s.assignList(flags['a'], r.split(ifs, math.MaxInt), 0, true)
	case len(names) == 0:
		return code, s.Set("REPLY", string(r.text))
	}
	fields := append(r.split(ifs, len(names)), make([]string, len(names))...)
	for i := 0; i < len(names) && err == nil; i++ {
		err = s.assignTo(names[i], fields[i])
	}
	return code, err
}

func (f *file) isTerminal() bool { return f != nil && f.File != nil && term.IsTerminal(int(f.Fd())) }

func (in *input) record(flags flags) (r record, err error) {
	left, err := flags.count('n', math.MaxInt)
	if flags.has('N') {
		left, err = flags.count('N', 0)
	}
	delimiter, raw := flags.delimiter(), flags.has('r')
	delimited, bytewise := !flags.has('N'), in.shell.Bytewise()
	for escaped, start := false, 0; left > 0 && err == nil; {
		var c byte
		switch c, err = in.next(); {
		case err != nil, c == delimiter && delimited && !escaped:
			return r, err
		case c == '\\' && !raw && !escaped:
			escaped = true
			continue
		case c != 0 && (c != '\n' || !escaped):
			r.text, r.escaped = append(r.text, c), append(r.escaped, escaped)
			if bytewise || utf8.FullRune(r.text[start:]) {
				left, start = left-1, len(r.text)
			}
		}
		escaped = false
	}
	return r, err
}

// split cuts a record into at most so many fields. The last of those takes all the rest.
func (r *record) split(ifs string, most int) (fields []string) {
	// separator returns the length of the separator at an offset, or 0.
	separator := func(at int) int {
		_, size := utf8.DecodeRune(r.text[at:])
		if size == 0 || r.escaped[at] || !strings.Contains(ifs, string(r.text[at:at+size])) {
			return 0
		}
		return size
	}
	blank := func(at int) bool { return separator(at) > 0 && expand.IsBlank(r.text[at]) }
	pastBlanks := func(at int) int {
		for blank(at) {
			at++
		}
		return at
	}
	for at := pastBlanks(0); at < len(r.text) && len(fields) <= expand.MaxFields; {
		end := at
		for end < len(r.text) && separator(end) == 0 {
			_, size := utf8.DecodeRune(r.text[end:])
			end += size
		}
		next := pastBlanks(end)
		next = pastBlanks(next + separator(next))
		if len(fields) == most-1 && next < len(r.text) {
			end, next = len(r.text), len(r.text)
			for blank(end - 1) {
				end--
			}
		}
		fields = append(fields, string(r.text[at:end]))
		at = next
	}
	return fields
}

// assignTo sets the variable or the element that an argument names.
func (s *interpreter) assignTo(name, value string) error {
	ref, err := s.ParseRef(name)
	if err != nil {
		return err
	}
	return s.Assign(&expand.Assignment{Ref: ref, Value: value})
}

// assignList stores values in an indexed array, from an index on.
func (s *interpreter) assignList(name string, values []string, origin int, replace bool) error {
	switch {
	case !syntax.ValidName(name):
		return &expand.Error{Message: "`" + name + "': not a valid identifier"}
	case s.Raw(name).Is(expand.Associative):
		return &expand.Error{Message: name + ": not an indexed array"}
	case len(values) > expand.MaxFields:
		return &shell.LimitError{What: "elements read at once", Max: expand.MaxFields}
	}
	a := expand.Assignment{Ref: expand.Ref{Name: name}, Array: true, Append: !replace}
	for i, value := range values {
		a.Elements = append(a.Elements, expand.Element{Value: value, Keyed: i == 0})
	}
	if len(values) > 0 {
		a.Elements[0].Subscript = strconv.Itoa(origin)
	}
	return s.Assign(&a)
}

func (s *interpreter) mapfile(args []string) (int, error) {
	flags, names, err := parseFlags(args, "d:n:O:s:tu:C:c:")
	if err != nil {
		return 0, err
	} else if flags.has('C') {
		return 0, shell.Unsupported("mapfile -C", "use a while read loop")
	}
	most, mostErr := flags.count('n', 0)
	origin, originErr := flags.count('O', 0)
	skip, skipErr := flags.count('s', 0)
	in, err := s.openInput(flags, most == 0)
	if err := cmp.Or(mostErr, originErr, skipErr, err); err != nil {
		return 0, err
	}
	defer in.close()
	var lines []string
	delimiter := flags.delimiter()
	for err == nil && len(lines) < cmp.Or(most, math.MaxInt) && len(lines) <= expand.MaxFields {
		var line []byte
		if line, err = in.until(delimiter); len(line) == 0 {
			break
		} else if flags.has('t') {
			line = bytes.TrimSuffix(line, []byte{delimiter})
		}
		line, _, _ = bytes.Cut(line, []byte{0})
		if skip > 0 {
			skip--
		} else {
			lines = append(lines, string(line))
		}
	}
	if _, err := s.readFailed(err); err != nil {
		return 0, err
	}
	return 0, s.assignList(append(names, "MAPFILE")[0], lines, origin, !flags.has('O'))
}

// until reads up to and including a delimiter.
func (in *input) until(delimiter byte) (line []byte, err error) {
	for {
		c, err := in.next()
		if err != nil {
			return line, err
		}
		line = append(line, c)
		if c == delimiter {
			return line, nil
		}
	}
}
