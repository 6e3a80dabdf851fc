package client

import (
	"errors"
	"net"
	"net/url"
	"os"
	"time"
)

// maxIdle is how long a connection is kept for the next action. A broker keeps it for longer.
const maxIdle = 100 * time.Second

// Idle holds the connection of an action that has ended, for the next one. It serves one action at a time.
// A nil Idle holds nothing.
type Idle struct {
	conn   net.Conn
	server url.URL
	since  time.Time
	ended  chan error // of the read that notices when the broker closes conn
}

func (i *Idle) put(server *url.URL, conn net.Conn) {
	if conn.SetReadDeadline(time.Time{}) != nil {
		conn.Close()
		return
	}
	ended := make(chan error, 1)
	// The wall clock counts, since the monotonic one stops while the machine sleeps.
	*i = Idle{conn: conn, server: *server, since: time.Now().Round(0), ended: ended}
	go func() {
		_, err := conn.Read(make([]byte, 1))
		ended <- err
	}()
}

// take returns the connection if it leads to server and is still open, or else nil.
func (i *Idle) take(server *url.URL) net.Conn {
	if i == nil || i.conn == nil {
		return nil
	}
	conn := i.conn
	i.conn = nil
	if i.server == *server && time.Since(i.since) < maxIdle && conn.SetReadDeadline(time.Now()) == nil &&
		errors.Is(<-i.ended, os.ErrDeadlineExceeded) {
		return conn
	}
	conn.Close()
	return nil
}
