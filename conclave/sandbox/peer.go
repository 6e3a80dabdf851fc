package sandbox

import (
	"os"
	"sync"
)

// A peer is the daemon's end of the socket to a keeper or a worker. It matches replies to requests.
type peer struct {
	conn *conn

	mu      sync.Mutex
	lastID  uint64
	pending map[uint64]pendingRequest // nil once the other end is gone
}

type pendingRequest struct {
	kind    requestKind
	tally   *tally
	replies chan reply
}

// A tally is what the replies have said of one lease. The peer's lock guards it.
type tally struct {
	unanswered int
	lingers    bool // processes of the lease were left at its last exit
}

// newPeer calls ended once the socket has closed.
func newPeer(c *conn, ended func()) *peer {
	p := &peer{conn: c, pending: map[uint64]pendingRequest{}}
	go func() {
		p.readReplies()
		c.close()
		p.failPending()
		ended()
	}()
	return p
}

// send returns the request's id, and the channel of its reply, which is closed if there will be none.
func (p *peer) send(t *tally, req request, files ...*os.File) (uint64, <-chan reply) {
	replies := make(chan reply, 1)
	p.mu.Lock()
	if p.pending == nil {
		close(replies)
	} else {
		p.lastID++
		req.ID = p.lastID
		p.pending[req.ID] = pendingRequest{kind: req.Kind, tally: t, replies: replies}
		t.unanswered++
	}
	p.mu.Unlock()
	if p.conn.send(req, files...) != nil {
		p.conn.close()
	}
	return req.ID, replies
}

// post sends a request that no lease accounts for.
func (p *peer) post(req request, files ...*os.File) <-chan reply {
	_, replies := p.send(new(tally), req, files...)
	return replies
}

func (p *peer) ask(req request, files ...*os.File) (reply, error) {
	return await(p.post(req, files...))
}

func await(replies <-chan reply) (reply, error) {
	r, ok := <-replies
	return r, r.err(ok)
}

// err takes whether the reply was received at all.
func (r reply) err(received bool) error {
	switch {
	case !received:
		return ErrLost
	case r.Failure != nil:
		return r.Failure
	}
	return nil
}

func (p *peer) readReplies() {
	for {
		var r reply
		var err error
		if r.files, err = p.conn.receive(&r); err != nil {
			return
		}
		p.deliver(r)
	}
}

func (p *peer) deliver(r reply) {
	p.mu.Lock()
	defer p.mu.Unlock()
	asked, found := p.pending[r.ID]
	if !found { // its lease was released
		closeAll(r.files)
		return
	}
	delete(p.pending, r.ID)
	asked.tally.unanswered--
	if asked.kind == askStart {
		asked.tally.lingers = r.Lingers
	}
	asked.replies <- r
}

func (p *peer) failPending() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, asked := range p.pending {
		close(asked.replies)
	}
	p.pending = nil
}

// abandon fails a lease's unanswered requests. It reports whether one is an open, which may block for ever.
func (p *peer) abandon(t *tally) (opening bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, asked := range p.pending {
		if asked.tally == t {
			opening = opening || asked.kind == askOpen
			delete(p.pending, id)
			close(asked.replies)
		}
	}
	return opening
}

func (p *peer) gone() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pending == nil
}

// quiet reports whether a lease has nothing running and nothing unanswered.
func (p *peer) quiet(t *tally) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return t.unanswered == 0 && !t.lingers
}
