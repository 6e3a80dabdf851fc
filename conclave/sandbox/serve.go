package sandbox

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// workerSetup is the first request to a worker.
type workerSetup struct {
	Env         []string
	Programs    programs
	Git         gitSetup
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
}

// runWorker answers the daemon until it hangs up.
func runWorker(ops map[string]Op) error {
	daemon, err := newConn(daemonFD)
	if err != nil {
		return err
	}
	s := &server{daemon: daemon, ops: ops, reaper: newReaper()}
	ctx, cancel := context.WithCancel(context.Background())
	var calls sync.WaitGroup
	defer calls.Wait() // if an Op does not return, the keeper kills this process
	defer s.reaper.killAll()
	defer cancel()
	for {
		var req request
		files, err := daemon.receive(&req)
		if err != nil {
			return err
		}
		switch {
		case req.Kind == askSetup:
			s.answer(req.ID, reply{}, s.configure(*req.Setup))
		case req.Kind == askStart && !req.Cmd.HardenGit:
			s.start(req.ID, req.Cmd, files)
		case req.Kind == askStart: // git is first asked for its settings, which may block
			go s.start(req.ID, req.Cmd, files)
		case req.Kind == askCall:
			calls.Go(func() { s.call(ctx, req, files) })
		default:
			go func() {
				result, err := s.inspect(req)
				s.answer(req.ID, result, err)
			}()
		}
	}
}

func (s *server) answer(id uint64, r reply, err error) {
	r.ID, r.Failure = id, newFailure(err)
	if s.daemon.send(r, r.files...) != nil {
		s.daemon.close() // ends runWorker
	}
	closeAll(r.files)
}

// configure sets the limits, which every command inherits and cannot raise.
func (s *server) configure(setup workerSetup) error {
	s.setup = setup
	for _, variable := range setup.Env {
		if dir, ok := strings.CutPrefix(variable, "TMPDIR="); ok {
			_ = os.Setenv("TMPDIR", dir) // for the ops' own temporary files; a valid name cannot fail
		}
	}
	if _, err := becomeSubreaper(); err != nil {
		return err
	}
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

func (s *server) start(id uint64, cmd *command, files []*os.File) {
	err := s.prepare(cmd)
	if err == nil {
		err = s.reaper.spawn(cmd, files, func(code int, strays bool) {
			s.answer(id, reply{Exited: true, Code: code, Strays: strays}, nil)
		})
	}
	closeAll(files)
	if err != nil {
		s.answer(id, reply{Strays: true}, err)
	}
}

// prepare finds the program and completes the environment.
func (s *server) prepare(cmd *command) (err error) {
	if cmd.Path == "" {
		if cmd.Path, err = s.setup.Programs.find(cmd.Argv[0], cmd.Dir); err != nil {
			return err
		}
	}
	cmd.Env = mergeEnv(s.setup.Env, []string{"PWD=" + cmd.Dir}, cmd.Env)
	if cmd.HardenGit {
		s.hardenGit(cmd)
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
	s.answer(req.ID, r, err)
}

// inspect serves the requests that need no more than one call to the system.
func (s *server) inspect(req request) (r reply, err error) {
	switch req.Kind {
	case askSweep:
		s.reaper.killAll()
	case askOpen:
		var file *os.File
		if file, err = openForCommand(req.Path, req.Flag, req.Perm); err == nil {
			r.files = []*os.File{file}
		}
	case askResolve:
		r.Path, err = filepath.EvalSymlinks(req.Path)
	case askReadDir:
		r.Entries, err = readEntries(req.Path)
	case askStat, askLstat:
		stat := os.Stat
		if req.Kind == askLstat {
			stat = os.Lstat
		}
		var info fs.FileInfo
		if info, err = stat(req.Path); err == nil {
			r.Entries = []entry{{Base: info.Name(), Bits: info.Mode(), Bytes: info.Size(), Modified: info.ModTime()}}
		}
	}
	return r, err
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
