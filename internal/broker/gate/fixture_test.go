package gate

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/store"
	"wardgate/internal/broker/store/storetest"
	"wardgate/internal/wire"
)

const baseYAML = `
agents: [{id: coder, key_env: CODER_KEY}, {id: other, key_env: OTHER_KEY}]
conclaves:
  code:
    key_env: CODE_KEY
    cwd: /ws
    approvals: {mode: deny-side-effects}
    tools: {ask: [file_write]}
    rules: [{match: {command: wget}, action: deny}, {match: {command: curl}, action: allow, network: true}]
    commands:
      greet: {template: "echo hello {name}", args: [{name: name}], action: ask}
endpoints:
  api:
    upstream: UPSTREAM
    auth: {type: none}
    rules: [{match: {method: POST}, action: ask}, {match: {method: GET}, action: allow}]
`

// fixture is a gate over a real store, log and link. Its daemon and its upstream answer with what they were sent.
type fixture struct {
	*Gate
	t        *testing.T
	clock    storetest.Clock
	database store.Options
	upstream string
	hubURL   string
	link     *wire.Conn   // the daemon's end
	ran      atomic.Int32 // actions that reached the daemon or the upstream, previews aside
}

type noObserver struct{}

func (noObserver) Tracing() bool       { return false }
func (noObserver) Observe(Observation) {}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{t: t, database: storetest.SQLite(t)}
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.ran.Add(1)
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s <%s", r.Method, r.RequestURI, body)
	}))
	t.Cleanup(upstream.Close)
	f.upstream, f.database.Now = upstream.URL, f.clock.Now
	st := storetest.Open(t, f.database)
	log, err := audit.Open(st, audit.Options{Dir: t.TempDir(), Now: f.clock.Now})
	storetest.Check(t, err)
	changed := make(chan struct{}, 8)
	f.Gate = New(f.compile(), Options{
		Store:      st,
		Audit:      log,
		Observer:   noObserver{},
		OnConclave: func(string) { changed <- struct{}{} },
		Now:        f.clock.Now,
		Log:        slog.New(slog.DiscardHandler),
	})
	server := httptest.NewServer(f.Hub())
	t.Cleanup(func() {
		f.Close(t.Context())
		server.Close()
		storetest.Check(t, log.Close())
	})
	f.hubURL = "ws" + strings.TrimPrefix(server.URL, "http")
	f.link = f.dial()
	<-changed
	return f
}

// dial connects a daemon.
func (f *fixture) dial() *wire.Conn {
	t := f.t
	target := wire.Target{URL: f.hubURL, Name: "code", Key: "value-of-the-CODE_KEY"}
	conn, err := wire.Dial(t.Context(), target, new(wire.Memory))
	storetest.Check(t, err)
	storetest.Check(t, conn.Hello(&wire.Hello{}))
	go func() {
		_ = conn.ServeDaemon(func(s *wire.Stream, start *wire.Start) { go f.serve(s, start) }, func() {})
	}()
	return conn
}

func (f *fixture) serve(s *wire.Stream, start *wire.Start) {
	defer s.Close()
	text := start.Tool + " " + start.Args.Path + " <"
	if start.Plan != nil {
		text = start.Plan.Line + " <"
	}
	for start.Input {
		frame, err := s.Next(nil)
		if err != nil || frame.Kind == wire.KindEndInput {
			break
		}
		text += string(frame.Data)
	}
	if !start.Preview {
		f.ran.Add(1)
	}
	_ = s.Send(wire.KindStdout, []byte(text))
	_ = s.Exit(wire.Exit{})
}

// compile gives the setup for baseYAML, with each old text replaced by the new one that follows it.
func (f *fixture) compile(oldNew ...string) *Setup {
	yaml := strings.ReplaceAll(strings.NewReplacer(oldNew...).Replace(baseYAML), "UPSTREAM", f.upstream)
	lookup := func(name string) (string, bool) { return "value-of-the-" + name, name != "" }
	report, err := config.InspectText(filepath.Join(f.t.TempDir(), "config.yaml"), []byte(yaml), lookup)
	storetest.Check(f.t, err)
	return &Setup{Config: report.Config}
}

func line(command string) api.Request {
	return api.Request{Tool: api.ToolExec, Conclave: "code", Args: api.Args{Command: command}}
}

func request(method string) api.Request {
	return api.Request{Tool: api.ToolHTTP, Args: api.Args{Method: method, Path: "/api/things"}}
}

func resumption(id string) api.Request { return api.Request{ID: id, Resume: true, NoWait: true} }

// expect takes a request of coder through the gate, and checks its cause and a part of its output or message.
func (f *fixture) expect(req api.Request, cause api.Cause, text string) api.Reply {
	f.t.Helper()
	var out Buffer
	reply := out.Reply(f.Do(f.t.Context(), &Action{Request: req, Caller: Caller{Agent: "coder"}}, &out))
	if reply.Cause != cause || !strings.Contains(reply.Stdout+reply.Message, text) {
		f.t.Fatalf("got %q, %q, %q; want %q and %q", reply.Cause, reply.Stdout, reply.Message, cause, text)
	}
	return reply
}

// leave leaves a request waiting for approval, and returns its id.
func (f *fixture) leave(req api.Request) string {
	f.t.Helper()
	req.NoWait = true
	return f.expect(req, api.Pending, "waiting for approval").ID
}

// waiter is the output of a caller who does something once it is told to wait.
type waiter struct {
	Buffer
	onWait func(id string)
}

func (w *waiter) Waiting(waiting api.Waiting) { w.onWait(waiting.ID) }

func (f *fixture) wait(ctx context.Context, req api.Request, onWait func(id string)) api.Reply {
	out := &waiter{onWait: onWait}
	return out.Reply(f.Do(ctx, &Action{Request: req, Caller: Caller{Agent: "coder"}}, out))
}

func (f *fixture) answer(id string, decision store.Decision) {
	f.t.Helper()
	_, err := f.opts.Store.Decide(f.t.Context(), id, decision)
	storetest.Check(f.t, err)
}

func (f *fixture) approve(id string) {
	f.t.Helper()
	f.answer(id, store.Decision{Approve: true, By: config.HandlerHuman})
}

func (f *fixture) expectRuns(want int32) {
	f.t.Helper()
	if got := f.ran.Load(); got != want {
		f.t.Errorf("%d actions ran; want %d", got, want)
	}
}

func (f *fixture) expectRecords(id string, want ...audit.Phase) {
	f.t.Helper()
	records, err := f.opts.Audit.List(f.t.Context(), audit.Filter{ID: id, Limit: 10})
	storetest.Check(f.t, err)
	var got []audit.Phase
	for _, record := range slices.Backward(records) {
		got = append(got, record.Phase)
	}
	if !slices.Equal(got, want) {
		f.t.Errorf("the records of %s are %v; want %v", id, got, want)
	}
}
