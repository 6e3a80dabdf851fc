package broker

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/gate"
	"wardgate/internal/broker/httpio"
)

// inputs joins an action's input, which comes in a request of its own, to the action.
type inputs struct {
	wanted sync.Map // inputKey -> *input
}

type inputKey struct{ agent, id string }

// input asks the caller for the bytes when they are first read, so that a refused action's are never sent.
type input struct {
	*io.PipeReader
	writer *io.PipeWriter
	ask    func()
	piece  atomic.Int64 // how much the action reads at a time
	offset any          // from which it is wanted, if not from its start
	closed context.Context
	close  func()
}

func (in *inputs) expect(agent, id string, out *stream) *input {
	key, i := inputKey{agent, id}, &input{}
	i.PipeReader, i.writer = io.Pipe()
	i.closed, i.close = context.WithCancel(context.Background())
	i.ask = sync.OnceFunc(func() {
		if _, taken := in.wanted.LoadOrStore(key, i); taken {
			i.writer.CloseWithError(api.Usage.Errorf("another action of that id awaits input"))
			return
		}
		context.AfterFunc(i.closed, func() { in.wanted.CompareAndDelete(key, i) })
		out.signal(api.FrameInput, i.offset)
	})
	return i
}

// StartAt has the caller, who attaches to a command again, send the input from an offset on.
func (i *input) StartAt(offset int64) { i.offset = offset }

func (i *input) Read(p []byte) (int, error) {
	i.piece.Store(int64(len(p)))
	i.ask()
	return i.PipeReader.Read(p)
}

func (i *input) Close() error {
	i.close()
	return i.PipeReader.Close()
}

// receive takes the input. Only a body that ends properly is an end of file to the action.
func (in *inputs) receive(w http.ResponseWriter, r *http.Request, caller gate.Caller) error {
	w.Header().Set("Connection", "close")
	defer w.WriteHeader(http.StatusNoContent)
	wanted, ok := in.wanted.LoadAndDelete(inputKey{caller.Agent, r.PathValue("id")})
	if !ok {
		return nil // the action has ended without it
	}
	i, _ := wanted.(*input)

	// Stdin may be silent for as long as its command runs.
	body, control := io.Reader(r.Body), http.NewResponseController(w)
	if watched, ok := r.Body.(*httpio.Body); ok {
		body = watched.ReadCloser
	}
	err := control.SetReadDeadline(time.Time{})
	if err == nil {
		interrupted := make(chan struct{})
		stop := context.AfterFunc(i.closed, func() {
			defer close(interrupted)
			_ = control.SetReadDeadline(time.Now()) // if the connection is gone, the read has ended too
		})
		_, err = io.CopyBuffer(i.writer, body, make([]byte, max(i.piece.Load(), bytes.MinRead)))
		if !stop() {
			<-interrupted
		}
	}
	return i.writer.CloseWithError(err)
}
