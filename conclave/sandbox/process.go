package sandbox

import (
	"context"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	setupTimeout = 30 * time.Second // for a new worker to answer
	endTimeout   = 2 * time.Second  // for a worker or a keeper to kill what is below it
)

// process is the daemon's side of one worker.
type process struct {
	worker *conn
	handle workerHandle

	key       string    // of the rights that it was made for
	rules     pathRules // closed; kept to notice a folder that has been replaced
	born      time.Time
	idleSince time.Time // guarded by the Pool

	mu      sync.Mutex
	lastID  uint64
	pending map[uint64]chan reply // nil once the worker is gone
	strays  bool                  // processes may be running below the worker
}

// startProcess has the backend start a worker, and sends that its setup.
func startProcess(b backend, rules pathRules, rights Rights, setup workerSetup) (*process, error) {
	worker, socket, err := connect()
	if err != nil {
		return nil, err
	}
	handle, err := b.start(socket, rules, rights)
	socket.Close()
	if err != nil {
		worker.close()
		return nil, err
	}
	p := &process{
		worker:  worker,
		handle:  handle,
		key:     rights.key(),
		rules:   slices.DeleteFunc(slices.Clone(rules), pathRule.optional),
		born:    time.Now(),
		pending: map[uint64]chan reply{},
	}
	go p.readReplies()
	context.AfterFunc(handle.lifetime(), func() { worker.close() }) // ends a worker whose keeper was killed
	defer time.AfterFunc(setupTimeout, p.hangUp).Stop()
	if _, err := await(p.send(request{Kind: askSetup, Setup: &setup})); err != nil {
		p.destroy()
		return nil, err
	}
	return p, nil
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
		if r.Exited || r.Strays { // other replies say nothing about the worker's children
			p.strays = r.Strays
		}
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
	for _, rule := range p.rules {
		if now, err := os.Stat(rule.path); err != nil || !os.SameFile(rule.info, now) {
			return true
		}
	}
	return time.Since(p.born) > maxWorkerAge
}

func (p *process) hangUp() {
	p.worker.close()
	p.handle.stop()
}

// destroy ends the worker and its descendants, and waits for that until endTimeout.
func (p *process) destroy() {
	p.hangUp()
	waitForEnd(p.handle)
}
