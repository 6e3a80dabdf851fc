package conclave

import (
	"cmp"
	"context"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"wardgate/internal/wire"
)

// stdio is an action's input and output.
type stdio struct {
	stdin          io.Reader // nil unless the caller gave one
	stdout, stderr *os.File

	// A job that takes input has both ends of its way in: the command's, and the daemon's.
	jobStdin, keyboard *os.File
}

// outputs copy what the action's commands write, through the masking, to its caller or its job.
type outputs struct {
	action *action
	pumps  []*pump
	masks  []io.WriteCloser // one for each pump
	input  []*os.File       // the ends of a job's pipe for input
}

// openStdio makes the action's pipes, or its terminal. The outputs must be finished, even after an error.
func (a *action) openStdio(stop context.CancelCauseFunc) (stdio, *outputs, error) {
	o := &outputs{action: a}
	defer o.resume()
	if a.start.Background && a.start.Args.TTY {
		master, tty, err := a.openTerminal()
		if err != nil {
			return stdio{}, o, err
		}
		o.pumps = []*pump{{source: master, command: tty, memory: &a.memory}}
		return stdio{jobStdin: tty, stdout: tty, stderr: tty, keyboard: master}, o, nil
	}
	for range 2 {
		source, command, err := pipe(readEnd)
		if err != nil {
			return stdio{}, o, err
		}
		o.pumps = append(o.pumps, &pump{source: source, command: command, memory: &a.memory})
	}
	std := stdio{stdout: o.pumps[0].command, stderr: o.pumps[1].command}
	var err error
	if a.start.Background && a.start.Args.TakesInput {
		std.keyboard, std.jobStdin, err = pipe(writeEnd)
		o.input = []*os.File{std.keyboard, std.jobStdin}
	} else if a.start.Input {
		std.stdin = &input{source: a.line.NextInput, stop: stop, limit: narrowed(a.config.MaxInputBytes, a.start.MaxInput)}
	}
	return std, o, err
}

// openTerminal returns a terminal of the agent's, with its master in non-blocking mode, as [pipe] would.
func (a *action) openTerminal() (master, tty *os.File, err error) {
	opened, tty, err := a.pool.OpenTerminal(a.start.Agent)
	if err != nil {
		return nil, nil, err
	}
	defer opened.Close()
	fd, err := unix.FcntlInt(opened.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		tty.Close()
		return nil, nil, err
	}
	size := &unix.Winsize{Row: wire.TerminalRows, Col: wire.TerminalColumns}
	if err := cmp.Or(syscall.SetNonblock(fd, true), unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, size)); err != nil {
		tty.Close()
		_ = syscall.Close(fd) // nothing was written
		return nil, nil, err
	}
	return os.NewFile(uintptr(fd), "terminal"), tty, nil
}

// resume starts the copying, or goes on after a pause.
func (o *outputs) resume() {
	o.masks = o.masks[:0]
	for i, p := range o.pumps {
		kind := [...]wire.Kind{wire.KindStdout, wire.KindStderr}[i]
		o.masks = append(o.masks, o.action.masked(o.action.writer(kind)))
		p.copyTo(o.masks[i])
	}
}

// pause returns once all that has been written so far has been copied. Nothing more is until resume.
func (o *outputs) pause() {
	for _, p := range o.pumps {
		p.interrupt()
	}
	for i, p := range o.pumps {
		p.running.Wait()
		o.masks[i].Close() // the exit reports a lost stream
	}
}

// finish returns once all that the commands wrote has been copied, and closes every file.
func (o *outputs) finish() {
	for i, p := range o.pumps {
		p.finish()
		o.masks[i].Close() // the exit reports a lost stream
	}
	for _, file := range o.input {
		file.Close() // does nothing to a nil file
	}
}
