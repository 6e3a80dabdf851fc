package sandbox

// gVisor takes in the host's descriptors, but lets none out, and treats those that it takes differently:
//
//   - it makes a pipe non-blocking for all who share its open file description;
//   - it sends no SIGPIPE to the writer of one;
//   - it keeps a file's offset to itself, starting from 0.
//
// This file is the daemon's part of making up for that, and guest_serve.go is the worker's.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"wardgate/policy/paths"
)

// guestPath is where a guest has this binary.
const guestPath = "/.wardgate/" + guestName

// maxRunscMessage is how much of runsc's output goes into the error of a guest that did not start.
const maxRunscMessage = 2 << 10

// isOfKernel reports whether a guest has gVisor's file at this path, and not the host's.
func isOfKernel(path string) bool {
	return paths.Within(path, "/proc", "/sys", "/dev") && !paths.Within(path, shmDir)
}

// A guestRoot is what a keeper needs to start a guest. Its binds are all that the guest sees of the host.
type guestRoot struct {
	View     view
	Runsc    string
	Links    map[string]string // the target of each
	Files    map[string][]byte // those that the host does not have
	ReadOnly bool
}

// A guest is the handle of a worker inside gVisor.
type guest struct {
	workerHandle
	root   *os.File
	output *os.File // what runsc has printed
	user   *syscall.Credential
	filter []sockFilter

	// These are set once it has started, if it runs commands.
	*peer
	base     int  // added to its pids and ports, which those of other guests repeat
	loopback bool // its commands have sockets in a network of its own
}

// closeAtEnd closes the guest's files once it has ended.
func (g *guest) closeAtEnd() {
	context.AfterFunc(g.lifetime(), func() { closeAll([]*os.File{g.root, g.output}) })
}

// explainStart adds what runsc said to the error of a guest that did not start.
func (g *guest) explainStart(err error) error {
	text := make([]byte, maxRunscMessage)
	n, _ := g.output.ReadAt(text, 0) // it is usually shorter
	if n == 0 {
		return err
	}
	return fmt.Errorf("%w; runsc said: %s", err, strings.Join(strings.Fields(string(text[:n])), " "))
}

// offset is base, or 0 for a worker that is no guest.
func (g *guest) offset() int {
	if g == nil {
		return 0
	}
	return g.base
}

// A stream says how a guest gives one of the daemon's files to a command.
type stream struct {
	First    int  // the index of the first file that is the same as this one, which may be its own
	Output   bool // the command gets a pipe, which the worker copies to the file
	Seekable bool
	Offset   int64
}

// A loan is the daemon's files as a guest is given them.
type loan struct {
	files   []*os.File
	streams []stream
}

// lend returns new descriptors of the files, which the caller closes.
func lend(files []*os.File) (*loan, error) {
	l := new(loan)
	var infos []fs.FileInfo
	for i, file := range files {
		info, err := file.Stat()
		if err != nil {
			closeAll(l.files)
			return nil, err
		}
		infos = append(infos, info)
		lent, s, err := lendOne(file, info)
		if err != nil {
			closeAll(l.files)
			return nil, fmt.Errorf("passing a descriptor to gVisor: %w", err)
		}
		s.First = slices.Index(files, file)
		for j := range i {
			if s.Output && l.streams[j].Output && os.SameFile(infos[j], info) {
				s.First = l.streams[j].First // one pipe keeps the order of stdout and stderr
			}
		}
		l.files, l.streams = append(l.files, lent), append(l.streams, s)
	}
	return l, nil
}

func lendOne(file *os.File, info fs.FileInfo) (lent *os.File, s stream, err error) {
	flags, err := unix.FcntlInt(file.Fd(), unix.F_GETFL, 0)
	if err != nil {
		return nil, s, err
	}
	s.Output = flags&unix.O_ACCMODE == unix.O_WRONLY
	switch {
	case info.Mode().Type() == fs.ModeNamedPipe:
		// A command that opens /dev/stdin does not count as the pipe's owner. No path on the host names the pipe.
		if err := file.Chmod(0o666); err != nil {
			return nil, s, err
		}
		lent, err = reopen(file, flags&unix.O_ACCMODE)
		return lent, s, err
	case !info.Mode().IsRegular():
		s.Output = false
	case s.Output: // writers that cannot share an offset must all append
		_, err = unix.FcntlInt(file.Fd(), unix.F_SETFL, flags|unix.O_APPEND)
	default:
		s.Seekable = true
		s.Offset, err = file.Seek(0, io.SeekCurrent)
	}
	if err != nil {
		return nil, s, err
	}
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	return os.NewFile(uintptr(fd), file.Name()), s, err
}

// reopen returns a new open file description, in blocking mode.
func reopen(file *os.File, flag int) (*os.File, error) {
	fd, err := unix.Open(descriptorPath(int(file.Fd())), flag|unix.O_CLOEXEC, 0)
	return os.NewFile(uintptr(fd), file.Name()), err
}

// startInGuest is the end of start, for a guest. Where the command leaves a file's offset, the next finds it.
func (w *Worker) startInGuest(cmd *command, files []*os.File) *Process {
	l, err := lend(files)
	if err != nil {
		return failedProcess(w, err)
	}
	cmd.Streams = l.streams
	id, replies := w.send(request{Kind: askStart, Cmd: cmd}, l.files...)
	for i, s := range l.streams {
		if !s.Seekable {
			l.files[i].Close()
		}
	}
	return newProcess(w, id, func() (reply, error) {
		defer closeAll(l.files)
		r, err := await(replies)
		for i, s := range l.streams {
			if s.Seekable && i < len(r.Offsets) && r.Offsets[i] != s.Offset {
				_, _ = l.files[i].Seek(r.Offsets[i], io.SeekStart) // fails only on an offset that no file has
			}
		}
		return r, err
	})
}

// openInGuest is Open for a guest. One of gVisor's own files, such as /dev/urandom, comes as a pipe.
func (w *Worker) openInGuest(req request) (*os.File, error) {
	near, far, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	if req.Flag&unix.O_ACCMODE != unix.O_RDONLY {
		near, far = far, near
	}
	_, replies := w.send(req, far)
	far.Close()
	r, err := await(replies)
	if err == nil && r.Path == "" {
		return near, nil
	}
	near.Close()
	if err != nil {
		return nil, err
	}
	if r.Path == os.DevNull {
		return os.OpenFile(os.DevNull, req.Flag&unix.O_ACCMODE, 0)
	}
	return w.process.guest.openInRoot(r.Path, req.Flag)
}

var errNoTerminal = errors.New("sandbox.backend: gvisor cannot pass one out of its sandbox; " +
	"run the command without a terminal, or inside `script -qec COMMAND /dev/null`")

// descriptorPath names an open file of this process.
func descriptorPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }
