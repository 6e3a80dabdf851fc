package sandbox

import (
	"cmp"
	"net"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/creack/pty"
)

const (
	// tidyTime is how long a worker that must end gets for removing what it had half written.
	tidyTime = 250 * time.Millisecond
	// dialTimeout matters only where a listener's backlog is full.
	dialTimeout = 10 * time.Second
)

// keeping is the inside of a keeper.
type keeping struct {
	daemon     *conn
	reaper     *reaper
	namespaces *namespaces // nil without them
	self       string      // the path of this binary
}

// runKeeper answers the daemon until it hangs up, and then kills all that is left.
func runKeeper() error {
	if err := closeInheritedOnExec(); err != nil {
		return err
	}
	daemon, err := newConn(daemonFD)
	if err != nil {
		return err
	}
	k := &keeping{daemon: daemon, reaper: newReaper(true)}
	defer k.reaper.eachFamily(k.endWorker)
	for {
		var req request
		files, err := daemon.receive(&req)
		if err != nil {
			return err
		}
		if req.Kind == askSetup {
			daemon.answer(req.ID, reply{}, k.configure(*req.Keeper))
			continue
		}
		go func() {
			opened, err := k.serve(req, files)
			closeAll(files)
			daemon.answer(req.ID, reply{files: opened}, err)
		}()
	}
}

func (k *keeping) configure(setup keeperSetup) (err error) {
	catchSignals()
	if setup.Namespaces {
		if k.namespaces, err = setUpNamespaces(setup); err != nil {
			return err
		}
	}
	if err := adoptOrphans(); err != nil {
		return err
	}
	k.self, err = executable()
	return err
}

// catchSignals readies a keeper or a worker to outlast its children. The signals are caught rather than
// ignored, since children inherit the ignoring.
func catchSignals() {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
}

func (k *keeping) serve(req request, files []*os.File) ([]*os.File, error) {
	switch req.Kind {
	case askWorker:
		return k.startWorker(req.Lease, req.Confinement, files)
	case askIdle:
		k.reaper.awaitGone(req.Lease)
	case askSweep:
		k.endWorker(req.Lease)
	case askSignal:
		return nil, k.reaper.signalCommands(req.Pid, req.Signal)
	case askTerminal:
		master, tty, err := pty.Open()
		if err != nil {
			return nil, err
		}
		return []*os.File{master, tty}, nil
	case askListen, askDial:
		var socket *os.File
		err := k.namespaces.onLoopback(func() (err error) {
			socket, err = openLoopback(req.Kind, strconv.Itoa(req.Port))
			return err
		})
		if err != nil {
			return nil, err
		}
		return []*os.File{socket}, nil
	}
	return nil, nil
}

// A launch is the start of one worker.
type launch struct {
	how             *confinement
	self            string
	socket, ruleset *os.File
	mounts          *os.File // its mount namespace, if it has its own
	pid             int
}

// forkExec starts this binary under a name, with the worker's socket as daemonFD and any others after it.
func (l *launch) forkExec(name string, user *syscall.Credential, others ...*os.File) (err error) {
	files := []uintptr{0, 1, 2, l.socket.Fd()}
	for _, file := range others {
		files = append(files, file.Fd())
	}
	l.pid, err = syscall.ForkExec(l.self, []string{name}, &syscall.ProcAttr{
		Env:   os.Environ(),
		Files: files,
		Sys:   &syscall.SysProcAttr{Credential: user, Setsid: true},
	})
	return os.NewSyscallError("starting the worker", err)
}

// startWorker takes the worker's socket, and its ruleset or runsc's output if it has one. It returns a guest's root.
func (k *keeping) startWorker(id uint64, how *confinement, files []*os.File) ([]*os.File, error) {
	l := &launch{how: how, self: k.self, socket: files[0]}
	fork := func(start func() error) error {
		worker := k.reaper.expect(id, id, func(int, int, bool, error) { go k.reaper.sweep(id) })
		return k.reaper.fork(worker, func() (int, error) {
			err := start()
			return l.pid, err
		})
	}
	if how.Guest != nil {
		root, err := k.namespaces.startGuest(l, files[1], fork)
		if err != nil {
			return nil, err
		}
		return []*os.File{root}, nil
	}
	if how.Filter == nil {
		return nil, fork(func() error { return l.forkExec(workerName, how.User) })
	}
	l.ruleset = files[1]
	return nil, k.namespaces.startConfined(l, fork)
}

// endWorker gives a worker, whose socket the daemon has closed, tidyTime to end by itself.
func (k *keeping) endWorker(id uint64) {
	if f := k.reaper.family(id); f != nil {
		select {
		case <-f.gone:
		case <-time.After(tidyTime):
			k.reaper.sweep(id)
		}
	}
}

// openLoopback returns a listener, or a connection, in the network namespace of the calling thread.
func openLoopback(kind requestKind, port string) (*os.File, error) {
	if kind == askListen {
		listener, err := net.Listen("tcp4", "127.0.0.1:"+port)
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		return listener.(*net.TCPListener).File()
	}
	connection, err := dialLoopback(port)
	if err != nil {
		return nil, err
	}
	defer connection.Close()
	return connection.(*net.TCPConn).File()
}

func dialLoopback(port string) (net.Conn, error) {
	var first error
	for _, host := range []string{"127.0.0.1", "::1"} {
		connection, err := net.DialTimeout("tcp", net.JoinHostPort(host, port), dialTimeout)
		if err == nil {
			return connection, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

// closeInheritedOnExec keeps from commands the descriptors that the daemon's own parent left open.
func closeInheritedOnExec() error {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		if fd, err := strconv.Atoi(name); err == nil && fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}
