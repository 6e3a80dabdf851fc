package wire

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"wardgate/internal/api"
)

// linkServing returns the daemon's end of a link whose broker serves each child with serve.
func linkServing(t testing.TB, serve func(*Pipe, *Child)) *Conn {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := Accept(w, r, new(Memory))
		if err != nil {
			t.Error(err)
			return
		}
		_ = conn.ServeBroker(func(*Hello) {}, func() {}, func(p *Pipe, child *Child) {
			go func() {
				defer p.Close()
				serve(p, child)
			}()
		})
	}))
	t.Cleanup(server.Close)
	conn, err := Dial(t.Context(), Target{URL: "ws" + strings.TrimPrefix(server.URL, "http")}, new(Memory))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	if err := conn.Hello(&Hello{}); err != nil {
		t.Fatal(err)
	}
	go conn.ServeDaemon(func(*Stream, *Start) {}, func() {}) //nolint:errcheck // it ends with Close
	return conn
}

func allowed(t testing.TB, conn *Conn, key string) *Pipe {
	t.Helper()
	p, err := conn.Raise(t.Context(), &Child{Key: key})
	if err == nil {
		_, err = p.AwaitAnswer()
	}
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func echo(p *Pipe, child *Child) {
	_ = p.Answer(Answer{})
	if child.Key == "stall" {
		<-p.Context().Done()
	} else if _, err := io.Copy(p, p); err == nil {
		_ = p.CloseWrite()
	}
}

func TestPipesCarryBytesBothWaysPastAStalledOne(t *testing.T) {
	t.Parallel()
	conn := linkServing(t, echo)
	stalled := allowed(t, conn, "stall")
	blocked := make(chan error)
	go func() {
		_, err := stalled.Write(make([]byte, 2*baseWindow))
		blocked <- err
	}()
	var pipes sync.WaitGroup
	for _, size := range []int{0, 1, MaxData + 1, 3 * baseWindow} {
		p := allowed(t, conn, "")
		sent := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(sent)
		pipes.Go(func() {
			_, err := p.ReadFrom(bytes.NewReader(sent))
			if err := errors.Join(err, p.CloseWrite()); err != nil {
				t.Error(err)
			}
		})
		pipes.Go(func() {
			defer p.Close()
			if got, err := io.ReadAll(p); err != nil || !bytes.Equal(got, sent) {
				t.Errorf("of %d bytes, %d came back: %v", size, len(got), err)
			}
		})
	}
	pipes.Wait()
	stalled.Close()
	if err := <-blocked; err == nil {
		t.Error("a peer that reads nothing was sent more than its window")
	}
	if weight := conn.children.Load(); weight != 0 {
		t.Errorf("closed pipes still weigh %d", weight)
	}
}

func TestOnlyCloseWriteReadsAsEndOfFile(t *testing.T) {
	t.Parallel()
	conn := linkServing(t, func(p *Pipe, child *Child) {
		_ = p.Answer(Answer{})
		_ = p.Notice("note")
		_, _ = io.WriteString(p, "data")
		if child.Key == "abort" {
			_ = p.Abort(api.Refused.Errorf("wrong name"))
		}
	})
	for key, want := range map[string]string{"abort": "wrong name", "close": ErrReset.Error()} {
		p := allowed(t, conn, key)
		var got bytes.Buffer
		p.OnNotice = func(text string) { got.WriteString(text + " ") }
		if _, err := p.WriteTo(&got); err == nil || err.Error() != want || got.String() != "note data" {
			t.Errorf("%s: read %q, then %v", key, &got, err)
		}
		p.Close()
	}
}

func TestADaemonKeepsWithinTheLinksChildren(t *testing.T) {
	t.Parallel()
	conn := linkServing(t, echo)
	raise := func(size int) error {
		_, err := conn.Raise(context.Background(), &Child{Key: strings.Repeat("k", size)})
		return err
	}
	if err := raise(MaxChild); !errors.Is(err, ErrEncoding) {
		t.Errorf("a child that is too large: %v", err)
	}
	conn.children.Store(childBudget - minChildWeight)
	if first, second := raise(1), raise(1); first != nil || !errors.Is(second, ErrTooManyChildren) {
		t.Errorf("the last child: %v; the one after: %v", first, second)
	}
}

func BenchmarkPipe(b *testing.B) {
	conn := linkServing(b, func(p *Pipe, _ *Child) {
		_ = p.Answer(Answer{})
		_, _ = p.WriteTo(io.Discard)
	})
	b.Run("open", func(b *testing.B) {
		for b.Loop() {
			allowed(b, conn, "").Close()
		}
	})
	b.Run("bytes", func(b *testing.B) {
		p, data := allowed(b, conn, ""), make([]byte, MaxData)
		defer p.Close()
		b.SetBytes(MaxData)
		for b.Loop() {
			if _, err := p.Write(data); err != nil {
				b.Fatal(err)
			}
		}
	})
}
