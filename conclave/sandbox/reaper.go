package sandbox

import (
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// killedCode is the exit code of a command that was killed by, or with, its worker.
const killedCode = 128 + int(syscall.SIGKILL)

// sweepInterval is the pause between two rounds of killing.
const sweepInterval = 200 * time.Microsecond

// A family is the children that were started for one lease, and all their descendants. In a keeper,
// it is one worker and its descendants.
type family struct {
	id      uint64
	session int               // where the system has no subreaper, this is how its orphans are found
	starts  map[uint64]*child // by request, until they have exited
	swept   bool              // nothing more may start
	gone    chan struct{}     // closed once no process is left
}

// A child is a process that is about to be started, or has been.
type child struct {
	family *family
	id     uint64
	forked chan struct{} // closed once pid is set, or the start has failed
	pid    int
	signal syscall.Signal // that ended it; set before exited is called
	exited exitFunc
}

// An exitFunc is told how a child ended, or why it never began, and whether its family still has processes.
// It is called under the reaper's lock.
type exitFunc func(pid, code int, lingers bool, err error)

// reaper starts the children of a worker or a keeper, and reaps them and the orphans that it adopts.
// Nothing else in those processes may wait for one.
type reaper struct {
	killStopped bool          // a keeper's workers must not be stopped by their commands
	wake        chan struct{} // tells run that there are children again

	mu       sync.Mutex // held from a fork until its pid is in running, and while a child is reaped
	tags     *tags      // nil if every orphan counts as a member of every family
	running  map[int]*child
	families map[uint64]*family // those that have a process
}

func newReaper(killStopped bool) *reaper {
	r := &reaper{
		killStopped: killStopped,
		wake:        make(chan struct{}, 1),
		running:     map[int]*child{},
		families:    map[uint64]*family{},
	}
	go r.run()
	return r
}

// expect announces a child, for which the caller must then call fork or cancel.
func (r *reaper) expect(familyID, id uint64, exited exitFunc) *child {
	r.mu.Lock()
	defer r.mu.Unlock()
	f := r.families[familyID]
	if f == nil {
		f = &family{id: familyID, starts: map[uint64]*child{}, gone: make(chan struct{})}
		r.families[familyID] = f
	}
	c := &child{family: f, id: id, forked: make(chan struct{}), exited: exited}
	f.starts[id] = c
	return c
}

// fork calls start, which returns the child's pid.
func (r *reaper) fork(c *child, start func() (int, error)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer close(c.forked)
	err := r.tags.set(c.family.id)
	if c.family.swept {
		err = ErrLost
	}
	pid := 0
	if err == nil {
		pid, err = start()
	}
	if err != nil {
		r.finish(c, 0, err)
		return err
	}
	c.pid = pid
	c.family.session = os.Getpid()
	if r.killStopped {
		c.family.session = pid
	}
	r.running[pid] = c
	select {
	case r.wake <- struct{}{}:
	default:
	}
	return nil
}

func (r *reaper) cancel(c *child, cause error) {
	_ = r.fork(c, func() (int, error) { return 0, cause }) // the child's exitFunc gets the error
}

func (r *reaper) finish(c *child, code int, err error) {
	delete(r.running, c.pid)
	delete(c.family.starts, c.id)
	c.exited(c.pid, code, r.settle(c.family), err)
}

// settle forgets a family that has no process left, and reports whether it has one.
func (r *reaper) settle(f *family) bool {
	if r.families[f.id] != f {
		return false
	}
	if len(f.starts) > 0 || len(r.orphans(f)) > 0 {
		return true
	}
	delete(r.families, f.id)
	close(f.gone)
	return false
}

// orphans lists the family's adopted children. Nothing is reaped meanwhile, so each of its other
// processes descends from one of these or from a running child, however fast it forks.
func (r *reaper) orphans(f *family) []int {
	return slices.DeleteFunc(adopted(f.session), func(pid int) bool {
		owner := r.families[r.tags.of(pid)]
		return r.running[pid] != nil || owner != nil && owner != f
	})
}

// heads lists the family's processes whose parent is this one.
func (r *reaper) heads(f *family) []int {
	pids := r.orphans(f)
	for _, c := range f.starts {
		if c.pid != 0 {
			pids = append(pids, c.pid)
		}
	}
	return pids
}

func (r *reaper) run() {
	for range r.wake {
		for r.reapOne() {
		}
	}
}

// reapOne waits for a child to end or stop, and reports whether there may be more.
func (r *reaper) reapOne() bool {
	pid, reap, err := peekChild()
	if err != nil {
		return errors.Is(err, syscall.EINTR)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.running[pid]
	var owner *family
	if c == nil {
		owner = r.families[r.tags.of(pid)]
	}
	status, reaped := reap()
	switch {
	case !reaped: // a failed fork has reaped its own child
	case !status.Exited() && !status.Signaled():
		if r.killStopped {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it is a child that has not been reaped
		}
	case c != nil:
		c.signal = max(status.Signal(), 0)
		r.finish(c, exitCode(status), nil)
	case owner != nil:
		r.settle(owner)
	default:
		for _, f := range r.families {
			r.settle(f)
		}
	}
	return true
}

func (r *reaper) family(id uint64) *family {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.families[id]
}

// awaitGone returns once a family has no process.
func (r *reaper) awaitGone(id uint64) {
	for f := r.family(id); f != nil; {
		select {
		case <-f.gone:
			return
		case <-time.After(settleInterval):
			r.mu.Lock()
			r.settle(f)
			r.mu.Unlock()
		}
	}
}

// sweep returns once a family is dead and its exits have been reported. As the subreaper, this process
// adopts the children of those that it kills, and kills them in the next round.
func (r *reaper) sweep(id uint64) {
	for f := r.family(id); f != nil && r.killHeads(f); {
		time.Sleep(sweepInterval)
	}
}

// killHeads reports whether the family had a process.
func (r *reaper) killHeads(f *family) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	f.swept = true
	if !r.settle(f) {
		return false
	}
	for _, pid := range r.heads(f) {
		_ = syscall.Kill(pid, syscall.SIGKILL)  // it may have ended by itself
		_ = syscall.Kill(-pid, syscall.SIGKILL) // and it may lead no group
	}
	return true
}

// eachFamily calls do for all families at once, and waits.
func (r *reaper) eachFamily(do func(id uint64)) {
	var all sync.WaitGroup
	r.mu.Lock()
	for id := range r.families {
		all.Go(func() { do(id) })
	}
	r.mu.Unlock()
	all.Wait()
}

// pids lists a family's live processes.
func (r *reaper) pids(id uint64) []int {
	var heads []int
	r.mu.Lock()
	if f := r.families[id]; f != nil {
		heads = r.heads(f)
	}
	r.mu.Unlock()
	return withDescendants(heads)
}

// signalCommands is kill(2) over the commands that descend from this process.
func (r *reaper) signalCommands(target int, signal syscall.Signal) error {
	var workers, heads []int
	r.mu.Lock()
	for _, f := range r.families {
		if !r.killStopped || len(f.starts) > 0 { // a keeper is about to kill what a dead worker has left
			heads = append(heads, r.heads(f)...)
		}
	}
	if r.killStopped { // this is a keeper
		workers = slices.Collect(maps.Keys(r.running))
	}
	r.mu.Unlock()
	var result error = syscall.ESRCH
	for _, pid := range withDescendants(heads) {
		group, err := syscall.Getpgid(pid)
		named := target == pid || target == -1 || err == nil && target == -group
		if named && !slices.Contains(workers, pid) && syscall.Kill(pid, signal) == nil {
			result = nil
		}
	}
	return result
}

// withChild calls do with the pid of a child that has not exited, and keeps it from being reaped meanwhile.
func (r *reaper) withChild(familyID, id uint64, do func(pid int) error) error {
	var c *child
	r.mu.Lock()
	if f := r.families[familyID]; f != nil {
		c = f.starts[id]
	}
	r.mu.Unlock()
	if c == nil {
		return syscall.ESRCH
	}
	<-c.forked
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running[c.pid] != c {
		return syscall.ESRCH
	}
	return do(c.pid)
}

func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
