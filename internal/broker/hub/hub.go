// Package hub is the broker's end of the links to the conclaves. A [Hub] accepts daemons as an
// http.Handler, and [Hub.Start] sends an action to the least busy daemon of a name.
//
// It decides nothing: the gate has done that. It bounds what a daemon can make the broker hold,
// but cannot tell whether a daemon reports the truth.
package hub

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"wardgate/internal/wire"
)

// MaxDaemons is how many daemons may serve one name.
const MaxDaemons = 256

// Options are a Hub's collaborators.
type Options struct {
	// Authenticate reports whether key is that of the conclave called name. An error
	// means that it cannot tell now: no new daemon gets in, and those that are in stay.
	Authenticate func(name, key string) (bool, error)
	// OnChange, if set, is called when a daemon of that name has come or gone. It must not block.
	OnChange func(name string)
	// OnChild is called, in a goroutine of its own, for each child action that a daemon of that name raises.
	// It must close the pipe.
	OnChild func(name string, child *wire.Child, pipe *wire.Pipe)
	// OnJob, if set, is called when [Hub.Jobs] has changed. It must not block.
	OnJob func()
	Log   *slog.Logger
}

// Hub holds the links. Each idle link costs one goroutine, which reads it.
type Hub struct {
	opts    Options
	memory  wire.Memory
	readers sync.WaitGroup

	mu        sync.Mutex
	links     map[string][]*link
	endedJobs map[jobKey]Job
	changed   chan struct{}        // closed when a daemon arrives, or the hub retires
	lostAt    map[string]time.Time // when a daemon of that name last lost its link
	expectAll time.Time
	retired   bool // it takes no daemons
	draining  bool // nor commands
}

// link is one daemon.
type link struct {
	conn      *wire.Conn
	name, key string

	// Guarded by Hub.mu.
	hello    *wire.Hello // nil until its Hello has come
	running  int
	jobs     map[string]Job // that run on the daemon
	jobsOf   map[string]int // how many of those each agent has
	draining bool

	startMu    sync.Mutex // orders the Starts, as each may rely on the policy of one before
	policyHash string
}

func (l *link) ready() bool { return l.hello != nil && !l.draining }

// New returns a Hub with no links.
func New(opts Options) *Hub {
	if opts.OnChange == nil {
		opts.OnChange = func(string) {}
	}
	if opts.OnJob == nil {
		opts.OnJob = func() {}
	}
	return &Hub{
		opts:      opts,
		links:     map[string][]*link{},
		endedJobs: map[jobKey]Job{},
		changed:   make(chan struct{}),
		lostAt:    map[string]time.Time{},
	}
}

// ServeHTTP accepts a daemon at [wire.Path]. It returns at once, which frees the server's buffers.
func (h *Hub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := r.Header.Get(wire.NameHeader)
	key, bearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	valid, err := h.opts.Authenticate(name, key)
	if err != nil {
		http.Error(w, "the broker cannot check the key while its database is away", http.StatusServiceUnavailable)
		return
	}
	if !bearer || !valid {
		http.Error(w, "unknown conclave name or wrong key", http.StatusUnauthorized)
		return
	}
	if err := h.add(name, nil); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	conn, err := wire.Accept(w, r, &h.memory)
	if err != nil {
		h.opts.Log.Warn("refused a daemon", "conclave", name, "remote", r.RemoteAddr, "error", err)
		return
	}
	l := &link{conn: conn, name: name, key: key}
	if err := h.add(name, l); err != nil {
		conn.Close()
		return
	}
	h.revalidate(l) // a Revalidate during the handshake did not see this link
	go h.serve(l, r.RemoteAddr)
}

// add registers l. With a nil l it only tells whether there is room.
func (h *Hub) add(name string, l *link) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.retired {
		return errDraining
	}
	if len(h.links[name]) >= MaxDaemons {
		return fmt.Errorf("%d daemons already serve this conclave, which is the limit", MaxDaemons)
	}
	if l != nil {
		h.links[name] = append(h.links[name], l)
		h.readers.Add(1)
	}
	return nil
}

var errDraining = errors.New("the broker is shutting down")

func (h *Hub) serve(l *link, remote string) {
	defer h.readers.Done()
	l.conn.OnJob(func(job wire.Job) error { return h.noteJob(l, job) })
	err := l.conn.ServeBroker(func(hello *wire.Hello) {
		h.update(l, func() {
			l.hello = hello
			h.wake()
		})
		h.closeFormerLinks(l)
		h.opts.Log.Info("conclave connected", "conclave", l.name, "remote", remote)
		h.opts.OnChange(l.name)
	}, func() {
		h.update(l, func() { l.draining = true })
		h.opts.OnChange(l.name)
	}, func(pipe *wire.Pipe, child *wire.Child) {
		go h.opts.OnChild(l.name, child, pipe)
	})
	h.remove(l)
	h.opts.Log.Info("conclave disconnected", "conclave", l.name, "remote", remote, "cause", err)
	h.opts.OnChange(l.name)
}

// update changes a link under the lock, and closes it if it is now draining and idle.
func (h *Hub) update(l *link, change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
	if l.draining && l.running == 0 {
		l.conn.Close()
	}
}

func (h *Hub) remove(l *link) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if l.ready() {
		h.lostAt[l.name] = time.Now()
	}
	h.links[l.name] = slices.DeleteFunc(h.links[l.name], func(other *link) bool { return other == l })
	if len(h.links[l.name]) == 0 {
		delete(h.links, l.name)
	}
}

// Info describes the daemons of one name.
type Info struct {
	wire.Hello     // of the one that has been connected longest
	Daemons    int // that take commands
	Running    int
}

// Status reports on a conclave, and whether any daemon of it takes commands.
func (h *Hub) Status(name string) (Info, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var info Info
	for _, l := range slices.Backward(h.links[name]) {
		info.Running += l.running
		if l.ready() {
			info.Hello = *l.hello
			info.Daemons++
		}
	}
	return info, info.Daemons > 0
}

func (h *Hub) all() []*link {
	h.mu.Lock()
	defer h.mu.Unlock()
	var all []*link
	for _, links := range h.links {
		all = append(all, links...)
	}
	return all
}

// Revalidate drops the links whose key no longer holds, which ends their commands.
func (h *Hub) Revalidate() {
	for _, l := range h.all() {
		h.revalidate(l)
	}
}

func (h *Hub) revalidate(l *link) {
	if valid, err := h.opts.Authenticate(l.name, l.key); err == nil && !valid {
		h.drop(l)
	}
}

func (h *Hub) drop(l *link) {
	h.update(l, func() { l.draining = true })
	l.conn.Close()
}

// Drain refuses new commands and daemons, and closes each link once its commands have ended.
// When ctx ends it closes the rest, which ends their commands. The Hub is of no further use.
func (h *Hub) Drain(ctx context.Context) {
	h.mu.Lock()
	h.retired, h.draining = true, true
	h.wake()
	h.mu.Unlock()
	links := h.all()
	for _, l := range links {
		h.update(l, func() { l.draining = true })
		// A daemon that is still busy here can look for this broker's successor meanwhile.
		go l.conn.Drain() //nolint:errcheck // an idle link has just been closed
	}
	defer context.AfterFunc(ctx, func() {
		for _, l := range links {
			h.drop(l)
		}
	})()
	h.readers.Wait()
}
