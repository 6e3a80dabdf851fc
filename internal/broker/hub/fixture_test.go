package hub

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"wardgate/internal/wire"
)

// fixture is a hub behind a real HTTP server, for daemons that speak the real protocol and run Go functions.
type fixture struct {
	*Hub
	t       testing.TB
	url     string
	revoked atomic.Bool
	changes chan string
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{t: t, changes: make(chan string, 1000)}
	f.Hub = New(Options{
		Authenticate: func(name, key string) (bool, error) { return key == "key of "+name && !f.revoked.Load(), nil },
		OnChange:     func(name string) { f.changes <- name },
		Log:          slog.New(slog.DiscardHandler),
	})
	server := httptest.NewServer(f.Hub)
	f.url = "ws" + strings.TrimPrefix(server.URL, "http")
	t.Cleanup(func() {
		f.Drain(t.Context())
		server.Close()
	})
	return f
}

// dial connects a daemon of the conclave "code" that says hello, and then neither reads nor pings.
func (f *fixture) dial() *wire.Conn {
	f.t.Helper()
	conn, err := wire.Dial(f.t.Context(), wire.Target{URL: f.url, Name: "code", Key: "key of code"}, new(wire.Memory))
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(conn.Close)
	if err := conn.Hello(&wire.Hello{Workspace: "/ws"}); err != nil {
		f.t.Fatal(err)
	}
	<-f.changes
	return conn
}

type handler func(*wire.Stream, *wire.Start) wire.Exit

func (f *fixture) connect(handle handler) *wire.Conn {
	conn := f.dial()
	go func() {
		_ = conn.ServeDaemon(func(s *wire.Stream, start *wire.Start) {
			go func() {
				defer s.Close()
				_ = s.Exit(handle(s, start))
			}()
		}, func() {})
	}()
	return conn
}

// echo copies stdin to stdout. Its exit code is 1 if the input broke off.
func echo(s *wire.Stream, start *wire.Start) wire.Exit {
	for start.Input {
		f, err := s.Next(nil)
		if err != nil {
			return wire.Exit{Code: 1}
		}
		if f.Kind == wire.KindEndInput {
			break
		}
		_ = s.Send(wire.KindStdout, f.Data)
	}
	return wire.Exit{}
}

type outcome struct {
	exit wire.Exit
	err  error
}

// background runs an action, and delivers how it ended.
func (f *fixture) background(ctx context.Context, stdin io.Reader, stdout io.Writer) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		exit, err := f.Run(ctx, "code", &wire.Start{}, nil, stdin, stdout, io.Discard)
		done <- outcome{exit, err}
	}()
	return done
}

// session is an echo that is known to be running, and lasts until its input is closed.
type session struct {
	input *io.PipeWriter
	done  <-chan outcome
}

func (f *fixture) session(ctx context.Context) session {
	stdin, input := io.Pipe()
	output, stdout := io.Pipe()
	f.t.Cleanup(func() { input.Close() })
	s := session{input, f.background(ctx, stdin, stdout)}
	_, _ = input.Write([]byte("x"))
	_, _ = output.Read(make([]byte, 1))
	return s
}

func (f *fixture) mustEcho(text string) {
	f.t.Helper()
	var stdout bytes.Buffer
	if got := <-f.background(f.t.Context(), strings.NewReader(text), &stdout); got.err != nil || stdout.String() != text {
		f.t.Fatalf("echo gave %q, %v", stdout.String(), got.err)
	}
}

// Run starts an action and attaches to it.
func (f *fixture) Run(ctx context.Context, name string, start *wire.Start, p Policy, stdin io.Reader,
	stdout, stderr io.Writer) (wire.Exit, error) {
	running, err := f.Start(ctx, name, start, p, stdin)
	if err != nil {
		return wire.Exit{}, err
	}
	return running.Attach(stdout, stderr)
}
