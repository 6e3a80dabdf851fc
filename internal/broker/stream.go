package broker

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"sync"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/httpio"
)

func streams(r *http.Request) bool { return r.Header.Get(api.StreamHeader) == api.StreamFormat }

// stream sends an action's output as frames.
type stream struct {
	w       http.ResponseWriter
	control *http.ResponseController
	body    *httpio.Body // of the request, if it has one

	mu     sync.Mutex // the action, the ping and the reader of the input all send
	ping   *time.Timer
	ended  bool
	offset []byte // for a FrameOffset before the next frame of output
}

func newStream(w http.ResponseWriter, r *http.Request) *stream {
	s := &stream{w: w, control: http.NewResponseController(w)}
	s.body, _ = r.Body.(*httpio.Body)
	w.Header().Set("Content-Type", api.StreamType)
	w.Header().Set("X-Accel-Buffering", "no")
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ping = time.AfterFunc(api.PingInterval, s.keepAlive)
	return s
}

func (s *stream) keepAlive() {
	// A response that begins before the request has ended cuts the request short.
	if s.body == nil || s.body.Ended() {
		s.signal(api.FramePing, nil)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.ended {
		s.ping.Reset(api.PingInterval)
	}
}

func (s *stream) send(frame api.Frame, payload []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return io.ErrClosedPipe
	}
	if err := s.control.SetWriteDeadline(time.Now().Add(httpio.MaxStall)); err != nil {
		return err
	}
	if s.offset != nil && (frame == api.FrameStdout || frame == api.FrameStderr) {
		if err := api.WriteFrame(s.w, api.FrameOffset, s.offset); err != nil {
			return err
		}
		s.offset = nil
	}
	if err := api.WriteFrame(s.w, frame, payload); err != nil {
		return err
	}
	s.ended = frame == api.FrameResult
	if s.ended {
		return nil // the server sends it together with the end of the response
	}
	return s.control.Flush()
}

// signal sends a frame that is not output. If that fails the caller has left, which ends the
// request's context and so the action.
func (s *stream) signal(frame api.Frame, v any) {
	var payload []byte
	if v != nil {
		payload, _ = json.Marshal(v) // plain data
	}
	_ = s.send(frame, payload)
}

func (s *stream) writer(frame api.Frame) io.Writer {
	return api.WriterFunc(func(p []byte) (int, error) {
		if err := s.send(frame, p); err != nil {
			return 0, err
		}
		return len(p), nil
	})
}

func (s *stream) Stdout() io.Writer     { return s.writer(api.FrameStdout) }
func (s *stream) Stderr() io.Writer     { return s.writer(api.FrameStderr) }
func (s *stream) Head(head api.Head)    { s.signal(api.FrameHead, head) }
func (s *stream) Waiting(w api.Waiting) { s.signal(api.FrameWaiting, w) }
func (s *stream) Approved()             { s.signal(api.FrameApproved, nil) }

func (s *stream) end(result api.Result) {
	s.signal(api.FrameResult, result)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
	s.ping.Stop()
}

// reattachable is the stream of a caller that knows the frames for attaching again. Earlier ones do not.
type reattachable struct{ *stream }

func (r reattachable) Kept(kept api.Kept) { r.signal(api.FrameKept, kept) }

func (r reattachable) Reaches(offset int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.offset = binary.BigEndian.AppendUint64(nil, uint64(offset))
}
