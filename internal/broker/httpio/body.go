package httpio

import (
	"context"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	// MaxBodySilence is how long a request's body may send nothing.
	MaxBodySilence = 30 * time.Second

	// How much of a body that nobody wants is read all the same, and for how long.
	maxUnwanted     = 16 << 20
	maxUnwantedWait = 2 * time.Second
)

// Body is a request's body that fails once it has been silent for too long.
type Body struct {
	io.ReadCloser
	// Reserve, if set, is called by ReadBody, and waits for the memory to handle a body of that size.
	Reserve func(ctx context.Context, size int64) error

	control *http.ResponseController
	ended   atomic.Bool
}

// WatchBody returns r with a [Body], if it has one. The limit also holds for the server's own
// reading of a body that the handler left.
func WatchBody(w http.ResponseWriter, r *http.Request) *http.Request {
	if r.ContentLength == 0 {
		return r
	}
	body := &Body{ReadCloser: r.Body, control: http.NewResponseController(w)}
	body.renew()
	// The server must still find its own body in r, or it awaits a refused body before it answers.
	watched := *r
	watched.Body = body
	return &watched
}

func (b *Body) renew() {
	_ = b.control.SetReadDeadline(time.Now().Add(MaxBodySilence)) // if the connection is gone, so says the read
}

func (b *Body) Read(p []byte) (int, error) {
	// After the end, the server reads on to see the client leave, and must meet no deadline.
	if !b.ended.Load() {
		b.renew()
	}
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.ended.Store(true)
	}
	return n, err
}

// Ended reports whether all of the body has been read.
func (b *Body) Ended() bool { return b.ended.Load() }

// DiscardBody reads what a handler left of a [Body], within bounds. Many clients read no answer
// until they have sent all, and would see a broken connection in place of a refusal.
func DiscardBody(r *http.Request) {
	b, ok := r.Body.(*Body)
	if !ok || b.Ended() || r.ContentLength > maxUnwanted || r.Header.Get("Expect") != "" {
		return
	}
	if b.control.SetReadDeadline(time.Now().Add(maxUnwantedWait)) == nil {
		_, _ = io.CopyN(io.Discard, b.ReadCloser, maxUnwanted) // if there is more, the server hangs up
	}
}
