package overlay

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// QuietTime is how long a question must have shown, with nothing typed, before a key answers it.
// A person who is in the middle of a sentence thus answers nothing.
const QuietTime = time.Second

const (
	escape    = "\x1b"
	interrupt = "\x03"
)

// Question is what the person is asked. Its texts hold no control characters but line breaks and tabs.
type Question struct {
	Title string
	Text  string
	Keys  string // each of these characters answers it
	Help  string // what those keys do
}

// Ask rings the bell, and shows the question until it is answered. It returns the key, or "" if the person pressed
// Escape or Ctrl-C, or ctx ended. Calls come one at a time.
func (t *Terminal) Ask(ctx context.Context, q Question) string {
	input := t.cover()
	defer t.uncover()
	t.write("\a")
	page := t.draw(q, 0)
	for lastTyped := time.Now(); ; {
		var typed string
		select {
		case <-ctx.Done():
			return ""
		case typed = <-input:
		}
		switch {
		case typed == escape || typed == interrupt:
			return ""
		case typed == " ":
			page = t.draw(q, page+1)
		case strings.HasPrefix(typed, escape):
			continue // the mouse, the focus, or the terminal's answer to the program
		case len(typed) == 1 && strings.Contains(q.Keys, typed) && time.Since(lastTyped) >= QuietTime:
			return typed
		}
		lastTyped = time.Now()
	}
}

// draw shows one page of the question, the first after the last, and returns its number.
func (t *Terminal) draw(q Question, page int) int {
	width, height, err := term.GetSize(int(t.out.Fd()))
	if err != nil || width == 0 || height == 0 {
		width, height = 80, 24
	}
	wrap := func(text string) []string {
		text = strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\t", "    ")
		return strings.Split(ansi.Hardwrap(text, width, true), "\n")
	}
	const otherRows = 4 // the title, the page's number, and a blank line beside each
	lines, help := wrap(q.Text), wrap(q.Help)
	rows := max(1, height-len(help)-otherRows)
	pages := (len(lines) + rows - 1) / rows
	page %= pages
	screen := []string{"\x1b[7m" + ansi.Truncate(q.Title, width, "") + "\x1b[0m", ""}
	screen = append(screen, lines[page*rows:min(len(lines), (page+1)*rows)]...)
	screen = append(screen, "")
	if pages > 1 {
		screen = append(screen, fmt.Sprintf("\x1b[1mpage %d of %d; space shows the next\x1b[0m", page+1, pages))
	}
	t.write(clearScreen + strings.Join(append(screen, help...), "\r\n"))
	return page
}
