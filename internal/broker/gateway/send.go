package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"time"

	"wardgate/internal/api"
)

const (
	maxResponseHeader = 1 << 20
	maxIdleConns      = 128
	idleConnTimeout   = 90 * time.Second
	connectTimeout    = 30 * time.Second
	// connBuffer lets the header and a usual body cross in one system call.
	connBuffer = 16 << 10
	// streamWindow is how much of an HTTP/2 response may wait in memory for a slow caller. The default is 4 MiB.
	streamWindow = 256 << 10
)

// newTransport returns a pool that ignores the proxy variables and leaves decompression to us.
func newTransport() *http.Transport {
	return &http.Transport{
		DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout:    connectTimeout,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{MaxReceiveBufferPerStream: streamWindow},
		DisableCompression:     true,
		MaxIdleConns:           maxIdleConns,
		MaxIdleConnsPerHost:    maxIdleConns,
		IdleConnTimeout:        idleConnTimeout,
		MaxResponseHeaderBytes: maxResponseHeader,
		ReadBufferSize:         connBuffer,
		WriteBufferSize:        connBuffer,
	}
}

// Response is an upstream's answer, made ready for a filter. The caller closes Body.
type Response struct {
	Status int
	Header http.Header   // without Content-Length, unless the request was HEAD
	Body   io.ReadCloser // whole and decompressed; Read fails with an *api.Error
	Size   int64         // of Body, or -1
	Live   bool          // an event stream: each read must be passed on at once
}

// Send makes the request, with size bytes of body (-1 if a transfer's is not known), for the agent at sourceIP.
// A redirect is returned, never followed. Errors are of type *api.Error.
func (e *Endpoint) Send(
	ctx context.Context, r *Request, body io.Reader, size int64, agent, sourceIP string,
) (*Response, error) {
	if err := e.checkCredential(); err != nil {
		return nil, err
	}
	opened, err := e.unseal(r)
	if err != nil {
		return nil, err
	}
	if !e.serves(r) {
		return nil, badRequest("the request's upstream is no longer this endpoint's")
	}
	header := e.upstreamHeader(r, agent, sourceIP)
	maps.Copy(header, opened)
	x := startExchange(ctx, e.timeout)
	if r.IsTransfer() && body != nil {
		body = &upload{body: body, exchange: x, idle: e.timeout}
	}
	response, err := e.roundTrip(x, r, body, size, header)
	if err != nil {
		err = x.failure(err, "the upstream could not be reached, or did not answer")
		x.Close()
		return nil, err
	}
	if response.Live {
		x.timeEachRead(e.silence)
	} else if r.IsTransfer() {
		x.timeEachRead(e.timeout)
	}
	return response, nil
}

func (e *Endpoint) roundTrip(
	x *exchange, r *Request, body io.Reader, size int64, header http.Header,
) (*Response, error) {
	if size == 0 {
		body = nil
	} else if _, closes := body.(io.Closer); closes {
		body = io.LimitReader(body, size) // the spool is the caller's to close
	}
	req, err := http.NewRequestWithContext(x.ctx, r.Method, r.URL(), body)
	if err != nil {
		return nil, err
	}
	req.Header, req.ContentLength = header, size
	resp, err := e.transport.RoundTrip(req) //nolint:bodyclose // the exchange closes it
	if err != nil {
		return nil, err
	}
	x.wire = resp.Body
	response, plain, err := decodeResponse(resp)
	if err != nil {
		return nil, err
	}
	x.plain, response.Body = plain, x
	e.rewriteLinks(r, req.URL, response.Header)
	return response, nil
}

func (e *Endpoint) upstreamHeader(r *Request, agent, sourceIP string) http.Header {
	header := make(http.Header, len(r.Header)+5)
	header["User-Agent"] = []string{"wardgate"} // some APIs refuse a request with none
	maps.Copy(header, r.Header)
	// HEAD is to report the length that GET delivers, and git's packs are compressed already.
	if r.Method != http.MethodHead && !r.IsTransfer() {
		header["Accept-Encoding"] = []string{"gzip"}
	}
	header["X-Agent-Id"] = []string{agent}
	if sourceIP != "" {
		header["X-Forwarded-For"] = []string{sourceIP}
	}
	if e.credential.header != "" {
		header[e.credential.header] = []string{e.credential.value}
	}
	if c := &e.commands; c.gitAuth != "" && r.Upstream == c.git && (r.IsTransfer() || isGitPath(r.Path)) {
		header["Authorization"] = []string{c.gitAuth}
	}
	return header
}

// exchange is one request's lifetime, and its response's body. Its timer cancels the request:
// at a fixed time, or for an event stream or a transfer when one read has waited too long.
type exchange struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
	limit  time.Duration
	live   bool
	wire   io.Closer
	plain  io.Reader
}

func startExchange(ctx context.Context, timeout time.Duration) *exchange {
	x := &exchange{limit: timeout}
	x.ctx, x.cancel = context.WithCancelCause(ctx)
	x.timer = time.AfterFunc(timeout, func() { x.cancel(context.DeadlineExceeded) })
	return x
}

// upload is the body of a transfer, which has time for as long as it moves.
type upload struct {
	body     io.Reader
	exchange *exchange
	idle     time.Duration
}

func (u *upload) Read(p []byte) (int, error) {
	defer u.exchange.timer.Reset(u.idle)
	return u.body.Read(p)
}

func (x *exchange) timeEachRead(silence time.Duration) {
	x.timer.Stop()
	x.live, x.limit = true, silence
}

func (x *exchange) Read(p []byte) (int, error) {
	if x.live {
		x.timer.Reset(x.limit)
		defer x.timer.Stop()
	}
	n, err := x.plain.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = x.failure(err, "the upstream's response is cut off or damaged")
	}
	return n, err
}

func (x *exchange) Close() error {
	x.timer.Stop()
	defer x.cancel(nil)
	if x.wire == nil {
		return nil
	}
	return x.wire.Close()
}

// failure turns err into an error for the agent. fallback is the message if the cause is not recognized.
func (x *exchange) failure(err error, fallback string) *api.Error {
	if known, ok := errors.AsType[*api.Error](err); ok {
		return known
	}
	if errors.Is(context.Cause(x.ctx), context.DeadlineExceeded) {
		return &api.Error{
			Cause:   api.TimedOut,
			Message: fmt.Sprintf("the upstream took longer than the endpoint's limit of %v", x.limit),
			Err:     err,
		}
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		fallback = "the broker does not trust the upstream's certificate"
	}
	return &api.Error{Cause: api.Upstream, Message: fallback, Err: err}
}
