package conclave

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"wardgate/conclave/sandbox/sandboxtest"
	"wardgate/internal/api"
	"wardgate/internal/broker/hub"
	"wardgate/internal/wire"
	"wardgate/policy"
	"wardgate/shell"
)

const (
	testKey = "the-key-of-the-conclave"
	// daemonName makes the test binary a daemon, with its argument as the config.
	daemonName = "test-daemon"
)

func TestMain(m *testing.M) {
	Main()
	if os.Args[0] == daemonName {
		ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		config, err := Load(os.Args[1], os.LookupEnv)
		if err != nil || Run(ctx, config, slog.New(slog.DiscardHandler)) != nil {
			os.Exit(1)
		}
		syscall.Exit(0) // os.Exit would linger under the race detector
	}
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// eventually waits for something that gives no signal.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting until " + what)
		}
	}
}

// tree makes a folder free of symlinks. Each entry is "dir/", "link -> target" or "file: text".
func tree(t testing.TB, entries ...string) string {
	t.Helper()
	top := must(filepath.EvalSymlinks(t.TempDir()))
	for _, entry := range entries {
		var err error
		if link, target, ok := strings.Cut(entry, " -> "); ok {
			err = os.Symlink(target, filepath.Join(top, link))
		} else if file, text, ok := strings.Cut(entry, ": "); ok {
			err = os.WriteFile(filepath.Join(top, file), []byte(text), 0o644)
		} else {
			err = os.MkdirAll(filepath.Join(top, entry), 0o755)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return top
}

// broker is a real hub on a real socket, which decides as the gate would, and approves everything.
type broker struct {
	*hub.Hub
	t      testing.TB
	addr   string
	policy *policy.Policy
	cwd    string
	server *http.Server
}

func newBroker(t testing.TB, addr string) *broker {
	listener := must(net.Listen("tcp", addr))
	b := &broker{t: t, addr: listener.Addr().String(), policy: must(policy.Compile(policy.Spec{Mode: policy.AutoAll}))}
	b.Hub = hub.New(hub.Options{Log: slog.New(slog.DiscardHandler),
		Authenticate: func(name, key string) (bool, error) { return name == "code" && key == testKey, nil }})
	b.server = &http.Server{Handler: b.Hub}
	go b.server.Serve(listener) //nolint:errcheck // it ends with Close
	t.Cleanup(b.stop)
	return b
}

// stop drops every link at once.
func (b *broker) stop() {
	b.server.Close()
	now, cancel := context.WithCancel(context.Background())
	cancel()
	b.Drain(now)
}

func (b *broker) awaitDaemons(n int) {
	b.t.Helper()
	eventually(b.t, "the daemons are connected", func() bool {
		info, _ := b.Status("code")
		return info.Daemons == n
	})
}

// startDaemon runs a daemon in this process. stop asks it to drain, and waits for its end.
func startDaemon(t testing.TB, config Config, brokers ...*broker) (stop func()) {
	t.Helper()
	sandboxtest.Need(t)
	config.Name, config.Key, config.StateDir = "code", testKey, t.TempDir()
	for _, b := range brokers {
		config.Server = append(config.Server, "ws://"+b.addr)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := Run(ctx, config, slog.New(slog.DiscardHandler)); err != nil {
			t.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	for _, b := range brokers {
		b.awaitDaemons(1)
	}
	return stop
}

// connected returns a broker with one daemon.
func connected(t testing.TB, config Config) *broker {
	t.Helper()
	b := newBroker(t, "127.0.0.1:0")
	startDaemon(t, config, b)
	return b
}

// result is all that came of an action.
type result struct {
	wire.Exit
	stdout, stderr string
	err            error
}

// as fills in who asks, and where that agent works.
func (b *broker) as(agent string, start *wire.Start) *wire.Start {
	info, _ := b.Status("code")
	start.Agent, start.Cwd = agent, b.cwd
	start.Context.Workspace, start.Context.Roots = info.Place(b.cwd, agent)
	if start.Plan != nil {
		start.Decision = b.policy.Decide(start.Plan, start.Context)
	}
	return start
}

func (b *broker) line(line string) *wire.Start {
	return b.as("ann", &wire.Start{Tool: api.ToolExec, Plan: must(shell.Parse(line))})
}

func (b *broker) tool(tool string, args api.Args) *wire.Start {
	return b.as("ann", &wire.Start{Tool: tool, Args: args})
}

func (b *broker) run(start *wire.Start, stdin io.Reader) result {
	var stdout, stderr bytes.Buffer
	exit, err := b.Run(b.t.Context(), "code", start, b.policy, stdin, &stdout, &stderr)
	return result{exit, stdout.String(), stderr.String(), err}
}

func (b *broker) exec(line string) result { return b.run(b.line(line), nil) }

// want checks the exit code, and that the output or the message holds text.
func (r result) want(t testing.TB, code int, text string) {
	t.Helper()
	if r.err != nil || r.Code != code || !strings.Contains(r.stdout+r.stderr+r.Message, text) {
		t.Errorf("want code %d and %q, got %+v, stdout %.200q, stderr %.400q, error %v", code, text, r.Exit, r.stdout, r.stderr, r.err)
	}
}

// running is a line that has written its first byte. Its output is discarded.
type running struct {
	stdin  *io.PipeWriter
	cancel context.CancelFunc
	done   chan result
}

type firstWrite struct{ signal func() }

func (w firstWrite) Write(p []byte) (int, error) {
	w.signal()
	return len(p), nil
}

func (b *broker) background(line string) running {
	stdin, input := io.Pipe()
	ctx, cancel := context.WithCancel(b.t.Context())
	r, wrote := running{input, cancel, make(chan result, 1)}, make(chan struct{})
	stdout := firstWrite{sync.OnceFunc(func() { close(wrote) })}
	go func() {
		defer stdin.Close()
		defer stdout.signal()
		exit, err := b.Run(ctx, "code", b.line(line), b.policy, stdin, stdout, io.Discard)
		r.done <- result{Exit: exit, err: err}
	}()
	<-wrote
	return r
}

// Run starts an action and attaches to it.
func (b *broker) Run(ctx context.Context, name string, start *wire.Start, p hub.Policy, stdin io.Reader,
	stdout, stderr io.Writer) (wire.Exit, error) {
	running, err := b.Start(ctx, name, start, p, stdin)
	if err != nil {
		return wire.Exit{}, err
	}
	return running.Attach(stdout, stderr)
}
