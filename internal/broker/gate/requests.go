package gate

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/api/budget"
	"wardgate/internal/broker/gateway"
	"wardgate/internal/broker/tunnel"
	"wardgate/internal/wire"
	"wardgate/policy"
)

// lingerTime is how long the rest of a request is read after its last response, for the sake of
// a client that reads nothing until it has sent all.
const lingerTime = 2 * time.Second

// serveRequests answers the HTTP requests on a command's connection to an endpoint's host. Each is an action.
func (t *task) serveRequests(ctx context.Context, host policy.Host) error {
	var idle atomic.Bool
	hangUp := func() { t.pipe.Close() }
	defer context.AfterFunc(ctx, hangUp)()
	defer context.AfterFunc(t.gate.draining, func() {
		if idle.Load() {
			hangUp()
		}
	})()
	in := bufio.NewReader(t.pipe)
	for {
		req, err := wire.ReadHTTP(&in)
		idle.Store(false)
		if errors.Is(err, wire.ErrBadHTTP) {
			return api.Refused.Errorf("refused: %s: what was sent is %v", host, err)
		} else if err != nil {
			return nil //nolint:nilerr // the command has left
		}
		body := &requestBody{request: req, pipe: t.pipe}
		out := &httpOutput{pipe: t.pipe, host: host, request: req.Request}
		again, err := t.serveRequest(ctx, host, body, out)
		if err != nil {
			return err
		}
		if !again || req.Close || !body.whole() || t.gate.draining.Err() != nil {
			_ = t.pipe.CloseWrite() // the command has left
			defer time.AfterFunc(lingerTime, hangUp).Stop()
			body.takeOver()
			_, _ = io.Copy(io.Discard, in) // until the command closes, or hangUp
			return nil
		}
		idle.Store(true)
	}
}

// serveRequest takes one request through the gate, and reports whether the connection can carry another.
// Its error breaks the connection off.
func (t *task) serveRequest(ctx context.Context, host policy.Host, body *requestBody, out *httpOutput) (bool, error) {
	memory := t.gate.pools.requests.Hold(t.caller.Agent)
	defer memory.Release()
	action, probe := t.proxiedAction(ctx, host, body, &memory)
	if probe {
		out.Head(api.Head{Status: http.StatusOK, Header: http.Header{"Content-Type": {gateway.ProbeType}}})
		out.end()
		_, _ = io.CopyN(io.Discard, body, 1) // finds the end of the body, or else the connection ends
		return out.chunks != nil, nil
	}
	result := t.subAction(ctx, action, out)
	out.notify(result.Notices)
	if result.Cause == "" {
		out.end()
		return out.chunks != nil || out.sized, nil
	}
	if out.began {
		return false, result.Cause.Errorf("%s: %s", host.Name, result.Message)
	}
	out.notify([]string{result.Message})
	header := http.Header{}
	if result.RetryAfter > 0 {
		header.Set("Retry-After", strconv.Itoa(result.RetryAfter))
	}
	_ = wire.WriteRefusal(t.pipe, result.Status, header, result.Message) // the command has left
	return false, nil
}

// proxiedAction reads as much of a request as tells what it does. probe means that it needs no action.
// What it has read stays counted in memory.
func (t *task) proxiedAction(
	ctx context.Context, host policy.Host, body *requestBody, memory *budget.Hold,
) (action *Action, probe bool) {
	req := body.request
	from := &proxied{conclave: t.parent.Conclave, host: host, target: req.Target(), size: req.ContentLength}
	action = &Action{lineage: lineage{proxied: from}}
	action.Tool = api.ToolHTTP
	action.Args = api.Args{Method: req.Method, Path: "/" + host.Name + from.target, Headers: req.Header}
	endpoint, err := from.endpoint(t.gate.Config())
	if err != nil {
		action.Malformed = err
		return action, false
	}
	action.Path = "/" + endpoint.Name + from.target
	if err := tunnel.CheckRequest(req, host); err != nil {
		action.Malformed = api.Refused.Errorf("refused: %w", err)
		return action, false
	}
	covered := lfsActionsOf(t.parent).operation(from.asLFSAction(req.Method))
	request, err := endpoint.PlanProxied(host, req.Method, from.target, req.Header, covered != "")
	if err != nil {
		action.Malformed = err
		return action, false
	}
	action.Path = "/" + endpoint.Name + request.Target()
	var seen bytes.Buffer
	action.Malformed = endpoint.Inspect(request, func() (io.Reader, error) {
		if req.ContentLength == 0 {
			return nil, nil
		}
		return io.TeeReader(body, &seen), t.reserve(ctx, memory, inspectionSize(request, req.ContentLength))
	})
	memory.Try(min(memory.Size(), counted(2*int64(seen.Cap()))))
	from.lfs = covered != "" && (request.Operation == "" || request.IsLFSBatch() && request.Operation == covered)
	if from.lfs {
		request.Operation = covered
	}
	from.intent = request.Intent
	switch whole := io.MultiReader(&seen, body); {
	case req.ContentLength == 0:
	case request.IsTransfer() && !request.IsLFSBatch():
		from.body = whole
	default:
		action.Input, action.InputSize = readCloser{whole, body}, max(req.ContentLength, 0)
	}
	return action, action.Malformed == nil && request.IsProbe()
}

type readCloser struct {
	io.Reader
	io.Closer
}

// requestBody is the body of a request on a pipe. The transport may still read it after its action has ended.
type requestBody struct {
	request *wire.HTTPRequest
	pipe    *wire.Pipe
	ended   atomic.Bool

	mu      sync.Mutex // held during a read
	invited bool
	taken   bool
}

func (b *requestBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ended.Load() {
		return 0, io.EOF
	} else if b.taken {
		return 0, io.ErrClosedPipe
	}
	if !b.invited && strings.EqualFold(b.request.Header.Get("Expect"), "100-continue") {
		b.invited = true
		_, _ = io.WriteString(b.pipe, "HTTP/1.1 100 Continue\r\n\r\n") // if the command has left, so says the read
	}
	n, err := b.request.Body.Read(p)
	b.ended.Store(errors.Is(err, io.EOF))
	return n, err
}

// Close ends a read that is waiting, and with it the connection.
func (b *requestBody) Close() error {
	if b.mu.TryLock() {
		b.mu.Unlock()
		return nil
	}
	return b.pipe.Close()
}

func (b *requestBody) whole() bool { return b.request.ContentLength == 0 || b.ended.Load() }

// takeOver returns once nobody else reads the connection.
func (b *requestBody) takeOver() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.taken = true
}

// httpOutput writes an endpoint's response to a pipe.
type httpOutput struct {
	pipe    *wire.Pipe
	host    policy.Host
	request *http.Request

	began  bool
	sized  bool           // the client can tell the end of the body without chunks
	chunks io.WriteCloser // writes to frame
	frame  bytes.Buffer
	err    error
}

func (o *httpOutput) Head(head api.Head) {
	o.notify(head.Header.Values(api.NoticeHeader)) // first, since the command may end with the response
	o.began = true
	o.sized = head.Header.Get("Content-Length") != "" || o.request.Method == http.MethodHead ||
		head.Status == http.StatusNoContent || head.Status == http.StatusNotModified
	fmt.Fprintf(&o.frame, "HTTP/1.1 %03d %s\r\n", head.Status, http.StatusText(head.Status))
	_ = head.Header.Write(&o.frame) // a Buffer takes all
	if !o.sized && o.request.ProtoAtLeast(1, 1) {
		o.frame.WriteString("Transfer-Encoding: chunked\r\n")
		o.chunks = httputil.NewChunkedWriter(&o.frame)
	}
	o.frame.WriteString("\r\n")
	o.flush()
}

// notify writes to the line's stderr. The daemon leaves out what it has said before.
func (o *httpOutput) notify(notices []string) {
	for _, notice := range notices {
		_ = o.pipe.Notice(o.host.Name + ": " + notice) // the command has left
	}
}

func (o *httpOutput) flush() {
	_, err := o.frame.WriteTo(o.pipe)
	o.err = cmp.Or(o.err, err)
}

func (o *httpOutput) Write(p []byte) (int, error) {
	if o.chunks == nil {
		return o.pipe.Write(p)
	}
	_, _ = o.chunks.Write(p) // a Buffer takes all
	o.flush()
	return len(p), o.err
}

func (o *httpOutput) end() {
	if o.chunks != nil {
		o.frame.WriteString("0\r\n\r\n")
		o.flush()
	}
}

func (o *httpOutput) Stdout() io.Writer   { return o }
func (o *httpOutput) Stderr() io.Writer   { return io.Discard }
func (o *httpOutput) Waiting(api.Waiting) {}
func (o *httpOutput) Approved()           {}
