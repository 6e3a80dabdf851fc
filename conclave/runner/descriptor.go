package runner

import (
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"wardgate/shell"
)

const standardDescriptors = 3

// file is an open file, which any number of descriptors in any of a line's shells may share.
type file struct {
	*os.File       // nil is /dev/null
	line     *line // nil for a file that the line does not own
	users    atomic.Int32
	reading  sync.Mutex // held from a poll until its read, so that another shell cannot take the bytes in between
}

// own takes charge of an open file, for one user.
func (l *line) own(opened *os.File) (*file, error) {
	f := &file{File: opened, line: l}
	f.users.Store(1)
	if l.openFiles.Add(1) > MaxOpenFiles {
		f.release()
		return nil, &shell.LimitError{What: "open files", Max: MaxOpenFiles}
	}
	return f, nil
}

func (f *file) retain() *file {
	if f != nil {
		f.users.Add(1)
	}
	return f
}

func (f *file) release() {
	if f != nil && f.users.Add(-1) == 0 && f.line != nil {
		f.Close()
		f.line.openFiles.Add(-1)
	}
}

// newPipe returns a pipe whose ends block, as programs expect.
func newPipe() (r, w *os.File, err error) {
	if r, w, err = os.Pipe(); err == nil {
		r.Fd() // each call makes its end blocking
		w.Fd()
	}
	return r, w, err
}

func (l *line) pipe() (r, w *file, err error) {
	readEnd, writeEnd, err := newPipe()
	if err != nil {
		return nil, nil, err
	}
	r, readErr := l.own(readEnd)
	w, writeErr := l.own(writeEnd)
	if err := errors.Join(readErr, writeErr); err != nil {
		r.release()
		w.release()
		return nil, nil, err
	}
	return r, w, nil
}

// descriptors are the open files of a shell, and what its running commands will put back.
type descriptors struct {
	open  []*file // nil is closed
	saved []saved
}

type saved struct {
	fd   int
	file *file
}

func (d *descriptors) get(fd int) *file {
	if fd < 0 || fd >= len(d.open) {
		return nil
	}
	return d.open[fd]
}

// set puts a file on a descriptor for good. It takes over the caller's use of the file.
func (d *descriptors) set(fd int, f *file) {
	for len(d.open) <= fd {
		d.open = append(d.open, nil)
	}
	d.open[fd].release()
	d.open[fd] = f
}

// redirect is set until the next restore.
func (d *descriptors) redirect(fd int, f *file) {
	d.saved = append(d.saved, saved{fd, d.get(fd).retain()})
	d.set(fd, f)
}

func (d *descriptors) mark() int { return len(d.saved) }

// restore undoes the redirects since mark.
func (d *descriptors) restore(mark int) {
	for _, was := range slices.Backward(d.saved[mark:]) {
		d.set(was.fd, was.file)
	}
	d.saved = d.saved[:mark]
}

// keep makes the redirects since mark last.
func (d *descriptors) keep(mark int) {
	for _, was := range d.saved[mark:] {
		was.file.release()
	}
	d.saved = d.saved[:mark]
}

func (d *descriptors) fork() descriptors {
	for _, f := range d.open {
		f.retain()
	}
	return descriptors{open: slices.Clone(d.open)}
}

func (d *descriptors) close() {
	d.keep(0)
	for fd := range d.open {
		d.set(fd, nil)
	}
}

// nullDevices are /dev/null, opened in each access mode.
var nullDevices = sync.OnceValue(func() map[int]*os.File {
	devices := map[int]*os.File{}
	for _, mode := range []int{os.O_RDONLY, os.O_WRONLY, os.O_RDWR} {
		devices[mode], _ = os.OpenFile(os.DevNull, mode, 0) // the sandbox has opened it too
	}
	return devices
})

// forProgram returns the descriptors up to the last open one. A closed one among the first three is opened the
// wrong way: using it fails in the same way, and no file that the program opens can take its number.
func (d *descriptors) forProgram() []*os.File {
	n := len(d.open)
	for n > standardDescriptors && d.open[n-1] == nil {
		n--
	}
	files := make([]*os.File, n)
	for fd, f := range d.open[:n] {
		switch {
		case f != nil && f.File == nil && fd >= standardDescriptors:
			files[fd] = nullDevices()[os.O_RDWR]
		case f != nil:
			files[fd] = f.File
		case fd == 0:
			files[fd] = nullDevices()[os.O_WRONLY]
		case fd < standardDescriptors:
			files[fd] = nullDevices()[os.O_RDONLY]
		}
	}
	return files
}

// pollInterval is how often a builtin that waits for a file looks whether its shell has been ended.
const pollInterval = 20 * time.Millisecond

// ready waits up to patience for a file to be readable or writable.
func (f *file) ready(event int16, patience time.Duration) bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(f.Fd()), Events: event}}, int(patience.Milliseconds())) // EINTR is a no
	return n > 0
}

// wrongWay reports whether a file was opened in that access mode alone.
func (f *file) wrongWay(mode int) bool {
	flags, err := unix.FcntlInt(f.Fd(), unix.F_GETFL, 0)
	return err != nil || flags&unix.O_ACCMODE == mode
}

// atomicPipeBytes is what a pipe that polls as writable takes without blocking: PIPE_BUF.
const atomicPipeBytes = 4096

// write writes from the daemon. It gives up when the shell is ended, since the file may be a FIFO that nobody reads.
func (s *interpreter) write(fd int, text string) error {
	f := s.files.get(fd)
	switch {
	case f == nil:
		return syscall.EBADF
	case f.File == nil:
		return nil
	case s.MaxFileBytes > 0 && f.line != nil && f.wouldExceed(len(text), s.MaxFileBytes):
		return syscall.EFBIG
	}
	for text != "" {
		if !f.ready(unix.POLLOUT, pollInterval) {
			if err := s.interrupted(); err != nil {
				return err
			} else if f.wrongWay(os.O_RDONLY) {
				return syscall.EBADF
			}
			continue
		}
		n, err := f.WriteString(text[:min(len(text), atomicPipeBytes)])
		if err != nil {
			return err
		}
		text = text[n:]
	}
	return nil
}

func (f *file) wouldExceed(more int, limit uint64) bool {
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	return uint64(info.Size())+uint64(more) > limit
}

// read reads some bytes, or returns io.EOF. With a deadline it may return os.ErrDeadlineExceeded.
func (s *interpreter) read(f *file, buf []byte, deadline time.Time) (int, error) {
	if f == nil {
		return 0, syscall.EBADF
	} else if f.File == nil {
		return 0, io.EOF
	}
	for {
		if err := s.interrupted(); err != nil {
			return 0, err
		} else if !deadline.IsZero() && time.Now().After(deadline) {
			return 0, os.ErrDeadlineExceeded
		}
		f.reading.Lock()
		if f.ready(unix.POLLIN, 0) {
			defer f.reading.Unlock()
			return f.Read(buf)
		}
		f.reading.Unlock()
		if !f.ready(unix.POLLIN, pollInterval) && f.wrongWay(os.O_WRONLY) {
			return 0, syscall.EBADF
		}
	}
}

// readAll reads a file to its end, within [shell.MaxExpandedBytes].
func (s *interpreter) readAll(f *file) (string, error) {
	const least = 512
	var data []byte
	defer func() { s.Drop(len(data)) }()
	for {
		data = slices.Grow(data, least)
		n, err := s.read(f, data[len(data):cap(data)], time.Time{})
		data = data[:len(data)+n]
		if err := s.Hold(n); err != nil {
			return "", err
		}
		switch {
		case len(data) > shell.MaxExpandedBytes:
			return "", &shell.LimitError{What: "bytes that a substitution or a builtin reads", Max: shell.MaxExpandedBytes}
		case errors.Is(err, io.EOF):
			return string(data), nil
		case err != nil:
			return "", err
		}
	}
}
