package rig

import (
	"io"
	"net"
	"sync"
)

// Link is a relay on loopback, whose connections can be cut.
type Link struct {
	Addr     string
	listener net.Listener

	mu    sync.Mutex
	down  bool
	conns []net.Conn
}

// NewLink starts a relay to target, which must be closed.
func NewLink(target string) (*Link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &Link{Addr: listener.Addr().String(), listener: listener}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go l.join(near, target)
		}
	}()
	return l, nil
}

func (l *Link) join(near net.Conn, target string) {
	defer near.Close()
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer far.Close()
	l.mu.Lock()
	down := l.down
	l.conns = append(l.conns, near, far)
	l.mu.Unlock()
	if down {
		return
	}
	go func() {
		defer far.Close()
		_, _ = io.Copy(far, near) // either end may hang up
	}()
	_, _ = io.Copy(near, far)
}

// Cut drops every connection, with what is on its way, and each new one until Restore.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		conn.Close()
	}
	l.down, l.conns = true, nil
}

// Restore lets connections through again.
func (l *Link) Restore() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down = false
}

// Close ends the relay.
func (l *Link) Close() {
	l.listener.Close()
	l.Cut()
}
