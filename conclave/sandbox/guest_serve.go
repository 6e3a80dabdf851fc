package sandbox

// The parts of a worker that only a guest has. guest.go says what they make up for.

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// killedFlushTime is how long the exit of a command that a signal ended waits for its output to be read.
const killedFlushTime = time.Second

// inGuest is set in a worker inside gVisor.
var inGuest bool

// runGuest finds the daemon's socket on stdin, since runsc passes on no descriptor above stderr.
func runGuest(ops map[string]Op) error {
	inGuest = true
	socket, err := unix.FcntlInt(0, unix.F_DUPFD_CLOEXEC, daemonFD)
	if err != nil {
		return err
	}
	null, err := unix.Open(os.DevNull, unix.O_RDWR, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(unix.Dup2(null, 0), unix.Dup2(null, 1), unix.Dup2(null, 2), unix.Close(null)); err != nil {
		return err
	}
	return runWorker(socket, ops)
}

// A copier copies what a command writes to one of the daemon's files.
type copier struct {
	pipe    *os.File
	flushed chan struct{} // closed once all is copied that was written before flush
}

// startCopier takes over to, and returns the end of the pipe for the command.
func startCopier(to *os.File) (*copier, *os.File, error) {
	pipe, end, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	c := &copier{pipe: pipe, flushed: make(chan struct{})}
	go func() {
		defer to.Close()
		defer pipe.Close() // the command's next write then raises SIGPIPE
		_, err := copyPlainly(to, pipe)
		if os.IsTimeout(err) {
			_ = pipe.SetReadDeadline(time.Time{}) // the pipe is open
			_, err = copyPlainly(to, io.LimitReader(pipe, unread(pipe)))
			close(c.flushed)
			if err == nil {
				_, _ = copyPlainly(to, pipe) // what the command's children write
			}
			return
		}
		close(c.flushed)
	}()
	return c, end, nil
}

func (c *copier) flush() { _ = c.pipe.SetReadDeadline(time.Unix(1, 0)) } // a closed pipe has been flushed

// copyPlainly keeps io.Copy from splice(2) and its like, which gVisor lacks for the host's descriptors.
func copyPlainly(to io.Writer, from io.Reader) (int64, error) {
	const pipeCapacity = 64 << 10
	return io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, pipeCapacity))
}

// guestStreams are the files of a command in a guest.
type guestStreams struct {
	given    []*os.File // to the command
	seekable map[int]*os.File
	copiers  []*copier
}

// newGuestStreams takes over the files.
func newGuestStreams(files []*os.File, streams []stream) (*guestStreams, error) {
	g := &guestStreams{given: files, seekable: map[int]*os.File{}}
	for i, s := range streams {
		switch {
		case s.First != i:
			files[i].Close()
			files[i] = files[s.First]
		case s.Output:
			c, end, err := startCopier(files[i])
			if err != nil {
				return g, err
			}
			files[i], g.copiers = end, append(g.copiers, c)
		case s.Seekable:
			if _, err := files[i].Seek(s.Offset, io.SeekStart); err != nil {
				return g, err
			}
			fd, err := unix.FcntlInt(files[i].Fd(), unix.F_DUPFD_CLOEXEC, 0)
			if err != nil {
				return g, err
			}
			g.seekable[i] = os.NewFile(uintptr(fd), "file")
		}
	}
	return g, nil
}

// finish waits until the output of a command that has exited is copied, and returns the files' offsets.
func (g *guestStreams) finish(streams []stream, killed bool) []int64 {
	patience, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	if killed {
		defer time.AfterFunc(killedFlushTime, giveUp).Stop()
	}
	for _, c := range g.copiers {
		c.flush()
	}
	for _, c := range g.copiers {
		select {
		case <-c.flushed:
		case <-patience.Done():
		}
	}
	offsets := make([]int64, len(streams))
	for i, s := range streams {
		offsets[i] = s.Offset
		if file := g.seekable[i]; file != nil {
			offsets[i], _ = file.Seek(0, io.SeekCurrent) // it has been sought before
			file.Close()
		}
	}
	return offsets
}

// acceptInGuest is accept for a guest, which reports an exit only after the command's output.
func (s *server) acceptInGuest(req request, files []*os.File) {
	streams, err := newGuestStreams(files, req.Cmd.Streams)
	var c *child
	c = s.reaper.expect(req.Lease, req.ID, func(pid, code int, _ bool, err error) {
		go func() {
			r := reply{Pid: pid, Code: code, Signal: c.signal, Offsets: streams.finish(req.Cmd.Streams, code > 128)}
			s.reaper.mu.Lock() // so that the last reply tells the latest state
			defer s.reaper.mu.Unlock()
			r.Lingers = s.reaper.families[req.Lease] != nil
			s.daemon.answer(req.ID, r, err)
		}()
	})
	if err != nil {
		closeAll(files)
		s.reaper.cancel(c, err)
		return
	}
	s.begin(c, req.Cmd, streams.given)
}

// serveGuest serves the requests that only a guest gets. It takes over the file that comes with one.
func (s *server) serveGuest(req request, file *os.File) (r reply, err error) {
	var conn net.Conn
	switch req.Kind {
	case askOpen:
		r.Path, err = openOrCopy(req, file)
		return r, err
	case askDial:
		conn, err = dialLoopback(strconv.Itoa(req.Port))
	case askAccept:
		conn, err = s.listeners.accept(req.Port)
	}
	if err != nil {
		file.Close()
		return r, err
	}
	go join(conn.(*net.TCPConn), file)
	from := conn.RemoteAddr().(*net.TCPAddr)
	return reply{Path: from.IP.String(), Numbers: []int{from.Port}}, nil
}

// openOrCopy returns the real path of a file that the daemon can open too. Any other it copies to or from pipe.
func openOrCopy(req request, pipe *os.File) (string, error) {
	file, err := openForCommand(req.Path, req.Flag, req.Perm)
	if err != nil {
		pipe.Close()
		return "", err
	}
	both := []*os.File{file, pipe}
	path, _ := pathOf(file) // a guest has /proc
	info, err := file.Stat()
	if err != nil || path == os.DevNull || !isOfKernel(path) && (info.Mode().IsRegular() || info.IsDir()) {
		closeAll(both)
		return path, err
	}
	from, to := file, pipe
	switch req.Flag & unix.O_ACCMODE {
	case unix.O_RDWR:
		closeAll(both)
		return "", syscall.ENOTSUP
	case unix.O_WRONLY:
		from, to = pipe, file
	}
	go func() {
		defer closeAll(both)
		_, _ = copyPlainly(to, from) // either side may stop early
	}()
	return "", nil
}

// join copies both ways between a connection in the guest and a socket to the daemon, and closes them.
func join(conn *net.TCPConn, socket *os.File) {
	defer conn.Close()
	defer socket.Close()
	var outward sync.WaitGroup
	outward.Go(func() {
		how := unix.SHUT_WR
		if _, err := copyPlainly(socket, conn); err != nil {
			how = unix.SHUT_RDWR
		}
		_ = unix.Shutdown(int(socket.Fd()), how) // the daemon may have hung up
	})
	if _, err := copyPlainly(conn, socket); err != nil || conn.CloseWrite() != nil {
		conn.Close()
	}
	outward.Wait()
}

// guestListeners are the daemon's listeners on a guest's loopback.
type guestListeners struct{ byPort sync.Map }

func (l *guestListeners) listen(port int) error {
	listener, err := net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(port))
	if err == nil {
		l.byPort.Store(port, listener)
	}
	return err
}

func (l *guestListeners) accept(port int) (net.Conn, error) {
	listener, found := l.byPort.Load(port)
	if !found {
		return nil, net.ErrClosed
	}
	return listener.(net.Listener).Accept()
}

func (l *guestListeners) close(port int) {
	if listener, found := l.byPort.LoadAndDelete(port); found {
		listener.(net.Listener).Close()
	}
}
