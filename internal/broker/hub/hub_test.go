package hub

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"wardgate/internal/wire"
	"wardgate/policy"
)

func random(seed byte, size int64) io.Reader {
	return io.LimitReader(rand.NewChaCha8([32]byte{seed}), size)
}

func TestManyStreamsCarryExactBytes(t *testing.T) {
	f := newFixture(t)
	f.connect(echo)
	for seed, size := range []int64{0, 1, 511, 513, 32 << 10, wire.MaxData + 1, 5 << 20, 9<<20 + 7} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			t.Parallel()
			sent, got := sha256.New(), sha256.New()
			end := <-f.background(t.Context(), io.TeeReader(random(byte(seed), size), sent), got)
			if end.err != nil || end.exit.Code != 0 || !bytes.Equal(sent.Sum(nil), got.Sum(nil)) {
				t.Errorf("ended with %+v, or the bytes differ", end)
			}
		})
	}
}

func TestASlowReaderStallsOnlyItself(t *testing.T) {
	f := newFixture(t)
	f.connect(echo)
	const size = 16 << 20
	output, stdout := io.Pipe()
	done := f.background(t.Context(), random(1, size), stdout)
	if _, err := output.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	f.mustEcho(strings.Repeat("another stream", 1<<19))
	if n, err := io.CopyN(io.Discard, output, size-1); err != nil {
		t.Fatalf("after the stall came %d bytes and %v", n, err)
	}
	if end := <-done; end.err != nil {
		t.Fatal(end.err)
	}
}

func TestAnActionEndsWithItsCaller(t *testing.T) {
	broke := errors.New("broke")
	for name, end := range map[string]func(cancel context.CancelCauseFunc, input *io.PipeWriter, output *io.PipeReader){
		"canceled while stdout blocks": func(cancel context.CancelCauseFunc, _ *io.PipeWriter, _ *io.PipeReader) { cancel(broke) },
		"input breaks off":             func(_ context.CancelCauseFunc, in *io.PipeWriter, _ *io.PipeReader) { in.CloseWithError(broke) },
		"stdout fails":                 func(_ context.CancelCauseFunc, _ *io.PipeWriter, out *io.PipeReader) { out.CloseWithError(broke) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			codes := make(chan int, 1)
			f.connect(func(s *wire.Stream, start *wire.Start) wire.Exit {
				codes <- echo(s, start).Code
				return wire.Exit{}
			})
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			stdin, input := io.Pipe()
			defer input.Close()
			output, stdout := io.Pipe()
			done := f.background(ctx, stdin, stdout)
			_, _ = input.Write([]byte("xy"))
			_, _ = output.Read(make([]byte, 1))

			end(cancel, input, output)
			if <-codes != 1 {
				t.Error("the daemon saw the input end as if it were whole")
			}
			_, _ = output.Read(make([]byte, 1))
			if got := <-done; !errors.Is(got.err, ErrUnknown) || !errors.Is(got.err, broke) {
				t.Errorf("got %v", got.err)
			}
		})
	}
}

func TestNotStartedAndUnknown(t *testing.T) {
	f := newFixture(t)
	if got := <-f.background(t.Context(), nil, io.Discard); !errors.Is(got.err, ErrNotStarted) {
		t.Errorf("with no daemon: %v", got.err)
	}
	first := f.connect(echo)
	running := f.session(t.Context())
	f.connect(func(*wire.Stream, *wire.Start) wire.Exit {
		t.Error("the action was sent twice")
		return wire.Exit{}
	})
	first.Close()
	if got := <-running.done; !errors.Is(got.err, ErrUnknown) {
		t.Errorf("with a lost daemon: %v", got.err)
	}
}

func TestAFrozenDaemonIsDroppedAndAQuietOneIsNot(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.connect(echo)
	quiet := f.session(t.Context())
	f.dial()
	if got := <-f.background(t.Context(), nil, io.Discard); !errors.Is(got.err, ErrUnknown) {
		t.Errorf("on the frozen daemon: %v", got.err)
	}
	quiet.input.Close()
	if got := <-quiet.done; got.err != nil {
		t.Errorf("on the quiet daemon: %v", got.err)
	}
}

func TestADaemonThatIgnoresTheTimeoutIsGivenUp(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.connect(func(s *wire.Stream, _ *wire.Start) wire.Exit {
		<-s.Context().Done()
		return wire.Exit{}
	})
	if _, err := f.Run(t.Context(), "code", &wire.Start{Timeout: 1}, nil, nil, io.Discard, io.Discard); !errors.Is(err, wire.ErrOverdue) {
		t.Errorf("got %v", err)
	}
}

func TestTheLeastBusyDaemonIsPicked(t *testing.T) {
	f := newFixture(t)
	picked := make(chan int, 6)
	for i := range 3 {
		f.connect(func(s *wire.Stream, start *wire.Start) wire.Exit {
			picked <- i
			return echo(s, start)
		})
	}
	counts := make([]int, 3)
	for range 6 {
		f.session(t.Context())
		counts[<-picked]++
	}
	if info, _ := f.Status("code"); !slices.Equal(counts, []int{2, 2, 2}) || info.Daemons != 3 || info.Running != 6 || info.Workspace != "/ws" {
		t.Errorf("spread %v, status %+v", counts, info)
	}
}

func TestADrainingDaemonFinishesAndGetsNoMore(t *testing.T) {
	f := newFixture(t)
	conn := f.connect(echo)
	running := f.session(t.Context())
	if err := conn.Drain(); err != nil {
		t.Fatal(err)
	}
	<-f.changes
	if got := <-f.background(t.Context(), nil, io.Discard); !errors.Is(got.err, ErrNotStarted) {
		t.Errorf("a new action: %v", got.err)
	}
	running.input.Close()
	if got := <-running.done; got.err != nil {
		t.Errorf("the running action: %v", got.err)
	}
	<-f.changes
	if links := f.all(); len(links) != 0 {
		t.Errorf("%d links are left", len(links))
	}
}

func TestDrainWaitsUntilItsContextEnds(t *testing.T) {
	f := newFixture(t)
	f.connect(echo)
	f.connect(echo)
	short, long := f.session(t.Context()), f.session(t.Context())
	f.connect(echo)
	ctx, giveUp := context.WithCancel(t.Context())
	go f.Drain(ctx)
	<-f.changes // the idle link has been closed
	short.input.Close()
	if got := <-short.done; got.err != nil {
		t.Errorf("in time: %v", got.err)
	}
	giveUp()
	if got := <-long.done; !errors.Is(got.err, ErrUnknown) {
		t.Errorf("too late: %v", got.err)
	}
}

func TestARevokedKeyEndsItsLink(t *testing.T) {
	f := newFixture(t)
	f.connect(echo)
	f.Revalidate()
	running := f.session(t.Context())
	f.revoked.Store(true)
	f.Revalidate()
	if _, connected := f.Status("code"); connected || !errors.Is((<-running.done).err, ErrUnknown) {
		t.Error("the link outlived its key")
	}
}

type namedPolicy string

func (p namedPolicy) Hash() string      { return string(p) }
func (p namedPolicy) Spec() policy.Spec { return policy.Spec{Use: []string{string(p)}} }

func TestAPolicyCrossesTheLinkWhenItChanges(t *testing.T) {
	f := newFixture(t)
	f.connect(func(_ *wire.Stream, start *wire.Start) wire.Exit {
		if start.Policy == nil {
			return wire.Exit{Message: "-"}
		}
		return wire.Exit{Message: start.Policy.Use[0]}
	})
	var sent string
	for _, p := range []Policy{namedPolicy("a"), namedPolicy("a"), nil, namedPolicy("a"), namedPolicy("b"), namedPolicy("a")} {
		exit, err := f.Run(t.Context(), "code", &wire.Start{}, p, nil, io.Discard, io.Discard)
		if err != nil {
			t.Fatal(err)
		}
		sent += exit.Message
	}
	if sent != "a---ba" {
		t.Errorf("sent %s", sent)
	}
}

func TestRefusedHandshakes(t *testing.T) {
	f := newFixture(t)
	_, err := wire.Dial(t.Context(), wire.Target{URL: f.url, Name: "code", Key: "key of another"}, new(wire.Memory))
	if !errors.Is(err, wire.ErrKey) {
		t.Errorf("a wrong key: %v", err)
	}

	// As wardgate-exec connects: the right key and no subprotocol.
	_, resp, _ := websocket.DefaultDialer.Dial(f.url, http.Header{"Authorization": {"Bearer key of code"}, wire.NameHeader: {"code"}})
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); resp.StatusCode != http.StatusUpgradeRequired || !bytes.Contains(body, []byte("replaces wardgate-exec")) {
		t.Errorf("wardgate-exec got %s: %s", resp.Status, body)
	}

	for range MaxDaemons {
		f.dial()
	}
	_, err = wire.Dial(t.Context(), wire.Target{URL: f.url, Name: "code", Key: "key of code"}, new(wire.Memory))
	if err == nil || !strings.Contains(err.Error(), "the limit") {
		t.Errorf("one daemon too many: %v", err)
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	f := newFixture(b)
	f.connect(func(s *wire.Stream, _ *wire.Start) wire.Exit {
		_ = s.Send(wire.KindStdout, []byte("hello\n"))
		return wire.Exit{}
	})
	for b.Loop() {
		if _, err := f.Run(b.Context(), "code", &wire.Start{}, nil, nil, io.Discard, io.Discard); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkBulkOutput(b *testing.B) {
	f := newFixture(b)
	data := make([]byte, 32<<20)
	f.connect(func(s *wire.Stream, _ *wire.Start) wire.Exit {
		_ = s.Send(wire.KindStdout, data)
		return wire.Exit{}
	})
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		if _, err := f.Run(b.Context(), "code", &wire.Start{}, nil, nil, io.Discard, io.Discard); err != nil {
			b.Fatal(err)
		}
	}
}
