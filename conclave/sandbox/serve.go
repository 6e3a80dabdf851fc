package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"wardgate/policy/paths"
)

// workerSetup is the first request to a worker.
type workerSetup struct {
	Env         []string
	Programs    programs
	Git         gitSetup
	Veiled      []string // what the worker is shown below its machine's /tmp
	TagKey      uint64
	Filter      []sockFilter // for a guest, which installs its own
	Memory      uint64
	Processes   uint64
	MaxFileSize uint64
}

// server is the inside of a worker.
type server struct {
	daemon *conn
	ops    map[string]Op
	setup  workerSetup
	reaper *reaper

	sockets   socketFinder
	listeners guestListeners
	helpers   atomic.Uint64 // counts the programs that the worker has started for itself
}

// runWorker answers the daemon until it hangs up.
func runWorker(socket int, ops map[string]Op) error {
	daemon, err := newConn(socket)
	if err != nil {
		return err
	}
	s := &server{daemon: daemon, ops: ops, reaper: newReaper(false)}
	ctx, cancel := context.WithCancel(context.Background())
	var calls sync.WaitGroup
	defer calls.Wait() // if an Op does not return, the keeper kills this process
	defer s.reaper.eachFamily(s.reaper.sweep)
	defer cancel()
	for {
		var req request
		files, err := daemon.receive(&req)
		if err != nil {
			return err
		}
		switch req.Kind {
		case askSetup:
			err := s.configure(*req.Setup)
			daemon.answer(req.ID, reply{Shared: s.reaper.tags != nil}, err)
		case askStart:
			s.accept(req, files)
		case askCall:
			calls.Go(func() { s.call(ctx, req, files) })
		default:
			go func() {
				result, err := s.inspect(req, files)
				daemon.answer(req.ID, result, err)
			}()
		}
	}
}

// configure sets the limits, which every command inherits and cannot raise.
func (s *server) configure(setup workerSetup) error {
	s.setup = setup
	if dir, found := lookupEnv(setup.Env, "TMPDIR"); found {
		_ = os.Setenv("TMPDIR", dir) // for the ops' own temporary files; a valid name cannot fail
	}
	catchSignals()
	prepare := adoptOrphans
	if inGuest {
		prepare = func() error { return confineGuest(setup.Filter) }
	}
	if err := prepare(); err != nil {
		return err
	}
	s.reaper.tags = newTags(setup.TagKey)
	limits := map[int]uint64{
		unix.RLIMIT_DATA:  setup.Memory,
		unix.RLIMIT_NPROC: setup.Processes,
		unix.RLIMIT_FSIZE: setup.MaxFileSize,
	}
	for resource, limit := range limits {
		if limit == 0 {
			continue
		}
		if err := unix.Setrlimit(resource, &unix.Rlimit{Cur: limit, Max: limit}); err != nil {
			return fmt.Errorf("setting a limit of %d: %w", limit, err)
		}
	}
	return unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{})
}

// accept starts a command, or begins to. The daemon's next requests find it either way.
func (s *server) accept(req request, files []*os.File) {
	if inGuest {
		s.acceptInGuest(req, files)
		return
	}
	var c *child
	c = s.reaper.expect(req.Lease, req.ID, func(pid, code int, lingers bool, err error) {
		s.daemon.answer(req.ID, reply{Pid: pid, Code: code, Signal: c.signal, Lingers: lingers}, err)
	})
	s.begin(c, req.Cmd, files)
}

func (s *server) begin(c *child, cmd *command, files []*os.File) {
	if cmd.HardenGit { // git is first asked for its settings, which may block
		go s.start(c, cmd, files)
	} else {
		s.start(c, cmd, files)
	}
}

func (s *server) start(c *child, cmd *command, files []*os.File) {
	defer closeAll(files)
	if err := s.prepare(cmd, c.family.id); err != nil {
		s.reaper.cancel(c, err)
		return
	}
	_ = s.reaper.fork(c, func() (int, error) { return cmd.spawn(files) }) // the reply carries the error
}

// prepare finds the program and completes the environment.
func (s *server) prepare(cmd *command, lease uint64) (err error) {
	if cmd.Self {
		cmd.Path, err = executable()
		return err
	}
	if cmd.Path == "" {
		if cmd.Path, err = s.setup.Programs.find(cmp.Or(cmd.Program, cmd.Argv[0]), cmd.Dir); err != nil {
			return err
		}
	}
	base := append(slices.Clip(s.setup.Env), "PWD="+cmd.Dir)
	if len(cmd.Unset) > 0 {
		base = withoutVariables(base, strings.Join(cmd.Unset, " "))
	}
	cmd.Env = mergeEnv(base, cmd.Env)
	if cmd.HardenGit {
		gitGuard{s, lease}.harden(cmd)
	}
	return nil
}

func (s *server) call(ctx context.Context, req request, files []*os.File) {
	var r reply
	err := fmt.Errorf("this binary has no sandbox operation %q", req.Op)
	if op := s.ops[req.Op]; op != nil {
		r.Result, err = op(ctx, req.Args, files)
	}
	closeAll(files)
	s.daemon.answer(req.ID, r, err)
}

// inspect serves the requests that start nothing.
func (s *server) inspect(req request, files []*os.File) (r reply, err error) {
	if len(files) > 0 {
		return s.serveGuest(req, files[0])
	}
	switch req.Kind {
	case askListen:
		err = s.listeners.listen(req.Port)
	case askUnlisten:
		s.listeners.close(req.Port)
	case askKill:
		err = s.reaper.signalCommands(req.Pid, req.Signal)
	case askSweep:
		s.reaper.sweep(req.Lease)
	case askIdle:
		s.reaper.awaitGone(req.Lease)
	case askPids:
		r.Numbers = s.reaper.pids(req.Lease)
	case askPorts:
		r.Numbers = listeningPorts(s.reaper.pids(req.Lease))
	case askHolds:
		r.Holds, err = s.sockets.holds(s.reaper, req.Lease, req.FromPort, req.Port)
	case askSignalAll:
		for _, pid := range s.reaper.pids(req.Lease) {
			_ = syscall.Kill(pid, req.Signal) // it may have ended by itself
		}
	case askPid, askSignal:
		err = s.reaper.withChild(req.Lease, req.Start, func(pid int) error {
			r.Pid = pid
			if req.Group {
				pid = -pid
			}
			return syscall.Kill(pid, req.Signal) // askPid has the signal 0
		})
	case askAccess:
		err = unix.Access(req.Path, uint32(req.Flag))
	case askOpen:
		var file *os.File
		if file, err = openForCommand(req.Path, req.Flag, req.Perm); err == nil {
			r.files = []*os.File{file}
		}
	case askResolve:
		r.Path, err = s.resolve(req.Path)
	case askReadDir:
		r.Entries, err = readEntries(req.Path)
	case askStat, askLstat:
		r.Entries = make([]entry, 1)
		r.Entries[0], err = statEntry(req.Path, req.Kind == askStat)
	}
	return r, err
}

// resolve is filepath.EvalSymlinks, except that it returns a path which leads to one of the host's files
// beside a root below /tmp, although the machine hides them. Callers then refuse it as outside the roots.
func (s *server) resolve(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) || s.setup.Veiled == nil {
		return resolved, err
	}
	for way := path; ; way = way[:strings.LastIndex(way, "/..")] {
		if target, err := paths.Resolve(way); err == nil && isVeiled(target, s.setup.Veiled) {
			return target, nil
		} else if err == nil || !strings.Contains(way, "/..") {
			return "", syscall.ENOENT
		}
	}
}

// openForCommand refuses the worker's own memory and pipes, which the worker could open through /proc
// and a command could not.
func openForCommand(path string, flag int, perm fs.FileMode) (*os.File, error) {
	file, err := os.OpenFile(path, flag|syscall.O_NOCTTY, perm)
	if err != nil {
		return nil, err
	}
	real, _ := pathOf(file) // fails only where there is no /proc
	below, inProc := strings.CutPrefix(real, "/proc/")
	thread, _, _ := strings.Cut(below, "/")
	if inProc && holdsAny("/proc/self/task", thread) || strings.HasPrefix(real, "pipe:") {
		file.Close()
		return nil, syscall.EACCES
	}
	return file, nil
}

func readEntries(dir string) ([]entry, error) {
	found, err := os.ReadDir(dir)
	entries := make([]entry, len(found))
	for i, e := range found {
		entries[i] = entry{Base: e.Name(), Bits: e.Type()}
	}
	return entries, err
}
