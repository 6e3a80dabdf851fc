package conclave

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"wardgate/internal/wire"
)

// The ends of a pipe.
const (
	readEnd = iota
	writeEnd
)

// pipe returns the end that ours names in non-blocking mode, so that a deadline can interrupt it,
// and the other end in blocking mode, as programs expect.
func pipe(ours int) (mine, theirs *os.File, err error) {
	fds, err := rawPipe()
	if err != nil {
		return nil, nil, err
	}
	_ = syscall.SetNonblock(fds[ours], true) // cannot fail on a new pipe
	return os.NewFile(uintptr(fds[ours]), "pipe"), os.NewFile(uintptr(fds[1-ours]), "pipe"), nil
}

const (
	// smallRead is the size of a buffer until a pipe has filled one.
	smallRead = 32 << 10
	// maxLeftover is the most that a pipe holds, unless root has raised the system's limit.
	maxLeftover = 1 << 20
)

// pump copies what a command writes on one descriptor. It holds a buffer only while there is something in it.
type pump struct {
	to     io.Writer
	memory *wire.Memory

	command *os.File // the end that the command gets
	source  *os.File
	size    int
	running sync.WaitGroup
}

// start makes the pipe, and begins to copy from it.
func (p *pump) start() (err error) {
	if p.source, p.command, err = pipe(readEnd); err == nil {
		p.copyTo(p.to)
	}
	return err
}

// copyTo begins to copy, or goes on after an interrupt.
func (p *pump) copyTo(to io.Writer) {
	if p.size > 0 {
		_ = p.source.SetReadDeadline(time.Time{}) // fails only on a closed file
	}
	raw, _ := p.source.SyscallConn() // fails only on a nil file
	p.to, p.size = to, max(p.size, smallRead)
	p.running.Go(func() { p.run(raw) })
}

func (p *pump) run(raw syscall.RawConn) {
	var err error
	for err == nil {
		interrupted := raw.Read(func(fd uintptr) bool {
			_, err = p.copyOnce(fd)
			return !errors.Is(err, syscall.EAGAIN)
		})
		if interrupted != nil {
			_ = raw.Control(p.copyLeftover) // fails only on a closed file
			return
		}
	}
}

// copyLeftover copies what the pipe holds, without waiting for whatever may still have it open.
func (p *pump) copyLeftover(fd uintptr) {
	for left := maxLeftover; left > 0; {
		n, err := p.copyOnce(fd)
		if err != nil {
			return
		}
		left -= n
	}
}

func (p *pump) copyOnce(fd uintptr) (int, error) {
	buffer := p.memory.Buffer(p.size)
	defer p.memory.Recycle(buffer)
	n, err := syscall.Read(int(fd), *buffer) // never sleeps, so no signal interrupts it
	if err != nil {
		return 0, err
	}
	if n == 0 {
		return 0, io.EOF
	}
	if n == smallRead && p.size == smallRead {
		p.size = wire.MaxData
		enlarge(fd)
	}
	return p.to.Write((*buffer)[:n])
}

// interrupt has the pump stop once it has copied all that was written so far.
func (p *pump) interrupt() {
	_ = p.source.SetReadDeadline(time.Unix(0, 0)) // fails only on a closed file
}

// finish returns once all that the command wrote has been copied.
func (p *pump) finish() {
	p.command.Close()
	p.interrupt()
	p.running.Wait()
	p.source.Close()
}
