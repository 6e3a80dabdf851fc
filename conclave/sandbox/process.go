package sandbox

import (
	"context"
	"time"
)

const (
	setupTimeout = 30 * time.Second // for a new keeper or worker to answer
	endTimeout   = 2 * time.Second  // for a worker or a keeper to kill what is below it
)

// process is the daemon's side of one worker.
type process struct {
	*peer
	handle workerHandle
	guest  *guest // the same, if the worker is inside gVisor

	host   *tenancy // of the machine that it runs in
	key    string   // of the rights that it was made for
	shared bool     // it can serve many leases at once
	*basis

	// The Pool's lock guards these.
	leases    int
	retired   bool // it takes no new lease, and ends with its last
	idleSince time.Time
}

// startProcess has a machine start a worker, and sends that its setup.
func startProcess(m machine, rules pathRules, rights Rights, setup workerSetup) (*process, error) {
	worker, socket, err := connect()
	if err != nil {
		return nil, err
	}
	handle, err := m.startWorker(socket, rules, rights)
	socket.Close()
	if err != nil {
		worker.close()
		return nil, err
	}
	p := &process{peer: newPeer(worker, handle.stop), handle: handle}
	p.guest, _ = handle.(*guest)
	if p.guest != nil {
		setup.Filter = p.guest.filter
		defer p.guest.closeAtEnd()
	}
	context.AfterFunc(handle.lifetime(), worker.close) // ends a worker whose keeper was killed
	defer time.AfterFunc(setupTimeout, worker.close).Stop()
	ready, err := p.ask(request{Kind: askSetup, Setup: &setup})
	if err != nil {
		p.destroy()
		if p.guest != nil {
			err = p.guest.explainStart(err)
		}
		return nil, err
	}
	p.shared = ready.Shared
	return p, nil
}

// destroy ends the worker and its descendants, and waits for that until endTimeout.
func (p *process) destroy() {
	p.conn.close()
	p.handle.stop()
	waitForEnd(p.handle)
}
