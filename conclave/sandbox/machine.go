package sandbox

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	maxIdleMachines    = 64             // the longest idle ends first; each holds about 2 MiB, and its /dev/shm
	maxMachineIdleTime = 24 * time.Hour // with no worker and no listener
)

// A tenancy is one agent's machine, and the count of what uses it.
type tenancy struct {
	agent   string
	started sync.Once
	machine machine // nil if it could not be started
	err     error

	// The Pool's lock guards these.
	holders   int
	idleSince time.Time
}

// end returns once the machine and all its processes are gone, or after endTimeout.
func (t *tenancy) end() {
	t.started.Do(func() { t.err = errClosed })
	if t.machine != nil {
		t.machine.stop()
		waitForEnd(t.machine)
	}
}

// holdMachine starts the agent's machine if it must. The caller gives the result to letGo.
func (p *Pool) holdMachine(agent string) (*tenancy, error) {
	if err := p.admit(agent); err != nil {
		return nil, err
	}
	for {
		p.mu.Lock()
		if p.closed {
			p.mu.Unlock()
			return nil, errClosed
		}
		t, known := p.machines[agent]
		if !known {
			t = &tenancy{agent: agent}
			p.machines[agent] = t
		}
		t.holders++
		p.mu.Unlock()

		t.started.Do(func() { t.machine, t.err = p.backend.startMachine() })
		if t.err == nil && (!known || t.machine.lifetime().Err() == nil) {
			return t, nil
		}
		p.mu.Lock()
		p.forget(t)
		p.mu.Unlock()
		if t.err != nil {
			return nil, fmt.Errorf("starting the agent's machine: %w", t.err)
		}
	}
}

// forget makes the agent's next command start a new machine. The caller holds the lock.
func (p *Pool) forget(t *tenancy) {
	if p.machines[t.agent] == t {
		delete(p.machines, t.agent)
	}
}

// letGo ends a machine with its last holder, unless it has namespaces whose contents should last.
func (p *Pool) letGo(t *tenancy) {
	p.mu.Lock()
	t.holders--
	t.idleSince = time.Now()
	over := t.holders == 0 && (p.Isolation() != IsolationNamespaces || isInternal(t.agent))
	if over {
		p.forget(t)
	}
	p.mu.Unlock()
	if over {
		t.end()
	}
}

func (p *Pool) expireMachines(now time.Time) {
	p.mu.Lock()
	var idle []*tenancy
	for _, t := range p.machines {
		if t.holders == 0 {
			idle = append(idle, t)
		}
	}
	slices.SortFunc(idle, func(a, b *tenancy) int { return a.idleSince.Compare(b.idleSince) })
	old := 0
	for old < len(idle) && (len(idle)-old > maxIdleMachines || now.Sub(idle[old].idleSince) >= maxMachineIdleTime) {
		p.forget(idle[old])
		old++
	}
	p.mu.Unlock()
	for _, t := range idle[:old] {
		t.end()
	}
}

// askMachine sends one request to the agent's keeper.
func (p *Pool) askMachine(agent string, req request) (reply, error) {
	t, err := p.holdMachine(agent)
	if err != nil {
		return reply{}, err
	}
	defer p.letGo(t)
	return t.machine.ask(req)
}

// Signal is kill(2) over all the agent's commands, whichever lease started them. The pid is as they see
// it, and may be a negated process group, or -1. Any other process is ESRCH.
func (p *Pool) Signal(agent string, pid int, signal syscall.Signal) error {
	_, err := p.askMachine(agent, request{Kind: askSignal, Pid: pid, Signal: signal})
	return err
}

// OpenTerminal returns a new pseudo-terminal in the agent's machine. A deadline or Close interrupts a
// read of the master.
func (p *Pool) OpenTerminal(agent string) (master, tty *os.File, err error) {
	r, err := p.askMachine(agent, request{Kind: askTerminal})
	if err != nil {
		return nil, nil, fmt.Errorf("opening a terminal: %w", err)
	}
	tty = r.files[1]
	if p.user != nil {
		_ = tty.Chown(int(p.user.Uid), -1) // the descriptor itself works regardless
	}
	if master, err = pollable(r.files[0]); err != nil {
		tty.Close()
		return nil, nil, err
	}
	return master, tty, nil
}

// Dial connects to a TCP port on the loopback that the agent's commands have without the host's network.
func (p *Pool) Dial(agent string, port int) (net.Conn, error) {
	if !p.backend.hasLoopback() {
		return nil, p.noLoopback()
	}
	r, err := p.askMachine(agent, request{Kind: askDial, Port: port})
	if err != nil {
		return nil, err
	}
	defer closeAll(r.files)
	return net.FileConn(r.files[0])
}

// Listen listens on 127.0.0.1 of that loopback, on any port if port is 0. The listener keeps the agent's
// machine until it is closed, and is closed if the machine dies.
func (p *Pool) Listen(agent string, port int) (net.Listener, error) {
	if !p.backend.hasLoopback() {
		return nil, p.noLoopback()
	}
	t, err := p.holdMachine(agent)
	if err != nil {
		return nil, err
	}
	listener, err := t.machine.listen(port)
	if err != nil {
		p.letGo(t)
		return nil, err
	}
	unwatch := context.AfterFunc(t.machine.lifetime(), func() { listener.Close() })
	return machineListener{listener, sync.OnceFunc(func() {
		unwatch()
		p.letGo(t)
	})}, nil
}

func (p *Pool) noLoopback() error {
	return fmt.Errorf("%w: %s", ErrNoLoopback, p.backend.enforcement().Unisolated)
}

type machineListener struct {
	net.Listener
	letGo func()
}

func (l machineListener) Close() error {
	defer l.letGo()
	return l.Listener.Close()
}
