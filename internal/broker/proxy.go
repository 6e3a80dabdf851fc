package broker

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/gate"
	"wardgate/internal/broker/httpio"
)

// proxy serves a request to an endpoint.
func (b *Broker) proxy(w http.ResponseWriter, r *http.Request, caller gate.Caller) error {
	action := &gate.Action{Caller: caller, Request: api.Request{
		ID: r.Header.Get(api.IDHeader), Tool: api.ToolHTTP,
		Args: api.Args{Method: r.Method, Path: r.RequestURI, Headers: r.Header},
	}}
	if !strings.HasPrefix(r.RequestURI, "/") {
		action.Path = r.URL.RequestURI()
	}
	if r.ContentLength != 0 {
		action.Input, action.InputSize = io.NopCloser(r.Body), max(r.ContentLength, 0)
	}
	// The response to HEAD can carry no frames.
	if streams(r) && r.Method != http.MethodHead {
		out := newStream(w, r)
		out.end(b.gate.Do(r.Context(), action, out))
		return nil
	}

	out := &plain{w: w, control: http.NewResponseController(w)}
	result := b.gate.Do(r.Context(), action, out)
	switch {
	case result.Cause == "":
		if out.flush { // the head left before the scan had ended
			w.Header()[http.TrailerPrefix+api.NoticeHeader] = result.Notices
		}
	case !out.began:
		httpio.Refuse(w, result)
	case strings.HasPrefix(w.Header().Get("Content-Type"), "text/event-stream"):
		event, _ := json.Marshal(map[string]string{"error": result.Message}) // plain data
		_, _ = fmt.Fprintf(out, "\n\nevent: error\ndata: %s\n\n", event)
	default:
		panic(http.ErrAbortHandler) // a body that was cut short must not look whole
	}
	return nil
}

// plain passes an endpoint's response on as an ordinary HTTP response.
type plain struct {
	w       http.ResponseWriter
	control *http.ResponseController
	began   bool
	flush   bool
}

func (p *plain) Head(head api.Head) {
	header := p.w.Header()
	header["Content-Type"] = nil // no guess in its place
	maps.Copy(header, head.Header)
	// The console shares this origin, so no upstream's page may act in it.
	header.Set("Content-Security-Policy", "sandbox")
	p.began, p.flush = true, header.Get("Content-Length") == ""
	if p.flush {
		header.Set("X-Accel-Buffering", "no")
	}
	p.w.WriteHeader(head.Status)
	if p.flush {
		_ = p.control.Flush() // a caller who has left ends the request's context
	}
}

func (p *plain) Write(data []byte) (int, error) {
	if p.flush {
		return httpio.WriteNow(p.w, data, httpio.MaxStall)
	}
	if err := p.control.SetWriteDeadline(time.Now().Add(httpio.MaxStall)); err != nil {
		return 0, err
	}
	return p.w.Write(data)
}

func (p *plain) Stdout() io.Writer   { return p }
func (p *plain) Stderr() io.Writer   { return io.Discard }
func (p *plain) Waiting(api.Waiting) {}
func (p *plain) Approved()           {}
