package storetest

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// Relay stands between a broker and PostgreSQL, on loopback, and can take the database away.
type Relay struct {
	URL string // the database, by way of the relay

	loseCommit atomic.Bool

	mu    sync.Mutex
	cut   bool
	conns []net.Conn
}

// NewRelay starts a relay that lasts as long as the test.
func NewRelay(t testing.TB, databaseURL string) *Relay {
	t.Helper()
	config, err := pgconn.ParseConfig(databaseURL)
	Check(t, err)
	u, err := url.Parse(databaseURL)
	Check(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	query := u.Query()
	query.Del("host")
	query.Del("port")
	query.Set("sslmode", "disable")
	u.Host, u.RawQuery = listener.Addr().String(), query.Encode()
	r := &Relay{URL: u.String()}
	t.Cleanup(func() {
		listener.Close()
		r.Cut()
	})
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.serve(client, config)
		}
	}()
	return r
}

// Cut drops every connection, and new ones until Restore.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		conn.Close()
	}
	r.cut, r.conns = true, nil
}

// Restore lets connections through again.
func (r *Relay) Restore() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut = false
}

// LoseNextCommit lets the next commit happen, and drops its connection in place of the reply.
func (r *Relay) LoseNextCommit() { r.loseCommit.Store(true) }

func (r *Relay) admit(client net.Conn) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.conns = append(r.conns, client)
	return !r.cut
}

func (r *Relay) serve(client net.Conn, config *pgconn.Config) {
	defer client.Close()
	if !r.admit(client) {
		return
	}
	server, err := net.Dial(pgconn.NetworkAddress(config.Host, config.Port))
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	reply := make([]byte, 64<<10)
	for {
		n, err := server.Read(reply)
		if err != nil || bytes.Contains(reply[:n], []byte("COMMIT\x00")) && r.loseCommit.Swap(false) {
			return
		}
		if _, err := client.Write(reply[:n]); err != nil {
			return
		}
	}
}
