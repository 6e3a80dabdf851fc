package sandbox

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"wardgate/internal/conffile"
)

var errClosed = errors.New("the sandbox is closed")

// A Pool keeps a machine for each agent, and in it a worker for each set of rights. Its caller bounds the leases.
type Pool struct {
	config    Config
	backend   backend
	user      *syscall.Credential // nil for the daemon's own
	homes     *homes
	path      []pathDir
	env       []string  // what every agent's environment starts from
	system    pathRules // what every worker may use
	usages    sync.Map  // of *usage, by agent
	lastLease atomic.Uint64

	mu       sync.Mutex
	closed   bool
	workers  map[string][]*process    // by key, the oldest first
	starting map[string]chan struct{} // by key; closed once that worker has started, or failed to
	machines map[string]*tenancy      // by agent
	expiry   *time.Timer
	cleaned  time.Time // when old files were last removed
}

// New checks the config against this host. It leaves no process running.
func New(config Config) (*Pool, error) {
	var key [8]byte
	rand.Read(key[:])
	config.tagKey = binary.NativeEndian.Uint64(key[:])
	p := &Pool{
		config:   config,
		workers:  map[string][]*process{},
		starting: map[string]chan struct{}{},
		machines: map[string]*tenancy{},
	}
	err := config.Validate()
	if err == nil {
		p.user, err = config.credential()
	}
	if err != nil {
		return nil, conffile.At(err, "sandbox")
	}
	if p.homes, err = newHomes(config.StateDir, p.user); err != nil {
		return nil, err
	}
	if p.backend, err = newBackend(config, p.homes); err != nil {
		return nil, err
	}
	p.path = findPathDirs(config.PathDirs)
	for i, dir := range p.path {
		rules, env := toolchain(dir.real)
		if len(rules) > 0 {
			rules[0].alias = dir.path
		}
		p.path[i].rules = rules
		p.env = append(p.env, env...)
	}
	p.system = append(systemRules(), pathRule{path: p.homes.gitHooks()}, pathRule{path: p.homes.published()})
	p.env = mergeEnv(p.env, baseEnv(config), p.userEnv())
	if err := errors.Join(p.checkContainer(), p.checkOwnRoots()); err != nil {
		return nil, err
	}
	p.mu.Lock() // expire reads p.expiry
	defer p.mu.Unlock()
	p.expiry = time.AfterFunc(surplusIdleTime, func() { p.expire(time.Now()) })
	return p, nil
}

// Lease returns the use of a worker with these rights and no others. The end of ctx releases it.
// A root that would expose a secret or another agent's files is [ErrNotAllowed].
func (p *Pool) Lease(ctx context.Context, rights Rights) (*Worker, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	proc, err := p.acquire(rights, forCommands)
	if err != nil {
		return nil, err
	}
	w := &Worker{pool: p, process: proc, rights: rights, id: p.lastLease.Add(1), ended: make(chan struct{})}
	w.unwatch = context.AfterFunc(ctx, w.release)
	return w, nil
}

// User returns whom commands run as, or nil for the daemon's own user.
func (p *Pool) User() *syscall.Credential { return p.user }

// expire ends what has been idle for too long, and arranges its own next call.
func (p *Pool) expire(now time.Time) {
	p.expireWorkers(now)
	p.expireMachines(now)
	p.watchSizes()
	p.mu.Lock()
	due := now.Sub(p.cleaned) >= cleaningPeriod
	if due {
		p.cleaned = now
	}
	p.mu.Unlock()
	if due {
		p.clean(now)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed {
		p.expiry.Reset(surplusIdleTime)
	}
}

// Close ends every worker, leased or not, with all that it started.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	p.expiry.Stop()
	for _, procs := range p.workers {
		for _, proc := range procs {
			proc.conn.close()
		}
	}
	machines := p.machines
	p.machines = nil
	p.mu.Unlock()
	var ending sync.WaitGroup
	for _, host := range machines {
		ending.Go(host.end)
	}
	ending.Wait()
	p.homes.removeTempLinks()
}
