package mcp

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"wardgate/internal/api"
	"wardgate/internal/broker/gate"
	"wardgate/internal/broker/httpio"
)

// exchange is one HTTP request, and its response.
type exchange struct {
	caller     gate.Caller
	session    string
	shell      string     // what tells the client's shell session from those of the agent's other clients
	strict     bool       // the client wants schemas in which every argument is required
	structured bool       // the client is a program, and wants structured content
	id         jsonrpc.ID // if it carries a JSON-RPC request
	tool       string     // the one that a tools/call names
	ctx        context.Context
	cancel     context.CancelFunc
	events     *events
}

type exchangeKey struct{}

// cancelOpen ends the matching exchanges of by's agent and session. Without a session it ends none,
// since two clients of one agent number their requests alike.
func (s *Server) cancelOpen(by *exchange, match func(*exchange) bool) {
	for key := range s.open.Range {
		x, _ := key.(*exchange)
		if by.session != "" && x.session == by.session && x.caller.Agent == by.caller.Agent && match(x) {
			x.cancel()
		}
	}
}

// events is a response that proxies neither buffer nor take for dead. It relies on the SDK
// writing each event in one piece.
type events struct {
	http.ResponseWriter

	mu    sync.Mutex // the SDK and the ping both write
	ping  *time.Timer
	ended bool
}

func newEvents(w http.ResponseWriter) *events {
	w.Header().Set("X-Accel-Buffering", "no")
	return &events{ResponseWriter: w}
}

func (e *events) Write(p []byte) (int, error) {
	e.keepAlive()
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ended {
		return 0, io.ErrClosedPipe
	}
	return httpio.WriteNow(e.ResponseWriter, p, httpio.MaxStall)
}

// keepAlive makes an event stream send a comment if it stays silent from now on.
// The response's headers must be final.
func (e *events) keepAlive() {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case e.ended:
	case e.ping != nil:
		e.ping.Reset(api.PingInterval)
	case strings.HasPrefix(e.Header().Get("Content-Type"), "text/event-stream"):
		e.ping = time.AfterFunc(api.PingInterval, func() {
			_, _ = io.WriteString(e, ": ping\n\n") // a client who has left ends the request's context
		})
	}
}

func (e *events) end() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.ended = true
	if e.ping != nil {
		e.ping.Stop()
	}
}
