// Package fake has local servers for tests: a [Server] that gives set replies, as a webhook's
// receiver or a model does, and a [Slack]. They follow the protocols' documentation, and show
// nothing of how the real services depart from it.
package fake

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"
)

// patience bounds every wait. It is far above any honest one.
const patience = time.Minute

// Request is one that a Server got.
type Request struct {
	Method, Path string
	Header       http.Header
	Body         string
	Time         time.Time
}

// Server gives its replies in order, and the last again and again.
type Server struct {
	*httptest.Server

	mu       sync.Mutex
	replies  []http.HandlerFunc
	requests []Request
}

// NewServer returns a Server that lasts as long as the test.
func NewServer(t testing.TB, replies ...http.HandlerFunc) *Server {
	s := &Server{replies: replies}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.take(r)(w, r) }))
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

func (s *Server) take(r *http.Request) http.HandlerFunc {
	body, _ := io.ReadAll(r.Body) // the test sees what came
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, Request{r.Method, r.URL.Path, r.Header, string(body), time.Now()})
	reply := s.replies[0]
	if len(s.replies) > 1 {
		s.replies = s.replies[1:]
	}
	return reply
}

// Answer replaces the replies.
func (s *Server) Answer(replies ...http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replies = replies
}

// Requests returns those so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Reply is a reply with a status, a body, and headers given as a name and then its value.
func Reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for header := range slices.Chunk(headers, 2) {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body) // the client may have left
	}
}

// Silence is no reply at all.
func Silence(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// Says is a chat completion in which the model gives that text.
func Says(content string) http.HandlerFunc { return Completion(content, nil, "stop") }

// Completion is a chat completion. Its content and refusal are each text or nil.
func Completion(content, refusal any, finishReason string) http.HandlerFunc {
	return Reply(http.StatusOK, encode(object{
		"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "m",
		"choices": []object{{"index": 0, "finish_reason": finishReason, "logprobs": nil,
			"message": object{"role": "assistant", "content": content, "refusal": refusal}}},
	}), "Content-Type", "application/json")
}

type object = map[string]any

func encode(v any) string {
	text, _ := json.Marshal(v) // plain data
	return string(text)
}
