package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gorilla/websocket"
)

const (
	dialTimeout = 5 * time.Second
	maxRefusal  = 512 // how much of the broker's answer to a failed handshake is reported
)

// ErrKey means that the broker refused the daemon's credentials.
var ErrKey = errors.New("the broker does not know this name and key")

// A StatusError is any other HTTP answer that refuses a daemon's handshake.
type StatusError struct {
	Code int
	Text string
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("the broker answered %d %s: %s", e.Code, http.StatusText(e.Code), e.Text)
}

// Accept upgrades a daemon's request. If it cannot, it has answered the request.
func Accept(w http.ResponseWriter, r *http.Request, mem *Memory) (*Conn, error) {
	if !slices.Contains(websocket.Subprotocols(r), Protocol) {
		err := fmt.Errorf("this daemon is too old or too new for the broker, which speaks %s: run the conclave "+
			"program of the broker's release, which also replaces wardgate-exec and reads the same config", Protocol)
		http.Error(w, err.Error(), http.StatusUpgradeRequired)
		return nil, err
	}
	upgrader := websocket.Upgrader{
		Subprotocols:     []string{Protocol},
		HandshakeTimeout: dialTimeout,
		ReadBufferSize:   4 << 10, // held by every idle link; large payloads bypass it
		WriteBufferSize:  32 << 10,
		WriteBufferPool:  &mem.writes,
	}
	ws, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return nil, err
	}
	return newConn(ws, daemon, mem), nil
}

// Target says where a daemon connects, and as whom.
type Target struct {
	URL, Name, Key string
	TLS            *tls.Config
}

// Dial connects to a broker. The link is of use once [Conn.Hello] has been sent.
func Dial(ctx context.Context, to Target, mem *Memory) (*Conn, error) {
	dialer := websocket.Dialer{
		Subprotocols:     []string{Protocol},
		HandshakeTimeout: dialTimeout,
		TLSClientConfig:  to.TLS,
		ReadBufferSize:   16 << 10,
		WriteBufferSize:  headerSize + MaxData,
		WriteBufferPool:  &mem.writes,
	}
	header := http.Header{"Authorization": {"Bearer " + to.Key}, NameHeader: {to.Name}}
	ws, resp, err := dialer.DialContext(ctx, to.URL, header)
	if resp != nil {
		defer resp.Body.Close()
	}
	if err != nil && resp != nil {
		if resp.StatusCode == http.StatusUnauthorized {
			return nil, ErrKey
		}
		reason, _ := io.ReadAll(io.LimitReader(resp.Body, maxRefusal))
		return nil, &StatusError{resp.StatusCode, strings.TrimSpace(string(reason))}
	}
	if err != nil {
		return nil, err
	}
	if ws.Subprotocol() != Protocol {
		ws.Close()
		return nil, fmt.Errorf("the broker does not speak %s: run the broker of this daemon's release", Protocol)
	}
	return newConn(ws, broker, mem), nil
}
