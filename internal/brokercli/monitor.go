package brokercli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"

	xterm "golang.org/x/term"

	"wardgate/internal/broker/admin"
	"wardgate/internal/term"
)

const (
	monitorRefresh = time.Second
	// monitorPause is how long a request is on a terminal before a key can answer it.
	monitorPause = 500 * time.Millisecond
	monitorGrant = "1h"
	monitorKeys  = "a approve, g approve and grant for " + monitorGrant +
		", d deny, n next, v view again, r refresh, q quit"
	keyInterrupt = 3   // Ctrl-C, in raw mode
	keyErase     = 127 // Backspace
)

type monitorCmd struct{}

// monitor shows one request at a time. A key answers the request that is on the screen, never one that came after it.
type monitor struct {
	client  *adminClient
	out     io.Writer
	keys    <-chan rune
	pause   time.Duration
	current *admin.Approval
	shown   time.Time // when current appeared, or a key last came too soon
	said    string    // the last message about the broker or an empty list
}

func (*monitorCmd) Run(ctx context.Context, p *program) error {
	client, err := p.admin()
	if err != nil {
		return err
	}
	m := &monitor{client: client, out: p.stdout}
	if fd, ok := terminal(p.stdin); ok {
		state, err := xterm.MakeRaw(fd)
		if err != nil {
			return err
		}
		defer xterm.Restore(fd, state) //nolint:errcheck // nothing is left to do about it
		m.pause = monitorPause
	}
	m.keys = readKeys(p.stdin)
	for key := 'r'; key != 'q' && key != keyInterrupt; {
		m.press(ctx, key)
		m.refresh(ctx, key == 'n')
		select {
		case pressed, open := <-m.keys:
			if !open {
				return nil
			}
			key = pressed
		case <-time.After(monitorRefresh):
			key = 'r'
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

func readKeys(r io.Reader) <-chan rune {
	keys := make(chan rune)
	go func() {
		defer close(keys)
		for in := bufio.NewReader(r); ; {
			key, _, err := in.ReadRune()
			if err != nil {
				return
			}
			keys <- key
		}
	}()
	return keys
}

func (m *monitor) print(text string) { fmt.Fprint(m.out, strings.ReplaceAll(text, "\n", "\r\n")) }

func (m *monitor) sayOnce(text string) {
	if m.said != text {
		m.print(text + "\n")
	}
	m.said = text
}

func (m *monitor) refresh(ctx context.Context, next bool) {
	var reply struct{ Approvals []admin.Approval }
	if err := m.client.call(ctx, http.MethodGet, "/approvals?brief", nil, &reply); err != nil {
		m.sayOnce(term.Line(err.Error()))
		return
	}
	waiting, i := reply.Approvals, -1
	if m.current != nil {
		if i = slices.IndexFunc(waiting, func(a admin.Approval) bool { return a.ID == m.current.ID }); i < 0 {
			// The next one shows a refresh later, so that a key meant for this one falls on none.
			m.print(m.current.ID + " waits no longer.\n")
			m.current = nil
			return
		} else if !next {
			return
		}
	}
	if len(waiting) == 0 {
		m.sayOnce("No request waits. q quits.")
		return
	}
	var whole admin.Approval
	if err := m.client.call(ctx, http.MethodGet, approvalPath(waiting[(i+1)%len(waiting)].ID), nil, &whole); err != nil {
		m.sayOnce(term.Line(err.Error()))
		return
	}
	m.current, m.said = &whole, ""
	m.print(fmt.Sprintf("\n%d waiting\n", len(waiting)))
	m.show()
	m.shown = time.Now()
}

func (m *monitor) show() { m.print(describeApproval(*m.current) + monitorKeys + "\n") }

func (m *monitor) press(ctx context.Context, key rune) {
	if m.current == nil {
		return
	}
	// A key that is held down, or struck twice, must not approve what nobody has read.
	if (key == 'a' || key == 'g') && time.Since(m.shown) < m.pause {
		m.shown = time.Now()
		return
	}
	var done string
	var err error
	switch id := m.current.ID; key {
	case 'v':
		m.show()
		return
	case 'a':
		done, err = m.client.approve(ctx, id, "", false)
	case 'g':
		done, err = m.client.approve(ctx, id, monitorGrant, false)
	case 'd':
		reason, entered := m.readReason()
		if !entered {
			m.print("Not denied. " + monitorKeys + "\n")
			return
		}
		done, err = m.client.deny(ctx, id, reason)
	default:
		return
	}
	if err != nil {
		done = term.Line(err.Error())
	}
	m.print(done + "\n")
	m.current = nil
}

func (m *monitor) readReason() (_ string, entered bool) {
	m.print("Reason for the agent, or Enter for none: ")
	defer m.print("\n")
	var reason []rune
	for key := range m.keys {
		switch {
		case key == '\r' || key == '\n' || key == keyInterrupt:
			return string(reason), key != keyInterrupt
		case key == keyErase && len(reason) > 0:
			reason = reason[:len(reason)-1]
			m.print("\b \b")
		case unicode.IsPrint(key):
			reason = append(reason, key)
			m.print(string(key))
		}
	}
	return "", false
}
