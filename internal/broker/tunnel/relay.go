package tunnel

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"

	"wardgate/policy"
)

// Client is the command's side of a connection.
type Client interface {
	io.ReadWriter
	CloseWrite() error
}

// Traffic counts the bytes of a connection, as the command sees them.
type Traffic struct{ Sent, Received int64 }

// Relay carries bytes both ways until both have ended, or ctx has, and closes server. The caller must then close
// client, which ends a read that is still waiting. A client that leaves is no error. Errors are of type *api.Error.
func Relay(ctx context.Context, host policy.Host, client Client, server *net.TCPConn) (Traffic, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer server.Close()
	defer context.AfterFunc(ctx, func() { server.Close() })()

	to := &sender{server: server}
	sent := make(chan struct{})
	go func() {
		if err := copyChecked(to, client, host); err != nil {
			stop(err)
			return
		}
		_ = server.CloseWrite() // a failure shows in the other direction
		close(sent)
	}()
	received, err := io.Copy(client, struct{ io.Reader }{server})
	if err == nil && client.CloseWrite() == nil {
		select {
		case <-sent:
		case <-ctx.Done():
		}
	}
	traffic := Traffic{Sent: to.count.Load(), Received: received}
	if refusal, ok := errors.AsType[*policy.Refusal](context.Cause(ctx)); ok {
		return traffic, failure(host, refusal)
	}
	if _, fromServer := errors.AsType[*net.OpError](err); fromServer && ctx.Err() == nil {
		return traffic, failure(host, err)
	}
	return traffic, nil
}

// sender writes to the server. Once that takes no more it drops the rest, since its last words may still be unread.
type sender struct {
	server net.Conn
	count  atomic.Int64
}

func (s *sender) Write(p []byte) (int, error) {
	n, _ := s.server.Write(p) // a failure shows in the other direction
	s.count.Add(int64(n))
	return len(p), nil
}
