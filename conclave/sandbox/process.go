package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

const (
	setupTimeout = 30 * time.Second // for a new worker to answer
	endTimeout   = 2 * time.Second  // for a worker or a keeper to kill what is below it
)

// process is the daemon's hold on one worker and its keeper.
type process struct {
	keeper   *exec.Cmd
	lifeline *conn // to the keeper, which kills everything when this closes
	worker   *conn
	ended    chan struct{} // closed when the keeper has exited

	key       string // the rights that it was made for
	env       []string
	roots     map[string]fs.FileInfo // the folders that its rules are tied to
	born      time.Time
	idleSince time.Time // guarded by the Pool

	mu      sync.Mutex
	lastID  uint64
	pending map[uint64]chan reply // nil once the worker is gone
	strays  bool                  // processes may be running below the worker
}

// startProcess starts a keeper, and through it a worker. ruleset is empty on the host backend.
func startProcess(keeper keeperSetup, ruleset []*os.File, worker workerSetup) (*process, error) {
	p := &process{ended: make(chan struct{}), env: worker.Env, born: time.Now(), pending: map[uint64]chan reply{}}
	if err := p.startKeeper(); err != nil {
		return nil, fmt.Errorf("starting a sandbox worker: %w", err)
	}
	go p.readReplies()
	timeout := time.AfterFunc(setupTimeout, p.hangUp)
	defer timeout.Stop()
	if err := p.setUp(keeper, ruleset, worker); err != nil {
		p.destroy()
		return nil, fmt.Errorf("starting a sandbox worker: %w", err)
	}
	return p, nil
}

func (p *process) startKeeper() error {
	self, err := executable()
	if err != nil {
		return err
	}
	var keeperEnd, workerEnd *os.File
	if p.lifeline, keeperEnd, err = connect(); err != nil {
		return err
	}
	defer keeperEnd.Close()
	if p.worker, workerEnd, err = connect(); err != nil {
		p.lifeline.close()
		return err
	}
	defer workerEnd.Close()
	p.keeper = &exec.Cmd{
		Path: self, Args: []string{keeperName}, Dir: "/",
		Env:         []string{"GOMAXPROCS=2"},
		ExtraFiles:  []*os.File{keeperEnd, workerEnd},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, // away from the daemon's terminal and its signals
	}
	if err := p.keeper.Start(); err != nil {
		p.hangUp()
		return err
	}
	go func() {
		_ = p.keeper.Wait() // however it ended, the worker must end too
		p.hangUp()
		close(p.ended)
	}()
	return nil
}

func (p *process) setUp(keeper keeperSetup, ruleset []*os.File, worker workerSetup) error {
	if err := p.lifeline.send(keeper, ruleset...); err != nil {
		return err
	}
	var started reply
	if _, err := p.lifeline.receive(&started); err != nil {
		return fmt.Errorf("no answer from its keeper: %w", err)
	}
	if started.Failure != nil {
		return started.Failure
	}
	_, err := await(p.send(request{Kind: askSetup, Setup: &worker}))
	return err
}

// send returns the channel of the request's reply, which is closed if the worker goes first.
func (p *process) send(req request, files ...*os.File) <-chan reply {
	replies := make(chan reply, 1)
	p.mu.Lock()
	if p.pending == nil {
		close(replies)
	} else {
		p.lastID++
		req.ID = p.lastID
		p.pending[req.ID] = replies
	}
	p.mu.Unlock()
	if p.worker.send(req, files...) != nil {
		p.hangUp()
	}
	return replies
}

func await(replies <-chan reply) (reply, error) {
	r, ok := <-replies
	switch {
	case !ok:
		return r, ErrLost
	case r.Failure != nil:
		return r, r.Failure
	}
	return r, nil
}

// readReplies runs until the worker's socket closes.
func (p *process) readReplies() {
	for {
		var r reply
		var err error
		if r.files, err = p.worker.receive(&r); err != nil {
			break
		}
		p.mu.Lock()
		replies := p.pending[r.ID]
		delete(p.pending, r.ID)
		p.strays = r.Strays || p.strays && !r.Exited
		p.mu.Unlock()
		replies <- r
	}
	p.hangUp()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, replies := range p.pending {
		close(replies)
	}
	p.pending = nil
}

func (p *process) gone() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pending == nil
}

// quiet reports whether the worker is alive, with nothing running and nothing asked of it.
func (p *process) quiet() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pending != nil && len(p.pending) == 0 && !p.strays
}

// clean kills whatever still runs below the worker, and reports whether it can be used again.
func (p *process) clean() bool {
	if p.quiet() {
		return true
	}
	timeout := time.AfterFunc(endTimeout, p.hangUp)
	_, err := await(p.send(request{Kind: askSweep}))
	p.mu.Lock()
	p.strays = false
	p.mu.Unlock()
	return timeout.Stop() && err == nil && p.quiet()
}

// stale reports whether the worker is too old, or one of its folders has been replaced.
func (p *process) stale() bool {
	for path, was := range p.roots {
		if now, err := os.Stat(path); err != nil || !os.SameFile(was, now) {
			return true
		}
	}
	return time.Since(p.born) > maxWorkerAge
}

func (p *process) hangUp() {
	p.worker.close()
	p.lifeline.close()
}

// destroy ends the worker and all below it. A keeper that is slow about it is left to finish.
func (p *process) destroy() {
	p.hangUp()
	_ = p.keeper.Process.Signal(syscall.SIGCONT) // where signals are not scoped, a command can stop it
	select {
	case <-p.ended:
	case <-time.After(endTimeout):
	}
}
