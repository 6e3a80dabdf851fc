package sandbox

import (
	"bytes"
	"encoding/gob"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"syscall"
)

// maxFiles is the most descriptors that one message carries.
const maxFiles = 64

// A request goes from the daemon to a keeper or a worker. Its kind says which other fields are set.
type request struct {
	ID    uint64
	Kind  requestKind
	Lease uint64 // for a keeper, the number of a worker

	Keeper      *keeperSetup
	Confinement *confinement
	Port        int
	FromPort    int

	Setup  *workerSetup
	Cmd    *command
	Start  uint64 // the ID of the request that started a command
	Pid    int
	Signal syscall.Signal
	Group  bool
	Path   string
	Flag   int
	Perm   os.FileMode
	Op     string
	Args   []byte
}

type requestKind int

const (
	// To a keeper or a worker.
	askSetup requestKind = iota
	askSweep
	askIdle
	askSignal

	// To a keeper.
	askWorker
	askTerminal
	askListen
	askDial

	// To a guest, which also gets askListen and askDial.
	askAccept
	askUnlisten
	askKill

	// To a worker.
	askStart
	askPid
	askPids
	askPorts
	askHolds
	askSignalAll
	askOpen
	askReadDir
	askStat
	askLstat
	askAccess
	askResolve
	askCall
)

// A reply answers the request of the same ID. A command that started gets it at its exit.
type reply struct {
	ID      uint64
	Failure *failure
	Shared  bool // the worker can tell the processes of several leases apart
	Pid     int
	Code    int
	Signal  syscall.Signal // that ended the command
	Lingers bool           // the lease still has processes
	Holds   bool
	Numbers []int
	Offsets []int64 // of a command's files at its exit, from a guest
	Path    string
	Entries []entry
	Result  []byte

	files []*os.File
}

// conn carries values, each with its descriptors, over a Unix socket. The encoding is gob, which
// unlike JSON keeps names that are not UTF-8. Any goroutine may send; only one receives.
type conn struct {
	socket *net.UnixConn

	sendMu  sync.Mutex
	buffer  bytes.Buffer
	encoder *gob.Encoder

	decoder  *gob.Decoder
	control  []byte
	received []*os.File // descriptors that have arrived ahead of their value
}

// connect returns a conn, and its other end for a child process.
func connect() (*conn, *os.File, error) {
	socket, far, err := socketPair()
	if err != nil {
		return nil, nil, err
	}
	near, err := connOf(socket)
	if err != nil {
		far.Close()
		return nil, nil, err
	}
	return near, far, nil
}

func socketPair() (near, far *os.File, err error) {
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	return os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket"), nil
}

// newConn takes over the descriptor fd.
func newConn(fd int) (*conn, error) { return connOf(os.NewFile(uintptr(fd), "socket")) }

// connOf takes over the file.
func connOf(file *os.File) (*conn, error) {
	defer file.Close()
	socket, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	c := &conn{socket: socket.(*net.UnixConn), control: make([]byte, syscall.CmsgSpace(4*maxFiles))}
	c.encoder, c.decoder = gob.NewEncoder(&c.buffer), gob.NewDecoder(c)
	return c, nil
}

// send leaves the files open, and in blocking mode, which is what programs expect.
func (c *conn) send(value any, files ...*os.File) error {
	var rights []byte
	if len(files) > 0 {
		rights = syscall.UnixRights(descriptors(files)...)
		defer runtime.KeepAlive(files)
	}
	c.sendMu.Lock()
	defer c.sendMu.Unlock()
	c.buffer.Reset()
	if err := errors.Join(c.encoder.Encode(len(files)), c.encoder.Encode(value)); err != nil {
		return err
	}
	n, _, err := c.socket.WriteMsgUnix(c.buffer.Bytes(), rights, nil)
	if err == nil && n < c.buffer.Len() {
		_, err = c.socket.Write(c.buffer.Bytes()[n:])
	}
	return err
}

// answer sends a reply, and closes its files.
func (c *conn) answer(id uint64, r reply, err error) {
	r.ID, r.Failure = id, newFailure(err)
	if c.send(r, r.files...) != nil {
		c.close() // ends the loop that receives
	}
	closeAll(r.files)
}

func (c *conn) receive(value any) ([]*os.File, error) {
	var count int
	err := c.decoder.Decode(&count)
	if err == nil {
		err = c.decoder.Decode(value)
	}
	if err == nil && count > len(c.received) {
		err = errors.New("descriptors were lost on the way")
	}
	if err != nil {
		closeAll(c.received)
		return nil, err
	}
	files := c.received[:count:count]
	c.received = c.received[count:]
	return files, nil
}

// Read feeds the decoder, and sets aside the descriptors that come with the bytes.
func (c *conn) Read(p []byte) (int, error) {
	n, controlLen, _, _, err := c.socket.ReadMsgUnix(p, c.control)
	if err != nil {
		return 0, err
	}
	if n == 0 {
		return 0, io.EOF
	}
	messages, err := syscall.ParseSocketControlMessage(c.control[:controlLen])
	for _, message := range messages {
		fds, _ := syscall.ParseUnixRights(&message) // any other kind of message holds none
		for _, fd := range fds {
			c.received = append(c.received, os.NewFile(uintptr(fd), "descriptor"))
		}
	}
	return n, err
}

func (c *conn) close() { c.socket.Close() }

func descriptors(files []*os.File) []int {
	fds := make([]int, len(files))
	for i, file := range files {
		fds[i] = int(file.Fd())
	}
	return fds
}

func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}
