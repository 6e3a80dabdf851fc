package mcp

import (
	"context"
	"io"
	"net/http"
	"slices"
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
	caller  gate.Caller
	session string
	id      jsonrpc.ID // if it carries a JSON-RPC request
	tool    string     // the one that a tools/call names
	ctx     context.Context
	cancel  context.CancelFunc
	events  *events
}

type exchangeKey struct{}

// openRequests holds the exchanges under way, by agent, so that none can reach another's.
type openRequests struct {
	mu      sync.Mutex
	byAgent map[string][]*exchange
}

func (o *openRequests) add(x *exchange) {
	o.mu.Lock()
	defer o.mu.Unlock()
	agent := x.caller.Agent
	if o.byAgent == nil {
		o.byAgent = map[string][]*exchange{}
	}
	o.byAgent[agent] = append(o.byAgent[agent], x)
}

func (o *openRequests) remove(x *exchange) {
	o.mu.Lock()
	defer o.mu.Unlock()
	agent := x.caller.Agent
	o.byAgent[agent] = slices.DeleteFunc(o.byAgent[agent], func(other *exchange) bool { return other == x })
	if len(o.byAgent[agent]) == 0 {
		delete(o.byAgent, agent)
	}
}

// cancel ends the matching exchanges of by's agent and session. Without a session it ends none,
// since two clients of one agent number their requests alike.
func (o *openRequests) cancel(by *exchange, match func(*exchange) bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, x := range o.byAgent[by.caller.Agent] {
		if by.session != "" && x.session == by.session && match(x) {
			x.cancel()
		}
	}
}

// events is a response that proxies neither buffer nor take for dead. It relies on the SDK
// writing each event in one piece.
type events struct {
	http.ResponseWriter
	control *http.ResponseController

	mu    sync.Mutex // the SDK and the ping both write
	ping  *time.Timer
	ended bool
}

func newEvents(w http.ResponseWriter) *events {
	w.Header().Set("X-Accel-Buffering", "no")
	return &events{ResponseWriter: w, control: http.NewResponseController(w)}
}

func (e *events) Write(p []byte) (int, error) {
	e.keepAlive()
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ended {
		return 0, io.ErrClosedPipe
	}
	if err := e.control.SetWriteDeadline(time.Now().Add(httpio.MaxStall)); err != nil {
		return 0, err
	}
	n, err := e.ResponseWriter.Write(p)
	if err == nil {
		err = e.control.Flush()
	}
	return n, err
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
