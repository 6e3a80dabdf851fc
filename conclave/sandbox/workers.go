package sandbox

import (
	"fmt"
	"slices"
	"time"
)

const (
	maxIdleWorkers  = 128             // over all sets of rights; the longest idle ends first
	warmWorkers     = 16              // a worker holds about 3 MiB
	maxIdleTime     = 2 * time.Minute // while at most warmWorkers are idle
	surplusIdleTime = 5 * time.Second // while more are idle, as after a burst of file tools
)

// A use is what a worker is taken for.
type use string

const (
	forCommands use = "commands" // shared among leases, where the worker can tell their processes apart
	forOps      use = "ops"      // one call at a time, since an Op is cancelled by ending its worker
)

// acquire returns a worker with these rights. The caller gives it to takeBack.
func (p *Pool) acquire(rights Rights, purpose use) (*process, error) {
	key := string(purpose) + rights.key()
	for {
		proc, starting := p.take(key, purpose)
		switch {
		case starting != nil:
			<-starting
		case proc == nil:
			return p.start(key, rights, purpose)
		case proc.gone() || p.stale(proc, rights):
			p.takeBack(proc, false)
		default:
			return proc, nil
		}
	}
}

// take returns a worker, or a channel that is closed once another caller has started one. With neither,
// the caller must call start. It prefers the newest worker, so that surplus ones expire.
func (p *Pool) take(key string, purpose use) (*process, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, proc := range slices.Backward(p.workers[key]) {
		if !proc.retired && (proc.shared || proc.leases == 0) {
			proc.leases++
			return proc, nil
		}
	}
	starting := p.starting[key]
	if starting == nil && purpose == forCommands {
		p.starting[key] = make(chan struct{})
	}
	return nil, starting
}

// start returns a new worker that has one lease.
func (p *Pool) start(key string, rights Rights, purpose use) (*process, error) {
	proc, err := p.newProcess(rights, purpose)
	p.mu.Lock()
	if starting := p.starting[key]; starting != nil {
		close(starting)
		delete(p.starting, key)
	}
	if err == nil && p.closed {
		err = errClosed // Close has ended its machine
	}
	if err == nil {
		proc.key = key
		proc.shared = proc.shared && purpose == forCommands
		proc.leases = 1
		p.workers[key] = append(p.workers[key], proc)
	}
	p.mu.Unlock()
	if err != nil {
		return nil, err
	}
	p.expireWorkers(time.Now())
	return proc, nil
}

func (p *Pool) newProcess(rights Rights, purpose use) (*process, error) {
	if err := p.prepareFolders(rights); err != nil {
		return nil, err
	}
	usage := p.usageOf(rights.Agent)
	full := usage.state()
	linked := p.linkedRules(rights)
	rules, err := p.backend.openRules(p.rulesFor(rights, full), p.guards(rights.Hidden))
	if err != nil {
		return nil, err
	}
	defer rules.close()
	host, err := p.holdMachine(rights.Agent)
	if err != nil {
		return nil, err
	}
	proc, err := startProcess(host.machine, rules, rights, workerSetup{
		Env:         p.Environ(rights),
		Programs:    p.programs(rights),
		Git:         p.gitSetup(rights),
		Veiled:      p.shownInTmp(rights, rules),
		TagKey:      p.config.tagKey,
		Memory:      p.config.MaxMemoryBytes,
		Processes:   p.config.MaxProcesses,
		MaxFileSize: p.config.MaxFileBytes,
	})
	if guests, ok := host.machine.(*guestMachine); ok && err == nil && purpose == forCommands {
		if err = guests.enrol(proc, rights); err != nil {
			proc.destroy()
		}
	}
	if err != nil {
		p.letGo(host)
		return nil, fmt.Errorf("starting a sandbox worker: %w", err)
	}
	proc.host = host
	proc.basis = newBasis(rules, linked, usage, full)
	return proc, nil
}

// takeBack ends a lease. A worker that is no longer usable ends with its last lease.
func (p *Pool) takeBack(proc *process, usable bool) {
	proc.removeRedirects()
	p.mu.Lock()
	proc.leases--
	proc.idleSince = time.Now()
	proc.retired = proc.retired || !usable
	over := proc.retired && proc.leases == 0
	p.mu.Unlock()
	if over {
		p.discard(proc)
	}
}

// discard ends a worker that is retired and has no lease.
func (p *Pool) discard(proc *process) {
	proc.destroy()
	p.mu.Lock()
	p.workers[proc.key] = slices.DeleteFunc(p.workers[proc.key], func(other *process) bool { return other == proc })
	if len(p.workers[proc.key]) == 0 {
		delete(p.workers, proc.key)
	}
	p.mu.Unlock()
	p.letGo(proc.host)
}

// idleWorkers lists the longest idle first. The caller holds the lock.
func (p *Pool) idleWorkers() (idle []*process) {
	for _, procs := range p.workers {
		for _, proc := range procs {
			if proc.leases == 0 && !proc.retired {
				idle = append(idle, proc)
			}
		}
	}
	slices.SortFunc(idle, func(a, b *process) int { return a.idleSince.Compare(b.idleSince) })
	return idle
}

// expireWorkers ends those that have been idle for too long.
func (p *Pool) expireWorkers(now time.Time) {
	p.mu.Lock()
	idle := p.idleWorkers()
	old := 0
	for old < len(idle) && now.Sub(idle[old].idleSince) >= idleTime(len(idle)-old) {
		idle[old].retired = true
		old++
	}
	p.mu.Unlock()
	for _, proc := range idle[:old] {
		p.discard(proc)
	}
}

func idleTime(idleWorkers int) time.Duration {
	switch {
	case idleWorkers > maxIdleWorkers:
		return 0
	case idleWorkers > warmWorkers:
		return surplusIdleTime
	}
	return maxIdleTime
}
