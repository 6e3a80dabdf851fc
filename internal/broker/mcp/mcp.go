// Package mcp offers an agent its tools by the Model Context Protocol, over streamable HTTP.
// [Server.Serve] is the entry point. It only translates: hiding a tool is a courtesy, and it is
// the gate that refuses a call.
//
// No session is stored. Each request stands on its own credential, so any broker can answer it
// and a restart breaks no client. A session's id tells which requests a cancellation means, and names
// the directory that a conclave keeps for the client.
package mcp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"wardgate/internal/api"
	"wardgate/internal/broker/gate"
	"wardgate/internal/broker/httpio"
	"wardgate/internal/broker/store"
	"wardgate/internal/version"
)

// Path is where the broker serves MCP.
const Path = "/mcp"

const sessionHeader = "Mcp-Session-Id"

// dispatchTool is the only tool that the SDK knows, and no client sees it. Every call goes through it,
// because the SDK sets the resultType that revision 2026-07-28 requires only on its own tools' results.
const dispatchTool = "dispatch"

const instructions = "These tools act on conclaves, which are machines, and on API endpoints, " +
	"under an operator's policy. Use them for all commands and files: your client's own sandbox and directory " +
	"do not apply to them. Leave conclave out if you have only one. You start in its workspace; " +
	"cd carries over to later calls, those of the file tools too. " +
	"A call may wait for an approver. " +
	"A refusal says why and what to do next: follow it, and do not look for a way round."

// Server serves MCP to every agent.
type Server struct {
	gate     *gate.Gate
	protocol *sdk.Server
	handler  http.Handler
	menus    menus
	shelf    shelf
	open     sync.Map // the set of each *exchange under way

	draining context.Context // ends when the broker begins to stop
	drain    context.CancelFunc
	watcher  sync.WaitGroup
}

// New returns a Server, which must be drained.
func New(g *gate.Gate, st *store.Store) *Server {
	s := &Server{gate: g}
	s.draining, s.drain = context.WithCancel(context.Background())
	s.protocol = sdk.NewServer(&sdk.Implementation{Name: "wardgate", Version: version.String()}, &sdk.ServerOptions{
		Instructions: instructions, Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{ListChanged: true}}})
	s.protocol.AddReceivingMiddleware(s.route)
	s.Changed()
	s.handler = sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server {
		return s.protocol
	}, &sdk.StreamableHTTPOptions{
		Stateless: true, PropagateRequestCancellation: true,
		// That check refuses a proxy on the same host, and a page that rebinds DNS has no key.
		DisableLocalhostProtection: true,
	})
	changed, stop := st.Watch(store.TopicState)
	paired := s.gate.PairedConclaves(s.draining)
	s.watcher.Go(func() {
		defer stop()
		s.watchPairing(changed, paired)
	})
	return s
}

// Changed tells the clients that their tools may be different now.
func (s *Server) Changed() {
	s.menus.forget()
	// The SDK announces a change whenever a tool is added to its own list, even one that it has already.
	s.protocol.AddTool(&sdk.Tool{Name: dispatchTool, InputSchema: object()}, s.call)
}

// Drain ends the streams on which clients listen for changes. Calls are the gate's to end.
func (s *Server) Drain() {
	s.drain()
	s.watcher.Wait()
}

func (s *Server) watchPairing(changed <-chan struct{}, paired []string) {
	for {
		select {
		case <-s.draining.Done():
			return
		case <-changed:
			if now := s.gate.PairedConclaves(s.draining); !slices.Equal(now, paired) {
				paired = now
				s.Changed()
			}
		}
	}
}

// Serve answers one HTTP request of an authenticated agent.
func (s *Server) Serve(w http.ResponseWriter, r *http.Request, caller gate.Caller) error {
	caller.Via = "mcp"
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	x := &exchange{
		caller:     caller,
		session:    r.Header.Get(sessionHeader),
		shell:      cmp.Or(r.Header.Get(api.SessionHeader), r.Header.Get(sessionHeader)),
		strict:     r.URL.Query().Has("strict"),
		structured: r.URL.Query().Has("structured"),
		ctx:        ctx,
		cancel:     cancel,
		events:     newEvents(w),
	}
	defer x.events.end()
	r = r.WithContext(context.WithValue(ctx, exchangeKey{}, x))
	switch r.Method {
	case http.MethodPost:
		return s.post(x, r)
	case http.MethodGet:
		return s.listen(x, r)
	case http.MethodDelete:
		s.cancelOpen(x, func(*exchange) bool { return true })
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	w.Header().Set("Allow", "GET, POST, DELETE")
	return &api.Error{Cause: api.Usage, Status: http.StatusMethodNotAllowed, Message: "MCP takes GET, POST and DELETE"}
}

// post hands a message to the SDK, having seen to what spans more than one request.
func (s *Server) post(x *exchange, r *http.Request) error {
	body, err := httpio.ReadBody(r)
	if err != nil {
		return err
	}
	message, err := jsonrpc.DecodeMessage(body)
	if err != nil {
		return api.Usage.Errorf("the body must be one JSON-RPC 2.0 message, and not a batch")
	}
	if request, ok := message.(*jsonrpc.Request); ok {
		x.id = request.ID
		switch request.Method {
		case "initialize":
			x.events.Header().Set(sessionHeader, rand.Text())
		case "notifications/cancelled":
			id := cancelledID(request)
			s.cancelOpen(x, func(other *exchange) bool { return id.IsValid() && other.id == id })
		case "subscriptions/listen":
			defer context.AfterFunc(s.draining, x.cancel)()
		}
	}
	if x.id.IsValid() {
		s.open.Store(x, nil)
		defer s.open.Delete(x)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	s.handler.ServeHTTP(x.events, r)
	return nil
}

// cancelledID is the request that a cancellation names. One that is malformed names none.
func cancelledID(notification *jsonrpc.Request) (id jsonrpc.ID) {
	var params sdk.CancelledParams
	if api.Unmarshal(notification.Params, &params) == nil {
		id, _ = jsonrpc.MakeID(params.RequestID)
	}
	return id
}

// listen holds the stream on which a client from before subscriptions/listen hears of changes.
func (s *Server) listen(x *exchange, r *http.Request) error {
	if x.session == "" {
		return api.Usage.Errorf("GET needs the %s header that initialize gave", sessionHeader)
	}
	s.open.Store(x, nil)
	defer s.open.Delete(x)
	defer context.AfterFunc(s.draining, x.cancel)()
	transport := &sdk.StreamableServerTransport{SessionID: x.session}
	session, err := s.protocol.Connect(r.Context(), transport, nil)
	if err != nil {
		return err
	}
	defer session.Close()
	transport.ServeHTTP(x.events, r)
	return nil
}

// route answers for the tools, which differ by agent, and leaves the rest of the protocol to the SDK.
func (s *Server) route(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
		x, ok := ctx.Value(exchangeKey{}).(*exchange)
		if !ok {
			return nil, errors.New("the request has no agent")
		}
		switch req := req.(type) {
		case *sdk.ListToolsRequest:
			return s.menu(x.caller.Agent).list(req.Params, x.strict), nil
		case *sdk.CallToolRequest:
			x.tool = req.Params.Name
			req.Params.Name = dispatchTool
		}
		return next(ctx, method, req)
	}
}
