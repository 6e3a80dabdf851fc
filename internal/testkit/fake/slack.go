package fake

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"
)

// The only tokens and channel that a Slack knows.
const (
	BotToken = "xoxb-made-up-for-tests"
	AppToken = "xapp-made-up-for-tests"
	Channel  = "C0APPROVE"
)

const (
	maxBlocksSize = 12_000
	maxUnread     = 100
)

// Slack is the Web API and Socket Mode of one app. Its methods are for the test's goroutine.
type Slack struct {
	URL string // of the Web API
	// Throttle is how many of the next calls get status 429.
	Throttle atomic.Int32

	t        testing.TB
	serial   atomic.Int64
	messages map[string]chan Message // by the method that sent them
	sockets  chan *websocket.Conn
	socket   *websocket.Conn
}

// Message is what a chat method was given.
type Message struct {
	Channel, TS, User string
	Text, Blocks      string
}

// NewSlack returns a Slack that lasts as long as the test.
func NewSlack(t testing.TB) *Slack {
	s := &Slack{t: t, sockets: make(chan *websocket.Conn, maxUnread), messages: map[string]chan Message{}}
	for _, method := range []string{"chat.postMessage", "chat.update", "chat.postEphemeral"} {
		s.messages[method] = make(chan Message, maxUnread)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/{method}", s.serveAPI)
	mux.HandleFunc("GET /link", s.serveSocket)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL + "/api"
	return s
}

func (s *Slack) serveAPI(w http.ResponseWriter, r *http.Request) {
	if s.Throttle.Load() > 0 {
		s.Throttle.Add(-1)
		Reply(http.StatusTooManyRequests, `{"ok":false,"error":"ratelimited"}`, "Retry-After", "1")(w, r)
		return
	}
	reply := s.call(r)
	reply["ok"] = reply["error"] == nil
	Reply(http.StatusOK, encode(reply), "Content-Type", "application/json")(w, r)
}

func (s *Slack) call(r *http.Request) object {
	method, token := r.PathValue("method"), BotToken
	if method == "apps.connections.open" {
		token = AppToken
	}
	m := Message{r.FormValue("channel"), r.FormValue("ts"), r.FormValue("user"), r.FormValue("text"),
		r.FormValue("blocks")}
	switch {
	case r.Header.Get("Authorization") != "Bearer "+token && r.PostFormValue("token") != token:
		return object{"error": "invalid_auth"}
	case method == "apps.connections.open":
		return object{"url": "ws://" + r.Host + "/link?ticket=1"}
	case method == "auth.test":
		return object{"team_id": "T1", "user_id": "UBOT", "bot_id": "B1"}
	case s.messages[method] == nil:
		return object{"error": "unknown_method"}
	case m.Channel != Channel:
		return object{"error": "channel_not_found"}
	case len([]rune(m.Blocks)) > maxBlocksSize:
		return object{"error": "msg_blocks_too_long"}
	case method == "chat.postMessage":
		m.TS = fmt.Sprintf("1700000000.%06d", s.serial.Add(1))
	}
	s.messages[method] <- m
	return object{"channel": m.Channel, "ts": m.TS}
}

func (s *Slack) serveSocket(w http.ResponseWriter, r *http.Request) {
	upgrader := websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}
	if conn, err := upgrader.Upgrade(w, r, nil); err == nil &&
		conn.WriteJSON(object{"type": "hello", "num_connections": 1}) == nil {
		s.sockets <- conn
	}
}

func next[T any](t testing.TB, from chan T, what string) (v T) {
	t.Helper()
	select {
	case v = <-from:
	case <-time.After(patience):
		t.Fatalf("Slack got no %s", what)
	}
	return v
}

// Next waits for the next call of a chat method.
func (s *Slack) Next(method string) Message {
	s.t.Helper()
	return next(s.t, s.messages[method], method)
}

// Unread counts the calls of a chat method that Next has not returned.
func (s *Slack) Unread(method string) int { return len(s.messages[method]) }

// Accept waits for the next Socket Mode connection, and sends what follows over it.
func (s *Slack) Accept() {
	s.t.Helper()
	socket := next(s.t, s.sockets, "connection")
	s.t.Cleanup(func() { socket.Close() })
	s.socket = socket
}

// Refresh asks the app to connect anew, as Slack does every few hours.
func (s *Slack) Refresh() {
	s.t.Helper()
	s.check(s.socket.WriteJSON(object{"type": "disconnect", "reason": "refresh_requested"}))
	s.Accept()
}

// Click sends a click on a button of m, and waits until it is acknowledged.
func (s *Slack) Click(m Message, user, action, value string) {
	s.t.Helper()
	envelope := rand.Text()
	s.check(s.socket.WriteJSON(object{
		"type":                     "interactive",
		"envelope_id":              envelope,
		"accepts_response_payload": false,
		"payload": object{
			"type": "block_actions", "team": object{"id": "T1"}, "user": object{"id": user}, "channel": object{"id": m.Channel},
			"container": object{"type": "message", "message_ts": m.TS, "channel_id": m.Channel},
			"message":   object{"type": "message", "ts": m.TS, "text": m.Text, "blocks": json.RawMessage(m.Blocks)},
			"actions": []object{{
				"type":      "button",
				"block_id":  "b1",
				"action_id": action,
				"value":     value,
				"action_ts": "1700000001.000000",
			}},
		},
	}))
	var ack struct {
		Envelope string `json:"envelope_id"`
	}
	s.check(s.socket.SetReadDeadline(time.Now().Add(patience)))
	s.check(s.socket.ReadJSON(&ack))
	if ack.Envelope != envelope {
		s.t.Fatalf("the acknowledgement is for %q, not %q", ack.Envelope, envelope)
	}
}

func (s *Slack) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Find returns each object of that type in m's blocks, at any depth.
func (m Message) Find(kind string) (found []map[string]any) {
	var walk func(any)
	walk = func(node any) {
		switch node := node.(type) {
		case []any:
			for _, child := range node {
				walk(child)
			}
		case object:
			if node["type"] == kind {
				found = append(found, node)
			}
			for _, child := range node {
				walk(child)
			}
		}
	}
	var blocks any
	_ = json.Unmarshal([]byte(m.Blocks), &blocks) // no blocks, nothing found
	walk(blocks)
	return found
}

// Button returns the value of a button, or "" if m has no such button.
func (m Message) Button(action string) string {
	for _, button := range m.Find("button") {
		if value, ok := button["value"].(string); ok && button["action_id"] == action {
			return value
		}
	}
	return ""
}

// Verbatim joins m's text elements, in which Slack parses nothing.
func (m Message) Verbatim() string {
	var text strings.Builder
	for _, element := range m.Find("text") {
		fmt.Fprint(&text, element["text"])
	}
	return text.String()
}
