// Package overlay runs a program on a pseudo-terminal, so that a question can be put over its screen.
// [Start] is the entry point. While a question shows, the program gets no input and its output is held back.
package overlay

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"
)

const (
	// maxHeld is how much of the program's output waits behind a question. The program then waits too.
	maxHeld = 8 << 20
	// drainTime is how long output is awaited after the program's end, while what it left behind holds the terminal.
	drainTime = 500 * time.Millisecond
	// repaintTime is how long the program sees another size, which makes it draw its screen again.
	repaintTime = 100 * time.Millisecond

	enterAlternate = "\x1b[?1049h"
	leaveAlternate = "\x1b[?1049l"
	clearScreen    = "\x1b[0m\x1b[H\x1b[2J"
	// plainKeys and formerKeys push and pop the flags of the kitty keyboard protocol.
	plainKeys  = "\x1b[>0u"
	formerKeys = "\x1b[<u"
	// endSequence cancels an escape sequence and ends a synchronised update, if the program was cut off in one.
	endSequence = "\x18\x1b[?2026l"
)

// suspendKey is Ctrl-Z in three keyboard protocols. The program has no shell that could bring it back.
var suspendKey = regexp.MustCompile("\x1a|\x1b\\[122;5u|\x1b\\[27;5;122~")

// Terminal is the person's terminal, with the program on it.
type Terminal struct {
	in, out *os.File
	cmd     *exec.Cmd
	master  *os.File
	saved   *term.State
	resized chan os.Signal
	drained chan struct{} // closed once the program's output has ended

	mu        sync.Mutex // guards writes to out, and the fields below
	uncovered *sync.Cond
	input     chan string // set while a question shows; takes what is typed
	held      []byte
	alternate bool   // the program is on the alternate screen
	recent    []byte // the end of its output, where a switch of screens may have begun
}

// Start starts cmd. The caller must call Wait.
func Start(cmd *exec.Cmd, in, out *os.File) (*Terminal, error) {
	t := &Terminal{in: in, out: out, cmd: cmd, resized: make(chan os.Signal, 1), drained: make(chan struct{})}
	t.uncovered = sync.NewCond(&t.mu)
	size, err := pty.GetsizeFull(out)
	if err != nil {
		return nil, err
	}
	if t.saved, err = term.MakeRaw(int(in.Fd())); err != nil {
		return nil, err
	}
	if t.master, err = pty.StartWithSize(cmd, size); err != nil {
		return nil, errors.Join(err, term.Restore(int(in.Fd()), t.saved))
	}
	signal.Notify(t.resized, syscall.SIGWINCH)
	go t.followSize()
	go t.relayInput()
	go t.relayOutput()
	return t, nil
}

// Wait returns as cmd.Wait does, once the terminal is as it was. A question that shows must end with the program.
func (t *Terminal) Wait(ended func()) error {
	err := t.cmd.Wait()
	ended()
	select {
	case <-t.drained:
	case <-time.After(drainTime):
	}
	signal.Stop(t.resized)
	close(t.resized)
	_ = t.master.Close()
	_ = term.Restore(int(t.in.Fd()), t.saved) // it fails once the terminal has gone
	return err
}

func (t *Terminal) followSize() {
	for range t.resized {
		_ = pty.InheritSize(t.out, t.master) // the old size stays
	}
}

// relayInput runs until the terminal goes, which the program then learns by SIGHUP.
func (t *Terminal) relayInput() {
	buffer := make([]byte, 32<<10)
	for {
		n, err := t.in.Read(buffer)
		if err != nil {
			_ = t.cmd.Process.Signal(syscall.SIGHUP) // it may have ended
			return
		}
		t.mu.Lock()
		question := t.input
		t.mu.Unlock()
		if question == nil {
			_, _ = t.master.Write(suspendKey.ReplaceAll(buffer[:n], nil)) // Wait tells of the program's end
			continue
		}
		select {
		case question <- string(buffer[:n]):
		default:
		}
	}
}

func (t *Terminal) relayOutput() {
	defer close(t.drained)
	buffer := make([]byte, 32<<10)
	for {
		n, err := t.master.Read(buffer)
		t.mu.Lock()
		for t.input != nil && len(t.held) > maxHeld {
			t.uncovered.Wait()
		}
		if t.input != nil {
			t.held = append(t.held, buffer[:n]...)
		} else {
			t.show(buffer[:n])
		}
		t.mu.Unlock()
		if err != nil {
			return
		}
	}
}

// show passes the program's output on, and notes which screen it is on. The caller holds mu.
func (t *Terminal) show(output []byte) {
	_, _ = t.out.Write(output) // relayInput learns that the terminal has gone
	t.recent = append(t.recent, output...)
	entered, left := bytes.LastIndex(t.recent, []byte(enterAlternate)), bytes.LastIndex(t.recent, []byte(leaveAlternate))
	if entered != left {
		t.alternate = entered > left
	}
	t.recent = append(t.recent[:0], t.recent[max(0, len(t.recent)-len(enterAlternate)):]...)
}

func (t *Terminal) write(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, _ = io.WriteString(t.out, text)
}

// cover takes the screen and the keyboard from the program.
func (t *Terminal) cover() <-chan string {
	const typedAhead = 64
	t.mu.Lock()
	defer t.mu.Unlock()
	t.input = make(chan string, typedAhead)
	begin := endSequence + enterAlternate
	if t.alternate {
		begin = endSequence
	}
	_, _ = io.WriteString(t.out, begin+plainKeys)
	return t.input
}

// uncover gives them back. The terminal restores the main screen; the alternate one is for the program to draw.
func (t *Terminal) uncover() {
	t.mu.Lock()
	overwritten := t.alternate
	end := formerKeys + leaveAlternate
	if overwritten {
		end = formerKeys + clearScreen
	}
	_, _ = io.WriteString(t.out, end)
	t.show(t.held)
	t.input, t.held = nil, nil
	t.uncovered.Broadcast()
	t.mu.Unlock()
	if size, err := pty.GetsizeFull(t.out); overwritten && err == nil && size.Cols > 1 {
		size.Cols--
		_ = pty.Setsize(t.master, size) // it fails once the program has ended
		time.Sleep(repaintTime)
		_ = pty.InheritSize(t.out, t.master)
	}
}
