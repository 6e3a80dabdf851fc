package sandbox

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"wardgate/internal/conffile"
)

const (
	maxIdleWorkers  = 128              // over all sets of rights; the longest idle goes first
	maxIdleTime     = 2 * time.Minute  // before an unused worker ends
	warmWorkers     = 16               // so many may wait that long; a worker and its keeper hold about 7 MiB
	surplusIdleTime = 5 * time.Second  // for the others, which a burst has left
	maxWorkerAge    = 15 * time.Minute // rules are tied to files, and those of /etc get replaced
)

var errClosed = errors.New("the sandbox is closed")

// A Pool keeps workers for reuse, apart for each set of rights. Its caller bounds the leases.
type Pool struct {
	config Config
	abi    int                 // of Landlock; 0 on the host backend
	refers bool                // keepers make the changes of attributes for commands that may write
	user   *syscall.Credential // nil for the daemon's own
	homes  *homes
	path   []pathDir
	env    []string // what every agent's environment starts from
	system []grant  // what every worker may use
	null   *os.File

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
	if config.Backend != BackendHost {
		if p.abi, err = landlockABI(); err != nil {
			return nil, err
		}
		if config.maxABI != 0 {
			p.abi = min(p.abi, config.maxABI)
		}
		p.refers = canRefer()
	}
	if p.homes, err = newHomes(config.StateDir, p.user); err != nil {
		return nil, err
	}
	p.path = findPathDirs(config.PathDirs)
	for i, dir := range p.path {
		grants, env := toolchain(dir.real)
		p.path[i].grants, p.env = grants, append(p.env, env...)
	}
	p.system = systemGrants()
	p.env = mergeEnv(p.env, baseEnv(config), p.userEnv())
	if err := p.checkOwnGrants(); err != nil {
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
	w := &Worker{pool: p, process: proc}
	w.unwatch = context.AfterFunc(ctx, w.release)
	return w, nil
}

func (p *Pool) start(rights Rights) (*process, error) {
	if err := p.homes.create(rights.Agent); err != nil {
		return nil, err
	}
	grants, err := p.openGrants(rights)
	if err != nil {
		return nil, err
	}
	defer grants.close()
	keeper := keeperSetup{User: p.user}
	var ruleset []*os.File
	if p.abi > 0 {
		rules, err := newRuleset(p.abi, grants, rights.Network)
		if err != nil {
			return nil, err
		}
		defer rules.Close()
		ruleset, keeper.Filter = []*os.File{rules}, newFilter(p.abi, rights, p.refers)
		if p.refers && !rights.ReadOnly {
			keeper.Writable = grants.writable()
		}
	}
	proc, err := startProcess(keeper, ruleset, workerSetup{
		Env:      p.Environ(rights),
		Programs: p.programs(rights),
		Memory:   p.config.MaxMemoryBytes, Processes: p.config.MaxProcesses, MaxFileSize: p.config.MaxFileBytes,
	})
	if err != nil {
		return nil, err
	}
	proc.key, proc.roots = rights.key(), grants.roots()
	if !p.adopt(proc) {
		proc.destroy()
		return nil, errClosed
	}
	return proc, nil
}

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
		old, p.idle = append(old, p.idle[0]), p.idle[1:]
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
