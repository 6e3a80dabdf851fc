package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"wardgate/internal/conffile"
)

const (
	maxIdleWorkers  = 128              // over all sets of rights; the longest idle ends first
	warmWorkers     = 16               // a worker and its keeper hold about 7 MiB
	maxIdleTime     = 2 * time.Minute  // while at most warmWorkers are idle
	surplusIdleTime = 5 * time.Second  // while more are idle, as after a burst of commands
	maxWorkerAge    = 15 * time.Minute // rules are tied to inodes, and files in /etc get replaced
)

var errClosed = errors.New("the sandbox is closed")

// A Pool keeps workers for reuse, apart for each set of rights. Its caller bounds the leases.
type Pool struct {
	config  Config
	backend backend
	user    *syscall.Credential // nil for the daemon's own
	homes   *homes
	path    []pathDir
	env     []string  // what every agent's environment starts from
	system  pathRules // what every worker may use
	null    *os.File

	mu     sync.Mutex
	all    map[*process]bool // idle or leased; nil once closed
	idle   []*process        // the longest idle first
	expiry *time.Timer
}

// New checks the config against this host. It starts no worker.
func New(config Config) (*Pool, error) {
	p := &Pool{config: config, all: map[*process]bool{}}
	err := config.Validate()
	if err == nil {
		p.user, err = config.credential()
	}
	if err != nil {
		return nil, conffile.At(err, "sandbox")
	}
	if p.backend, err = newBackend(config, p.user); err != nil {
		return nil, err
	}
	if p.homes, err = newHomes(config.StateDir, p.user); err != nil {
		return nil, err
	}
	p.path = findPathDirs(config.PathDirs)
	for i, dir := range p.path {
		rules, env := toolchain(dir.real)
		p.path[i].rules = rules
		p.env = append(p.env, env...)
	}
	p.system = append(systemRules(), pathRule{path: p.homes.gitHooks()})
	p.env = mergeEnv(p.env, baseEnv(config), p.userEnv())
	if err := p.checkOwnRoots(); err != nil {
		return nil, err
	}
	if p.null, err = os.OpenFile(os.DevNull, os.O_RDWR, 0); err != nil {
		return nil, err
	}
	p.mu.Lock() // expire reads p.expiry
	defer p.mu.Unlock()
	p.expiry = time.AfterFunc(surplusIdleTime, func() { p.expire(time.Now()) })
	return p, nil
}

// Lease returns a worker with these rights and no others, for the caller alone. The end of ctx
// releases it. A root that would expose a secret or another agent's files is [ErrNotAllowed].
func (p *Pool) Lease(ctx context.Context, rights Rights) (*Worker, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	key := rights.key()
	proc := p.takeIdle(key)
	for proc != nil && (!proc.quiet() || proc.stale()) {
		p.discard(proc)
		proc = p.takeIdle(key)
	}
	if proc == nil {
		var err error
		if proc, err = p.start(rights); err != nil {
			return nil, err
		}
	}
	p.copyOwnerGitFiles(rights)
	w := &Worker{pool: p, process: proc}
	w.unwatch = context.AfterFunc(ctx, w.release)
	return w, nil
}

func (p *Pool) start(rights Rights) (*process, error) {
	if err := p.homes.create(rights.Agent); err != nil {
		return nil, err
	}
	rules, err := p.backend.openRules(p.rulesFor(rights), p.guards(rights.Hidden))
	if err != nil {
		return nil, err
	}
	defer rules.close()
	proc, err := startProcess(p.backend, rules, rights, workerSetup{
		Env:         p.Environ(rights),
		Programs:    p.programs(rights),
		Git:         p.gitSetup(rights),
		Memory:      p.config.MaxMemoryBytes,
		Processes:   p.config.MaxProcesses,
		MaxFileSize: p.config.MaxFileBytes,
	})
	if err != nil {
		return nil, fmt.Errorf("starting a sandbox worker: %w", err)
	}
	if !p.adopt(proc) {
		proc.destroy()
		return nil, errClosed
	}
	return proc, nil
}

// adopt adds a new worker to the pool, and reports false if the pool has been closed.
func (p *Pool) adopt(proc *process) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.all != nil {
		p.all[proc] = true
	}
	return p.all != nil
}

// takeIdle prefers the worker used last, so that surplus ones expire.
func (p *Pool) takeIdle(key string) *process {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, proc := range slices.Backward(p.idle) {
		if proc.key == key {
			p.idle = slices.Delete(p.idle, i, i+1)
			return proc
		}
	}
	return nil
}

func (p *Pool) takeBack(proc *process) {
	if !proc.clean() {
		p.discard(proc)
		return
	}
	p.mu.Lock()
	proc.idleSince = time.Now()
	p.idle = append(p.idle, proc)
	var surplus *process
	if len(p.idle) > maxIdleWorkers {
		surplus, p.idle = p.idle[0], p.idle[1:]
	}
	p.mu.Unlock()
	if surplus != nil {
		p.discard(surplus)
	}
}

func (p *Pool) discard(proc *process) {
	proc.destroy()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.all, proc)
}

// expire ends the workers that have been idle for too long, and arranges its own next call.
func (p *Pool) expire(now time.Time) {
	p.mu.Lock()
	var old []*process
	for len(p.idle) > 0 && now.Sub(p.idle[0].idleSince) >= idleTime(len(p.idle)) {
		old = append(old, p.idle[0])
		p.idle = p.idle[1:]
	}
	if p.all != nil {
		p.expiry.Reset(surplusIdleTime)
	}
	p.mu.Unlock()
	for _, proc := range old {
		p.discard(proc)
	}
}

func idleTime(idleWorkers int) time.Duration {
	if idleWorkers > warmWorkers {
		return surplusIdleTime
	}
	return maxIdleTime
}

// Close ends every worker, leased or not, with all that it started.
func (p *Pool) Close() {
	p.mu.Lock()
	all := p.all
	p.all, p.idle = nil, nil
	p.expiry.Stop()
	p.mu.Unlock()
	var ending sync.WaitGroup
	for proc := range all {
		ending.Go(proc.destroy)
	}
	ending.Wait()
	p.null.Close()
}
