package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	// guestRange is more than any pid or port in gVisor. Each guest of an agent has its own multiple of it.
	guestRange = 1 << 16
	// maxGuests is how many sets of rights an agent can run commands with at once. It keeps pids below Linux's highest.
	maxGuests = 64

	// A listener that may have any port gets one of these, which gVisor does not give to connections.
	firstDoorPort, doorPorts = 12_000, 4_000
	acceptPause              = 50 * time.Millisecond
)

// A guestLauncher starts runsc.
type guestLauncher interface {
	launchGuest(k *keeper, socket *os.File, rules pathRules, rights Rights) (*guest, error)
}

// A guestMachine is the machine of the gvisor backend. Each of its guests has its own processes and loopback,
// so what a keeper answers elsewhere is here put to them.
type guestMachine struct {
	*keeper
	launcher guestLauncher

	mu     sync.Mutex
	guests map[int]*guest // those that run commands, by base
	doors  map[int]*door  // by port
}

func newGuestMachine(k *keeper, launcher guestLauncher) *guestMachine {
	return &guestMachine{keeper: k, launcher: launcher, guests: map[int]*guest{}, doors: map[int]*door{}}
}

func (m *guestMachine) startWorker(socket *os.File, rules pathRules, rights Rights) (workerHandle, error) {
	g, err := m.launcher.launchGuest(m.keeper, socket, rules, rights)
	if err != nil {
		return nil, err
	}
	return g, nil
}

// enrol adds a guest that is about to run commands. The base 0, under which pids are what its commands see,
// is kept for the usual rights: to write, without the host's network.
func (m *guestMachine) enrol(proc *process, rights Rights) error {
	g := proc.guest
	g.peer, g.loopback = proc.peer, !rights.ReadOnly && !rights.Network
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.guests, func(_ int, other *guest) bool { return other.gone() })
	for m.guests[g.base] != nil || g.base == 0 && !g.loopback {
		g.base += guestRange
	}
	if g.base >= maxGuests*guestRange {
		return fmt.Errorf("an agent can have %d gVisor sandboxes for commands at once", maxGuests)
	}
	for _, d := range m.doors {
		if err := d.openIn(g); err != nil {
			return err
		}
	}
	m.guests[g.base] = g
	return nil
}

// enrolled lists the guests by base.
func (m *guestMachine) enrolled() []*guest {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.SortedFunc(maps.Values(m.guests), func(a, b *guest) int { return a.base - b.base })
}

func (m *guestMachine) ask(req request, _ ...*os.File) (reply, error) {
	switch req.Kind {
	case askSignal:
		return reply{}, m.signal(req.Pid, req.Signal)
	case askDial:
		return m.dial(req.Port)
	}
	return reply{}, errNoTerminal
}

func (m *guestMachine) signal(pid int, signal syscall.Signal) error {
	var result error = syscall.ESRCH
	inner := pid % guestRange // it keeps the sign
	for _, g := range m.enrolled() {
		if pid == -1 || max(pid, -pid)-g.base == max(inner, -inner) && inner != -1 {
			if _, err := g.ask(request{Kind: askKill, Pid: inner, Signal: signal}); err == nil {
				result = nil
			}
		}
	}
	return result
}

// dial connects to the first guest that listens on the port.
func (m *guestMachine) dial(port int) (reply, error) {
	for _, g := range m.enrolled() {
		if !g.loopback {
			continue
		}
		if socket, _, err := g.connect(request{Kind: askDial, Port: port}); err == nil {
			return reply{files: []*os.File{socket}}, nil
		}
	}
	return reply{}, syscall.ECONNREFUSED
}

// connect returns a socket that the guest joins to the connection which it dials or accepts.
func (g *guest) connect(req request) (*os.File, reply, error) {
	near, far, err := socketPair()
	if err != nil {
		return nil, reply{}, err
	}
	replies := g.post(req, far)
	far.Close()
	r, err := await(replies)
	if err != nil {
		near.Close()
		return nil, r, err
	}
	return near, r, nil
}

// A door is a listener on the loopback of each guest of a machine.
type door struct {
	machine  *guestMachine
	port     int
	accepted chan net.Conn
	open     context.Context
	shut     func()
}

func (m *guestMachine) listen(port int) (net.Listener, error) {
	d := &door{machine: m, port: cmp.Or(port, firstDoorPort+rand.IntN(doorPorts)), accepted: make(chan net.Conn)}
	d.open, d.shut = context.WithCancel(context.Background())
	m.mu.Lock()
	if m.doors[d.port] != nil {
		m.mu.Unlock()
		return nil, syscall.EADDRINUSE
	}
	m.doors[d.port] = d
	guests := slices.Collect(maps.Values(m.guests))
	m.mu.Unlock()
	for _, g := range guests {
		if err := d.openIn(g); err != nil && !g.gone() {
			d.Close()
			return nil, err
		}
	}
	return d, nil
}

// openIn listens in one guest, until that ends or the door is closed.
func (d *door) openIn(g *guest) error {
	if !g.loopback {
		return nil
	}
	if _, err := g.ask(request{Kind: askListen, Port: d.port}); err != nil {
		return err
	}
	go func() {
		defer context.AfterFunc(d.open, func() { g.post(request{Kind: askUnlisten, Port: d.port}) })()
		for d.open.Err() == nil && !g.gone() {
			conn, err := d.acceptIn(g)
			if err != nil {
				time.Sleep(acceptPause) // descriptors may have run out
				continue
			}
			select {
			case d.accepted <- conn:
			case <-d.open.Done():
				conn.Close()
			}
		}
	}()
	return nil
}

func (d *door) acceptIn(g *guest) (net.Conn, error) {
	socket, r, err := g.connect(request{Kind: askAccept, Port: d.port})
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	if len(r.Numbers) != 1 {
		return nil, ErrLost
	}
	conn, err := net.FileConn(socket)
	if err != nil {
		return nil, err
	}
	// With the base, Holds does not take one guest's connection for another's.
	from := &net.TCPAddr{IP: net.ParseIP(r.Path), Port: g.base + int(uint16(r.Numbers[0]))}
	return guestConn{conn.(*net.UnixConn), d.Addr(), from}, nil
}

func (d *door) Accept() (net.Conn, error) {
	select {
	case conn := <-d.accepted:
		return conn, nil
	case <-d.open.Done():
		return nil, net.ErrClosed
	}
}

func (d *door) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: d.port} }

func (d *door) Close() error {
	d.shut()
	d.machine.mu.Lock()
	defer d.machine.mu.Unlock()
	if d.machine.doors[d.port] == d {
		delete(d.machine.doors, d.port)
	}
	return nil
}

// A guestConn has the addresses of the connection in the guest to which it is joined.
type guestConn struct {
	*net.UnixConn
	local, remote net.Addr
}

func (c guestConn) LocalAddr() net.Addr  { return c.local }
func (c guestConn) RemoteAddr() net.Addr { return c.remote }
