package broker

import (
	"container/list"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
)

// Limits on the connections that no handler is serving: new ones, idle ones, and those that are sending a head.
// Nobody has shown a key for those yet, so they cannot be counted for an agent.
const (
	maxUnserved      = 2048    // past it, the one that has waited longest is closed
	maxUnservedBytes = 2 << 20 // of their heads; past it, the one that has sent most is closed
	// maxHeaderFields bounds a head once it is parsed, when each field takes about a hundred bytes.
	maxHeaderFields = 500
)

// lobby is a listener that keeps its connections within those limits.
type lobby struct {
	*net.TCPListener

	mu      sync.Mutex
	waiting list.List // of *visitor, oldest first
	bytes   int
}

// visitor is a connection. The lobby's lock guards its fields.
type visitor struct {
	*net.TCPConn
	lobby  *lobby
	place  *list.Element // nil while it is served
	bytes  int           // of its latest head
	inBody bool          // what it sends now is thrown away
	closed bool
}

func (l *lobby) Accept() (net.Conn, error) {
	conn, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	v := &visitor{TCPConn: conn, lobby: l}
	v.wait(false)
	return v, nil
}

// wait puts v at the end of the lobby: for its next head, or while the rest of a refused request is discarded.
func (v *visitor) wait(inBody bool) {
	l := v.lobby
	l.mu.Lock()
	defer l.mu.Unlock()
	l.remove(v)
	if v.closed {
		return
	}
	v.inBody = inBody
	if !inBody {
		v.bytes = 0
	}
	v.place = l.waiting.PushBack(v)
	l.bytes += v.bytes
	l.trim()
}

// serve takes v out of the lobby.
func (v *visitor) serve() {
	v.lobby.mu.Lock()
	defer v.lobby.mu.Unlock()
	v.lobby.remove(v)
}

func (v *visitor) Read(p []byte) (int, error) {
	n, err := v.TCPConn.Read(p)
	l := v.lobby
	l.mu.Lock()
	defer l.mu.Unlock()
	if v.place != nil && !v.inBody {
		v.bytes += n
		l.bytes += n
		l.trim()
	}
	return n, err
}

func (v *visitor) Close() error {
	v.lobby.mu.Lock()
	v.closed = true
	v.lobby.remove(v)
	v.lobby.mu.Unlock()
	return v.TCPConn.Close()
}

func (l *lobby) remove(v *visitor) {
	if v.place != nil {
		l.waiting.Remove(v.place)
		l.bytes -= v.bytes
		v.place = nil
	}
}

func (l *lobby) trim() {
	for l.waiting.Len() > maxUnserved || l.bytes > maxUnservedBytes {
		chosen := l.waiting.Front().Value.(*visitor)
		for e := l.waiting.Front(); e != nil && l.bytes > maxUnservedBytes; e = e.Next() {
			if v := e.Value.(*visitor); v.bytes > chosen.bytes {
				chosen = v
			}
		}
		chosen.closed = true
		l.remove(chosen)
		chosen.TCPConn.Close()
	}
}

func asVisitor(conn net.Conn) *visitor {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return conn.(*visitor)
}

type visitorKey struct{}

// withVisitor is the server's ConnContext.
func withVisitor(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, visitorKey{}, asVisitor(conn))
}

// noteState is the server's ConnState.
func noteState(conn net.Conn, state http.ConnState) {
	if state == http.StateIdle {
		asVisitor(conn).wait(false)
	}
}

func tooManyFields(header http.Header) bool {
	fields := 0
	for _, values := range header {
		fields += len(values)
	}
	return fields > maxHeaderFields
}
